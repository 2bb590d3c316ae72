import * as fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { LogReader } from '../../../src/parse/logs/reader.ts';
import { extractPrefixes } from '../../../src/util/regex-analysis.ts';
import { readFile } from '../../support/read-file.ts';

const POD_LOG = 'namespaces/shop/pods/web-0/web/web/logs/current.log';
const FILES = [POD_LOG, POD_LOG.replace('current', 'previous'), 'bundle/var/log/operator.log'];

const ROUTINE_MESSAGES = ['sync done', 'Starting workers', 'took 12µs', '"Handled" key="shop/web"', ''];
const SPECIAL_MESSAGES = [
  'Waited for 1.182064995s due to client-side throttling, not priority and fairness, request: GET:https://h/api/v1/nodes',
  'attempting to acquire leader lease shop/lock...',
  'attempting to acquire leader lease shop/other...',
  'Waited for 2.5s due to client-side throttling, not priority and fairness, request: GET:https://h/api/v1/pods',
  'leader election lost',
  '"Reconciler error" err="services \\"web\\" already exists"',
  'Updated ConfigMap shop/settings',
  'installer: is terminated: ',
  'the checkout-db is slow',
  'run kubectl get pods -n shop',
  'a \x1b[31mSIG\x1b[0mTERM received',
  'Received\u00a0SIGTERM',
  'got {"kind":"Event","apiVersion":"audit.k8s.io/v1","auditID":"1"',
  'x==== START logs for shop/other ====',
  'leader election lost{code}',
  'leader election lost`',
  'ends in a return\r',
];
const EDGE_CASE_FIELDS = [
  ',"level":"error"',
  ',"le\\u0076el":"error"',
  ',"msg":1',
  ',"a":01',
  ',"a":[1,]',
  ',"a":"\\x"',
  ',"log":"E0609 18:04:18.000000 1 a.go:1] inside","stream":"stderr"',
];
const UNSTRUCTURED_LINES = [
  '',
  '\tmain.go:12',
  'panic: boom',
  'goroutine 1 [running]:',
  'NAME   READY   STATUS',
  '{',
  '}',
  '> quoted',
  '+ sleep 30',
  '  "key": "leader election lost",',
  ' {"log":"E0609 18:04:18.000000 1 a.go:1] inside","stream":"stderr"}',
  '\u2003["x"',
  'error: services "web" already exists',
  'Traceback (most recent call last):',
  '2025/06/09 18:04:18 [ERROR] checkout-db is gone',
  'stdout P a part',
  'worker-1 crio[3]: leader election lost',
  'AUDIT: id="1"',
];

const createWeightedArbitrary = <T, U>(common: fc.Arbitrary<T>, rare: fc.Arbitrary<U>, weight = 12) =>
  fc.oneof({ arbitrary: common, weight }, { arbitrary: rare, weight: 1 });
const formatIsoTime = (micros, digits, zone) => {
  const local = new Date(Math.floor(micros / 1000) + (zone === 'Z' ? 0 : -90 * 60_000)).toISOString();
  const fraction = `.${String(micros % 1e6).padStart(6, '0')}123`.slice(0, digits === 0 ? 0 : digits + 1);
  return `${local.slice(0, 19)}${fraction}${zone}`;
};
function formatWrapperPrefix(wrapper, micros, zone, unit) {
  if (wrapper !== 'journal') return wrapper === null ? '' : `${formatIsoTime(micros, wrapper, zone)} `;
  const [, day, month] = new Date(micros / 1000).toUTCString().split(' ');
  return `${month} ${day} ${formatIsoTime(micros, 6, 'Z').slice(11, -1)} worker-1 ${unit}: `;
}
const FORMATS = [
  (time, level, text) =>
    `${level[0]}${time.slice(5, 7)}${time.slice(8, 10)} ${time.slice(11, 26)}       1 a.go:1] ${text}`,
  (time, level, text) => `time="${time}" level=${level.toLowerCase()} msg="${text}"`,
  (time, level, text) => `ts=${time} caller=a.go:1 level=${level.toLowerCase()} msg="${text}"`,
  (time, level, text) => `${time}\t${level}\tsetup\t${text}`,
  (time, level, text, fields) =>
    `{"level":"${level.toLowerCase()}","ts":"${time}","msg":${JSON.stringify(text)}${fields}}`,
  (time, level, text, fields) =>
    `{"level":"${level}","ts":${Math.floor(Date.parse(time) / 1000)}${/\.\d+/.exec(time)?.[0] ?? ''}${fields},"msg":${JSON.stringify(text)}}`,
];

const lines = fc.array(
  fc.record({
    step: createWeightedArbitrary(
      fc.integer({ min: 0, max: 30_000 }),
      fc.constantFrom(-5e6, -30_000, -10_000, 7e6, 4e12),
    ),
    lag: createWeightedArbitrary(fc.constant(300), fc.constantFrom(-2e6, 90e6, 3600e6)),
    level: createWeightedArbitrary(
      fc.constant('INFO'),
      fc.constantFrom('WARN', 'WARNING', 'DEBUG', 'ERROR', 'FATAL'),
      5,
    ),
    text: createWeightedArbitrary(fc.constantFrom(...ROUTINE_MESSAGES), fc.constantFrom(...SPECIAL_MESSAGES), 3),
    otherFormat: createWeightedArbitrary(fc.constant(0), fc.nat(5), 30),
    unstructuredLine: createWeightedArbitrary(fc.constant(null), fc.constantFrom(...UNSTRUCTURED_LINES), 8),
    unit: createWeightedArbitrary(
      fc.constant('kubelet[812]'),
      fc.constantFrom('kubelet[8]', 'crio[812]', 'kernel'),
      30,
    ),
    fields: createWeightedArbitrary(
      fc.constantFrom('', ',"a":{"b":[-1.5,true,null,{}]}'),
      fc.constantFrom(...EDGE_CASE_FIELDS),
    ),
    typo: createWeightedArbitrary(
      fc.constant(null),
      fc.tuple(fc.nat(130), fc.constantFrom(...'09 :.]Z\t"x'.split(''))),
      20,
    ),
  }),
  { minLength: 150, maxLength: 200 },
);
const logs = fc
  .record({
    lines,
    format: fc.nat(5),
    wrapper: fc.constantFrom(null, 0, 3, 9, 'journal', 'journal'),
    digits: fc.constantFrom(0, 3, 9),
    zone: fc.constantFrom('Z', '-01:30'),
    start: fc.constantFrom('2023-12-31T23:59:59Z', '2024-02-28T23:59:59Z', '2025-06-09T18:04:18Z'),
  })
  .map(({ lines: parts, format, wrapper, digits, zone, start }) => {
    let now = Date.parse(start) * 1000;
    return parts.map(({ step, lag, level, text, otherFormat, unstructuredLine, unit, fields, typo }) => {
      now += step;
      const index = (format + otherFormat) % FORMATS.length;
      const entry =
        unstructuredLine ?? FORMATS[index](formatIsoTime(now, index === 0 ? 6 : digits, zone), level, text, fields);
      const line = formatWrapperPrefix(wrapper, now + lag, zone, unit) + entry;
      return typo === null ? line : line.slice(0, typo[0]) + typo[1] + line.slice(typo[0] + 1);
    });
  });

async function readSortedLog(log, options) {
  const recorded = await readFile(log, options);
  return { ...recorded, logs: recorded.logs.sort((a, b) => a.line - b.line) };
}

test('the prefilter yields the same result as reading each line', async () => {
  const countSpy = vi.spyOn(LogReader.prototype, 'count');
  const pushSpy = vi.spyOn(LogReader.prototype, 'push');
  const options = fc.record({
    file: fc.constantFrom(...FILES),
    logs: createWeightedArbitrary(fc.constant('notable'), fc.constant('none')),
    mentions: fc.constantFrom([], ['out-db', '2µs']),
  });
  const property = fc.property(logs, options, async (log, readOptions) => {
    // Small chunks bypass the prefilter.
    expect(await readSortedLog(log, readOptions)).toEqual(await readSortedLog(log, { ...readOptions, chunk: 2000 }));
  });
  await fc.assert(property, { seed: 15, numRuns: 200, endOnFailure: true });
  // This also fails if a classifier has a keyword that the prefilter does not support.
  expect(countSpy.mock.calls.length).toBeGreaterThan(3000);
  expect(countSpy.mock.calls.filter((call) => call[4]?.stateAccess).length).toBeGreaterThan(10);
  expect(pushSpy.mock.calls.filter(([{ hasNoKeyword }]) => hasNoKeyword).length).toBeGreaterThan(1000);
});

test('a repeated entry has the same classification, unless that depends on earlier entries', async () => {
  const texts = ['a', 'b'].flatMap((lock) => [
    `attempting to acquire leader lease shop/${lock}...`,
    'leader election lost',
  ]);
  const log = [...texts.map((text) => ['I', text]), ...['E', 'I', 'E'].map((level) => [level, 'no luck'])];
  const logLines = log.map(([level, text], index) => `${level}0609 18:04:1${index}.000000       1 a.go:1] ${text}`);
  const { logs: entries } = await readFile(logLines, { file: POD_LOG, logs: 'notable' });
  expect(entries.map(({ line, classification }) => classification?.lock.name ?? line)).toEqual([
    'a',
    'a',
    'b',
    'b',
    5,
    7,
  ]);
});

test('counts a wait that is logged twice in a row once, however often the pair repeats', async () => {
  const [wait, otherWait] = [SPECIAL_MESSAGES[0], SPECIAL_MESSAGES[0].replace('1.18', '1.19')];
  const logLines = [wait, wait, otherWait, wait, wait].map(
    (text, index) => `I0609 18:04:1${index}.000000  1 a.go:1] ${text}`,
  );
  const { logs: entries } = await readFile(logLines, { file: POD_LOG, logs: 'notable' });
  expect(entries.map(({ line }) => line)).toEqual([1, 3, 4]);
});

test('logfmt lines that differ only in their timestamp share a message, unless the timestamp is part of it', async () => {
  const suffixes = ['msg="no luck"', 'msg="no luck"', 'code=7', 'code=7'];
  const logLines = suffixes.map((suffix, index) => `ts=2025-06-09T18:04:1${index}Z level=error ${suffix}`);
  const { logs: entries } = await readFile(logLines, { file: POD_LOG, logs: 'notable' });
  expect(entries.map(({ message }) => message)).toEqual(['no luck', 'no luck', logLines[2], logLines[3]]);
});

test.each([
  [/[Ll](?:ease|ock)/, ['Lease', 'Lock', 'lease', 'lock']],
  [/(?:resp=|\()?40[19]\b/, ['(401', '(409', '401', '409', 'resp=401', 'resp=409']],
  [/time: \d+ms|time: none/, ['time: ']],
  [/ab+c|x(?:yz)*w/, ['ab', 'xw', 'xyz']],
  [/abc|[a-z]bc/, ['']],
  [/ab(?!c)d|[^x]y/, ['']],
])('every match of %s starts with one of %j', ({ source }, prefixes) => {
  expect(extractPrefixes(source)).toEqual(prefixes);
});
