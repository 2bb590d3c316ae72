import type { EtcdClassification } from '../../../kubernetes/control-plane.ts';
import { isStatusQuote } from '../../../kubernetes/status-quote.ts';
import { parseGoDuration, SECOND } from '../../../util/time.ts';
import { type Fields, formatFullMessage, getStringField } from '../payload.ts';
import { findByPattern, type LogClassifier } from './classifier.ts';

/** The message prefix of capnslog (the logger up to etcd 3.4) and of raft's logger. It is absent in a journal. */
const LEGACY_PREFIX_PATTERN = /^(?:[A-Z] \| )?(?:(?:etcdserver|wal|raft): |(?:raft[\d/]{10} [\d:]{8} )?INFO: )?/;

/** Each pattern lists the format since 3.4, then the older one. */
const STEP_PATTERNS: [RegExp, EtcdClassification['step']][] = [
  [
    /^apply request took too long|^(?:read-only range )?request ".{0,5000} took too long \(|^apply entries took too long/s,
    'slow-request',
  ],
  [/^slow fdatasync|^sync duration of \S+, expected less than/, 'slow-sync'],
  [/^(?:leader )?failed to send out heartbeat on time/, 'late-heartbeat'],
  [/^(?:raft\.node: )?[\da-f]{8,16} (?:lost leader|is starting a new election|no leader at term)/, 'leaderless'],
  [/^raft\.node: [\da-f]{8,16} (?:elected|changed) leader/, 'elected'],
  [/^alarm (?:raised$|[A-Z]+ raised by peer)|^memberID:\d+ alarm:[A-Z]+/, 'alarm'],
  [/^alarm disarmed/, 'alarm-cleared'],
  [/^enabled backend quota/, 'quota'],
];

const DURATION_PATTERN = /(?:took too long [([]|sync duration of |timeout for )([\d.]+[\wµ.]*s)/;
const TERM_PATTERN = / at term (\d+)/;
const ALARM_PATTERN = /NOSPACE|CORRUPT/;
/** `Canceled` means that the caller gave up, and most other codes are real responses. */
const NO_RESPONSE_PATTERN =
  /code = (?:DeadlineExceeded|Unavailable)|^context deadline exceeded|etcdserver: (?:request timed out|no leader|leader changed)/;

export const etcdClassifier: LogClassifier = {
  keywordPattern:
    /took too long|fdatasync|sync duration|out heartbeat|raft\.node|new election|no leader at|alarm[ :]|backend quota|unary invoker|mvcc: |no space/,
  classify(payload) {
    const { fields, error } = payload;
    const message = payload.message.replace(LEGACY_PREFIX_PATTERN, '');
    const step = findByPattern(STEP_PATTERNS, message) ?? classifyClientError(formatFullMessage(payload), error);
    if (step === undefined) return null;
    const value = Number(TERM_PATTERN.exec(message)?.[1] ?? fields.get('quota-size-bytes'));
    const alarm = step.startsWith('alarm')
      ? ALARM_PATTERN.exec(getStringField(fields, 'alarm') ?? message)?.[0]
      : undefined;
    const duration = parseDuration(message, fields);
    return {
      kind: 'etcd',
      step,
      took: duration,
      value: Number.isNaN(value) ? null : value,
      alarm: alarm ?? null,
      lines: 1,
    };
  },
};

function classifyClientError(text: string, error: string | null): EtcdClassification['step'] | undefined {
  if (text.includes('mvcc: database space exceeded')) return isStatusQuote(text) ? undefined : 'space-exceeded';
  if (error === 'etcdserver: no space') return 'space-exceeded';
  return /^retrying (?:of )?unary invoker failed/.test(text) && NO_RESPONSE_PATTERN.test(error ?? '')
    ? 'client-error'
    : undefined;
}

function parseDuration(message: string, fields: Fields): number | null {
  const duration = fields.get('took') ?? fields.get('exceeded-duration') ?? DURATION_PATTERN.exec(message)?.[1];
  // Programs that embed etcd may have zap write durations as seconds.
  if (typeof duration === 'number') return Math.round(duration * SECOND);
  return typeof duration === 'string' ? parseGoDuration(duration) : null;
}
