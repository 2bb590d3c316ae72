import type { LogClassification } from '../../../kubernetes/log-classification.ts';
import { isObject } from '../../../util/json.ts';
import { GO_PANIC_HEADER } from '../formats/index.ts';
import type { Payload } from '../payload.ts';
import type { PendingLogEntry } from '../pending-entry.ts';
import { apiFailureClassifier } from './api-failure.ts';
import { MAX_RETAINED_TEXT_LENGTH, type ParserState, truncateForRetention } from './classifier.ts';
import { apiserverUnitClassifier, apiTimeoutClassifier, expiredCertificateClassifier } from './control-plane.ts';
import { cvoClassifier } from './cvo.ts';
import { electionClassifier } from './election.ts';
import { etcdClassifier } from './etcd.ts';
import { recordedEventClassifier } from './event.ts';
import { leaderForLifeClassifier } from './leader-for-life.ts';
import { observedPanicClassifier, shutdownClassifier } from './process-exit.ts';
import { throttlingClassifier } from './throttling.ts';
import { writeNoticeClassifier } from './write-notice.ts';

/** The first match wins, so classifiers whose messages quote other messages come first. */
const CLASSIFIERS = [
  throttlingClassifier,
  recordedEventClassifier,
  electionClassifier,
  leaderForLifeClassifier,
  shutdownClassifier,
  observedPanicClassifier,
  cvoClassifier,
  etcdClassifier,
  apiFailureClassifier,
  apiTimeoutClassifier,
  apiserverUnitClassifier,
  writeNoticeClassifier,
  expiredCertificateClassifier,
];
/** The combined keyword pattern, from which the prefilter also derives its keywords. */
export const KEYWORD_PATTERN_SOURCE = CLASSIFIERS.map(({ keywordPattern }) => keywordPattern.source).join('|');
/** Matches only at word starts, which avoids testing every keyword at every character. */
const ANY_KEYWORD_PATTERN = new RegExp(`(?:^|[ "\\t])(?:${KEYWORD_PATTERN_SOURCE})`);

/** A fast test of an entry's raw `text`, so that most entries need not be parsed. */
export function hasClassifierKeyword(text: string): boolean {
  return ANY_KEYWORD_PATTERN.test(text);
}

/** At high verbosity kubectl logs its exit error as fatal, which is not a crash. */
const KUBECTL_EXIT_PATTERN = /^Error from server\b/;

export function classifyLogEntry(
  payload: Payload,
  { header, text }: PendingLogEntry,
  parserState: ParserState,
): LogClassification | null {
  if (header === GO_PANIC_HEADER) {
    // Compilers and scripts say "fatal error" too, but print no goroutines.
    return text.startsWith('panic: ') || text.includes('\ngoroutine ') ? { kind: 'crash', how: 'panic' } : null;
  }
  const isFatal = header.level === 'fatal' && !KUBECTL_EXIT_PATTERN.test(payload.message);
  for (const classifier of isFatal ? [electionClassifier] : CLASSIFIERS) {
    if (classifier.isSlow && !classifier.keywordPattern.test(text)) continue;
    const classification = classifier.classify(payload, header.level, parserState);
    if (classification === null) continue;
    if (text.length > MAX_RETAINED_TEXT_LENGTH) truncateStrings(classification);
    return classification;
  }
  return isFatal ? { kind: 'crash', how: 'fatal' } : null;
}

/** Truncates all strings in `value` in place. Done centrally, so that no classifier can omit it. */
function truncateStrings(value: unknown): void {
  if (!isObject(value) && !Array.isArray(value)) return;
  for (const [key, item] of Object.entries(value)) {
    if (typeof item === 'string') Reflect.set(value, key, truncateForRetention(item));
    else truncateStrings(item);
  }
}
