import { type ExpiryReport, findExpiryReports, listStoredCertificates } from '../cluster/certificates.ts';
import { getCollectionTime, getInputEndTime } from '../cluster/clock.ts';
import type { Fault } from '../cluster/dependency.ts';
import { getWorkloadName } from '../kubernetes/actor.ts';
import { formatObjectReference, type ObjectKey } from '../kubernetes/object.ts';
import type { Snapshot } from '../kubernetes/snapshot.ts';
import { getLast, type NonEmpty, sumBy, takeHeadAndTail } from '../util/collections.ts';
import { formatDuration, formatList, pluralize } from '../util/format-text.ts';
import {
  formatDateTime,
  getBoundingInterval,
  hasDatedEnd,
  hasDatedStart,
  type Micros,
  SECOND,
  toDate,
  toIso,
  toIsoOrNull,
  UNDATED,
} from '../util/time.ts';
import { formatOccurrences } from './messages.ts';
import { type Diagnostic, defineRule, type Message } from './rule.ts';

/** A placeholder for the Secret or file that stores a certificate known only from errors. */
const UNKNOWN_SECRET: ObjectKey = { group: '', resource: 'secrets', namespace: null, name: null };

interface Expiry {
  notAfter: Micros | null;
  /** The headline, which is also the note on symptoms. */
  statement: string;
  /** Null if only a Secret shows the expiry. */
  reporters: string[] | null;
}

export const certificateExpired = defineRule({
  name: 'certificate-expired',
  title: 'a certificate that has expired and is still in use',
  needs: ['logs', 'events', 'snapshots'],
  thresholds: {
    errors: { default: 3, inExcerpt: 1, meaning: 'errors about one certificate, unless a condition reports it' },
    recentSeconds: { default: 600, meaning: 'maximum age of the last error for the finding to be ongoing' },
    graceSeconds: { default: 300, inExcerpt: 0, meaning: 'grace period for rotating a certificate after it expires' },
  },
  chart: { rows: 'actors', counts: 'error' },
  detect(cluster, { recentSeconds }) {
    const now = getCollectionTime(cluster) ?? -Infinity;
    const stored = listStoredCertificates(cluster).filter(({ notAfter }) => now > notAfter);
    const storedByExpiry = Map.groupBy(stored, ({ notAfter }) => notAfter);
    // Errors without an expiry date are grouped by reporter.
    const byCertificate = Map.groupBy(
      findExpiryReports(cluster),
      (report) => report.notAfter ?? findReporterName(report) ?? '',
    );
    const errorDiagnostics = Array.from(byCertificate.values(), (reports) => {
      const { notAfter, to, record } = getLast(reports);
      const secrets = notAfter === null ? [] : (storedByExpiry.get(notAfter) ?? []).map(({ secret }) => secret);
      const isRecent = toDate(to) === null || getInputEndTime(cluster, record) - to <= recentSeconds * SECOND;
      return createErrorDiagnostic(reports, secrets, isRecent || secrets.length > 0, now);
    });
    const unreported = stored.filter(({ notAfter }) => !byCertificate.has(notAfter));
    return [
      ...errorDiagnostics,
      ...unreported.map((entry) => createSecretDiagnostic(entry.secret, entry.notAfter, now)),
    ];
  },
  formatMessage(group, cluster) {
    const [first] = group;
    if (first.details.reporters !== null) return formatErrorMessage(first, first.details.reporters);
    const { from, to, details } = group.reduce((a, b) => (b.from < a.from ? b : a));
    const headline =
      group.length === 1 ? details.statement : `${pluralize(group.length, 'Secret')} hold expired certificates`;
    return {
      headline,
      summary:
        group.length === 1
          ? `the Secret's certificate expired at ${formatDateTime(from)}, ${formatDuration(to - from)} before collection.`
          : `${headline}; the first expired at ${formatDateTime(from)}.`,
      facts: { notAfter: toIso(from) },
      notes: ['no error in the evidence has this expiry date, so the certificate may be unused'],
      help: `find out why it was not rotated: \`${cluster.getPlatform().cli} describe secret\` shows the issuer`,
    };
  },
});

function findReporterName({ record }: ExpiryReport): string | null {
  if (record.type !== 'log') return formatObjectReference(record.object);
  return getWorkloadName(record.actor) ?? record.source.container ?? record.source.node;
}

function createErrorDiagnostic(
  reports: NonEmpty<ExpiryReport>,
  secrets: readonly Snapshot[],
  ongoing: boolean,
  now: Micros,
): Diagnostic<Expiry> {
  const { notAfter, quote, to } = getLast(reports);
  const isLastDated = hasDatedEnd(getLast(reports));
  const comparableReports = reports.filter((report) => hasDatedStart(report) === isLastDated);
  const from = getBoundingInterval(comparableReports)?.from ?? UNDATED;
  const reporters = [...new Set(reports.flatMap((report) => findReporterName(report) ?? []))];
  const objects = secrets.map(({ object }) => object);
  const subject = objects[0] ? `the certificate in ${formatObjectReference(objects[0])}` : 'a certificate';
  const statement = `${subject} ${notAfter === null ? 'has expired' : `expired at ${formatDateTime(notAfter)}`}`;
  const count = sumBy(reports, (report) => report.count);
  const failureSpan = { from: notAfter === null || !isLastDated ? from : notAfter, to: ongoing ? Infinity : to };
  const error = quote ?? 'certificate has expired';
  return {
    severity: ongoing ? 'error' : 'info',
    confidence: 'proven',
    objects,
    actors: reports.flatMap(({ record }) => (record.type === 'log' ? record.actor : [])),
    from,
    to,
    count,
    ongoing,
    details: { notAfter, statement, reporters },
    records: takeHeadAndTail(reports, 2).map(({ record }) => record),
    keyRecords: secrets.slice(0, 2),
    meetsThresholds({ errors, graceSeconds }: Record<'errors' | 'graceSeconds', number>) {
      if (notAfter !== null && secrets.length > 0 && now - notAfter > graceSeconds * SECOND) return true;
      const isFrequent = count >= errors || reports.some(({ record }) => record.type === 'snapshot');
      return isFrequent && (!isLastDated || to - (notAfter ?? from) >= graceSeconds * SECOND);
    },
    ...(objects.length === 0 && { identities: reporters.length > 0 ? reporters : [''] }),
    faults: (objects.length > 0 ? objects : [UNKNOWN_SECRET]).map(
      (object): Fault => ({ kind: 'object', object, ...failureSpan, note: statement, error }),
    ),
  };
}

function formatErrorMessage({ count, from, to, ongoing, details }: Diagnostic<Expiry>, reporters: string[]): Message {
  return {
    headline: details.statement,
    summary: `${details.statement}; ${formatList(reporters, 3) || 'a client'} reported the error ${formatOccurrences({ count, from, to })}${ongoing ? '' : ', and the errors then stopped'}.`,
    facts: { notAfter: toIsoOrNull(details.notAfter) },
    help: 'renew the certificate and restart the component that presents it; if the date looks wrong, check the clocks of the nodes',
    next: ['logs', '--grep', 'expired', '--summary'],
  };
}

function createSecretDiagnostic(secret: Snapshot, notAfter: Micros, now: Micros): Diagnostic<Expiry> {
  const { object } = secret;
  const statement = `the certificate in ${formatObjectReference(object)} has expired`;
  return {
    severity: 'error',
    confidence: 'proven',
    objects: [object],
    actors: [],
    from: notAfter,
    to: now,
    count: 1,
    ongoing: true,
    details: { notAfter, statement, reporters: null },
    records: [secret],
    meetsThresholds: ({ graceSeconds }: Record<'graceSeconds', number>) => now - notAfter > graceSeconds * SECOND,
    group: 'unreported',
    faults: [{ kind: 'object', object, from: notAfter, to: Infinity, note: statement }],
  };
}
