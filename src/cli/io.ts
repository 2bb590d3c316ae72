/** The process's streams, and their terminal capabilities. */
import type { Writable } from 'node:stream';

export type OutputStream = Writable & { isTTY?: boolean; columns?: number; rows?: number };

/** The process resources that a run uses. */
export interface Io {
  /** The name that the program was invoked as: `inquest` or `kubectl inquest`. */
  name: string;
  env: Readonly<Record<string, string | undefined>>;
  /** Replaces the process's standard input. */
  stdin?: AsyncIterable<Uint8Array> | undefined;
  isStdinTerminal(): boolean;
  stdout: OutputStream;
  stderr: OutputStream;
  /** Aborted by Ctrl-C. */
  signal: AbortSignal;
}

export const DEFAULT_WIDTH = 120;
/** The minimum width at which the layouts work. */
const MIN_WIDTH = 40;

export function getTerminalWidth(stream: OutputStream, env: Io['env']): number {
  const detected = [stream.columns, Number(env.COLUMNS)].find((width) => Number.isInteger(width) && Number(width) > 0);
  return Math.max(detected ?? DEFAULT_WIDTH, MIN_WIDTH);
}

/** True if `stream` is a terminal that supports escape sequences. */
export function isInteractive(stream: OutputStream, env: Io['env']): boolean {
  return stream.isTTY === true && env.TERM !== 'dumb';
}

export function shouldUseColor(stream: OutputStream, env: Io['env'], choice: 'auto' | 'always' | 'never'): boolean {
  if (choice !== 'auto') return choice === 'always';
  if (env.NO_COLOR) return false;
  if (env.FORCE_COLOR) return env.FORCE_COLOR !== '0' && env.FORCE_COLOR !== 'false';
  return isInteractive(stream, env);
}
