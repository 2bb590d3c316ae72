import { expect, test } from 'vitest';
import { isLock } from '../../src/cluster/locks.ts';
import {
  createAttemptingLine,
  createObjectFile,
  createPolls,
  createRenewals,
  firstReplica,
  loadClusterModel,
  secondReplica,
} from '../support/elections.ts';
import { getAuditPath, getLogPath, writeGather } from '../support/gather.ts';

const LEADER = { 'control-plane.alpha.kubernetes.io/leader': '{"holderIdentity":"web"}' };

async function isDetectedAsLock(name, { by = firstReplica, options, requests = [], files = {} } = {}) {
  const writes = createRenewals(by, 0, 60, { lock: `configmaps shop/${name}`, options });
  const cluster = await loadClusterModel(writeGather({ [getAuditPath()]: [...writes, ...requests], ...files }));
  return isLock(cluster, { group: '', resource: 'configmaps', namespace: 'shop', name });
}

const createBodyOptions = (annotations) => () => ({ requestObject: { kind: 'ConfigMap', metadata: { annotations } } });

test.each([
  ['its name', 'web-leader-election', {}],
  ['a generated name', '1a2b3c4d.example.com', {}],
  ['the user agent', 'web', { by: { ...firstReplica, userAgent: 'web/v1/leader-election' } }],
  ['a log line', 'web', { files: { [getLogPath(firstReplica)]: [createAttemptingLine(0, 'shop/web')] } }],
  [
    'its snapshot',
    'web',
    { files: createObjectFile('v1', 'ConfigMap', { namespace: 'shop', name: 'web', annotations: LEADER }) },
  ],
  ['its body', 'web', { options: createBodyOptions(LEADER) }],
  ['a standby', 'web', { requests: createPolls(secondReplica, 1, 60, 'configmaps shop/web') }],
])('a ConfigMap is identified as a lock by %s', async (_, name, scenario) => {
  expect(await isDetectedAsLock(name, scenario)).toBe(true);
});

test.each([
  ['nothing but a steady period', 'settings', {}],
  ['a name that only ends like one', 'ip-block', {}],
  ['writes that change nothing', 'web-lock', { options: () => ({ resourceVersion: '7' }) }],
  ['a body without the annotation', 'web-lock', { options: createBodyOptions({}) }],
  [
    'a snapshot without the annotation',
    'web-lock',
    { files: createObjectFile('v1', 'ConfigMap', { namespace: 'shop', name: 'web-lock' }) },
  ],
])('a ConfigMap with %s is not a lock', async (_, name, scenario) => {
  expect(await isDetectedAsLock(name, scenario)).toBe(false);
});
