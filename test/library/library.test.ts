import { spawnSync } from 'node:child_process';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { expect, test } from 'vitest';
import * as library from '../../src/index.ts';
import { resolvePackagePath } from '../../src/util/package.ts';
import { getFixturePath, runInquest } from '../support/cli.ts';
import { writeGather } from '../support/gather.ts';

const { analyze, InquestError } = library;
const HOTLOOP_INPUT = getFixturePath('cases/service-hotloop');

test('returns the same report that the command prints', async () => {
  expect(await analyze([HOTLOOP_INPUT])).toEqual(JSON.parse((await runInquest([HOTLOOP_INPUT, '-o', 'json'])).stdout));
});

test('accepts a configuration and a baseline as objects', async () => {
  const config = { exceptions: [{ rule: 'hotloop', reason: 'why' }] };
  const { findings } = await analyze([HOTLOOP_INPUT], { config, baseline: await analyze([HOTLOOP_INPUT]) });
  expect(findings).toMatchObject([{ known: true, exception: { reason: 'why' } }]);
});

test.each([
  [HOTLOOP_INPUT, {}, 'the inputs must be a list'],
  [[], {}, 'the inputs must be a list'],
  [[HOTLOOP_INPUT], { redacted: true }, 'the option redacted is unknown: did you mean "redact"?'],
  [[HOTLOOP_INPUT], { jobs: 0 }, 'the option jobs must be a whole number from 1 to 256, such as 4; received 0'],
  [[HOTLOOP_INPUT], { limits: { lineBytes: -1 } }, 'the option limits must be'],
  [[HOTLOOP_INPUT], { rules: ['hotlop'] }, 'did you mean "hotloop"?'],
  [[HOTLOOP_INPUT], { config: { rule: {} } }, 'did you mean "rules"?'],
  [[HOTLOOP_INPUT], { require: ['events'] }, 'Events are required, but the input has none'],
])('rejects inputs %j with options %j', async (inputs, options, message) => {
  const error = await analyze(inputs, options).catch((reason) => reason);
  expect(error).toBeInstanceOf(InquestError);
  expect(error.message).toContain(message);
});

test('an abort rejects with its reason, both before the start and on an idle pipe', async () => {
  await expect(analyze([HOTLOOP_INPUT], { signal: AbortSignal.abort(new Error('early')) })).rejects.toThrow('early');
  await expect(analyze(['-'], { stdin: new PassThrough(), signal: AbortSignal.timeout(20) })).rejects.toMatchObject({
    name: 'TimeoutError',
  });
});

test('prints nothing, and no worker keeps the process alive after an abort', () => {
  const script = `
    import { analyze } from 'kube-inquest';
    await analyze([process.argv[1]]);
    const stop = new AbortController();
    const onProgress = (read, total) => read > total / 2 && stop.abort();
    const error = await analyze([process.argv[2]], { jobs: 2, signal: stop.signal, onProgress }).catch((reason) => reason);
    process.exitCode = error.name === 'AbortError' ? 7 : 8;`;
  const inputs = [getFixturePath('forms/damaged/cut-gather.tar.gz'), getFixturePath('incidents-bodies.tar.gz')];
  const options = { cwd: resolvePackagePath('.'), encoding: 'utf8', timeout: 60_000 };
  const result = spawnSync(process.execPath, ['--input-type=module', '-e', script, ...inputs], options);
  expect(result).toMatchObject({ status: 7, stdout: '', stderr: '' });
});

test('the published type declarations compile without any other type packages', () => {
  const compilerOptions = { strict: true, noEmit: true, module: 'nodenext', target: 'es2022', types: [] };
  const root = writeGather({
    'tsconfig.json': JSON.stringify({ compilerOptions, files: ['use.mts'] }),
    'use.mts': `
      import { type AnalyzeOptions, analyze, type Config, type Finding } from 'kube-inquest';
      const config: Config = { rules: { hotloop: { severity: 'error' } } };
      const options: AnalyzeOptions = { config, require: ['audit'], signal: new AbortController().signal };
      export const findings: Finding[] = (await analyze(['a'], options)).findings;
      // @ts-expect-error
      await analyze(['a'], { require: ['metrics'] });`,
  });
  const runTsc = (...args) =>
    spawnSync(process.execPath, [resolvePackagePath('node_modules/typescript/bin/tsc'), ...args], { encoding: 'utf8' });
  const packageDirectory = join(root, 'node_modules/kube-inquest');
  cpSync(resolvePackagePath('package.json'), join(packageDirectory, 'package.json'));
  runTsc('-p', resolvePackagePath('.'), '--noCheck', '--outDir', join(packageDirectory, 'dist/types'));
  expect(runTsc('-p', root)).toMatchObject({ status: 0, stdout: '' });
});
