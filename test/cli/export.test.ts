import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { tableFromIPC } from 'apache-arrow';
import { readParquet } from 'parquet-wasm/node';
import { expect, test } from 'vitest';
import { analyze, exportCase } from '../../src/index.ts';
import { RACE_EVENTS, runInquest } from '../support/cli.ts';
import { createEventList } from '../support/failures.ts';
import {
  createAuditEvent,
  createWorkload,
  formatKlogLine,
  getAuditPath,
  getLogPath,
  toMicros,
  writeGather,
} from '../support/gather.ts';

/** Uses Arrow's reader, which shares no code with the writer. */
const readTable = (path) => tableFromIPC(readParquet(readFileSync(path)).intoIPCStream());
const readRows = (path) =>
  readTable(path)
    .toArray()
    .map((row) => row.toJSON());

const FILES = {
  [getAuditPath()]: [...RACE_EVENTS, createAuditEvent(1, { user: 'someone@example.com' }, 'get', 'pods shop/web')],
  [getLogPath(createWorkload('installer'))]: [
    formatKlogLine(0.5, 'I', 'connecting with password=hunter2hunter2 to 日本'),
  ],
  'events.json': createEventList({
    about: 'Pod shop/web',
    reason: 'BackOff',
    message: 'again',
    from: 0,
    to: 9,
    count: 4,
  }),
};

test('an independent reader finds the masked records in the four tables', async () => {
  const input = writeGather(FILES);
  const { files } = await exportCase([input], { to: writeGather(), case: 'run 7', jobs: 1 });
  const [requests, logs, events, findings] = files.map(({ path }) => readRows(path));
  expect(requests.map(({ verb, code, name }) => `${verb} ${code} ${name}`)).toEqual([
    'delete 200 checkout',
    'create 409 checkout',
    'get 200 web',
  ]);
  expect(readTable(files[0].path).getChild('received').data[0].values[1]).toBe(BigInt(toMicros(0.012)));
  expect(logs).toMatchObject([
    { case: 'run 7', level: 'info', node: null, line: 1, original: expect.stringContaining('日本') },
  ]);
  expect(JSON.stringify(logs)).not.toContain('hunter2');
  expect(events).toMatchObject([{ reason: 'BackOff', count: 4, resource: 'pods', name: 'web' }]);
  const expected = (await analyze([input], { jobs: 1 })).findings.map(({ id, fingerprints }) => [id, fingerprints]);
  expect(findings.map(({ id, fingerprints }) => [id, [...fingerprints]])).toEqual(expected);
});

test('the time filters select the rows of all four tables', async () => {
  const input = writeGather({
    ...FILES,
    [getAuditPath('master-1')]: [createAuditEvent(600, createWorkload('web'), 'get', 'pods shop/web')],
  });
  const getRowCounts = async (times) =>
    (await exportCase([input], { to: writeGather(), jobs: 1, ...times })).files.map(({ rows }) => rows);
  expect(await getRowCounts({ last: '1m' })).toEqual([1, 0, 0, 0]);
  expect(await getRowCounts({ before: '09:35' })).toEqual([3, 1, 1, 1]);
  const { stdout } = await runInquest([
    'export',
    '--to',
    writeGather(),
    '--around',
    '09:30:09',
    '--window',
    '1s',
    input,
  ]);
  expect(stdout.match(/\d+(?= rows?$)/gm)).toEqual(['0', '0', '1', '0']);
});

test('exports share a directory, a repeated export replaces its files, and a table may be empty', async () => {
  const [to, first, second] = [writeGather(), writeGather(FILES), writeGather({ [getAuditPath()]: RACE_EVENTS })];
  for (const input of [first, second, first])
    expect((await runInquest(['export', '--to', to, '--redact', input])).code).toBe(0);
  const readAllRows = (table) => readdirSync(join(to, table)).flatMap((file) => readRows(join(to, table, file)));
  expect([readAllRows('requests').length, readAllRows('logs').length]).toEqual([5, 1]);
  expect(JSON.stringify(readAllRows('requests'))).not.toContain('someone');
});

test('an unusable output directory is rejected before any input is read', async () => {
  const input = writeGather(FILES);
  const getExportError = async (...argv) => (await runInquest(['export', ...argv], { stdin: RACE_EVENTS })).stderr;
  expect(await getExportError('--to', join(input, 'out'), input)).toContain('is inside the input');
  expect(await getExportError('--to', join(input, 'events.json'), 'absent')).toContain('cannot use --to');
  expect(await getExportError('--to', writeGather())).toContain('--case');
});

test('a failed run creates no output directory', async () => {
  const parent = writeGather();
  expect((await runInquest(['export', '--to', join(parent, 'cases/new'), 'absent'])).code).toBe(2);
  expect(readdirSync(parent)).toEqual([]);
});
