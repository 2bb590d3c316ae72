import { once } from 'node:events';
import { createWriteStream, mkdtempSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { RACE_EVENTS, runInquest } from '../support/cli.ts';

/** A pager writes to the terminal's file descriptor, so the terminal is simulated with a file. */
async function runOnTerminal(argv, { rows, ...env }) {
  const path = join(mkdtempSync(join(tmpdir(), 'inquest-')), 'screen');
  const stdout = Object.assign(createWriteStream(path), { isTTY: true, columns: 100, rows });
  await once(stdout, 'open');
  const { code } = await runInquest(argv, {
    stdin: RACE_EVENTS,
    stdout,
    env: { PATH: process.env.PATH, NO_COLOR: '1', ...env },
  });
  stdout.close();
  return { code, screen: readFileSync(path, 'utf8') };
}

const PAGER = "sed 's/^/paged /'";

test('a report longer than the terminal is shown in the pager, and the exit code is preserved', async () => {
  const { code, screen } = await runOnTerminal([], { rows: 5, PAGER });
  expect(screen).toMatch(/^paged .*delete-recreate-race/m);
  expect(code).toBe(1);
});

test.each([
  ['it fits', [], { rows: 200, PAGER }],
  ['--no-pager', ['--no-pager'], { rows: 5, PAGER }],
  ['the pager is set to nothing', [], { rows: 5, PAGER, INQUEST_PAGER: '' }],
  ['the pager is not installed', [], { rows: 5, PAGER: 'no-such-pager' }],
])('the report is printed directly when %s', async (_, argv, options) => {
  const { screen } = await runOnTerminal(argv, options);
  expect(screen).toContain('delete-recreate-race');
  expect(screen).not.toContain('paged');
});
