import type { LeaderForLife } from '../../../kubernetes/log-classification.ts';
import { getStringField } from '../payload.ts';
import { findByPattern, type LogClassifier } from './classifier.ts';

const STEP_PATTERNS: [RegExp, LeaderForLife['step']][] = [
  [/^Trying to become the leader\.?$/, 'trying'],
  [/^Found existing lock(?: with my name|$)/, 'found-lock'],
  [/^(?:Not the leader\. Waiting|Leader pod has been deleted, waiting for garbage collection)/, 'waiting'],
  [/^(?:Became|Continuing as) the leader\.?$/, 'acquired'],
  [/^Leader lock configmap (?:must have exactly one owner reference|owner reference must be a pod)/, 'lock-unowned'],
];

const MAX_DELETION_MESSAGE_LENGTH = 300;
const LOCK_REFERENCE_PATTERN =
  /(?:config ?map|leader(?:[ -]election)?) lock\b|\block config ?map|config ?map \S+-lock\b/i;
const DELETION_PATTERN = /\b(?:delet|remov)(?:ing|ed)\b/i;
const NEGATION_PATTERN = /\b(?:fail|error|unable|cannot|not|skip|evicted|preempted|prior operator)/i;

/** The library never deletes a lock without an owner, so operators that do log it in their own format. */
function isLockDeletionMessage(message: string): boolean {
  if (message.length > MAX_DELETION_MESSAGE_LENGTH) return false;
  return LOCK_REFERENCE_PATTERN.test(message) && DELETION_PATTERN.test(message) && !NEGATION_PATTERN.test(message);
}

/** Classifies operator-lib's leader election messages. */
export const leaderForLifeClassifier: LogClassifier = {
  keywordPattern: /[Ll](?:eader|ock)|[Cc]onfig ?[Mm]ap \S{1,253}-lock/,
  classify({ message, error, fields }) {
    const step =
      findByPattern(STEP_PATTERNS, message) ??
      (error === null && isLockDeletionMessage(message) ? 'lock-deleted' : null);
    return step && { kind: 'leader-for-life', step, owner: getStringField(fields, 'LockOwner') };
  },
};
