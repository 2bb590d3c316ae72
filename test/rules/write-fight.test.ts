import { describe, expect, test } from 'vitest';
import {
  analyzeGather,
  createAuditEvent,
  createSeries,
  createWorkload,
  formatKlogLine,
  getAuditPath,
  getLogPath,
  getRuleFindings,
  toIsoTime,
} from '../support/gather.ts';

const [tuner, keeper] = [createWorkload('tuner'), createWorkload('keeper')];
const createBuiltInActor = (name) => ({ user: `system:serviceaccount:kube-system:${name}` });
const WEB = 'deployments.apps shop/web';
const SETTINGS = 'configmaps shop/settings';

/** Returns `count` writes that alternate between `clients`. */
const createAlternatingWrites = (
  count,
  intervalSeconds,
  options = () => ({}),
  clients = [tuner, keeper],
  object = SETTINGS,
) =>
  createSeries(count, intervalSeconds, (seconds, index) => {
    const { verb = 'update', ...rest } = options(index);
    return createAuditEvent(seconds, clients[index % clients.length], verb, object, {
      resourceVersion: String(100 + index),
      ...rest,
    });
  });
const findFights = (events) => getRuleFindings('write-fight', { [getAuditPath()]: events });
const createConfigMap = (data) => ({ kind: 'ConfigMap', metadata: {}, data });
const createLevelConfigMap = (index) => createConfigMap({ level: index % 2 === 0 ? 'debug' : 'info', other: 'x' });

test('reports ten alternating writes within five minutes', async () => {
  expect(await findFights(createAlternatingWrites(10, 33))).toMatchObject([
    {
      severity: 'warning',
      confidence: 'likely',
      actors: [{ user: tuner.user }, { user: keeper.user }],
      facts: { turns: 10, fields: null },
    },
  ]);
});

test('reports a fight between two pods of one service account', async () => {
  const replicas = [tuner, createWorkload('tuner', 'shop', '5f7d8c9b4-bbbbb')];
  const [finding] = await findFights(createAlternatingWrites(12, 5, undefined, replicas));
  expect(finding.summary).toContain(replicas[1].pod);
});

test.each([
  ['responses', (index) => ({ responseObject: createLevelConfigMap(index) })],
  ['requests', (index) => ({ requestObject: createLevelConfigMap(index) })],
  [
    'an update and a patch',
    (index) =>
      index % 2
        ? { verb: 'patch', requestObject: { data: { level: 'info' } } }
        : { requestObject: createLevelConfigMap(index) },
  ],
])('%s make the finding proven and identify the field', async (_name, getBodyOptions) => {
  const findings = await findFights(createAlternatingWrites(14, 5, getBodyOptions));
  expect(findings).toMatchObject([{ confidence: 'proven', facts: { fields: ['data.level'] } }]);
  expect(findings[0].notes).toContain('data.level: tuner sets "debug" and keeper sets "info"');
});

test('merges related hotloops and conflicts into the finding', async () => {
  const conflicts = createSeries(
    70,
    0.5,
    (seconds) => createAuditEvent(seconds, keeper, 'update', SETTINGS, { code: 409 }),
    0.2,
  );
  const { findings } = await analyzeGather({ [getAuditPath()]: [...createAlternatingWrites(80, 1), ...conflicts] });
  expect(findings.map(({ rule }) => rule)).toEqual(['write-fight']);
});

test("still reports a participant's loop on another object", async () => {
  const loop = createAlternatingWrites(40, 1, undefined, [tuner], 'services shop/web');
  const { findings } = await analyzeGather({ [getAuditPath()]: [...createAlternatingWrites(80, 1), ...loop] });
  expect(findings.map(({ rule, objects }) => `${rule} ${objects.map(({ name }) => name).join()}`).sort()).toEqual([
    'hotloop web',
    'write-fight settings',
  ]);
});

test('detects a fight from two pod logs', async () => {
  const createLines = (from) =>
    createSeries(6, 10, (seconds) => formatKlogLine(seconds, 'I', 'Updating ConfigMap shop/settings'), from);
  const findings = await getRuleFindings('write-fight', {
    [getLogPath(tuner)]: createLines(0),
    [getLogPath(keeper)]: createLines(5),
  });
  expect(findings).toMatchObject([{ facts: { turns: 12 } }]);
});

test.each([
  ['nine turns', createAlternatingWrites(9, 5)],
  ['slow turns', createAlternatingWrites(20, 40)],
  ['one handover', createAlternatingWrites(20, 5, undefined, [...Array(10).fill(tuner), ...Array(10).fill(keeper)])],
  ['spec and status', createAlternatingWrites(20, 5, (index) => ({ subresource: index % 2 ? 'status' : undefined }))],
  [
    'a lock changing hands',
    createAlternatingWrites(20, 5, undefined, undefined, 'leases.coordination.k8s.io shop/leader'),
  ],
  [
    'evictions and the disruption controller',
    createAlternatingWrites(
      40,
      2,
      () => ({ subresource: 'status' }),
      [{ user: 'system:apiserver' }, createBuiltInActor('disruption-controller')],
      'poddisruptionbudgets.policy shop/web',
    ),
  ],
  [
    'one rollout after another',
    createAlternatingWrites(
      20,
      5,
      undefined,
      [{ user: 'dev', userAgent: 'kubectl/v1.34.3' }, createBuiltInActor('deployment-controller')],
      WEB,
    ),
  ],
  ['two no-op writers', createAlternatingWrites(20, 5, () => ({ resourceVersion: '7' }))],
  ['a side that always fails', createAlternatingWrites(20, 5, (index) => ({ code: index % 2 ? 409 : 200 }))],
  [
    'many clients that each keep an entry',
    createAlternatingWrites(
      60,
      1,
      undefined,
      createSeries(6, 1, (seconds) => createWorkload(`agent${seconds}`)),
    ),
  ],
  [
    'separate fields',
    createAlternatingWrites(20, 5, (index) => ({
      responseObject: createConfigMap({ a: Math.floor(index / 2), b: Math.ceil(index / 2) }),
    })),
  ],
  [
    'separate patches',
    createAlternatingWrites(20, 5, (index) => ({
      verb: 'patch',
      requestObject: { data: { [`k${index % 2}`]: index } },
    })),
  ],
])('reports nothing for %s', async (_name, events) => {
  expect(await findFights(events)).toEqual([]);
});

describe('an apply and an autoscaler', () => {
  const replicas = (count) => ({ responseObject: { metadata: {}, spec: { replicas: count } } });
  const createApplies = (count, intervalSeconds, options = {}) =>
    createSeries(count, intervalSeconds, (seconds) => createAuditEvent(seconds, keeper, 'patch', WEB, options));
  const createScales = (count, intervalSeconds, options = () => ({})) =>
    createSeries(
      count,
      intervalSeconds,
      (seconds, index) =>
        createAuditEvent(seconds, createBuiltInActor('horizontal-pod-autoscaler'), 'update', WEB, {
          subresource: 'scale',
          ...options(index),
        }),
      9,
    );

  test.each([25, 180])(
    'reports a fight when the autoscaler reacts to each apply, every %i s',
    async (intervalSeconds) => {
      const { findings } = await analyzeGather({
        [getAuditPath()]: [...createApplies(8, intervalSeconds), ...createScales(8, intervalSeconds)],
      });
      expect(findings).toMatchObject([
        { rule: 'write-fight', confidence: 'likely', facts: { fields: ['spec.replicas'] } },
      ]);
    },
  );

  test.each([
    [[0, 9], 1],
    [[9], 0],
  ])('counts only applies that the deployment controller reacts to (%j)', async (offsets, count) => {
    const createStatusUpdate = (seconds) =>
      createAuditEvent(seconds, createBuiltInActor('deployment-controller'), 'update', WEB, { subresource: 'status' });
    const statuses = offsets.flatMap((offset) => createSeries(8, 25, createStatusUpdate, offset + 0.05));
    expect(await findFights([...createApplies(8, 25), ...createScales(8, 25), ...statuses])).toHaveLength(count);
  });

  test.each([60, 180])(
    'reports a fight when the autoscaler scales back in steps after each apply, every %i s',
    async (intervalSeconds) => {
      const autoscaler = createBuiltInActor('horizontal-pod-autoscaler');
      const createScaleSteps = (seconds) =>
        createSeries(
          3,
          15,
          (step) => createAuditEvent(step, autoscaler, 'update', WEB, { subresource: 'scale' }),
          seconds,
        );
      expect(
        await findFights([
          ...createApplies(10, intervalSeconds),
          ...createSeries(10, intervalSeconds, createScaleSteps, 7),
        ]),
      ).toHaveLength(1);
    },
  );

  test('reports both replica counts from the bodies', async () => {
    const [finding] = await findFights([
      ...createApplies(8, 25, replicas(2)),
      ...createScales(8, 25, () => replicas(5)),
    ]);
    expect(finding.notes).toContain('spec.replicas: keeper sets 2 and horizontal-pod-autoscaler sets 5');
  });

  test.each([
    ['it follows its load between applies', [...createApplies(10, 60), ...createScales(40, 15)]],
    ['it scales now and then between frequent applies', [...createApplies(100, 10), ...createScales(12, 75)]],
  ])('reports no fight when %s', async (_name, events) => {
    expect(await findFights(events)).toEqual([]);
  });
});

describe('one client repeatedly restores a field', () => {
  const injector = createWorkload('service-ca', 'openshift-service-ca');
  const WEBHOOK_CONFIG = 'validatingwebhookconfigurations.admissionregistration.k8s.io checks';
  const createRestoreLine = (seconds) =>
    formatKlogLine(seconds, 'I', 'updating validatingwebhookconfiguration checks with the service signing CA bundle');
  const createGatherFiles = (logLines, generation) => ({
    [getLogPath(injector)]: logLines,
    'cluster-scoped-resources/checks.json': JSON.stringify({
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'ValidatingWebhookConfiguration',
      metadata: { name: 'checks', generation, creationTimestamp: toIsoTime(-1) },
    }),
  });

  test.each([
    [24, 'warning'],
    [2, 'info'],
  ])('reports twelve restores at generation %i', async (generation, severity) => {
    const findings = await getRuleFindings(
      'write-fight',
      createGatherFiles(createSeries(12, 170, createRestoreLine), generation),
    );
    expect(findings).toMatchObject([{ severity, count: 12, facts: { fields: ['caBundle'] } }]);
  });

  test('identifies the other client from the audit log', async () => {
    const writes = createSeries(12, 170, (seconds) => [
      createAuditEvent(seconds - 0.1, keeper, 'update', WEBHOOK_CONFIG),
      createAuditEvent(seconds, injector, 'update', WEBHOOK_CONFIG),
    ]);
    const { findings } = await analyzeGather({
      ...createGatherFiles(createSeries(12, 170, createRestoreLine), 24),
      [getAuditPath()]: writes,
    });
    expect(findings).toMatchObject([{ rule: 'write-fight', actors: [{ user: keeper.user }, { user: injector.user }] }]);
  });

  test('does not report retries as a fight', async () => {
    const createFailureLine = (seconds) =>
      formatKlogLine(
        seconds + 7,
        'E',
        '"ValidatingWebhookConfigurationInjector" failed to sync "checks", err: timeout',
      );
    expect(
      await getRuleFindings(
        'write-fight',
        createGatherFiles(
          createSeries(12, 14, (seconds) => [createRestoreLine(seconds), createFailureLine(seconds)]),
          2,
        ),
      ),
    ).toEqual([]);
  });
});

test.each([
  ['two agents on a Node', 'nodes worker-0', [createWorkload('labeler'), createWorkload('reporter')]],
  ['two people', 'configmaps shop/settings', [{ user: 'one@example.com' }, { user: 'other@example.com' }]],
])('reports a fight between %s only if one reacts to the other', async (_name, object, [firstActor, secondActor]) => {
  const createWritePairs = (delaySeconds) =>
    createSeries(12, 30, (seconds) => [
      createAuditEvent(seconds, firstActor, 'patch', object),
      createAuditEvent(seconds + delaySeconds, secondActor, 'patch', object),
    ]);
  expect(await findFights(createWritePairs(11))).toEqual([]);
  expect(await findFights(createWritePairs(0.2))).toHaveLength(1);
});
