import { execFileSync } from 'node:child_process';

/** Runs `script` with Node. Its stdout is redirected to stderr, since `npm pack` prints its result on stdout. */
export function runScript(script, ...args) {
  execFileSync(process.execPath, [script, ...args], { stdio: ['ignore', 2, 2] });
}
