import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { RULES } from '../../src/rules/registry.ts';
import { resolvePackagePath } from '../../src/util/package.ts';
import { runInquest } from '../support/cli.ts';

const NAMES = RULES.map(({ name }) => name);
const HEADINGS = ['Example', 'How to fix it', 'When it is harmless', 'Severity and facts', 'Thresholds'];

const findLongLines = (text: string, width: number) => text.split('\n').filter((line) => line.length > width);

test('the list includes every rule and fits the terminal', async () => {
  const { stdout } = await runInquest(['rules'], { env: { COLUMNS: '80' } });
  expect(stdout.match(/^[a-z-]+/gm)).toEqual(NAMES);
  expect(findLongLines(stdout, 80)).toEqual([]);
  const { rules } = JSON.parse((await runInquest(['rules', '-o', 'json'])).stdout);
  expect(rules).toEqual(RULES.map(({ name, title, needs, thresholds }) => ({ name, title, needs, thresholds })));
});

test('a mistyped rule gets a suggestion', async () => {
  expect(await runInquest(['rules', 'hot-loop'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('"hotloop"?'),
  });
});

test('every documentation page belongs to a rule', () => {
  const pages = readdirSync(resolvePackagePath('docs/rules')).filter((file) => file !== 'README.md');
  expect(pages.sort()).toEqual(NAMES.map((name) => `${name}.md`).sort());
});

describe.each(RULES)('$name', ({ name, thresholds }) => {
  const readRulePage = () => readFileSync(resolvePackagePath(`docs/rules/${name}.md`), 'utf8');

  test('has a source file and a test file with its name', () => {
    const files = [`src/rules/${name}.ts`, `test/rules/${name}.test.ts`];
    expect(files.filter((file) => !existsSync(resolvePackagePath(file)))).toEqual([]);
  });

  test('has a page with the standard headings', () => {
    expect(readRulePage().match(/^#+ .*/gm)).toEqual([`# ${name}`, ...HEADINGS.map((heading) => `## ${heading}`)]);
  });

  test('documents the thresholds defined in its code', () => {
    const rows = Object.entries(thresholds).map(
      ([key, value]) => `| \`${key}\` | ${value.default} | ${value.meaning} |`,
    );
    expect(
      readRulePage()
        .split('## Thresholds')[1]
        .replace(/ +/g, ' ')
        .match(/^\| `.*/gm) ?? [],
    ).toEqual(rows);
  });

  test('is explained within 80 columns', async () => {
    const { stdout } = await runInquest(['rules', name], { env: { COLUMNS: '80' } });
    expect(stdout.match(/^\S.*/gm)).toEqual([name, ...HEADINGS]);
    expect(stdout).not.toMatch(/```|\| *---/);
    expect(findLongLines(stdout, 80)).toEqual([]);
    expect(JSON.parse((await runInquest(['rules', name, '-o', 'json'])).stdout)).toMatchObject({
      name,
      page: readRulePage(),
    });
  });
});
