import { expect, test } from 'vitest';
import { buildClusterModel } from '../../src/cluster/build.ts';
import { getLogSignals } from '../../src/cluster/log-signals.ts';
import { ingestInputs } from '../../src/store/ingest.ts';
import { createSeries, createWorkload, formatKlogLine, getLogPath, toMicros, writeGather } from '../support/gather.ts';

async function readSignals(lines) {
  const input = writeGather({ [getLogPath(createWorkload('api'))]: lines });
  const selection = { requests: 'none', logs: 'notable', objects: true, mentions: [], originals: false };
  return getLogSignals(buildClusterModel(await ingestInputs([input], selection, { jobs: 1 })));
}

test('counts every repeat of an info line in a log that the prefilter reads', async () => {
  const lines = createSeries(600, 1, (seconds, index) =>
    formatKlogLine(seconds, 'I', index % 2 === 0 ? 'dial tcp 10.96.0.9:7070: connect: connection refused' : 'synced'),
  );
  expect(await readSignals(lines)).toMatchObject([
    {
      type: 'connection-refused',
      address: { port: 7070 },
      count: 300,
      first: { time: toMicros(0) },
      last: { time: toMicros(598), line: 599 },
      isOngoing: true,
    },
  ]);
});

test('counts a stack trace once, and gives its cause the address of its first line', async () => {
  const trace = [
    'org.postgresql.util.PSQLException: Connection to db:5432 refused. Check that the hostname and port are correct',
    '\tat org.postgresql.Driver.connect(Driver.java:1)',
    'Caused by: java.net.ConnectException: Connection refused',
  ];
  expect(await readSignals([...trace, ...trace])).toMatchObject([
    { address: { host: 'db', port: 5432 }, isDatabase: true, count: 2 },
  ]);
});

test('masks a password in the retained line', async () => {
  const [signal] = await readSignals(['cannot open mysql://shop:hunter2secret@db:3306/shop: connection refused']);
  expect(signal.last.message).toMatch(/^cannot open/);
  expect(signal.last.message).not.toContain('hunter2secret');
});
