import { getParticipantName, type Term } from '../../cluster/elections.ts';
import { getShortNodeName } from '../../kubernetes/node.ts';
import { findMax, getLast, type NonEmpty } from '../../util/collections.ts';
import { formatCount, formatDuration, formatList, pluralize } from '../../util/format-text.ts';
import { hasDate, hasDatedStart, type Micros, SECOND } from '../../util/time.ts';
import { listNotes } from '../messages.ts';
import type { Circumstance } from './control-plane.ts';
import { isLossProven, type LeaseLoss, type LossCause, wasPaused } from './losses.ts';

const RESTARTED_TEXT = 'then restarted, as expected after a lost lease';

export function formatLeaderName({ holder }: Term): string {
  const name = getParticipantName(holder);
  if (name === null) return 'the leader';
  return name === holder.node ? `the leader on ${getShortNodeName(name)}` : name;
}

export function getMaxLeaderlessDuration(losses: readonly LeaseLoss[]): Micros | null {
  const durations = losses.flatMap(({ leaderless }) =>
    leaderless === null || !hasDatedStart(leaderless) ? [] : leaderless.to - leaderless.from,
  );
  return durations.length === 0 ? null : findMax(durations);
}

export function formatLossMessages(loss: LeaseLoss, circumstances: readonly Circumstance[]) {
  const causeText = loss.cause === null ? '' : ` because ${loss.cause.because}`;
  return {
    headline: describeLoss(loss),
    summary: `${describeLoss(loss)}${causeText}${hasDate(loss) && (loss.successor !== null || isLossProven(loss)) ? `; ${describeTakeover(loss)}` : ''}.`,
    notes: [...formatCircumstanceNotes(circumstances, loss, 'the loss'), ...formatLossNotes(loss)],
  };
}

export function formatBurstMessages(
  losses: NonEmpty<LeaseLoss>,
  burstCount: number,
  cause: LossCause | null,
  circumstances: readonly Circumstance[],
) {
  const [first] = losses;
  const lockCount = new Set(losses.map(({ election }) => election)).size;
  const countText = losses.length > lockCount ? ` ${pluralize(losses.length, 'time')}` : '';
  const subject =
    lockCount === 1
      ? `lease ${first.election.locks[0]?.name ?? `of ${formatLeaderName(first.term)}`} was`
      : `${pluralize(lockCount, 'lease')} were`;
  const length = getLast(losses).time - first.time;
  const burstText = burstCount > 1 && burstCount < losses.length ? ` in ${pluralize(burstCount, 'burst')}` : '';
  const instantText = hasDate(first) ? ' within a second' : '';
  const spanText =
    length < SECOND ? instantText : `${burstText} ${burstCount > 1 ? 'over' : 'in'} ${formatDuration(length)}`;
  const headline = `${subject} lost${countText}${spanText}`;
  const maxDuration = getMaxLeaderlessDuration(losses);
  const gap = formatDuration(maxDuration ?? 0);
  const isExact = losses.every((loss) => loss.leaderless === null || isLastRenewalKnown(loss));
  const leaderlessText = isExact
    ? `, leaving no leader for up to ${gap}`
    : `; the longest time without a leader was at least ${gap}`;
  const outcome = maxDuration === null ? '' : leaderlessText;
  return {
    headline,
    summary: `${headline}${formatBurstCause(losses, cause)}${outcome}.`,
    notes: [...formatCircumstanceNotes(circumstances, first, 'the first loss'), ...formatBurstNotes(losses)],
  };
}

/** If false, the leaderless interval starts when the holder gave up, some seconds after its last renewal. */
function isLastRenewalKnown({ line, leaderless }: LeaseLoss): boolean {
  return line === null || leaderless?.from !== line.time;
}

function formatBurstCause(losses: NonEmpty<LeaseLoss>, cause: LossCause | null): string {
  if (losses.every(({ plannedReason }) => plannedReason !== null)) return " as the leaders' pods were stopped";
  if (cause === null) return '';
  const { length } = losses.filter((loss) => loss.cause === cause);
  return `${length < losses.length ? `, ${formatCount(length)} of them` : ''} because ${cause.because}`;
}

function describeLoss(loss: LeaseLoss): string {
  const { term, line, plannedReason } = loss;
  const name = formatLeaderName(term);
  if (line !== null) return `${name} ${isLossProven(loss) ? 'lost' : 'reported losing'} its lease`;
  return `${name} ${plannedReason === null ? 'stopped renewing its lease' : `${plannedReason} and left its lease to expire`}`;
}

function describeTakeover(loss: LeaseLoss): string {
  const { term, successor } = loss;
  const gap = getMaxLeaderlessDuration([loss]);
  const length = gap === null ? null : formatDuration(gap);
  if (successor === null) {
    return length === null
      ? 'the input shows no successor'
      : `no leader renewed the lease in the ${length} until the end of the audit log`;
  }
  const name = formatLeaderName(successor);
  const takeover = name === formatLeaderName(term) ? 'it reacquired the lock' : `${name} took over`;
  if (length !== null) return isLastRenewalKnown(loss) ? `${takeover} after ${length}` : `${takeover} ${length} later`;
  return successor.from <= loss.time ? `${name} had already taken over` : takeover;
}

function formatCircumstanceNotes(circumstances: readonly Circumstance[], { time }: LeaseLoss, label: string): string[] {
  const [earliest] = circumstances;
  if (earliest === undefined) return [];
  const timeText = `${circumstances.length > 1 ? 'in the ' : ''}${formatDuration(time - earliest.time)} before ${label}`;
  return [`${timeText}, ${formatList(circumstances.map(({ subject, description }) => `${subject} ${description}`))}`];
}

function formatLossNotes(loss: LeaseLoss): string[] {
  const { term, line, plannedReason } = loss;
  if (line !== null && !isLossProven(loss))
    return ['some programs also log `leader election lost` when they are asked to stop'];
  if (line !== null)
    return [...formatRenewalFailureNotes(loss), ...(line.source.previous ? [`its container ${RESTARTED_TEXT}`] : [])];
  if (plannedReason !== null || !term.renewals?.period) return [];
  const period = formatDuration(term.renewals.period);
  return [`it had renewed every ${period}; a crash, or a shutdown that keeps the lock, looks the same in an audit log`];
}

function formatRenewalFailureNotes(loss: LeaseLoss): string[] {
  const { time, errors, successor } = loss;
  if (successor !== null && wasPaused(loss)) {
    const delayText = formatDuration(time - successor.from);
    return [`it noticed only ${delayText} after the takeover, so the process was probably frozen or starved of CPU`];
  }
  const length = time - (errors[0]?.time ?? time);
  if (errors.length < 2 || length < SECOND) return [];
  return [`${pluralize(errors.length, 'request')} for the lock failed in its last ${formatDuration(length)}`];
}

function formatBurstNotes(losses: NonEmpty<LeaseLoss>): string[] {
  const formatSubset = (subset: readonly LeaseLoss[]) => formatFraction(subset.length, losses.length);
  const byNode = Map.groupBy(losses, ({ term }) => term.holder.node);
  const [node, nodeLosses = []] = [...byNode].find(([, { length }]) => length > 0.75 * losses.length) ?? [];
  const restarted = losses.filter(({ line }) => line?.source.previous);
  const unproven = losses.filter(({ line, plannedReason }) => line === null && plannedReason === null);
  return listNotes(
    node && `${formatSubset(nodeLosses)} leaders ran on ${getShortNodeName(node)}`,
    restarted.length > 0 && `${formatSubset(restarted)} containers ${RESTARTED_TEXT}`,
    unproven.length > 0 &&
      `for ${formatSubset(unproven)}, the only evidence is a gap in the audited renewals, which a crash also causes`,
  );
}

function formatFraction(count: number, totalCount: number): string {
  if (count < totalCount) return `${formatCount(count)} of the ${formatCount(totalCount)}`;
  return totalCount === 2 ? 'both' : `all ${formatCount(totalCount)}`;
}
