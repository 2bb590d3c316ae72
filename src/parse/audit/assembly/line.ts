/**
 * Splits audit lines in the apiserver's exact format at their keys. Each segment is either validated here or passed to
 * JavaScript as a JSON fragment, so a line is accepted only if all of it is valid. AssemblyScript.
 */
import {
  appendBodyByte,
  bodies,
  bodiesEnd,
  bodyFlags,
  copyBody,
  MAY_BE_DRY_RUN,
  MAY_BE_STATUS,
  MAY_HAVE_NAME,
  NEEDS_PRUNING,
} from './body';
import {
  allocateLiteral,
  appendBytes,
  appendLiteral,
  findLiteral,
  findNextNewline,
  findPlainTextEnd,
  getLiteralLength,
  PADDING_BYTES,
  QUOTE,
  startsWith,
} from './bytes';
import { createTag, getSegmentId, MAX_SEGMENT_BYTES } from './memo';
import {
  ACTOR,
  ANNOTATIONS,
  addSegment,
  BODIES_END_COLUMN,
  CALL,
  FIRST_ID_COLUMN,
  MINUTE,
  OBJECT,
  OUTCOME,
  PRUNING_COLUMN,
  resetSegments,
  setFloat64Cell,
  setUint32Cell,
} from './rows';
import { readDigits, readUuid, UUID_LENGTH } from './values';

const EVENT_PREFIX = allocateLiteral('{"kind":"Event","apiVersion":"audit.k8s.io/v1","level":"');
const LEVEL = allocateLiteral('"level":"');
const AUDIT_ID = allocateLiteral(',"auditID":"');
const STAGE = allocateLiteral(',"stage":"');
const URI = allocateLiteral(',"requestURI":"');
const VERB = allocateLiteral(',"verb":"');
const USER = allocateLiteral(',"user":{');
const OBJECT_REF = allocateLiteral(',"objectRef":{');
const RESOURCE = allocateLiteral('"resource":"');
const NAMESPACE = allocateLiteral(',"namespace":"');
const NAME = allocateLiteral(',"name":"');
const UID = allocateLiteral(',"uid":"');
const GROUP = allocateLiteral(',"apiGroup":"');
const API_VERSION = allocateLiteral(',"apiVersion":"');
const RESOURCE_VERSION = allocateLiteral(',"resourceVersion":"');
const SUBRESOURCE = allocateLiteral(',"subresource":"');
const STATUS = allocateLiteral(',"responseStatus":{');
const REQUEST_BODY = allocateLiteral(',"requestObject":');
const RESPONSE_BODY = allocateLiteral(',"responseObject":');
const RECEIVED = allocateLiteral(',"requestReceivedTimestamp":"');
/** The common prefix of the previous three keys. */
const AFTER_STATUS = allocateLiteral(',"re');
const COMPLETED = allocateLiteral(',"stageTimestamp":"');
const ANNOTATIONS_KEY = allocateLiteral(',"annotations":{');
const IN_NAMESPACE = allocateLiteral('/namespaces/');
const ANY_OBJECT_REF = allocateLiteral(',"objectRef":{"resource":"any"');
const ESCAPED_AMPERSAND = allocateLiteral('\\u0026');
const CONTINUE = allocateLiteral('continue=');
const TIMEOUT = allocateLiteral('timeout');
const VERSION_PARAMETER = allocateLiteral('resourceVersion');
const LABEL_SELECTOR = allocateLiteral('labelSelector');
const FIELD_SELECTOR = allocateLiteral('fieldSelector');

const QUESTION_MARK: u8 = 0x3f;
const AMPERSAND: u8 = 0x26;
const OPENING_BRACE: u8 = 0x7b;
const CLOSING_BRACE: u8 = 0x7d;

const uuid = heap.alloc(16);
// These segments are assembled from several ranges of the line, omitting the values that differ for every request.
const objectSegment = heap.alloc(MAX_SEGMENT_BYTES + PADDING_BYTES);
const callSegment = heap.alloc(MAX_SEGMENT_BYTES + PADDING_BYTES);
const outcomeSegment = heap.alloc(MAX_SEGMENT_BYTES + PADDING_BYTES);
let objectEnd: usize = 0;
let callEnd: usize = 0;

/** The current address in the line, the address of its newline, and the index of its output row. */
let cursor: usize = 0;
let newline: usize = 0;
let row: u32 = 0;
let hasObjectName = false;

/** Returns the address of the line's newline, or 0 if the line is not recognised. */
export function splitAuditLine(start: usize, rowIndex: u32, node: u32): usize {
  cursor = start;
  row = rowIndex;
  hasObjectName = false;
  objectEnd = objectSegment;
  callEnd = callSegment;
  resetSegments();
  return readLine(node) ? newline : 0;
}

function readLine(node: u32): bool {
  if (!readHead() || !skipLiteral(URI)) return false;
  const pathStart = cursor;
  const pathEnd = findPlainTextEnd(cursor, QUESTION_MARK);
  const headEnd = callEnd;
  if (!readCall(pathStart, pathStart, pathEnd) || !readActor(createTag(ACTOR, node))) return false;

  if (!startsWith(cursor, OBJECT_REF)) readPath(headEnd, pathStart, pathEnd);
  else if (!readObjectRef(pathStart, pathEnd)) return false;
  addSegment(OBJECT, objectSegment, objectEnd);
  addSegment(CALL, callSegment, callEnd);
  const end = load<u8>(newline - 1) === 0x0d ? newline - 1 : newline;
  return readStatus(end) && readTimes() && readAnnotations(end);
}

/** Copies the URI, with its path up to `copyEnd`, and the verb to `callSegment`. */
function readCall(pathStart: usize, copyEnd: usize, pathEnd: usize): bool {
  callEnd = appendBytes(callEnd, pathStart - getLiteralLength(URI), copyEnd);
  cursor = pathEnd;
  return readQuery() && copyFieldToCall(VERB);
}

/** Also sets `newline`; the fields read before this point cannot contain one. */
function readActor(tag: u32): bool {
  if (!startsWith(cursor, USER)) return false;
  const start = cursor + 1;
  newline = findNextNewline(start);
  cursor = findLiteral(start, newline, OBJECT_REF);
  if (cursor === 0) cursor = findLiteral(start, newline, STATUS);
  if (cursor === 0) cursor = findLiteral(start, newline, RECEIVED);
  if (cursor !== 0) addSegment(tag, start, cursor);
  return cursor !== 0;
}

/** Reads the level, the audit ID and the stage. */
function readHead(): bool {
  const level = cursor + getLiteralLength(EVENT_PREFIX);
  if (!skipStringField(EVENT_PREFIX)) return false;
  callEnd = appendBytes(appendLiteral(callEnd, LEVEL), level, cursor);
  if (!skipLiteral(AUDIT_ID) || !readUuid(cursor, uuid) || load<u8>(cursor + UUID_LENGTH) !== QUOTE) return false;
  for (let word = 0; word < 4; word++)
    setUint32Cell(FIRST_ID_COLUMN + word, row, bswap<u32>(load<u32>(uuid + word * 4)));
  cursor += UUID_LENGTH + 1;
  return copyFieldToCall(STAGE);
}

/** Copies the relevant query parameters and the URI's closing quote. */
function readQuery(): bool {
  if (load<u8>(cursor) === QUESTION_MARK) {
    store<u8>(callEnd++, load<u8>(cursor++));
    do {
      const start = cursor;
      cursor = findPlainTextEnd(cursor, AMPERSAND);
      if (isIgnoredParameter(start)) continue;
      // Only the presence of a continue token matters, so keep one character of it.
      const end = startsWith(start, CONTINUE) ? min(cursor, start + getLiteralLength(CONTINUE) + 1) : cursor;
      callEnd = appendBytes(callEnd, start, end);
      store<u8>(callEnd++, AMPERSAND);
    } while (skipLiteral(ESCAPED_AMPERSAND) || skipByte(AMPERSAND));
  }
  store<u8>(callEnd++, QUOTE);
  return skipByte(QUOTE);
}

function isIgnoredParameter(parameter: usize): bool {
  if (startsWith(parameter, TIMEOUT) || startsWith(parameter, VERSION_PARAMETER)) return true;
  return startsWith(parameter, LABEL_SELECTOR) || startsWith(parameter, FIELD_SELECTOR);
}

/** Without an `objectRef`, only the path identifies the object, so `callSegment` is rebuilt with the path. */
function readPath(headEnd: usize, pathStart: usize, pathEnd: usize): void {
  const actorEnd = cursor;
  callEnd = headEnd;
  readCall(pathStart, pathEnd, pathEnd);
  cursor = actorEnd;
  objectEnd = appendBytes(objectEnd, pathStart - getLiteralLength(URI) + 1, pathEnd);
  store<u8>(objectEnd++, QUOTE);
  setFloat64Cell(2, row, 0);
}

function readObjectRef(pathStart: usize, pathEnd: usize): bool {
  const start = cursor + 1;
  cursor += getLiteralLength(OBJECT_REF);
  if (load<u8>(cursor + getLiteralLength(RESOURCE)) === QUOTE || !skipStringField(RESOURCE)) return false;
  // A namespace that is not in the path is spurious; fall back to the slow path, which drops it.
  if (skipStringField(NAMESPACE) && findLiteral(pathStart, pathEnd, IN_NAMESPACE) === 0) return false;
  hasObjectName = load<u8>(cursor + getLiteralLength(NAME)) !== QUOTE;
  hasObjectName = skipStringField(NAME) && hasObjectName;
  objectEnd = appendBytes(objectEnd, start, cursor);
  skipStringField(UID);
  const group = cursor;
  skipStringField(GROUP);
  skipStringField(API_VERSION);
  objectEnd = appendBytes(objectEnd, group, cursor);
  store<u8>(objectEnd++, CLOSING_BRACE);
  if (!readResourceVersion()) return false;
  callEnd = appendLiteral(callEnd, ANY_OBJECT_REF);
  copyFieldToCall(SUBRESOURCE);
  store<u8>(callEnd++, CLOSING_BRACE);
  return skipByte(CLOSING_BRACE);
}

function readResourceVersion(): bool {
  const digitsStart = cursor + getLiteralLength(RESOURCE_VERSION);
  setFloat64Cell(2, row, 0);
  if (!skipStringField(RESOURCE_VERSION)) return true;
  // A double holds fifteen digits exactly, and would lose a leading zero.
  const version =
    cursor - 1 - digitsStart > 15 || load<u8>(digitsStart) === 0x30 ? -1 : readDigits(digitsStart, cursor - 1);
  setFloat64Cell(2, row, version);
  return version > 0;
}

function readStatus(end: usize): bool {
  const start = cursor;
  cursor = findLiteral(start, end, AFTER_STATUS);
  while (
    cursor !== 0 &&
    !startsWith(cursor, RECEIVED) &&
    !startsWith(cursor, REQUEST_BODY) &&
    !startsWith(cursor, RESPONSE_BODY)
  )
    cursor = findLiteral(cursor + 1, end, AFTER_STATUS);
  if (cursor === 0 || (cursor !== start && !startsWith(start, STATUS))) return false;
  setUint32Cell(PRUNING_COLUMN, row, 0);
  if (startsWith(cursor, RECEIVED)) addSegment(OUTCOME, min(start + 1, cursor), cursor);
  else if (cursor === start || !readBodies(start + 1, cursor)) return false;
  setUint32Cell(BODIES_END_COLUMN, row, u32(bodiesEnd - bodies));
  return true;
}

/** Copies both bodies as one JSON object. Returns false if they may reveal a dry run or the object's name. */
function readBodies(status: usize, statusEnd: usize): bool {
  const copyStart = bodiesEnd;
  const requestFlags = readBody(REQUEST_BODY);
  const responseStart = cursor;
  const responseFlags = cursor === 0 ? 0 : readBody(RESPONSE_BODY);
  if (cursor === 0 || requestFlags & MAY_BE_DRY_RUN || (responseFlags & MAY_HAVE_NAME && !hasObjectName)) return false;
  store<u8>(copyStart, OPENING_BRACE);
  appendBodyByte(CLOSING_BRACE);
  setUint32Cell(PRUNING_COLUMN, row, (requestFlags | responseFlags) & NEEDS_PRUNING);
  let outcomeEnd = appendBytes(outcomeSegment, status, statusEnd);
  if (responseFlags & MAY_BE_STATUS) outcomeEnd = appendBytes(outcomeEnd, responseStart, cursor);
  addSegment(OUTCOME, outcomeSegment, outcomeEnd);
  return true;
}

/** Copies the body if `key` is next, and returns its flags. */
function readBody(key: usize): u32 {
  if (!startsWith(cursor, key)) return 0;
  cursor = copyBody(cursor, cursor + getLiteralLength(key));
  return bodyFlags;
}

function readTimes(): bool {
  return skipLiteral(RECEIVED) && readTime(0) && skipLiteral(COMPLETED) && readTime(1);
}

/** Reads `2025-03-04T09:30:00.040000Z` and its closing quote. JavaScript parses the date, once per distinct minute. */
function readTime(column: u32): bool {
  const hasSeparators = load<u8>(cursor, 16) === 0x3a && load<u8>(cursor, 19) === 0x2e && load<u8>(cursor, 26) === 0x5a;
  const seconds = readDigits(cursor + 17, cursor + 19);
  const micros = readDigits(cursor + 20, cursor + 26);
  if (!hasSeparators || load<u8>(cursor, 27) !== QUOTE || seconds < 0 || seconds > 59 || micros < 0) return false;
  const minutes = parseEpochMinute(cursor);
  setFloat64Cell(column, row, (i64(minutes) * 60 + seconds) * 1000000 + micros);
  cursor += 28;
  return minutes >= 0;
}

let lastMinuteText = i8x16.splat(0);
let lastMinute = -1;

function parseEpochMinute(start: usize): i32 {
  const text = v128.load(start);
  if (v128.any_true(v128.xor(text, lastMinuteText))) {
    lastMinuteText = text;
    lastMinute = getSegmentId(MINUTE, start, start + 16);
  }
  return lastMinute;
}

function readAnnotations(end: usize): bool {
  const last = end - 1;
  if (cursor > last || load<u8>(last) !== CLOSING_BRACE) return false;
  addSegment(ANNOTATIONS, min(cursor + 1, last), last);
  return cursor === last || startsWith(cursor, ANNOTATIONS_KEY);
}

function skipLiteral(text: usize): bool {
  if (!startsWith(cursor, text)) return false;
  cursor += getLiteralLength(text);
  return true;
}

function skipByte(byte: u8): bool {
  if (load<u8>(cursor) !== byte) return false;
  cursor++;
  return true;
}

/** Advances past `key` and its value, if `key` is next and the value is a string without escapes. */
function skipStringField(key: usize): bool {
  if (!startsWith(cursor, key)) return false;
  const end = findPlainTextEnd(cursor + getLiteralLength(key), QUOTE);
  if (load<u8>(end) !== QUOTE) return false;
  cursor = end + 1;
  return true;
}

function copyFieldToCall(key: usize): bool {
  const start = cursor;
  if (!skipStringField(key)) return false;
  callEnd = appendBytes(callEnd, start, cursor);
  return true;
}
