import { dump } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { PLAIN_EVENTS, PLAIN_IDS, PLAIN_LINES, readFile } from '../../support/read-file.ts';

const prettyPrint = (value) => JSON.stringify(value, null, 2);
const getIdsWithout = (index) => PLAIN_IDS.toSpliced(index, 1);
const EVENT_LIST = { kind: 'EventList', apiVersion: 'audit.k8s.io/v1', items: PLAIN_EVENTS };
const KLOG = 'E0304 09:30:00.250000       1 main.go:12] it broke';
const TIME = '2025-03-04T09:30:00.25Z';

/** Returns the numbers of the lines in `text` that contain `start`. */
const findLineNumbers = (text, start) =>
  text.split('\n').flatMap((line, index) => (line.includes(start) ? [index + 1] : []));

describe('JSON documents', () => {
  test.each([
    ['values run together', PLAIN_LINES.join('')],
    ['values with tabs between', PLAIN_LINES.join('\t')],
    ['an array with an event a line', `[\n${PLAIN_LINES.join(',\n')}\n]`],
    ['the same, starting on its first line', `[${PLAIN_LINES.join(',\n')}]`],
    ['an array of strings', prettyPrint(PLAIN_LINES)],
    ['pretty values run together', PLAIN_EVENTS.map(prettyPrint).join('')],
    ['an EventList with its kind last', prettyPrint({ items: PLAIN_EVENTS, kind: 'EventList' })],
    ['a map of events', prettyPrint(Object.fromEntries(PLAIN_EVENTS.map((event) => [`id-${event.auditID}`, event])))],
    ['a paste after a prompt', `$ cat audit.log | jq .\n${PLAIN_EVENTS.map(prettyPrint).join('\n')}\nThat is all.`],
    ['a quoted paste', `He wrote:\n${PLAIN_EVENTS.map(prettyPrint).join('\n').replace(/^/gm, '> ')}`],
    ['an indented paste', `See:\n\n${prettyPrint(PLAIN_EVENTS).replace(/^/gm, '    ')}`],
    ['Logs Insights results', prettyPrint({ results: PLAIN_LINES.map((value) => [{ field: '@message', value }]) })],
    ['subscription batches', PLAIN_LINES.map((message) => JSON.stringify({ logEvents: [{ message }] })).join('')],
  ])('%s', async (_name, text) => {
    const result = await readFile(text);
    expect(result.audit.map(({ event }) => event)).toEqual(PLAIN_EVENTS);
    expect(result.errors).toEqual([]);
  });

  test('an event has the line number of its opening brace', async () => {
    const text = prettyPrint(EVENT_LIST);
    const startLines = findLineNumbers(text, '"kind": "Event",').map((line) => line - 1);
    expect((await readFile(text)).audit.map(({ line }) => line)).toEqual(startLines);
  });

  test('reads a single-line document that far exceeds the line limit', async () => {
    const items = Array.from({ length: 50 }, () => PLAIN_EVENTS).flat();
    const result = await readFile([JSON.stringify({ items }), PLAIN_LINES[0]], {
      limits: { lineBytes: 2000 },
      chunk: 999,
    });
    expect(result.ids).toHaveLength(301);
    expect(result.errors).toEqual([]);
  });

  test('reports no error for a large unrelated document', async () => {
    const text = prettyPrint({ samples: Array.from({ length: 2000 }, (_, value) => ({ value })) });
    expect((await readFile(text, { limits: { lineBytes: 2000 } })).errors).toEqual([]);
  });

  test.each([
    ['pretty', prettyPrint(EVENT_LIST)],
    ['one-line', JSON.stringify(EVENT_LIST)],
  ])('a truncated %s document yields the events before the truncation', async (_name, text) => {
    const [from, to] = [text.indexOf(PLAIN_IDS[3]), text.indexOf('"annotations"', text.indexOf(PLAIN_IDS[3]))];
    for (let length = from; length < to; length += 7) {
      const result = await readFile(text.slice(0, length));
      expect(result.ids).toEqual(PLAIN_IDS.slice(0, 3));
      expect(result.errors).toEqual([
        expect.stringMatching(/document is truncated; 3 records were read before the error/),
      ]);
    }
  });

  test.each([
    ['a pretty array', prettyPrint(PLAIN_EVENTS)],
    ['a one-line array', JSON.stringify(PLAIN_EVENTS)],
    ['pretty values', PLAIN_EVENTS.map(prettyPrint).join('\n')],
    ['pretty envelopes', prettyPrint({ hits: PLAIN_EVENTS.map((_source) => ({ _source })) })],
  ])('skips only the corrupt event in %s', async (_name, text) => {
    const result = await readFile(text.replace(`${PLAIN_IDS[2]}"`, PLAIN_IDS[2]));
    expect(result.ids).toEqual(getIdsWithout(2));
    expect(result.errors).toHaveLength(1);
  });

  test('reports a pretty-printed event truncated at any line, and reads the next', async () => {
    const lines = prettyPrint(PLAIN_EVENTS[0]).split('\n');
    for (let length = 3; length < lines.length; length++) {
      const result = await readFile([...lines.slice(0, length), prettyPrint(PLAIN_EVENTS[1])]);
      expect(result.ids).toEqual([PLAIN_IDS[1]]);
      expect(result.errors).toHaveLength(1);
    }
  });

  test.each([JSON.stringify, prettyPrint])("does not search an event's bodies for records (%#)", async (serialize) => {
    const [outer, inner] = PLAIN_EVENTS;
    const event = { responseObject: { items: [inner], data: PLAIN_LINES[2] }, ...outer };
    expect((await readFile(serialize([event]))).audit.map((record) => record.event)).toEqual([event]);
  });
});

describe('envelopes', () => {
  const [EVENT] = PLAIN_EVENTS;
  const [LINE] = PLAIN_LINES;
  const createAttribute = (key, stringValue) => ({ key, value: { stringValue } });
  const createOtlpEnvelope = (stringValue, ...attributes) => ({
    resourceLogs: [
      {
        resource: { attributes },
        scopeLogs: [{ logRecords: [{ timeUnixNano: '1741080600250000000', body: { stringValue } }] }],
      },
    ],
  });

  describe.each([JSON.stringify, prettyPrint])('serialized by %o', (serialize) => {
    test.each([
      ['OTLP', createOtlpEnvelope(LINE, createAttribute('k8s.node.name', 'master-1'))],
      ['Splunk HEC', { host: 'master-1', event: EVENT }],
      ['Splunk with extracted fields', { result: { _raw: LINE, host: 'master-1', auditID: 'a', verb: 'get' } }],
      ['Elastic', { _source: { host: { name: 'master-1' }, event: { original: LINE }, kubernetes: { audit: EVENT } } }],
      ['CloudWatch', { logStream: 'master-1', logEvents: [{ timestamp: 1741080600250, message: LINE }] }],
      ['journald', { _HOSTNAME: 'master-1', MESSAGE: [...Buffer.from(LINE)] }],
    ])("takes the apiserver's node from a %s envelope", async (_name, value) => {
      expect((await readFile(serialize(value))).audit).toMatchObject([{ event: EVENT, source: { node: 'master-1' } }]);
    });

    const labels = { namespace: 'shop', pod: 'web-0' };
    const kubernetes = { namespace_name: 'shop', pod_name: 'web-0' };
    test.each([
      ['Loki', { data: { result: [{ stream: labels, values: [['1741080600250000000', KLOG]] }] } }],
      ['logcli', { labels, line: KLOG, timestamp: TIME }],
      [
        'Elasticsearch',
        { hits: { hits: [{ _source: { '@timestamp': TIME, kubernetes, level: 'error', message: KLOG } }] } },
      ],
      ['Fluent Bit', { time: TIME, stream: 'stderr', log: KLOG, kubernetes }],
      ['Splunk', { result: { _raw: `${TIME} stderr F ${KLOG}`, ...labels } }],
      ['Google', [{ textPayload: KLOG, timestamp: TIME, resource: { type: 'k8s_container', labels: kubernetes } }]],
      [
        'OTLP',
        createOtlpEnvelope(
          KLOG,
          createAttribute('k8s.namespace.name', 'shop'),
          createAttribute('k8s.pod.name', 'web-0'),
        ),
      ],
    ])('extracts a log line with its timestamp and pod from a %s envelope', async (_name, value) => {
      const { logs } = await readFile(serialize(value));
      expect(logs).toMatchObject([{ text: KLOG, time: 1741080600250000, clock: 'complete', source: labels }]);
    });

    test.each([
      { level: 'error', time: TIME, message: 'it broke', pod: 'other-0' },
      { level: 'error', ts: TIME, msg: 'it broke', labels: {}, log: 'a field' },
    ])("does not treat a logger's own JSON as an envelope (%#)", async (entry) => {
      const { logs } = await readFile(serialize(entry));
      expect(logs).toMatchObject([{ message: 'it broke', level: 'error', source: { pod: null } }]);
    });
  });

  test('reports a message that the log store truncated', async () => {
    const events = PLAIN_LINES.with(1, `${LINE.slice(0, 400)}[Truncated...]`).map((message) => ({ message }));
    expect(await readFile(prettyPrint({ events }))).toMatchObject({ ids: getIdsWithout(1), problems: [{ line: 6 }] });
  });

  test('reports a truncated envelope of a log line', async () => {
    const line = JSON.stringify({ log: `${KLOG}\n`, stream: 'stderr', time: TIME });
    expect((await readFile([line, line.slice(0, 40), line])).problems).toMatchObject([{ line: 2 }]);
  });
});

describe('Kubernetes objects', () => {
  const createEventItem = (name) => ({
    metadata: { name, namespace: 'shop' },
    involvedObject: { kind: 'Pod', name: 'web-0', namespace: 'shop' },
    reason: 'BackOff',
    message: KLOG,
    lastTimestamp: '2025-03-04T09:30:00Z',
  });
  const createTypedEvent = (name) => ({ apiVersion: 'v1', kind: 'Event', ...createEventItem(name) });

  test.each([
    ['a List', { apiVersion: 'v1', items: [createTypedEvent('a'), createTypedEvent('b')], kind: 'List' }],
    ['a typed list', { kind: 'EventList', apiVersion: 'v1', items: [createEventItem('a'), createEventItem('b')] }],
    [
      'a typed list with its kind last',
      { apiVersion: 'v1', items: [createEventItem('a'), createEventItem('b')], kind: 'EventList' },
    ],
  ])('%s is read item by item', async (_name, list) => {
    for (const text of [prettyPrint(list), JSON.stringify(list), dump(list)]) {
      const result = await readFile(text);
      expect(result.events).toHaveLength(2);
      expect(result).toMatchObject({ logs: [], errors: [], reasons: [] });
    }
  });

  test('reports a truncated list as a parse error', async () => {
    const text = prettyPrint({ apiVersion: 'v1', items: [createTypedEvent('a'), createTypedEvent('b')], kind: 'List' });
    expect(await readFile(text.slice(0, -100))).toMatchObject({ events: [{}], problems: [{}] });
  });

  test("ignores objects printed in a container's log", async () => {
    const file = 'namespaces/shop/pods/web-0/app/app/logs/current.log';
    expect(
      (await readFile([KLOG, JSON.stringify(createTypedEvent('a')), dump(createTypedEvent('b'))], { file })).events,
    ).toEqual([]);
  });

  test.each(['', '    ', '> '])(
    'extracts YAML pasted with the prefix %j, and reads the logs after it',
    async (linePrefix) => {
      const annotations = { 'config.json': `${JSON.stringify(createTypedEvent('quoted'))}\n` };
      const event = { ...createTypedEvent('a'), metadata: { annotations, name: 'a', namespace: 'shop' } };
      const paste = `${dump(event, { lineWidth: -1 })}${dump(createTypedEvent('b'))}  ${KLOG}`.replace(
        /^/gm,
        linePrefix,
      );
      const result = await readFile(['Here it is:', paste, 'Thanks']);
      expect(result.events).toHaveLength(2);
      expect(result).toMatchObject({ logs: [{ text: KLOG }], errors: [] });
    },
  );

  test('rejects YAML that exceeds the size limit', async () => {
    const result = await readFile(dump(createTypedEvent('a')), { limits: { yamlBytes: 100 } });
    expect(result).toMatchObject({
      events: [],
      errors: [expect.stringMatching(/100 B \(raise it with --max-yaml-size\)/)],
    });
  });
});

describe('audit events in YAML', () => {
  const stream = PLAIN_EVENTS.map((event) => `---\n${dump(event)}`).join('');

  describe.each([
    ['an EventList', dump(EVENT_LIST)],
    ['a bare list', dump(PLAIN_EVENTS)],
    ['a document each', stream],
  ])('%s', (_name, text) => {
    test.each(['\n', '\r\n'])('is read with line numbers (%j)', async (lineEnding) => {
      const result = await readFile(text.replaceAll('\n', lineEnding), { objects: false });
      expect(result.audit.map(({ event }) => event)).toEqual(PLAIN_EVENTS);
      expect(result.audit.map(({ line }) => line)).toEqual(findLineNumbers(text, 'auditID:').map((line) => line - 3));
    });

    test('skips only the corrupt event', async () => {
      const result = await readFile(text.replace(PLAIN_IDS[2], '"open: [\t'));
      expect(result).toMatchObject({ ids: getIdsWithout(2), problems: [{}] });
    });

    test('yields no partial event after truncation', async () => {
      const result = await readFile(text.slice(0, text.lastIndexOf('annotations')), { corruption: 'tar is truncated' });
      expect(result).toMatchObject({ ids: getIdsWithout(5), problems: [{}] });
    });
  });

  test('applies the size limit per document', async () => {
    expect(await readFile(stream, { limits: { yamlBytes: 1500 } })).toMatchObject({ ids: PLAIN_IDS, errors: [] });
  });

  test('finds events embedded in prose', async () => {
    expect((await readFile(`The webhook got this.\n\n${stream}\nOdd, no?`)).ids).toEqual(PLAIN_IDS);
  });
});

describe('CSV', () => {
  const quoteCsvField = (text) => `"${text.replaceAll('"', '""')}"`;
  const createCsvRows = (delimiter) =>
    [['host', '_raw'], ...PLAIN_LINES.map((line) => ['master-1', quoteCsvField(line)])].map((row) =>
      row.join(delimiter),
    );

  test.each([',', ';', '\t'])('with the delimiter %j', async (delimiter) => {
    const result = await readFile(createCsvRows(delimiter), { chunk: 100 });
    expect(result.audit).toMatchObject(
      PLAIN_EVENTS.map((event, row) => ({ event, line: row + 2, source: { node: 'master-1' } })),
    );
  });

  test('below a title line', async () => {
    expect(await readFile(['Search results: all', '', ...createCsvRows(',')])).toMatchObject({
      ids: PLAIN_IDS,
      errors: [],
    });
  });

  test('a truncated table yields the rows before the truncation', async () => {
    const result = await readFile(createCsvRows(',').join('\n').slice(0, -200));
    expect(result).toMatchObject({
      ids: getIdsWithout(5),
      errors: ['7: CSV row is truncated; only the rows before it were read'],
    });
  });

  test('reads the rows after a row truncated at any offset', async () => {
    const rows = createCsvRows(',');
    for (let length = 1; length < rows[3].length - 1; length += 3) {
      const result = await readFile(rows.with(3, rows[3].slice(0, length)));
      expect(result.ids, `truncated at ${length}`).toEqual(expect.arrayContaining(getIdsWithout(2)));
      expect(
        result.problems.map(({ line }) => line),
        `truncated at ${length}`,
      ).toEqual([4]);
    }
  });

  test('a field may span lines', async () => {
    const result = await readFile([
      'timestamp,message',
      `1,${quoteCsvField(prettyPrint(PLAIN_EVENTS[0]))}`,
      `1741080600250,${KLOG}`,
    ]);
    expect(result).toMatchObject({ ids: [PLAIN_IDS[0]], logs: [{ text: KLOG, clock: 'complete' }], errors: [] });
  });
});

test('rejects a record whose many small values would exceed the memory limit', async () => {
  const lines = ['{', '"auditID": "a",', `"requestObject": [${'1,'.repeat(200_000)}1]`, '}', PLAIN_LINES[0]];
  const { ids, errors } = await readFile(lines, { limits: { lineBytes: 2 ** 20 } });
  expect([ids, errors]).toEqual([[PLAIN_IDS[0]], [expect.stringContaining('JSON record exceeds the limit of 1 MiB')]]);
});

test('reports an envelope with a syntax error after its event, among valid envelopes on a long line', async () => {
  const envelopes = PLAIN_LINES.map((log) => JSON.stringify({ log }));
  const line = envelopes.with(-1, envelopes.at(-1).replace(/\}$/, '|}')).join('');
  const { ids, errors } = await readFile(line, { limits: { lineBytes: 1500 } });
  expect([ids.length, errors]).toEqual([PLAIN_LINES.length - 1, ['1: record has a JSON parse error; record skipped']]);
});

test('reports the actual and expected column counts of a CSV row', async () => {
  const { errors } = await readFile(['_raw,host', `"${PLAIN_LINES[0].replaceAll('"', '""')}",a`, 'x,y,z']);
  expect(errors).toEqual(['3: CSV row has 3 columns, expected 2; row skipped']);
});
