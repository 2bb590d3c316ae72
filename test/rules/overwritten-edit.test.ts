import { expect, test } from 'vitest';
import { createEventList, EVENTS_PATH } from '../support/failures.ts';
import {
  createAuditEvent,
  createWorkload,
  formatKlogLine,
  getAuditPath,
  getLogPath,
  getRuleFindings,
  toIsoTime,
} from '../support/gather.ts';

const admin = { user: 'admin@example.com', userAgent: 'kubectl/v1.34.0' };
const operator = createWorkload('operator');
const ROLE = 'roles.rbac.authorization.k8s.io shop/reader';

const createEdit = (options = {}, actor = admin, object = ROLE) => createAuditEvent(0, actor, 'patch', object, options);
const createOverwrite = (time = 1, options = {}, actor = operator, object = ROLE) =>
  createAuditEvent(time, actor, 'update', object, options);
const findOverwrites = (events, files = {}) =>
  getRuleFindings('overwritten-edit', { [getAuditPath()]: events, ...files });
const createResponseOptions = (spec) => ({ responseObject: { kind: 'Role', metadata: {}, spec } });
const initialCreate = createAuditEvent(-99, operator, 'create', ROLE, createResponseOptions({ a: 1, b: 1 }));

test('reports the editor and the controller', async () => {
  expect(await findOverwrites([createEdit(), createOverwrite()])).toMatchObject([
    {
      severity: 'info',
      confidence: 'likely',
      facts: { editor: admin.user, controller: operator.user, eventRecorded: null },
    },
  ]);
});

test('is proven by the bodies', async () => {
  const findings = await findOverwrites([
    initialCreate,
    createEdit(createResponseOptions({ a: 2, b: 1 })),
    createOverwrite(1, createResponseOptions({ a: 1, b: 1 })),
  ]);
  expect(findings).toMatchObject([{ confidence: 'proven', summary: expect.stringContaining('overwrote spec.a') }]);
});

test.each([
  ['Overwritten Role reader', 1, true],
  ['Overwritten Role reader-two', 1, false],
  ['Overwritten Role reader', -500, false],
])('the Event "%s" at %d s records it: %s', async (message, time, eventRecorded) => {
  const event = {
    kind: 'Event',
    apiVersion: 'v1',
    metadata: { name: 'main.1', namespace: 'shop' },
    involvedObject: { kind: 'Store', name: 'main', namespace: 'shop' },
    reason: 'Overwritten',
    message,
    firstTimestamp: toIsoTime(time),
    lastTimestamp: toIsoTime(time),
  };
  const files = { 'namespaces/shop/core/events.yaml': JSON.stringify({ kind: 'EventList', items: [event] }) };
  expect(await findOverwrites([createEdit(), createOverwrite()], files)).toMatchObject([{ facts: { eventRecorded } }]);
});

test('notes a concurrent failed reconcile, from the audit log or the pod log', async () => {
  const conflict = createOverwrite(1.1, { code: 409, subresource: 'status' }, operator, 'stores.example.com shop/main');
  const line = formatKlogLine(
    1.2,
    'E',
    'Operation cannot be fulfilled on stores.example.com "main": the object has been modified',
  );
  const [auditFinding] = await findOverwrites([createEdit(), createOverwrite(), conflict]);
  const [logFinding] = await findOverwrites([createEdit(), createOverwrite()], { [getLogPath(operator)]: [line] });
  expect(auditFinding.notes.join()).toContain('its update of store/main in shop (status) got 409 Conflict');
  expect(logFinding.notes.join()).toContain('failed at that time');
  expect(logFinding.evidence.map(({ text }) => text).join()).toContain('Operation cannot be fulfilled');
});

const DEPLOYMENT = 'deployments.apps shop/web';
const deploymentController = { user: 'system:serviceaccount:kube-system:deployment-controller' };

test.each([undefined, 'scale'])("reports a user's scale that an operator reverts (through %s)", async (subresource) => {
  const events = [
    createEdit({ subresource: 'scale' }, admin, DEPLOYMENT),
    createOverwrite(1, { subresource }, operator, DEPLOYMENT),
  ];
  const scalingEvent = {
    about: 'Deployment shop/web',
    reason: 'ScalingReplicaSet',
    message: 'Scaled down replica set web-1 to 1',
    from: 1,
    type: 'Normal',
  };
  expect(await findOverwrites(events, { [EVENTS_PATH]: createEventList(scalingEvent) })).toMatchObject([
    { summary: expect.stringContaining('scaled it, and operator overwrote it'), facts: { eventRecorded: false } },
  ]);
});

test.each([
  ['a status update', [createEdit(), createOverwrite(1, { subresource: 'status' })]],
  ['a write after the window', [createEdit(), createOverwrite(61)]],
  ['a write before the edit', [createOverwrite(-1), createEdit()]],
  ['a failed edit', [createEdit({ code: 403 }), createOverwrite()]],
  ['a dry run', [createEdit({ query: 'dryRun=All' }), createOverwrite()]],
  ['two controllers', [createEdit({}, createWorkload('other')), createOverwrite()]],
  ['two people', [createEdit(), createOverwrite(1, {}, { user: 'dev@example.com' })]],
  [
    "an installer with the admin's certificate",
    [createEdit({}, { user: 'system:admin', userAgent: 'installer/v0.0.0' }), createOverwrite()],
  ],
  ['a rollout', [createEdit({}, admin, DEPLOYMENT), createOverwrite(1, {}, deploymentController, DEPLOYMENT)]],
  [
    'a scale after an edit',
    [createEdit({}, admin, DEPLOYMENT), createOverwrite(1, { subresource: 'scale' }, operator, DEPLOYMENT)],
  ],
  [
    'the rollout of a scale',
    [createEdit({ subresource: 'scale' }, admin, DEPLOYMENT), createOverwrite(1, {}, deploymentController, DEPLOYMENT)],
  ],
  [
    'other fields',
    [
      initialCreate,
      createEdit(createResponseOptions({ a: 2, b: 1 })),
      createOverwrite(1, createResponseOptions({ a: 2, b: 2 })),
    ],
  ],
  [
    'a no-op',
    [createEdit(), createOverwrite(1, { resourceVersion: '7' }), createOverwrite(70, { resourceVersion: '7' })],
  ],
])('reports nothing for %s', async (_name, events) => {
  expect(await findOverwrites(events)).toEqual([]);
});
