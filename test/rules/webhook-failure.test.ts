import { describe, expect, it } from 'vitest';
import {
  analyzeRecording,
  createEventList,
  createHeartbeats,
  EVENTS_PATH,
  findAuditFindings,
} from '../support/failures.ts';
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

const RULE = 'webhook-failure';
const client = createWorkload('client');
const apiserver = { namespace: 'kube-system', pod: 'kube-apiserver-master-0', container: 'kube-apiserver' };
const WEBHOOK = 'check.example.com';
const ERROR = `failed calling webhook "${WEBHOOK}": Post "https://check.shop.svc": no endpoints available for service "check"`;
const createUpdate = (time, options) => createAuditEvent(time, client, 'update', 'configmaps shop/settings', options);
const createFailedClosedWrites = (count) =>
  createSeries(count, 10, (time) => createUpdate(time, { code: 500, message: `Internal error occurred: ${ERROR}` }));
const createServerLine = (time, policy) =>
  formatKlogLine(time, 'W', `Failed calling webhook, failing ${policy} ${WEBHOOK}: ${ERROR}`, 'dispatcher.go:1');

describe('webhook-failure', () => {
  it('is an error while it fails closed, and a warning once it stops', async () => {
    expect(await findAuditFindings(RULE, createFailedClosedWrites(3))).toMatchObject([
      {
        severity: 'error',
        count: 3,
        objects: [{ name: 'settings' }],
        facts: { webhook: WEBHOOK, failsOpen: false, cause: 'no endpoints' },
      },
    ]);
    expect(await findAuditFindings(RULE, [...createFailedClosedWrites(3), ...createHeartbeats(0, 200)])).toMatchObject([
      { severity: 'warning' },
    ]);
  });

  it("detects a webhook that fails open from its annotation, and the cause from the apiserver's log", async () => {
    const annotations = { 'failed-open.validating.webhook.admission.k8s.io/round_0_index_0': WEBHOOK };
    const events = createSeries(3, 10, (time) => createUpdate(time, { annotations }));
    const log = { [getLogPath(apiserver)]: createSeries(3, 10, (time) => createServerLine(time + 0.005, 'open')) };
    expect(await findAuditFindings(RULE, events)).toMatchObject([
      { severity: 'warning', facts: { failsOpen: true, cause: null } },
    ]);
    expect(await findAuditFindings(RULE, events, log)).toMatchObject([
      { count: 3, actors: [{ pod: client.pod }], facts: { cause: 'no endpoints' } },
    ]);
  });

  it('counts a call once when both the apiserver and the client log it', async () => {
    const findings = await getRuleFindings(RULE, {
      [getLogPath(apiserver)]: createSeries(3, 10, (time) => [
        createServerLine(time, 'closed'),
        createServerLine(time + 0.008, 'closed'),
      ]),
      [getLogPath(client)]: createSeries(3, 10, (time) =>
        formatKlogLine(time + 0.01, 'E', `saving ConfigMap shop/settings: Internal error occurred: ${ERROR}`),
      ),
    });
    expect(findings).toMatchObject([
      { count: 3, actors: [{ pod: client.pod }], objects: [{ namespace: 'shop', name: 'settings' }] },
    ]);
  });

  it("detects it from a ReplicaSet's Event", async () => {
    const event = {
      about: 'ReplicaSet shop/web',
      reason: 'FailedCreate',
      message: `Error creating: Internal error occurred: ${ERROR}`,
      from: 0,
      to: 90,
      count: 7,
    };
    expect(await getRuleFindings(RULE, { [EVENTS_PATH]: createEventList(event) })).toMatchObject([
      { count: 7, objects: [{ resource: 'pods', namespace: 'shop' }] },
    ]);
  });

  it.each([
    ['two calls', createFailedClosedWrites(2)],
    [
      'denials',
      createSeries(5, 10, (time) =>
        createUpdate(time, { code: 400, message: `admission webhook "${WEBHOOK}" denied the request: no` }),
      ),
    ],
    ['500s without a message', createSeries(5, 10, (time) => createUpdate(time, { code: 500 }))],
  ])('reports nothing for %s', async (_, events) => {
    expect(await findAuditFindings(RULE, events)).toEqual([]);
  });

  it('identifies the webhook in the old recording, whose audit log does not name it', async () => {
    expect(await analyzeRecording('incidents-old', RULE)).toMatchObject([
      { count: 23, objects: [{ resource: 'networkpolicies' }], facts: { cause: 'refused' } },
    ]);
  });

  it('counts each of many calls that fail in the same instant', async () => {
    const lines = createSeries(32, 0.003, (time) => createServerLine(time, 'open'));
    expect(await getRuleFindings(RULE, { [getLogPath(apiserver)]: lines })).toMatchObject([{ count: 32 }]);
  });

  it('detects a conversion webhook, which also fails reads', async () => {
    const message =
      'conversion webhook for example.com/v1, Kind=Widget failed: Post "https://w.shop.svc": connection refused';
    const lists = createSeries(3, 10, (time) =>
      createAuditEvent(time, client, 'list', 'widgets.example.com shop/', { code: 500, message }),
    );
    expect(await findAuditFindings(RULE, lists)).toMatchObject([
      { facts: { webhook: 'Widget.example.com', conversion: true, cause: 'refused' } },
    ]);
  });

  it.each([
    ['check', true],
    ['other', false],
  ])('is caused by a crashing pod only if the Service selects it: %s', async (app, isLinked) => {
    const createObjectJson = (kind, name, rest, labels = {}) =>
      JSON.stringify({
        apiVersion: 'v1',
        kind,
        metadata: { namespace: 'shop', name, labels, creationTimestamp: toIsoTime(-900) },
        ...rest,
      });
    const crashingStatus = {
      name: 'server',
      restartCount: 9,
      state: { waiting: { reason: 'CrashLoopBackOff' } },
      lastState: { terminated: { exitCode: 1, startedAt: toIsoTime(-6), finishedAt: toIsoTime(-5) } },
    };
    const { findings } = await analyzeGather({
      [getAuditPath()]: createFailedClosedWrites(3),
      'namespaces/shop/core/services.yaml': createObjectJson('Service', 'check', {
        spec: { selector: { app: 'check' } },
      }),
      'namespaces/shop/core/pods.yaml': createObjectJson(
        'Pod',
        'server-0',
        { status: { phase: 'Running', containerStatuses: [crashingStatus] } },
        { app },
      ),
    });
    const findByRule = (name) => findings.find(({ rule }) => rule === name);
    expect(findByRule(RULE).causedBy).toBe(isLinked ? findByRule('container-crash').id : null);
  });
});
