import { basename } from 'node:path';
import { isatty } from 'node:tty';
import { describeBug, EXIT_CODE } from './exit.ts';
import { runCli } from './run.ts';

const EXIT_TIMEOUT_MS = 300;

/**
 * `process.exit` waits for pending reads, and a read on an idle named pipe never completes. After `deadline`, re-raises
 * SIGINT, which does not wait.
 */
function exitInterrupted(deadline: number): void {
  if (!process.getActiveResourcesInfo().includes('FSReqCallback')) process.exit(EXIT_CODE.interrupted);
  if (Date.now() > deadline) process.kill(process.pid, 'SIGINT');
  setTimeout(exitInterrupted, 5, deadline);
}

export async function main(): Promise<void> {
  const abortController = new AbortController();
  process.once('SIGINT', () => {
    abortController.abort();
    exitInterrupted(Date.now() + EXIT_TIMEOUT_MS);
  });
  process.on('uncaughtException', (error) => {
    abortController.abort();
    process.stderr.write(describeBug(error));
    process.exit(EXIT_CODE.bug);
  });

  process.exitCode = await runCli(process.argv.slice(2), {
    name: basename(process.argv[1] ?? '').startsWith('kubectl-') ? 'kubectl inquest' : 'inquest',
    env: process.env,
    isStdinTerminal: () => isatty(0),
    stdout: process.stdout,
    stderr: process.stderr,
    signal: abortController.signal,
  });
}
