import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parseIsoTimestamp } from '../../../src/parse/wrappers/timestamps.ts';
import { parseTimestamp } from '../../../src/util/time.ts';
import { PLAIN_IDS, PLAIN_LINES, readFile } from '../../support/read-file.ts';

const [EVENT] = PLAIN_LINES;
const KLOG = 'I0304 09:30:00.250000       1 main.go:12] started';
const TIME = '2025-03-04T09:30:00.250000417Z';
const POD_LOG = 'namespaces/shop/pods/web-0/app/app/logs/previous.log';
const POD = { namespace: 'shop', pod: 'web-0', container: 'app' };

describe("prefixes are stripped and determine the line's source", () => {
  const PREFIXES: [string, object][] = [
    [`${TIME} `, {}],
    ['2025-03-04T10:30:00.25+01:00 ', {}],
    [`${TIME} stderr F `, {}],
    ['Mar 04 09:30:00 master-0 k3s[812]: ', { node: 'master-0', container: 'k3s' }],
    ['Mar  4 09:30:00.250000 master-0 kubelet: ', { node: 'master-0', container: 'kubelet' }],
    ['2025-03-04T09:30:00+0000 master-0 k3s[812]: ', { node: 'master-0', container: 'k3s' }],
    [`[pod/web-0/app] ${TIME} `, { pod: 'web-0', container: 'app' }],
    ['shop web-0 app ', POD],
    ['master-0.example.test ', { node: 'master-0.example.test' }],
    [`${POD_LOG}:${TIME} `, { ...POD, previous: true }],
    [`${POD_LOG}:80:`, POD],
    [`${POD_LOG}-79-`, POD],
    [`${POD_LOG}-${TIME} `, POD],
    ['audit_logs/kube-apiserver/node-1-audit-2025-03-04T09-31-00.000.log.gz:', { node: 'node-1' }],
    ['(standard input):', {}],
    ['80:', {}],
    ['> > ', {}],
    ['\t', {}],
    [`    ${POD_LOG}:`, POD],
    [`\x1b[35m\x1b[K${POD_LOG}\x1b[m\x1b[K\x1b[36m\x1b[K:\x1b[m\x1b[K`, POD],
  ];

  test.each(PREFIXES)('%j', async (prefix, location) => {
    const result = await readFile(['From the case:', prefix + KLOG, prefix + EVENT]);
    const source = { file: 'evidence', ...location };
    expect(result.logs).toMatchObject([{ text: KLOG, line: 2, source }]);
    expect(result.audit).toMatchObject([{ text: EVENT, line: 3, source }]);
    expect(result.audit[0].source).toBe(result.logs[0].source);
  });

  test("does not strip zap's own timestamp as a prefix", async () => {
    const line = '2025-03-04T09:30:00.250Z\tERROR\tsetup\tit broke';
    expect((await readFile([line])).logs).toMatchObject([{ text: line, level: 'error' }]);
  });

  test('does not treat a word of prose as a node name', async () => {
    const result = await readFile(['then {"level":"info","ts":1741080600,"msg":"a"}', KLOG]);
    expect(result.streams.map(({ source }) => source.node)).toEqual([null]);
  });
});

describe('events among other text', () => {
  test.each([
    ['inline code', `It logged \`${EVENT}\`, twice {sic}.`],
    ['aws logs tail', `2025-03-04T09:30:00.012000+00:00 kube-apiserver-audit-0f3 ${EVENT}`],
    ['aws text output', `EVENTS\t38\t1741080600099\tkube-apiserver-audit-0f3\t${EVENT}\t1741080600012`],
    ['a JSON string', JSON.stringify(EVENT)],
    ['a quoted log field', `level=info msg=${JSON.stringify(EVENT)} sink=stdout`],
    ['a CSV row without its header', `1,"${EVENT.replaceAll('"', '""')}"`],
    ['a trailing comma', `${EVENT},`],
  ])('%s', async (_name, line) => {
    expect(await readFile([line])).toMatchObject({ ids: [PLAIN_IDS[0]], errors: [] });
  });
});

describe('indentation', () => {
  const value = ['E0304 09:30:00.000000       1 a.go:1] "Failed" err=<', `\t${KLOG}`, ' > pod="web-0"'];

  test.each(['', '    ', '> ', `${TIME} `])(
    'keeps a quoted line inside its entry with the prefix %j',
    async (prefix) => {
      const result = await readFile([...value, KLOG].map((line) => prefix + line));
      expect(result.logs.map(({ text }) => text)).toEqual([value.join('\n'), KLOG]);
    },
  );

  test('treats no-break spaces from a web page as spaces', async () => {
    const paste = [`  ${KLOG}`, JSON.stringify(JSON.parse(EVENT), null, 2)];
    const result = await readFile(paste.map((text) => text.replaceAll('  ', '\u00a0 ')));
    expect(result).toMatchObject({ logs: [{ text: KLOG }], ids: [PLAIN_IDS[0]], errors: [] });
  });

  test('reads a paste whose first line lost its indentation', async () => {
    expect((await readFile([KLOG, `    ${KLOG}`, `    ${KLOG}`])).logs).toHaveLength(3);
  });
});

describe('partial lines', () => {
  test("joins CRI parts by stream, with the first part's line number", async () => {
    const parts = ['stdout P I0304 09:30:00.250000       1 main.go:12] sta', `stderr F ${KLOG}`, 'stdout F rted'];
    const result = await readFile(parts.map((part) => `${TIME} ${part}`));
    expect(result.logs.map(({ line, text }) => [line, text])).toEqual([
      [2, KLOG],
      [1, KLOG],
    ]);
  });

  test('joins Docker parts', async () => {
    const createDockerRecord = (log) => JSON.stringify({ log, stream: 'stdout', time: TIME });
    const result = await readFile([
      createDockerRecord(EVENT.slice(0, 30)),
      createDockerRecord(`${EVENT.slice(30)}\n`),
      createDockerRecord(`${KLOG}\n`),
    ]);
    expect(result).toMatchObject({ ids: [PLAIN_IDS[0]], logs: [{ text: KLOG, clock: 'complete' }], errors: [] });
  });

  test('reports an event whose last part is missing', async () => {
    expect((await readFile([`${TIME} stdout P ${EVENT.slice(0, 300)}`])).problems).toMatchObject([{ line: 1 }]);
  });
});

test('cluster-info dump markers set the container of the lines between them', async () => {
  const createMarker = (markerType, container) =>
    `==== ${markerType} logs for container ${container} of pod shop/web-0 ====`;
  const lines = [
    createMarker('START', 'init'),
    KLOG + createMarker('END', 'init'),
    createMarker('START', 'app'),
    KLOG,
    createMarker('END', 'app'),
  ];
  expect((await readFile(lines)).logs).toMatchObject([
    { text: KLOG, source: { ...POD, container: 'init' } },
    { text: KLOG, source: POD },
  ]);
});

test('the fast kubelet timestamp parser matches the general parser', async () => {
  const dateArbitrary = fc.date({ min: new Date(0), max: new Date('2100-01-01'), noInvalidDate: true });
  const assertSameTime = (date, digits, zone) => {
    const text = `${date.toISOString().slice(0, 19)}${digits}${zone}`;
    expect(parseIsoTimestamp(`${text} rest`, text.length)?.time ?? null).toBe(parseTimestamp(text));
  };
  const fractionArbitrary = fc.stringMatching(/^(\.[0-9x]{0,9})?$/);
  await fc.assert(fc.property(dateArbitrary, fractionArbitrary, fc.constantFrom('Z', '+05:30', ''), assertSameTime), {
    seed: 1,
    numRuns: 500,
  });
});
