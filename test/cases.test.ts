/** End-to-end analysis of each small must-gather in fixtures/cases. */
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { analyze } from '../src/index.ts';
import { describeObject } from '../src/kubernetes/object.ts';
import { getFixturePath, runInquest } from './support/cli.ts';
import { writeGather } from './support/gather.ts';

async function analyzeFixture(name: string) {
  const { findings, coverage } = await analyze([getFixturePath(`cases/${name}`)]);
  expect(coverage.problems).toEqual([]);
  return findings
    .map((finding) => ({
      ...finding,
      objects: finding.objects.map(describeObject),
      actors: finding.actors.map(({ pod, user }) => pod ?? user),
      cause: findings.find(({ id }) => id === finding.causedBy)?.rule ?? null,
      requests: finding.evidence.flatMap(({ request }) => (request ? `${request.verb} ${request.code}` : [])),
      quoted: finding.evidence.map(({ text }) => text).join('\n'),
      notes: finding.notes.join('\n'),
    }))
    .sort((a, b) => a.rule.localeCompare(b.rule));
}

test('an unreachable node leaves a router unschedulable, which degrades ingress, which fails the update', async () => {
  expect(await analyzeFixture('dead-node')).toMatchObject([
    { rule: 'node-unhealthy', objects: ['nodes worker-2'], cause: null },
    { rule: 'operator-unhealthy', objects: ['clusteroperators ingress'], cause: 'pod-stuck' },
    { rule: 'pod-stuck', cause: 'node-unhealthy' },
    { rule: 'update-stalled', facts: { updated: 3, total: 4 }, cause: 'operator-unhealthy' },
  ]);
});

test('a rejected Role fails an InstallPlan', async () => {
  expect(await analyzeFixture('failed-operator')).toMatchObject([
    { rule: 'operator-install-failed', cause: 'rejected-write', notes: expect.stringContaining('step 3 of 4') },
    { rule: 'rejected-write', cause: null, facts: { ongoing: false, unresolved: true } },
  ]);
});

test.each([
  ['cases/lock-rival-audit', 'disk-operator-lock', ['unknown', 'unknown']],
  ['incidents-new.tar.gz', 'portal-lock', ['unknown', 'released']],
])('a term that ends with the deletion of its lock is not released: %s', async (fixture, name, expected) => {
  const { stdout } = await runInquest(['leaders', '--name', name, '-o', 'json', getFixturePath(fixture)]);
  expect(JSON.parse(stdout).locks[0].terms.map(({ ended }) => ended)).toEqual(expected);
});

test.each([
  ['timeline pods/cart-6b7f9c8d4-x2k4q', 'broken-workloads', /^phase: Running \(CrashLoopBackOff\)$/m],
  ['timeline services/checkout-webhook', 'service-race', /^deleted: .*\norder: a negative gap/m],
  ['get installplans', 'failed-operator', /^ {2}└ InstallComponentFailed: error creating/m],
  ['get deployments', 'dead-node', /1\/2 .*\n$/],
  ['get pods', 'broken-workloads', /^ {2}└ Failed to pull image/m],
])('`%s` on %s states the status once', async (commandLine, name, expected) => {
  const { stdout } = await runInquest([...commandLine.split(' '), getFixturePath(`cases/${name}`)]);
  expect(stdout).toMatch(expected);
});

test('`--name` accepts an object as a report prints it', async () => {
  const args = ['--name', 'service/checkout-webhook in shop', getFixturePath('cases/service-race')];
  expect((await runInquest(args)).stdout).toContain('delete-recreate-race  service/checkout-webhook in shop');
});

test('faults that only share a namespace are not linked', async () => {
  const rules = ['alert-firing', 'container-crash', 'pod-stuck', 'resource-unhealthy'];
  expect(await analyzeFixture('broken-workloads')).toMatchObject(rules.map((rule) => ({ rule, cause: null })));
});

test('a slow etcd disk causes API timeouts, which cause a leader to lose its lease', async () => {
  expect(await analyzeFixture('slow-etcd')).toMatchObject([
    { rule: 'apiserver-disruption', cause: 'etcd-unhealthy' },
    { rule: 'etcd-unhealthy', objects: ['pods openshift-etcd/etcd-master-0'], cause: null },
    { rule: 'leader-lost', objects: ['leases shop/cart-lock'], cause: 'apiserver-disruption' },
  ]);
});

test("an expired certificate is found in its Secret by the date in its client's errors", async () => {
  expect(await analyzeFixture('expired-certificate')).toMatchObject([
    { rule: 'certificate-expired', severity: 'error', objects: ['secrets shop/prices-serving-cert'] },
  ]);
});

test('a Service is created while a finalizer blocks its deletion, and the install fails permanently', async () => {
  expect(await analyzeFixture('service-race')).toMatchObject([
    {
      rule: 'delete-recreate-race',
      severity: 'error',
      confidence: 'proven',
      objects: ['services shop/checkout-webhook'],
      actors: ['installer-7c9d5b6f8-x2k4q', 'netctl-55f8d7c9b-q8wzt'],
      count: 1,
      facts: { gapMs: 0.8, recovered: false, heldBy: 'system:serviceaccount:network:netctl' },
      requests: ['delete 200', 'create 409', 'patch 200'],
      quoted: expect.stringContaining('InstallComponentFailed on clusterserviceversion/checkout.v2 in shop'),
      notes: expect.stringContaining('no create succeeded in the 10 min'),
    },
    { rule: 'operator-install-failed', count: 1, cause: 'delete-recreate-race' },
  ]);
});

test("an operator reverts a user's edit, its status update conflicts, and no Event is recorded", async () => {
  expect(await analyzeFixture('overwritten-edit')).toMatchObject([
    {
      rule: 'overwritten-edit',
      severity: 'info',
      objects: ['roles shop/store-metrics'],
      facts: {
        editor: 'admin@example.com',
        controller: 'system:serviceaccount:shop:store-operator',
        eventRecorded: false,
      },
      requests: ['patch 200', 'update 200'],
      notes: expect.stringContaining('a reconcile of store-operator failed'),
    },
    {
      rule: 'update-conflict',
      severity: 'info',
      objects: ['stores shop/main'],
      actors: ['store-operator-7c9d5b6f8-x2k4q'],
      count: 1,
      facts: { recovered: true },
    },
  ]);
});

const lock = { objects: ['configmaps storage/disk-operator-lock'] };
const [oldOperator, newOperator] = ['disk-operator-86d6fbc99-7l8zq', 'disk-operator-5b7f49c8d-m2vxn'];
const leaderStuckFinding = { ...lock, rule: 'leader-stuck', actors: [oldOperator], cause: 'recreate-by-rival' };
const recreateFinding = {
  ...lock,
  rule: 'recreate-by-rival',
  severity: 'error',
  count: 518,
  notes: expect.stringContaining('use the same lock'),
};

test('a competing actor recreates a deleted lock and the deleter waits for hours: from audit logs', async () => {
  expect(await analyzeFixture('lock-rival-audit')).toMatchObject([
    {
      ...leaderStuckFinding,
      severity: 'warning',
      confidence: 'likely',
      facts: { waitedSeconds: expect.closeTo(9005, -1), ongoing: true },
    },
    {
      ...recreateFinding,
      confidence: 'proven',
      actors: [oldOperator, newOperator],
      facts: { gapMs: 120, recovered: false },
    },
  ]);
});

test('the same incident is found from only the pod log and the ConfigMap', async () => {
  expect(await analyzeFixture('lock-rival-logs')).toMatchObject([
    {
      ...leaderStuckFinding,
      severity: 'error',
      confidence: 'proven',
      facts: { waitedSeconds: expect.closeTo(9005, -1), owners: [], managers: ['disk-operator'], ongoing: true },
    },
    { ...recreateFinding, confidence: 'likely', actors: [oldOperator], facts: { recovered: false } },
  ]);
});

test('applying a Job times out, and the next pass is rejected for its immutable selector', async () => {
  expect(await analyzeFixture('immutable-job')).toMatchObject([
    {
      rule: 'rejected-write',
      severity: 'warning',
      objects: ['jobs shop/schema-migrator'],
      count: 1,
      facts: { fields: ['spec.selector', 'spec.template.metadata.labels'], immutable: true },
      requests: ['update 422'],
      quoted: expect.stringContaining('timed out waiting for the condition'),
    },
  ]);
});

test('two Services get a no-op PUT every 200 s', async () => {
  expect(await analyzeFixture('service-hotloop')).toMatchObject([
    {
      rule: 'hotloop',
      severity: 'warning',
      objects: ['services shop/checkout-metrics', 'services billing/ledger-metrics'],
      count: 18,
      facts: { shape: 'no-op', noop: true, periodSeconds: expect.closeTo(200, 0), ongoing: true },
      quoted: expect.stringContaining('request: PUT:'),
    },
  ]);
});

test('the same cluster has no findings after the fix', async () => {
  expect(await analyzeFixture('service-hotloop-fixed')).toEqual([]);
});

test('a list without a final newline gets a note, since it may be truncated', async () => {
  const text = readFileSync(getFixturePath('cases/service-selector/shop/objects.yaml'), 'utf8');
  const listNotes = async (content) => (await analyze([writeGather({ 'objects.yaml': content })])).coverage.notes;
  const note = expect.stringContaining('objects.yaml has no final newline');
  expect(await listNotes(Buffer.from(text.trimEnd()))).toContainEqual(note);
  expect(await listNotes(Buffer.from(text))).not.toContainEqual(note);
});
