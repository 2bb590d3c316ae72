import { describe, expect, it } from 'vitest';
import { findAuditFindings } from '../support/failures.ts';
import {
  createAuditEvent,
  createSeries,
  createWorkload,
  formatKlogLine,
  getLogPath,
  getRuleFindings,
  toIsoTime,
} from '../support/gather.ts';

const RULE = 'throttling';
const operator = createWorkload('operator');
const URL = 'https://192.0.2.1:443/api/v1/namespaces/shop/pods/web';
const createRejections = (count, intervalSeconds, options = {}, actor = operator, verb = 'get') =>
  createSeries(count, intervalSeconds, (time) =>
    createAuditEvent(time, actor, verb, 'pods shop/web', { code: 429, ...options }),
  );
const createWaitLine = (time, delay) =>
  formatKlogLine(
    time,
    'I',
    `Waited for ${delay}s due to client-side throttling, not priority and fairness, request: GET:${URL}`,
  );
const createRetryLine = (time) =>
  formatKlogLine(
    time + 1.01,
    'I',
    `Waited for 1s, retries: 1, retry-after: 1s - retry-reason: due to server-side throttling, FlowSchema UID: "a" - request: GET:${URL}`,
  );
const findLogFindings = (lines) => getRuleFindings(RULE, { [getLogPath(operator)]: lines });

describe('throttling', () => {
  it('counts 429s from the audit log, from retries in a log, or once from both', async () => {
    const log = createSeries(20, 2.5, createRetryLine);
    const expected = [{ severity: 'warning', count: 20, facts: { side: 'server' } }];
    expect(await findAuditFindings(RULE, createRejections(20, 2.5))).toMatchObject(expected);
    expect(await findLogFindings(log)).toMatchObject(expected);
    expect(await findAuditFindings(RULE, createRejections(20, 2.5), { [getLogPath(operator)]: log })).toMatchObject(
      expected,
    );
  });

  it('reports a count from logs as a lower bound', async () => {
    expect((await findLogFindings(createSeries(20, 2.5, createRetryLine)))[0].summary).toContain('at least 20 times');
    expect((await findAuditFindings(RULE, createRejections(20, 2.5)))[0].summary).toContain('operator 20 times');
  });

  it('merges clients that are rejected at the same time into one finding', async () => {
    const findings = await findAuditFindings(
      RULE,
      ['a', 'b', 'c'].flatMap((name) => createRejections(20, 1, {}, createWorkload(name))),
    );
    expect(findings.map(({ count, actors }) => [count, actors.length])).toEqual([[60, 3]]);
  });

  it('reports three long client-side waits', async () => {
    expect(
      await findLogFindings([createWaitLine(0, 10.5), createWaitLine(10, 14.25), createWaitLine(20, 11)]),
    ).toMatchObject([{ count: 3, facts: { side: 'client', longestSeconds: 14.25 } }]);
  });

  it('does not count short waits together with long ones in an excerpt', async () => {
    const lines = [1.5, 10.5, 14.25, 2, 11].map((delay, index) => createWaitLine(10 * index, delay));
    expect(await getRuleFindings(RULE, { 'operator.log': lines })).toMatchObject([{ severity: 'warning', count: 3 }]);
  });

  it('reports nothing for any number of short waits, or for two long ones', async () => {
    expect(
      await findLogFindings([
        ...createSeries(200, 1, (time) => createWaitLine(time, 9.5)),
        createWaitLine(201, 12),
        createWaitLine(202, 13),
      ]),
    ).toEqual([]);
  });

  it.each([
    ['nineteen', createRejections(19, 1)],
    ['a trickle', createRejections(40, 4)],
    ['rejected evictions', createRejections(40, 1, { subresource: 'eviction' }, operator, 'create')],
    [
      'a watch cache that is filling',
      createRejections(40, 1, { message: 'storage is (re)initializing' }, operator, 'watch'),
    ],
    [
      'one each for many clients',
      createSeries(40, 1, (time) => createRejections(1, 0, {}, createWorkload(`client-${time}`))),
    ],
  ])('reports nothing for %s', async (_, events) => {
    expect(await findAuditFindings(RULE, events)).toEqual([]);
  });

  it('reports nothing for the logged retries of a rejected eviction', async () => {
    expect(
      await findLogFindings(
        createSeries(25, 2, (time) => `${createRetryLine(time).replace('GET:', 'POST:')}/eviction`),
      ),
    ).toEqual([]);
  });

  it.each([12.5, 12_500_000_000])('parses the numeric delay %d', async (delay) => {
    const fields = {
      level: 'info',
      msg: 'Waited before sending request',
      delay,
      reason: 'client-side throttling',
      verb: 'GET',
      URL,
    };
    const lines = createSeries(3, 20, (time) => JSON.stringify({ ts: toIsoTime(time), ...fields }));
    expect(await getRuleFindings(RULE, { 'operator.log': lines })).toMatchObject([
      { count: 3, facts: { longestSeconds: 12.5 } },
    ]);
  });

  it('reports the first matching flow schema, and none for a user whose groups are unknown', async () => {
    const createFlowSchema = (name, matchingPrecedence, subject, resources = ['*']) => ({
      apiVersion: 'flowcontrol.apiserver.k8s.io/v1',
      kind: 'FlowSchema',
      metadata: { name, uid: name },
      spec: {
        matchingPrecedence,
        priorityLevelConfiguration: { name: `${name}-level` },
        rules: [
          { subjects: [subject], resourceRules: [{ verbs: ['*'], apiGroups: [''], resources, namespaces: ['*'] }] },
        ],
      },
    });
    const ownSubject = { serviceAccount: { namespace: operator.namespace, name: '*' } };
    const items = [
      createFlowSchema('all', 9000, { group: { name: 'system:authenticated' } }),
      createFlowSchema('own', 500, ownSubject),
      createFlowSchema('locks', 100, ownSubject, ['leases']),
    ];
    const files = { 'flowschemas.json': JSON.stringify({ apiVersion: 'v1', kind: 'List', items }) };
    expect(await findAuditFindings(RULE, createRejections(20, 1), files)).toMatchObject([
      { facts: { flowSchema: 'own', priorityLevel: 'own-level' } },
    ]);
    expect(await findAuditFindings(RULE, createRejections(20, 1, {}, { user: 'ci@example.com' }), files)).toMatchObject(
      [{ facts: { flowSchema: null } }],
    );
  });

  it("parses the apiserver's request log", async () => {
    const requestLogLine =
      '"HTTP" verb="GET" URI="/api/v1/pods" userAgent="exporter/v1" srcIP="192.0.2.7:4711" apf_pl="low" apf_fs="batch" resp=429';
    const [finding] = await findLogFindings(createSeries(20, 1, (time) => formatKlogLine(time, 'I', requestLogLine)));
    expect(finding).toMatchObject({ count: 20, facts: { flowSchema: 'batch', priorityLevel: 'low' } });
    expect(finding.summary).toContain('429 Too Many Requests to exporter');
  });
});
