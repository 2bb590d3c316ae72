/** The output of `etcdctl` that collectors save: JSON in a must-gather's `etcd_info/`, text in Rancher's `etcd/`. */

import type { EtcdStatus } from '../kubernetes/control-plane.ts';
import { filterMap } from '../util/collections.ts';
import { formatBytes } from '../util/format-text.ts';
import { asArray, asObject, asString, type JsonObject, tryParseJson } from '../util/json.ts';
import { UNDATED } from '../util/time.ts';
import type { ParseContext } from './context.ts';

const ETCDCTL_PATH_PATTERN =
  /(?:^|[/\\])etcd(?:_info)?[/\\](?:endpoint_?(?:status|health)|member_?list|alarm_?list)(?:\.json)?$/;
const ALARM_NAMES = ['NONE', 'NOSPACE', 'CORRUPT'];
const EMPTY_STATUS: EtcdStatus = {
  kind: 'etcd-status',
  id: null,
  name: null,
  endpoint: null,
  error: null,
  hasLeader: null,
  bytes: null,
  bytesInUse: null,
  quota: null,
  alarms: null,
};

type PartialStatus = Partial<EtcdStatus> & { line?: number };

export function isEtcdctlOutput(path: string): boolean {
  return ETCDCTL_PATH_PATTERN.test(path);
}

/** Each status becomes an undated log entry, so that it can be cited like any other line. */
export function readEtcdctl(text: string, { source, sink, options }: ParseContext): void {
  if (!options.objects || options.logs !== 'notable') return;
  const json = tryParseJson(text);
  const isAlarmList = /alarm_?list/.test(source.file);
  const statuses =
    typeof json === 'object' && json !== null ? parseJsonOutput(json, isAlarmList) : parseTextOutput(text);
  for (const { line = 1, ...fields } of statuses) {
    const classification = { ...EMPTY_STATUS, ...fields };
    const message = formatEtcdStatus(classification);
    const timestamp = { time: UNDATED, precision: 0, clock: 'none' } as const;
    sink.emit({
      type: 'logEntry',
      value: { source, line, ...timestamp, level: 'info', message, text: null, extra: false, classification },
    });
  }
}

function parseJsonOutput(json: object, isAlarmList: boolean): PartialStatus[] {
  if (Array.isArray(json)) return filterMap(json.map(asObject), parseEndpointEntry);
  const { members, alarms } = asObject(json);
  if (isAlarmList) {
    const activeAlarms = asArray(alarms).map(asObject);
    const alarmStatuses = activeAlarms.map(({ memberID, alarm }) => ({
      id: toMemberId(memberID),
      alarms: [asString(alarm) ?? ALARM_NAMES[Number(alarm)] ?? 'UNKNOWN'],
    }));
    return alarmStatuses.length > 0 ? alarmStatuses : [{ alarms: [] }];
  }
  return asArray(members).map((member) => {
    const { ID, name, clientURLs } = asObject(member);
    return { id: toMemberId(ID), name: asString(name), endpoint: parseHostAndPort(asArray(clientURLs)[0]) };
  });
}

function parseEndpointEntry(entry: JsonObject): PartialStatus | null {
  const endpoint = parseHostAndPort(entry.Endpoint ?? entry.endpoint);
  // Some OpenShift releases list a socket that only the member itself can reach.
  if (endpoint === null) return null;
  if ('health' in entry)
    return { endpoint, error: entry.health === true ? '' : (asString(entry.error) ?? 'unhealthy') };
  const { header, leader, dbSize, dbSizeInUse, dbSizeQuota, errors } = asObject(entry.Status);
  return {
    endpoint,
    id: toMemberId(asObject(header).member_id),
    hasLeader: header === undefined ? null : Boolean(leader),
    bytes: toPositiveSize(dbSize),
    bytesInUse: toPositiveSize(dbSizeInUse),
    quota: toPositiveSize(dbSizeQuota),
    alarms: parseAlarms(asArray(errors).join(' ')),
  };
}

const HEALTH_LINE_PATTERN = /^(\S+) is (?:healthy|unhealthy: (.*))/;
const TABLE_ROW_PATTERN = /^\| +(\S+) \| +[\da-f]+ \|[^|]*\|(?:[^|]*\|)?? +([\d.]+) ([kMG]?)B \|/;

function parseTextOutput(text: string): PartialStatus[] {
  return text.split('\n').flatMap((row, index): PartialStatus[] => {
    const line = index + 1;
    const [, healthUrl, error = ''] = HEALTH_LINE_PATTERN.exec(row) ?? [];
    if (healthUrl !== undefined) return [{ line, endpoint: parseHostAndPort(healthUrl) ?? healthUrl, error }];
    const [, url, size, unit = ''] = TABLE_ROW_PATTERN.exec(row) ?? [];
    const alarms = parseAlarms(row);
    if (url === undefined) return alarms.length > 0 ? [{ line, alarms }] : [];
    const bytes = Number(size) * 1000 ** ['', 'k', 'M', 'G'].indexOf(unit);
    return [{ line, endpoint: parseHostAndPort(url) ?? url, alarms, bytes }];
  });
}

/** A member ID exceeds the precision of a number, but is rounded the same way in every file. */
function toMemberId(id: unknown): string | null {
  return typeof id === 'number' ? String(id) : null;
}

function toPositiveSize(bytes: unknown): number | null {
  return typeof bytes === 'number' && bytes > 0 ? bytes : null;
}

function parseHostAndPort(url: unknown): string | null {
  return /^(?:https?:\/\/)?([^/]+:\d+)\/?$/.exec(asString(url) ?? '')?.[1] ?? null;
}

function parseAlarms(text: string): string[] {
  return Array.from(text.matchAll(/alarm:([A-Z]+)/g), ([, alarm = '']) => alarm);
}

function formatEtcdStatus({ name, endpoint, error, hasLeader, bytes, bytesInUse, alarms }: EtcdStatus): string {
  const clauses = [
    name !== null && `is member ${name}`,
    error !== null && (error === '' ? 'is healthy' : `is unhealthy: ${error}`),
    hasLeader === false && 'has no leader',
    bytes !== null && `has a database of ${formatBytes(bytes)}`,
    bytesInUse !== null && `${formatBytes(bytesInUse)} in use`,
    alarms !== null && (alarms.length > 0 ? `alarm ${alarms.join(' and ')}` : 'no alarm'),
  ];
  return `${endpoint ?? 'etcdctl lists'} ${clauses.filter(Boolean).join(', ')}`;
}
