import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** Returns the directories of the libraries that have code in the bundle that an esbuild metafile describes. */
export function listBundledLibraries({ outputs }) {
  const inputs = Object.values(outputs).flatMap((output) => Object.entries(output.inputs));
  const bundled = inputs.filter(([, { bytesInOutput }]) => bytesInOutput > 0);
  return bundled.flatMap(([path]) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []);
}

/** Returns the name, version and licence text of each library in `directories`. */
export function readNotices(directories) {
  return [...new Set(directories)].sort((a, b) => a.localeCompare(b, 'en')).map(readNotice);
}

function readNotice(directory) {
  const { name, version, license } = JSON.parse(readFileSync(`${directory}/package.json`, 'utf8'));
  const files = readdirSync(directory).filter((file) => /^(?:licen[cs]e|copying|notice)/i.test(file));
  if (files.length === 0 && license === undefined) throw new Error(`${name} has no licence, so it cannot be shipped`);
  const texts = files.map((file) => readFileSync(`${directory}/${file}`, 'utf8').replaceAll('\r', ''));
  return `${name} ${version}\n${texts.join('\n') || `Licence: ${license}\n`}`;
}

/** Relative to Node's installation prefix. A file under any other prefix may belong to another version. */
const NODE_LICENCE_PATHS = ['LICENSE', 'share/doc/node/LICENSE', 'share/doc/nodejs/LICENSE'];

/** Returns the notice of the running Node: its licence text if that is installed, and otherwise the text's URL. */
export function readNodeNotice() {
  const heading = `Node.js ${process.versions.node}`;
  const texts = NODE_LICENCE_PATHS.map((path) => join(process.execPath, '../..', path))
    .filter((path) => existsSync(path))
    .map((path) => readFileSync(path, 'utf8'));
  // In a shared prefix such as /usr/local, LICENSE may belong to another program.
  const text = texts.find((candidate) => candidate.startsWith('Node.js is licensed'));
  if (text !== undefined) return `${heading}\n${text}`;
  const url = `https://github.com/nodejs/node/blob/${process.version}/LICENSE`;
  console.warn(`warning: ${process.execPath} was installed without its LICENSE, so the package refers to ${url}`);
  return `${heading}\nLicence: MIT. Its text, with the licences of the libraries in Node.js, is at\n${url}\n`;
}
