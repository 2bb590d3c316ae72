import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { listFormatFixtures, PLAIN_IDS, PLAIN_LINES, readFile, readFormatFixture } from '../../support/read-file.ts';

const [FIRST_LINE, SECOND_LINE, THIRD_LINE] = PLAIN_LINES;
const PLAIN_LOG = `${PLAIN_LINES.join('\n')}\n`;
const KLOG = 'I0304 09:30:00.000000       1 main.go:12] started';

describe('encodings', () => {
  const text = PLAIN_LOG.replaceAll('installer/v0.0.0', 'instälľer😀/v0.0.0');
  const encodeUtf16 = (content) => Buffer.from(content, 'utf16le');

  test.each([
    ['UTF-16 LE with a mark', encodeUtf16(`\uFEFF${text}`)],
    ['UTF-16 BE with a mark', encodeUtf16(`\uFEFF${text}`).swap16()],
    ['a mark on every line', text.replaceAll('{"kind"', '\uFEFF{"kind"')],
    ['CR alone', text.replaceAll('\n', '\r')],
    ['CR CR LF', text.replaceAll('\n', '\r\r\n')],
  ])('%s', async (_name, content) => {
    const result = await readFile(content, { chunk: 7 });
    expect(result.ids).toEqual(PLAIN_IDS);
    expect(result.audit[0].event.userAgent).toContain('instälľer😀');
    expect(result.errors).toEqual([]);
  });

  test('invalid UTF-8 replaces only the affected character', async () => {
    const result = await readFile(Buffer.from(PLAIN_LOG.replace('installer/v0', 'inst\xe4ller/v0'), 'latin1'));
    expect(result.ids).toEqual(PLAIN_IDS);
    expect(result.audit[0].event.userAgent).toContain('inst\uFFFDller');
  });
});

describe('unsupported files are skipped without an error', () => {
  const binaryData = Buffer.from(Array.from({ length: 5000 }, (_, index) => (index * 167 + 13) % 256));

  test.each([
    ['empty', ''],
    ['binary', binaryData],
    ['binary', Buffer.alloc(100_000)],
    ['HTML', '<!DOCTYPE html>\n<html><script>const a = {\n"b": [\n</script>'],
    ['Linux auditd log', 'type=SYSCALL msg=audit(1741080600.012:77): arch=c000003e syscall=59\n'],
    ['no records recognised', 'Summary: it broke\n\nI tried {this} and [that]: nothing.\n'],
    ['no records recognised', '{\n  "name": "app",\n  ...\n}\n'],
    ['no records recognised', 'name,message\nfirst,hello\nragged\n'],
    ['YAML with no Kubernetes objects', 'apiVersion: audit.k8s.io/v1\nkind: Policy\nrules:\n- level: Metadata\n'],
  ])('%s (%#)', async (reason, content) => {
    expect(await readFile(content)).toMatchObject({ reasons: [reason], errors: [] });
  });

  test('does not parse logs if none are selected', async () => {
    expect(await readFile([KLOG], { logs: 'none' })).toMatchObject({ logs: [], reasons: ['no audit events'] });
  });

  test('reads a log that is preceded by binary data', async () => {
    expect((await readFile(Buffer.concat([binaryData, Buffer.from(`\n${PLAIN_LOG}`)]))).ids).toEqual(PLAIN_IDS);
  });

  test("reads the collection time from a must-gather's timestamp file", async () => {
    const result = await readFile(['2025-03-04 09:30:00.5 +0000 UTC m=+0.1'], { file: 'gather/timestamp' });
    expect(result).toMatchObject({ collectedAt: [1741080600500000], logs: [], reasons: [] });
  });
});

describe('corruption', () => {
  test('reports a NUL byte run once, and reads the lines on both sides', async () => {
    const result = await readFile(`${FIRST_LINE}\n${SECOND_LINE.slice(0, 300)}${'\0'.repeat(4096)}${THIRD_LINE}\n`, {
      chunk: 100,
    });
    expect(result.ids).toEqual([PLAIN_IDS[0], PLAIN_IDS[2]]);
    expect(result.errors).toEqual([expect.stringMatching(/^2: file is corrupt: NUL bytes/)]);
  });

  test('handles a NUL byte run that is longer than the line limit and starts the file', async () => {
    const result = await readFile('\0'.repeat(200_000) + PLAIN_LOG, { limits: { lineBytes: 2000 } });
    expect(result.ids).toEqual(PLAIN_IDS);
    expect(result.errors).toEqual([expect.stringMatching(/^1: file is corrupt: NUL bytes/)]);
  });

  test('reports a log that consists only of NUL bytes', async () => {
    expect((await readFile(Buffer.alloc(5000), { file: 'audit.log' })).errors).toHaveLength(1);
  });

  test('keeps a single NUL byte that a program printed', async () => {
    const result = await readFile([`${KLOG} a\0b`]);
    expect(result).toMatchObject({ logs: [{ message: 'started a\0b' }], errors: [] });
  });

  test('reports a truncated stream once, without a second error for its partial line', async () => {
    const result = await readFile(`${FIRST_LINE}\n${SECOND_LINE}\n${THIRD_LINE.slice(0, 400)}`, {
      corruption: 'gzip stream is truncated',
    });
    expect(result.ids).toEqual(PLAIN_IDS.slice(0, 2));
    expect(result.errors).toEqual(['3: gzip stream is truncated; 2 lines were read']);
  });

  test('reports a stream that fails before its first byte as corrupt, not empty', async () => {
    const result = await readFile('', { corruption: 'gzip stream is corrupt' });
    expect(result).toMatchObject({ errors: ['1: gzip stream is corrupt; no complete line was read'], reasons: [] });
  });

  test('reports a line truncated at any offset, and reads the adjacent lines', async () => {
    for (let length = 1; length < SECOND_LINE.length; length++) {
      const result = await readFile([FIRST_LINE, SECOND_LINE.slice(0, length), THIRD_LINE, FIRST_LINE]);
      expect(result.ids, `truncated at ${length}`).toEqual([PLAIN_IDS[0], PLAIN_IDS[2], PLAIN_IDS[0]]);
      expect(
        result.problems.map(({ line }) => line),
        `truncated at ${length}`,
      ).toEqual([2]);
    }
  });

  test('reads a complete line that directly follows a line truncated at any offset', async () => {
    for (let length = 1; length < SECOND_LINE.length; length++) {
      const result = await readFile([FIRST_LINE, SECOND_LINE.slice(0, length) + THIRD_LINE]);
      expect(result.ids, `truncated at ${length}`).toEqual([PLAIN_IDS[0], PLAIN_IDS[2]]);
      expect(
        result.problems.map(({ line }) => line),
        `truncated at ${length}`,
      ).toEqual([2]);
    }
  });

  test('reports a file that begins in the middle of a line', async () => {
    const result = await readFile([FIRST_LINE.slice(350), SECOND_LINE]);
    expect(result).toMatchObject({ ids: [PLAIN_IDS[1]], problems: [{ line: 1 }] });
  });

  test('reports an event that was abbreviated by hand', async () => {
    const result = await readFile([
      'We saw:',
      `  ${FIRST_LINE.slice(0, 200)}...${FIRST_LINE.slice(-300)}`,
      'Any idea?',
    ]);
    expect(result).toMatchObject({ ids: [], problems: [{ line: 2 }] });
  });

  test('summarizes the errors beyond the listing limit', async () => {
    const { errors } = await readFile(Array.from({ length: 1500 }, () => FIRST_LINE.slice(0, 200)));
    expect(errors).toHaveLength(21);
    expect(errors.at(-1)).toBe('21: 1,480 more parse errors, up to line 1,500; affected records skipped');
  });

  test('a log entry with an auditID is neither an audit event nor a parse error', async () => {
    const entry = '{"ts":1741080600012.5,"msg":"HTTP","verb":"GET","auditID":"7"}';
    const result = await readFile([entry, `${KLOG} request={"auditID":"7", Verb:get}`]);
    expect(result).toMatchObject({ ids: [], errors: [], logs: [{ line: 1 }, { line: 2 }] });
  });
});

describe('limits', () => {
  const limits = { lineBytes: 2048 };

  test.each([
    ['text', 'x'.repeat(50_000)],
    ['an event', SECOND_LINE.replace('"verb"', `"padding":"${'x'.repeat(50_000)}","verb"`)],
    ['other JSON', `[${'1,'.repeat(25_000)}1]`],
  ])('rejects an overlong line of %s, and continues reading', async (_name, line) => {
    const result = await readFile([FIRST_LINE, line, THIRD_LINE], { limits });
    expect(result.audit.map((record) => record.line)).toEqual([1, 3]);
    expect(result.errors).toEqual([expect.stringMatching(/^2: .* limit of 2 KiB \(raise it with --max-line-size\)/)]);
  });

  test.each(['{x}', '{}'])('abandons and reports a line of repeated %s', async (unit) => {
    const result = await readFile([FIRST_LINE + unit.repeat(30_000), THIRD_LINE]);
    expect(result.ids).toEqual([PLAIN_IDS[0], PLAIN_IDS[2]]);
    expect(result.errors).toEqual([expect.stringMatching(/^1: line has too much content that is not a record/)]);
  });

  test('a line of exactly the limit is read', async () => {
    expect((await readFile([FIRST_LINE], { limits: { lineBytes: FIRST_LINE.length } })).errors).toEqual([]);
    expect((await readFile([FIRST_LINE], { limits: { lineBytes: FIRST_LINE.length - 1 } })).errors).toHaveLength(1);
  });

  test("applies the line limit to the total of a line's parts", async () => {
    const createCriLine = (tag) => `2025-03-04T09:30:00.1Z stdout ${tag} ${'x'.repeat(1000)}`;
    const result = await readFile(
      [createCriLine('P'), createCriLine('P'), createCriLine('P'), createCriLine('F'), FIRST_LINE],
      { limits },
    );
    expect(result).toMatchObject({
      ids: [PLAIN_IDS[0]],
      logs: [],
      errors: [expect.stringMatching(/^1: line exceeds/)],
    });
  });

  test.each([
    ['one line', ''],
    ['many lines', '\n'],
  ])('rejects deep nesting in %s', async (_name, separator) => {
    const deeplyNestedLine = SECOND_LINE.replace(
      '"verb"',
      `"requestObject":${`[${separator}`.repeat(600)}${']'.repeat(600)},"verb"`,
    );
    const result = await readFile([FIRST_LINE, deeplyNestedLine, THIRD_LINE]);
    expect(result.ids).toEqual([PLAIN_IDS[0], PLAIN_IDS[2]]);
    expect(result.errors).toEqual([expect.stringMatching(/limit of 512 levels \(raise it with --max-json-depth\)/)]);
  });

  test('does not count brackets in strings as nesting', async () => {
    const result = await readFile([FIRST_LINE.replace('installer/v0', '\\"['.repeat(600))]);
    expect(result).toMatchObject({ ids: [PLAIN_IDS[0]], errors: [] });
  });
});

describe('the scanner', () => {
  /** Consumes valid lines as the real scanner does, and appends each call's line count to `scannedCounts`. */
  const createMockScanner = (scannedCounts) => (sink, block, start, source, line, maxLineCount) => {
    let [end, lines] = [start, 0];
    for (; lines < maxLineCount && end < block.length; lines++) {
      const newline = block.indexOf('\n', end);
      const text = block.toString('utf8', end, newline).trimEnd();
      if (!PLAIN_LINES.includes(text)) break;
      sink.emit({ type: 'auditEvent', value: JSON.parse(text), source, line: line + lines, text });
      end = newline + 1;
    }
    scannedCounts.push(lines);
    return { end, lineCount: lines };
  };

  test('receives whole blocks, and resumes after a line that it rejected', async () => {
    const scannedCounts = [];
    const irregularLine = FIRST_LINE.replace('"get"', ' "get"');
    const result = await readFile([...PLAIN_LINES, irregularLine, SECOND_LINE, THIRD_LINE], {
      scan: createMockScanner(scannedCounts),
    });
    expect(scannedCounts.filter(Boolean)).toEqual([6, 2]);
    expect(result.audit.map(({ line }) => line)).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9]);
  });

  test.each(['node-prefix.log', 'grep-n.txt', 'journald.log', 'pasted-comment.md'])(
    'scans the prefixed lines of %s',
    async (name) => {
      const [content, scannedCounts] = [readFormatFixture(`audit/${name}`), []];
      expect(await readFile(content, { scan: createMockScanner(scannedCounts) })).toEqual(await readFile(content));
      expect(scannedCounts.filter(Boolean).length).toBeGreaterThanOrEqual(4);
    },
  );

  test('does not receive the last part of a split line', async () => {
    const createCriLine = (tag, text) => `2025-03-04T09:30:00.1Z stdout ${tag} ${text}`;
    const scannedCounts = [];
    await readFile([createCriLine('F', FIRST_LINE), createCriLine('P', 'quoting '), createCriLine('F', SECOND_LINE)], {
      scan: createMockScanner(scannedCounts),
    });
    expect(scannedCounts).toEqual([]);
  });
});

test('the result does not depend on chunk size or boundaries', async () => {
  const textFixtures = ['audit', 'damaged', 'logs']
    .flatMap(listFormatFixtures)
    .filter((name) => !/\.(?:gz|tar|zip)/.test(name));
  const cases = fc.record({
    name: fc.constantFrom(...textFixtures),
    chunk: fc.integer({ min: 1, max: 3000 }),
    lineBytes: fc.constantFrom(500, 1500, 1 << 20),
  });
  const assertSameResult = async ({ name, chunk, lineBytes }) => {
    const options = { limits: { lineBytes } };
    expect(await readFile(readFormatFixture(name), { ...options, chunk })).toEqual(
      await readFile(readFormatFixture(name), options),
    );
  };
  await fc.assert(fc.property(cases, assertSameResult), { seed: 5, numRuns: 400 });
});
