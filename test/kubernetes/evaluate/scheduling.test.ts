import { expect, test } from 'vitest';
import { parseQuantity } from '../../../src/kubernetes/evaluate/quantity.ts';
import { parseSchedulerMessage } from '../../../src/kubernetes/evaluate/scheduler-message.ts';
import { SchedulingIndex } from '../../../src/kubernetes/evaluate/scheduling.ts';
import { parseSelector } from '../../../src/kubernetes/evaluate/selectors.ts';
import { createContainer, createPodSpec } from './support.ts';

const createNode = (name, { taints = [], ...fields } = {}) => ({
  name,
  labels: { host: name, zone: 'east' },
  isUnschedulable: false,
  spec: { taints, allocatable: { cpu: '4', pods: '10' } },
  ...fields,
});
const createPod = (spec = {}, fields = {}) => ({
  namespace: 'bank',
  name: 'pod',
  labels: { app: 'api' },
  spec: createPodSpec(spec),
  ...fields,
});
const requestCpu = (cpu) => ({ containers: [createContainer({ requests: { cpu } })] });
const createTerms = (selector, topologyKey = 'host', fields = {}) => [
  { labelSelector: parseSelector(selector), namespaces: [], namespaceSelector: null, topologyKey, ...fields },
];
const taint = { key: 'gpu', value: 'yes', effect: 'NoSchedule' };
const tolerate = (fields) => ({ tolerations: [{ key: '', operator: '', value: '', effect: '', ...fields }] });
const westTerms = [{ matchExpressions: [{ key: 'zone', operator: 'In', values: ['west'] }], matchFields: [] }];
const hostPortSpec = { containers: [createContainer({ ports: [{ port: 80, protocol: 'TCP', hostPort: 80 }] })] };

test.each([
  { name: 'no constraint', expected: 'match' },
  {
    name: 'cordon',
    node: { isUnschedulable: true, taints: [{ ...taint, key: 'node.kubernetes.io/unschedulable' }] },
    expected: ['unschedulable'],
  },
  {
    name: 'tolerated cordon',
    node: { isUnschedulable: true },
    spec: tolerate({ operator: 'Exists' }),
    expected: 'match',
  },
  {
    name: 'other taint value',
    node: { taints: [taint] },
    spec: tolerate({ key: 'gpu', value: 'no' }),
    expected: ['taint'],
  },
  {
    name: 'tolerated taint',
    node: { taints: [taint] },
    spec: tolerate({ key: 'gpu', value: 'yes' }),
    expected: 'match',
  },
  { name: 'preference', node: { taints: [{ ...taint, effect: 'PreferNoSchedule' }] }, expected: 'match' },
  { name: 'unknown tolerations', node: { taints: [taint] }, spec: { tolerations: undefined }, expected: 'unknown' },
  { name: 'unknown labels', node: { labels: undefined }, spec: { nodeSelector: { a: 'b' } }, expected: 'unknown' },
  { name: 'unknown affinity', spec: { nodeAffinity: undefined }, expected: 'unknown' },
  {
    name: 'plugin order',
    node: { taints: [taint] },
    spec: { nodeSelector: { a: 'b' }, nodeAffinity: westTerms, ...requestCpu('5') },
    expected: ['taint', 'node-selector', 'node-affinity', 'exceeds-allocatable'],
  },
  { name: 'exact fit', spec: requestCpu('1'), existing: requestCpu('3'), expected: 'match' },
  { name: 'full node', spec: requestCpu('1001m'), existing: requestCpu('3'), expected: ['exceeds-free'] },
  { name: 'overcommitted node, zero request', spec: requestCpu('0'), existing: requestCpu('5'), expected: 'match' },
  { name: 'host port', spec: hostPortSpec, existing: hostPortSpec, expected: ['host-port'] },
  {
    name: 'volume',
    pod: { boundVolumes: [{ name: 'pv', nodeAffinity: westTerms }] },
    expected: ['volume-node-affinity'],
  },
  { name: 'anti-affinity', spec: { podAntiAffinity: createTerms('app=db') }, expected: ['pod-anti-affinity'] },
  {
    name: 'other namespace',
    spec: { podAntiAffinity: createTerms('app=db') },
    pod: { namespace: 'other' },
    expected: 'match',
  },
  {
    name: 'all namespaces',
    spec: { podAntiAffinity: createTerms('app=db', 'host', { namespaceSelector: parseSelector('') }) },
    pod: { namespace: 'other' },
    expected: ['pod-anti-affinity'],
  },
  {
    name: 'unknown namespace labels',
    spec: { podAntiAffinity: createTerms('app=db', 'host', { namespaceSelector: parseSelector('a=b') }) },
    expected: 'unknown',
  },
  {
    name: 'anti-affinity without topology label',
    spec: { podAntiAffinity: createTerms('app=db', 'rack') },
    expected: 'match',
  },
  {
    name: 'existing anti-affinity',
    existing: { podAntiAffinity: createTerms('app=api') },
    expected: ['existing-pod-anti-affinity'],
  },
  { name: 'affinity', spec: { podAffinity: createTerms('app=db') }, expected: 'match' },
  { name: 'no peer', spec: { podAffinity: createTerms('app=cache') }, expected: ['pod-affinity'] },
  {
    name: 'peers not collected',
    spec: { podAffinity: createTerms('app=cache') },
    hasAllPods: false,
    expected: 'unknown',
  },
  { name: 'first of its group', spec: { podAffinity: createTerms('app=api') }, expected: 'match' },
])('$name', ({ node, spec, pod, existing, hasAllPods = true, expected }) => {
  const pods = [createPod(existing, { nodeName: 'a', labels: { app: 'db' } })];
  const { verdict, groups } = new SchedulingIndex({ nodes: [createNode('a', node)], pods, hasAllPods }).evaluatePod(
    createPod(spec, pod),
  );
  expect(verdict === 'mismatch' ? groups[0].reasons.map(({ type }) => type) : verdict).toEqual(expected);
});

test('groups equivalent nodes, and shares a result between replicas', () => {
  const pods = [createPod(requestCpu('3'), { nodeName: 'a' }), createPod(requestCpu('4'), { nodeName: 'b' })];
  const index = new SchedulingIndex({ nodes: ['a', 'b', 'c'].map((name) => createNode(name)), pods, hasAllPods: true });
  const result = index.evaluatePod(createPod(requestCpu('2'), { labels: { ordinal: '0' } }));
  expect(result.groups).toMatchObject([
    { nodeNames: ['a', 'b'], reasons: [{ requested: parseQuantity('2'), free: parseQuantity('1') }] },
    { nodeNames: ['c'], verdict: 'match' },
  ]);
  expect(index.evaluatePod(createPod(requestCpu('2'), { labels: { ordinal: '1' } }))).toBe(result);
});

test.each([
  [
    "0/5 nodes are available: 2 node(s) had taint {example.io/db: }, that the pod didn't tolerate, 3 Insufficient nvidia.com/gpu.",
    [
      { type: 'taint', nodeCount: 2, taint: { key: 'example.io/db', value: '' } },
      { nodeCount: 3, resource: 'nvidia.com/gpu' },
    ],
  ],
  [
    '0/3 nodes are available: 1 Too many pods, 2 node(s) had untolerated taint(s). no new claims to deallocate, preemption: 0/3 nodes are available: 3 Insufficient cpu.',
    [{ resource: 'pods' }, { type: 'taint', nodeCount: 2 }],
  ],
  [
    '0/2 nodes are available: pod has unbound immediate PersistentVolumeClaims. preemption: 0/2 nodes are available: 2 Preemption is not helpful for scheduling..',
    [{ type: 'claim-unbound', nodeCount: null }],
  ],
  [
    '0/2 nodes are available: 2 pod has unbound immediate PersistentVolumeClaims.',
    [{ type: 'claim-unbound', nodeCount: 2 }],
  ],
  ['persistentvolumeclaim "data.0" not found', [{ type: 'claim-not-found', claimName: 'data.0' }]],
  [
    "0/3 nodes are available: 1 node(s) didn't match PersistentVolume's node affinity, 1 node(s) didn't match Pod's node affinity, 1 custom plugin.",
    [{ type: 'volume-node-affinity' }, { type: 'node-affinity-or-selector' }, { type: 'other' }],
  ],
  [
    "0/2 nodes are available: 1 node(s) didn't satisfy existing pods anti-affinity rules, 1 node(s) didn't match pod anti-affinity rules.",
    [{ type: 'existing-pod-anti-affinity' }, { type: 'pod-anti-affinity' }],
  ],
  ['no nodes available to schedule pods', [{ type: 'no-nodes' }]],
])('parses %s', (message, expected) => expect(parseSchedulerMessage(message).reasons).toMatchObject(expected));

test('ignores other messages', () =>
  expect(parseSchedulerMessage('Successfully assigned bank/api to a')).toBeUndefined());
