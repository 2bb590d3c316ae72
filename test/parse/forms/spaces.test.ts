import { dump } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import {
  listFormatFixtures,
  PLAIN_EVENTS,
  PLAIN_IDS,
  PLAIN_LINES,
  readFile,
  readFormatFixture,
} from '../../support/read-file.ts';

const KLOG = 'I0304 09:30:00.000000       1 main.go:12] started\n';
const LOST_LEASE =
  'I0304 09:40:00.001000       1 leaderelection.go:283] failed to renew lease shop/lock: timed out waiting for the condition\n';
const NODE_YAML = dump({
  apiVersion: 'v1',
  kind: 'Node',
  metadata: { name: 'worker-0' },
  status: { conditions: [{ type: 'Ready', status: 'False', message: 'kubelet stopped\nposting status\n' }] },
});
const POD_TABLE =
  'NAME    READY   STATUS             RESTARTS   AGE\nweb-0   0/1     CrashLoopBackOff   12         3h\n';

describe.each(['\u00a0', '\u2002', '\u2009', '\u202f', '\u3000', ' \u200b'])('%j reads as a space', (space) => {
  const replaceSpaces = (text) => text.replaceAll(' ', space);

  test.each([
    ...listFormatFixtures('logs').map((name) => [name, readFormatFixture(name).toString()]),
    ['node.yaml', NODE_YAML],
    ['node.txt', NODE_YAML],
    ['pods.txt', POD_TABLE],
    ['events.yaml', dump({ kind: 'EventList', apiVersion: 'audit.k8s.io/v1', items: PLAIN_EVENTS })],
  ])('in all of %s', async (file, text) => {
    expect(await readFile(replaceSpaces(text), { file })).toEqual(await readFile(text, { file }));
  });

  test.each([
    ['a paste', 'paste.log', 2],
    ['a large file', 'large.log', 6000],
    ['the log of a container', 'pods/shop_web-0_1a2b/app/0.log', 200],
  ])('in one line of %s', async (_, file, repeatCount) => {
    const readAmongLines = (line) => readFile(KLOG.repeat(repeatCount) + line + KLOG, { file, logs: 'notable' });
    const { logs } = await readAmongLines(LOST_LEASE);
    expect(logs).toHaveLength(1);
    expect((await readAmongLines(replaceSpaces(LOST_LEASE))).logs).toEqual(logs);
    const inMessage = LOST_LEASE.replace(/(?<=\] ).*/, replaceSpaces);
    expect((await readAmongLines(inMessage)).logs).toEqual(logs);
  });

  test('between the tokens of an audit event, whose values stay unchanged', async () => {
    const line = PLAIN_LINES[0].replaceAll('","', `",${space}"`).replace('installer/v0', `installer${space}/v0`);
    const { ids, audit } = await readFile([line]);
    expect(ids).toEqual([PLAIN_IDS[0]]);
    expect(audit[0].event.userAgent).toContain(`installer${space}/v0`);
  });
});

test('no-break spaces that start a block scalar do not change its indentation', async () => {
  const text = NODE_YAML.replace('kubelet stopped', '\u00a0\u00a0kubelet stopped');
  const { snapshots, errors } = await readFile(text, { file: 'node.yaml' });
  expect([snapshots.length, errors]).toEqual([1, []]);
});
