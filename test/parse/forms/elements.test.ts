import * as fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import * as elements from '../../../src/parse/documents/elements.ts';
import { JsonBuilder } from '../../../src/parse/documents/json-builder.ts';
import { ingestInputs } from '../../../src/store/ingest.ts';
import { ANALYSIS_SELECTION } from '../../../src/store/selection.ts';
import { toPlainRequest } from '../../support/plain-request.ts';
import { PLAIN_EVENTS, PLAIN_LINES, readFile } from '../../support/read-file.ts';

vi.mock('../../../src/parse/documents/elements.ts', { spy: true });

const event = fc.constantFrom(...PLAIN_EVENTS);
const line = fc.constantFrom(...PLAIN_LINES);
const elementArbitrary = fc.oneof(
  event,
  line.map((message) => ({ logStreamName: 'kube-apiserver-audit-1', timestamp: 1741080600012, message })),
  event.map((_source) => ({ _index: 'audit', tags: ['a', '},{'], _source })),
  fc
    .array(line, { maxLength: 2 })
    .map((lines) => ({ stream: {}, values: lines.map((text) => ['1741080600012000000', text]) })),
  fc.constantFrom({}, { note: '"},{' }, 7, 'a},{', [{}]),
);
const layoutArbitrary = fc.record({
  wrap: fc.constantFrom(
    (items) => items,
    (events) => ({ events, nextToken: 'x' }),
  ),
  indent: fc.constantFrom(2, 4, '\t', 'lines', 'none'),
  ending: fc.constantFrom('\n', '\r\n'),
});
const editArbitrary = fc.tuple(fc.nat(), fc.nat(40), fc.constantFrom('', '"', ',', '}', '{', '\n', '\0'.repeat(9)));

function serializeDocument(items, { wrap, indent, ending }) {
  const serializeOnePerLine = () =>
    JSON.stringify(wrap(['@'])).replace('"@"', () => `\n${items.map((item) => JSON.stringify(item)).join(',\n')}\n`);
  const text =
    indent === 'lines' ? serializeOnePerLine() : JSON.stringify(wrap(items), null, indent === 'none' ? 0 : indent);
  return `${text}\n`.replaceAll('\n', ending);
}

test('the element fast path matches the tokenizer for any truncated or corrupt document', async () => {
  const fastPathSpy = vi.spyOn(JsonBuilder.prototype, 'takeElement');
  const property = fc.property(
    fc.array(elementArbitrary, { minLength: 6, maxLength: 12 }),
    layoutArbitrary,
    fc.array(editArbitrary, { maxLength: 2 }),
    fc.constantFrom(700, 3000, Infinity),
    fc.constantFrom(undefined, 'the archive is truncated'),
    async (items, documentLayout, edits, chunk, truncationMessage) => {
      const text = edits.reduce(
        (current, [position, length, insert]) =>
          current.slice(0, position % current.length) + insert + current.slice((position % current.length) + length),
        serializeDocument(items, documentLayout),
      );
      // In a directory, so that it is not buffered as a paste.
      const readDocument = () => readFile(text, { file: 'export/audit.json', chunk, corruption: truncationMessage });
      const fastPathResult = await readDocument();
      vi.mocked(elements.findCommaAfterLines).mockReturnValue(null);
      vi.mocked(elements.findCommaAfterObject).mockReturnValue(null);
      const tokenizerResult = await readDocument();
      vi.mocked(elements.findCommaAfterLines).mockReset();
      vi.mocked(elements.findCommaAfterObject).mockReset();
      expect(fastPathResult).toEqual(tokenizerResult);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 200 });
  expect(fastPathSpy.mock.calls.length).toBeGreaterThan(200);
});

test('uses the element fast path for a line over the size limit', async () => {
  const fastPathSpy = vi.spyOn(JsonBuilder.prototype, 'takeElement').mockClear();
  const events = Array.from({ length: 300 }, (_, index) => ({ ...PLAIN_EVENTS[0], auditID: `"},{${index}` }));
  const { audit, errors } = await readFile(JSON.stringify(events), { limits: { lineBytes: 100_000 } });
  expect([audit.map((record) => record.event), errors]).toEqual([events, []]);
  expect(fastPathSpy.mock.calls.length).toBeGreaterThan(280);
});

test('scans an audit line in an envelope, with the same result as parsing it', async () => {
  const readDocument = async (transformLine) => {
    const events = PLAIN_LINES.map((message) => ({
      logStreamName: 'kube-apiserver-audit-1',
      message: transformLine(message),
    }));
    async function* stdin() {
      yield Buffer.from(JSON.stringify({ events }, null, 4));
    }
    const { requests, auditLogs } = await ingestInputs(
      ['-'],
      { ...ANALYSIS_SELECTION, originals: true },
      { stdin: stdin() },
    );
    return { requests: Array.from(requests, toPlainRequest), scanned: auditLogs[0].scanned };
  };
  const [scanned, parsed] = [await readDocument((message) => message), await readDocument((message) => ` ${message}`)];
  expect([scanned.scanned, parsed.scanned]).toEqual([PLAIN_LINES.length, 0]);
  expect(scanned.requests).toEqual(parsed.requests);
});
