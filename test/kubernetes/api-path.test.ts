import { expect, test } from 'vitest';
import { parseApiPath } from '../../src/kubernetes/api-path.ts';

test.each([
  ['/api/v1/namespaces/shop/pods/web/status', '', 'pods', 'shop', 'web', 'status'],
  ['/apis/apps/v1/namespaces/shop/deployments', 'apps', 'deployments', 'shop', '', ''],
  ['/api/v1/nodes/master-0/', '', 'nodes', '', 'master-0', ''],
  ['/api/v1/pods', '', 'pods', '', '', ''],
  ['/api/v1/namespaces', '', 'namespaces', '', '', ''],
  ['/api/v1/namespaces/shop', '', 'namespaces', '', 'shop', ''],
  ['/api/v1/namespaces/shop/finalize', '', 'namespaces', '', 'shop', 'finalize'],
  ['/api/v1/namespaces/shop/status', '', 'namespaces', '', 'shop', 'status'],
  ['/api/v1/watch/namespaces/shop/pods/web', '', 'pods', 'shop', 'web', ''],
  ['/api/v1/proxy/nodes/master-0/metrics', '', 'nodes', '', 'master-0', ''],
  ['/api/v1/nodes/master-0/proxy/logs/journal', '', 'nodes', '', 'master-0', 'proxy'],
  ['/apis/example.com/v1/roles/system%3Aadmin', 'example.com', 'roles', '', 'system:admin', ''],
  ['/api/v1/nodes/100%', '', 'nodes', '', '100%', ''],
])('parses %s', (path, group, resource, namespace, name, subresource) => {
  expect(parseApiPath(path)).toEqual({ object: { group, resource, namespace, name }, subresource });
});

test.each(['', '/', '/readyz', '/api', '/api/v1', '/apis/apps', '/apis/apps/v1', '/openapi/v3/apis/apps/v1'])(
  'returns null for the non-resource path %j',
  (path) => expect(parseApiPath(path)).toBeNull(),
);
