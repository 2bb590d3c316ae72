import { parseApiPath } from '../../../kubernetes/api-path.ts';
import type { Election } from '../../../kubernetes/log-classification.ts';
import type { ObjectMention } from '../../../kubernetes/object.ts';
import { formatFullMessage, getStringField, type Payload } from '../payload.ts';
import { findByPattern, type LogClassifier, type ParserState, parseObjectKey } from './classifier.ts';

/** Anchored to the start of the message; elsewhere the text is a quotation of another process's log. */
const STEP_PATTERNS: [RegExp, Election['step']][] = [
  [/^attempting to acquire leader lease/i, 'attempting'],
  [/^successfully acquired lease/i, 'acquired'],
  [/^failed to renew lease/i, 'renewal-failed'],
  [/^(?:(?:lock|lease) is held (?:by|and)|failed to acquire lease)/i, 'held-by-other'],
  [
    /^error (?:retrieving (?:resource|lease) lock|initially creating (?:leader election record|lease lock))/i,
    'lock-error',
  ],
  [/^failed to update (?:lock|lease) optim/i, 'renewal-error'],
  [/^failed to update (?:lock|lease)(?::|$)/i, 'lock-error'],
  [/^failed to release (?:lock|lease)(?::|$)/i, 'release-error'],
];

/** Heartbeats, DHCP clients and secret stores also have leases, and log the same messages. */
const AMBIGUOUS_LEASE_PATTERN = /^(?:failed to \w+|successfully acquired) lease/i;

/** Matches a program's own message that its elector has stopped, alone or as its exit error. */
const ELECTION_LOST_PATTERN =
  /(?:^|: )(?:(?:migration )?leader ?election lost(?:\/stopped| for \S+|, exiting)?|lost (?:the )?(?:leader )?(?:lease|master|election|leadership)|stopped leading(?:; shutting down)?)[.!]?$/i;
const MAX_STOP_MESSAGE_LENGTH = 200;
/** controller-runtime logs this on every shutdown. */
const ALREADY_STOPPING_MESSAGE = 'error received after stop sequence was engaged';

const LOCK_NAME_PATTERN = /(?:lease|lock|expired:) {1,2}([\w.-]*\/[\w.-]*\w)(?:\.\.\.|:|$)/i;
const HOLDER_PATTERN = /^lock is held by (\S+) and has not yet expired/i;

/** Classifies client-go's leader election messages. */
export const electionClassifier: LogClassifier = {
  keywordPattern: /[Ll](?:eader|ease|ock|ost)|[Ss]topped leading/,
  classify(payload, _level, parserState) {
    const { message, fields } = payload;
    const step = findByPattern(STEP_PATTERNS, message);
    if (step === undefined) return parseStopMessage(payload, parserState);

    const colon = message.indexOf(': ');
    const hasError = colon !== -1 && (step.endsWith('-error') || step === 'renewal-failed');
    const error = payload.error ?? (hasError ? message.slice(colon + 2) : null);
    const subject = (hasError ? message.slice(0, colon) : message).slice(0, 1000);
    const key = getStringField(fields, 'lock') ?? LOCK_NAME_PATTERN.exec(subject)?.[1];
    const isAmbiguous = key === undefined && step !== 'renewal-error' && AMBIGUOUS_LEASE_PATTERN.test(message);
    if (isAmbiguous && !payload.caller.includes('leaderelection')) return null;

    const previousLock = parserState.get('lock');
    const lock = identifyLock(key, error ?? '', previousLock);
    if (step === 'attempting' || previousLock === null || previousLock.name === lock?.name)
      parserState.set('lock', lock);
    const holder = getStringField(fields, 'holder') ?? HOLDER_PATTERN.exec(message)?.[1] ?? null;
    return { kind: 'election', step, lock, holder, error };
  },
};

function parseStopMessage(payload: Payload, parserState: ParserState): Election | null {
  const text = formatFullMessage(payload);
  if (
    text.length > MAX_STOP_MESSAGE_LENGTH ||
    !ELECTION_LOST_PATTERN.test(text) ||
    text.includes(ALREADY_STOPPING_MESSAGE)
  )
    return null;
  return { kind: 'election', step: 'stopped', lock: parserState.get('lock'), holder: null, error: null };
}

const LOCK_URL_PATTERN =
  /(?<!\/)\/apis?\/[\w./]{1,40}\/namespaces\/[\w.-]+\/(?:leases|configmaps|endpoints)\/[\w.-]*\w/;
const LOCK_TYPE_PATTERN = /\b(leases|configmaps|endpoints)(?:\.coordination\.k8s\.io)?(?: "| is forbidden| [\w.-]+\))/;

/**
 * Identifies the lock from `key`, else from the URL in `error`, else from `previousLock`, the source's most recent
 * election.
 */
function identifyLock(
  key: string | undefined,
  error: string,
  previousLock: ObjectMention | null,
): ObjectMention | null {
  const urlLock = parseApiPath(LOCK_URL_PATTERN.exec(error)?.[0] ?? '')?.object;
  const namedLock = key === undefined ? (urlLock ?? previousLock) : parseObjectKey('', null, key);
  if (namedLock === null) return null;
  const { namespace, name } = namedLock;
  const type =
    urlLock?.resource ?? LOCK_TYPE_PATTERN.exec(error)?.[1] ?? (previousLock?.name === name ? previousLock.type : '');
  const group = type === 'leases' ? 'coordination.k8s.io' : '';
  return { type, group: type === '' ? null : group, namespace, name };
}
