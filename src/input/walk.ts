import { isUtf8 } from 'node:buffer';
import {
  accessSync,
  constants,
  existsSync,
  lstatSync,
  readdirSync,
  readlinkSync,
  realpathSync,
  type Stats,
  statSync,
} from 'node:fs';
import { basename, dirname, posix, resolve, sep } from 'node:path';
import { uniqueBy } from '../util/collections.ts';
import { InquestError } from '../util/errors.ts';
import { compareStrings } from '../util/format-text.ts';
import { createReadError, describeFileSystemError } from './disk.ts';
import { type InputFile, isMacOsMetadata, SKIP_REASONS } from './input-file.ts';
import { hasArchiveExtension } from './signatures.ts';

type FileName = Pick<InputFile, 'input' | 'file'>;

/** A file to read or to report, found before any reading starts. */
export type InputEntry = FileName &
  (
    | ({ kind: 'file'; path: DiskPath } & FileState)
    | { kind: 'pipe' | 'stdin' }
    | { kind: 'skipped'; reason: string }
    | { kind: 'problem'; message: string }
  );

/** A path for file system calls. It is a `Buffer` only if it is not valid UTF-8. */
export type DiskPath = string | Buffer;

/** At least one of these fields changes when a file is modified or replaced. */
type FileState = Pick<Stats, 'size' | 'mtimeMs' | 'ctimeMs'>;

function createFileEntry({ input, file, path }: WalkedPath, { size, mtimeMs, ctimeMs }: FileState): InputEntry {
  return { input, file, kind: 'file', path, size, mtimeMs, ctimeMs };
}

interface Root {
  input: string;
  kind: 'directory' | 'file' | 'pipe' | 'stdin';
  /** Equal for two paths of one file. */
  identity: string;
  stats?: Stats;
}

/** Opening `/dev/stdin` fails when it is a socket, as it is under a parent written in Node. */
const STDIN_NAMES = new Set(['-', '/dev/stdin']);

type Visit = (path: DiskPath) => void;

/**
 * Lists the files under `inputs`, each once. Throws if any of the inputs themselves cannot be read.
 * `visit` is called for every file, directory and link.
 */
export function* walkInputs(inputs: readonly string[], visit: Visit = () => {}): Generator<InputEntry, undefined> {
  const roots = deduplicateRoots(inputs.map(resolveRoot));
  const identities = new Set(roots.map(({ identity }) => identity));
  for (const { input, kind, stats } of roots) {
    visit(toDiskPath(input));
    if (kind === 'directory') yield* walkDirectory({ input, file: '', path: toDiskPath(input) }, identities, visit);
    else if (kind !== 'file') yield { input, file: input, kind };
    else if (stats) yield createFileEntry({ input, file: input, path: toDiskPath(input) }, stats);
  }
}

/** The inputs that `walkInputs` reads: those that are neither duplicates nor inside another input. */
export function getDistinctInputs(inputs: readonly string[]): string[] {
  return deduplicateRoots(inputs.map(resolveRoot)).map(({ input }) => input);
}

/**
 * Returns the entries of `walkInputs` for the files in `names`, or for the archives that contain them. Lists directories
 * only for a name that is not UTF-8.
 */
export function findInputEntries(inputs: readonly string[], names: readonly FileName[]): InputEntry[] {
  const items = new Map<string, InputEntry>();
  for (const [input, inputNames] of Map.groupBy(names, (name) => name.input)) {
    const isDirectory = resolveRoot(input).kind === 'directory';
    for (const { file } of isDirectory ? inputNames : [{ file: input }]) {
      const item = isDirectory ? findContainingFile(input, file) : walkInputs([input]).next().value;
      if (!item) return [...walkInputs(inputs)].filter((each) => names.some((name) => containsFile(each, name)));
      items.set(`${input}\0${item.file}`, item);
    }
  }
  return [...items.values()];
}

function containsFile(item: InputEntry, { input, file }: FileName): boolean {
  return item.input === input && (item.file === input || `${file}/`.startsWith(`${item.file}/`));
}

function findContainingFile(input: string, name: string): InputEntry | null {
  for (let file = name; file !== '.'; file = posix.dirname(file)) {
    const item = statEntry({ input, file, path: joinDiskPath(input, file) }, new Set());
    if (item?.kind !== 'problem') return item?.kind === 'file' ? item : null;
  }
  return null;
}

function resolveRoot(input: string): Root {
  if (STDIN_NAMES.has(input)) return { input, kind: 'stdin', identity: '-' };
  try {
    const path = toDiskPath(input);
    const stats = statSync(path);
    accessSync(path, stats.isDirectory() ? constants.R_OK | constants.X_OK : constants.R_OK);
    if (stats.isDirectory()) return { input, kind: 'directory', identity: realpathSync.native(path) };
    if (stats.isFile()) return { input, kind: 'file', identity: realpathSync.native(path), stats };
    return { input, kind: 'pipe', identity: resolve(input) };
  } catch (error) {
    throw new InquestError(`cannot read ${input}: ${describeFileSystemError(error)}`);
  }
}

/** Node decodes a name that is not UTF-8 with replacement characters, and the decoded name cannot be opened. */
function toDiskPath(path: string): DiskPath {
  if (!path.includes('\ufffd') || existsSync(path)) return path;
  const directory = toDiskPath(dirname(path));
  const name = readdirSync(directory, 'buffer').find((each) => each.toString() === basename(path));
  return joinDiskPath(directory, name ?? Buffer.from(basename(path)));
}

function joinDiskPath(directory: DiskPath, name: DiskPath): DiskPath {
  if (typeof directory === 'string' && typeof name === 'string') return directory + sep + name;
  return Buffer.concat([directory, sep, name].map((part) => Buffer.from(part)));
}

/** Whether a real path is one of the roots, or lies under one. */
function isUnder(roots: ReadonlySet<string>, path: string): boolean {
  const parent = dirname(path);
  return roots.has(path) || (parent !== path && isUnder(roots, parent));
}

/** Drops duplicates, and roots that lie under another root. */
function deduplicateRoots(roots: Root[]): Root[] {
  const directories = new Set(roots.filter((root) => root.kind === 'directory').map((root) => root.identity));
  return uniqueBy(roots, ({ identity }) => identity).filter(({ kind, identity }) => {
    const parent = dirname(identity);
    return kind === 'pipe' || kind === 'stdin' || parent === identity || !isUnder(directories, parent);
  });
}

/** A file or directory under an input: its name in reports, and its path on disk. */
type WalkedPath = FileName & { path: DiskPath };

function* walkDirectory(parent: WalkedPath, roots: ReadonlySet<string>, visit: Visit): Generator<InputEntry> {
  const { input, file: directory, path } = parent;
  let entries: DirectoryEntry[];
  try {
    entries = listDirectory(path);
  } catch (error) {
    yield { input, file: directory || input, kind: 'problem', message: `directory ${createReadError(error).message}` };
    return;
  }
  for (const { name, onDisk, isDirectory } of entries.sort((a, b) => compareStrings(a.name, b.name))) {
    const found = { input, file: directory ? `${directory}/${name}` : name, path: joinDiskPath(path, onDisk) };
    visit(found.path);
    const item = isDirectory ? null : statEntry(found, roots);
    if (item) yield item;
    else yield* walkDirectory(found, roots, visit);
  }
}

interface DirectoryEntry {
  name: string;
  onDisk: DiskPath;
  /** False also when that is not known. */
  isDirectory: boolean;
}

function listDirectory(directory: DiskPath): DirectoryEntry[] {
  const entries = typeof directory === 'string' ? readdirSync(directory, { withFileTypes: true }) : null;
  if (entries?.every(({ name }) => !name.includes('\ufffd')))
    return entries.map((entry) => ({ name: entry.name, onDisk: entry.name, isDirectory: entry.isDirectory() }));
  const decodeName = (name: Buffer) => name.toString(isUtf8(name) ? 'utf8' : 'latin1');
  return readdirSync(directory, 'buffer').map((onDisk) => ({ name: decodeName(onDisk), onDisk, isDirectory: false }));
}

/** Null for a directory. */
function statEntry({ input, file, path }: WalkedPath, roots: ReadonlySet<string>): InputEntry | null {
  const createSkippedEntry = (reason: string): InputEntry => ({ input, file, kind: 'skipped', reason });
  try {
    const stats = lstatSync(path);
    if (stats.isDirectory()) return null;
    if (isMacOsMetadata(file)) return createSkippedEntry(SKIP_REASONS.macOsMetadata);
    if (stats.isSymbolicLink()) {
      const message = describeLinkProblem(path, (target) => isUnder(roots, target));
      return message === null ? createSkippedEntry(SKIP_REASONS.link) : { input, file, kind: 'problem', message };
    }
    if (!stats.isFile()) return createSkippedEntry(SKIP_REASONS.special);
    if (stats.size === 0 && !hasArchiveExtension(file)) return createSkippedEntry(SKIP_REASONS.empty);
    return createFileEntry({ input, file, path }, stats);
  } catch (error) {
    return { input, file, kind: 'problem', message: createReadError(error).message };
  }
}

/** A host's system directories. A sosreport has many links into them. */
const SYSTEM_DIRECTORY = /^\/(?:etc|proc|sys|dev|run|usr|lib\w*|s?bin|boot|snap)(?:\/|$)/;
const EVIDENCE_NAME = /audit|\.(?:log|jsonl?|ya?ml|txt|gz)$/;

/**
 * Describes the evidence lost by not following a link, or returns null if there is none. No link is followed, since
 * one in an untrusted bundle could put any local file into a report.
 */
function describeLinkProblem(path: string | Buffer, isInInputs: (real: string) => boolean): string | null {
  const linkText = readlinkSync(path);
  const target = findRealPath(path);
  if (target !== null && isInInputs(target)) return null;
  if (SYSTEM_DIRECTORY.test(target ?? resolve(dirname(path.toString()), linkText))) return null;
  if (target !== null)
    return `links to ${linkText}, outside the input, and was not read; give that path as an input too`;
  return EVIDENCE_NAME.test(linkText) ? `links to ${linkText}, which does not exist` : null;
}

function findRealPath(path: string | Buffer): string | null {
  try {
    return realpathSync.native(path);
  } catch {
    return null;
  }
}
