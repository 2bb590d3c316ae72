/** Builders for the requests, log lines and objects of a leader election. */

import { join } from 'node:path';
import { buildClusterModel } from '../../src/cluster/build.ts';
import { analyze } from '../../src/index.ts';
import { ingestInputs } from '../../src/store/ingest.ts';
import { ANALYSIS_SELECTION } from '../../src/store/selection.ts';
import { createAuditEvent, createSeries, createWorkload, formatKlogLine, toIsoTime, writeGather } from './gather.ts';

export const loadClusterModel = async (input) =>
  buildClusterModel(await ingestInputs([input], ANALYSIS_SELECTION, { jobs: 1 }));

export const LEASE = 'leases.coordination.k8s.io shop/web-lock';
export const firstReplica = createWorkload('web');
export const secondReplica = createWorkload('web', 'shop', '7c9d5b6f8-p7m2z');

/** Returns one write every `period` seconds, from `from` to `to`. */
export const createRenewals = (actor, from, to, { lock = LEASE, period = 2, options = (_at) => ({}) } = {}) =>
  createSeries(
    (to - from) / period + 1,
    period,
    (seconds) =>
      createAuditEvent(seconds, actor, 'update', lock, {
        resourceVersion: String(Math.round(seconds * 100) + 1),
        ...options(seconds),
      }),
    from,
  );

/** Returns the write that acquires the lock, and the renewals that immediately follow. */
export const createLeadershipWrites = (actor, from, to, settings = {}) => [
  ...createRenewals(actor, from - 0.01, from - 0.01, settings),
  ...createRenewals(actor, from, to, settings),
];

export const createPolls = (actor, from, to, lock = LEASE, options = {}) =>
  createSeries(
    Math.floor((to - from) / 3) + 1,
    3,
    (seconds) => createAuditEvent(seconds, actor, 'get', lock, options),
    from,
  );

/** Returns unrelated requests, which show that the audit log has no gap. */
export const createBackgroundTraffic = (from, to) =>
  createPolls({ user: 'system:apiserver' }, from, to, 'namespaces default');

const createLineFactory =
  (level, message) =>
  (seconds, lock = 'shop/web-lock') =>
    formatKlogLine(seconds, level, message(lock), 'leaderelection.go:250');
export const createAttemptingLine = createLineFactory('I', (lock) => `attempting to acquire leader lease ${lock}...`);
export const createAcquiredLine = createLineFactory('I', (lock) => `successfully acquired lease ${lock}`);
export const createFailedToRenewLine = createLineFactory(
  'I',
  (lock) => `failed to renew lease ${lock}: timed out waiting for the condition`,
);
export const createLockErrorLine = (seconds, error) =>
  createLineFactory('E', (lock) => `error retrieving resource lock ${lock}: ${error}`)(seconds);
export const createSigtermLine = (seconds) =>
  formatKlogLine(seconds, 'I', 'Received SIGTERM or SIGINT signal, shutting down controller.');

export const createObjectFile = (apiVersion, kind, metadata, rest = {}) => ({
  [`namespaces/${metadata.namespace ?? metadata.name}/${kind.toLowerCase()}-${metadata.name}.json`]: JSON.stringify({
    apiVersion,
    kind,
    metadata: { resourceVersion: '1', ...metadata },
    ...rest,
  }),
});

export const createLeaseFile = (holderIdentity, acquiredAt, renewedAt) =>
  createObjectFile(
    'coordination.k8s.io/v1',
    'Lease',
    { namespace: 'shop', name: 'web-lock' },
    {
      spec: {
        holderIdentity,
        leaseDurationSeconds: 15,
        acquireTime: toIsoTime(acquiredAt),
        renewTime: toIsoTime(renewedAt),
      },
    },
  );

export const createPodFile = ({ namespace, pod }, status = {}, nodeName = 'worker-0') =>
  createObjectFile('v1', 'Pod', { namespace, name: pod }, { spec: { nodeName }, status });

export const createEventFile = (seconds, reason, involvedObject, message) =>
  createObjectFile(
    'v1',
    'Event',
    { namespace: involvedObject.namespace, name: `${involvedObject.name}.${seconds}` },
    { involvedObject, reason, message, type: 'Normal', lastTimestamp: toIsoTime(seconds) },
  );

export const createTimestampFile = (seconds) => ({
  timestamp: `${toIsoTime(seconds).slice(0, 26).replace('T', ' ')} +0000 UTC m=+0.100000000\n`,
});

/** Writes `lines` to one short file and returns all findings for it. */
export const analyzePastedLines = async (...lines) =>
  (await analyze([join(writeGather({ 'paste.txt': lines }), 'paste.txt')], { jobs: 1 })).findings;
