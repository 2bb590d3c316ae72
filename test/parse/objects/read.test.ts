import { dump } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { DEFAULT_LIMITS } from '../../../src/kubernetes/limits.ts';
import { UNKNOWN_LOCATION } from '../../../src/kubernetes/source.ts';
import { readCollectionTime, readObject, readObjectYaml } from '../../../src/parse/objects/read.ts';
import { parseTimestamp, SECOND } from '../../../src/util/time.ts';
import { readFile } from '../../support/read-file.ts';
import { createParseOptions, createRecordingSink } from '../../support/recording-sink.ts';

const formatTime = (seconds) => `2024-05-01T10:00:${seconds}Z`;
const toMicros = (seconds) => parseTimestamp(formatTime(seconds));
const createTestSource = (file) => ({ ...UNKNOWN_LOCATION, input: 'bundle', file });
const toYaml = (value) => `---\n${dump(value, { seqNoIndent: true, sortKeys: true, noRefs: true, lineWidth: -1 })}`;
const EVENTS = 'namespaces/shop/core/events.yaml';
const LEADER = 'control-plane.alpha.kubernetes.io/leader';

async function readText(text, file = 'objects.yaml', options = {}) {
  const { sink, seen: recorded } = createRecordingSink();
  return { result: await readObjectYaml(text, createTestSource(file), sink, createParseOptions(options)), ...recorded };
}

/** Reads `value` both as JSON and as YAML, and asserts that the results are equal. */
async function readAsJsonAndYaml(value, file = 'objects.yaml', options = {}) {
  const { sink, seen: recorded } = createRecordingSink();
  const result = readObject(value, createTestSource(file), null, sink, createParseOptions(options));
  const yaml = await readText(toYaml(value), file, options);
  const clearLineNumbers = (records) => records.map((record) => ({ ...record, line: null }));
  expect(clearLineNumbers(yaml.events)).toEqual(recorded.events);
  expect(clearLineNumbers(yaml.snapshots)).toEqual(recorded.snapshots);
  expect(yaml.eventsCollected).toBe(recorded.eventsCollected);
  return { result, ...recorded };
}

const createObject = (apiVersion, kind, metadata, rest = {}) => ({
  apiVersion,
  kind,
  metadata: { name: 'cart', namespace: 'shop', ...metadata },
  ...rest,
});
const involvedDeployment = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'cart', namespace: 'shop' };
const createEvent = (name, rest = {}) =>
  createObject(
    'v1',
    'Event',
    { name },
    { involvedObject: involvedDeployment, firstTimestamp: formatTime('01'), reason: 'Scaled', ...rest },
  );
const createList = (kind, items, apiVersion = 'v1') => ({ apiVersion, kind, items, metadata: {} });
const getEventIds = ({ events }) => events.map(({ id }) => id);

describe('Events', () => {
  test('both API versions yield the same result', async () => {
    const core = createEvent('e', {
      type: 'Warning',
      message: 'up',
      lastTimestamp: formatTime('09'),
      count: 3,
      source: { component: 'c' },
    });
    const newer = createObject(
      'events.k8s.io/v1',
      'Event',
      { name: 'e' },
      {
        regarding: involvedDeployment,
        type: 'Warning',
        reason: 'Scaled',
        note: 'up',
        reportingController: 'c',
        deprecatedFirstTimestamp: formatTime('01'),
        deprecatedLastTimestamp: formatTime('09'),
        deprecatedCount: 3,
      },
    );
    const { events } = await readAsJsonAndYaml(createList('List', [core, newer]));
    expect(events[0]).toEqual(events[1]);
    expect(events[0]).toMatchObject({
      id: 'shop/e',
      message: 'up',
      reporter: 'c',
      first: toMicros('01'),
      last: toMicros('09'),
      count: 3,
    });
    expect(events[0].object).toEqual({ type: 'Deployment', group: 'apps', namespace: 'shop', name: 'cart' });
  });

  test.each([
    [
      { eventTime: formatTime('02.000007'), series: { count: 4, lastObservedTime: formatTime('08.5') } },
      '02.000007',
      '08.5',
      4,
    ],
    [
      { eventTime: formatTime('01.25'), firstTimestamp: formatTime('01'), lastTimestamp: formatTime('01') },
      '01.25',
      '01.25',
      1,
    ],
    [{ lastTimestamp: formatTime('05'), count: 0 }, '05', '05', 1],
    [{ metadata: { name: 'e', creationTimestamp: formatTime('06') } }, '06', '06', 1],
  ])('take their timestamps from %j', async (fields, first, last, count) => {
    const { events } = await readAsJsonAndYaml(createEvent('e', { firstTimestamp: null, ...fields }));
    expect(events).toMatchObject([{ first: toMicros(first), last: toMicros(last), count }]);
  });

  test('the items of a typed list need no kind, and each has its line number', async () => {
    const items = ['a', 'b'].map((name) => ({ ...createEvent(name), kind: undefined, apiVersion: undefined }));
    const text = toYaml(JSON.parse(JSON.stringify(createList('EventList', items))));
    const starts = text.split('\n').flatMap((line, index) => (line.startsWith('- ') ? [index + 1] : []));
    expect((await readText(text)).events.map(({ line }) => line)).toEqual(starts);
    expect(starts).toHaveLength(2);
  });

  test('an empty Event list counts as collected; a single Event or another kind of list does not', async () => {
    expect((await readAsJsonAndYaml(createList('EventList', null))).eventsCollected).toBe(true);
    expect((await readAsJsonAndYaml(createList('List', []), 'artifacts/events.json')).eventsCollected).toBe(true);
    expect((await readAsJsonAndYaml(createList('PodList', []))).eventsCollected).toBe(false);
    expect((await readAsJsonAndYaml(createEvent('e'))).eventsCollected).toBe(false);
  });

  test('ignores audit events', async () => {
    const audit = { apiVersion: 'audit.k8s.io/v1', kind: 'Event', auditID: '1', metadata: {} };
    expect(await readAsJsonAndYaml(audit)).toMatchObject({ result: false, events: [] });
    expect(await readAsJsonAndYaml(createList('EventList', [audit], 'audit.k8s.io/v1'))).toMatchObject({
      result: false,
      eventsCollected: false,
    });
  });
});

describe('snapshots', () => {
  const podOwner = { apiVersion: 'v1', kind: 'Pod', name: 'cart-1', uid: 'u1' };

  test('any kind has its generation, phase and conditions', async () => {
    const status = {
      phase: 'Failed',
      conditions: [{ type: 'Ready', status: 'False', lastTransitionTime: formatTime('02') }],
    };
    const { snapshots } = await readAsJsonAndYaml(createObject('example.com/v1', 'Pod', { generation: 7 }, { status }));
    expect(snapshots).toMatchObject([
      {
        generation: 7,
        phase: 'Failed',
        podDetails: null,
        conditions: [{ type: 'Ready', status: 'False', since: toMicros('02') }],
      },
    ]);
  });

  test("a node's heartbeat Lease is not a lock", async () => {
    const createLease = (namespace) =>
      createObject('coordination.k8s.io/v1', 'Lease', { namespace }, { spec: { holderIdentity: 'a' } });
    expect((await readAsJsonAndYaml(createLease('shop'))).snapshots[0].lock).toMatchObject({ holder: 'a' });
    expect((await readAsJsonAndYaml(createLease('kube-node-lease'))).snapshots[0].lock).toBeNull();
  });

  test('a Secret retains its expiry, but not its data or a copy of it', async () => {
    const expiry = { 'auth.openshift.io/certificate-not-after': formatTime('02') };
    const annotations = { ...expiry, 'kubectl.kubernetes.io/last-applied-configuration': 'hunter2' };
    const { snapshots } = await readAsJsonAndYaml(
      createObject('v1', 'Secret', { annotations }, { data: { password: 'hunter2' } }),
    );
    expect(snapshots[0].annotations).toEqual(expiry);
    expect(JSON.stringify(snapshots)).not.toContain('hunter2');
  });

  test('a reference without a namespace inherits that of the referring object', async () => {
    const spec = { scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' } };
    const { snapshots } = await readAsJsonAndYaml(
      createObject('autoscaling/v2', 'HorizontalPodAutoscaler', {}, { spec }),
    );
    expect(snapshots[0].references).toEqual([
      {
        type: 'scaleTarget',
        target: { group: 'apps', resource: 'deployments', namespace: 'shop', name: 'web' },
        fieldPath: 'spec.scaleTargetRef',
        optional: false,
      },
    ]);
  });

  test('an object being deleted has its finalizers, their managers, and the plural from its path', async () => {
    const fieldsV1 = { 'f:metadata': { 'f:finalizers': { '.': {}, 'v:"example.com/hold"': {} } } };
    const mouse = createObject('example.com/v1', 'Mouse', {
      deletionTimestamp: formatTime('05'),
      finalizers: ['example.com/hold'],
      ownerReferences: [podOwner],
      managedFields: [{ manager: 'holder', operation: 'Update', time: formatTime('02'), fieldsV1 }],
    });
    expect((await readAsJsonAndYaml(mouse, 'x/namespaces/shop/example.com/mice/cart.yaml')).snapshots).toMatchObject([
      {
        object: { group: 'example.com', resource: 'mice', namespace: 'shop', name: 'cart' },
        deleting: toMicros('05'),
        finalizers: ['example.com/hold'],
        owners: [{ group: '', kind: 'Pod', name: 'cart-1', uid: 'u1' }],
        managers: [{ name: 'holder', operation: 'Update', time: toMicros('02'), finalizers: ['example.com/hold'] }],
      },
    ]);
  });

  test('a Namespace has the finalizers of its spec, and conditions', async () => {
    const conditions = [
      { type: 'NamespaceContentRemaining', status: 'True', message: '1 left', lastTransitionTime: formatTime('06') },
    ];
    const value = createObject(
      'v1',
      'Namespace',
      { namespace: '', deletionTimestamp: formatTime('05') },
      { spec: { finalizers: ['kubernetes'] }, status: { conditions } },
    );
    expect((await readAsJsonAndYaml(value)).snapshots).toMatchObject([
      { finalizers: ['kubernetes'], conditions: [{ status: 'True', message: '1 left', since: toMicros('06') }] },
    ]);
  });

  test('a Lease and the leader annotation yield the same lock record, and no data is retained', async () => {
    const spec = {
      holderIdentity: 'a_1',
      leaseDurationSeconds: 15,
      acquireTime: formatTime('01'),
      renewTime: formatTime('02.5'),
    };
    const { snapshots } = await readAsJsonAndYaml(
      createList('List', [
        createObject('coordination.k8s.io/v1', 'Lease', {}, { spec }),
        createObject(
          'v1',
          'ConfigMap',
          { annotations: { [LEADER]: JSON.stringify(spec) } },
          { data: { key: 'private' } },
        ),
      ]),
    );
    const lock = { holder: 'a_1', duration: 15 * SECOND, acquired: toMicros('01'), renewed: toMicros('02.5') };
    expect(snapshots).toMatchObject([{ lock }, { lock }]);
    expect(JSON.stringify(snapshots)).not.toContain('private');
  });

  test('a Pod has its node, service account and container exit states', async () => {
    const terminated = {
      reason: 'OOMKilled',
      exitCode: 137,
      startedAt: formatTime('01'),
      finishedAt: formatTime('02'),
    };
    const pod = createObject(
      'v1',
      'Pod',
      {},
      {
        spec: { nodeName: 'node-1', serviceAccountName: 'cart' },
        status: {
          phase: 'Running',
          initContainerStatuses: [{ name: 'init', state: { running: { startedAt: formatTime('00') } } }],
          containerStatuses: [
            {
              name: 'app',
              restartCount: 2,
              state: { waiting: { reason: 'CrashLoopBackOff' } },
              lastState: { terminated },
            },
          ],
        },
      },
    );
    expect((await readAsJsonAndYaml(pod)).snapshots[0].podDetails).toMatchObject({
      node: 'node-1',
      serviceAccount: 'cart',
      containers: [
        { name: 'init', restarts: 0, running: true, waiting: null, lastExit: null },
        {
          name: 'app',
          restarts: 2,
          running: false,
          waiting: 'CrashLoopBackOff',
          lastExit: { reason: 'OOMKilled', code: 137, started: toMicros('01'), finished: toMicros('02') },
        },
      ],
    });
  });

  test('a ClusterVersion has its history', async () => {
    const history = [{ version: '4.18.1', state: 'Partial', startedTime: formatTime('01'), completionTime: null }];
    const { snapshots } = await readAsJsonAndYaml(
      createObject('config.openshift.io/v1', 'ClusterVersion', {}, { status: { history } }),
    );
    expect(snapshots[0].history).toEqual([
      { version: '4.18.1', state: 'Partial', started: toMicros('01'), completed: null },
    ]);
  });
});

describe('YAML files', () => {
  const eventList = createList('EventList', [createEvent('a'), createEvent('b'), createEvent('c')]);
  const text = toYaml(eventList);

  test.each([
    ['CRLF and a BOM', `\uFEFF${text.replaceAll('\n', '\r\n')}`],
    ['indented items that share an anchor', dump(eventList)],
    ['flow style', JSON.stringify(eventList)],
    ['comments', `# note\n${text.replaceAll('\n- ', '\n# next\n- ')}`],
    ['a document each', eventList.items.map(toYaml).join('')],
    ['a field after the items', text.replace('\nkind: EventList', '\nextra:\n- 1\nkind: EventList')],
  ])('are read with %s', async (_, yaml) => {
    const recorded = await readText(yaml);
    expect([recorded.result, getEventIds(recorded), recorded.problems]).toEqual([
      true,
      ['shop/a', 'shop/b', 'shop/c'],
      [],
    ]);
  });

  test('only the invalid item is skipped', async () => {
    const recorded = await readText(text.replace('name: b', 'name: b: c'), EVENTS);
    expect(getEventIds(recorded)).toEqual(['shop/a', 'shop/c']);
    const line = text.split('\n').indexOf('    name: b') + 1;
    expect(recorded.problems).toEqual([
      { input: 'bundle', file: EVENTS, line, message: expect.stringContaining('2 valid list items') },
    ]);
  });

  test('invalid text after a list is reported and loses no items', async () => {
    const recorded = await readText(`${text}connection lost\n`, EVENTS);
    expect([getEventIds(recorded).length, recorded.problems.length]).toEqual([3, 1]);
  });

  test('a list truncated at any offset is reported once, and no partial item is retained', async () => {
    const allEvents = (await readText(text, EVENTS)).events;
    for (let end = '---\na'.length; end < text.length; end++) {
      if (text.slice(0, end).endsWith('EventList\n')) continue;
      const { events, problems } = await readText(text.slice(0, end), EVENTS);
      expect(problems).toHaveLength(1);
      expect(events).toEqual(allEvents.slice(0, events.length));
      expect(events.length).toBeGreaterThanOrEqual(text.slice(0, end).split('\n- ').length - 2);
    }
  });

  test('a truncated must-gather file is reported', async () => {
    const secrets = toYaml(createList('SecretList', [createObject('v1', 'Secret', {})]));
    const file = 'namespaces/shop/core/secrets.yaml';
    expect(await readText(secrets, file)).toMatchObject({ result: true, problems: [] });
    expect((await readText(secrets.slice(0, 60), file)).problems).toHaveLength(1);
  });

  test('a truncated single object is dropped', async () => {
    const lock = toYaml(createObject('v1', 'ConfigMap', { name: 'cart-lock' }));
    const recorded = await readText(lock.slice(0, -2), 'namespaces/shop/core/configmaps/cart-lock.yaml');
    expect(recorded).toMatchObject({ snapshots: [], problems: [{ message: expect.stringContaining('is truncated') }] });
  });

  test('an item without required fields is reported', async () => {
    const recorded = await readText(
      toYaml(createList('EventList', [createEvent('a'), createEvent('b', { firstTimestamp: null })])),
    );
    expect(recorded.problems).toMatchObject([{ message: 'skipped 1 list item missing a kind, name or timestamp' }]);
  });

  test.each([
    ['other YAML', 'steps:\n- kind: Pod\n  a: b: c\n'],
    ['a template', 'apiVersion: v1\nkind: Pod\n{{- if .Values.on }}\nmetadata: {}\n'],
    ['nothing', ''],
  ])('%s is not a parse error', async (_, yaml) => {
    expect(await readText(yaml)).toMatchObject({ result: false, problems: [] });
  });

  test('the size limit also applies to the fast parser', async () => {
    const recorded = await readText(text, EVENTS, { limits: { ...DEFAULT_LIMITS, yamlBytes: 100 } });
    expect(recorded).toMatchObject({ events: [], problems: [{ message: expect.stringContaining('--max-yaml-size') }] });
  });
});

describe('pastes', () => {
  const lock = toYaml(
    createObject('v1', 'ConfigMap', {
      name: 'cart-lock',
      annotations: { [LEADER]: '{"holderIdentity":"a"}' },
      creationTimestamp: formatTime('03'),
      managedFields: [{ fieldsV1: { 'f:metadata': { 'f:annotations': {} } }, manager: 'cart' }],
      ownerReferences: [{ apiVersion: 'v1', kind: 'Pod', name: 'cart-1' }],
    }),
  ).slice('---\n'.length);

  async function readPaste(text) {
    const recorded = await readFile(`See below.${'\n'.repeat(6)}${text}`, { file: 'comment.txt' });
    expect(recorded.problems).toEqual([]);
    return recorded.snapshots;
  }

  test.each([
    ['prose after it', `${lock}\nnote: this is odd: why?\n`],
    ['a prompt after it', `${lock}host:~ user$ kubectl get pods\n`],
    ['indented prose after it', `${lock}  and so on: it: fails\n`],
    ['a margin', `${lock.replace(/^(?=.)/gm, '    ')}That is all.\n`],
    ['quote marks', lock.replace(/^(?=.)/gm, '> ')],
    ['lines left out', lock.replace('  name:', '  ...\n  name:')],
    ['indentation rounded down to tabs', lock.replace(/^((?: {4})*) {2}(?! )/gm, '$1')],
  ])('are parsed despite %s', async (_, text) => {
    expect(await readPaste(text)).toMatchObject([
      {
        line: 7,
        object: { namespace: 'shop', name: 'cart-lock' },
        created: toMicros('03'),
        lock: { holder: 'a' },
        managers: [{ name: 'cart' }],
        owners: [{ name: 'cart-1' }],
      },
    ]);
  });

  test('with all indentation lost, an owner is not mistaken for the object', async () => {
    expect(await readPaste(lock.replace(/^ +/gm, ''))).toEqual([]);
  });
});

test('parses collection times in any time zone', () => {
  const { sink, seen: recorded } = createRecordingSink();
  const text = '2024-05-01 12:00:01.91501602 +0200 CEST m=+1.65\r\n2024-05-01 06:30:02 -0330 -0330\n';
  expect([readCollectionTime(text, sink), readCollectionTime('1714557600\n', sink)]).toEqual([true, false]);
  expect(recorded.collectedAt).toEqual([toMicros('01.915016'), toMicros('02')]);
});
