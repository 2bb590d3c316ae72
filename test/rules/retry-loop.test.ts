import { describe, expect, it } from 'vitest';
import { findAuditFindings } from '../support/failures.ts';
import {
  createAuditEvent,
  createSeries,
  createWorkload,
  formatKlogLine,
  getLogPath,
  getRuleFindings,
} from '../support/gather.ts';

const RULE = 'retry-loop';
const agent = createWorkload('agent');
const admin = { user: 'admin@example.com' };
const apiserver = { namespace: 'kube-system', pod: 'kube-apiserver-master-0', container: 'kube-apiserver' };
const WIDGETS = 'widgets.example.com shop/';
const createRequestLoop = (verb, object, options, actor = agent) =>
  createSeries(12, 30, (time) => createAuditEvent(time, actor, verb, object, options));
/** Returns `event` as the apiserver logs it when it rejects the token. */
const toUnauthenticated = (event) => ({ ...event, user: {}, annotations: {} });
const rejectedTokens = createRequestLoop('get', 'configmaps shop/settings', { code: 401, reason: 'Unauthorized' }).map(
  toUnauthenticated,
);
const EVICTION = { subresource: 'eviction' };
const rejectedEvictions = createRequestLoop('create', 'pods shop/web-0', { ...EVICTION, code: 429 });

describe('retry-loop', () => {
  it('counts a rejected token once, and reports its client, the reason and who deleted its account', async () => {
    const authError =
      '"Unable to authenticate the request" err="[invalid bearer token, serviceaccounts \\"agent\\" not found]"';
    const findings = await findAuditFindings(
      RULE,
      [createAuditEvent(-5, admin, 'delete', 'serviceaccounts shop/agent'), ...rejectedTokens],
      {
        [getLogPath(apiserver)]: createSeries(12, 30, (time) => formatKlogLine(time, 'E', authError)),
        [getLogPath(agent)]: createSeries(12, 30, (time) =>
          formatKlogLine(time + 0.02, 'E', 'cannot read the settings: Unauthorized'),
        ),
      },
    );
    expect(findings).toMatchObject([
      { severity: 'warning', count: 12, actors: [{ pod: agent.pod }], facts: { code: 401 } },
    ]);
    expect(findings[0].notes.slice(0, 2)).toEqual([
      'the apiserver logged: invalid bearer token, serviceaccounts "agent" not found',
      'admin@example.com deleted serviceaccount/agent in shop 5.0 s before the first failure',
    ]);
  });

  it("reports who deleted a type's definition, in one finding for all its clients", async () => {
    const deletion = createAuditEvent(
      -5,
      admin,
      'delete',
      'customresourcedefinitions.apiextensions.k8s.io widgets.example.com',
    );
    const lists = [agent, createWorkload('other')].flatMap((actor) =>
      createRequestLoop('list', WIDGETS, { code: 404 }, actor),
    );
    const findings = await findAuditFindings(RULE, [deletion, ...lists]);
    expect(findings).toMatchObject([{ count: 24, facts: { code: 404, reason: 'NotFound' } }]);
    expect(findings[0].notes[0]).toContain('admin@example.com deleted');
  });

  it('detects a missing type from a log alone', async () => {
    const error =
      'failed to list *v1.Widget: the server could not find the requested resource (get widgets.example.com)';
    expect(
      await getRuleFindings(RULE, {
        [getLogPath(agent)]: createSeries(12, 30, (time) => formatKlogLine(time, 'E', error)),
      }),
    ).toMatchObject([{ count: 12, objects: [{ group: 'example.com', resource: 'widgets' }] }]);
  });

  it('is only info when the APIService reports that it is unavailable', async () => {
    const events = createRequestLoop('list', 'pods.metrics.k8s.io shop/', {
      code: 503,
      message: 'service unavailable',
    });
    const service = JSON.stringify({
      apiVersion: 'apiregistration.k8s.io/v1',
      kind: 'APIService',
      metadata: { name: 'v1beta1.metrics.k8s.io' },
      status: { conditions: [{ type: 'Available', status: 'False' }] },
    });
    expect(await findAuditFindings(RULE, events)).toMatchObject([{ severity: 'warning', facts: { code: 503 } }]);
    expect(await findAuditFindings(RULE, events, { 'apiservices.json': service })).toMatchObject([
      { severity: 'info' },
    ]);
  });

  it.each([
    ['an eviction that is never allowed', rejectedEvictions, 429],
    [
      'an error that no rule knows',
      createRequestLoop('patch', 'configmaps shop/a', { code: 415, message: 'unknown format' }),
      415,
    ],
    [
      'a 500 of its own making',
      createRequestLoop('update', 'secrets shop/a', { code: 500, message: 'etcdserver: request is too large' }),
      500,
    ],
    [
      'creates in a namespace that is missing',
      createRequestLoop('create', 'pods gone/a', { code: 404, reason: 'NotFound' }),
      404,
    ],
  ])('reports %s', async (_, events, code) => {
    expect(await findAuditFindings(RULE, events)).toMatchObject([{ count: 12, facts: { code } }]);
  });

  it.each([
    ['nine failures', rejectedTokens.slice(0, 9)],
    ['five minutes', rejectedTokens.slice(0, 11)],
    [
      'a token that is renewed each time',
      [
        ...rejectedTokens,
        ...createSeries(12, 30, (time) => createAuditEvent(time + 1, agent, 'get', 'configmaps shop/settings')),
      ],
    ],
    [
      'a named object that is missing',
      createRequestLoop('get', 'widgets.example.com shop/a', { code: 404, reason: 'NotFound' }),
    ],
    ['an expired watch', createRequestLoop('watch', WIDGETS, { code: 410 })],
    [
      'a rejected streaming list',
      createRequestLoop('watch', WIDGETS, { code: 422, query: 'watch=true&sendInitialEvents=true' }),
    ],
    [
      'a fallback to another version',
      createSeries(12, 30, (time) =>
        [404, 200].map((code, step) => createAuditEvent(time + step, agent, 'list', WIDGETS, { code })),
      ),
    ],
    [
      'a drain that finishes',
      [...rejectedEvictions, createAuditEvent(400, agent, 'create', 'pods shop/web-0', EVICTION)],
    ],
    ['create-if-missing', createRequestLoop('create', 'configmaps shop/a', { code: 409 })],
    [
      "the apiserver's own trouble",
      createRequestLoop('get', 'configmaps shop/a', { code: 500, message: 'etcdserver: leader changed' }),
    ],
    ["another rule's subject", createRequestLoop('update', 'configmaps shop/a', { code: 422 })],
  ])('reports nothing for %s', async (_, events) => {
    expect(await findAuditFindings(RULE, events)).toEqual([]);
  });
});

describe('other clients and errors', () => {
  it('reports nothing for a type that is then found in another group', async () => {
    const probes = createRequestLoop('list', 'ingresses.extensions', { code: 404 });
    const fallbacks = createSeries(12, 30, (time) =>
      createAuditEvent(time + 0.1, agent, 'list', 'ingresses.networking.k8s.io'),
    );
    expect(await findAuditFindings(RULE, probes)).toHaveLength(1);
    expect(await findAuditFindings(RULE, [...probes, ...fallbacks])).toEqual([]);
  });

  it.each(['Resource=widgets', 'Kind=Widget'])("parses a dynamic informer's %s", async (type) => {
    const line = `"Failed to watch" err="failed to list example.com/v1, ${type}: the server could not find the requested resource"`;
    expect(
      await getRuleFindings(RULE, {
        [getLogPath(agent)]: createSeries(12, 30, (time) => formatKlogLine(time, 'E', line)),
      }),
    ).toMatchObject([{ objects: [{ group: 'example.com', resource: 'widgets' }], facts: { code: 404 } }]);
  });

  it('quotes the 500 for an object that is too large', async () => {
    const message = 'rpc error: code = ResourceExhausted desc = trying to send message larger than max (23 vs. 20)';
    expect(
      await findAuditFindings(RULE, createRequestLoop('create', 'secrets shop/state', { code: 500, message })),
    ).toMatchObject([{ notes: [`apiserver response: ${message}`] }]);
  });

  it('names the program of a rejected request, not its source node', async () => {
    const [{ evidence }] = await findAuditFindings(RULE, rejectedTokens);
    expect(evidence[0].actor).toBe('agent');
  });
});
