import { expect, test } from 'vitest';
import { inferStates } from '../../src/cluster/lifetimes/states.ts';
import { createAuditEvent, createWorkload } from '../support/gather.ts';
import { decodeRequests } from '../support/requests.ts';

const SUCCESS = { status: 'Success' };
const createResponseOptions = (metadata) => ({ responseObject: { kind: 'Thing', metadata } });
const deleting = { deletionTimestamp: '2025-03-04T09:30:00Z' };

/** Each step is a verb, or a verb and options. Steps are one second apart unless `options.at` is set. */
function computeStates(resource, steps) {
  const requests = decodeRequests(
    steps.map((step, index) => {
      const [verb, options = {}] = [step].flat();
      return createAuditEvent(options.at ?? index, createWorkload('operator'), verb, `${resource} shop/web`, options);
    }),
  );
  return inferStates(requests[0].object, requests).join(' ');
}

test.each([
  ['a plain life', 'configmaps', ['create', 'update', ['delete', SUCCESS]], 'exists exists gone'],
  ['nothing seen yet', 'configmaps', ['watch', ['get', { code: 403 }], ['get', { code: 404 }]], 'unknown unknown gone'],
  ['a bare 200 means held', 'configmaps', ['delete', 'get'], 'terminating terminating'],
  [
    'the last finalizer',
    'roles',
    ['delete', 'patch', 'patch', ['get', { code: 404 }]],
    'terminating terminating gone gone',
  ],
  ['a write that may have been the last', 'roles', ['delete', 'patch'], 'terminating unknown'],
  ['a Service says nothing', 'services', [['delete', SUCCESS], 'list'], 'unknown unknown'],
  [
    'a held Service, in hindsight',
    'services',
    [['delete', SUCCESS], ['create', { code: 409 }], 'patch', 'create'],
    'terminating terminating gone exists',
  ],
  ['a freed Service, in hindsight', 'services', ['delete', 'create'], 'gone exists'],
  ['a ResourceSlice says nothing', 'resourceslices.resource.k8s.io', ['delete'], 'unknown'],
  ['an export without a Status says nothing', 'configmaps', [['delete', { took: 0 }]], 'unknown'],
  ['a dry run in the URL', 'configmaps', [['delete', { ...SUCCESS, query: 'dryRun=All' }]], 'exists'],
  [
    'a hidden dry run',
    'configmaps',
    [
      ['delete', SUCCESS],
      ['create', { code: 409 }],
    ],
    'unknown exists',
  ],
  ['a dry-run create', 'configmaps', [['create', { query: 'dryRun=All' }]], 'gone'],
  ['a failed delete', 'configmaps', ['get', ['delete', { code: 403 }]], 'exists exists'],
  ['an apply creates', 'roles', ['delete', ['patch', { code: 201 }]], 'terminating exists'],
  ['a binding creates nothing', 'pods', ['delete', ['create', { subresource: 'binding' }]], 'terminating terminating'],
  [
    "a dry run in an eviction's body",
    'pods',
    [['create', { subresource: 'eviction', requestObject: { deleteOptions: { dryRun: ['All'] } } }], 'get'],
    'exists exists',
  ],
  ['an eviction deletes', 'pods', [['create', { subresource: 'eviction' }], 'get'], 'terminating terminating'],
  ['the message', 'services', [['create', { code: 409, message: 'object is being deleted: x' }]], 'terminating'],
  ['a read during the delete', 'configmaps', [['delete', { ...SUCCESS, took: 2 }], 'get'], 'gone gone'],
  [
    'a miss during the create',
    'configmaps',
    [
      ['create', { took: 2 }],
      ['get', { code: 404 }],
    ],
    'exists exists',
  ],
  ['a deletecollection that hit', 'pods', ['get', 'deletecollection', ['get', { code: 404 }]], 'exists gone gone'],
  ['a deletecollection that missed', 'pods', ['get', 'deletecollection', 'get'], 'exists exists exists'],
  ['a finalized Namespace', 'namespaces', ['delete', ['update', { subresource: 'finalize' }]], 'terminating gone'],
  [
    'bodies',
    'services',
    [
      ['delete', createResponseOptions({ ...deleting, finalizers: ['example.com/hold'] })],
      ['patch', createResponseOptions(deleting)],
    ],
    'terminating gone',
  ],
])('%s', (_name, resource, steps, expected) => {
  expect(computeStates(resource, steps)).toBe(expected);
});
