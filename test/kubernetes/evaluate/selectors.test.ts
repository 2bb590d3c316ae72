import { expect, test } from 'vitest';
import {
  findNearMiss,
  formatSelector,
  LabelIndex,
  matchNodeSelectorTerms,
  matchSelector,
  parseSelector,
} from '../../../src/kubernetes/evaluate/selectors.ts';

const labels = { app: 'ledger', tier: 'api', cores: '8' };

test.each([
  ['app=ledger,tier in (api,web),!canary', 'match'],
  ['app=ledger,tier notin (api,web)', 'mismatch'],
  ['zone!=a', 'match'],
  ['zone', 'mismatch'],
  ['constructor', 'mismatch'],
  ['cores>4', 'match'],
  ['cores<8', 'mismatch'],
  ['app>4', 'mismatch'],
  ['app=ledger,app=mail', 'mismatch'],
  ['zone=', 'mismatch'],
  ['', 'match'],
])('%j is a %s, also in the index, and is formatted as written', (text, expected) => {
  const selector = parseSelector(text);
  expect(matchSelector(selector, labels)).toBe(expected);
  expect(formatSelector(selector)).toBe(text);
  expect(new LabelIndex([{ labels }, {}]).select(selector)).toEqual(expected === 'match' ? [{ labels }] : []);
});

test.each(['a in (b', '!a=b', 'a b', '=b'])('rejects %j', (text) => expect(parseSelector(text)).toBeUndefined());

test('distinguishes unset from unknown', () => {
  expect(matchSelector(parseSelector('<none>'), labels)).toBe('mismatch');
  expect(matchSelector(undefined, labels)).toBe('unknown');
  expect(matchSelector(parseSelector('a=b'), undefined)).toBe('unknown');
});

test.each([
  ['app=ledgers', 'value'],
  ['app=legder', 'value'],
  ['app=ledger-v2', 'value'],
  ['App=ledger', 'key'],
  ['app-name=ledger', 'key'],
  ['app=ledger', undefined],
  ['app=mail', undefined],
  ['app=ledgers,tier=web', undefined],
  ['owner=ledger', undefined],
  ['cores=4', undefined],
])('%s has a near miss in: %s', (text, expected) => {
  expect(findNearMiss(parseSelector(text), labels)?.differsIn).toBe(expected);
});

test('node selector terms are alternatives, and an empty term matches nothing', () => {
  const empty = { matchExpressions: [], matchFields: [] };
  const byName = { ...empty, matchFields: [{ key: 'metadata.name', operator: 'In', values: ['a'] }] };
  const byLabel = { ...empty, matchExpressions: [{ key: 'zone', operator: 'Exists', values: [] }] };
  expect(matchNodeSelectorTerms([empty], { name: 'a', labels }).verdict).toBe('mismatch');
  expect(matchNodeSelectorTerms([byLabel, byName], { name: 'a' }).verdict).toBe('match');
  expect(matchNodeSelectorTerms([byLabel, byName], { name: 'b' }).verdict).toBe('unknown');
});
