import { describe, expect, test } from 'vitest';
import { analyze } from '../../src/index.ts';
import { createBackgroundTraffic, createObjectFile, createTimestampFile, firstReplica } from '../support/elections.ts';
import {
  analyzeGather,
  createAuditEvent,
  createSeries,
  getAuditPath,
  getRotatedAuditPath,
  getRuleFindings,
  toIsoTime,
} from '../support/gather.ts';

const CLEANUP_FINALIZER = 'example.com/cleanup';
const WIDGET = 'widgets.example.com shop/blue';
const findStuckFindings = (files) => getRuleFindings('stuck-deletion', files);
const createMetadata = (overrides = {}) => ({
  namespace: 'shop',
  name: 'blue',
  deletionTimestamp: toIsoTime(0),
  finalizers: [CLEANUP_FINALIZER],
  ...overrides,
});
const createWidgetFile = (overrides = {}) => createObjectFile('example.com/v1', 'Widget', createMetadata(overrides));
const createNamespaceFile = (...conditions) =>
  createObjectFile(
    'v1',
    'Namespace',
    { name: 'shop', deletionTimestamp: toIsoTime(0) },
    {
      spec: { finalizers: ['kubernetes'] },
      status: { conditions: conditions.map(([type, message]) => ({ type, status: 'True', message })) },
    },
  );
const createRequest = (time, verb, options = {}, object = WIDGET) =>
  createAuditEvent(time, firstReplica, verb, object, options);
const createAuditFile = (...requests) => ({
  [getAuditPath()]: [...requests.flat(), ...createBackgroundTraffic(0, 600)],
});

describe('from snapshots', () => {
  test('reports the finalizer, who set it and who deleted the object', async () => {
    const managedFields = [
      { manager: 'janitor', fieldsV1: { 'f:metadata': { 'f:finalizers': { [`v:"${CLEANUP_FINALIZER}"`]: {} } } } },
    ];
    const findings = await findStuckFindings({
      ...createWidgetFile({ managedFields }),
      ...createAuditFile(createRequest(0.2, 'delete'), createRequest(500, 'get')),
      ...createTimestampFile(600),
    });
    expect(findings).toMatchObject([
      {
        severity: 'warning',
        confidence: 'proven',
        help: expect.stringContaining('janitor'),
        facts: { finalizers: [CLEANUP_FINALIZER], stuckSeconds: 600, deletedBy: firstReplica.user, ongoing: true },
      },
    ]);
  });

  test('merges objects blocked by the same finalizer into one finding', async () => {
    const findings = await findStuckFindings({
      ...createWidgetFile(),
      ...createWidgetFile({ name: 'red' }),
      ...createWidgetFile({ name: 'green', finalizers: ['example.com/other'] }),
      ...createTimestampFile(600),
    });
    expect(findings.map(({ count }) => count).sort((a, b) => a - b)).toEqual([1, 2]);
  });

  test("a Namespace's finding includes its terminating contents and its controller's retries", async () => {
    const controller = {
      user: 'system:kube-controller-manager',
      userAgent: 'kube-controller-manager/v1.30.0 (linux/amd64) kubernetes/7c48c2b/namespace-controller',
    };
    const retries = [
      ...createSeries(20, 8, (time) => createAuditEvent(time, controller, 'get', 'namespaces shop')),
      ...createSeries(400, 0.5, (time) => createAuditEvent(time, controller, 'list', 'widgets.example.com shop/')),
    ];
    const { findings } = await analyzeGather({
      ...createNamespaceFile(),
      ...createWidgetFile(),
      ...createAuditFile(retries),
      ...createTimestampFile(600),
    });
    expect(findings).toMatchObject([
      {
        rule: 'stuck-deletion',
        count: 1,
        notes: [expect.stringContaining('tried 20 times'), expect.stringContaining('listed widgets')],
        objects: [{ name: 'shop' }, { name: 'blue' }],
        summary: expect.stringContaining(`widget/blue, which finalizer ${CLEANUP_FINALIZER} blocks`),
      },
    ]);
  });

  test("takes the blockers from a Namespace's conditions", async () => {
    const content = [
      'NamespaceContentRemaining',
      'Some resources are remaining: widgets.example.com has 2 resource instances',
    ];
    const finalizers = [
      'NamespaceFinalizersRemaining',
      `Some content in the namespace has finalizers remaining: ${CLEANUP_FINALIZER} in 2 resource instances`,
    ];
    expect(
      await findStuckFindings({ ...createNamespaceFile(content, finalizers), ...createTimestampFile(600) }),
    ).toMatchObject([
      { summary: expect.stringContaining('widgets.example.com'), facts: { finalizers: [CLEANUP_FINALIZER] } },
    ]);
    expect(
      await findStuckFindings({
        ...createNamespaceFile(['NamespaceDeletionDiscoveryFailure', 'metrics.k8s.io/v1beta1: stale']),
        ...createTimestampFile(600),
      }),
    ).toMatchObject([
      { help: expect.stringContaining('APIService'), notes: [expect.stringContaining('metrics.k8s.io')] },
    ]);
  });

  test('reports the pod that uses a claim', async () => {
    const createPodUsingClaim = (name, nodeName) =>
      createObjectFile(
        'v1',
        'Pod',
        { namespace: 'shop', name },
        { spec: { nodeName, volumes: [{ persistentVolumeClaim: { claimName: 'blue' } }] } },
      );
    const claim = createObjectFile(
      'v1',
      'PersistentVolumeClaim',
      createMetadata({ finalizers: ['kubernetes.io/pvc-protection'] }),
    );
    expect(
      await findStuckFindings({
        ...claim,
        ...createPodUsingClaim('debug', 'worker-0'),
        ...createPodUsingClaim('waiting'),
        ...createTimestampFile(600),
      }),
    ).toMatchObject([
      { summary: expect.stringContaining('while pod debug still uses it'), help: expect.stringContaining('pod debug') },
    ]);
  });

  test('detects a terminating Namespace from its phase alone', async () => {
    const file = createObjectFile('v1', 'Namespace', { name: 'shop' }, { status: { phase: 'Terminating' } });
    expect(await findStuckFindings({ ...file, ...createTimestampFile(600) })).toMatchObject([
      { severity: 'info', firstSeen: null },
    ]);
  });

  test('reports only info if the collection time is unknown', async () => {
    expect(await findStuckFindings(createWidgetFile({ creationTimestamp: toIsoTime(-900) }))).toMatchObject([
      { severity: 'info', facts: { stuckSeconds: null } },
    ]);
  });

  test.each([
    ['a recent deletion', createWidgetFile({ deletionTimestamp: toIsoTime(481) })],
    ['a finalizer without a deletion', createObjectFile('v1', 'Pod', createMetadata({ deletionTimestamp: undefined }))],
    [
      'a Pod within its grace period',
      createObjectFile('v1', 'Pod', createMetadata({ deletionTimestamp: toIsoTime(900) })),
    ],
    [
      'an object that was gone or new when collected',
      {
        ...createObjectFile('v1', 'ConfigMap', { namespace: 'shop', name: 'web-lock' }),
        ...createAuditFile(
          createRequest(0, 'delete', {}, 'configmaps shop/web-lock'),
          createRequest(500, 'get', {}, 'configmaps shop/web-lock'),
        ),
      },
    ],
  ])('reports nothing for %s', async (_, files) => {
    expect(await findStuckFindings({ ...files, ...createTimestampFile(600) })).toEqual([]);
  });
});

describe('from the audit log', () => {
  const createResponseOptions = (finalizers) => ({
    responseObject: { kind: 'Widget', metadata: createMetadata({ finalizers }) },
  });

  test('is likely if a later request finds the object', async () => {
    expect(
      await findStuckFindings(createAuditFile(createRequest(0, 'delete'), createRequest(400, 'get'))),
    ).toMatchObject([
      { confidence: 'likely', facts: { stuckSeconds: 400, finalizers: null, deletedBy: firstReplica.user } },
    ]);
  });

  test('is not ongoing when the last request is a write', async () => {
    const findings = await findStuckFindings(
      createAuditFile(createRequest(0, 'delete'), createRequest(300, 'get'), createRequest(400, 'patch')),
    );
    expect(findings).toMatchObject([{ facts: { stuckSeconds: 300, ongoing: false } }]);
  });

  test('takes the finalizer from the bodies, and detects that it was never removed', async () => {
    const deletion = createRequest(0, 'delete', createResponseOptions([CLEANUP_FINALIZER]));
    expect(await findStuckFindings(createAuditFile(deletion, createRequest(400, 'get')))).toMatchObject([
      { confidence: 'proven', facts: { finalizers: [CLEANUP_FINALIZER] } },
    ]);
    expect(await findStuckFindings(createAuditFile(deletion))).toMatchObject([
      { confidence: 'likely', facts: { stuckSeconds: 600 } },
    ]);
  });

  test.each([
    ['no later sign of life', [createRequest(0, 'delete')]],
    ['a sign of life soon after', [createRequest(0, 'delete'), createRequest(100, 'get')]],
    ['a late write that may have lifted the finalizer', [createRequest(0, 'delete'), createRequest(400, 'patch')]],
    [
      'a finalizer that is lifted',
      [
        createRequest(0, 'delete', createResponseOptions([CLEANUP_FINALIZER])),
        createRequest(3, 'patch', createResponseOptions([])),
      ],
    ],
    [
      'a slow deletion that ends',
      [createRequest(0, 'delete'), createRequest(300, 'get'), createRequest(400, 'get', { code: 404 })],
    ],
    [
      'a new object of the same name',
      [createRequest(0, 'delete'), createRequest(5, 'create'), createRequest(400, 'get')],
    ],
    ['a dry run', [createRequest(0, 'delete', { query: 'dryRun=All' }), createRequest(400, 'get')]],
    ['a dry run in the body', [createRequest(0, 'delete', { status: 'Success' }), createRequest(400, 'get')]],
    [
      'a Pod, whose grace period is unknown',
      [createRequest(0, 'delete', {}, 'pods shop/web'), createRequest(400, 'get', {}, 'pods shop/web')],
    ],
  ])('reports nothing for %s', async (_, requests) => {
    expect(await findStuckFindings(createAuditFile(requests))).toEqual([]);
  });

  test('reports nothing if a create could be in a missing file, but tolerates a gap within one file', async () => {
    const [before, after] = [
      [createRequest(0, 'delete'), ...createBackgroundTraffic(0, 30)],
      [createRequest(400, 'get')],
    ];
    expect(await findStuckFindings({ [getRotatedAuditPath()]: before, [getAuditPath()]: after })).toEqual([]);
    expect(await findStuckFindings({ [getAuditPath()]: [...before, ...after] })).toMatchObject([
      { confidence: 'likely' },
    ]);
  });
});

test.each([
  ['healthy', []],
  ['incidents-new', ['forecast-apps ledgerline-shared', 'ingest-allow-monitoring']],
  ['incidents-old', ['keyring-system ingest-default', 'signer-ingress']],
  ['incidents-bodies', ['session-platform gateway-main', 'tuning-primary']],
])('finds the expected stuck objects in the recording %s', async (name, expected) => {
  const { findings } = await analyze([`fixtures/${name}.tar.gz`], { jobs: 1, rules: ['stuck-deletion'] });
  expect(findings.map(({ objects }) => objects.map((object) => object.name).join(' ')).sort()).toEqual(expected);
});
