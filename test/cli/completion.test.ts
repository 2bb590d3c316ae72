import { execFileSync } from 'node:child_process';
import { expect, it } from 'vitest';
import { COMMANDS } from '../../src/commands/registry.ts';
import { resolvePackagePath } from '../../src/util/package.ts';
import { BIN, runInquest } from '../support/cli.ts';

const getCompletionScript = async (shell) => (await runInquest(['completion', shell])).stdout;

it.each([
  [['ti'], ['timeline']],
  [['--fail-on', 'w'], ['warning']],
  [
    ['top', '--by', 'user'],
    ['user', 'useragent'],
  ],
  [['top', '--by', '=', 'user,ht'], ['user,httpstatus']],
  [['requests', '--fai'], ['--failed-only']],
  [['requests', '--user', 'pack'], []],
  [['logs', 'package.j'], ['package.json']],
  [['export', '--to', 'doc'], ['docs']],
  [['export', '--to', 'package.j'], []],
  [['--require', 'au'], ['audit']],
  [['rules', 'hotl'], ['hotloop']],
])('bash completes %j to %j', async (words, expected) => {
  const completionCommand = `COMP_WORDS=(inquest ${words.join(' ')}); COMP_CWORD=${words.length}; _inquest "$0"; echo "\${COMPREPLY[@]}"`;
  const output = execFileSync(
    'bash',
    ['--norc', '-c', `${await getCompletionScript('bash')}\n${completionCommand}`, BIN],
    {
      encoding: 'utf8',
    },
  );
  expect(output.trim()).toBe(expected.join(' '));
});

it.each(Object.keys(COMMANDS))('the completer offers exactly the flags in the help of `%s`', async (command) => {
  const flags = (await runInquest([command, '--help'])).stdout.match(/(?<=^ {2}(?:-\w, )?)--[\w-]+/gm);
  const candidates = (await runInquest(['__complete', command, '--'])).stdout.match(/^--[\w-]+/gm);
  expect(candidates.sort()).toEqual(flags.sort());
});

it.each(['zsh', 'fish'])('the %s script calls the completer', async (shell) => {
  expect(await getCompletionScript(shell)).toContain(' __complete ');
});

it.each([
  [['ti'], ['timeline', ':0']],
  [['must-g'], [':0']],
  [
    ['--fail-on', 'w'],
    ['warning', ':4'],
  ],
  [
    ['top', '--by=user,ht'],
    ['user,httpstatus', ':4'],
  ],
  [
    ['requests', '--fai'],
    ['--failed-only', ':4'],
  ],
  [['requests', '--user', '--'], [':4']],
  [['requests', '--failed-only', ''], [':0']],
  [['requests', '--', '--fai'], [':0']],
  [['export', '--to', ''], [':16']],
  [
    ['help', 'ti'],
    ['timeline', ':4'],
  ],
  [
    ['constructor', '--basel'],
    ['--baseline', ':4'],
  ],
])('the kubectl completer completes %j with %j', async (words, output) => {
  const { stdout } = await runInquest(['__complete', ...words]);
  expect(stdout.replace(/\t.*/g, '')).toBe(`${output.join('\n')}\n`);
});

it('the kubectl completer executable finds the program and describes its candidates', () => {
  const output = execFileSync(resolvePackagePath('bin/kubectl_complete-inquest'), ['top', '--outp'], {
    encoding: 'utf8',
  });
  expect(output).toBe('--output\toutput format\n:4\n');
});
