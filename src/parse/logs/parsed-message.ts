import type { LogClassification } from '../../kubernetes/log-classification.ts';
import type { LogLevel } from '../../kubernetes/log-entry.ts';
import { detachString } from '../../util/json.ts';
import { type ParserState, type StateAccess, truncateForRetention } from './classifiers/classifier.ts';
import { classifyLogEntry, hasClassifierKeyword } from './classifiers/index.ts';
import { formatFullMessage, getStringField, type Payload } from './payload.ts';
import type { PendingLogEntry } from './pending-entry.ts';

/** An entry's content without its timestamp and source. Repeated entries share one instance: do not mutate it. */
export interface ParsedMessage {
  message: string;
  classification: LogClassification | null;
}

/** `parsedMessage` is null if the entry has no classification and no caller has required the message yet. */
export interface CachedMessage {
  level: LogLevel;
  parsedMessage: ParsedMessage | null;
  stateAccess: StateAccess | null;
}

const MAX_CACHE_KEY_LENGTH = 64 * 1024;
const MAX_CACHED_CHARACTER_COUNT = 4 * 1024 * 1024;

/** Keyed by an entry's text after its timestamp, or by the prefilter's id for it. Long logs are highly repetitive. */
const messageCache = new Map<string | number, CachedMessage>();
let cachedCharacterCount = 0;

export function getCachedMessage(repeatId: number): CachedMessage | undefined {
  return repeatId < 0 ? undefined : messageCache.get(repeatId);
}

/** Returns true if the cached result is still valid for `state`, and if so replays its state changes. */
export function tryReplayCachedMessage({ stateAccess }: CachedMessage, state: ParserState): boolean {
  return stateAccess === null || state.tryReplay(stateAccess);
}

/** Returns null for an entry without a classification, unless `isRequired` is true. */
export function parseMessage(entry: PendingLogEntry, state: ParserState, isRequired: boolean): ParsedMessage | null {
  const { header, text, hasNoKeyword } = entry;
  const { level } = header;
  if (hasNoKeyword && !isRequired) return null;
  const key = getCacheKey(entry);
  const cached = key === null ? undefined : messageCache.get(key);
  if (cached?.level === level && tryReplayCachedMessage(cached, state)) {
    if (isRequired) return (cached.parsedMessage ??= parseUnclassifiedMessage(entry));
    return cached.parsedMessage?.classification ? cached.parsedMessage : null;
  }
  const mayBeClassified = level === 'fatal' || (!hasNoKeyword && hasClassifierKeyword(text));
  if (!mayBeClassified && level !== 'error' && typeof key !== 'number')
    return isRequired ? parseUnclassifiedMessage(entry) : null;

  const payload = entry.parse();
  const classification = mayBeClassified ? classifyLogEntry(payload, entry, state) : null;
  const parsedMessage =
    isRequired || classification !== null ? { message: formatMessage(payload, classification), classification } : null;
  const stateAccess = state.takeAccess();
  if (key !== null) addToCache(key, text.length, { level, parsedMessage, stateAccess });
  return parsedMessage;
}

function getCacheKey({ header: { timestampEnd }, text, firstLine }: PendingLogEntry): string | number | null {
  const { repeatId = -1 } = firstLine;
  if (repeatId >= 0 && text.length === firstLine.text.length) return repeatId;
  return timestampEnd === undefined || text.length > MAX_CACHE_KEY_LENGTH ? null : text.slice(timestampEnd);
}

function formatMessage(payload: Payload, classification: LogClassification | null): string {
  // A structured Event line has its whole content in a field.
  const detail = classification?.kind === 'event' && getStringField(payload.fields, 'message', 'note');
  return truncateForRetention(
    detail && detail !== payload.message ? `${payload.message}: ${detail}` : formatFullMessage(payload),
  );
}

export function parseUnclassifiedMessage(entry: PendingLogEntry): ParsedMessage {
  return { message: formatMessage(entry.parse(), null), classification: null };
}

function addToCache(key: string | number, characterCount: number, cached: CachedMessage): void {
  cachedCharacterCount += characterCount;
  if (cachedCharacterCount > MAX_CACHED_CHARACTER_COUNT) {
    messageCache.clear();
    cachedCharacterCount = characterCount;
  }
  messageCache.set(typeof key === 'string' ? detachString(key) : key, cached);
}
