/** Classifications of failure messages logged by the apiserver, etcd and their clients. */
import type { Micros } from '../util/time.ts';
import { REQUEST_TOO_LARGE_PATTERN } from './api-errors/status-codes.ts';
import type { Outcome } from './request.ts';

/** An API request that timed out, as logged by its client or the apiserver. */
export interface ApiTimeout {
  kind: 'api-timeout';
  /**
   * `dial` is a client that could not connect. The apiserver logs one timeout as a failed `response`, again as
   * post-timeout `activity`, and possibly as a `trace`.
   */
  shownBy: 'client' | 'dial' | 'response' | 'activity' | 'trace';
  /** The duration and `userAgent` are set only for a trace. */
  took: Micros | null;
  userAgent: string | null;
}

/** A systemd log line about a kube-apiserver unit. */
export interface ApiserverUnit {
  kind: 'apiserver-unit';
  step: 'stopping' | 'exited' | 'started';
  /** The exit status of a failed process, such as `1/FAILURE` or `9/KILL`. */
  status: string | null;
}

/** A log line of an etcd member, or for `client-error` and `space-exceeded`, of an etcd client. */
export interface EtcdClassification {
  kind: 'etcd';
  step:
    | 'slow-request'
    | 'slow-sync'
    | 'late-heartbeat'
    | 'leaderless'
    | 'elected'
    | 'alarm'
    | 'alarm-cleared'
    | 'quota'
    | 'client-error'
    | 'space-exceeded';
  took: Micros | null;
  /** The raft term of an election, or the size of a quota in bytes. */
  value: number | null;
  /** `NOSPACE` or `CORRUPT`. */
  alarm: string | null;
  /** The number of lines aggregated into this entry, which is the slowest of them. */
  lines: number;
}

/** The `etcdctl` output for one member at collection time. Each command sets only some of the fields. */
export interface EtcdStatus {
  kind: 'etcd-status';
  id: string | null;
  name: string | null;
  /** `host:port` of its client URL. */
  endpoint: string | null;
  /** The health check error; `''` if the check passed. */
  error: string | null;
  hasLeader: boolean | null;
  bytes: number | null;
  bytesInUse: number | null;
  quota: number | null;
  /** Null if the command does not list alarms. */
  alarms: string[] | null;
}

/** The lookahead excludes prose that mentions a timeout: a real error ends its clause. */
const API_TIMEOUT_PATTERN =
  /etcdserver: (?:request timed out|leader changed|no leader|too many requests)(?! [a-z]+ )|unable to return a response in the time allotted|Timeout: request did not complete within/;

/** True if `error` reports a timeout in the apiserver or etcd, as opposed to the network or the client. */
export function isApiTimeout(error: string): boolean {
  return API_TIMEOUT_PATTERN.test(error);
}

export function isEtcdError(error: string): boolean {
  return /etcdserver: |etcd cluster is unavailable|mvcc: /.test(error);
}

const SERVER_FAILURE_PATTERN =
  /etcd|mvcc|rpc error|deadline|time ?out|timed out|time allotted|connection|unavailable|unable to handle|storage|panic|EOF|no space|too many open|memory/i;
/** Matches object, field and group names, which may contain the keywords of `SERVER_FAILURE_PATTERN`. */
const IDENTIFIER_PATTERN = /"[^"]{0,300}"|(?<!\S)\S{0,300}(?:\/|\.[a-z])\S{0,300}/g;
/** Errors caused by cache lag, a shutdown, a webhook, or a disconnected client or aggregated server. */
const BENIGN_ERROR_PATTERN =
  /Too large resource version|is shutting down|context canceled|conversion webhook|admission webhook|calling webhook|abort Handler|aborted by/;

/** True if a response indicates a server failure. Status 500 alone does not: it is the default for any error. */
export function isServerError({ code, message }: Pick<Outcome, 'code' | 'message'>): boolean {
  if (code < 500 || BENIGN_ERROR_PATTERN.test(message ?? '') || REQUEST_TOO_LARGE_PATTERN.test(message ?? ''))
    return false;
  return code > 500 || message === null || SERVER_FAILURE_PATTERN.test(message.replace(IDENTIFIER_PATTERN, ''));
}
