import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { sortByKey } from '../src/util/sort.ts';

const START = 1.7e15;
const keys = fc.oneof(
  { weight: 20, arbitrary: fc.integer({ min: 0, max: 50 }).map((micros) => START + micros) },
  { weight: 20, arbitrary: fc.integer({ min: 0, max: 1e9 }).map((micros) => START + micros) },
  { weight: 4, arbitrary: fc.nat(52).map((power) => -(2 ** power)) },
  { weight: 1, arbitrary: fc.constantFrom(0, 0.5, 9e15) },
);
const items = fc
  .tuple(fc.array(keys, { maxLength: 400, size: 'max' }), fc.subarray([Infinity, -Infinity, Infinity]))
  .map((lists) => lists.flat().map((key, index) => ({ key, rest: (index * 7) % 5, index })));

test.each([
  ['stable', undefined],
  ['with a tie-break', (a, b) => a.rest - b.rest],
])('bucket sort matches comparison sort: %s', async (_, tieBreak) => {
  const property = fc.property(items, (unsortedItems) => {
    const expected = unsortedItems.toSorted((a, b) => a.key - b.key || (tieBreak?.(a, b) ?? 0));
    expect(sortByKey(unsortedItems, ({ key }) => key, tieBreak)).toEqual(expected);
  });
  await fc.assert(property, { seed: 4 });
});
