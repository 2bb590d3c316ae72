/** Formats an unhealthy state and its duration, for one object or a group. */

import type { ClusterModel } from '../cluster/cluster-model.ts';
import type { FiringAlert } from '../cluster/state/alerts.ts';
import { getAge, type HealthIssue } from '../cluster/state/health-issue.ts';
import { UNNAMED } from '../kubernetes/snapshot.ts';
import type { NonEmpty } from '../util/collections.ts';
import { formatDuration, formatList, truncateMiddle, truncateText } from '../util/format-text.ts';
import { MINUTE, type Micros, SECOND, toSeconds } from '../util/time.ts';
import type { Diagnostic, Message } from './rule.ts';
import type { StateDetails, StateDiagnostic } from './state-diagnostic.ts';

const MAX_QUOTE_LENGTH = 400;
const REDUNDANT_REASONS = new Set(['Unschedulable', 'ContainersNotReady', 'Pending']);
/** Display terms for values of `HealthIssue.state`, which are also the values of `facts.state`. */
const STATE_LABELS: Record<string, string> = {
  degraded: 'Degraded',
  failing: 'Failing',
  pending: 'Pending',
  'without its volume': 'Lost',
  'short of pods': 'below the desired replica count',
  'unable to get a sandbox': 'unable to create a sandbox',
};
/** Matches the prefixes that container runtimes add to the cause of a failure. */
const RUNTIME_ERROR_PREFIX_PATTERN =
  /rpc error: code = \w+ desc = |failed to (?:pull and unpack image|resolve reference|setup network for sandbox) "[^"]*": /g;

/** Returns the default message of one diagnostic, to which a rule adds its own notes, facts and help. */
export function formatStateMessage({ issue, headline, age, unmetDuration, alerts }: StateDetails) {
  const notes = formatAlertNotes(alerts);
  if (issue.snapshot?.isQuoted)
    notes.unshift('this status is only quoted in a log line, so its duration and current value are unknown');
  else if (unmetDuration !== null)
    notes.unshift(
      age.length !== null && age.isExact && issue.snapshot !== null
        ? `it is less than ${formatDuration(unmetDuration)} old, and may be transient`
        : 'the evidence does not show whether it is persistent',
    );
  const seconds = age.length === null ? null : toSeconds(age.length);
  const facts = { condition: issue.condition, reason: issue.reason, seconds };
  return { headline, summary: appendReason(headline, issue), facts, notes };
}

/** Returns the facts of the oldest member, the notes common to all members, and the help and command of the first. */
export function mergeMemberMessages<Details>(
  group: NonEmpty<Diagnostic<Details>>,
  formatMember: (member: Diagnostic<Details>) => Message,
): Message {
  const [first, ...others] = group;
  const message = formatMember(first);
  let notes = message.notes ?? [];
  for (const member of others) {
    if (notes.length === 0) break;
    const memberNotes = new Set(formatMember(member).notes);
    notes = notes.filter((note) => memberNotes.has(note));
  }
  const oldest = group.reduce((a, b) => (b.from < a.from ? b : a));
  return { ...message, facts: (oldest === first ? message : formatMember(oldest)).facts ?? {}, notes };
}

/** Returns the arguments that are strings, so that a note can be written as `condition && text`. */
export function listNotes(...notes: (string | false | null | undefined)[]): string[] {
  return notes.filter((note) => typeof note === 'string');
}

export function formatAlertNotes(alerts: readonly FiringAlert[]): string[] {
  const names = [...new Set(alerts.map(({ alert }) => alert.name))];
  return names.length === 0 ? [] : [`${formatList(names)} ${names.length === 1 ? 'is' : 'are'} firing for it`];
}

/** Returns `pod web-0`, or `a pod` if the name is unknown. */
export function formatNamedObject(kind: string, name: string | null): string {
  return name && name !== UNNAMED ? `${kind} ${name}` : `${/^[aeiou]/i.test(kind) ? 'an' : 'a'} ${kind}`;
}

/** Returns ` for 41 min`, ` for at least 41 min` if the age is inexact, or `''` if it is unknown or very short. */
export function formatAgeSuffix(cluster: ClusterModel, since: Micros | null): string {
  const { length, isExact } = getAge(cluster, since);
  if (length === null || length < (isExact ? SECOND : MINUTE)) return '';
  return ` for ${isExact ? '' : 'at least '}${formatDuration(length)}`;
}

/**
 * Returns `has been Degraded for 36 min`, `is Degraded`, or `was Degraded` if the state is only quoted in a log entry.
 */
export function formatStatePhrase(cluster: ClusterModel, issue: HealthIssue): string {
  const label = getStateLabel(issue);
  return issue.snapshot?.isQuoted
    ? `was ${label}`
    : formatPredicate(label, formatAgeSuffix(cluster, issue.since), 'is', 'has');
}

/** Returns the term that Kubernetes itself displays for the state, if there is one. */
export function getStateLabel({ object, snapshot, state, condition, reason }: HealthIssue): string {
  if (object.resource === 'nodes')
    return condition === 'Ready' ? 'NotReady' : condition.replace(/.*Pressure/, 'under $&');
  if (object.resource === 'pods' && snapshot !== null && reason === 'ImagePullBackOff') return `in ${reason}`;
  return STATE_LABELS[state] ?? state;
}

function formatPredicate(label: string, durationText: string, beVerb: string, haveVerb: string): string {
  if (durationText === '') return `${label === 'failed' ? haveVerb : beVerb} ${label}`;
  if (label === 'failed') return `failed${durationText.replace(' for', '')} ago`;
  return label.startsWith('not ')
    ? `${haveVerb} not been ${label.slice('not '.length)}${durationText}`
    : `${haveVerb} been ${label}${durationText}`;
}

/** Returns `sentence` with the reason and message. The reason is omitted if `sentence` contains it. */
function appendReason(sentence: string, { reason, message }: Pick<HealthIssue, 'reason' | 'message'>): string {
  return sentence + formatReasonSuffix({ reason: reason && sentence.includes(` ${reason}`) ? null : reason, message });
}

/** Returns the suffix of a summary: ` (Reason): message.` */
export function formatReasonSuffix({ reason, message }: Pick<HealthIssue, 'reason' | 'message'>): string {
  const summary = summarizeMessage(message ?? '');
  // Operators concatenate the names of all their failing conditions into the reason, and the message repeats them.
  const reasonText =
    reason && (summary === '' || reason.length <= 40) && !summary.includes(reason) && !REDUNDANT_REASONS.has(reason)
      ? ` (${reason})`
      : '';
  return `${reasonText}${summary === '' ? '' : `: ${summary}`}${/[.?!…]$/.test(summary) ? '' : '.'}`;
}

/**
 * Returns `message` on one line of at most `maxLength` characters, without Go value dumps and with digests abbreviated.
 */
export function summarizeMessage(message: string, maxLength = MAX_QUOTE_LENGTH): string {
  const lines = message
    .slice(0, 20 * MAX_QUOTE_LENGTH)
    .split('\n')
    .map((line) => line.trim());
  const cleanedLines = lines
    .filter((line) => line !== '')
    .map((line) =>
      line
        .replace(/: \[\{.{80,}\}\]/, '')
        .replace(/(@sha256:\w{8})\w{56}/g, '$1…')
        .replace(RUNTIME_ERROR_PREFIX_PATTERN, ''),
    );
  const [firstLine = ''] = cleanedLines;
  if (firstLine.length <= maxLength) return truncateText(cleanedLines.join('; '), maxLength).replace(/[\s:;]+$/, '');
  // A wrapped Go error has its cause at the end, so it is truncated in the middle. An operator's list of conditions has
  // no such order.
  return /=(?:True|False) \(/.test(firstLine)
    ? truncateText(firstLine, maxLength)
    : truncateMiddle(firstLine, maxLength);
}

/** Returns the same string for messages that differ only in numbers and generated names. */
export function normalizeMessage(message: string | null): string {
  return (message ?? '').slice(0, 2000).replace(/[\w-]+/g, (word) => (/\d/.test(word) ? '_' : word));
}

/** Returns the duration of the members' state: ` for 41 min`, or ` for up to 41 min` if their durations differ. */
function formatGroupDuration(group: NonEmpty<StateDiagnostic>): string {
  const durations = group.map(({ details }) => details.age.length ?? 0);
  const maxDuration = durations.reduce((a, b) => Math.max(a, b));
  if (maxDuration < MINUTE) return '';
  const isUniform = durations.every((length) => formatDuration(length) === formatDuration(maxDuration));
  const isLowerBound = group.some(({ details: { age } }) => !age.isExact && (age.length ?? 0) >= MINUTE);
  if (isLowerBound) return isUniform ? ` for at least ${formatDuration(maxDuration)}` : '';
  return ` for ${isUniform ? '' : 'up to '}${formatDuration(maxDuration)}`;
}

export function listObjectNames(group: readonly Diagnostic[]): string[] {
  return group.flatMap(({ objects }) => objects[0]?.name ?? []);
}

/** Returns the suffix of a group's summary. It names the quoted member, unless all members have the same message. */
export function formatGroupReasonSuffix(group: NonEmpty<Diagnostic>, reason: string | null): string {
  const [{ message = null }] = group;
  const quote = formatReasonSuffix({ reason, message });
  return group.every((member) => member.message === message)
    ? quote
    : `; for example ${listObjectNames(group)[0]}${quote}`;
}

/** Returns a phrase such as `have been Degraded for up to 36 min`. */
export function formatGroupStatePhrase(group: NonEmpty<StateDiagnostic>, state: string): string {
  const labels = new Set(group.map(({ details }) => getStateLabel({ ...details.issue, state })));
  const [label = state] = labels.size === 1 ? labels : [];
  if (group.every(({ details }) => details.issue.snapshot?.isQuoted)) return `were ${label}`;
  return formatPredicate(label, formatGroupDuration(group), 'are', 'have');
}
