import { expect, it } from 'vitest';
import { runInquest, spawnInquest } from '../support/cli.ts';
import {
  createAuditEvent,
  createSeries,
  createWorkload,
  formatKlogLine,
  getAuditPath,
  getLogPath,
  toIsoTime,
  writeGather,
} from '../support/gather.ts';

const web = createWorkload('web');
const db = { ...createWorkload('db', 'store'), container: 'proxy' };

const FILES = {
  [getLogPath(web)]: [
    formatKlogLine(0, 'I', 'Updated Service shop/cart'),
    formatKlogLine(2, 'E', 'Observed a problem:'),
    `${toIsoTime(2)} \tmain.go:12`,
    formatKlogLine(90, 'I', 'Updated ConfigMap shop/cart-2'),
  ],
  [getLogPath(db)]: [formatKlogLine(1, 'W', 'Slow query'), formatKlogLine(3, 'I', 'done')],
  [getAuditPath()]: [createAuditEvent(0, db, 'get', 'pods store/')],
};

const runLogs = (flags, files = FILES) => runInquest(['logs', ...flags.split(' ').filter(Boolean), writeGather(files)]);

it('merges pod logs in time order and keeps multi-line entries intact', async () => {
  const lines = (await runLogs('--before 09:30:02.5')).stdout.trimEnd().split('\n');
  expect(lines.map((line) => line.replace(/[IWE]0304.*\] /, '').replace(/ +/g, ' '))).toEqual([
    '2025-03-04 UTC',
    `09:30:00.000000 ${web.pod} Updated Service shop/cart`,
    `09:30:01.000000 ${db.pod}/proxy Slow query`,
    `09:30:02.000000 ${web.pod} Observed a problem:`,
    ` ${web.pod} main.go:12`,
  ]);
});

it.each([
  ['--pod db-*', [1, 3]],
  ['--pod=-db-*', [0, 2, 90]],
  ['-c proxy --level warn', [1]],
  ['-n shop --level error', [2]],
  ['--grep main\\.go --grep done$', [2, 3]],
  ['--grep slow -i', [1]],
  ['--around 09:31:25', [90]],
  ['--around 09:30:02 --window 1s', [1, 2, 3]],
  ['--name cart', [0]],
  ['--name shop/cart', [0]],
  ['--name store/cart', []],
  ['--name services/cart', [0]],
  ['--name deployments.apps/cart', []],
  ['--name store/query', [1]],
  ['--name=-shop/cart', [1, 2, 3, 90]],
  ['--resource cm', [90]],
  [`--user ${db.user}`, [1, 3]],
  ['--limit 2', [0, 1]],
  ['--grep nothing', []],
])('%s selects the entries at %j', async (flags, seconds) => {
  const { entries } = JSON.parse((await runLogs(`-o json ${flags}`)).stdout);
  expect(entries.map(({ time }) => time)).toEqual(seconds.map(toIsoTime));
});

it('filters by time after assigning a year to lines without one', async () => {
  const stdin = createSeries(3, 60, (time) => formatKlogLine(time, 'I', `minute ${time / 60}`).slice(28));
  const { stdout } = await runInquest(['logs', '--year', '2025', '--around', '2025-03-04T09:31:00Z'], { stdin });
  expect(stdout.match(/minute \d/g)).toEqual(['minute 1']);
});

it('suggests the closest pod for a mistyped name', async () => {
  expect((await runLogs('--pod web')).stderr).toContain(`did you mean "${web.pod}"`);
});

it('groups messages that differ only in numbers, addresses and generated names', async () => {
  const createFailureLine = (time) =>
    formatKlogLine(time, 'E', `dial 10.0.0.${time}:443 for web-7c9d5b6f8-x2k4${'qzb'[time]} failed after ${time}.5s`);
  const files = {
    [getLogPath(web)]: [...createSeries(3, 1, createFailureLine), formatKlogLine(4, 'E', 'x509 is not 1 of them')],
  };
  expect(JSON.parse((await runLogs('--summary -o json', files)).stdout).groups).toMatchObject([
    {
      count: 3,
      pattern: 'dial * for web-* failed after *',
      firstSeen: toIsoTime(0),
      lastSeen: toIsoTime(2),
      writers: [web.pod],
    },
    { count: 1, pattern: 'x509 is not 1 of them' },
  ]);
});

it('colours each pod and strips escape sequences from log text', async () => {
  const { stdout } = await runLogs('--color always', {
    [getLogPath(web)]: [formatKlogLine(0, 'I', 'a\x1b]0;title\x07b')],
  });
  expect(stdout).toMatch(new RegExp(`\\[\\d+m${web.pod}`));
  expect(stdout).not.toContain('\x1b]');
});

it('exits with advice instead of crashing when the entries exceed the heap', async () => {
  const lines = createSeries(150_000, 0.001, (time) => formatKlogLine(time, 'I', `${time} ${'word '.repeat(40)}`));
  const env = { PATH: process.env.PATH, NODE_OPTIONS: '--max-old-space-size=64' };
  const { code, stderr } = await spawnInquest(['logs', writeGather({ [getLogPath(web)]: lines })], { env }).finished;
  expect([code, stderr]).toEqual([2, expect.stringContaining('narrow it with --pod')]);
});

it('a --grep value that looks like a kubectl flag is searched for verbatim', async () => {
  const stdin = ['2025-03-04T10:00:00Z ran kubectl -o=json', '2025-03-04T10:00:01Z ran kubectl -ojson'];
  const { stdout } = await runInquest(['logs', '--grep', '-o=json', '-o=json'], { stdin });
  expect(JSON.parse(stdout).entries).toMatchObject([{ line: 1 }]);
});

it.each(['--grep cart-1.*done', `--pod ${db.pod}`])(
  '%s selects the same entries in long logs as filtering a full listing',
  async (flags) => {
    const log = createSeries(200, 1, (time) =>
      formatKlogLine(time, time % 7 ? 'I' : 'E', `"sync\\x20of cart-${time} done"`),
    );
    const files = { [getLogPath(web)]: log, [getLogPath(db)]: log };
    const listEntries = async (extraFlags) =>
      JSON.parse((await runLogs(`${extraFlags} -o json`.trim(), files)).stdout).entries;
    const summarizeEntry = ({ pod, line, original }) => ({ pod, line, original });
    const predicate = ({ pod, original }) =>
      flags.startsWith('--pod') ? pod === db.pod : /cart-1.*done/.test(original);
    const expected = (await listEntries('')).filter(predicate).map(summarizeEntry);
    expect(expected.length).toBeGreaterThan(100);
    expect((await listEntries(flags)).map(summarizeEntry)).toEqual(expected);
  },
);

it("accepts a name as printed, and matches lines that separate its parts or omit the pod's own namespace", async () => {
  const texts = ['Service name=cart namespace=shop', 'service "cart"', 'service store/cart', 'secret shop/cart'];
  const root = writeGather({ [getLogPath(web)]: texts.map((text, time) => formatKlogLine(time, 'I', text)) });
  const { entries } = JSON.parse(
    (await runInquest(['logs', '-o', 'json', '--name', 'services shop/cart', root])).stdout,
  );
  expect(entries.map(({ time }) => time)).toEqual([0, 1].map(toIsoTime));
});

it.each([
  ['cart-7c9d5b6f8-x2k4q', ['cart', 'cart before']],
  ['cart*', ['cart', 'cart before', 'cart-db']],
  ['cart-db-0', ['cart-db']],
])('--pod %s selects the logs that are named after the pod or its workload', async (pod, expected) => {
  const formatLine = (text) => `2025-03-04T09:30:00.000000Z ${text}\n`;
  const bundle = writeGather({
    'cart.log': formatLine('cart'),
    'cart.previous.log': formatLine('cart before'),
    'cart-db.mysql.log': formatLine('cart-db'),
    'web.log': formatLine('web'),
  });
  const { stdout } = await runInquest(['logs', '--pod', pod, '-o', 'json', bundle]);
  const messages = JSON.parse(stdout).entries.map(({ message }) => message);
  expect(messages.sort()).toEqual(expected);
});
