/** Undoes what tools and client libraries do to an error message: escaping, line wrapping and added context. */
import { truncateText } from '../../util/format-text.ts';
import { parseApiPath } from '../api-path.ts';
import { findBuiltInGroup, toResourceName } from '../kinds.ts';
import type { ObjectMention } from '../object.ts';

const NEEDS_NORMALIZATION_PATTERN = /[\\\n&“”'\u00a0]/;
const ESCAPED_QUOTE_PATTERN = /\\{1,31}(?:"|u0022)|&quot;|&#34;|[“”]/g;
const ESCAPE_PATTERN = /\\{1,31}(?:u00([2-7][\da-fA-F])|('))/g;
const LINE_BREAK_PATTERN = /(?: ?(?:\r?\n|\\{1,31}[nt])[ \t]*)+|\u00a0/g;
/** The apiserver itself uses single quotes only for policy and binding names. */
const SINGLE_QUOTED_PATTERN = /(?<= )(?<!olicy |binding )'([\w.:/@-]{0,300})'/g;

/** Returns `text` as one line, unescaped and with ASCII double quotes. */
export function normalizeErrorText(text: string): string {
  if (!NEEDS_NORMALIZATION_PATTERN.test(text)) return text;
  const normalized = text
    .replace(ESCAPED_QUOTE_PATTERN, '"')
    .replace(ESCAPE_PATTERN, (_, hex?: string) =>
      hex === undefined ? "'" : String.fromCharCode(Number.parseInt(hex, 16)),
    )
    .replace(LINE_BREAK_PATTERN, ' ');
  return normalized.includes('"') ? normalized : normalized.replace(SINGLE_QUOTED_PATTERN, '"$1"');
}

/** Matches what follows a message: a Status's next field (JSON, Go, Java, Rust, YAML), a stack frame or an error. */
const MESSAGE_END_PATTERN =
  /["']?,? ?["']?\b(?:[Rr]eason|details|code|observedGeneration|phase)["']?(?:=| ?: ?["'{A-Z\d])|\. Received status: | at [\w$.]{1,200}\(| && | goroutine \d/;
const MAX_MESSAGE_LENGTH = 8000;

/** Returns the error message at offset `start`, without quoted struct values or text appended by a wrapper. */
export function extractMessage(text: string, start: number): string {
  // The invalid value precedes the explanation, and can be an entire pod template with arbitrary content.
  const segments = text.slice(start).split('}: ');
  const elidedSegments = segments.map((segment, index) => {
    const valueStart = index < segments.length - 1 ? segment.indexOf('{') : -1;
    return valueStart === -1 ? segment : `${segment.slice(0, valueStart)}{…`;
  });
  const rest = elidedSegments.join('}: ').slice(0, MAX_MESSAGE_LENGTH);
  const end = rest.search(MESSAGE_END_PATTERN);
  return (end === -1 ? rest : rest.slice(0, end)).trim();
}

/** Like `extractMessage`, truncated to 500 characters for storage. */
export function extractTruncatedMessage(text: string, start: number): string {
  return truncateText(extractMessage(text, start), 500);
}

const API_PATH_PATTERN = /\/(?:api\/v1|apis\/[a-z\d.-]{1,253}\/v\d\w{0,20})\/[\w./:%-]{0,600}\w/;

/** Parses the first API URL in `text`. A webhook URL is not an API URL, whatever its path. */
export function findApiRequest(text: string): { object: ObjectMention; subresource: string; index: number } | null {
  const path = API_PATH_PATTERN.exec(text);
  if (path === null || /\.svc(?::\d+)?$/.test(text.slice(0, path.index).slice(-40).replace('default.svc', '')))
    return null;
  const request = parseApiPath(path[0]);
  if (request === null) return null;
  const { resource, ...rest } = request.object;
  return { object: { type: resource, ...rest }, subresource: request.subresource, index: path.index };
}

const KIND_PATTERN = '(?<type>[A-Z][A-Za-z\\d]{1,62})';
const NAMESPACE_PATTERN = '(?<namespace>[a-z\\d-]{1,63})';
const NAME_PATTERN = '(?<name>[a-z\\d](?:[\\w.:-]{0,251}\\w)?)';

/** The formats in which tools name the object being written, directly before the error. */
const OBJECT_REFERENCE_PATTERNS = [
  // `Name: "web", Namespace: "shop"`, after the resource.
  `Resource=(?<type>[a-z\\d]{1,63})".{0,300}? Name: "${NAME_PATTERN}", Namespace: "${NAMESPACE_PATTERN}?"`,
  `"${NAME_PATTERN}" with kind ${KIND_PATTERN}`,
  `\\b${NAMESPACE_PATTERN}/${NAME_PATTERN} [\\w./-]{1,300}, Kind=${KIND_PATTERN}`,
  `Kind=${KIND_PATTERN}\\)? ${NAMESPACE_PATTERN}/${NAME_PATTERN}`,
  `\\b${KIND_PATTERN}(?:/| "?)${NAMESPACE_PATTERN}/${NAME_PATTERN}"?(?:: | [a-z-]{1,20} (?:failed|error))`,
].map((source) => new RegExp(source));
const MAX_PREFIX_LENGTH = 1000;

/** Fills in the missing fields of `object` from the text before `index`, or returns the object named there. */
export function resolveErrorObject(text: string, index: number, object: ObjectMention | null): ObjectMention | null {
  if (object !== null && object.namespace !== null) return object;
  const prefix = text.slice(Math.max(index - MAX_PREFIX_LENGTH, 0), index);
  const outer = findApiRequest(prefix)?.object ?? findObjectReference(prefix);
  if (object === null || outer === null) return object ?? outer;
  const hasSameName = !object.name || !outer.name || object.name === outer.name;
  const isSame = hasSameName && toResourceName(object.type) === toResourceName(outer.type);
  return isSame ? { ...object, namespace: outer.namespace, name: object.name || outer.name } : object;
}

function findObjectReference(prefix: string): ObjectMention | null {
  for (const pattern of OBJECT_REFERENCE_PATTERNS) {
    const { type, namespace = null, name = null } = pattern.exec(prefix)?.groups ?? {};
    if (type !== undefined) return { type, group: null, namespace, name };
  }
  return null;
}

/** `qualifiedType` is `<plural or Kind>[.<group>]`; a subresource may follow either part. */
export function createObjectMention(qualifiedType: string, name: string | null, namespace: string | null = null) {
  const [type = '', ...group] = qualifiedType.replace(/\/\w+/, '').split('.');
  return { type, group: group.join('.'), namespace, name };
}

/** True for a plural or a type with a group. Files, users and volumes also "already exist" or are "forbidden". */
export function isApiType({ type, group, name }: ObjectMention): boolean {
  if (group) return true;
  return name ? /^[a-z]+[^su]s$/.test(type) : findBuiltInGroup(type) !== null;
}
