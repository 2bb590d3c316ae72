import type { Source } from '../kubernetes/source.ts';
import { type AuditLog, MAX_AUDIT_LOG_GAP } from '../store/audit-log.ts';
import { compareStrings } from '../util/format-text.ts';
import {
  areOverlapping,
  getBoundingInterval,
  type Interval,
  MINUTE,
  type Micros,
  mergeIntervals,
} from '../util/time.ts';
import { MAX_OUTLIER_COUNT } from './clock-outliers.ts';

export const KUBE_APISERVER = 'kube-apiserver';

/** The combined audit files of one apiserver. Files without a node are attributed to a single apiserver. */
export interface Apiserver {
  node: string | null;
  server: string;
  span: Interval;
  /** Every interval of more than five seconds with no audit events. */
  gaps: Interval[];
  /** The gaps between two files, where another file may be missing. */
  fileGaps: Interval[];
}

export function isApiserverSource(apiserver: Pick<Apiserver, 'node' | 'server'>, source: Source): boolean {
  return apiserver.node === source.node && apiserver.server === (source.server ?? KUBE_APISERVER);
}

export function getApiserverGaps({ gaps }: Apiserver, minDuration: Micros = MINUTE): Interval[] {
  return gaps.filter(({ from, to }) => to - from >= minDuration);
}

/** The time coverage of the audit logs. They rotate by size, so each apiserver's log starts at a different time. */
export class AuditCoverage {
  /** The kube-apiservers first; within each server type, sorted by node. */
  readonly apiservers: Apiserver[];
  readonly kubeApiservers: Apiserver[];
  /** From the first event to the last; null without audit logs. */
  readonly span: Interval | null;

  /** Outliers after `end` are excluded. A log that has many events and ends on another clock is retained whole. */
  constructor(auditLogs: readonly AuditLog[], end: Micros = Infinity) {
    const logs = auditLogs.map((log) => {
      const active = log.active.filter(({ from }) => from <= end);
      return active.length === 0 && log.events > MAX_OUTLIER_COUNT ? log : { ...log, active };
    });
    const byServer = Map.groupBy(logs, ({ source }) => `${source.server ?? KUBE_APISERVER}\0${source.node ?? ''}`);
    const servers = [...byServer]
      .sort(([a], [b]) => compareStrings(a, b))
      .flatMap(([, files]) => createApiserver(files[0].source, files) ?? []);
    this.kubeApiservers = servers.filter(({ server }) => server === KUBE_APISERVER);
    this.apiservers = [...this.kubeApiservers, ...servers.filter(({ server }) => server !== KUBE_APISERVER)];
    this.span = getBoundingInterval(servers.map(({ span }) => span));
  }

  /** The latest time that every kube-apiserver's log covers. */
  get commonEnd(): Micros {
    return this.kubeApiservers.reduce((end, { span }) => Math.min(end, span.to), Infinity);
  }

  /** True if every kube-apiserver's log covers `interval`, so a request that is absent from the logs was never made. */
  coversInterval(interval: Interval): boolean {
    return this.#spansInterval(interval, 'gaps');
  }

  /** Like `coversInterval`, but treats a gap within one file as an idle period. */
  hasFileCoverage(interval: Interval): boolean {
    return this.#spansInterval(interval, 'fileGaps');
  }

  #spansInterval(interval: Interval, gapField: 'gaps' | 'fileGaps'): boolean {
    const isLongOverlap = (gap: Interval) => gap.to - gap.from >= MINUTE && areOverlapping(gap, interval);
    const isCovering = (server: Apiserver) =>
      server.span.from <= interval.from && server.span.to >= interval.to && !server[gapField].some(isLongOverlap);
    return this.kubeApiservers.length > 0 && this.kubeApiservers.every(isCovering);
  }
}

function createApiserver({ node, server }: Source, files: readonly AuditLog[]): Apiserver | null {
  const active = files.flatMap((file) => file.active);
  const span = getBoundingInterval(active);
  if (span === null) return null;
  const fileSpans = files.flatMap((file) => getBoundingInterval(file.active) ?? []);
  return { node, server: server ?? KUBE_APISERVER, span, gaps: findGaps(active), fileGaps: findGaps(fileSpans) };
}

function findGaps(intervals: readonly Interval[]): Interval[] {
  const merged = mergeIntervals(intervals, MAX_AUDIT_LOG_GAP);
  return merged.slice(1).map((next, index) => ({ from: merged[index]?.to ?? next.from, to: next.from }));
}
