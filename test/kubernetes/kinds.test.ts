import { expect, test } from 'vitest';
import { findBuiltInGroup, isClusterScoped, toResourceName } from '../../src/kubernetes/kinds.ts';

test.each([
  ['Pod', 'pods'],
  ['SVC', 'services'],
  ['co', 'clusteroperators'],
  ['Ingress', 'ingresses'],
  ['StorageClass', 'storageclasses'],
  ['DNS', 'dnses'],
  ['Prometheus', 'prometheuses'],
  ['Endpoints', 'endpoints'],
  ['ComponentStatus', 'componentstatuses'],
  ['NetworkPolicy', 'networkpolicies'],
  ['Gateway', 'gateways'],
  ['SecurityContextConstraints', 'securitycontextconstraints'],
  ['NetworkAttachmentDefinition', 'network-attachment-definitions'],
  ['Elasticsearch', 'elasticsearches'],
  ['Redis', 'redises'],
  ['Widget', 'widgets'],
  ['constructor', 'constructors'],
])('maps %s to %s, and is idempotent', (type, resource) => {
  expect(toResourceName(type)).toBe(resource);
  expect(toResourceName(resource)).toBe(resource);
});

test('returns a built-in group only if it is unambiguous', () => {
  const resources = ['services', 'leases', 'networks', 'subscriptions', 'widgets'];
  expect(resources.map(findBuiltInGroup)).toEqual(['', 'coordination.k8s.io', null, null, null]);
});

test.each([
  ['nodes', '', true],
  ['pods', null, false],
  ['networks', null, true],
  ['ingresses', 'config.openshift.io', true],
  ['ingresses', 'networking.k8s.io', false],
  ['ingresses', null, null],
  ['nodes', 'example.com', null],
  ['widgets', null, null],
])('%s in %s is cluster-scoped: %s', (resource, group, expected) => {
  expect(isClusterScoped(resource, group)).toBe(expected);
});
