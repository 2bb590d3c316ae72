import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { createObjectLookup } from '../../src/cluster/lookup.ts';
import { mayBeSameObject } from '../../src/kubernetes/object.ts';

const createKeyArbitrary = (...namespaces) =>
  fc.record({
    group: fc.constantFrom('', 'apps', null),
    resource: fc.constantFrom('pods', 'services'),
    namespace: fc.constantFrom(...namespaces),
    name: fc.constantFrom('web', 'default'),
  });

test('a lookup returns the same objects as a linear scan, in the same order', async () => {
  const objects = fc.oneof(
    ...[createKeyArbitrary('a', 'b', ''), createKeyArbitrary('a', 'b', null)].map((key) =>
      fc.array(key, { maxLength: 60, size: 'max' }),
    ),
  );
  const equalityProperty = fc.property(objects, createKeyArbitrary('a', 'b', 'c', '', null), (allObjects, key) => {
    const expected = allObjects.filter((object) => object.name === key.name && mayBeSameObject(key, object));
    expect(createObjectLookup(allObjects, (object) => object)(key)).toEqual(expected);
  });
  await fc.assert(equalityProperty, { seed: 1, numRuns: 300 });
});
