import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { computePercentile } from '../../src/query/percentile.ts';

test('a percentile equals the value at that rank in sorted order', async () => {
  const values = fc.constantFrom(3, 1e6).chain((max) => fc.array(fc.nat(max), { maxLength: 600, size: 'max' }));
  const rankProperty = fc.property(values, fc.nat(100), (numbers, percent) => {
    const rank = Math.max(Math.ceil((numbers.length * percent) / 100) - 1, 0);
    expect(computePercentile(Float64Array.from(numbers), percent)).toBe(
      numbers.toSorted((a, b) => a - b)[rank] ?? null,
    );
  });
  await fc.assert(rankProperty, { seed: 1 });
});
