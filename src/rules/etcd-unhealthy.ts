import { getAgeOrigin, getInputEndTime } from '../cluster/clock.ts';
import type { ClusterModel } from '../cluster/cluster-model.ts';
import type { Fault } from '../cluster/dependency.ts';
import { type EtcdLine, type EtcdMember, listEtcdMembers, listEtcdStatuses } from '../cluster/etcd.ts';
import { listRecords } from '../cluster/records.ts';
import { findMaxBy, getLast, isNonEmpty, sumBy, takeHeadAndTail, uniqueBy } from '../util/collections.ts';
import {
  DAY,
  getIntervalDuration,
  HOUR,
  hasDate,
  hasDatedEnd,
  hasDatedStart,
  type Interval,
  MINUTE,
  type Micros,
  mergeIntervals,
  SECOND,
  toDate,
  toSeconds,
} from '../util/time.ts';
import { findBusiestWindow, getItemTime } from '../util/time-windows.ts';
import {
  createMemberFields,
  type EtcdDiagnostic,
  type EtcdThresholds,
  formatEtcdMessage,
  formatHeadline,
  formatMemberName,
  type SlowStep,
} from './etcd-unhealthy/diagnostic.ts';
import { defineRule } from './rule.ts';

export const etcdUnhealthy = defineRule({
  name: 'etcd-unhealthy',
  title: 'etcd with slow fsync, no leader, frequent leader elections or a full database',
  needs: ['logs'],
  thresholds: {
    slowRequests: { default: 100, inExcerpt: 1, meaning: 'slow requests, or late heartbeats, of one member' },
    slowSeconds: { default: 1, meaning: 'an fsync this slow is reported, and a request this slow is a warning' },
    leaderlessSeconds: { default: 10, inExcerpt: 0, meaning: 'how long a member must have had no leader' },
    elections: { default: 10, inExcerpt: 2, meaning: 'leader elections within an hour' },
    quotaPercent: { default: 80, meaning: 'how much of its quota a database must fill' },
  },
  chart: { rows: 'actors' },
  detect(cluster, { slowSeconds, leaderlessSeconds, quotaPercent }) {
    const members = listEtcdMembers(cluster);
    return [
      ...members.flatMap((member) => diagnoseEtcdSlowness(cluster, member, slowSeconds * SECOND)),
      ...members.flatMap((member) => diagnoseEtcdLeaderLoss(member, leaderlessSeconds * SECOND)),
      ...members.flatMap((member) => diagnoseEtcdElections(cluster, member)),
      ...diagnoseEtcdAlarms(cluster, members),
      ...diagnoseEtcdHealthChecks(cluster),
      ...diagnoseEtcdQuota(cluster, members, quotaPercent),
    ];
  },
  formatMessage: formatEtcdMessage,
});

/** The timeout of the apiserver's etcd health check. */
const MIN_STALL_DURATION = 2 * SECOND;
/** After the first few hundred, slow requests are aggregated per minute. */
const MAX_STALL_GAP = MINUTE;
/** An issue last logged within this duration of the end of the input is considered ongoing. */
const RECENT_WINDOW = 5 * MINUTE;

const SLOW_STEPS: SlowStep[] = ['slow-request', 'slow-sync', 'late-heartbeat'];

const getDuration = ({ classification }: EtcdLine) => classification.took ?? 0;
const sumLineCounts = (lines: readonly EtcdLine[]) => sumBy(lines, ({ classification }) => classification.lines);

function diagnoseEtcdSlowness(cluster: ClusterModel, member: EtcdMember, slowThreshold: Micros): EtcdDiagnostic | [] {
  const lines = SLOW_STEPS.flatMap((step) => member.getLines(step)).sort((a, b) => a.time - b.time);
  if (!isNonEmpty(lines)) return [];
  const steps = SLOW_STEPS.flatMap((step) => {
    const stepLines = member.getLines(step);
    if (!isNonEmpty(stepLines)) return [];
    const slowest = findMaxBy(stepLines, getDuration);
    return { step, count: sumLineCounts(stepLines), maxDuration: getDuration(slowest), slowest };
  });
  const [last, slowest] = [getLast(lines), findMaxBy(lines, getDuration)];
  const isRecentlySlow = lines.some((line) => getDuration(line) >= slowThreshold && line.time >= last.time - DAY);
  const stalls = lines
    .filter((line) => getDuration(line) >= MIN_STALL_DURATION)
    .map((line) => ({ from: line.time - getDuration(line), to: line.time }));
  const note = `${formatMemberName(member.name)} logged latencies of 2 s or more at that time`;
  return {
    ...createMemberFields(member.pod, {
      problem: 'slow',
      member: member.name,
      steps,
      slowRequests: sumLineCounts(member.getLines('slow-request')),
      worstSeconds: toSeconds(getDuration(slowest)),
      elections: listElections(member).length,
      entry: slowest,
    }),
    severity: isRecentlySlow ? 'warning' : 'info',
    from: lines[0].time,
    to: last.time,
    count: sumLineCounts(lines),
    ongoing: isRecent(cluster, last),
    records: takeHeadAndTail(lines, 1),
    keyRecords: steps.map((step) => step.slowest),
    meetsThresholds: ({ slowRequests }: EtcdThresholds) =>
      steps.some(({ step, count, maxDuration }) =>
        step === 'slow-sync' ? maxDuration >= slowThreshold : count >= slowRequests,
      ),
    faults: createFaults(member, mergeIntervals(stalls, MAX_STALL_GAP), note),
  };
}

function hasLeaderlessInterval({ leaderlessIntervals }: EtcdMember, { leaderlessSeconds }: EtcdThresholds): boolean {
  return leaderlessIntervals.some((interval) => getIntervalDuration(interval) >= leaderlessSeconds * SECOND);
}

function diagnoseEtcdLeaderLoss(member: EtcdMember, minDuration: Micros): EtcdDiagnostic | [] {
  const intervals = member.leaderlessIntervals.filter((interval) => getIntervalDuration(interval) >= minDuration);
  if (!isNonEmpty(intervals)) return [];
  const last = getLast(intervals);
  const longest = findMaxBy(intervals, getIntervalDuration);
  const ongoing = last.isOngoing && getIntervalDuration(last) >= MINUTE;
  const fields = createMemberFields(member.pod, {
    problem: 'no leader',
    member: member.name,
    maxDuration: getIntervalDuration(longest),
    worstSeconds: hasDatedEnd(last) ? toSeconds(getIntervalDuration(longest)) : null,
    elections: listElections(member).length,
    entry: longest.records[0],
  });
  const failureSpans = ongoing ? intervals.with(-1, { ...last, to: Infinity }) : intervals;
  return {
    ...fields,
    severity: ongoing ? 'error' : 'warning',
    from: intervals[0].from,
    to: last.to,
    count: intervals.length,
    ongoing,
    records: intervals.flatMap(({ records }) => takeHeadAndTail(records, 1)),
    meetsThresholds: (thresholds: EtcdThresholds) => hasLeaderlessInterval(member, thresholds),
    faults: createFaults(member, failureSpans, formatHeadline(fields.details)),
  };
}

/** Elections are reported only for a member whose leader loss is not reported. */
function diagnoseEtcdElections(cluster: ClusterModel, member: EtcdMember): EtcdDiagnostic | [] {
  const elections = listElections(member);
  const busiest = findBusiestWindow(elections, getItemTime, HOUR);
  if (!isNonEmpty(busiest)) return [];
  const last = getLast(busiest);
  return {
    ...createMemberFields(member.pod, {
      problem: 'elections',
      member: member.name,
      elections: elections.length,
      entry: last,
    }),
    severity: 'warning',
    from: busiest[0].time,
    to: last.time,
    count: busiest.length,
    ongoing: isRecent(cluster, last),
    records: takeHeadAndTail(busiest, 2),
    meetsThresholds: (thresholds: EtcdThresholds) =>
      busiest.length >= thresholds.elections && !hasLeaderlessInterval(member, thresholds),
  };
}

/** Returns one entry per raft term, except each file's first: a starting member logs the existing leader. */
function listElections(member: EtcdMember): EtcdLine[] {
  const elected = member.getLines('elected');
  const startupLines = new Set(uniqueBy(elected, ({ source }) => source.file));
  return uniqueBy(elected, ({ classification }) => classification.value).filter((line) => !startupLines.has(line));
}

function createFaults({ isControlPlane }: EtcdMember, intervals: readonly Interval[], note: string): Fault[] {
  const datedIntervals = isControlPlane ? intervals.filter(hasDatedStart) : [];
  return datedIntervals.map(({ from, to }) => ({ kind: 'etcd', from, to, note }));
}

function isRecent(cluster: ClusterModel, line: EtcdLine): boolean {
  return hasDate(line) && getInputEndTime(cluster, line) - line.time <= RECENT_WINDOW;
}

const GIB = 1024 ** 3;
/** Maps each alarm to the error that clients get while it is active. */
const ALARM_ERRORS = new Map([
  ['NOSPACE', 'database space exceeded'],
  ['CORRUPT', 'corrupt cluster'],
] as const);

function getCollectionTimeFields(cluster: ClusterModel): Interval & { ongoing: true; count: 1 } {
  const now = getAgeOrigin(cluster);
  return { from: now, to: now, ongoing: true, count: 1 };
}

/** An alarm applies to the whole cluster, whichever member raised it. */
function diagnoseEtcdAlarms(cluster: ClusterModel, members: readonly EtcdMember[]): EtcdDiagnostic[] {
  const statuses = listEtcdStatuses(cluster);
  const hasAlarmList = statuses.flatMap(({ records }) => records).some((line) => line.classification.alarms !== null);
  const rejections = cluster.getClassifiedLogs('etcd').filter((line) => line.classification.step === 'space-exceeded');
  return [...ALARM_ERRORS].flatMap(([alarm, error]): EtcdDiagnostic | [] => {
    const matchesAlarm = ({ classification }: EtcdLine) => (classification.alarm ?? alarm) === alarm;
    const statusesWithAlarm = statuses.filter((status) => status.alarms?.includes(alarm));
    const membersWithAlarm = members.filter((member) => member.getLines('alarm').some(matchesAlarm));
    const lines = [
      ...membersWithAlarm.flatMap((member) => member.getLines('alarm').filter(matchesAlarm)),
      ...(alarm === 'NOSPACE' ? rejections : []),
    ].sort((a, b) => a.time - b.time);
    if (statusesWithAlarm.length + lines.length === 0) return [];

    const lastLine = lines.at(-1) ?? null;
    const clearedLine = members
      .flatMap((member) => member.getLines('alarm-cleared'))
      .find((line) => matchesAlarm(line) && lastLine !== null && line.time > lastLine.time);
    // A client's error indicates the alarm only while it recurs; a member's entry does until the alarm is cleared.
    const isLogged =
      lastLine !== null &&
      clearedLine === undefined &&
      (membersWithAlarm.length > 0 || !hasDate(lastLine) || isRecent(cluster, lastLine));
    const isControlPlaneEtcd =
      membersWithAlarm.length === 0 || membersWithAlarm.some(({ isControlPlane }) => isControlPlane);
    const ongoing = statusesWithAlarm.length > 0 || (isLogged && !(hasAlarmList && isControlPlaneEtcd));
    const now = getCollectionTimeFields(cluster);
    const from = lines[0]?.time ?? now.from;
    const to =
      statusesWithAlarm.length > 0 && toDate(from) !== null ? now.to : (clearedLine?.time ?? lastLine?.time ?? from);
    const isCleared = clearedLine !== undefined || hasAlarmList;
    const baseFields = createMemberFields(null, { problem: 'alarm', member: null, alarm, isCleared });
    const note = formatHeadline(baseFields.details);
    // `etcdctl` does not report when the alarm was raised.
    const faultStart = lastLine === null ? from - 10 * MINUTE : from;
    return {
      ...baseFields,
      objects: [...statusesWithAlarm, ...membersWithAlarm].flatMap(({ pod }) => pod ?? []),
      severity: ongoing ? 'error' : 'warning',
      from,
      to,
      count: Math.max(lines.length, 1),
      ongoing,
      records: listRecords(...takeHeadAndTail(lines, 2), clearedLine),
      keyRecords: statusesWithAlarm.flatMap(({ records }) =>
        records.filter(({ classification }) => classification.alarms?.includes(alarm)),
      ),
      faults: isControlPlaneEtcd ? [{ kind: 'etcd', from: faultStart, to: ongoing ? Infinity : to, note, error }] : [],
    };
  });
}

function diagnoseEtcdHealthChecks(cluster: ClusterModel): EtcdDiagnostic[] {
  const statuses = listEtcdStatuses(cluster).filter(({ endpoint }) => endpoint !== null);
  // While an alarm is active, every member's health check fails with the alarm as its error.
  const failingStatuses = statuses.filter(
    ({ error, hasLeader }) => hasLeader === false || (error && !/alarm/i.test(error)),
  );
  const hasLostQuorum = 2 * failingStatuses.length >= statuses.length;
  const now = getCollectionTimeFields(cluster);
  return failingStatuses.map((status) => {
    const { name, endpoint, pod, error } = status;
    const counts = { healthyCount: statuses.length - failingStatuses.length, memberCount: statuses.length };
    const baseFields = createMemberFields(pod, { problem: 'unreachable', member: name ?? endpoint, error, ...counts });
    const note = formatHeadline(baseFields.details);
    return {
      ...baseFields,
      ...now,
      severity: hasLostQuorum ? 'error' : 'warning',
      records: status.records.filter(({ classification: { error, hasLeader } }) => error || hasLeader === false),
      faults: hasLostQuorum ? [{ kind: 'etcd', from: now.from - 10 * MINUTE, to: Infinity, note }] : [],
      dependencies: pod === null ? [] : [{ kind: 'object', object: pod, from: now.from, to: now.to }],
    };
  });
}

function diagnoseEtcdQuota(cluster: ClusterModel, members: readonly EtcdMember[], quotaPercent: number) {
  const memberWithQuota = members.findLast((member) => member.isControlPlane && member.getLines('quota').length > 0);
  const configuredQuota = memberWithQuota?.getLines('quota').at(-1)?.classification.value ?? null;
  return listEtcdStatuses(cluster).flatMap((status): EtcdDiagnostic | [] => {
    const { bytes, bytesInUse, alarms: raisedAlarms } = status;
    if (bytes === null || raisedAlarms?.includes('NOSPACE')) return [];
    const knownQuota = status.quota ?? configuredQuota;
    // The default quota is 2 GiB. OpenShift sets 8 GiB, which is also assumed for a larger database without an alarm.
    const quota = knownQuota ?? (cluster.getPlatform().name === 'OpenShift' || bytes > 2 * GIB ? 8 : 2) * GIB;
    if (100 * bytes < quotaPercent * quota) return [];
    const [member, isQuotaKnown] = [status.name ?? status.endpoint, knownQuota !== null];
    return {
      ...createMemberFields(status.pod, { problem: 'quota', member, bytes, bytesInUse, quota, isQuotaKnown }),
      ...getCollectionTimeFields(cluster),
      severity: 'warning',
      confidence: isQuotaKnown ? 'proven' : 'likely',
      records: status.records.filter(({ classification }) => classification.bytes !== null),
    };
  });
}
