/** Finds the terms that ended in a lost lease, classifies why their renewals failed, and lists their dependencies. */

import { findTargetNode } from '../../cluster/apiservers/target-node.ts';
import { OBJECT_PRECISION } from '../../cluster/clock.ts';
import {
  type ClassifiedLogEntry,
  type ClusterModel,
  findPodSnapshot,
  type ResolvedLogEntry,
} from '../../cluster/cluster-model.ts';
import type { Dependency, DependencyTarget } from '../../cluster/dependency.ts';
import type { ElectionParticipant } from '../../cluster/elections/election.ts';
import { type Election, getElections, type Term } from '../../cluster/elections.ts';
import { isDeletion } from '../../cluster/lifetimes/effects.ts';
import { listRecords, type SourceRecord } from '../../cluster/records.ts';
import { getInstanceKey, getWorkloadName } from '../../kubernetes/actor.ts';
import { createNodeKey } from '../../kubernetes/node.ts';
import type { RequestRow } from '../../store/table/row.ts';
import { findMostCommon } from '../../util/collections.ts';
import { hasDate, type Interval, MINUTE, type Micros, SECOND } from '../../util/time.ts';
import { sliceByInterval } from '../../util/time-windows.ts';

/** The longest lease duration in use (single-node OpenShift), plus a margin. */
const MAX_LEASE_DURATION = 5 * MINUTE;

export interface LeaseLoss {
  election: Election;
  term: Term;
  successor: Term | null;
  /** When the holder logged the loss, or else its last renewal. */
  time: Micros;
  /** The holder's log entry that reports the loss. */
  line: ResolvedLogEntry | null;
  leaderless: Interval | null;
  /** The holder's failed renewals: `errors` from its own log, `rejections` from the audit log. */
  errors: ClassifiedLogEntry<'election'>[];
  rejections: RequestRow[];
  /** Why the holder's pod was intentionally stopped at that time. Null if it was not, or if a log shows a loss. */
  plannedReason: string | null;
  cause: LossCause | null;
}

/** In time order. */
export function findLeaseLosses(cluster: ClusterModel, minMissedRenewals: number): LeaseLoss[] {
  const findRejections = createRejectionLookup(cluster);
  const findPlannedStop = createPlannedStopLookup(cluster);
  const losses = getElections(cluster).flatMap((election) => {
    const gaps = new Map(election.gaps.map((gap) => [gap.from, gap]));
    return election.terms.flatMap((term, index): LeaseLoss | [] => {
      const successor = election.terms[index + 1] ?? null;
      const leaderless = gaps.get(term.to) ?? null;
      const line = term.ended === 'lost' ? term.finalEntry : null;
      if (line === null && !hasExpired(term, leaderless, minMissedRenewals)) return [];
      const errors = line === null ? [] : getFinalErrors(election, term, line);
      const rejections = leaderless === null ? [] : findRejections(election, term, leaderless);
      const plannedReason = line === null && successor !== null ? findPlannedStop(term, successor) : null;
      const cause = findLossCause({ errors, rejections, line, successor });
      const time = line?.time ?? term.to;
      return { election, term, successor, time, line, leaderless, errors, rejections, plannedReason, cause };
    });
  });
  return losses.sort((a, b) => a.time - b.time);
}

function hasExpired({ endShownBy, renewals }: Term, gap: Interval | null, minMissedRenewals: number): boolean {
  if (endShownBy !== 'timing' || gap === null || !renewals?.period) return false;
  return gap.to - gap.from >= minMissedRenewals * renewals.period;
}

/** Excludes errors before the last renewal, from which the leader recovered. */
function getFinalErrors({ snapshot }: Election, { errors, renewals }: Term, { time }: ResolvedLogEntry) {
  const leaseDuration = snapshot?.lock?.holder ? snapshot.lock.duration : null;
  const from = Math.max(renewals?.last.received ?? -Infinity, time - (leaseDuration ?? MAX_LEASE_DURATION));
  return errors.filter((error) => error.time >= Math.min(from, time));
}

/** Only `failed to renew lease` proves a loss: programs also log `leader election lost` when they are asked to stop. */
export function isLossProven({ line }: LeaseLoss): boolean {
  return line?.classification?.kind === 'election' && line.classification.step === 'renewal-failed';
}

function createRejectionLookup(cluster: ClusterModel): (election: Election, term: Term, gap: Interval) => RequestRow[] {
  const failures = new Map<Election, RequestRow[]>();
  return (election, { renewals }, gap) => {
    if (!renewals?.last.object) return [];
    const { object, actor } = renewals.last;
    const failed = failures.getOrInsertComputed(election, () =>
      cluster.getObjectRequests(object).filter(({ outcome }) => outcome.code >= 400),
    );
    return sliceByInterval(failed, ({ received }) => received, gap).filter(
      (request) => getInstanceKey(request.actor) === getInstanceKey(actor),
    );
  };
}

/** A pod keeps renewing during its grace period. */
const MAX_GRACE_PERIOD = 2 * MINUTE;
const CLEAN_EXIT_CODES = new Set([0, 143]);
const STOP_MESSAGE_PATTERN = /^(?:Stopping container|Preempted|The node was low on|Marking for deletion)/;
const DEPLOYMENT_POD_PATTERN = /^(.+)-([bcdfghjklmnpqrstvwxz2456789]{6,10})-[a-z\d]{5}$/;

/** Returns a function that describes the planned stop of a term's pod, such as `was evicted`. */
function createPlannedStopLookup(cluster: ClusterModel): (term: Term, successor: Term) => string | null {
  let deletions: Map<string | undefined, RequestRow[]> | undefined;
  return ({ holder, to }, successor) => {
    deletions ??= Map.groupBy(findPodDeletions(cluster), ({ object }) => object?.name);
    const window = { from: to - MAX_GRACE_PERIOD, to: successor.from };
    for (const name of getPossiblePodNames(holder)) {
      const deletion = deletions.get(name)?.find(({ received }) => received >= window.from && received <= window.to);
      if (deletion !== undefined) return deletion.call.subresource === 'eviction' ? 'was evicted' : 'was deleted';
      if (wasStopped(cluster, name, window)) return 'was stopped';
    }
    if (hasExitedCleanly(cluster, holder, { from: to - OBJECT_PRECISION, to: successor.from + MINUTE }))
      return 'was asked to stop';
    return isNewerVersion(holder, successor.holder) ? 'was replaced in a rollout' : null;
  };
}

function findPodDeletions({ requests }: ClusterModel): RequestRow[] {
  return requests
    .findRequests('call', ({ verb, subresource }) => verb === 'delete' || subresource === 'eviction')
    .filter((request) => request.object?.resource === 'pods' && isDeletion(request));
}

/** A static pod's requests name no pod, but its name is derived from its program and node. */
function getPossiblePodNames({ actor, node }: ElectionParticipant): string[] {
  if (actor.pod !== null) return [actor.pod];
  return node === null ? [] : ['', 'openshift-'].map((prefix) => `${prefix}${getWorkloadName(actor)}-${node}`);
}

function wasStopped(cluster: ClusterModel, name: string, { from, to }: Interval): boolean {
  const events = cluster.getObjectEvents({ group: '', resource: 'pods', namespace: null, name });
  return events.some(({ message, last }) => STOP_MESSAGE_PATTERN.test(message) && last >= from && last <= to);
}

function hasExitedCleanly(cluster: ClusterModel, { actor }: ElectionParticipant, { from, to }: Interval): boolean {
  const exits = findPodSnapshot(cluster, actor)?.podDetails?.containers.flatMap(({ lastExit }) => lastExit ?? []) ?? [];
  const exitsInWindow = exits.filter(({ finished }) => finished !== null && finished >= from && finished <= to);
  return exitsInWindow.length > 0 && exitsInWindow.every(({ code }) => code !== null && CLEAN_EXIT_CODES.has(code));
}

function isNewerVersion(previous: ElectionParticipant, next: ElectionParticipant): boolean {
  const [, deployment, hash] = DEPLOYMENT_POD_PATTERN.exec(previous.actor.pod ?? '') ?? [];
  const [, nextDeployment, newHash] = DEPLOYMENT_POD_PATTERN.exec(next.actor.pod ?? '') ?? [];
  return deployment !== undefined && deployment === nextDeployment && hash !== newHash;
}

export interface LossCause {
  /** The value of `facts.cause`. */
  name: string;
  pattern: RegExp;
  /** Completes "lost its lease because …". */
  because: string;
  help: string;
}

const THROTTLING_CAUSE: LossCause = {
  name: 'client throttling',
  pattern: /client rate limiter|client-side throttling|rate: Wait\(n=1\)/,
  because: 'client-side throttling delayed the renewals',
  help: 'give the election a client of its own, or raise the QPS and burst of the one that it shares',
};

/** The first cause whose pattern matches an error applies. */
const CAUSES: LossCause[] = [
  {
    name: 'webhook',
    pattern: /webhook "/,
    because: 'an admission webhook blocked the renewals',
    help: 'exclude Leases and lock ConfigMaps from the webhook, so that elections do not depend on it',
  },
  THROTTLING_CAUSE,
  {
    name: 'refused',
    pattern: /connection refused/,
    because: 'the API server refused connections',
    help: 'find out why the API server was down; a renew deadline longer than its restart tolerates that',
  },
  {
    name: 'forbidden',
    pattern: /forbidden|Unauthorized/i,
    because: 'the API server denied access to the lock',
    help: 'check the token, and that the service account may get, create and update the lock',
  },
  {
    name: 'certificate',
    pattern: /x509: /,
    because: "the API server's certificate was not accepted",
    help: "check the API server's certificate, the client's CA bundle and the node's clock",
  },
  {
    name: 'timeout',
    pattern: /time ?out|timed out|deadline exceeded|time allotted|connection lost/i,
    because: 'requests to the API server timed out',
    help: 'check the API server, etcd and the network at that time; a longer renew deadline tolerates short outages',
  },
];

export function getLossErrors({ errors, rejections }: Pick<LeaseLoss, 'errors' | 'rejections'>): string[] {
  return [
    ...errors.map(({ classification }) => classification.error ?? ''),
    ...rejections.map(({ outcome }) => `${outcome.reason ?? ''} ${outcome.message ?? ''}`),
  ];
}

export function findLossCause(loss: Pick<LeaseLoss, 'errors' | 'rejections' | 'line' | 'successor'>): LossCause | null {
  const causes = getLossErrors(loss).flatMap((text) => matchCause(text) ?? []);
  // The rate limiter also reports a deadline that expired for another reason.
  const externalCause = findMostCommon(causes, (cause) => (cause === THROTTLING_CAUSE ? null : cause));
  return externalCause ?? (wasPaused(loss) ? null : findMostCommon(causes, (cause) => cause));
}

function matchCause(error: string): LossCause | null {
  return CAUSES.find(({ pattern }) => pattern.test(error)) ?? null;
}

/** Returns the last failed renewal whose error matches the loss's cause, if any. */
export function findCauseRecords(loss: LeaseLoss): SourceRecord[] {
  const index = getLossErrors(loss).findLastIndex((error) => matchCause(error) === loss.cause);
  return listRecords([...loss.errors, ...loss.rejections][index]);
}

/** A running leader gives up before its lease expires, so one that logged no failure before the takeover was paused. */
export function wasPaused({ line, errors, successor }: Pick<LeaseLoss, 'errors' | 'line' | 'successor'>): boolean {
  return line !== null && successor?.startSeen === true && (errors[0] ?? line).time > successor.from;
}

/** client-go's default. A leader that gave up had been failing for at least this long. */
const RENEW_DEADLINE = 10 * SECOND;
const WEBHOOK_NAME_PATTERN = /webhook "([^"]+)"/;

export function getLossDependencies(cluster: ClusterModel, loss: LeaseLoss): Dependency[] {
  if (loss.plannedReason !== null || !hasDate(loss)) return [];
  const failureInterval = getRenewalFailureInterval(loss);
  return getDependencyTargets(cluster, loss).map((target) => ({ ...target, ...failureInterval }));
}

function getRenewalFailureInterval({ term: { renewals }, line, time, errors }: LeaseLoss): Interval {
  // Without the leader's log, a fault that began after the next renewal was due cannot explain the missing renewal.
  if (line === null) return { from: time, to: time + 2 * (renewals?.period ?? 0) };
  const from = Math.min(errors[0]?.time ?? time, time - RENEW_DEADLINE);
  const lastRenewalTime = renewals?.last.received ?? -Infinity;
  // A much earlier renewal shows only that the audit log ends early.
  const isRecent = lastRenewalTime < time && lastRenewalTime > from - 6 * RENEW_DEADLINE;
  return { from: isRecent ? lastRenewalTime : from, to: time };
}

function getDependencyTargets(cluster: ClusterModel, loss: LeaseLoss): DependencyTarget[] {
  const { cause } = loss;
  const { node } = loss.term.holder;
  const nodeTargets: DependencyTarget[] = node === null ? [] : [{ kind: 'object', object: createNodeKey(node) }];
  if (wasPaused(loss)) return nodeTargets;
  // The audit log shows which apiserver had the connection, even behind a load balancer.
  const server = loss.term.renewals?.last.source.node || findTargetNode(cluster, getLossErrors(loss), node);
  const apiserver: DependencyTarget = { kind: 'apiserver', node: server };
  if (cause === null || cause.name === 'timeout') return [apiserver, { kind: 'etcd' }, ...nodeTargets];
  if (cause.name === 'refused') return [apiserver];
  const name = WEBHOOK_NAME_PATTERN.exec(getLossErrors(loss).join())?.[1];
  return cause.name === 'webhook' && name !== undefined ? [{ kind: 'webhook', name }] : [];
}
