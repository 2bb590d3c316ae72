/** Finds expired certificates, from the errors that they cause and the Secrets that store them. */

import { type CertificateExpiry, parseCertificateExpiry } from '../kubernetes/certificate.ts';
import { citeSnapshot, type Snapshot } from '../kubernetes/snapshot.ts';
import { isStatusQuote } from '../kubernetes/status-quote.ts';
import { memoize } from '../util/collections.ts';
import { type Interval, type Micros, parseTimestamp } from '../util/time.ts';
import { getAgeOrigin } from './clock.ts';
import type { ClusterModel, ResolvedEvent, ResolvedLogEntry } from './cluster-model.ts';

/** An error about an expired certificate. A condition's interval runs from its transition to the collection time. */
export interface ExpiryReport extends CertificateExpiry, Interval {
  count: number;
  record: ResolvedLogEntry | ResolvedEvent | Snapshot;
}

export interface StoredCertificate {
  secret: Snapshot;
  notAfter: Micros;
}

const NOT_AFTER_ANNOTATIONS = [
  'auth.openshift.io/certificate-not-after',
  'service.beta.openshift.io/expiry',
  'service.alpha.openshift.io/expiry',
];
/** Static pod operators keep a numbered copy of each Secret for every old revision. */
const REVISION_SUFFIX_PATTERN = /-\d+$/;

/** Returns the reports sorted by last occurrence. */
export function findExpiryReports(cluster: ClusterModel): ExpiryReport[] {
  const reports: ExpiryReport[] = [];
  const parseExpiryCached = memoize(parseCertificateExpiry);
  const addReport = (record: ExpiryReport['record'], message: string, from: Micros, to: Micros, count = 1) => {
    const expiry = parseExpiryCached(message);
    if (expiry !== null) reports.push({ ...expiry, from, to, count, record });
  };
  for (const line of cluster.logs) {
    if (line.classification?.kind !== 'event') addReport(line, line.message, line.time, line.time);
  }
  for (const event of cluster.events) addReport(event, event.message, event.first, event.last, event.count);
  const now = getAgeOrigin(cluster);
  for (const snapshot of cluster.snapshots) {
    const condition = snapshot.conditions.find(({ message }) => parseCertificateExpiry(message ?? '') !== null);
    if (!condition?.message) continue;
    const { type, status, message, since } = condition;
    addReport(citeSnapshot(snapshot, since, `${type}=${status}: ${message}`), message, since ?? now, now);
  }
  // An operator also logs its old status when it changes to a new one.
  const isOriginalReport = ({ record }: ExpiryReport) =>
    record.type === 'snapshot' || !isStatusQuote(record.type === 'event' ? record.reason : record.message);
  return reports.filter(isOriginalReport).sort((a, b) => a.to - b.to);
}

export function listStoredCertificates({ snapshots }: ClusterModel): StoredCertificate[] {
  return snapshots.flatMap((secret) => {
    const { object, annotations, owners } = secret;
    if (object.resource !== 'secrets') return [];
    const isOldCopy = REVISION_SUFFIX_PATTERN.test(object.name) && owners.some(({ kind }) => kind === 'ConfigMap');
    const annotationKey = NOT_AFTER_ANNOTATIONS.find((key) => annotations[key]) ?? '';
    const notAfter = parseTimestamp(annotations[annotationKey] ?? '');
    if (notAfter === null || isOldCopy) return [];
    return { secret: citeSnapshot(secret, notAfter, `its certificate expires (${annotationKey})`), notAfter };
  });
}
