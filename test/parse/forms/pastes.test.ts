import { describe, expect, test } from 'vitest';
import { PLAIN_EVENTS, PLAIN_IDS, readFile } from '../../support/read-file.ts';
import { formatBareKlogLine } from '../../support/read-logs.ts';

const readPaste = (lines, options = {}) => readFile(lines, { logs: 'all', ...options });
const readMessages = async (lines) => (await readPaste(lines)).logs.map(({ message }) => message);

describe('markup on the same line as an entry', () => {
  test.each([
    '{code:java}@{code}',
    'I see this {noformat}@ {noformat}',
    '> {code}@',
    '```@```',
    '`@`',
    '{{@}}',
    '- @',
    '* `@`',
    '2. @',
    '    12\t@',
    'web-1  | @',
    '[2025-03-04T09:30:00.123Z] @',
    'The operator logs: @',
  ])('%s', async (template) => {
    expect(await readMessages([template.replace('@', formatBareKlogLine('it broke'))])).toEqual(['it broke']);
  });

  test('is kept inside an entry, and a field that quotes an entry is not an entry', async () => {
    expect(
      await readMessages([formatBareKlogLine('bad {code} in `a`'), `Message: ${formatBareKlogLine('quoted')}`]),
    ).toEqual(['bad {code} in `a`']);
  });

  test('is also stripped from a document', async () => {
    const { ids, errors } = await readPaste(
      PLAIN_EVENTS.map((event) => `{code:json}${JSON.stringify(event, null, 2)}{code}`),
    );
    expect([ids, errors]).toEqual([PLAIN_IDS, []]);
  });
});

describe('a panic with no preceding timestamp', () => {
  const panic = ['It dies:', 'panic: boom', '', 'goroutine 1 [running]:', 'main.main()', '\t/src/main.go:12 +0x1d'];

  test('takes the next timestamp', async () => {
    const { logs } = await readPaste([...panic, 'and then', formatBareKlogLine('starting')]);
    expect(logs).toMatchObject([
      { line: 2, time: logs[1].time, classification: { how: 'panic' } },
      { message: 'starting' },
    ]);
  });

  test('is undated if no timestamp follows', async () => {
    expect((await readPaste(panic)).logs).toMatchObject([{ clock: 'none', classification: { how: 'panic' } }]);
  });

  test('requires a goroutine dump', async () => {
    expect(await readMessages(['panic: not yet', formatBareKlogLine('starting')])).toEqual(['starting']);
  });
});

test.each(['"msg":"Reconciler er', ''])('reports a JSON log line truncated at %j', async (end) => {
  const start = '{"level":"error","ts":"2025-03-04T09:30:00Z",';
  const { logs, errors } = await readPaste([start + end, `${start}"msg":"whole"}`]);
  expect([logs.length, errors]).toEqual([1, ['1: record is truncated or has a JSON parse error; record skipped']]);
});

test('skips an empty list with the reason "empty list"', async () => {
  const { reasons } = await readPaste(['{"apiVersion":"apps/v1","kind":"DeploymentList","items":[]}']);
  expect(reasons).toEqual(['empty list']);
});

test.each([
  ['a frame', 'example.com/ledger/sync.(*Syncer).Run'],
  ['a remark', 'and then it restarts'],
])('does not treat %s below a complete entry as a wrapped continuation', async (_name, nextLine) => {
  const entry = '2025-03-04T09:30:00Z\tERROR\tsetup\tproblem running manager\t{"error": "leader election lost"}';
  expect((await readPaste([entry, nextLine])).logs).toMatchObject([{ classification: { step: 'stopped' } }]);
});
