import { describe, expect, test } from 'vitest';
import { runInquest } from '../support/cli.ts';
import { createObjectFile } from '../support/elections.ts';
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
  writeGather,
} from '../support/gather.ts';

const [installer, netctl] = [createWorkload('installer'), createWorkload('netctl')];
const SERVICE = 'services shop/web';
const BEING_DELETED = 'object is being deleted: services "web" already exists';

const createDelete = (time, object = SERVICE, options = {}) =>
  createAuditEvent(time, installer, 'delete', object, options);
const createRejectedCreate = (time, object = SERVICE, options = {}) =>
  createAuditEvent(time, installer, 'create', object, { code: 409, ...options });
const createSuccessfulCreate = (time, actor = installer) => createAuditEvent(time, actor, 'create', SERVICE);
const laterEvent = createAuditEvent(600, netctl, 'get', 'nodes master-0');
const findRaceFindings = (events, files = {}) =>
  getRuleFindings('delete-recreate-race', { [getAuditPath()]: [...events, laterEvent], ...files });
const findLogFindings = (lines, files = {}) =>
  getRuleFindings('delete-recreate-race', { [getLogPath(installer)]: lines, ...files });

describe('from the audit log', () => {
  test('reports a create that is never retried as an error, and identifies who blocked the deletion', async () => {
    const [finding, ...others] = await findRaceFindings([
      createDelete(0),
      createRejectedCreate(0.012),
      createAuditEvent(0.2, netctl, 'patch', SERVICE),
    ]);
    expect(others).toEqual([]);
    expect(finding).toMatchObject({
      severity: 'error',
      confidence: 'likely',
      count: 1,
      facts: { gapMs: 2, recovered: false, heldBy: netctl.user, ongoing: false },
    });
    expect(finding.notes).toContain('no create succeeded in the 10 min until the end of the audit log');
  });

  test('counts every rejection up to the successful create', async () => {
    const findings = await findRaceFindings([
      createDelete(0),
      ...createSeries(4, 30, (time) => createRejectedCreate(time), 1),
      createSuccessfulCreate(120),
      createRejectedCreate(130),
    ]);
    expect(findings).toMatchObject([{ severity: 'warning', count: 4, facts: { recovered: true, heldBy: null } }]);
  });

  test('reports only info when a built-in controller recovers', async () => {
    const controller = { user: 'system:serviceaccount:kube-system:statefulset-controller' };
    const createPodRequest = (time, code) => createAuditEvent(time, controller, 'create', 'pods shop/db-0', { code });
    expect(
      await findRaceFindings([createDelete(0, 'pods shop/db-0'), createPodRequest(1, 409), createPodRequest(9, 201)]),
    ).toMatchObject([{ severity: 'info' }]);
  });

  test('is proven by the message, even without the delete', async () => {
    const findings = await findRaceFindings([createRejectedCreate(0, SERVICE, { message: BEING_DELETED })]);
    expect(findings).toMatchObject([{ confidence: 'proven', facts: { gapMs: null } }]);
  });

  test('infers an unlogged create from a get that finds the object again', async () => {
    const gets = [
      createAuditEvent(5, netctl, 'get', SERVICE, { code: 404 }),
      createAuditEvent(90, netctl, 'get', SERVICE),
    ];
    expect(await findRaceFindings([createDelete(0), createRejectedCreate(1), ...gets])).toMatchObject([
      { facts: { recovered: true } },
    ]);
  });

  test('ignores a Success status on a Service delete', async () => {
    expect(
      await findRaceFindings([createDelete(0, SERVICE, { status: 'Success' }), createRejectedCreate(1)]),
    ).toHaveLength(1);
  });

  test("merges one client's races on several objects into one finding", async () => {
    const events = createSeries(3, 5, (time) => [
      createDelete(time, `${SERVICE}-${time}`),
      createRejectedCreate(time + 1, `${SERVICE}-${time}`),
    ]);
    const findings = await findRaceFindings(events);
    expect(findings.map(({ objects, count }) => [objects.length, count])).toEqual([[3, 3]]);
  });

  test('the last race on an object determines the severity', async () => {
    const findings = await findRaceFindings([
      createDelete(0),
      createRejectedCreate(1),
      createSuccessfulCreate(2),
      createDelete(100),
      createRejectedCreate(101),
    ]);
    expect(findings).toMatchObject([{ severity: 'error', count: 2 }]);
  });

  test("reports each client's race as a separate finding", async () => {
    const events = createSeries(120, 1, (time) => [
      createAuditEvent(time, createWorkload(`op${time}`), 'delete', `${SERVICE}-${time}`),
      createAuditEvent(time + 0.5, createWorkload(`op${time}`), 'create', `${SERVICE}-${time}`, { code: 409 }),
    ]);
    const findings = await findRaceFindings(events);
    expect([findings.length, findings.flatMap(({ objects }) => objects).length]).toEqual([120, 120]);
  });

  test.each([
    ['create-if-missing', createSeries(5, 10, (time) => createRejectedCreate(time))],
    ['a failed delete', [createDelete(0, SERVICE, { code: 403 }), createRejectedCreate(1)]],
    ['a dry-run delete', [createDelete(0, SERVICE, { query: 'dryRun=All' }), createRejectedCreate(1)]],
    [
      'a dry run in the body',
      [createDelete(0, 'configmaps shop/a', { status: 'Success' }), createRejectedCreate(1, 'configmaps shop/a')],
    ],
    ['a dry-run create', [createDelete(0), createRejectedCreate(1, SERVICE, { query: 'dryRun=All' })]],
    ['another namespace', [createDelete(0), createRejectedCreate(1, 'services other/web')]],
    [
      'another group',
      [createDelete(0, 'things.a.example.com shop/a'), createRejectedCreate(1, 'things.b.example.com shop/a')],
    ],
    ['a rejection after the window', [createDelete(0), createRejectedCreate(61)]],
    ['a creation in between', [createDelete(0), createSuccessfulCreate(1), createRejectedCreate(2)]],
    [
      'an apply in between',
      [createDelete(0), createAuditEvent(1, netctl, 'patch', SERVICE, { code: 201 }), createRejectedCreate(2)],
    ],
    [
      'a creation that overtook the rejection',
      [createDelete(0), createRejectedCreate(1), createSuccessfulCreate(1.001, netctl)],
    ],
    ['a Conflict', [createDelete(0), createRejectedCreate(1, SERVICE, { reason: 'Conflict' })]],
  ])('reports nothing for %s', async (_name, events) => {
    expect(await findRaceFindings(events)).toEqual([]);
  });
});

describe('across two apiservers, one of them 100 ms behind', () => {
  const createLaggingAuditLog = (events) => ({
    [getAuditPath('master-1')]: [...events, { ...laterEvent, auditID: 'other' }],
  });

  test('orders a "being deleted" rejection after the delete', async () => {
    const events = [
      createRejectedCreate(-0.088, SERVICE, { message: BEING_DELETED }),
      createAuditEvent(-0.05, netctl, 'patch', SERVICE),
    ];
    const [finding] = await findRaceFindings([createDelete(0)], createLaggingAuditLog(events));
    expect(finding).toMatchObject({ severity: 'error', facts: { gapMs: null, heldBy: netctl.user } });
    expect(finding.summary).toContain('after its own delete, while');
  });

  test('orders a successful create after that rejection', async () => {
    const findings = await findRaceFindings(
      [createDelete(0), createRejectedCreate(1, SERVICE, { message: BEING_DELETED })],
      createLaggingAuditLog([createSuccessfulCreate(0.95)]),
    );
    expect(findings).toMatchObject([{ facts: { recovered: true } }]);
  });
});

describe('a write that succeeds on the old object', () => {
  const createApply = (time, actor = installer) =>
    createAuditEvent(time, actor, 'patch', SERVICE, { query: 'fieldManager=installer&force=true' });
  const releasingWrite = createAuditEvent(2, netctl, 'patch', SERVICE);
  const notFoundRead = createAuditEvent(9, netctl, 'get', SERVICE, { code: 404 });

  test('is reported as lost when the object is removed', async () => {
    expect(await findRaceFindings([createDelete(0), createApply(1), releasingWrite, notFoundRead])).toMatchObject([
      { severity: 'error', facts: { recovered: false, heldBy: netctl.user } },
    ]);
  });

  test('is reported as info when it may have removed a finalizer', async () => {
    const events = [createDelete(0), createAuditEvent(1, installer, 'update', SERVICE), releasingWrite, notFoundRead];
    expect(await findRaceFindings(events)).toMatchObject([{ severity: 'info' }]);
  });

  test.each([
    ['the write that let it go', [createDelete(0), createApply(1), notFoundRead]],
    [
      "another controller's apply",
      [createDelete(0), createApply(1, createWorkload('other')), releasingWrite, notFoundRead],
    ],
    [
      'an object that came back',
      [createDelete(0), createApply(1), releasingWrite, notFoundRead, createSuccessfulCreate(20)],
    ],
  ])('reports nothing for %s', async (_name, events) => {
    expect(await findRaceFindings(events)).toEqual([]);
  });
});

describe('a stuck deletion', () => {
  const getCauseRules = async (events, deletedAt) => {
    const metadata = {
      namespace: 'shop',
      name: 'web',
      deletionTimestamp: toIsoTime(deletedAt),
      finalizers: ['example.com/hold'],
    };
    const { findings } = await analyzeGather({
      [getAuditPath()]: [...events, laterEvent],
      ...createObjectFile('v1', 'Service', metadata),
    });
    const getRule = (cause) => findings.find(({ id }) => id === cause)?.rule ?? null;
    return findings.filter(({ rule }) => rule === 'delete-recreate-race').map(({ causedBy }) => getRule(causedBy));
  };

  test('is the cause of a race with the same object, but not of a race with an earlier one', async () => {
    expect(await getCauseRules([createDelete(0), createRejectedCreate(1)], 0)).toEqual(['stuck-deletion']);
    expect(
      await getCauseRules([createDelete(0), createRejectedCreate(1), createSuccessfulCreate(2), createDelete(3)], 3),
    ).toEqual([null]);
  });
});

describe('from logs', () => {
  const createErrorLine = (time, prefix = 'could not create service') =>
    formatKlogLine(time, 'E', `${prefix}: ${BEING_DELETED}`);

  test('counts a failure that is logged twice once, and does not guess the namespace', async () => {
    const findings = await findLogFindings([
      createErrorLine(1),
      createErrorLine(1.001, 'sync failed'),
      createErrorLine(5),
    ]);
    expect(findings).toMatchObject([
      {
        severity: 'error',
        confidence: 'proven',
        count: 2,
        objects: [{ resource: 'services', namespace: null, name: 'web' }],
      },
    ]);
  });

  test("takes the namespace and the recovery from the pod's own log lines", async () => {
    const lines = [
      formatKlogLine(0, 'I', 'Deleting Service shop/web'),
      createErrorLine(1),
      formatKlogLine(4, 'I', 'Created Service shop/web'),
    ];
    expect(await findLogFindings(lines)).toMatchObject([{ severity: 'warning', objects: [{ namespace: 'shop' }] }]);
  });

  test('does not treat an announced retry as a recovery', async () => {
    const lines = [
      formatKlogLine(0, 'I', 'Deleting Service shop/web'),
      createErrorLine(1),
      formatKlogLine(4, 'I', 'Creating Service shop/web'),
    ];
    expect(await findLogFindings(lines)).toMatchObject([{ severity: 'error' }]);
  });

  test.each([
    [30, true],
    [-300, false],
  ])('a collected object that was created at %d s shows recovery: %s', async (time, recovered) => {
    const service = {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { name: 'web', namespace: 'shop', creationTimestamp: toIsoTime(time) },
    };
    const files = { 'namespaces/shop/core/services.yaml': JSON.stringify({ kind: 'List', items: [service] }) };
    expect(await findLogFindings([createErrorLine(1)], files)).toMatchObject([{ facts: { recovered } }]);
  });

  test("infers a Namespace's recreation from an object created in it", async () => {
    const line = formatKlogLine(1, 'E', 'object is being deleted: namespaces "stage" already exists');
    const content = createObjectFile('v1', 'ConfigMap', {
      namespace: 'stage',
      name: 'a',
      creationTimestamp: toIsoTime(20),
    });
    expect(await findLogFindings([line], content)).toMatchObject([{ severity: 'warning', facts: { recovered: true } }]);
  });

  test('ignores a plain "already exists" error', async () => {
    const lines = [
      formatKlogLine(0, 'I', 'Deleting Service shop/web'),
      formatKlogLine(1, 'E', 'create: services "web" already exists'),
    ];
    expect(await findLogFindings(lines)).toEqual([]);
  });

  test('merges an audit log and a pod log into one finding, counted from the audit log and proven by the log line', async () => {
    const findings = await findRaceFindings([createDelete(0), createRejectedCreate(1), createRejectedCreate(2)], {
      [getLogPath(installer)]: [createErrorLine(1.02)],
    });
    expect(findings).toMatchObject([{ confidence: 'proven', count: 2 }]);
    expect(findings[0].evidence.map(({ kind }) => kind)).toContain('log');
  });
});

test('shows a failed install that quotes the rejection as its symptom', async () => {
  const reference =
    'Kind:"ClusterServiceVersion", Namespace:"shop", Name:"web.v2", UID:"", APIVersion:"operators.coreos.com/v1alpha1", ResourceVersion:"7", FieldPath:""';
  const line = `Event(v1.ObjectReference{${reference}}): type: 'Warning' reason: 'InstallComponentFailed' install strategy failed: ${BEING_DELETED}`;
  const paste = [
    createDelete(0),
    createRejectedCreate(0.012),
    createAuditEvent(0.1, netctl, 'patch', SERVICE),
    formatKlogLine(0.2, 'I', line, 'event.go:282'),
  ];
  const { stdout } = await runInquest([`${writeGather({ 'paste.txt': paste })}/paste.txt`]);
  expect(stdout).toMatch(/netctl[^]*ClusterServiceVersion web.v2 failed to install/);
});
