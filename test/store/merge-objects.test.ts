import { expect, test } from 'vitest';
import { UNKNOWN_LOCATION } from '../../src/kubernetes/source.ts';
import { mergeEvents, mergeSnapshots } from '../../src/store/merge-objects.ts';

const createTestSource = (file) => ({ ...UNKNOWN_LOCATION, input: 'bundle', file });
const createEvent = (id, fields = {}) => ({
  source: createTestSource('a'),
  line: 1,
  id,
  first: 1,
  last: 1,
  count: 1,
  ...fields,
});
const createSnapshot = (name, fields = {}) => ({
  source: createTestSource('a'),
  line: 1,
  object: { group: '', resource: 'pods', namespace: 'shop', name },
  form: 'object',
  created: 1,
  deleting: null,
  finalizers: [],
  owners: [],
  managers: [],
  conditions: [],
  lock: null,
  podDetails: null,
  history: [],
  ...fields,
});

function expectInAnyOrder(merge, input, expected) {
  expect(merge(input)).toEqual(expected);
  expect(merge(input.toReversed())).toEqual(expected);
}

test('duplicates of an Event count once, in their latest state', () => {
  const later = createEvent('shop/a', { source: createTestSource('b'), last: 9, count: 3 });
  const other = createEvent('shop/b', { first: 0 });
  expectInAnyOrder(mergeEvents, [createEvent('shop/a'), later, other], [other, later]);
});

test('Events without an id are all kept, and ties are ordered deterministically', () => {
  const events = [
    createEvent('shop/a'),
    createEvent('shop/b'),
    createEvent(null, { line: 2 }),
    createEvent(null, { line: 3 }),
  ];
  expectInAnyOrder(mergeEvents, events, events);
});

test.each([
  ['was created again', { deleting: 1e15 }, { created: 2e15 }],
  ['is being deleted', {}, { deleting: 2 }],
  ['has lost a finalizer', { deleting: 2, finalizers: ['x', 'y'] }, { deleting: 2, finalizers: ['x'] }],
  ['was renewed later', { lock: { renewed: 2 } }, { lock: { renewed: 3 } }],
  [
    'has more restarts',
    { podDetails: { containers: [{ restarts: 1 }] } },
    { podDetails: { containers: [{ restarts: 2 }] } },
  ],
  ['says more', {}, { managers: [{ time: null }] }],
])('prefers the snapshot that %s', (_, olderFields, newerFields) => {
  const winner = createSnapshot('b', { ...newerFields, source: createTestSource('z') });
  expectInAnyOrder(
    mergeSnapshots,
    [createSnapshot('b', olderFields), winner, createSnapshot('a')],
    [createSnapshot('a'), winner],
  );
});
