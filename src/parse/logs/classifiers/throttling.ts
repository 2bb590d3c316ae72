import { parseApiPath } from '../../../kubernetes/api-path.ts';
import type { ThrottledRequest } from '../../../kubernetes/log-classification.ts';
import { memoize } from '../../../util/collections.ts';
import { type Micros, parseGoDuration, SECOND } from '../../../util/time.ts';
import { getStringField, type Payload } from '../payload.ts';
import type { LogClassifier } from './classifier.ts';

/** The message follows a tab if the logger's columns were not recognised, and pastes often omit the request. */
const WAIT_PATTERN =
  /(?:^|\t)(?:Throttling request took|Waited for) ([\w.µμ]{1,40})(?:(.{0,1000}?) request: ([A-Z]+):(\S+)| due +to client-side throttling)/;
const URL_PATH_PATTERN = /(?<!\/)\/apis?\/[^?]*/;

function parseWaitFields({ message, fields }: Payload): (string | undefined)[] {
  if (message !== 'Waited before sending request') return WAIT_PATTERN.exec(message)?.slice(1) ?? [];
  // zap writes a duration as a number of seconds, and slog as one of nanoseconds.
  const delay = fields.get('delay');
  const duration = typeof delay === 'number' ? `${delay}${delay >= 1e6 ? 'ns' : 's'}` : getStringField(fields, 'delay');
  return [duration, ...['reason', 'verb', 'URL'].map((key) => getStringField(fields, key))].map(
    (field) => field ?? undefined,
  );
}

/** Classifies client-go's throttling delays. */
export const throttlingClassifier: LogClassifier = {
  keywordPattern: /Throttling request|Waited /,
  classify(payload, _level, parserState) {
    const [duration, reason = '', method = '', url = ''] = parseWaitFields(payload);
    const delay = duration === undefined ? null : parseDelay(duration);
    if (delay === null) return null;
    const isRetry = reason.includes('retries: ');
    if (isRetry && !/server-side throttling|retry-reason: 429/.test(reason)) return null;
    if (delay > SECOND) {
      // At high verbosity a long wait is logged twice. Only a duration with nanosecond precision identifies the
      // duplicate.
      const waitKey = `${duration} ${method} ${url}`;
      if (waitKey === parserState.get('lastWait') && /\.\d{7}/.test(duration ?? '')) return null;
      parserState.set('lastWait', waitKey);
    }
    const { object, subresource } = parseRequestTarget(url);
    const side = isRetry ? 'server' : 'client';
    const classification: ThrottledRequest = { kind: 'throttled', side, delay, method, object, subresource };
    const flowSchema = /FlowSchema UID: \W{0,3}([\w-]+)/.exec(reason)?.[1];
    return flowSchema === undefined ? classification : { ...classification, flowSchema };
  },
};

/** Nearly all durations are in seconds, and some versions omit the unit. */
function parseDelay(duration: string): Micros | null {
  return /^\d+(?:\.\d+)?s?$/.test(duration)
    ? Math.round(Number.parseFloat(duration) * SECOND)
    : parseGoDuration(duration.replace(/\d$/, '$&s'));
}

/** Memoized, since a busy client logs many waits for the same few URLs. */
const parseRequestTarget = memoize((url: string): Pick<ThrottledRequest, 'object' | 'subresource'> => {
  const request = parseApiPath(URL_PATH_PATTERN.exec(url)?.[0] ?? '');
  if (request === null) return { object: null, subresource: '' };
  const { resource: type, group, namespace, name } = request.object;
  return { object: { type, group, namespace, name }, subresource: request.subresource };
}, 1000);
