/** Runs the CLI, in-process or as a child process. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { Readable, Writable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { runCli } from '../../src/cli/run.ts';
import { resolvePackagePath } from '../../src/util/package.ts';
import { createAuditEvent, createWorkload, serializeFile } from './gather.ts';

export const BIN = resolvePackagePath('bin/inquest.js');

export const getFixturePath = (name: string) => resolvePackagePath(`fixtures/${name}`);

/** The smallest input that produces an error finding. */
export const RACE_EVENTS = [
  createAuditEvent(0, createWorkload('installer'), 'delete', 'services shop/checkout'),
  createAuditEvent(0.012, createWorkload('installer'), 'create', 'services shop/checkout', { code: 409 }),
];

function createCaptureStream(terminal) {
  const chunks = [];
  const stream = new Writable({
    write(chunk, _encoding, done) {
      chunks.push(chunk);
      done();
    },
  });
  return { stream: Object.assign(stream, terminal), text: () => Buffer.concat(chunks).toString() };
}

/**
 * `stdin` is a file content in the format of `writeGather`, or a stream; if omitted, standard input is a terminal.
 * `columns` makes stdout and stderr terminals of that width. Any other option overrides that field of `Io`.
 */
export async function runInquest(argv: string[], { stdin, columns, ...io } = {}) {
  const terminal = columns === undefined ? {} : { isTTY: true, columns };
  const [stdout, stderr] = [createCaptureStream(terminal), createCaptureStream(terminal)];
  const code = await runCli(argv, {
    name: 'inquest',
    env: {},
    stdin: stdin?.[Symbol.asyncIterator] ? stdin : Readable.from([Buffer.from(serializeFile(stdin ?? ''))]),
    isStdinTerminal: () => stdin === undefined,
    stdout: stdout.stream,
    stderr: stderr.stream,
    signal: new AbortController().signal,
    ...io,
  });
  return { code, stdout: stdout.text(), stderr: stderr.text() };
}

/** Spawns the built CLI. `finished` resolves with its exit code, stdout and stderr. */
export function spawnInquest(argv: string[], { bin = BIN, ...options } = {}) {
  const child = spawn(process.execPath, [bin, ...argv], { env: { PATH: process.env.PATH }, ...options });
  const outputs = [child.stdout, child.stderr].map((stream) => text(stream).catch(() => ''));
  const finished = Promise.all([once(child, 'close'), ...outputs]);
  return { child, finished: finished.then(([[code], stdout, stderr]) => ({ code, stdout, stderr })) };
}
