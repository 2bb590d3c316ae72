import { expect, test } from 'vitest';
import {
  evaluateClaimQuota,
  evaluatePodQuota,
  evaluateServiceQuota,
  parseQuotaMessage,
} from '../../../src/kubernetes/evaluate/quota.ts';
import { createContainer } from './support.ts';

test('parses an exceeded quota', () => {
  const message =
    'pods "a" is forbidden: exceeded quota: team, requested: limits.cpu=500m,pods=1, used: limits.cpu=1600m,pods=3, limited: limits.cpu=2,pods=4.';
  expect(parseQuotaMessage(message)).toMatchObject({
    quotaName: 'team',
    usages: [
      { resource: 'limits.cpu', isExceeded: true },
      { resource: 'pods', isExceeded: false },
    ],
  });
  expect(parseQuotaMessage('write failed: disk quota exceeded')).toBeUndefined();
});

const pod = { containers: [createContainer({ requests: { cpu: '1' }, limits: { memory: '1Gi' } })] };
const claim = { storageClassName: 'ssd', storage: '2Gi' };

test.each([
  ['cpu', '1', '2', evaluatePodQuota, pod, 'match'],
  ['requests.memory', '1025Mi', '2Gi', evaluatePodQuota, pod, 'mismatch'],
  ['services', '5', '2', evaluatePodQuota, pod, 'match'],
  ['count/pods', '2', '2', evaluatePodQuota, {}, 'mismatch'],
  ['cpu', '2', '2', evaluatePodQuota, {}, 'unknown'],
  ['pods', undefined, '2', evaluatePodQuota, pod, 'unknown'],
  ['services', '2', '2', evaluateServiceQuota, {}, 'mismatch'],
  ['services.nodeports', '1', '2', evaluateServiceQuota, { type: 'NodePort', ports: [{}, {}] }, 'mismatch'],
  ['services.loadbalancers', '3', '2', evaluateServiceQuota, { type: 'ClusterIP' }, 'match'],
  ['ssd.storageclass.storage.k8s.io/requests.storage', '0', '1Gi', evaluateClaimQuota, claim, 'mismatch'],
  ['hdd.storageclass.storage.k8s.io/requests.storage', '0', '1Gi', evaluateClaimQuota, claim, 'match'],
])('%s at %s of %s', (resource, used, hard, evaluate, spec, expected) => {
  expect(evaluate({ hard: { [resource]: hard }, used: { [resource]: used }, hasScopes: false }, spec).verdict).toBe(
    expected,
  );
});

test('a quota that may have scopes decides nothing', () => {
  expect(evaluatePodQuota({ hard: { pods: '0' }, used: { pods: '0' } }, pod)).toMatchObject({
    verdict: 'unknown',
    exceeded: [{ resource: 'pods' }],
  });
});
