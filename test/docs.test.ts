/**
 * Checks that the documentation's examples match the program's output. `npm run docs` regenerates those that it can.
 */
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { RULES } from '../src/rules/registry.ts';
import { parseShellCommand } from '../src/util/shell.ts';
import { runInquest } from './support/cli.ts';

const PAGES = readdirSync('docs', { recursive: true }).flatMap((name) =>
  name.endsWith('.md') ? join('docs', name) : [],
);
const IS_REWRITING = import.meta.env.MODE === 'docs';
const readPage = (page) => readFileSync(page, 'utf8');

const outputCache = new Map();
function getCommandOutput(commandLine) {
  const runCommand = () =>
    runInquest(parseShellCommand(commandLine), { env: { COLUMNS: '100' } }).then(({ stdout }) => stdout);
  if (!outputCache.has(commandLine)) outputCache.set(commandLine, runCommand());
  return outputCache.get(commandLine);
}

function syncExample(page, documented, actual) {
  if (IS_REWRITING)
    writeFileSync(
      page,
      readPage(page).replace(documented, () => actual),
    );
  return IS_REWRITING ? actual : documented;
}

test.each(RULES)('the example of $name is a finding in a fixture, without its evidence', async ({ name }) => {
  const page = `docs/rules/${name}.md`;
  const [, fixture, documented] = /^From `(fixtures\/\S+)`:\n\n```\n([\s\S]*?)\n```$/m.exec(readPage(page));
  const findings = (await getCommandOutput(`--all ${fixture}`)).match(
    new RegExp(String.raw`^\w+ {2}${name}\b[\s\S]*?(?=\n {2}next: )`, 'gm'),
  );
  const excerpts = findings.map((text) => text.replace(/\n\n[\s\S]*\n(?=\n|$)/, '\n').trimEnd());
  const extractSubject = (text) => /\S+\/\S+/.exec(text)?.[0];
  const actual =
    excerpts.find((text) => text === documented) ??
    excerpts.find((text) => extractSubject(text) === extractSubject(documented)) ??
    excerpts[0];
  expect(syncExample(page, documented, actual)).toBe(actual);
});

const SESSIONS = ['README.md', ...PAGES].flatMap((page) =>
  Array.from(
    readPage(page).matchAll(/^```console\n\$ (?:inquest|node bin\/inquest\.js) (.*)\n([\s\S]*?)\n```$/gm),
    ([, command, documented]) => ({ page, command, documented }),
  ),
);

// A line with only `…` marks omitted output. An example that is truncated only at its end can be regenerated.
test.each(SESSIONS)('$page shows what `$command` prints', async ({ page, command, documented }) => {
  const output = await getCommandOutput(command);
  const lines = output.trimEnd().split('\n');
  const actualLines = documented.endsWith('\n…') ? [...lines.slice(0, documented.split('\n').length - 1), '…'] : lines;
  const example = /^…\n/m.test(documented) ? documented : syncExample(page, documented, actualLines.join('\n'));
  const normalizeWhitespace = (text) => text.replace(/\s+/g, ' ').trim();
  let remainingOutput = normalizeWhitespace(output);
  for (const segment of example.split(/^…$/m).map(normalizeWhitespace)) {
    expect(remainingOutput).toContain(segment);
    remainingOutput = remainingOutput.slice(remainingOutput.indexOf(segment) + segment.length);
  }
});

test('every link between the pages resolves', () => {
  const links = ['README.md', ...PAGES].flatMap((page) =>
    Array.from(readPage(page).matchAll(/\]\((?!https?:)([^)#]+)/g), ([, path]) => join(dirname(page), path)),
  );
  expect(links.length).toBeGreaterThan(12);
  expect(links.filter((path) => !existsSync(path))).toEqual([]);
});
