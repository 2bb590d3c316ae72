import { expect, test } from 'vitest';
import { parseChangedSettings } from '../../src/cluster/changes/config.ts';
import { createEventList } from '../support/failures.ts';
import {
  analyzeGather,
  createAuditEvent,
  createSeries,
  createWorkload,
  formatKlogLine,
  getAuditPath,
  getLogPath,
  toIsoTime,
} from '../support/gather.ts';

const OPERATOR = 'Deployment openshift-kube-apiserver-operator/kube-apiserver-operator';
const createEvent = (from, reason, message, about = OPERATOR) => ({ about, type: 'Normal', reason, message, from });
const serializeObject = (apiVersion, kind, metadata, rest) =>
  JSON.stringify({ apiVersion, kind, metadata: { resourceVersion: '1', ...metadata }, ...rest });
const serializeConfig = (kind, metadata, rest) => serializeObject('config.openshift.io/v1', kind, metadata, rest);
const serializeClusterVersion = (...entries) =>
  serializeConfig(
    'ClusterVersion',
    { name: 'version' },
    {
      status: {
        history: entries.map(([version, from, to]) => {
          const state = to === null ? 'Partial' : 'Completed';
          return { version, state, startedTime: toIsoTime(from), completionTime: to === null ? null : toIsoTime(to) };
        }),
      },
    },
  );

const DIFF =
  ' map[string]any{\n  \t"a": string("x"),\n+ \t"imagePolicyConfig": map[string]any{\n+ \t\t"hostname": string("r"),\n+ \t},\n  }';

const createRevisionEvents = (time, number, trigger = 'required secret/serving-cert has changed') => [
  createEvent(time, 'RevisionTriggered', `new revision ${number} triggered by "${trigger}"`),
  createEvent(
    time + 10,
    'NodeTargetRevisionChanged',
    `Updating node "m-0" from revision 1 to ${number} because it is the oldest`,
  ),
  createEvent(
    time + 200,
    'NodeCurrentRevisionChanged',
    `Updated node "m-0" from revision 1 to ${number} because it is ready`,
  ),
];

async function listChanges(events, files = {}) {
  const { changes } = await analyzeGather({
    ...(events.length > 0 && { 'events.json': createEventList(...events) }),
    ...files,
  });
  return changes.map(({ kind, summary, to }) => `${kind}${to === null ? ' under way' : ''}: ${summary}`);
}

test("consecutive revisions form one rollout, which reports the first revision's trigger", async () => {
  expect(
    await listChanges([
      ...createRevisionEvents(0, 7),
      ...createRevisionEvents(300, 8),
      ...createRevisionEvents(3000, 9).slice(0, 2),
    ]),
  ).toEqual([
    'rollout: kube-apiserver had 2 revisions, 7 to 8, the first because secret/serving-cert has changed',
    'rollout under way: kube-apiserver revision 9 is rolling out, because secret/serving-cert has changed',
  ]);
});

test('a configuration change is described by its changed settings', async () => {
  const observed = createEvent(0, 'ObservedConfigChanged', `Writing updated observed config: ${DIFF}`);
  expect(
    await listChanges([observed, ...createRevisionEvents(20, 7, 'required configmap/config has changed')]),
  ).toEqual([
    'config: hostname changed for kube-apiserver',
    'rollout: kube-apiserver revision 7 rolled out, because hostname changed in its configuration',
  ]);
});

test("a quoted diff yields the same settings, and a changed list element yields the list's key", () => {
  expect(parseChangedSettings(JSON.stringify(DIFF))).toEqual(['hostname']);
  expect(parseChangedSettings('{\n  \t"servers": []any{\n- \t\tstring("a"),\n  \t},\n}')).toEqual(['servers']);
});

test('changes during the install are reported as one entry', async () => {
  const createKeyEvent = (time, number) =>
    createEvent(time, 'EncryptionKeyCreated', `Secret "encryption-key-apiserver-${number}" created`);
  const files = { 'version.json': serializeClusterVersion(['4.16.3', -100, 400]) };
  expect(
    await listChanges([...createRevisionEvents(0, 2), createKeyEvent(900, 1), createKeyEvent(5000, 2)], files),
  ).toEqual([
    'install: the install of 4.16.3',
    'config: etcd encryption was turned on',
    'config: a new key was made for etcd encryption',
  ]);
});

test("a user's edit is listed once with the user name, and an operator's edit is not listed", async () => {
  const proxy = 'proxies.config.openshift.io cluster';
  const managedFields = [
    { manager: 'kubectl-edit', time: toIsoTime(50) },
    { manager: 'network-operator', time: toIsoTime(90) },
  ];
  const snapshot = { 'proxy.json': serializeConfig('Proxy', { name: 'cluster', managedFields }) };
  const audit = [
    createAuditEvent(50, { user: 'admin-1' }, 'patch', proxy),
    createAuditEvent(90, createWorkload('network'), 'update', proxy),
  ];
  expect(await listChanges([], snapshot)).toEqual(['config: kubectl-edit edited proxy.config/cluster']);
  expect(await listChanges([], { ...snapshot, [getAuditPath()]: audit })).toEqual([
    'config: admin-1 edited proxy.config/cluster',
  ]);
});

test('reports nodes that join later, and maintenance on a node', async () => {
  const serializeNode = (name, time) => serializeObject('v1', 'Node', { name, creationTimestamp: toIsoTime(time) });
  const createNodeEvent = (time, reason) => createEvent(time, reason, reason, 'Node /w-1');
  const files = { 'a.json': serializeNode('w-1', -90_000), 'b.json': serializeNode('w-2', -50) };
  expect(
    await listChanges(
      [
        createNodeEvent(0, 'Cordon'),
        createNodeEvent(9, 'Drain'),
        createNodeEvent(200, 'Rebooted'),
        createNodeEvent(300, 'NodeSchedulable'),
      ],
      files,
    ),
  ).toEqual(['node: node w-2 joined', 'node: node w-1 was cordoned, drained, rebooted and uncordoned']);
});

test('reports an updating pool and an operator that OLM upgrades', async () => {
  const conditions = [{ type: 'Updating', status: 'True', lastTransitionTime: toIsoTime(0) }];
  const status = { machineCount: 3, readyMachineCount: 1, updatedMachineCount: 1, conditions };
  const metadata = { name: 'db.v2', namespace: 'shop', creationTimestamp: toIsoTime(10) };
  const files = {
    'pool.json': serializeObject(
      'machineconfiguration.openshift.io/v1',
      'MachineConfigPool',
      { name: 'worker' },
      { status },
    ),
    'csv.json': serializeObject('operators.coreos.com/v1alpha1', 'ClusterServiceVersion', metadata, {
      spec: { replaces: 'db.v1' },
      status: { phase: 'Succeeded' },
    }),
  };
  expect(await listChanges([], files)).toEqual([
    'rollout under way: the pool worker is rolling a machine configuration out; 1 of 3 nodes updated',
    'operator: OLM installed db.v2, which replaces db.v1',
  ]);
});

/** A lease is lost at 100 s and reacquired, and the log continues until `end`. */
function createLostLeaseFiles(end = 3000) {
  const lock = 'https://172.30.0.1:443/apis/coordination.k8s.io/v1/namespaces/shop/leases/lock';
  return {
    [getLogPath(createWorkload('app'), 'previous')]: [
      formatKlogLine(-50, 'I', 'successfully acquired lease shop/lock'),
      ...createSeries(
        3,
        10,
        (time) =>
          formatKlogLine(
            time,
            'E',
            `error retrieving resource lock shop/lock: Get "${lock}": dial tcp 172.30.0.1:443: connect: connection refused`,
          ),
        70,
      ),
      formatKlogLine(100, 'I', 'failed to renew lease shop/lock: timed out waiting for the condition'),
    ],
    [getLogPath(createWorkload('app'))]: [
      formatKlogLine(130, 'I', 'successfully acquired lease shop/lock'),
      formatKlogLine(end, 'I', 'synced'),
    ],
    timestamp: `${toIsoTime(end).slice(0, 19).replace('T', ' ')} +0000 UTC\n`,
  };
}

test.each([
  ['by itself', createLostLeaseFiles(), 'error', undefined],
  [
    'in a rollout',
    { ...createLostLeaseFiles(), 'events.json': createEventList(...createRevisionEvents(0, 7)) },
    'warning',
    'rollout',
  ],
  [
    'after a rollout',
    { ...createLostLeaseFiles(), 'events.json': createEventList(...createRevisionEvents(-900, 7)) },
    'error',
    undefined,
  ],
  [
    'in an update',
    { ...createLostLeaseFiles(), 'v.json': serializeClusterVersion(['4.2', 0, 900], ['4.1', -9e5, -8e5]) },
    'warning',
    'update',
  ],
  [
    'in the install',
    { ...createLostLeaseFiles(), 'v.json': serializeClusterVersion(['4.1', -500, 900]) },
    'info',
    'install',
  ],
  ['two days before collection', createLostLeaseFiles(2 * 86_400), 'info', undefined],
])('a lease that was lost %s', async (_, files, severity, kind) => {
  const { findings, changes } = await analyzeGather(files);
  expect(findings).toMatchObject([{ rule: 'leader-lost', severity }]);
  expect(changes.find(({ id }) => id === findings[0].during)?.kind).toBe(kind);
});
