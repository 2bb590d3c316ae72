import type { Problem } from '../kubernetes/source.ts';

/** `master-0-audit.log.gz:4410: gzip stream is truncated` */
export function describeProblem({ file, line, message }: Problem): string {
  return `${formatLocation(file, line)}: ${message}`;
}

export function formatLocation(file: string, line: number | null): string {
  return `${file === '-' ? 'stdin' : file}${line === null ? '' : `:${line}`}`;
}

/** The problems to list: all that concern a whole archive or input, then parse errors up to a total of `maxCount`. */
export function selectProblems(problems: readonly Problem[], maxCount: number): Problem[] {
  const major = problems.filter(({ kind }) => kind !== undefined);
  const parseErrors = problems.filter(({ kind }) => kind === undefined);
  return [...major, ...parseErrors.slice(0, Math.max(0, maxCount - major.length))];
}

export const getFileName = (path: string): string => path.slice(path.lastIndexOf('/') + 1);
