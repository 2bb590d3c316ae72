import { CommanderError } from 'commander';
import { sanitize } from '../report/sanitize.ts';
import { InquestError } from '../util/errors.ts';
import { describeBug, EXIT_CODE, ExitStatus } from './exit.ts';
import type { Io } from './io.ts';
import { PipeClosedError } from './output.ts';
import { runProgram } from './program.ts';

/** Runs a command line (`argv` excludes the program name) and returns its exit code. */
export async function runCli(argv: readonly string[], io: Io): Promise<number> {
  // A failed write is reported to its callback. Without a listener, the `error` event would also terminate the process.
  for (const stream of [io.stdout, io.stderr]) stream.on('error', () => {});
  const exitStatus = new ExitStatus();
  try {
    await runProgram(argv, io, exitStatus);
    return exitStatus.code;
  } catch (error) {
    return error instanceof PipeClosedError ? exitStatus.code : reportFailure(error, io);
  }
}

function reportFailure(error: unknown, { signal, stderr }: Io): number {
  if (signal.aborted) return EXIT_CODE.interrupted;
  // commander has already printed the help, the version or its error message.
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT_CODE.done : EXIT_CODE.unusable;
  if (error instanceof InquestError) {
    stderr.write(`error: ${sanitize(error.message)}\n`);
    return EXIT_CODE.unusable;
  }
  stderr.write(describeBug(error));
  return EXIT_CODE.bug;
}
