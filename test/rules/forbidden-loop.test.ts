import { describe, expect, it } from 'vitest';
import { analyzeRecording, createHeartbeats, findAuditFindings } from '../support/failures.ts';
import {
  analyzeGather,
  createAuditEvent,
  createSeries,
  createWorkload,
  formatKlogLine,
  getLogPath,
  getRuleFindings,
  toIsoTime,
} from '../support/gather.ts';

const RULE = 'forbidden-loop';
const agent = createWorkload('agent');
const FORBIDDEN_OPTIONS = { code: 403, annotations: { 'authorization.k8s.io/decision': 'forbid' } };
const createDenial = (time, verb = 'list', object = 'deployments.apps shop/', actor = agent) =>
  createAuditEvent(time, actor, verb, object, FORBIDDEN_OPTIONS);
const createBurst = (from) => createSeries(14, 0.8, (time) => createDenial(time), from);
const formatForbiddenError = (user) =>
  `secrets is forbidden: User "${user}" cannot list resource "secrets" in API group "" at the cluster scope`;

describe('forbidden-loop', () => {
  it("suggests the missing RBAC rule, in one finding for all of a user's missing permissions", async () => {
    const events = createSeries(10, 15, (time) => [createDenial(time), createDenial(time, 'watch')]);
    const [finding, ...rest] = await findAuditFindings(RULE, events);
    expect(rest).toEqual([]);
    expect(finding).toMatchObject({ severity: 'warning', count: 20 });
    expect(finding.help).toContain(
      'a Role in shop with `{apiGroups: ["apps"], resources: ["deployments"], verbs: ["list", "watch"]}`',
    );
  });

  it('parses a paste in which a reflector logs each denial twice', async () => {
    const createLinePair = (time) => [
      formatKlogLine(time, 'W', `failed to list: ${formatForbiddenError(agent.user)}`),
      formatKlogLine(time, 'E', `Failed to watch: ${formatForbiddenError(agent.user)}`),
    ];
    const findings = await getRuleFindings(RULE, { 'paste.txt': createSeries(10, 30, createLinePair) });
    expect(findings).toMatchObject([{ count: 10, actors: [{ user: agent.user }], facts: { verb: 'list' } }]);
    expect(findings[0].help).toContain('ClusterRole');
  });

  it.each([
    ['a doubling backoff', createSeries(16, 1, (_, index) => createDenial(0.005 * 2 ** index))],
    ['a fast loop', createSeries(130, 1, (time) => createDenial(time))],
    ['an hourly job', createSeries(10, 3600, (time) => createDenial(time))],
  ])('reports %s', async (_, events) => {
    expect(await findAuditFindings(RULE, events)).toMatchObject([{ count: events.length }]);
  });

  it.each([
    ['nine', createSeries(9, 30, (time) => createDenial(time))],
    ['exactly two minutes', createSeries(13, 10, (time) => createDenial(time))],
    [
      'a topology probe at each start',
      createSeries(10, 90, (time) =>
        createDenial(time, 'get', 'infrastructures.config.openshift.io cluster', {
          user: 'system:kube-controller-manager',
        }),
      ),
    ],
    ['three start-ups', [0, 200, 500].flatMap(createBurst)],
    [
      'different resources',
      createSeries(20, 15, (time, index) => createDenial(time, 'list', `kind${index % 4}s shop/`)),
    ],
    [
      'a terminating namespace',
      createSeries(10, 15, (time) => createAuditEvent(time, agent, 'create', 'pods shop/web', { code: 403 })),
    ],
    [
      'the node authorizer',
      createSeries(10, 15, (time) => createDenial(time, 'get', 'secrets shop/tls', { user: 'system:node:worker-0' })),
    ],
  ])('reports nothing for %s', async (_, events) => {
    expect(await findAuditFindings(RULE, events)).toEqual([]);
  });

  it('reports an anonymous client only while it remains anonymous', async () => {
    const events = createSeries(20, 10, (time) => createDenial(time, 'list', 'services', { user: 'system:anonymous' }));
    expect(await findAuditFindings(RULE, [...events, ...createHeartbeats(0, 400)])).toEqual([]);
    expect((await findAuditFindings(RULE, events))[0].help).toContain('no credentials');
  });

  it('finds the denied list in the old recording', async () => {
    expect(await analyzeRecording('incidents-old', RULE)).toMatchObject([{ count: 61, facts: { verb: 'list' } }]);
  });

  it('is the cause of a crash that quotes it', async () => {
    const lines = [
      ...createSeries(10, 15, (time) => formatKlogLine(time, 'E', formatForbiddenError(agent.user))),
      formatKlogLine(150, 'F', `no cache: ${formatForbiddenError(agent.user)}`),
    ];
    const { findings } = await analyzeGather({ [getLogPath(agent, 'previous')]: lines });
    const findByRule = (name) => findings.find(({ rule }) => rule === name);
    expect(findByRule('container-crash').causedBy).toBe(findByRule(RULE).id);
  });

  it("parses Rust's tracing format", async () => {
    const fields = {
      message: `Api(ErrorResponse { message: ${JSON.stringify(formatForbiddenError(agent.user))}, code: 403 })`,
    };
    const lines = createSeries(10, 30, (time) => JSON.stringify({ timestamp: toIsoTime(time), level: 'WARN', fields }));
    expect(await getRuleFindings(RULE, { 'agent.log': lines })).toMatchObject([{ severity: 'warning', count: 10 }]);
  });

  it('reports nothing for a rejected streaming list', async () => {
    const options = { ...FORBIDDEN_OPTIONS, query: 'watch=true&sendInitialEvents=true' };
    expect(
      await findAuditFindings(
        RULE,
        createSeries(10, 15, (time) => createAuditEvent(time, agent, 'watch', 'pods shop/', options)),
      ),
    ).toEqual([]);
  });

  it('does not guess a user or verb for a 403 without details', async () => {
    const error = "403, message='Forbidden', url=URL('https://192.0.2.1/apis/example.com/v1/widgets')";
    const [finding] = await getRuleFindings(RULE, {
      'paste.txt': createSeries(10, 30, (time) => formatKlogLine(time, 'E', error)),
    });
    expect(finding).toMatchObject({ confidence: 'likely', objects: [{ resource: 'widgets' }], facts: { verb: null } });
    expect(finding.summary).toContain('a client got 403 Forbidden trying to access widgets 10 times');
  });
});
