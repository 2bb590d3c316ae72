import { expect, test } from 'vitest';
import { buildClusterModel } from '../../src/cluster/build.ts';
import { listOccurrences } from '../../src/cluster/events.ts';
import { ingestInputs } from '../../src/store/ingest.ts';
import { ANALYSIS_SELECTION } from '../../src/store/selection.ts';
import { runInquest } from '../support/cli.ts';
import { createEventList } from '../support/failures.ts';
import { createWorkload, formatKlogLine, getLogPath, toMicros, writeGather } from '../support/gather.ts';

const formatRecorderLine = (seconds, message, namespace = 'shop') =>
  formatKlogLine(
    seconds,
    'I',
    `Event(v1.ObjectReference{Kind:"Deployment", Namespace:"${namespace}", Name:"web", UID:"1", APIVersion:"apps/v1", ResourceVersion:"", FieldPath:""}): type: 'Warning' reason: 'SyncFailed' ${message}`,
  );

/** Returns the Events of a log with `lines` and of one Event, with `message`, that recurs from 10 s to 70 s. */
async function readEvents(message, lines) {
  const event = {
    about: 'Deployment shop/web',
    type: 'Warning',
    reason: 'SyncFailed',
    message,
    from: 10,
    to: 70,
    count: 3,
  };
  const root = writeGather({
    'namespaces/shop/core/events.json': createEventList(event),
    [getLogPath(createWorkload('operator'))]: lines,
  });
  return buildClusterModel(await ingestInputs([root], ANALYSIS_SELECTION, { jobs: 1 })).events;
}

test('counts an Event once if it is both collected and logged', async () => {
  const events = await readEvents('no quota', [
    formatRecorderLine(40.2, 'no quota'),
    formatRecorderLine(70.2, 'no quota'),
  ]);
  expect(events).toMatchObject([{ isCollected: true, count: 3 }]);
  expect(events.flatMap(listOccurrences).map(({ time, record }) => [time, record.type])).toEqual([
    [toMicros(40.2), 'log'],
    [toMicros(70.2), 'log'],
    [toMicros(10), 'event'],
  ]);
});

test.each([
  ['message', formatRecorderLine(40, 'no volume')],
  ['namespace', formatRecorderLine(40, 'no quota', 'billing')],
  ['time range', formatRecorderLine(600, 'no quota')],
])('converts a log entry with a different %s to a separate Event', async (_difference, line) => {
  expect(await readEvents('no quota', [line])).toMatchObject([
    { isCollected: true, count: 3, logEntries: [] },
    { isCollected: false, count: 1, reason: 'SyncFailed', line: 1 },
  ]);
});

test('`events` lists only collected Events', async () => {
  const stdin = [formatRecorderLine(40, 'no quota').replace(/^\S+ /, '')];
  const { stdout } = await runInquest(['events', '-o', 'json', '-'], { stdin });
  expect(JSON.parse(stdout).events).toEqual([]);
});

test('a combined Event counts log entries with any message', async () => {
  const events = await readEvents('(combined from similar events): no quota', [formatRecorderLine(40, 'no volume')]);
  expect(events).toHaveLength(1);
  expect(events.flatMap(listOccurrences)[0]).toMatchObject({ message: 'no volume' });
});
