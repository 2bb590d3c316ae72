import { expect, test } from 'vitest';
import { getPodResources } from '../../../src/kubernetes/evaluate/pod-resources.ts';
import { formatQuantity, parseQuantity } from '../../../src/kubernetes/evaluate/quantity.ts';
import { createContainer } from './support.ts';

test.each([
  ['0.1', 'cpu', '100m'],
  ['2000m', 'cpu', '2'],
  ['.5', 'cpu', '500m'],
  ['1024', 'pods', '1024'],
  ['1.5Gi', 'memory', '1536Mi'],
  ['129e6', 'memory', '129M'],
  ['1E', 'memory', '1E'],
  ['1E3', 'cpu', '1k'],
  ['10G', 'storage', '10G'],
  ['1e-12', 'cpu', '1n'],
  ['-1Ki', 'memory', '-1Ki'],
  ['7Ei', 'storage', '7Ei'],
  ['0Mi', 'memory', '0'],
  ['100m', 'memory', '100m'],
])('formats %s of %s as %s', (text, resource, expected) => {
  expect(formatQuantity(parseQuantity(text), resource)).toBe(expected);
});

test.each(['', '.', 'Mi', '1K', '1mi', '1GB', '1 Gi', '1e999999', undefined])('rejects %j', (text) => {
  expect(parseQuantity(text)).toBeUndefined();
});

test.each([
  [
    [
      ['app', '1'],
      ['app', '2'],
    ],
    '3',
  ],
  [
    [
      ['init', '4'],
      ['init', '1'],
      ['app', '2'],
    ],
    '4',
  ],
  [
    [
      ['sidecar', '1'],
      ['init', '4'],
      ['app', '2'],
    ],
    '5',
  ],
  [
    [
      ['init', '4'],
      ['sidecar', '1'],
      ['app', '2'],
    ],
    '4',
  ],
  [
    [
      ['init', '1'],
      ['sidecar', '1'],
      ['app', '2'],
    ],
    '3',
  ],
])('containers %j request %s', (roles, expected) => {
  const containers = roles.map(([role, cpu]) => createContainer({ role, requests: { cpu } }));
  expect(getPodResources({ containers }, 'requests').get('cpu')).toBe(parseQuantity(expected));
});

test('a limit is the default request, and absent resources are unknown', () => {
  const containers = [createContainer({ requests: { cpu: '0' }, limits: { cpu: '1', memory: '1Gi' } })];
  expect(getPodResources({ containers }, 'requests')).toEqual(new Map([['memory', parseQuantity('1Gi')]]));
  expect(getPodResources({ containers: [{ name: 'app' }] }, 'requests')).toBeUndefined();
});
