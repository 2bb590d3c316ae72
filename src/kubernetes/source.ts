/** The origin of a record, derived from its file path or line prefix. Null means unknown. */
export interface SourceLocation {
  node: string | null;
  /** The server that wrote an audit log: `kube-apiserver`, `openshift-apiserver` and so on. */
  server: string | null;
  namespace: string | null;
  pod: string | null;
  /** The container, or for a host journal the unit. */
  container: string | null;
  /** True if the log is from a previous run of the container. */
  previous: boolean;
}

export const UNKNOWN_LOCATION: SourceLocation = {
  node: null,
  server: null,
  namespace: null,
  pod: null,
  container: null,
  previous: false,
};

/** One log stream in one file. A file has several if its lines have prefixes, as in `grep` output. */
export interface Source extends SourceLocation {
  /** The path that the user gave, or `-`. */
  input: string;
  /** The path inside the input directory or archive; for a plain file, the same as `input`. */
  file: string;
  /** Set if the file is named after a workload. */
  workload?: { resource: string; name: string };
}

/** Lists the fields, since V8 gives each object extended by a spread its own hidden class, which slows access. */
export function createSource(
  { node, server, namespace, pod, container, previous }: SourceLocation,
  input: string,
  file: string,
): Source {
  return { node, server, namespace, pod, container, previous, input, file };
}

/** Returns the distinct sources of the records in `lists`. */
export function collectSources(...lists: (readonly { source: Source }[])[]): Set<Source> {
  const sources = new Set<Source>();
  let previous: Source | undefined;
  for (const list of lists) for (const { source } of list) if (source !== previous) sources.add((previous = source));
  return sources;
}

/** Memoizes `getValue`. Records are mostly grouped by source, so the previous result is checked before the cache. */
export function memoizeBySource<T>(getValue: (source: Source) => T): (source: Source) => T {
  const cache = new Map<Source, { source: Source; value: T }>();
  let previous: { source: Source; value: T } | undefined;
  return (source) => {
    if (previous?.source !== source) previous = cache.get(source);
    if (previous === undefined) cache.set(source, (previous = { source, value: getValue(source) }));
    return previous.value;
  };
}

/** Returns a string that is equal for equal sources, which lose their identity when copied between threads. */
export function getSourceId(source: Source): string {
  const { input, file, node, server, namespace, pod, container, previous } = source;
  return [input, file, node, server, namespace, pod, container, previous].join('\0');
}

/** A corruption or parse error in an input file. */
export interface Problem {
  input: string;
  file: string;
  line: number | null;
  /** Names the cause and what was lost. */
  message: string;
  /** Absent for a parse error, which loses only the records at `line`. */
  kind?: ProblemKind | undefined;
}

/**
 * `incomplete-archive`: an archive or compressed file could not be read to its end, so any evidence may be missing.
 * `unread-input`: an input gave no records, or an archive within it has an unsupported format.
 */
export const PROBLEM_KINDS = ['incomplete-archive', 'unread-input'] as const;
export type ProblemKind = (typeof PROBLEM_KINDS)[number];

/** True for the problem that says that a whole input gave no records. */
export function isUnreadInput({ kind, input, file }: Problem): boolean {
  return kind === 'unread-input' && file === input;
}

export function isIncompleteArchive({ kind }: Pick<Problem, 'kind'>): boolean {
  return kind === 'incomplete-archive';
}

/** A file that was skipped intentionally, which is not an error. */
export interface SkippedFile {
  input: string;
  file: string;
  /** A short phrase shared by all files skipped for this reason: `empty`, `Linux auditd log`. */
  reason: string;
}

/** Skip reasons for a file that may hold records of a type that the command does not read. */
export const UNSELECTED = { objects: 'objects that are not needed', logs: 'no audit events' };
