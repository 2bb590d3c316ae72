import { basename } from 'node:path';

interface File {
  input: string;
  file: string;
}

const POD_LOG_PATH_PATTERN = /(?:^|\/)pods\/([^/]+)\/([^/]+)\/\2\/logs\/([^/]+)$/;
const NAMESPACE_PATH_PATTERN = /(?:^|\/)namespaces\/(.+)$/;

const getFullPath = ({ input, file }: File) => (input === file ? file : `${input}/${file}`);

/** Short names for the files of one report. A must-gather path is longer than a line and mostly boilerplate. */
export class FileNames {
  readonly #names = new Map<string, string>();

  constructor(files: readonly File[]) {
    for (const [name, sameNameFiles] of Map.groupBy(files, ({ file }) => shortenPath(file))) {
      const paths = [...new Set(sameNameFiles.map(getFullPath))];
      for (const path of paths) this.#names.set(path, paths.length === 1 ? name : disambiguateName(path, paths, name));
    }
  }

  getShortName(file: File): string {
    return this.#names.get(getFullPath(file)) ?? file.file;
  }
}

function shortenPath(file: string): string {
  const [, pod, container, logFile] = POD_LOG_PATH_PATTERN.exec(file) ?? [];
  if (pod !== undefined && container !== undefined) {
    return pod.startsWith(container) ? `${pod}/…/${logFile}` : `${pod}/${container}/…/${logFile}`;
  }
  const [, namespacePath] = NAMESPACE_PATH_PATTERN.exec(file) ?? [];
  if (namespacePath !== undefined) return namespacePath;
  // `master-0-audit.log` identifies its source; `audit.log` and `0.log` need their parent directories.
  const segments = file.split('/');
  const descriptiveIndex = segments.findLastIndex((segment) => /[-_]/.test(segment));
  return segments.slice(Math.max(descriptiveIndex, segments.length - 3, 0)).join('/');
}

/** Prefixes the shared `name` with the first directory in which `path` differs from each other path. */
function disambiguateName(path: string, paths: readonly string[], name: string): string {
  const segments = path.split('/');
  const others = paths.filter((other) => other !== path).map((other) => other.split('/'));
  const divergenceIndexes = others.map((other) => segments.findIndex((segment, index) => segment !== other[index]));
  const directories = segments.filter(
    (segment, index) => divergenceIndexes.includes(index) && segment !== basename(name),
  );
  const isParent = directories.length === 1 && path.endsWith(`${directories[0]}/${name}`);
  return [...directories, ...(isParent ? [] : ['…']), name].join('/');
}
