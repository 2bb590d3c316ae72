/** Masks credentials in text. It is in `util/` so that `truncateText` can mask a string before truncating it. */

import { findMatchEnd, replaceMatches } from '../regex.ts';
import { findBase64Secrets, findSecretsByPattern } from './patterns.ts';
import { findAssignments, findPositionalSecrets } from './positions.ts';
import { replaceSpans, type Span } from './spans.ts';
import { findSecretDataSpans, findSecretsByName } from './values.ts';

export const MASK = '<masked>';

/** The prefilter: the searches by pattern, by name and for Secret data find nothing in a text without one of these. */
const KEYWORDS =
  /pass|pw|psk|token|secret|key|cred|docker|bearer|basic |eyJ|cookie|Invalid value|stringData|identified |mysql|maria|mongo|redis|sqlcmd|sqlplus|jdbc:|kinit|ldap|ipmitool|etcdctl|rabbitmq|smbclient|mc alias|curl |wget |login |==|jwt=|K10|::server:|::node:|…|aiza|ya29|_pat_|glpat|xox/i;
/** The rest of `KEYWORDS`. An alternation of literals alone is searched faster. */
const KEYWORD_PATTERNS =
  /_(?:salt|pin|pat|seed|otp|dsn)\b|auth(?:orization)?(?![a-z.-])|sha256[~%]|@(?!sha256:)|[?&](?:sig|x-|code)|:\d{4,5}:[a-z_*]|:\*:|session(?:id)?=|a[ks]ia|gh._|hvs\.|[sr]k_(?:live|test)|hooks\.slack/i;
/** The prefilter for `findPositionalSecrets`. */
const POSITION_KEYWORDS =
  /(?:alue|rgs|mmand|ata)\\*["']?:|_[A-Z\d]+=|(?:env|export) [A-Z]|lifecycle hook|execCommand=|command \\*["']|\?\w+=/;

/** A value that is already masked. An unquoted one is matched only up to its space. */
const PLACEHOLDER = /^<(?:masked>|secret(?: #[\da-f]+>)?)$/;

function findPlainSecrets(text: string): Span[] {
  const spans = findBase64Secrets(text);
  return KEYWORDS.test(text) || KEYWORD_PATTERNS.test(text)
    ? [...spans, ...findSecretsByPattern(text), ...findSecretsByName(text), ...findSecretDataSpans(text)]
    : spans;
}

/** A longer token overflows the backtracking stack of a regular expression, so it is masked without a search. */
const MAX_TOKEN_LENGTH = 1024 * 1024;
const TOKEN_SEGMENT = /[^\s"]{1,65536}/g;

function* findOversizedTokens(text: string): Generator<Span> {
  let [start, end] = [0, 0];
  for (const { 0: segment, index } of text.matchAll(TOKEN_SEGMENT)) {
    if (index > end) start = index;
    end = index + segment.length;
    if (end - start > MAX_TOKEN_LENGTH) yield [start, end];
  }
}

/** Replaces each secret in `input` with the result of `maskValue`. */
export function maskText(input: string, maskValue: (secret: string) => string = () => MASK): string {
  const text =
    input.length > MAX_TOKEN_LENGTH ? replaceSpans(input, [...findOversizedTokens(input)], maskValue) : input;
  const spans = [
    ...findPlainSecrets(text),
    ...findEncodedSecrets(text, (decoded) => [...findPlainSecrets(decoded), ...findAssignments(decoded)]),
    ...(POSITION_KEYWORDS.test(text) ? findPositionalSecrets(text) : []),
  ];
  if (spans.length === 0) return text;
  return replaceSpans(text, spans, (secret) => (PLACEHOLDER.test(secret) ? secret : maskValue(secret)));
}

/** Returns the indexes of the items that are credentials because of earlier items, as in `['redis-cli', '-a', 'x']`. */
export function findSecretArguments(items: readonly unknown[]): Set<number> {
  const secretIndexes = new Set<number>();
  if (items.length < 2 || !items.every((item) => typeof item === 'string')) return secretIndexes;
  if (!items.some((item) => item.startsWith('-'))) return secretIndexes;
  const spans = findPlainSecrets(items.join(' '));
  let start = 0;
  for (const [index, item] of items.entries()) {
    const end = start + item.length;
    if (spans.some(([from, to]) => from < end && to > start) && findPlainSecrets(item).length === 0)
      secretIndexes.add(index);
    start = end + 1;
  }
  return secretIndexes;
}

const ENCODED_TEXT_PATTERN = /%[\dA-F]{2}|[?&]command=|\\u00[\da-f]{2}|["'], ?\\*["']-/i;

/** Matches an encoded character or an argument separator. `kubectl exec` sends each argument as a `command`. */
const ESCAPE_OR_SEPARATOR_PATTERN =
  /(?:[?&]|\\u0026)command=|(?:%(?:25)?|\\u00)([\dA-F]{2})|\\{0,7}["'], ?\\{0,7}["']|\+/gi;

/** A credential in an argument or a flag value extends to the argument's end, whatever characters it contains. */
const ARGUMENT_START_PATTERN = /command=(?:-[\w-]{1,40}(?:%3D|=)?)?$/i;
const ARGUMENT_REMAINDER_PATTERN = /[^\s&"'\\]*/y;

/** Runs `findSecrets` on `text` with URL queries, JSON escapes and argument lists decoded, and maps the spans back. */
function findEncodedSecrets(text: string, findSecrets: (decoded: string) => Span[]): Span[] {
  if (!ENCODED_TEXT_PATTERN.test(text)) return [];
  const decoded = replaceMatches(text, ESCAPE_OR_SEPARATOR_PATTERN, ([, hex]) =>
    hex ? String.fromCharCode(Number.parseInt(hex, 16)) : ' ',
  );
  const spans = findSecrets(decoded);
  if (spans.length === 0) return spans;
  const offsets = mapDecodedOffsets(text, decoded.length);
  return spans.map(([from, to]) => {
    const [start, end] = [offsets[from] ?? 0, offsets[to] ?? text.length];
    const isArgument = ARGUMENT_START_PATTERN.test(text.slice(Math.max(start - 60, 0), start));
    return [start, isArgument ? findMatchEnd(ARGUMENT_REMAINDER_PATTERN, text, end) : end];
  });
}

/** Returns the offset in `text` of each decoded character, followed by the end offset. */
function mapDecodedOffsets(text: string, decodedLength: number): Uint32Array {
  const offsets = new Uint32Array(decodedLength + 1);
  let [offset, count] = [0, 0];
  for (const { 0: code, index } of text.matchAll(ESCAPE_OR_SEPARATOR_PATTERN)) {
    while (offset <= index) offsets[count++] = offset++;
    offset = index + code.length;
  }
  while (offset <= text.length) offsets[count++] = offset++;
  return offsets;
}
