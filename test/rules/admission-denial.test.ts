import { describe, expect, it } from 'vitest';
import { createEventList, EVENTS_PATH, findAuditFindings } from '../support/failures.ts';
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

const RULE = 'admission-denial';
const controller = { user: 'system:serviceaccount:kube-system:replicaset-controller' };
const QUOTA_MESSAGE =
  'pods "web-7c9d5b6f8-x2k4q" is forbidden: exceeded quota: compute, requested: cpu=1, used: cpu=4, limited: cpu=4';
const createDenial = (time, message?, options = {}, namespace = 'shop') =>
  createAuditEvent(time, controller, 'create', `pods ${namespace}/`, { code: 403, message, ...options });
const createDenialLoop = (message?, options = {}) =>
  createSeries(10, 15, (time) => createDenial(time, message, options));
const failedCreate = createEventList({
  about: 'ReplicaSet shop/web',
  reason: 'FailedCreate',
  message: `Error creating: ${QUOTA_MESSAGE}`,
  reporter: 'replicaset-controller',
  from: 0,
  to: 135,
  count: 10,
});

describe('admission-denial', () => {
  it.each([
    ['quota', 403, QUOTA_MESSAGE],
    ['pod-security', 403, 'pods "web-x2k4q" is forbidden: violates PodSecurity "restricted:latest": privileged'],
    [
      'scc',
      403,
      'pods "web-" is forbidden: unable to validate against any security context constraint: [provider "anyuid": Forbidden]',
    ],
    ['webhook check.example.com', 400, 'admission webhook "check.example.com" denied the request: no owner label'],
    [
      'policy owners',
      422,
      `pods "web" is forbidden: ValidatingAdmissionPolicy 'owners' with binding 'all' denied request: no owner label`,
    ],
  ])('identifies %s, and no other rule reports it', async (deniedBy, code, message) => {
    const { findings } = await analyzeGather({ [getAuditPath()]: createDenialLoop(message, { code }) });
    expect(findings).toMatchObject([
      { rule: RULE, severity: 'warning', confidence: 'proven', count: 10, facts: { deniedBy } },
    ]);
    expect(message).toContain(findings[0].facts.message);
  });

  it('detects denials from an Event alone', async () => {
    const [finding] = await getRuleFindings(RULE, { [EVENTS_PATH]: failedCreate });
    expect(finding).toMatchObject({ count: 10, objects: [{ resource: 'pods', namespace: 'shop', name: '' }] });
    expect(finding.summary).toContain("a ResourceQuota rejected replicaset-controller's writes to pods 10 times");
  });

  it('is only likely if the server logs no message, unless an Event provides it', async () => {
    expect(await findAuditFindings(RULE, createDenialLoop())).toMatchObject([
      { confidence: 'likely', facts: { deniedBy: null, message: null } },
    ]);
    expect(await findAuditFindings(RULE, createDenialLoop(), { [EVENTS_PATH]: failedCreate })).toMatchObject([
      { count: 10, facts: { deniedBy: 'quota' } },
    ]);
  });

  it("detects a webhook's denial from a pod log alone", async () => {
    const lines = createSeries(10, 15, (time) =>
      formatKlogLine(time, 'E', 'sync failed: admission webhook "check.example.com" denied the request: no'),
    );
    expect(await getRuleFindings(RULE, { [getLogPath(createWorkload('deployer'))]: lines })).toMatchObject([
      { count: 10, facts: { message: 'no' } },
    ]);
  });

  it.each([
    ['a start-up', createSeries(15, 2, (time) => createDenial(time, QUOTA_MESSAGE))],
    [
      'a few refusals in each new namespace',
      createSeries(30, 15, (time, index) => createDenial(time, QUOTA_MESSAGE, {}, `team-${index}`)),
    ],
    [
      'a terminating namespace',
      createDenialLoop(
        'pods "web-" is forbidden: unable to create new content in namespace shop because it is being terminated',
      ),
    ],
    [
      'a terminating namespace on an old server',
      [createAuditEvent(-1, { user: 'admin@example.com' }, 'delete', 'namespaces shop'), ...createDenialLoop()],
    ],
    [
      'a namespace that was deleted before the log begins',
      [
        createAuditEvent(5, createWorkload('namespace-controller', 'kube-system'), 'deletecollection', 'pods shop/'),
        ...createDenialLoop(),
      ],
    ],
    ['malformed requests on an old server', createDenialLoop(undefined, { code: 400, reason: 'BadRequest' })],
    ['dry runs', createDenialLoop(QUOTA_MESSAGE, { query: 'dryRun=All' })],
    ['RBAC', createDenialLoop(undefined, { annotations: { 'authorization.k8s.io/decision': 'forbid' } })],
  ])('reports nothing for %s', async (_, events) => {
    expect(await findAuditFindings(RULE, events)).toEqual([]);
  });

  it("recognizes a webhook's denial on an old server by a 400 without a reason", async () => {
    expect(await findAuditFindings(RULE, createDenialLoop(undefined, { code: 400 }))).toMatchObject([
      { count: 10, confidence: 'likely' },
    ]);
  });

  it('reports a burst of retries that recurs every minute', async () => {
    const bursts = createSeries(4, 60, (from) =>
      createSeries(5, 0.1, (time) => createDenial(time, QUOTA_MESSAGE), from),
    );
    expect(await findAuditFindings(RULE, bursts)).toMatchObject([{ count: 20 }]);
  });

  it("does not attribute the apiserver's log of all denials to one client", async () => {
    const line =
      'rejected by webhook "w": &errors.StatusError{Message:"admission webhook \\"w\\" denied the request: no"}';
    const lines = createSeries(10, 15, (time) => formatKlogLine(time, 'W', line));
    expect(await getRuleFindings(RULE, { [getLogPath(createWorkload('kube-apiserver'))]: lines })).toEqual([]);
  });

  it('treats any 403 after authorization as a denial, regardless of its message', async () => {
    expect(await findAuditFindings(RULE, createDenialLoop('computer says no'))).toMatchObject([
      { confidence: 'proven', facts: { deniedBy: null, message: 'computer says no' } },
    ]);
  });

  it("merges the controller manager's logs across nodes, and extracts the namespace", async () => {
    const createManagerPod = (node) => ({
      namespace: 'kube-system',
      pod: `kube-controller-manager-${node}`,
      container: 'manager',
    });
    const lines = (from) =>
      createSeries(
        6,
        15,
        (time) => formatKlogLine(time, 'E', `sync "shop/web-7c9d5b6f8" failed with ${QUOTA_MESSAGE}`),
        from,
      );
    const findings = await getRuleFindings(RULE, {
      [getLogPath(createManagerPod('a'))]: lines(0),
      [getLogPath(createManagerPod('b'))]: lines(90),
    });
    expect(findings).toMatchObject([{ count: 12, objects: [{ namespace: 'shop', name: '' }] }]);
  });

  it('is the cause of the Deployment that quotes it, but not of one with a same-named quota in another namespace', async () => {
    const createDeploymentFile = (namespace, message) => ({
      [`namespaces/${namespace}/apps/deployments.yaml`]: JSON.stringify({
        apiVersion: 'apps/v1',
        kind: 'Deployment',
        metadata: { namespace, name: 'web' },
        status: {
          conditions: [
            {
              type: 'ReplicaFailure',
              status: 'True',
              reason: 'FailedCreate',
              message,
              lastTransitionTime: toIsoTime(0),
            },
          ],
        },
      }),
    });
    const { findings } = await analyzeGather({
      [getAuditPath()]: createSeries(60, 15, (time) => createDenial(time, QUOTA_MESSAGE)),
      ...createDeploymentFile('shop', QUOTA_MESSAGE.replace('x2k4q', 'bbbbb')),
      ...createDeploymentFile('mail', QUOTA_MESSAGE.replace('7c9d5b6f8', '5d8f7c6b9')),
    });
    const cause = findings.find(({ rule }) => rule === RULE);
    const symptoms = findings.filter(({ causedBy }) => causedBy === cause.id);
    expect(symptoms.flatMap(({ objects }) => objects)).toMatchObject([{ resource: 'deployments', namespace: 'shop' }]);
  });
});

it('reports two unrecognized checks as two findings', async () => {
  const createDenial = (reason) =>
    createSeries(12, 30, (time, index) =>
      createAuditEvent(time + reason.length / 100, createWorkload('spawner'), 'create', 'pods shop/', {
        code: 403,
        message: `pods "web-${index}" is forbidden: ${reason}`,
      }),
    );
  const reasons = ['no PriorityClass with name gold was found', 'pod rejected: RuntimeClass "sandbox" not found'];
  const findings = await findAuditFindings('admission-denial', reasons.flatMap(createDenial));
  expect(new Set(findings.map(({ facts }) => facts.message))).toEqual(new Set(reasons));
});
