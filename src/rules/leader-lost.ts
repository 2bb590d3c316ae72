import { getInputEndTime } from '../cluster/clock.ts';
import type { ClusterModel } from '../cluster/cluster-model.ts';
import { type Election, getElections, getParticipantName, type Term } from '../cluster/elections.ts';
import { getLockPath } from '../cluster/locks.ts';
import { listRecords, type SourceRecord } from '../cluster/records.ts';
import type { Facts } from '../kubernetes/report.ts';
import {
  findMax,
  findMin,
  findMostCommon,
  getLast,
  isNonEmpty,
  type NonEmpty,
  takeHeadAndTail,
} from '../util/collections.ts';
import { pluralize, truncateText } from '../util/format-text.ts';
import { hasDate, hasDatedStart, type Micros, SECOND, toIso, toSeconds } from '../util/time.ts';
import { getItemTime, splitAtGaps } from '../util/time-windows.ts';
import { type Circumstance, createCircumstanceLookup } from './leader-lost/control-plane.ts';
import {
  findCauseRecords,
  findLeaseLosses,
  findLossCause,
  getLossDependencies,
  getLossErrors,
  isLossProven,
  type LeaseLoss,
  type LossCause,
  wasPaused,
} from './leader-lost/losses.ts';
import {
  formatBurstMessages,
  formatLeaderName,
  formatLossMessages,
  getMaxLeaderlessDuration,
} from './leader-lost/messages.ts';
import { type Diagnostic, defineRule, type Message } from './rule.ts';

const MAX_ERROR_LENGTH = 200;

interface LossDetails {
  loss: LeaseLoss;
  /** The index of the burst, which is shared by losses that are close in time. */
  burstIndex: number;
  circumstances: Circumstance[];
}

/** Failed renewals that did not end in a loss. */
interface RenewalDetails {
  term: Term;
  cause: LossCause | null;
}

export const leaderLost = defineRule({
  name: 'leader-lost',
  title: 'leader election lost (failed to renew lease)',
  needs: ['audit', 'logs'],
  thresholds: {
    missedBeats: { default: 4, meaning: 'renewals missed before a takeover, for a loss seen only in the audit log' },
    burstSeconds: { default: 120, meaning: 'the maximum time between two losses of one finding' },
    recurrences: { default: 3, meaning: 'separate bursts on the same locks that become one finding' },
    mostFindings: { default: 8, meaning: 'findings that a text or Markdown report shows in full' },
  },
  chart: { rows: 'terms', focus: 'leaderless', counts: 'lost lease' },
  detect(cluster, { missedBeats, burstSeconds, recurrences }): Diagnostic<LossDetails | RenewalDetails>[] {
    const renewalDiagnostics = getElections(cluster).flatMap(diagnoseRenewalFailures);
    const losses = findLeaseLosses(cluster, missedBeats);
    if (losses.length === 0) return renewalDiagnostics;
    const getCircumstances = createCircumstanceLookup(cluster);
    const bursts = [...Map.groupBy(losses, getLossKind).values()].flatMap((sameKindLosses) =>
      splitAtGaps(sameKindLosses, getItemTime, burstSeconds * SECOND),
    );
    const byLocks = Map.groupBy(bursts, getBurstLockKey);
    const diagnostics = bursts.flatMap((burst, index) => {
      const locks = getBurstLockKey(burst);
      const group = (byLocks.get(locks)?.length ?? 0) < recurrences ? String(index) : locks;
      return burst.map((loss) => {
        const circumstances = loss.plannedReason === null ? getCircumstances(loss) : [];
        const diagnostic = createDiagnostic(cluster, { loss, burstIndex: index, circumstances }, burstSeconds * SECOND);
        return { ...diagnostic, group, groupInChange: 'change' };
      });
    });
    return [...diagnostics, ...renewalDiagnostics];
  },
  formatMessage(group) {
    const [{ details: primary }] = group;
    if ('term' in primary) return formatRenewalMessage(primary);
    const members = group
      .flatMap(({ details }) => ('loss' in details ? details : []))
      .sort((a, b) => a.loss.time - b.loss.time);
    return isNonEmpty(members) && members.length > 1 ? formatBurst(members) : formatLoss(primary);
  },
});

function formatLoss({ loss, circumstances }: LossDetails): Message {
  const { cause } = loss;
  const pod = loss.line?.source.pod;
  return {
    ...formatLossMessages(loss, circumstances),
    facts: createFacts([loss], cause),
    help: getLossHelp(loss, cause),
    next: pod ? ['logs', '--summary', '--level', 'warning', '--pod', pod, '--around', toIso(loss.time)] : ['leaders'],
  };
}

/** `members` must be in time order. */
function formatBurst(members: NonEmpty<LossDetails>): Message {
  const [first, ...others] = members;
  const losses: NonEmpty<LeaseLoss> = [first.loss, ...others.map(({ loss }) => loss)];
  const cause = findMostCommon(losses, (loss) => loss.cause);
  const burstCount = new Set(members.map(({ burstIndex }) => burstIndex)).size;
  const contextRecords = first.circumstances.map(({ record }) => record);
  const causeRecords = findCauseRecords(losses.find((loss) => loss.cause === cause) ?? first.loss);
  return {
    ...formatBurstMessages(losses, burstCount, cause, first.circumstances),
    facts: createFacts(losses, cause),
    help: getLossHelp(first.loss, cause),
    next: getLeadersCommand(losses),
    overrides: {
      // The second object of a multi-lock is omitted, so that the list length matches the summary.
      objects: losses.flatMap(({ election }) => election.locks.slice(0, 1)),
      records: [...contextRecords, ...causeRecords, ...losses.flatMap(getProofRecords)],
      keyRecords: [...contextRecords.slice(-1), ...causeRecords, ...getProofRecords(first.loss)],
    },
  };
}

/** Returns the `leaders` command for the interval from the end of the lost terms to the start of their successors. */
function getLeadersCommand(losses: NonEmpty<LeaseLoss>): string[] {
  const from = findMin(losses.map(({ term }) => term.to));
  const to = findMax([from, ...losses.flatMap(({ time, successor }) => [time, successor?.from ?? time])]);
  if (!hasDatedStart({ from, to })) return ['leaders'];
  return ['leaders', '--after', toIso(from - SECOND), '--before', toIso(to + SECOND)];
}

function getElectionIdentity({ locks }: Election): string {
  return locks.map(getLockPath)[0] ?? '';
}

function getBurstLockKey(burst: readonly LeaseLoss[]): string {
  return [...new Set(burst.map(({ election }) => getElectionIdentity(election)))].sort().join(' ');
}

/** Losses of one kind form a burst. One outage can cause timeouts, refused connections, throttling or no error. */
function getLossKind(loss: LeaseLoss): string {
  if (loss.plannedReason !== null) return 'planned';
  const name = loss.cause?.name ?? 'timeout';
  return ['timeout', 'refused', 'client throttling'].includes(name) ? 'outage' : name;
}

function getSeverity(loss: LeaseLoss): Diagnostic['severity'] {
  if (isLossProven(loss)) return 'error';
  return loss.plannedReason === null && loss.line === null ? 'warning' : 'info';
}

function createDiagnostic(cluster: ClusterModel, details: LossDetails, recentWindow: Micros): Diagnostic<LossDetails> {
  const { loss, circumstances } = details;
  const { election, term, line, time, leaderless, errors, rejections, successor, cause } = loss;
  const contextRecords = circumstances.map(({ record }) => record);
  const takeover = successor?.renewals?.first ?? successor?.announcement;
  const failures = [...takeHeadAndTail(errors, 1), ...takeHeadAndTail(rejections, 1)];
  const isVacant = successor === null && line !== null && isLossProven(loss) && hasDate(loss);
  return {
    severity: getSeverity(loss),
    confidence: isLossProven(loss) ? 'proven' : 'likely',
    objects: election.locks,
    actors: [term.holder.actor],
    from: term.renewals === null ? time : Math.min(time, term.to),
    to: line === null ? (leaderless?.to ?? time) : time,
    count: 1,
    ongoing: isVacant && (leaderless !== null || getInputEndTime(cluster, line) - time <= recentWindow),
    details,
    records: listRecords(...contextRecords, term.renewals?.last, ...failures, line, takeover),
    keyRecords: [...contextRecords.slice(-1), ...findCauseRecords(loss), ...getProofRecords(loss)],
    identities: [getElectionIdentity(election)],
    dependencies: getLossDependencies(cluster, loss),
    ...(cause?.name === 'certificate' && { message: getLossErrors(loss).join('\n') }),
  };
}

function getProofRecords({ line, term }: LeaseLoss): SourceRecord[] {
  return listRecords(line ?? term.renewals?.last);
}

function createFacts(losses: NonEmpty<LeaseLoss>, cause: LossCause | null): Facts {
  const [{ successor }] = losses;
  const leaderless = getMaxLeaderlessDuration(losses);
  return {
    leaderlessSeconds: leaderless === null ? null : toSeconds(leaderless),
    successor: successor && getParticipantName(successor.holder),
    cause: cause?.name ?? null,
  };
}

function getLossHelp(loss: LeaseLoss, cause: LossCause | null): string {
  if (loss.plannedReason !== null)
    return 'release the lock on shutdown (ReleaseOnCancel), so that a standby takes over at once';
  if (cause !== null) return cause.help;
  if (wasPaused(loss)) return 'check the CPU limit of the container, and its node for pauses and memory pressure';
  if (!isLossProven(loss))
    return "read the leader's previous log: `failed to renew lease` proves the loss, and the errors before it say why";
  return "check the API server's health and the leader's node at that time";
}

function diagnoseRenewalFailures(election: Election): Diagnostic<RenewalDetails>[] {
  return election.terms.flatMap((term) => {
    const { errors, ended, holder } = term;
    if (ended === 'lost' || !isNonEmpty(errors)) return [];
    return {
      severity: 'info',
      confidence: 'likely',
      isRoutine: true,
      objects: election.locks,
      actors: [holder.actor],
      from: errors[0].time,
      to: getLast(errors).time,
      count: errors.length,
      ongoing: false,
      details: { term, cause: findLossCause({ errors, rejections: [], line: null, successor: null }) },
      records: takeHeadAndTail(errors, 2),
      identities: [`${getElectionIdentity(election)} renewals`],
    };
  });
}

function formatRenewalMessage({ term, cause }: RenewalDetails): Message {
  const lastError = truncateText(term.errors.at(-1)?.classification.error ?? '', MAX_ERROR_LENGTH);
  return {
    headline: `${formatLeaderName(term)} had errors renewing its lease`,
    summary: `${pluralize(term.errors.length, 'request')} by ${formatLeaderName(term)} to renew its lease failed ${cause ? `because ${cause.because}` : `with: ${lastError}`}; no loss is logged.`,
    facts: { leaderlessSeconds: null, successor: null, cause: cause?.name ?? null },
    help: cause?.help ?? 'a leader exits once its renewals have failed for as long as its renew deadline',
    next: ['leaders'],
  };
}
