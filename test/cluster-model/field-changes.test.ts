import { expect, test } from 'vitest';
import { diffFields, getFieldChanges } from '../../src/cluster/writes/field-changes.ts';
import { createAuditEvent, createWorkload } from '../support/gather.ts';
import { decodeRequests } from '../support/requests.ts';

const computeChanges = (...steps) =>
  getFieldChanges(
    decodeRequests(
      steps.map(([verb, options], time) =>
        createAuditEvent(time, createWorkload('operator'), verb, 'things shop/a', options),
      ),
    ),
  );
const createThing = (resourceVersion, spec) => ({ kind: 'Thing', metadata: { resourceVersion }, spec });

test('reports the leaf fields that differ, ignoring server-managed metadata', () => {
  const before = { metadata: { generation: 1, labels: {} }, spec: { ports: [{ name: 'a' }], size: 1, note: null } };
  const after = { metadata: { generation: 2 }, spec: { ports: [{ name: 'b' }, { port: 80 }] } };
  expect(diffFields(before, after)).toEqual([
    { path: 'spec.ports[0].name', before: 'a', after: 'b' },
    { path: 'spec.ports[1].port', before: undefined, after: 80 },
    { path: 'spec.size', before: 1, after: undefined },
  ]);
});

test('keys inherited from Object.prototype are treated as ordinary keys', () => {
  expect(diffFields({}, { constructor: 'x' })).toEqual([{ path: 'constructor', before: undefined, after: 'x' }]);
});

test('prefers the response body to the request body', () => {
  expect(
    computeChanges(
      ['create', { responseObject: createThing('1', { size: 1 }) }],
      ['update', { requestObject: createThing('1', {}), responseObject: createThing('1', { size: 1 }) }],
      ['update', { code: 409 }],
      ['patch', { requestObject: { spec: { size: 9 } }, responseObject: createThing('2', { size: 2 }) }],
    ),
  ).toEqual([null, [], null, [{ path: 'spec.size', before: 1, after: 2 }]]);
});

test('falls back to request bodies and patches', () => {
  expect(
    computeChanges(
      ['update', { requestObject: createThing('1', { size: 1 }) }],
      ['update', { requestObject: createThing('2', { size: 2 }) }],
      ['patch', { requestObject: { spec: { size: 3 } } }],
      ['patch', { requestObject: [{ op: 'replace', path: '/spec/size', value: 3 }] }],
      ['patch', { requestObject: [{ op: 'remove', path: '/spec/size' }] }],
    ),
  ).toEqual([
    null,
    [{ path: 'spec.size', before: 1, after: 2 }],
    [{ path: 'spec.size', before: 2, after: 3 }],
    [],
    [{ path: 'spec.size', before: 3, after: undefined }],
  ]);
});

test('without bodies, only a repeated version shows a no-op', () => {
  const createUpdate = (resourceVersion) => ['update', { resourceVersion }];
  expect(computeChanges(createUpdate('7'), createUpdate('7'), createUpdate('8'), ['patch', {}])).toEqual([
    [],
    null,
    null,
    null,
  ]);
});
