import { expect, test } from 'vitest';
import { resolveProbePort, resolveServicePort } from '../../../src/kubernetes/evaluate/ports.ts';
import { createContainer } from './support.ts';

const ports = [{ name: 'web', port: 8000, protocol: 'TCP' }];

test.each([
  [8000, 'TCP', ports, 'declared'],
  ['web', 'TCP', ports, 'declared'],
  [8000, 'UDP', ports, 'protocol-mismatch'],
  [8001, 'TCP', ports, 'undeclared'],
  [8001, 'TCP', [], 'nothing-declared'],
  ['http', 'TCP', [], 'name-not-found'],
  ['web', 'TCP', [{ port: 8000, protocol: 'TCP' }], 'unknown'],
  [8000, 'TCP', undefined, 'unknown'],
  [undefined, 'TCP', ports, 'unknown'],
])('targetPort %j/%s against %j is %s', (targetPort, protocol, ports, expected) => {
  expect(
    resolveServicePort({ port: 80, targetPort, protocol }, { containers: [createContainer({ ports })] }).type,
  ).toBe(expected);
});

test.each([
  ['web', 'name-not-found'],
  [8000, 'declared'],
  [9000, 'nothing-declared'],
  [null, undefined],
])('probe port %j beside a sidecar is %s', (port, expected) => {
  const containers = [createContainer({ name: 'proxy', role: 'sidecar', ports }), createContainer()];
  expect(resolveProbePort({ port }, containers[1], { containers })?.type).toBe(expected);
});
