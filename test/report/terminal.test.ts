import * as fc from 'fast-check';
import stringWidth from 'string-width';
import { expect, test } from 'vitest';
import { renderJson } from '../../src/report/json.ts';
import { sanitize } from '../../src/report/sanitize.ts';
import { layOutRow, padRow, renderTable } from '../../src/report/terminal/table.ts';
import { wrapProse } from '../../src/report/terminal/terminal.ts';
import { getDisplayWidth, truncateEnd, truncateMiddle, wrapText } from '../../src/report/terminal/width.ts';
import { createTimeFormatter } from '../../src/report/time-formatter.ts';
import { CONTROL_CHARACTER_PATTERN, createRenderOptions, SPECIAL_SEQUENCES } from '../support/report.ts';

const createTerminal = (width: number) => createRenderOptions({ width }).terminal;

test('escapes control characters and leaves other text unchanged', () => {
  expect(sanitize('a\x1b[2J\tb\n\x7f\x9b\u202eé日本🙂')).toBe(String.raw`a\x1b[2J b\n\x7f\x9b\u202e` + 'é日本🙂');
});

test('JSON output round-trips and contains no control characters', () => {
  const json = renderJson(SPECIAL_SEQUENCES);
  expect(json).not.toMatch(CONTROL_CHARACTER_PATTERN);
  expect(JSON.parse(json)).toEqual(SPECIAL_SEQUENCES);
});

test('the fast path for narrow text matches string-width', () => {
  const characters = Array.from({ length: 0x3100 }, (_, code) => sanitize(String.fromCharCode(code)));
  expect(characters.filter((character) => getDisplayWidth(character) !== stringWidth(character))).toEqual([]);
});

test('wrapping fits the width and drops only spaces', async () => {
  const words = fc.array(fc.constantFrom(...SPECIAL_SEQUENCES, 'a/b-c.d')).map((pieces) => sanitize(pieces.join('')));
  const property = fc.property(words, fc.integer({ min: 2, max: 100 }), (text, width) => {
    const lines = wrapText(text, width);
    expect(lines.filter((line) => stringWidth(line) > width)).toEqual([]);
    expect(lines.join('').replaceAll(' ', '')).toBe(text.replaceAll(' ', ''));
  });
  await fc.assert(property, { seed: 1 });
});

test('truncation counts columns, not characters', () => {
  expect(truncateEnd('日本語のログ', 7)).toBe('日本語…');
  expect(truncateMiddle('cluster-version-operator-x2k4q', 13)).toBe('cluste…-x2k4q');
});

test('a command in a sentence stays on one line', () => {
  expect(wrapProse('note: ', 'collect them with `oc adm must-gather --all`', createTerminal(40))).toEqual([
    'note: collect them with',
    '      `oc adm must-gather --all`',
  ]);
});

test('a table sanitizes, aligns and fits its cells for any row count', () => {
  const columns = [
    { heading: 'NAME', text: (row) => `${'long-'.repeat(9)}\x07${row}`, overflow: 'cut-middle' },
    { heading: 'COUNT', text: String, align: 'right' },
  ];
  const lines = renderTable(
    columns,
    Array.from({ length: 120 }, (_, row) => row),
    createTerminal(27),
  );
  expect(lines).toHaveLength(121);
  expect([lines[0], lines.at(-1)]).toEqual(['NAME                  COUNT', String.raw`long-long…ng-\x07119    119`]);
});

test('a clock follows daylight saving time and accepts an offset', async () => {
  const change = Date.UTC(2025, 2, 30, 1) * 1000;
  const berlin = await createTimeFormatter('Europe/Berlin');
  expect([berlin.formatTime(change - 1), berlin.formatTime(change)]).toEqual(['01:59:59.999999', '03:00:00.000000']);
  expect((await createTimeFormatter('-05:30')).formatDateTime(change)).toBe('2025-03-29 19:30:00');
});

test('pads a row that fits exactly as cli-table3 does', async () => {
  const cell = fc
    .record({
      text: fc.string({ unit: fc.constantFrom('a', 'b-c', ' d', '日', 'é'), minLength: 1 }),
      spare: fc.nat(5),
      align: fc.constantFrom('right', undefined),
      overflow: fc.constantFrom('cut-end', 'cut-middle', undefined),
      colorize: fc.constantFrom(undefined, (text) => `\x1b[31m${text}\x1b[39m`),
    })
    .map((fields) => ({
      ...fields,
      textWidth: getDisplayWidth(fields.text),
      width: getDisplayWidth(fields.text) + fields.spare,
    }));
  await fc.assert(
    fc.property(fc.array(cell, { minLength: 1 }), (cells) => padRow(cells) === layOutRow(cells)),
    { seed: 7 },
  );
});
