/** Computes a report's coverage: what was read, its time range, and what was missing. */

import { type ClusterModel, getEventsSpan } from '../cluster/cluster-model.ts';
import { getApiserverGaps, isApiserverSource } from '../cluster/coverage.ts';
import { getPodIdentity, listClientIdentities } from '../cluster/identity.ts';
import type {
  ApiserverCoverage,
  Coverage,
  EvidenceType,
  Finding,
  RuleStatus,
  TimeRange,
  WorkloadCoverage,
} from '../kubernetes/report.ts';
import type { Rule } from '../rules/rule.ts';
import { compareStrings } from '../util/format-text.ts';
import {
  getBoundingInterval,
  getDatedBoundingInterval,
  hasDatedStart,
  type Interval,
  toIso,
  toIsoOrNull,
} from '../util/time.ts';
import { formatAgeNotes, formatAuditNotes, formatMissingEvidenceNotes } from './coverage/notes.ts';
import { getObjectCoverage } from './coverage/objects.ts';

export function computeCoverage(
  cluster: ClusterModel,
  rules: readonly Rule[],
  findings: readonly Finding[] = [],
): Coverage {
  const { streams, span } = cluster;
  const present = getEvidenceRanges(cluster);
  const pods = streams.flatMap(({ source }) => (source.pod === null ? [] : `${source.namespace}/${source.pod}`));
  return {
    requests: cluster.requests.length + cluster.undatedRequests,
    logLines: streams.reduce((sum, { lines }) => sum + lines, 0),
    pods: new Set(pods).size,
    events: cluster.collectedEvents.length,
    snapshots: cluster.snapshots.length,
    ...toNullableTimeRange(span),
    evidence: present,
    apiservers: getApiserverCoverage(cluster),
    workloads: getWorkloadCoverage(cluster),
    clients: [...new Set([...cluster.requests.countBy('actor').keys()].flatMap(listClientIdentities))]
      .filter(Boolean)
      .sort(),
    objects: getObjectCoverage(cluster),
    problems: cluster.problems,
    notes: [
      ...formatMissingEvidenceNotes(present, getRuleStatuses(rules, present), findings, cluster.getPlatform().name),
      ...formatAuditNotes(cluster),
      ...formatAgeNotes(cluster),
      ...cluster.notes,
    ],
  };
}

export function getRuleStatuses(rules: readonly Rule[], present: Coverage['evidence']): RuleStatus[] {
  return rules.map(({ name, needs, needsAll, findsDefects = false }) => {
    const isPresent = (type: EvidenceType) => present[type] !== null;
    return { name, checked: needsAll ? needs.every(isPresent) : needs.some(isPresent), needs, findsDefects };
  });
}

function getEvidenceRanges({
  coverage,
  streams,
  collectedEvents: events,
  eventsCollected,
  snapshots,
  collected,
}: ClusterModel): Coverage['evidence'] {
  return {
    audit: coverage.span === null ? null : toNullableTimeRange(coverage.span),
    logs: streams.length === 0 ? null : toNullableTimeRange(getDatedBoundingInterval(streams.map(({ span }) => span))),
    events: events.length > 0 || eventsCollected ? toNullableTimeRange(getEventsSpan(events)) : null,
    snapshots: snapshots.length === 0 ? null : toNullableTimeRange(collected),
  };
}

function getApiserverCoverage({ coverage, requests }: ClusterModel): ApiserverCoverage[] {
  const counts = [...requests.countBy('source')];
  return coverage.apiservers.map((apiserver) => ({
    node: apiserver.node,
    server: apiserver.server,
    ...toTimeRange(apiserver.span),
    requests: counts.reduce((sum, [source, count]) => sum + (isApiserverSource(apiserver, source) ? count : 0), 0),
    gaps: getApiserverGaps(apiserver).map(toTimeRange),
  }));
}

function getWorkloadCoverage({ streams }: ClusterModel): WorkloadCoverage[] {
  const datedStreams = streams.filter(({ span }) => hasDatedStart(span));
  const byName = Map.groupBy(datedStreams, ({ source: { namespace, pod } }) =>
    pod === null ? null : getPodIdentity(namespace, pod),
  );
  return Array.from(byName, ([name, logs]) => ({
    name,
    ...toTimeRange(getBoundingInterval(logs.map(({ span }) => span)) ?? logs[0].span),
  })).sort((a, b) => compareStrings(a.name ?? '', b.name ?? ''));
}

function toTimeRange({ from, to }: Interval): TimeRange {
  return { from: toIso(from), to: toIso(to) };
}

function toNullableTimeRange(span: Interval | null): { from: string | null; to: string | null } {
  return { from: toIsoOrNull(span?.from), to: toIsoOrNull(span?.to) };
}
