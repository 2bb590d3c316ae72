/** Finds Kubernetes API errors in arbitrary text. */
import { PARSERS_BY_MARKER } from './api-errors/message-parsers.ts';
import { parseStatusCodeError } from './api-errors/status-codes.ts';
import type { ParsedApiError } from './api-errors/types.ts';
import { extractMessage, normalizeErrorText, resolveErrorObject } from './api-errors/unwrap.ts';

const ERROR_MARKER_PATTERN = new RegExp(
  [...PARSERS_BY_MARKER.keys()].map((text) => RegExp.escape(text)).join('|'),
  'g',
);
/** Limits the work on text that consists only of markers, since each marker requires parsing its context. */
const MAX_MARKER_COUNT = 16;

/** Parses the first API error in `text`, even if it is wrapped, escaped or split across lines. */
export function parseApiError(text: string): ParsedApiError | null {
  const normalized = normalizeErrorText(text);
  let attemptCount = 0;
  for (const { 0: marker, index } of normalized.matchAll(ERROR_MARKER_PATTERN)) {
    const parsed = PARSERS_BY_MARKER.get(marker)?.(normalized, index, index + marker.length);
    if (parsed) return { error: parsed.error, object: resolveErrorObject(normalized, index, parsed.object) };
    if (++attemptCount === MAX_MARKER_COUNT) break;
  }
  return parseStatusCodeError(normalized);
}

const ERROR_SIGNATURE_PATTERNS = [
  /User "[^"]{1,400}" cannot \w+ resource "[^"]{1,253}"/,
  // Each rejected pod of a ReplicaSet has a new name.
  /pods "[\w.-]{1,253}-[b-z2-9]{6,10}-(?=[b-z2-9]{0,5}" is )/,
  /"[^"]{1,253}" is (?:invalid: [^:]{0,200}|forbidden: \S{0,40})/,
  /admission webhook "[^"]{1,253}" denied the request/,
  /failed to create typed \w+ object.{0,120}/,
  /conversion webhook for \S{1,300} Kind=\w+/,
];

/** Returns the part of an error that is the same across retries, used to match a status message that quotes it. */
export function extractErrorSignature(text: string): string | undefined {
  const normalized = normalizeErrorText(text);
  const pattern = ERROR_SIGNATURE_PATTERNS.find((candidate) => candidate.test(normalized));
  const signature = pattern?.exec(normalized)?.[0];
  return signature && extractMessage(signature, 0);
}
