import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { createGlobPredicate, createPatternPredicate } from '../../src/filter/patterns.ts';
import { createResourcePredicate } from '../../src/filter/resources.ts';

it('matches a wildcard as a regular expression would', async () => {
  const createStringArbitrary = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 6 });
  await fc.assert(
    fc.property(createStringArbitrary('a', 'b', '*'), createStringArbitrary('a', 'b'), (glob, name) => {
      return createGlobPredicate(glob)(name) === new RegExp(`^${glob.replaceAll('*', '.*')}$`).test(name);
    }),
    { seed: 4, numRuns: 2000 },
  );
});

it.each([
  [['web'], ['web']],
  [
    ['web*', 'db'],
    ['web', 'web-2', 'db'],
  ],
  [['web*', '-web-2'], ['web']],
  [['web', '-w*'], []],
  [['-web*'], ['db', '']],
  [['-*'], ['']],
])('%j matches %j', (patterns, expected) => {
  expect(['web', 'web-2', 'db', ''].filter(createPatternPredicate(patterns))).toEqual(expected);
});

const TYPES = ['pods', 'pods.metrics.k8s.io', 'deployments.apps', 'daemonsets.apps', 'gateways.example.com'];

it.each([
  [['pods'], ['pods']],
  [['pods.*'], ['pods', 'pods.metrics.k8s.io']],
  [['deployments'], ['deployments.apps']],
  [
    ['deploy', 'Gateway'],
    ['deployments.apps', 'gateways.example.com'],
  ],
  [['deployments.v1.apps'], ['deployments.apps']],
  [['*.apps', '-ds'], ['deployments.apps']],
  [['*.*'], TYPES],
  [['-*.apps', '-pods.*'], ['gateways.example.com']],
])('the resource patterns %j match %j', (patterns, expected) => {
  const test = createResourcePredicate(patterns);
  const matchesType = (type) => test({ resource: type.split('.')[0], group: type.split('.').slice(1).join('.') });
  expect(TYPES.filter(matchesType)).toEqual(expected);
});
