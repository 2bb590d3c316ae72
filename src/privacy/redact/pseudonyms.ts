import { createHmac, hash } from 'node:crypto';
import { closeSync, openSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { readAt } from '../../input/disk.ts';

type PseudonymKind = 'host' | 'ip' | 'user' | 'email';

const SUFFIX_LENGTH = 8;

/** Also true for a pseudonym whose digits were removed by a message pattern. */
export function isPseudonym(text: string): boolean {
  return /^(?:host|ip|user|email)-(?:[\da-f]{8}|loopback)?$/.test(text);
}

/** Assigns each name a keyed pseudonym, so that a reader cannot verify a guessed name. */
export class Pseudonyms {
  readonly #key: string;
  readonly #assigned = new Map<string, string>();
  readonly #counts = new Map<PseudonymKind, number>();

  constructor(inputs: readonly string[]) {
    this.#key = derivePseudonymKey(inputs);
  }

  getPseudonym(kind: PseudonymKind, name: string): string {
    return this.#assigned.getOrInsertComputed(`${kind} ${name}`, () => `${kind}-${this.#createSuffix(kind, name)}`);
  }

  /** Without a key (piped input), names are numbered in order of appearance. */
  #createSuffix(kind: PseudonymKind, name: string): string {
    if (this.#key !== '') return createHmac('sha256', this.#key).update(name).digest('hex').slice(0, SUFFIX_LENGTH);
    const count = (this.#counts.get(kind) ?? 0) + 1;
    this.#counts.set(kind, count);
    return String(count).padStart(SUFFIX_LENGTH, '0');
  }
}

const HEAD_BYTES = 1024 * 1024;

interface SizedFile {
  path: string;
  size: number;
}

/** Derived from content, so every copy of `inputs` has the same secret key. Empty if all are pipes or unreadable. */
function derivePseudonymKey(inputs: readonly string[]): string {
  return [...new Set(inputs.flatMap(hashInput))].sort().join();
}

function hashInput(input: string): string[] {
  try {
    const file = findLargestFile(input);
    return file === null ? [] : [hash('sha256', readFileHead(file))];
  } catch {
    // The input reader reports this error.
    return [];
  }
}

/** The largest file is used because the content of a small one, such as a must-gather timestamp, could be guessed. */
function findLargestFile(path: string): SizedFile | null {
  const stats = statSync(path);
  if (!stats.isDirectory()) return stats.isFile() ? { path, size: stats.size } : null;
  const entries = readdirSync(path, { withFileTypes: true }).filter((entry) => !entry.isSymbolicLink());
  const names = entries.map(({ name }) => name).sort();
  const files = names.flatMap((name) => findLargestFile(join(path, name)) ?? []);
  return files.sort((a, b) => b.size - a.size)[0] ?? null;
}

function readFileHead({ path, size }: SizedFile): Buffer {
  using stack = new DisposableStack();
  return readAt(stack.adopt(openSync(path, 'r'), closeSync), Buffer.alloc(Math.min(size, HEAD_BYTES)), 0);
}
