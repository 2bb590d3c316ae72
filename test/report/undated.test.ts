import { expect, test } from 'vitest';
import { runInquest } from '../support/cli.ts';
import { writeGather } from '../support/gather.ts';

const writeEventTable = () =>
  writeGather({
    'events.txt': [
      'NAMESPACE   LAST SEEN           TYPE      REASON           OBJECT       MESSAGE',
      'shop        9m                  Normal    LeaderElection   lease/lock   web-1_1234 became leader',
      'shop        1m (x5 over 21m)    Warning   SyncFailed       lease/lock   no quota',
    ].join('\n'),
  });

test('a timeline shows the ages of records that have no dates', async () => {
  const argv = ['timeline', 'lease/lock', writeEventTable()];
  const { stdout } = await runInquest(argv);
  expect(stdout).toMatch(/^21 min ago .*\n +SyncFailed: no quota\n +5 times, about every 5 min\n9 min ago /m);
  expect(JSON.parse((await runInquest([...argv, '-o', 'json'])).stdout).stories[0].entries).toMatchObject([
    { time: null, ageSeconds: 1260, count: 5, last: null, periodSeconds: 300 },
    { time: null, ageSeconds: 540 },
  ]);
});

test.each([
  ['analyze', ['text', 'json', 'markdown', 'junit', 'html']],
  ['timeline lease/lock', ['text', 'json', 'html']],
  ['leaders', ['text', 'json']],
  ['events', ['text', 'json']],
  ['sources', ['text', 'json']],
])('`%s` prints no placeholder date for an undated record', async (command, formats) => {
  const input = writeEventTable();
  for (const format of formats) {
    const { stdout } = await runInquest([...command.split(' '), '-o', format, input]);
    expect(stdout).not.toBe('');
    expect(stdout).not.toMatch(/19(?:69|70)-\d\d-|"(?:from|to)":-/);
  }
});
