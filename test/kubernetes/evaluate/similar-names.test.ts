import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { isSimilarName, SimilarNameIndex } from '../../../src/kubernetes/evaluate/similar-names.ts';

test('the index finds typos, other cases and affixes, in the order of its items', () => {
  const names = ['ledger-api', 'billing', 'Ledger', 'ledger', 'legder', 'old.ledger', 'ledgers', 'ledgerbook'];
  const index = new SimilarNameIndex(names, (name) => name);
  expect(index.listSimilar('ledger')).toEqual(['ledger-api', 'Ledger', 'legder', 'old.ledger', 'ledgers']);
  expect(index.listSimilar('billing-v2')).toEqual(['billing']);
});

test('the index agrees with a comparison of every pair', async () => {
  const nameArbitrary = fc.string({ unit: fc.constantFrom('a', 'b', 'B', '-', '.'), maxLength: 10 });
  const property = fc.property(fc.array(nameArbitrary, { minLength: 60, maxLength: 80 }), (names) => {
    const index = new SimilarNameIndex(names, (name) => name);
    for (const name of names)
      expect(index.listSimilar(name)).toEqual(names.filter((other) => isSimilarName(name, other)));
  });
  await fc.assert(property, { seed: 1, numRuns: 20 });
});
