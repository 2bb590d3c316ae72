import { KLOG_PREFIX } from '../kubernetes/klog.ts';
import { memoize } from '../util/collections.ts';
import { asObject, asString, isObject, type JsonObject, tryParseJson } from '../util/json.ts';
import { MASK, maskText } from '../util/secrets/mask.ts';
import { isSecretName } from '../util/secrets/names.ts';
import { StructureMasker } from '../util/secrets/structure.ts';
import { rewriteStrings } from './rewrite.ts';

/** These fields contain no input text and differ in every row. */
const GENERATED_FIELDS = new Set(['time', 'completed', 'fingerprints']);
const UUID_PATTERN = /^[\da-f-]{36}$/;

/** The placeholder that the parser substitutes for a secret in a body. Its digest would allow a dictionary attack. */
const SECRET_DIGEST_PATTERN = /<secret #[\da-f]{4}>/g;

/** Returns a copy of a JSON-like result with the credentials in its strings masked. */
export function maskResult<Result>(result: Result): Result {
  const isSecretField = memoize(isSecretName);
  const placeholders = new Map<string, string>();
  const getNumberedPlaceholder = (digestPlaceholder: string) =>
    placeholders.getOrInsertComputed(digestPlaceholder, () => `<secret #${placeholders.size + 1}>`);
  const maskString = memoize((text: string) => maskText(text).replace(SECRET_DIGEST_PATTERN, getNumberedPlaceholder));
  return rewriteStrings(result, (text, field) => {
    if (text === '' || GENERATED_FIELDS.has(field) || (field === 'auditID' && UUID_PATTERN.test(text))) return text;
    if (field === 'original') return maskOriginal(text);
    return isSecretField(field) ? MASK : maskString(text);
  });
}

const masker = new StructureMasker({ maskValue: () => MASK, maskString: maskText });

/** Returns null unless `text` is an audit event in JSON. */
export function parseAuditEvent(text: string): JsonObject | null {
  const event = text.startsWith('{') && /"(?:auditID|requestURI)"/.test(text) ? tryParseJson(text) : null;
  return isObject(event) ? event : null;
}

export function maskAuditEvent(event: JsonObject): JsonObject {
  const resource = asString(asObject(event.objectRef).resource);
  const maskField = ([key, value]: [string, unknown]) => {
    const isBody = key === 'requestObject' || key === 'responseObject';
    return [key, masker.maskBody(value, isBody ? resource : null)] as const;
  };
  return Object.fromEntries(Object.entries(event).map(maskField));
}

/** Masks a raw log entry or audit event. An event stays valid JSON, and is unchanged if it has no secret. */
export function maskOriginal(text: string): string {
  const hasBody = text.startsWith('{') && /"re(?:quest|sponse)Object"/.test(text);
  const maskedText = hasBody ? null : maskText(text);
  if (maskedText === text) return text;
  const event = parseAuditEvent(text);
  if (event === null) return maskedText ?? maskText(text);
  const maskedEvent = JSON.stringify(maskAuditEvent(event));
  return maskedEvent === JSON.stringify(event) ? text : maskedEvent;
}

/** The start of an entry up to the end of its timestamp, for klog and for common JSON, logfmt and plain formats. */
const TIMESTAMP_PREFIX = new RegExp(
  String.raw`^(?:${KLOG_PREFIX}|(?:\{"level":"[a-z]+",|\{)?(?:"(?:ts|time)":"|time=")?\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:)[\d.]+`,
);
const MAX_CACHED_STRING_COUNT = 20_000;

/** Returns a function that masks a log entry. Logs repeat, so it caches by the text after the timestamp. */
export function createEntryMasker({ includesMessage }: { includesMessage: boolean }) {
  const maskCached = memoize((text: string) => maskText(text), MAX_CACHED_STRING_COUNT);
  const maskLines = (text: string) => {
    const prefix = TIMESTAMP_PREFIX.exec(text)?.[0];
    if (prefix === undefined) return maskOriginal(text);
    const rest = text.slice(prefix.length);
    const masked = maskCached(rest);
    return masked === rest ? text : prefix + masked;
  };
  return <Entry extends { message: string; original: string }>(entry: Entry): Entry => {
    const original = maskLines(entry.original);
    const message = includesMessage ? maskCached(entry.message) : entry.message;
    return original === entry.original && message === entry.message ? entry : { ...entry, original, message };
  };
}
