import { describe, expect, test } from 'vitest';
import { HOUR, MINUTE, SECOND, toIso, UNDATED } from '../../src/util/time.ts';
import { readFile } from '../support/read-file.ts';

const toAgeTimestamp = (duration) => UNDATED - duration;
const collapseSpaces = (lines) => lines.map((line) => line.trim().replace(/ +/g, ' '));
const addQuoteMarks = (lines) => lines.map((line) => `> ${line}`);
const indentLines = (lines) => lines.map((line) => `    ${line}`);
const embedInProse = (lines) => [
  'It broke again today:',
  '```',
  ...lines,
  '```',
  'Any ideas? Status is unclear to me.',
];
const PASTE_TRANSFORMS = Object.entries({
  'as printed': (lines) => lines,
  squeezed: collapseSpaces,
  quoted: addQuoteMarks,
  indented: indentLines,
  amidProse: embedInProse,
});

const formatConditions = ({ conditions }) =>
  conditions.map(({ type, status: createStatusFragment }) => `${type}=${createStatusFragment}`);

const PODS = [
  'NAMESPACE   NAME     READY   STATUS                  RESTARTS      AGE   IP         NODE     NOMINATED NODE   READINESS GATES',
  'shop        web-0    1/1     Running                 0             3d    10.0.0.4   node-1   <none>           <none>',
  'shop        cart-0   0/1     CrashLoopBackOff        8 (10m ago)   5h    10.0.0.5   node-1   <none>           <none>',
  'bank        till-0   0/2     Init:ImagePullBackOff   0             26m   10.0.0.6   node-2   <none>           <none>',
  'bank        safe-0   0/1     Pending                 0             90s   <none>     <none>   <none>           <none>',
  'bank        once-x   0/1     Completed               0             2y3d  <none>     node-2   <none>           <none>',
];

const POD = [
  'Name:             cart-0',
  'Namespace:        shop',
  'Node:             node-1/10.0.4.12',
  'Annotations:      kubectl.kubernetes.io/last-applied-configuration:',
  'Status:           Running',
  'Controlled By:    StatefulSet/cart',
  'Init Containers:',
  '  migrate:',
  '    State:          Terminated',
  '      Reason:       Completed',
  '      Exit Code:    0',
  '    Ready:          True',
  '    Restart Count:  0',
  'Containers:',
  '  cart:',
  '    Image:          example.test/cart:1',
  '    State:          Waiting',
  '      Reason:       CrashLoopBackOff',
  '    Last State:     Terminated',
  '      Reason:       OOMKilled',
  '      Exit Code:    137',
  '      Finished:     Tue, 06 May 2025 12:12:44 +0200',
  '    Ready:          False',
  '    Restart Count:  14',
  'Conditions:',
  '  Type              Status',
  '  Ready             False',
  'Volumes:',
  '  data:',
  '    Type:       EmptyDir',
  'Events:',
  '  Type     Reason   Age                  From     Message',
  '  ----     ------   ----                 ----     -------',
  '  Warning  BackOff  41s (x38 over 3h2m)  kubelet  Back-off restarting failed container',
];

describe.each(PASTE_TRANSFORMS)('%s', (_name, transform) => {
  const readPaste = (lines) => readFile(transform(lines));

  test('parses pod states from a table', async () => {
    const { snapshots } = await readPaste(PODS);
    expect(snapshots.map(({ object, phase }) => [`${object.namespace}/${object.name}`, phase].join(' '))).toEqual([
      'shop/web-0 Running',
      'shop/cart-0 Running',
      'bank/till-0 Pending',
      'bank/safe-0 Pending',
      'bank/once-x Succeeded',
    ]);
    const [, cart, till, safe] = snapshots;
    expect(cart).toMatchObject({ created: toAgeTimestamp(5 * HOUR), podDetails: { node: 'node-1' } });
    expect(cart.podDetails.containers).toMatchObject([
      { waiting: 'CrashLoopBackOff', restarts: 8, lastExit: { finished: toAgeTimestamp(10 * MINUTE), code: null } },
    ]);
    expect(till.podDetails.containers).toMatchObject([{ init: true, waiting: 'ImagePullBackOff' }]);
    expect(formatConditions(safe)).toEqual(['PodScheduled=False']);
  });

  test('parses an object and its Events from a description', async () => {
    const { snapshots, events } = await readPaste(POD);
    expect(snapshots).toMatchObject([
      {
        object: { resource: 'pods', namespace: 'shop', name: 'cart-0' },
        reason: null,
        owners: [{ group: 'apps', kind: 'StatefulSet', name: 'cart' }],
        conditions: [{ type: 'Ready', status: 'False' }],
      },
    ]);
    const [migrate, cart] = snapshots[0].podDetails.containers;
    expect(migrate).toMatchObject({ name: 'migrate', init: true, lastExit: { code: 0 } });
    expect(cart).toMatchObject({ name: 'cart', waiting: 'CrashLoopBackOff', restarts: 14, lastExit: { code: 137 } });
    expect(toIso(cart.lastExit.finished)).toBe('2025-05-06T10:12:44.000000Z');
    expect(events).toMatchObject([
      {
        object: { type: 'Pod', namespace: 'shop', name: 'cart-0' },
        reporter: 'kubelet',
        count: 38,
        first: toAgeTimestamp(3 * HOUR + 2 * MINUTE),
        last: toAgeTimestamp(41 * SECOND),
      },
    ]);
  });

  test('parses consecutive tables, each with its own command', async () => {
    const { snapshots, events } = await readPaste([
      '[me@host ~]$ oc get co',
      'NAME      VERSION   AVAILABLE   PROGRESSING   DEGRADED   SINCE   MESSAGE',
      'console             False       True          True       41m     RouteHealthAvailable: route not admitted',
      'dns       4.16.3    True        False         False      3d',
      '[me@host ~]$ oc get nodes',
      'NAME     STATUS                        ROLES    AGE   VERSION',
      'node-1   NotReady,SchedulingDisabled   worker   14d   v1.29.6',
      '[me@host ~]$ oc -n shop get events',
      'LAST SEEN   TYPE      REASON        OBJECT       MESSAGE',
      '58s         Warning   FailedMount   pod/cart-0   secret "tls" not found',
    ]);
    const [degradedOperator, dns, node] = snapshots;
    expect(degradedOperator.conditions[0]).toMatchObject({
      status: 'False',
      since: toAgeTimestamp(41 * MINUTE),
      message: 'RouteHealthAvailable: route not admitted',
    });
    expect(formatConditions(dns)).toEqual(['Available=True', 'Progressing=False', 'Degraded=False']);
    expect(node).toMatchObject({ version: 'v1.29.6', node: { unschedulable: true } });
    expect(formatConditions(node)).toEqual(['Ready=False']);
    expect(events).toMatchObject([
      { object: { namespace: 'shop', name: 'cart-0' }, message: 'secret "tls" not found' },
    ]);
  });

  test('parses Event counts from a wide table', async () => {
    const { events } = await readPaste([
      'LAST SEEN   TYPE      REASON      OBJECT      SUBOBJECT              SOURCE            MESSAGE          FIRST SEEN   COUNT   NAME',
      '86s         Warning   Failed      pod/web-0   spec.containers{web}   kubelet, node-1   Error: no 5m 2   26m          108     web-0.187df70881270ead',
      '26m         Normal    Scheduled   pod/web-0                          scheduler         Assigned         26m          1       web-0.187df707e4105727',
    ]);
    expect(events).toMatchObject([
      { message: 'Error: no 5m 2', count: 108, first: toAgeTimestamp(26 * MINUTE), reporter: 'kubelet' },
      { message: 'Assigned', count: 1 },
    ]);
  });

  test('parses rows whose header grep removed', async () => {
    const { snapshots } = await readPaste([
      PODS[2],
      'web-1   0/1   Error   3   4m',
      'node-1   Ready   <none>   1d   v1.30.1',
    ]);
    expect(snapshots.map(({ kind, object }) => [kind, object.name].join(' '))).toEqual([
      'Pod cart-0',
      'Pod web-1',
      'Node node-1',
    ]);
  });
});

test('Events without a description take their object from the command, else from their reporter', async () => {
  const row = '  Warning  FailedCreate  41s (x38 over 3h2m)  replicaset-controller  Error creating: no';
  const [withCommand, withoutCommand] = [
    await readFile(['$ kubectl -n shop describe rs cart-1 | tail', row]),
    await readFile([row]),
  ];
  expect(withCommand.events[0].object).toMatchObject({ namespace: 'shop', name: 'cart-1' });
  expect(withoutCommand.events[0].object).toMatchObject({ type: 'ReplicaSet', name: null });
  expect([...withCommand.snapshots, ...withoutCommand.snapshots]).toEqual([]);
});

test('parses one object from each of two consecutive descriptions', async () => {
  const { snapshots, events } = await readFile([...POD, '', ...POD.map((line) => line.replace('cart-0', 'cart-1'))]);
  expect([...snapshots, ...events].map(({ object }) => object.name)).toEqual(['cart-0', 'cart-1', 'cart-0', 'cart-1']);
});

test("parses the fields of a custom resource's description", async () => {
  const { snapshots } = await readFile([
    'Name:         etcd',
    'API Version:  config.openshift.io/v1',
    'Kind:         ClusterOperator',
    'Metadata:',
    '  Finalizers:',
    '    example.test/hold',
    '  Generation:  3',
    'Status:',
    '  Conditions:',
    '    Last Transition Time:  2025-03-04T09:30:00Z',
    '    Message:               MembersDegraded: 2 of 3 are available',
    'NodeControllerDegraded: a master is not ready',
    '    Reason:                Members',
    '    Status:                True',
    '    Type:                  Degraded',
    '    Status:                True',
    '    Type:                  Available',
    '  Related Objects:',
    '    Group:',
    '    Name:      openshift-etcd',
    '    Resource:  namespaces',
    'Events:        <none>',
  ]);
  expect(snapshots).toMatchObject([
    { finalizers: ['example.test/hold'], generation: 3, references: [{ target: { name: 'openshift-etcd' } }] },
  ]);
  expect(formatConditions(snapshots[0])).toEqual(['Degraded=True', 'Available=True']);
  expect(snapshots[0].conditions[0].message).toMatch(/available\nNodeControllerDegraded: a master/);
});

test('parses a status fragment only if its kind can be inferred', async () => {
  const createStatusFragment = (type) => [
    'It ends so:',
    'status:',
    '  conditions:',
    `  - type: ${type}`,
    '    status: "True"',
    'Why?',
  ];
  expect((await readFile(createStatusFragment('DiskPressure'))).snapshots).toMatchObject([{ kind: 'Node', line: 2 }]);
  expect((await readFile(createStatusFragment('Ready'))).snapshots).toEqual([]);
});

test('ignores prose, unknown tables and container output', async () => {
  const prose = await readFile([
    'Name: jordan',
    'Status: Open',
    'We saw 2/3 Running for 5m and then Warning signs in pod/web-0.',
    'NAME      AGE   SYNCED  STATUS',
    'release  False   failed   5m',
  ]);
  const containerOutput = await readFile(PODS, { file: 'pods/shop_web-0_app.log' });
  expect([prose, containerOutput].flatMap(({ snapshots, events }) => [...snapshots, ...events])).toEqual([]);
});

test('a ClusterVersion that cannot update is Failing, with the desired version from its message', async () => {
  const { snapshots } = await readFile([
    'NAME      VERSION   AVAILABLE   PROGRESSING   SINCE   STATUS',
    'version   4.14.1    True        True          3h2m    Unable to apply 4.14.2: waiting on etcd',
  ]);
  expect(snapshots[0].version).toBe('4.14.2');
  expect(formatConditions(snapshots[0])).toContain('Failing=True');
});
