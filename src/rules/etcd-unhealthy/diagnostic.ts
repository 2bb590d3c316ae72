/** The details of etcd diagnostics, and their messages. */

import type { EtcdLine } from '../../cluster/etcd.ts';
import type { ObjectKey } from '../../kubernetes/object.ts';
import { findMax, findMaxBy, type NonEmpty, sumBy } from '../../util/collections.ts';
import { formatBytes, formatDuration, formatList, pluralize, truncateText } from '../../util/format-text.ts';
import { type Micros, toIso } from '../../util/time.ts';
import type { Diagnostic, Message } from '../rule.ts';

export type EtcdThresholds = Record<'slowRequests' | 'slowSeconds' | 'leaderlessSeconds' | 'elections', number>;

export type SlowStep = 'slow-request' | 'slow-sync' | 'late-heartbeat';

/** `problem` is the value of `facts.problem`. */
type EtcdProblem =
  | { problem: 'slow'; steps: { step: SlowStep; count: number; maxDuration: Micros }[]; slowRequests: number }
  | { problem: 'no leader'; maxDuration: Micros }
  | { problem: 'elections' }
  | { problem: 'alarm'; alarm: 'NOSPACE' | 'CORRUPT'; isCleared: boolean }
  | { problem: 'unreachable'; error: string | null; healthyCount: number; memberCount: number }
  | { problem: 'quota'; bytes: number; bytesInUse: number | null; quota: number; isQuotaKnown: boolean };

type EtcdDetails = EtcdProblem & {
  member: string | null;
  elections?: number;
  worstSeconds?: number | null;
  /** The log entry that the follow-up command is centered on. */
  entry?: EtcdLine;
};

export type EtcdDiagnostic = Diagnostic<EtcdDetails>;

export function formatMemberName(member: string | null): string {
  return member === null ? 'etcd' : `etcd member ${member}`;
}

/** Returns a verb phrase that fits a singular or plural subject. */
function formatPredicate(details: EtcdProblem): string {
  if (details.problem === 'alarm') return `raised the ${details.alarm} alarm`;
  if (details.problem === 'unreachable') return details.error ? 'failed the health check' : 'had no leader';
  return {
    slow: 'had high latency',
    'no leader': 'had no leader',
    elections: 'had frequent leader elections',
    quota: 'came close to the storage quota',
  }[details.problem];
}

export function formatHeadline(details: EtcdDetails): string {
  return `${formatMemberName(details.member)} ${formatPredicate(details)}`;
}

/** Returns the fields common to all diagnostics of one member. Members with the same problem are grouped. */
export function createMemberFields(pod: ObjectKey | null, details: EtcdDetails) {
  return {
    details,
    confidence: 'proven',
    objects: pod === null ? [] : [pod],
    actors: [],
    // A member is named after its node, so its name is not stable across clusters.
    identities: [details.problem],
    group: `${details.problem} ${formatPredicate(details)} ${pod?.namespace ?? ''}`,
  } satisfies Partial<EtcdDiagnostic>;
}

const STEP_NOUNS = {
  'slow-request': 'slow request',
  'slow-sync': 'slow fsync',
  'late-heartbeat': 'late heartbeat',
};

const ALARMS = {
  NOSPACE: {
    effect: 'its database is over its quota, so it rejects writes',
    help: 'compact and defragment each member, or raise `--quota-backend-bytes`; then run `etcdctl alarm disarm`',
  },
  CORRUPT: {
    effect: "a member's data differs from the others', so it rejects requests",
    help: 'replace the member that differs, or restore from a snapshot; then run `etcdctl alarm disarm`',
  },
};

export function formatEtcdMessage(group: NonEmpty<EtcdDiagnostic>): Message {
  const worst = findMaxBy(group, ({ details }) => details.worstSeconds ?? 0);
  const { problem, worstSeconds = null } = worst.details;
  const { sentence, notes = [], facts } = describeProblem(worst);
  const names = [...new Set(group.map(({ details }) => details.member))];
  const headline =
    names.length > 1
      ? `${pluralize(names.length, 'etcd member')} ${formatPredicate(worst.details)}`
      : formatHeadline(worst.details);
  const membersText = names.length > 1 ? `: ${formatList(names.map((name) => name ?? 'an unnamed member'))}` : '';
  return {
    headline,
    summary: `${group.length === 1 ? sentence : headline + membersText}.`,
    facts: {
      problem,
      slowRequests: sumBy(group, ({ details }) => (details.problem === 'slow' ? details.slowRequests : 0)),
      worstSeconds,
      elections: findMax(group.map(({ details }) => details.elections ?? 0)),
      ...facts,
    },
    notes: group.length === 1 ? notes : [...group.map((member) => describeProblem(member).sentence), ...notes],
    help: describeProblem(group[0]).help,
    next: getNextCommand(group[0].details),
  };
}

type ProblemText = { sentence: string } & Pick<Message, 'help' | 'notes' | 'facts'>;

function describeProblem({ details, from, to, count, ongoing }: EtcdDiagnostic): ProblemText {
  const [subject, headline] = [formatMemberName(details.member), formatHeadline(details)];
  const spanText = to > from ? ` in ${formatDuration(to - from)}` : '';
  switch (details.problem) {
    case 'slow': {
      const counts = details.steps.map(
        ({ step, count, maxDuration }) =>
          `${pluralize(count, STEP_NOUNS[step])}${maxDuration === 0 ? '' : ` (${count > 1 ? 'up to ' : ''}${formatDuration(maxDuration)})`}`,
      );
      return {
        sentence: `${subject} logged ${formatList(counts)}${spanText}`,
        help: details.steps.some(({ step }) => step !== 'slow-request')
          ? 'give etcd a faster, dedicated disk: p99 fsync latency should be under 10 ms'
          : "check the node's disk latency and CPU, and look for clients that list large collections",
      };
    }
    case 'no leader': {
      const countText = count > 1 ? ` ${pluralize(count, 'time')},` : '';
      const durationText =
        details.maxDuration === 0 ? '' : ` for ${count > 1 ? 'up to ' : ''}${formatDuration(details.maxDuration)}`;
      return {
        sentence: `${headline}${countText}${durationText}${ongoing ? ', and has none when its log ends' : ''}`,
        help: 'check that more than half of the members run and reach each other on port 2380, and check their disks',
      };
    }
    case 'elections':
      return {
        sentence: `${subject} saw ${pluralize(count, 'leader election')}${spanText}`,
        help: "check the members' disk latency, and the network between them",
      };
    case 'alarm': {
      const { alarm, isCleared } = details;
      const outcome = isCleared ? 'was cleared later' : 'its clients no longer report';
      const { effect, help } = ALARMS[alarm];
      return { sentence: ongoing ? `${headline}: ${effect}` : `${headline}, which ${outcome}`, help, facts: { alarm } };
    }
    case 'unreachable': {
      const { error, healthyCount, memberCount } = details;
      const quorumText = 2 * healthyCount > memberCount ? 'still' : 'too few for';
      return {
        sentence: `${headline} at collection${error ? `: ${truncateText(error, 200)}` : ''}`,
        notes:
          memberCount < 2 ? [] : [`${healthyCount} of ${memberCount} members passed, which is ${quorumText} a quorum`],
        help: "check the member's pod and node; replace a member that does not recover",
      };
    }
    case 'quota': {
      const { bytes, bytesInUse, quota, isQuotaKnown } = details;
      return {
        sentence: `${subject} has a database of ${formatBytes(bytes)}, and rejects writes at ${isQuotaKnown ? 'its' : 'the assumed'} quota of ${formatBytes(quota)}`,
        notes: bytesInUse === null ? [] : [`${formatBytes(bytesInUse)} of it is in use`],
        help:
          bytesInUse !== null && bytesInUse < bytes / 2
            ? 'defragment the members one at a time, with `etcdctl defrag`'
            : 'find the resource types that fill it and delete unneeded objects, then defragment',
        facts: { bytes, quota },
      };
    }
  }
}

function getNextCommand({ entry }: EtcdDetails): string[] {
  if (entry === undefined) return ['logs', '--grep', 'etcd', '--level', 'error', '--summary'];
  const { pod } = entry.source;
  return ['logs', ...(pod === null ? [] : ['--pod', pod]), '--summary', '--around', toIso(entry.time)];
}
