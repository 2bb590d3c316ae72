import { expect, test } from 'vitest';
import { buildClusterModel } from '../../src/cluster/build.ts';
import { runRules } from '../../src/engine/diagnose.ts';
import { formatFirstMember } from '../../src/rules/combine.ts';
import { ingestInputs } from '../../src/store/ingest.ts';
import { ANALYSIS_SELECTION } from '../../src/store/selection.ts';
import { createAuditEvent, createWorkload, getAuditPath, toMicros, writeGather } from '../support/gather.ts';

const createPodKey = (name) => ({ group: '', resource: 'pods', namespace: 'shop', name });
const createInterval = (from, to) => ({ from: toMicros(from), to: toMicros(to) });
const createFault = (target, from, to, overrides) => ({
  ...target,
  ...createInterval(from, to),
  note: 'it was away',
  ...overrides,
});
const createApiserverTarget = (node) => ({ kind: 'apiserver', node });

/**
 * Each diagnostic belongs to a rule named after its key, unless it sets `rule`. Returns `name <- cause` in rank order.
 */
async function formatCausalChains(diagnosticsByName) {
  const input = writeGather({
    [getAuditPath()]: [createAuditEvent(600, createWorkload('app'), 'get', 'pods shop/web')],
  });
  const cluster = buildClusterModel(await ingestInputs([input], ANALYSIS_SELECTION, { jobs: 1 }));
  const defaults = { severity: 'warning', confidence: 'proven', objects: [], actors: [], count: 1, ongoing: false };
  const diagnostics = Object.entries(diagnosticsByName).map(([summary, overrides]) => {
    return {
      ...defaults,
      ...createInterval(0, 60),
      records: [],
      summary,
      rule: summary,
      ...overrides,
    };
  });
  const rules = [...new Set(diagnostics.map(({ rule }) => rule))].map((name) => {
    return {
      name,
      thresholds: {},
      detect: () => diagnostics.filter(({ rule }) => rule === name),
      formatMessage: (group) => formatFirstMember(group, { summary: group[0].summary, help: '' }),
    };
  });
  const { findings } = runRules(cluster, rules);
  return findings.map(({ summary, causedBy }) =>
    [summary, findings.find(({ id }) => id === causedBy)?.summary ?? []].flat().join(' <- '),
  );
}

test('proximity in time does not imply a cause', async () => {
  expect(
    await formatCausalChains({ outage: { faults: [createFault(createApiserverTarget(null), 0, 60)] }, loop: {} }),
  ).toEqual(['loop', 'outage']);
});

test.each([
  ['the same apiserver', createApiserverTarget('m-0'), 30, 'loss <- outage'],
  ['whichever apiserver answers', createApiserverTarget(null), 30, 'loss <- outage'],
  ['another apiserver', createApiserverTarget('m-1'), 30, 'loss'],
  ['the same apiserver later', createApiserverTarget('m-0'), 90, 'loss'],
  ['something else', { kind: 'etcd' }, 30, 'loss'],
])('a dependency on %s', async (_, target, from, expected) => {
  const outage = { faults: [createFault(createApiserverTarget('m-0'), 0, 60)] };
  expect(
    await formatCausalChains({ outage, loss: { dependencies: [{ ...target, ...createInterval(from, from + 10) }] } }),
  ).toContain(expected);
});

test.each([
  ['shop', 'pod web is not ready', true],
  ['shop', 'pod/web is not ready', true],
  ['', 'pod web is not ready', true],
  ['else', 'pod shop/web is not ready', true],
  ['else', 'pod "web" in namespace "shop" is not ready', true],
  ['else', 'pod web is not ready', false],
  ['else', 'pod else/web is not ready', false],
  ['', 'pod "else/web" is not ready', false],
  ['shop', 'pod else/web is not ready', false],
  ['shop', 'pod "web" in namespace "else" is not ready', false],
  ['shop', 'widget shop/w: pod else/web is not ready', false],
  ['else', 'pod "web" is not ready, so the shop is closed', false],
  ['else', 'Get "https://api/api/v1/namespaces/shop/pods/web": EOF', true],
  ['else', 'ns/shop pod/web is not ready', true],
])('in the namespace %j, %j is linked to pod shop/web: %s', async (namespace, message, isLinked) => {
  const stuck = { faults: [createFault({ kind: 'object', object: createPodKey('web') }, 0, 60)] };
  const degraded = { message, objects: [{ group: 'example.com', resource: 'widgets', namespace, name: 'w' }] };
  expect(await formatCausalChains({ stuck, degraded })).toContain(isLinked ? 'degraded <- stuck' : 'degraded');
});

test('of two outages, the one that covers more of the dependency is the cause', async () => {
  const causalChains = await formatCausalChains({
    first: { faults: [createFault(createApiserverTarget(null), 0, 52)] },
    second: { faults: [createFault(createApiserverTarget(null), 70, 200)] },
    loss: { dependencies: [{ ...createApiserverTarget(null), ...createInterval(50, 120) }] },
  });
  expect(causalChains).toContain('loss <- second');
});

test.each([
  ['pod "web" is not ready', 'status <- broken'],
  ['install failed: spec.ports: Required value', 'status <- broken'],
  ['pod "web-canary" is not ready', 'status'],
  ['route web is not admitted', 'status'],
])('a symptom with the message %s', async (message, expected) => {
  const broken = {
    faults: [createFault({ kind: 'object', object: createPodKey('web') }, 0, 60, { error: 'spec.ports: Required' })],
  };
  expect(await formatCausalChains({ broken, status: { message } })).toContain(expected);
});

test('a chain ranks by its most severe finding, lists the cause first, and has no cycle', async () => {
  const createDependencies = (target) => [{ ...target, ...createInterval(0, 60) }];
  const causalChains = await formatCausalChains({
    other: { ongoing: true },
    loss: { severity: 'error', dependencies: createDependencies(createApiserverTarget(null)) },
    outage: {
      faults: [createFault(createApiserverTarget(null), 0, 60)],
      dependencies: createDependencies({ kind: 'etcd' }),
    },
    etcd: {
      severity: 'info',
      faults: [createFault({ kind: 'etcd' }, 0, 60)],
      dependencies: createDependencies(createApiserverTarget(null)),
    },
  });
  expect(causalChains).toEqual(['etcd', 'outage <- etcd', 'loss <- outage', 'other']);
});

test('diagnostics in one group are merged only if they have the same cause', async () => {
  const stuck = (name, node) => {
    return {
      rule: 'stuck',
      group: 'g',
      objects: [createPodKey(name)],
      dependencies: [{ ...createApiserverTarget(node), ...createInterval(0, 9) }],
    };
  };
  const causalChains = await formatCausalChains({
    down: { faults: [createFault(createApiserverTarget('m-0'), 0, 60)] },
    a: stuck('a', 'm-0'),
    b: stuck('b', 'm-0'),
    c: stuck('c', 'm-1'),
  });
  expect(causalChains.sort()).toEqual(['a <- down', 'c', 'down']);
});

test('drops a diagnostic that another one explains', async () => {
  const createAlertDiagnostic = (name) => ({ unlessExplained: true, objects: [createPodKey(name)] });
  const causalChains = await formatCausalChains({
    crash: { ongoing: true, objects: [createPodKey('a')] },
    same: createAlertDiagnostic('a'),
    other: createAlertDiagnostic('b'),
  });
  expect(causalChains).toEqual(['crash', 'other']);
});
