import { expect, test } from 'vitest';
import { formatObjectReference } from '../../src/kubernetes/object.ts';

test.each([
  ['services', 'shop', 'checkout', 'service/checkout in shop'],
  ['nodes', '', 'master-0', 'node/master-0'],
  ['pods', 'shop', '', 'pods in shop'],
  ['pods', null, null, 'pods'],
  ['leases', null, 'a', 'lease/a'],
  ['networkpolicies', null, 'a', 'networkpolicy/a'],
  ['ingresses', null, 'a', 'ingress/a'],
  ['prometheuses', null, 'a', 'prometheus/a'],
  ['caches', null, 'a', 'cache/a'],
  ['endpoints', null, 'a', 'endpoints/a'],
  ['securitycontextconstraints', null, 'a', 'securitycontextconstraints/a'],
])('formatObjectReference formats %s in %s named %s', (resource, namespace, name, expected) => {
  expect(formatObjectReference({ group: null, resource, namespace, name })).toBe(expected);
});
