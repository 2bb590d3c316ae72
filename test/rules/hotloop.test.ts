import { describe, expect, test } from 'vitest';
import {
  createAuditEvent,
  createSeries,
  createWorkload,
  formatKlogLine,
  getAuditPath,
  getLogPath,
  getRuleFindings,
  toIsoTime,
} from '../support/gather.ts';

const operator = createWorkload('operator');
const SERVICE = 'services shop/web';

const createNoopUpdate = (time, object = SERVICE, options = {}) =>
  createAuditEvent(time, operator, 'update', object, { resourceVersion: '7', ...options });
const createUpdate = (time, object = SERVICE, actor = operator, options = {}) =>
  createAuditEvent(time, actor, 'update', object, {
    resourceVersion: String(1000 + Math.round(time * 10)),
    ...options,
  });
const findLoops = (events, files = {}) => getRuleFindings('hotloop', { [getAuditPath()]: events, ...files });
const createService = (resourceVersion, spec) => ({ kind: 'Service', metadata: { resourceVersion }, spec });

const createThrottledLine = (time, method = 'PUT', path = '/api/v1/namespaces/shop/services/web') =>
  formatKlogLine(
    time,
    'I',
    `Throttling request took 95.8ms, request: ${method}:https://api.example.com:6443${path}`,
    'request.go:591',
  );

describe('from the audit log', () => {
  test.each([
    ['no-op', createSeries(5, 7.5, (time) => createNoopUpdate(time)), 'warning', { periodSeconds: 7.5, noop: true }],
    ['fast', createSeries(31, 1, (time) => createUpdate(time)), 'warning', { periodSeconds: 1, noop: false }],
    [
      'fast',
      createSeries(31, 1, (time) => createAuditEvent(time, operator, 'patch', SERVICE)),
      'warning',
      { noop: null },
    ],
    ['periodic', createSeries(4, 100, (time) => createUpdate(time)), 'info', { periodSeconds: 100 }],
    ['periodic', createSeries(20, 20, (time) => createUpdate(time)), 'info', { periodSeconds: 20 }],
    ['periodic', createSeries(4, 100, (time) => createNoopUpdate(time)), 'warning', { noop: true }],
  ])('detects a %s loop (%#)', async (shape, events, severity, facts) => {
    expect(await findLoops(events)).toMatchObject([{ severity, count: events.length, facts: { shape, ...facts } }]);
  });

  test('treats node status updates as heartbeats, unless they are faster than any heartbeat', async () => {
    const createStatusUpdates = (intervalSeconds) =>
      createSeries(100, intervalSeconds, (time) =>
        createUpdate(time, 'nodes worker-0', operator, { subresource: 'status' }),
      );
    expect(await findLoops(createStatusUpdates(10))).toEqual([]);
    expect(await findLoops(createStatusUpdates(0.5))).toMatchObject([{ facts: { shape: 'fast' } }]);
  });

  test('many possible resyncs do not displace a warning', async () => {
    const resyncs = createSeries(20, 1, (index) =>
      createSeries(4, 100, (time) =>
        createUpdate(time, `services shop/web-${index}`, createWorkload(`operator-${index}`)),
      ),
    );
    const findings = await findLoops([...resyncs.flat(), ...createSeries(5, 10, (time) => createNoopUpdate(time))]);
    expect(findings.map(({ severity }) => severity)).toEqual(['warning', ...Array(20).fill('info')]);
    expect(findings.reduce((sum, { count }) => sum + count, 0)).toBe(85);
  });

  test('detects a periodic loop regardless of earlier writes', async () => {
    const events = [0, 3, 50, 61, 300, 540, 790, 1030].map((time) => createUpdate(time));
    expect(await findLoops(events)).toMatchObject([{ count: 8, facts: { shape: 'periodic', periodSeconds: 240 } }]);
  });

  test("merges one client's loops on several objects into one finding", async () => {
    const findings = await findLoops(
      createSeries(6, 200, (time) => ['a', 'b', 'c'].map((name) => createNoopUpdate(time, `services shop/${name}`))),
    );
    expect(findings.map(({ objects, count }) => [objects.length, count])).toEqual([[3, 18]]);
  });

  test('reports the fields in which a no-op differs from the stored object', async () => {
    const bodies = {
      requestObject: createService('7', { port: 80 }),
      responseObject: createService('7', { port: 80, type: 'ClusterIP' }),
    };
    expect(await findLoops(createSeries(5, 10, (time) => createNoopUpdate(time, SERVICE, bodies)))).toMatchObject([
      { facts: { fields: ['spec.type'] } },
    ]);
  });

  test('reports the fields that a fast loop changes', async () => {
    const events = createSeries(40, 1, (time) =>
      createUpdate(time, SERVICE, operator, { responseObject: createService(`${time}`, { seen: time, port: 80 }) }),
    );
    expect(await findLoops(events)).toMatchObject([{ facts: { noop: false, fields: ['spec.seen'] } }]);
  });

  test('detects a no-op patch from its response', async () => {
    const createPatch = (getVersion) => (time) =>
      createAuditEvent(time, operator, 'patch', SERVICE, {
        responseObject: createService(getVersion(time), { at: getVersion(time) }),
      });
    expect(
      await findLoops(
        createSeries(
          6,
          20,
          createPatch(() => '7'),
        ),
      ),
    ).toMatchObject([{ count: 6, facts: { shape: 'no-op' } }]);
    expect(await findLoops(createSeries(6, 20, createPatch(String)))).toEqual([]);
  });

  const createBursts = (count, object = SERVICE, options = {}) =>
    createSeries(count, 40, (start) =>
      createSeries(6, 0.5, (time) => createUpdate(time, object, operator, options), start),
    );

  test('omits the period of a bursty loop if it is inconsistent with the count and duration', async () => {
    expect(await findLoops(createBursts(10))).toMatchObject([
      {
        severity: 'warning',
        summary: 'operator rewrote it 60 times in 6 min, in bursts.',
        facts: { shape: 'bursts', ongoing: true },
      },
    ]);
  });

  test('counts all writes of a fast loop that an outage interrupts', async () => {
    const events = [
      ...createSeries(100, 2, (time) => createUpdate(time)),
      ...createSeries(10, 2, (time) => createUpdate(time), 240),
    ];
    expect(await findLoops(events)).toMatchObject([{ count: 110, facts: { shape: 'fast', ongoing: true } }]);
  });

  test('ends a fast loop when only isolated writes follow', async () => {
    const events = [
      ...createSeries(100, 2, (time) => createUpdate(time)),
      ...createSeries(4, 60, (time) => createUpdate(time), 240),
    ];
    expect(await findLoops(events)).toMatchObject([{ count: 100, facts: { ongoing: false } }]);
  });

  test('reports no common period for loops with different periods', async () => {
    const events = [
      ...createSeries(5, 200, (time) => createNoopUpdate(time)),
      ...createSeries(80, 10, (time) => createNoopUpdate(time, 'services shop/api')),
    ];
    expect((await findLoops(events))[0].summary).toMatch(/2 objects a total of 85 times in 13 min, without/);
  });

  test.each([
    [true, 'mirror.example.com'],
    [false, null],
  ])('names a webhook only if it mutated the writes (%s)', async (mutated, mutatedBy) => {
    const value = JSON.stringify({ configuration: 'mirror', webhook: 'mirror.example.com', mutated });
    const annotations = { 'mutation.webhook.admission.k8s.io/round_0_index_0': value };
    const [finding] = await findLoops(createSeries(5, 10, (time) => createNoopUpdate(time, SERVICE, { annotations })));
    expect(finding.facts.mutatedBy).toBe(mutatedBy);
    expect(finding.notes.join().includes('mirror.example.com')).toBe(mutated);
  });

  test("detects a loop by a controller that uses a human user's credentials", async () => {
    const developer = { user: 'dev@example.com', userAgent: 'main/v0.0.0' };
    expect(await findLoops(createSeries(40, 1, (time) => createUpdate(time, SERVICE, developer)))).toMatchObject([
      { count: 40 },
    ]);
  });

  test("detects a no-op in a GKE export from the request's resource version", async () => {
    const createGkeEntry = (time) => ({
      insertId: `id-${time}`,
      timestamp: toIsoTime(time),
      protoPayload: {
        '@type': 'type.googleapis.com/google.cloud.audit.AuditLog',
        serviceName: 'k8s.io',
        methodName: 'io.k8s.core.v1.services.update',
        resourceName: 'core/v1/namespaces/shop/services/web',
        authenticationInfo: { principalEmail: operator.user },
        request: createService('7', { port: 80 }),
      },
    });
    const findings = await getRuleFindings('hotloop', { 'export.json': createSeries(6, 15, createGkeEntry) });
    expect(findings).toMatchObject([{ count: 6, facts: { noop: true } }]);
  });

  const createControllerActor = (name) => ({ user: `system:serviceaccount:kube-system:${name}` });
  const createHeartbeatWrites = (object, actor = operator, options = {}) =>
    createSeries(200, 2, (time) => createUpdate(time, object, actor, options));
  test.each([
    ['four no-ops', createSeries(4, 20, (time) => createNoopUpdate(time))],
    ['no-ops within 30 s', createSeries(9, 3, (time) => createNoopUpdate(time))],
    ['29 fast writes', createSeries(29, 2, (time) => createUpdate(time))],
    ['a burst', createSeries(60, 0.2, (time) => createUpdate(time))],
    ['a run with a pause', createSeries(40, 1, (time) => createUpdate(time < 20 ? time : time + 11))],
    ['three even writes', createSeries(3, 200, (time) => createUpdate(time))],
    ['even writes within 5 min', createSeries(5, 70, (time) => createUpdate(time))],
    ['uneven writes', [0, 100, 300, 400, 700, 760].map((time) => createUpdate(time))],
    ['a few bursts', createBursts(4)],
    ["an update's progress", createBursts(10, 'clusteroperators.config.openshift.io dns', { subresource: 'status' })],
    [
      "a pipeline's commands",
      createHeartbeatWrites(SERVICE, { ...operator, userAgent: 'kubectl/v1.34.3 (linux/amd64)' }),
    ],
    [
      "a person's script",
      createSeries(9, 60, (time) => createUpdate(time, SERVICE, { user: 'dev', userAgent: 'OpenAPI-Generator/33' })),
    ],
    ["KEDA's polls", createHeartbeatWrites('scaledobjects.keda.sh shop/web', operator, { subresource: 'status' })],
    ["kopf's peering", createHeartbeatWrites('clusterkopfpeerings.kopf.dev default')],
    ['failed writes', createSeries(40, 2, (time) => createNoopUpdate(time, SERVICE, { code: 409 }))],
    ['dry runs', createSeries(40, 2, (time) => createNoopUpdate(time, SERVICE, { query: 'dryRun=All' }))],
    ['a Lease', createHeartbeatWrites('leases.coordination.k8s.io shop/web')],
    [
      'a ConfigMap lock',
      createHeartbeatWrites('configmaps shop/web', { ...operator, userAgent: 'operator/v1/leader-election' }),
    ],
    [
      "a Node's status",
      createHeartbeatWrites('nodes master-0', { user: 'system:node:master-0' }, { subresource: 'status' }),
    ],
    ["the autoscaler's status", createHeartbeatWrites('configmaps kube-system/cluster-autoscaler-status')],
    ['an Event that recurs', createHeartbeatWrites('events shop/web.17a')],
    [
      'a long rollout',
      createHeartbeatWrites('deployments.apps shop/web', createControllerActor('deployment-controller'), {
        subresource: 'status',
      }),
    ],
    [
      'the retries on a stuck namespace',
      createSeries(30, 8, (time) =>
        createUpdate(time, 'namespaces shop', createControllerActor('namespace-controller'), {
          subresource: 'status',
          resourceVersion: '7',
        }),
      ),
    ],
  ])('reports nothing for %s', async (_name, events) => {
    expect(await findLoops(events)).toEqual([]);
  });
});

describe('from logs and Events', () => {
  const findLogFindings = (lines, files = {}) =>
    getRuleFindings('hotloop', { [getLogPath(operator)]: lines, ...files });
  const createDiffLines = (time) => [
    formatKlogLine(time, 'I', 'Updating Service shop/web due to diff:   &v1.Service{'),
    ...['  \tSpec: v1.ServiceSpec{', '- \t\tType: "ClusterIP",', '  \t},', '  }'].map(
      (line) => `${toIsoTime(time)} ${line}`,
    ),
  ];
  const createUpdatedEvent = (time, overrides = {}) => ({
    apiVersion: 'v1',
    kind: 'Event',
    metadata: { name: `operator.${time}`, namespace: 'shop' },
    involvedObject: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'operator', namespace: 'shop' },
    reason: 'ServiceUpdated',
    message: 'Updated Service/web -n shop because it changed',
    source: { component: 'operator' },
    firstTimestamp: toIsoTime(time),
    lastTimestamp: toIsoTime(time),
    count: 1,
    ...overrides,
  });
  const events = (items) => ({ 'namespaces/shop/core/events.yaml': JSON.stringify({ kind: 'EventList', items }) });

  test('combines throttled PUTs, diffs and Events, counting each write once', async () => {
    const findings = await findLogFindings(
      [createThrottledLine(0), ...createDiffLines(200), createThrottledLine(200.1), ...createDiffLines(400)],
      events([createUpdatedEvent(400), createUpdatedEvent(600)]),
    );
    expect(findings).toMatchObject([
      {
        severity: 'warning',
        count: 4,
        objects: [{ resource: 'services', namespace: 'shop', name: 'web' }],
        actors: [{ pod: operator.pod }],
        facts: { shape: 'periodic', periodSeconds: 200, fields: ['spec.type'] },
      },
    ]);
  });

  test('detects a loop from Events alone', async () => {
    const findings = await getRuleFindings('hotloop', events(createSeries(5, 240, (time) => createUpdatedEvent(time))));
    expect(findings).toMatchObject([{ count: 5, summary: expect.stringMatching(/^operator rewrote it 5 times/) }]);
  });

  test('reports a single Event with a high count only while it recurs', async () => {
    const recurring = createUpdatedEvent(0, { lastTimestamp: toIsoTime(3900), count: 40 });
    expect(await getRuleFindings('hotloop', events([recurring]))).toMatchObject([
      { count: 40, facts: { periodSeconds: 100 } },
    ]);
    expect(await findLogFindings([createThrottledLine(9000, 'GET')], events([recurring]))).toEqual([]);
  });

  test("detects a fast loop from a program's own log notices", async () => {
    const lines = createSeries(40, 1, (time) => formatKlogLine(time, 'I', 'Updated Service shop/web'));
    expect(await findLogFindings(lines)).toMatchObject([{ count: 40, facts: { shape: 'fast' } }]);
  });

  test('merges an audit log and a pod log into one finding, counted from the audit log', async () => {
    const findings = await findLoops(
      createSeries(6, 200, (time) => createUpdate(time)),
      { [getLogPath(operator)]: createSeries(4, 200, (time) => createThrottledLine(time)) },
    );
    expect(findings).toMatchObject([{ severity: 'warning', count: 6 }]);
    expect(findings[0].evidence.map(({ kind }) => kind)).toContain('log');
  });

  test('reports a loop that began before the audit log as one loop, counting each write once', async () => {
    const findings = await findLoops(
      createSeries(4, 200, (time) => createUpdate(time), 600),
      { [getLogPath(operator)]: createSeries(7, 200, (time) => createThrottledLine(time - 0.01)) },
    );
    expect(findings).toMatchObject([{ count: 7, actors: [{ user: operator.user }] }]);
  });

  test('ignores logged writes that failed according to the audit log', async () => {
    const rejectedWrites = createSeries(6, 200, (time) => createUpdate(time, SERVICE, operator, { code: 409 }));
    expect(
      await findLoops(rejectedWrites, {
        [getLogPath(operator)]: createSeries(6, 200, (time) => createThrottledLine(time)),
      }),
    ).toEqual([]);
  });

  test.each([
    ['"Reconciled Service" namespace="shop" name="web" result="updated"', 40],
    ['"service successfully reconciled" service="shop/web" operation="updated"', 40],
    ['"CreateOrUpdate done" kind="Service" namespace="shop" name="web" op="updated"', 40],
    ['Service shop/web is out of date, updating', 40],
    ['"Reconciled Service" namespace="shop" name="web" result="unchanged"', undefined],
  ])('classifies the line %s', async (message, count) => {
    const findings = await findLogFindings(createSeries(40, 1, (time) => formatKlogLine(time, 'I', message)));
    expect(findings).toMatchObject(count ? [{ count, objects: [{ resource: 'services', name: 'web' }] }] : []);
  });

  const createTimeoutLine = (time) =>
    formatKlogLine(time + 7, 'E', 'the service controller failed to sync "web": deadline exceeded');
  const createRejectionLine = (time) =>
    formatKlogLine(time + 0.1, 'E', 'sync failed: Service "web" is invalid: spec.ports: Required value');
  test.each([
    ['throttled GETs', createSeries(9, 200, (time) => createThrottledLine(time, 'GET'))],
    [
      'throttled POSTs',
      createSeries(9, 200, (time) => createThrottledLine(time, 'POST', '/api/v1/namespaces/shop/services')),
    ],
    [
      'a throttled lock',
      createSeries(20, 26, (time) =>
        createThrottledLine(time, 'PUT', '/api/v1/namespaces/shop/configmaps/operator-lock'),
      ),
    ],
    ['writes that fail', createSeries(9, 200, (time) => [createThrottledLine(time), createRejectionLine(time)])],
    ['writes that time out', createSeries(9, 200, (time) => [createThrottledLine(time), createTimeoutLine(time)])],
    [
      'a CA bundle that is put back',
      createSeries(9, 200, (time) =>
        formatKlogLine(time, 'I', 'updating configmap shop/trust with the service signing CA bundle'),
      ),
    ],
    ['a notice at each resync', createSeries(9, 200, (time) => formatKlogLine(time, 'I', 'Updating Service shop/web'))],
  ])('reports nothing for %s', async (_name, lines) => {
    expect(await findLogFindings(lines)).toEqual([]);
  });
});

describe('from the object alone', () => {
  const DAY = 86_400;
  const analyzeDayOldObject = (generation, kind = 'Deployment', apiVersion = 'apps/v1') => {
    const managedFields = [{ manager: 'operator', operation: 'Update', time: toIsoTime(DAY) }];
    const metadata = { namespace: 'shop', name: 'web', generation, creationTimestamp: toIsoTime(0), managedFields };
    return getRuleFindings('hotloop', { 'web.json': JSON.stringify({ apiVersion, kind, metadata }) });
  };

  test.each([
    [DAY + 1, [{ severity: 'warning', facts: { shape: 'generation', periodSeconds: 1 } }]],
    [1441, [{ severity: 'info', facts: { periodSeconds: 60 } }]],
    [999, []],
  ])('generation %i after a day', async (generation, expected) => {
    expect(await analyzeDayOldObject(generation)).toMatchObject(expected);
  });

  test("does not use an old condition as the object's age", async () => {
    const metadata = { namespace: 'shop', name: 'web', generation: 5000, creationTimestamp: toIsoTime(0) };
    const status = { conditions: [{ type: 'Available', status: 'True', lastTransitionTime: toIsoTime(10) }] };
    const object = JSON.stringify({ apiVersion: 'apps/v1', kind: 'Deployment', metadata, status });
    expect(await getRuleFindings('hotloop', { 'web.json': object })).toMatchObject([
      { severity: 'info', summary: 'its generation reached 5,000.' },
    ]);
  });

  test('ignores an EndpointSlice, which changes with its pods', async () => {
    expect(await analyzeDayOldObject(DAY, 'EndpointSlice', 'discovery.k8s.io/v1')).toEqual([]);
  });
});

test.each([
  ['kustomize.toolkit.fluxcd.io', 0],
  ['example.com', 1],
])('a few status writes at each sync, in %s', async (group, count) => {
  const createPatch = (time) =>
    createAuditEvent(time, operator, 'patch', `kustomizations.${group} shop/apps`, { subresource: 'status' });
  expect(await findLoops(createSeries(20, 60, (time) => createSeries(4, 0.3, createPatch, time)))).toHaveLength(count);
});

test("notes when a logged result may have only the owner's name", async () => {
  const line = '"Reconciled Service" controllerKind="Store" namespace="shop" name="main" result="updated"';
  const findings = await getRuleFindings('hotloop', {
    [getLogPath(operator)]: createSeries(40, 1, (time) => formatKlogLine(time, 'I', line)),
  });
  expect(findings[0].notes).toContain('the name may be only that of the Store that operator was reconciling');
});
