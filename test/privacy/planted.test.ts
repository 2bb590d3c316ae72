/** Plants secrets, private names and markup in one input, and runs every command and format on it. */
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { tableFromIPC } from 'apache-arrow';
import { readParquet } from 'parquet-wasm/node';
import { afterAll, expect, test } from 'vitest';
import { command as analyzeCommand } from '../../src/commands/analyze.ts';
import { runInquest } from '../support/cli.ts';
import { writeFiles } from '../support/gather.ts';
import { generatePlantedInput } from './planted.ts';

const { files, secrets, names } = generatePlantedInput(process.env.FUZZ_SEED ?? '1');
const directory = mkdtempSync(join(tmpdir(), 'inquest-test-'));
afterAll(() => rmSync(directory, { recursive: true }));
const [INPUT, CHECKS] = [join(directory, 'case'), join(directory, 'checks.yaml')];
writeFiles(INPUT, files);
const clauses = [
  { requests: { verb: 'create' }, per: 'user' },
  { events: {}, per: 'object' },
  { objects: { resource: 'pods' }, per: 'pod' },
];
writeFileSync(
  CHECKS,
  JSON.stringify({ checks: clauses.map((clause) => ({ name: clause.per, title: 'planted', when: [clause] })) }),
);

const SUBSTRING_LENGTH = 8;
const listSubstrings = (text: string) =>
  Array.from({ length: text.length - SUBSTRING_LENGTH + 1 }, (_, offset) =>
    text.slice(offset, offset + SUBSTRING_LENGTH),
  );

/** Returns up to five excerpts of `text` that contain eight consecutive characters of any `planted` string. */
function findLeaks(text: string, planted: string[]) {
  const [substrings, lowercase] = [new Set(planted.flatMap(listSubstrings)), text.toLowerCase()];
  const excerpts = [];
  for (let offset = 0; offset < lowercase.length && excerpts.length < 5; offset++)
    if (substrings.has(lowercase.slice(offset, offset + SUBSTRING_LENGTH)))
      excerpts.push(text.slice(Math.max(offset - 60, 0), (offset += 30)));
  return excerpts;
}

const splitWords = (line: string) => line.split(' ');
const expandFormats = (command: string, formats: string) =>
  splitWords(formats).map((format) => `${command} -o ${format}`);

/** A new command needs a line here, or in `ORIGINALS` if it prints records verbatim. */
const REPORTS = [
  ...expandFormats('analyze --all --checks CHECKS', Object.keys(analyzeCommand.renderers).join(' ')),
  ...expandFormats('diff --all INPUT', 'text json markdown junit'),
  ...expandFormats('timeline */* --all', 'text wide json html'),
  ...expandFormats('logs --summary', 'text json'),
  ...['events', 'events --summary'].flatMap((command) => expandFormats(command, 'text json')),
  ...expandFormats('get all', 'text wide json'),
  ...expandFormats('leaders', 'text json'),
  ...expandFormats('sources', 'text json'),
  ...expandFormats('top --by user,node,sourceip,object', 'text json csv'),
  ...expandFormats('requests', 'text wide csv'),
  'export',
  'index -o json',
];
const JSON_REPORT = 'analyze --all --checks CHECKS -o json';
const ORIGINALS = [...expandFormats('logs', 'text json'), 'requests -o json', 'requests -o json --unordered'];

async function runCommand(line: string) {
  const [command] = splitWords(line);
  const outputFlag = { export: '--to', index: '--index-dir' }[command];
  const outputArgs = outputFlag === undefined ? [] : [outputFlag, join(directory, line)];
  const argv = splitWords(line).map((word) => ({ INPUT, CHECKS })[word] ?? word);
  const { stdout, stderr } = await runInquest([...argv, ...outputArgs, '-j', '1', INPUT]);
  expect(stderr).not.toContain('error:');
  expect(stdout.length).toBeGreaterThan(50);
  expect(findLeaks(stderr, line.includes('--redact') ? [...secrets, ...names] : secrets)).toEqual([]);
  return command === 'export' ? stdout + stdout.match(/^.*\.parquet/gm).map(readTableText) : stdout;
}

function readTableText(path: string) {
  const table = tableFromIPC(readParquet(readFileSync(path)).intoIPCStream());
  return table.schema.fields.map(({ name }) => [...table.getChild(name)].join('\n'));
}

const outputCache = new Map();
const getOutput = (line: string) => outputCache.getOrInsertComputed(line, () => runCommand(line));

test('every command that supports --redact is tested', async () => {
  const { stdout } = await runInquest(['--help']);
  const commands = stdout
    .split('Commands:')[1]
    .split('\n\n')[0]
    .match(/(?<=^ {2})[a-z]+/gm);
  const helps = await Promise.all(commands.map((command) => runInquest([command, '--help'])));
  const redactingCommands = commands.filter(
    (command, index) => command !== 'help' && helps[index].stdout.includes('--redact'),
  );
  const testedCommands = new Set([...REPORTS, ...ORIGINALS].map((line) => splitWords(line)[0]));
  expect([...testedCommands].sort()).toEqual(redactingCommands.sort());
});

test('the input has findings that quote the planted values', async () => {
  const { findings } = JSON.parse(await getOutput(JSON_REPORT));
  const rules = findings.map(({ rule }) => rule);
  expect(rules).toEqual(expect.arrayContaining(['write-fight', 'rejected-write', 'container-crash']));
  for (const planted of ['password=<masked>', '<script>', ...names.slice(0, 3)])
    expect(JSON.stringify(findings)).toContain(planted);
});

test.each(REPORTS)('%s shows no secret and no control character', async (line) => {
  const text = await getOutput(line);
  expect(findLeaks(text, secrets)).toEqual([]);
  // Parquet is not displayed on a terminal, so it may contain control characters.
  for (const control of line === 'export' ? [] : ['\x1b', '\u202e']) expect(text).not.toContain(control);
});

test.each(REPORTS.filter((line) => /junit|markdown|html/.test(line)))('%s escapes markup', async (line) => {
  const outsideFences = (await getOutput(line)).replace(/^```sh\n.*/gm, '');
  expect(outsideFences).not.toMatch(/<script>alert|<b>\$/);
});

test.each(ORIGINALS)('%s shows secrets only with --show-secrets', async (line) => {
  expect(findLeaks(await getOutput(line), secrets)).toEqual([]);
  expect(findLeaks(await getOutput(`${line} --show-secrets`), secrets)).not.toEqual([]);
});

test.each([...REPORTS, ...ORIGINALS])('%s --redact shows nothing private', async (line) => {
  expect(findLeaks(await getOutput(`${line} --redact`), [...secrets, ...names])).toEqual([]);
});

test('a suggestion contains no private name', async () => {
  const { stderr } = await runInquest(['requests', '--node', names[0].slice(0, 5), '--redact', INPUT]);
  expect(stderr).toContain('did you mean');
  expect(findLeaks(stderr, names)).toEqual([]);
});

test('redacted events are valid JSON and use the same pseudonyms as the report', async () => {
  const events = (await getOutput('requests -o json --redact')).trim().split('\n');
  const users = events.map((event) => JSON.parse(event).user.username);
  const { findings } = JSON.parse(await getOutput(`${JSON_REPORT} --redact`));
  const [{ user }] = findings.find(({ rule }) => rule === 'rejected-write').actors;
  expect(user).toMatch(/^user-[\da-f]{8}$/);
  expect(users).toContain(user);
});

test('redaction preserves IDs and fingerprints', async () => {
  const listFindingKeys = async (line) =>
    JSON.parse(await getOutput(line)).findings.map(({ id, fingerprints }) => [id, fingerprints]);
  expect(await listFindingKeys(`${JSON_REPORT} --redact`)).toEqual(await listFindingKeys(JSON_REPORT));
});
