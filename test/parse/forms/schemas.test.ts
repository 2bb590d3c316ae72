import { describe, expect, test } from 'vitest';
import { PLAIN_EVENTS, readFile } from '../../support/read-file.ts';

const [EVENT] = PLAIN_EVENTS;
const readEvent = async (value) => (await readFile([JSON.stringify(value)])).audit[0]?.event;

describe('GKE', () => {
  const createGkeEntry = (payload, extraFields = {}) => ({
    insertId: 'id-1',
    timestamp: '2025-03-04T09:30:00.012345Z',
    protoPayload: {
      serviceName: 'k8s.io',
      methodName: 'io.k8s.core.v1.pods.create',
      resourceName: 'core/v1/namespaces/shop/pods/web-0',
      ...payload,
    },
    ...extraFields,
  });

  test.each([
    [
      'create',
      'core/v1/namespaces/shop/pods/web-0',
      '/api/v1/namespaces/shop/pods',
      { namespace: 'shop', resource: 'pods', name: 'web-0' },
    ],
    [
      'patch',
      'apps/v1/namespaces/shop/deployments/web/status',
      '/apis/apps/v1/namespaces/shop/deployments/web/status',
      { apiGroup: 'apps', namespace: 'shop', resource: 'deployments', name: 'web', subresource: 'status' },
    ],
    [
      'update',
      'core/v1/namespaces/shop/finalize',
      '/api/v1/namespaces/shop/finalize',
      { resource: 'namespaces', name: 'shop', subresource: 'finalize' },
    ],
    ['list', 'core/v1/nodes', '/api/v1/nodes', { resource: 'nodes' }],
  ])('%s %s', async (verb, resourceName, requestURI, objectRef) => {
    const event = await readEvent(createGkeEntry({ methodName: `io.k8s.any.v1.things.${verb}`, resourceName }));
    expect(event).toMatchObject({ auditID: 'id-1', verb, requestURI });
    expect(event.objectRef).toEqual({ apiVersion: 'v1', ...objectRef });
  });

  test.each([
    [{}, { code: 201 }],
    [{ status: { code: '10' } }, { code: 409, reason: 'AlreadyExists' }],
    [
      { status: { code: 10 }, methodName: 'io.k8s.core.v1.pods.update' },
      { code: 409, reason: 'Conflict' },
    ],
    [{ status: { code: 5 } }, { code: 404, reason: 'NotFound' }],
    [{ status: { code: 10, message: 'pods "web-0" already exists' } }, { code: 409, reason: 'AlreadyExists' }],
    [{ status: { code: 6, message: 'Operation cannot be fulfilled on pods' } }, { code: 409, reason: 'Conflict' }],
    [{ status: { code: 3, message: 'Pod "web-0" is invalid: spec' } }, { code: 422, reason: 'Invalid' }],
    [
      { status: { code: 2 }, response: { kind: 'Status', code: 410, reason: 'Gone' } },
      { code: 410, reason: 'Gone' },
    ],
  ])('status %j', async (payload, status) => {
    expect((await readEvent(createGkeEntry(payload))).responseStatus).toMatchObject(status);
  });

  test('marks a dry run, and strips the @type field from bodies', async () => {
    const request = { '@type': 'core.k8s.io/v1.Pod', kind: 'Pod' };
    const event = await readEvent(createGkeEntry({ request }, { labels: { 'command.gke.io/dryRun': 'All' } }));
    expect(event.requestURI).toMatch(/\?dryRun=All$/);
    expect(event.requestObject).toEqual({ kind: 'Pod' });
  });

  test('ignores an operation on the cluster itself', async () => {
    const payload = {
      serviceName: 'container.googleapis.com',
      methodName: 'google.container.v1.ClusterManager.CreateCluster',
    };
    expect(await readEvent(createGkeEntry(payload, { resource: { type: 'gke_cluster' } }))).toBeUndefined();
  });
});

describe('the AKS table', () => {
  const row = { AuditId: 'id-1', Verb: 'get', RequestReceivedTime: '2025-03-04T09:30:00.0123450Z' };

  test('parses nested columns as objects or JSON, and ignores a placeholder body', async () => {
    const nestedColumns = {
      User: { username: 'admin' },
      ResponseStatus: '{"code":200}',
      RequestObject: 'skipped-too-big-size-object',
    };
    const event = await readEvent({ ...row, ...nestedColumns });
    expect(event).toMatchObject({
      user: { username: 'admin' },
      responseStatus: { code: 200 },
      requestObject: undefined,
    });
  });

  test('parses the CSV export', async () => {
    const lines = [
      'AuditId,Verb,"RequestReceivedTime [UTC]",User',
      `id-1,get,${row.RequestReceivedTime},"{""username"":""admin""}"`,
    ];
    const [{ event }] = (await readFile(lines)).audit;
    expect(event).toMatchObject({ user: { username: 'admin' }, requestReceivedTimestamp: row.RequestReceivedTime });
  });
});

describe('legacy text', () => {
  const line = String.raw`2025-03-04T09:30:00.012345678Z AUDIT: id="id-1" stage="ResponseComplete" ip="192.0.2.7" method="delete" user="admin" groups="\"a\",\"b\"" as="<self>" asgroups="<lookup>" user-agent="x=\"y\"" namespace="shop" uri="/api/v1/namespaces/shop/pods/web-0" response="404"`;

  test.each(['', '2025-03-04T09:30:05.000000000Z stdout F '])('parses a line with the prefix %j', async (prefix) => {
    expect((await readFile([prefix + line])).audit[0].event).toMatchObject({
      auditID: 'id-1',
      verb: 'delete',
      requestURI: '/api/v1/namespaces/shop/pods/web-0',
      user: { username: 'admin', groups: ['a', 'b'] },
      impersonatedUser: undefined,
      userAgent: 'x="y"',
      responseStatus: { code: 404 },
      requestReceivedTimestamp: expect.stringContaining('09:30:00.012345'),
    });
  });

  test('a deferred response has no status', async () => {
    expect((await readFile([line.replace('"404"', '"<deferred>"')])).audit[0].event.responseStatus).toBeUndefined();
  });

  test('reports a truncated line', async () => {
    expect(await readFile([line.slice(0, -3)])).toMatchObject({ ids: [], problems: [{ line: 1 }] });
  });
});

describe('events that a pipeline has rewritten', () => {
  test("restores the dots in Elastic's annotation keys", async () => {
    const annotations = {
      'authorization_k8s_io/decision': 'allow',
      'mutation_webhook_admission_k8s_io/round_0_index_1': '{}',
    };
    expect((await readEvent({ ...EVENT, annotations })).annotations).toEqual({
      'authorization.k8s.io/decision': 'allow',
      'mutation.webhook.admission.k8s.io/round_0_index_1': '{}',
    });
  });

  test('restores the audit level that OpenShift Logging moved', async () => {
    expect((await readEvent({ ...EVENT, level: 'default', k8s_audit_level: 'Request' })).level).toBe('Request');
  });

  test('converts a status code stored as a string to a number', async () => {
    expect((await readEvent({ ...EVENT, responseStatus: { code: '409' } })).responseStatus).toEqual({ code: 409 });
  });

  test('unflattens dotted column names', async () => {
    const lines = ['auditID,verb,user.username,objectRef.resource,responseStatus.code', 'id-1,get,admin,pods,404'];
    const [{ event }] = (await readFile(lines)).audit;
    expect(event).toMatchObject({
      user: { username: 'admin' },
      objectRef: { resource: 'pods' },
      responseStatus: { code: 404 },
    });
  });

  test('forwards an event without a verb, for the decoder to report', async () => {
    expect(await readEvent({ ...EVENT, verb: undefined })).toMatchObject({ auditID: EVENT.auditID });
  });
});

test.each([0, 2])('parses the AKS table as columns and rows, indented by %i', async (indent) => {
  const columns = ['AuditId', 'Verb', 'User'].map((name) => ({ name, type: 'string' }));
  const rows = [
    ['id-1', 'get', '{"username":"a"}'],
    ['id-2', 'list', { username: 'b' }],
  ];
  const { audit } = await readFile([JSON.stringify({ tables: [{ columns, rows }] }, null, indent)]);
  expect(audit.map(({ event }) => `${event.auditID} ${event.user.username}`)).toEqual(['id-1 a', 'id-2 b']);
});
