import { describe, expect, it } from 'vitest';
import { analyzeRecording, createHeartbeats, findAuditFindings } from '../support/failures.ts';
import { analyzeGather, createAuditEvent, createSeries, createWorkload, getAuditPath } from '../support/gather.ts';

const RULE = 'read-storm';
const poller = createWorkload('poller');
const kubelet = { user: 'system:node:worker-0' };
const PAGINATED_OPTIONS = { query: 'limit=500' };
const STREAMING_OPTIONS = { query: 'sendInitialEvents=true&watch=true' };
const createReads = (count, verb, object, options = {}, actor = poller, intervalSeconds = 59 / count) =>
  createSeries(
    count,
    intervalSeconds,
    (time, index) => createAuditEvent(time, actor, verb, object.replace('#', index), options),
    31,
  );

describe('read-storm', () => {
  it.each([
    ['list', 60, 'pods', false],
    ['list', 60, 'pods team-#/', false],
    ['watch', 60, 'pods shop/', null],
    ['get', 600, 'configmaps shop/settings', null],
  ])('reports %s repeated %i times on %s within a minute', async (verb, count, object, paginated) => {
    const [finding] = await findAuditFindings(RULE, createReads(count, verb, object));
    expect(finding).toMatchObject({ severity: 'warning', count, facts: { verb, paginated } });
    expect(finding.facts.perSecond).toBeCloseTo(count / 59, 1);
    expect(await findAuditFindings(RULE, createReads(count - 1, verb, object))).toEqual([]);
  });

  it('reports an informer that keeps restarting as one finding', async () => {
    const findings = await findAuditFindings(RULE, [
      ...createReads(70, 'list', 'pods', PAGINATED_OPTIONS),
      ...createReads(65, 'watch', 'pods'),
    ]);
    expect(findings).toMatchObject([{ count: 135, facts: { verb: 'list', paginated: true } }]);
  });

  it('reports sustained streaming lists', async () => {
    expect(await findAuditFindings(RULE, createReads(70, 'watch', 'pods', STREAMING_OPTIONS))).toMatchObject([
      { count: 70 },
    ]);
  });

  it.each([
    [20, 'apiserver-disruption'],
    [-300, undefined],
  ])('links an outage at %i s as its cause: %s', async (start, cause) => {
    const createFailedRead = (time, index) =>
      createAuditEvent(time, createWorkload(`client-${index % 4}`), 'get', 'configmaps shop/settings', { code: 504 });
    const events = [
      ...createHeartbeats(-400, 400),
      ...createSeries(12, 0.5, createFailedRead, start),
      ...createReads(70, 'list', 'pods'),
    ];
    const { findings } = await analyzeGather({ [getAuditPath()]: events });
    const { causedBy } = findings.find(({ rule }) => rule === RULE);
    expect(findings.find(({ id }) => id === causedBy)?.rule).toBe(cause);
  });

  it('merges all kubelets into one finding', async () => {
    const events = [0, 1, 2].flatMap((node) =>
      createReads(60, 'list', 'services', {}, { user: `system:node:worker-${node}` }),
    );
    expect(await findAuditFindings(RULE, events)).toMatchObject([{ count: 180 }]);
  });

  it.each([
    ['the pages of one list', createReads(100, 'list', 'pods', { query: 'limit=500&continue=abc' })],
    ['an informer for each resource', createReads(100, 'list', 'kind#s')],
    [
      'an informer for each namespace',
      [...createReads(100, 'list', 'pods team-#/'), ...createReads(100, 'watch', 'pods team-#/')],
    ],
    [
      'many informers on one target',
      ['list', 'watch'].flatMap((verb) => createReads(80, verb, 'pods', {}, poller, 0.05)),
    ],
    ['informers that stream their lists', createReads(80, 'watch', 'pods', STREAMING_OPTIONS, poller, 0.05)],
    [
      "a kubelet's watch on each Secret",
      ['list', 'watch'].flatMap((verb) => createReads(200, verb, 'secrets shop/s#', {}, kubelet)),
    ],
    [
      'each pod of a DaemonSet listing once',
      createSeries(100, 0.5, (time, index) =>
        createAuditEvent(time, createWorkload('agent', 'shop', `p${index}`), 'list', 'nodes'),
      ),
    ],
    ['gets of many objects', createReads(700, 'get', 'pods shop/p#')],
    [
      'the namespace controller',
      createReads(100, 'list', 'services old/', {}, createWorkload('namespace-controller', 'kube-system')),
    ],
    [
      'a namespace being emptied by any user',
      ['list', 'deletecollection'].flatMap((verb) => createReads(100, verb, 'pods old/')),
    ],
    ['rejected lists', createReads(100, 'list', 'pods', { code: 403 })],
  ])('reports nothing for %s', async (_, events) => {
    expect(await findAuditFindings(RULE, events)).toEqual([]);
  });

  it('finds the storm in a recording, and ignores the stuck namespace', async () => {
    expect(await analyzeRecording('incidents-new', RULE)).toMatchObject([
      { objects: [{ resource: 'pods', namespace: '' }], facts: { paginated: false } },
    ]);
  });
});
