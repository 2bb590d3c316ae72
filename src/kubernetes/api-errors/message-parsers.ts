/** Parsers for the error messages of the apiserver and client-go, which tools pass through unchanged. */

import { truncateText } from '../../util/format-text.ts';
import { matchAt } from '../../util/regex.ts';
import { isAggregated } from '../aggregated-apis.ts';
import type { ObjectMention } from '../object.ts';
import {
  parseAdmissionDenial,
  parseConversionFailure,
  parsePolicyDenial,
  parseWebhookDenial,
  parseWebhookFailure,
} from './admission.ts';
import type { ApiError, ParsedApiError } from './types.ts';
import { createObjectMention, extractMessage, extractTruncatedMessage, isApiType } from './unwrap.ts';

/** Parses the error whose marker spans `start` to `end`. Returns null if the marker is only part of ordinary text. */
type ErrorParser = (text: string, start: number, end: number) => ParsedApiError | null;

const toErrorWithoutObject = (error: ApiError): ParsedApiError => ({ error, object: null });

/** Each marker is a fixed phrase, so a single pass over the text finds them all. */
export const PARSERS_BY_MARKER = new Map<string, ErrorParser>([
  [' already exists', parseAlreadyExists],
  ['Operation cannot be fulfilled on ', parseConflict],
  ['the object has been modified; please apply', () => toErrorWithoutObject({ reason: 'Conflict' })],
  ['Apply failed with ', parseApplyConflict],
  [' is invalid: ', parseInvalidError],
  ['spec: Forbidden: updates to statefulset', parseStatefulSetUpdateError],
  ['failed to create typed ', parseSchemaError],
  [' cannot be handled as a ', parseDecodingError],
  [' cannot ', parseRbacDenial],
  ['unable to create new content in namespace ', parseNamespaceTerminating],
  ['forbidden: ', parseAdmissionDenial],
  [' denied the request', parseWebhookDenial],
  [' does not support dry', parseWebhookDenial],
  ["olicy '", parsePolicyDenial],
  ['ailed calling webhook', parseWebhookFailure],
  ['ailed calling admission webhook', parseWebhookFailure],
  ['conversion webhook for ', parseConversionFailure],
  ['Too many requests, please try again', () => toErrorWithoutObject({ reason: 'TooManyRequests' })],
  [
    'the server has received too many requests and has asked us to try again later',
    createRequestErrorParser('TooManyRequests'),
  ],
  ['the server has asked for the client to provide credentials', createRequestErrorParser('Unauthorized')],
  ['Unauthorized', parseUnauthorized],
  ['the server could not find the requested resource', parseUnknownResource],
  ['no matches for kind "', parseUnknownKind],
  ['the server is currently unable to handle the request', parseServiceUnavailable],
  ["Cannot evict pod as it would violate the pod's disruption budget", parseRejectedEviction],
  ['Request entity too large: ', createStatusCodeParser(413)],
  ['etcdserver: request is too large', createStatusCodeParser(500)],
]);

const PRECEDING_OBJECT_PATTERN = /(?<=([A-Za-z][\w./-]*) "([^"]*)")/y;
const FOLLOWING_OBJECT_PATTERN = /([A-Za-z][\w./-]*) "([^"]*)"/y;

function parseObjectAt(pattern: RegExp, text: string, index: number): ObjectMention | null {
  const [, qualifiedType, name = ''] = matchAt(pattern, text, index) ?? [];
  return qualifiedType === undefined ? null : createObjectMention(qualifiedType, name);
}

const BEING_DELETED_PATTERN = /(?<=object is being deleted: [\w./-]+ "[^"]*")/y;

function parseAlreadyExists(text: string, start: number): ParsedApiError | null {
  const object = parseObjectAt(PRECEDING_OBJECT_PATTERN, text, start);
  if (object === null || !isApiType(object)) return null;
  const beingDeleted = matchAt(BEING_DELETED_PATTERN, text, start) !== null;
  return { error: { reason: 'AlreadyExists', beingDeleted }, object };
}

function parseConflict(text: string, _start: number, end: number): ParsedApiError {
  return { error: { reason: 'Conflict' }, object: parseObjectAt(FOLLOWING_OBJECT_PATTERN, text, end) };
}

function collectUniqueCaptures(text: string, pattern: RegExp): string[] {
  return [...new Set(Array.from(text.matchAll(pattern), ([, capture = '']) => capture))];
}

/** A path as server-side apply prints it: `.spec.containers[name="web"].image`. */
const APPLY_PATH_PATTERN = /(?:^|[ :-] )\.((?:[\w./-]|\[[^\]]{0,300}\]){0,600}[\w\]])/g;

function parseApplyConflict(text: string, _start: number, end: number): ParsedApiError | null {
  if (matchAt(/\d+ conflict/y, text, end) === null) return null;
  const rest = extractMessage(text, end);
  const apply = {
    managers: collectUniqueCaptures(rest, /conflicts? with "([^"]*)"/g),
    fields: collectUniqueCaptures(rest, APPLY_PATH_PATTERN),
  };
  return toErrorWithoutObject({ reason: 'Conflict', apply });
}

const FIELD_ERROR_PATTERN =
  /(?:^\[?|, |\* )([^\s:,"]{1,300}): (?:(?:Invalid|Required|Unsupported|Duplicate) value|Forbidden|Not found|Too (?:long|short|many|few)|Internal error)/g;
const IMMUTABLE_FIELD_PATTERN =
  /(?<!")immutable|not mutable|(?:may not|must not|can ?not|can't) (?:change|be (?:changed|updated|modified|unset))|updates? to .{1,400}? (?:are|is) (?:forbidden|not allowed)|spec for fields other than/i;

function createInvalidError(fields: string[], causes: string): ApiError {
  // The apiserver puts several causes in brackets, and kubectl in a bulleted list.
  const normalizedCauses = causes
    .replace(/^\[(.*)\]$/, '$1')
    .replace(/^\* /, '')
    .replace(/ \* (?=\S+: )/g, ', ');
  const immutable = IMMUTABLE_FIELD_PATTERN.test(causes);
  return { reason: 'Invalid', fields, immutable, causes: truncateText(normalizedCauses, 300) };
}

function parseInvalidError(text: string, start: number, end: number): ParsedApiError | null {
  const namedObject = parseObjectAt(PRECEDING_OBJECT_PATTERN, text, start);
  // Invalid list options are not a rejected write: the client falls back when the server lacks the requested feature.
  if (namedObject === null || namedObject.group === 'meta.k8s.io') return null;
  const causes = extractMessage(text, end);
  if (/^: \w*[Pp]olicy '/.test(causes)) return null;
  const paths = collectUniqueCaptures(causes, FIELD_ERROR_PATTERN);
  if (paths.length === 0 && namedObject.group === '') return null;
  // kubectl leaves out the group: `The Deployment "web" is invalid`.
  const object = matchAt(/(?<=\bThe \w+ "[^"]*")/y, text, start) ? { ...namedObject, group: null } : namedObject;
  // An error about the whole object has the path `<nil>` or `[]`.
  const fields = paths.filter((path) => /^[A-Za-z]/.test(path));
  return { error: createInvalidError(fields, causes), object };
}

/** This cause is often pasted without the preceding object name. */
function parseStatefulSetUpdateError(text: string, start: number): ParsedApiError {
  const error = createInvalidError(['spec'], extractMessage(text, start));
  return { error, object: createObjectMention('statefulsets.apps', null) };
}

/** Servers before 1.24 do not name the object. */
const TYPED_OBJECT_PATTERN =
  /(?:patch|live) object(?: \(([a-z\d-]*)\/([^\s;]*); (?:([\w.-]*)\/)?\w+, Kind=(\w+)\))?: /y;

function parseSchemaError(text: string, _start: number, end: number): ParsedApiError | null {
  const [prefix, namespace = null, name = null, group = '', type] = matchAt(TYPED_OBJECT_PATTERN, text, end) ?? [];
  if (prefix === undefined) return null;
  const causes = extractMessage(text, end + prefix.length);
  const fields = collectUniqueCaptures(causes, /(?:^| )\.([^\s:]{1,600}): /g);
  const object = type === undefined ? null : { type, group, namespace, name };
  return { error: createInvalidError(fields, causes), object };
}

function parseDecodingError(text: string, _start: number, end: number): ParsedApiError | null {
  const [prefix, type] = matchAt(/([A-Z]\w*): /y, text, end) ?? [];
  if (prefix === undefined || type === undefined) return null;
  const causes = extractMessage(text, end + prefix.length);
  const fields = collectUniqueCaptures(causes, /(?:unknown|duplicate) field "([^"]*)"/g);
  return { error: createInvalidError(fields, causes), object: { type, group: null, namespace: null, name: null } };
}

const PRECEDING_USER_PATTERN = /(?<=(?:"([^"]*)" is forbidden: )?User "([^"]*)")/y;
/** Matches the current format, the format of 1.11 and older, and the format for a non-resource path. */
const RBAC_REQUEST_PATTERN =
  /([\w:-]+) (?:(?:resource "([^"]*)" in API group "([^"]*)"|(?:all )?([\w./-]+)) (?:in (?:the namespace|project) "([^"]*)"|at the cluster scope|in the cluster)|path "([^"]*))/y;
const NODE_AUTHORIZER_PATTERN = /: no (?:relationship found|path found to object)/y;

function parseRbacDenial(text: string, start: number, end: number): ParsedApiError | null {
  const [, name = '', user] = matchAt(PRECEDING_USER_PATTERN, text, start) ?? [];
  const request = user === undefined ? null : matchAt(RBAC_REQUEST_PATTERN, text, end);
  if (user === undefined || request === null || matchAt(NODE_AUTHORIZER_PATTERN, text, end + request[0].length))
    return null;
  const [, verb = '', resource, group, oldResource, namespace = '', path] = request;
  const qualifiedType = group ? `${resource}.${group}` : (resource ?? oldResource);
  const subresource = /\/(\w+)/.exec(qualifiedType ?? '')?.[1] ?? '';
  return {
    error: { reason: 'Forbidden', user, verb, subresource, ...(path !== undefined && { path }) },
    object: qualifiedType === undefined ? null : createObjectMention(qualifiedType, name, namespace),
  };
}

function parseNamespaceTerminating(text: string, start: number, end: number): ParsedApiError | null {
  const [, namespace] = matchAt(/([a-z\d-]+) because it is being terminated/y, text, end) ?? [];
  if (namespace === undefined) return null;
  const [, qualifiedType, name = ''] = matchAt(/(?<=([a-z][\w.-]*)(?: "([^"]*)")? is forbidden: )/y, text, start) ?? [];
  const object = qualifiedType === undefined ? null : createObjectMention(qualifiedType, name, namespace);
  return { error: { reason: 'NamespaceTerminating', namespace }, object };
}

/** Parses the `(<method> <resource> [<name>])` suffix that client-go appends when a response has no Status. */
function parseRequestedObject(text: string, end: number): ObjectMention | null {
  return parseObjectAt(/ \([a-z]+ ([\w./-]+)(?: ([^\s)]+))?\)/y, text, end);
}

function createStatusCodeParser(code: number): ErrorParser {
  return (text, start) =>
    toErrorWithoutObject({ reason: 'Other', code, message: extractTruncatedMessage(text, start) });
}

function createRequestErrorParser(reason: 'TooManyRequests' | 'Unauthorized'): ErrorParser {
  return (text, _start, end) => ({ error: { reason }, object: parseRequestedObject(text, end) });
}

/** `Unauthorized` is the apiserver's entire message, so it either ends a Go error or is the message of a Status. */
const UNAUTHORIZED_MESSAGE_PATTERN =
  /(?<=\w"?: |"message": ?"|message: "|err=")Unauthorized(?=$|["']|\. Received)|(?<=server \()Unauthorized/y;
const OTHER_SERVICE_PATTERN = /\b401\b[^"]{0,3}$|[Pp]ull|[Rr]egistry|https?:\/\/(?![^/]*\/apis?\/)/;

/** The number of characters before the error that are searched for the name of another service. */
const MAX_SERVICE_PREFIX_LENGTH = 500;

function parseUnauthorized(text: string, start: number): ParsedApiError | null {
  const isFromApiserver =
    matchAt(UNAUTHORIZED_MESSAGE_PATTERN, text, start) &&
    !OTHER_SERVICE_PATTERN.test(text.slice(0, start).slice(-MAX_SERVICE_PREFIX_LENGTH));
  return isFromApiserver ? toErrorWithoutObject({ reason: 'Unauthorized' }) : null;
}

const DYNAMIC_TYPE_PATTERN = /(?<= ([\w.-]{1,253})\/v\w{1,20}, (?:Resource|Kind)=(\w{1,63}): )/y;

function parseUnknownResource(text: string, start: number, end: number): ParsedApiError | null {
  const [, kind] = matchAt(/(?<=\*v\w+\.(?!PartialObject)(\w+): )/y, text, start) ?? [];
  // A dynamic client's informer has no Go type, and names the resource or the kind.
  const [, group = null, type = kind] = matchAt(DYNAMIC_TYPE_PATTERN, text, start) ?? [];
  const object = parseRequestedObject(text, end) ?? (type ? { type, group, namespace: null, name: '' } : null);
  // For a named object of a built-in type, only a subresource is missing, such as the log of a pending pod.
  if (object?.name && isAggregated(object.group ?? '') === false) return null;
  return { error: { reason: 'UnknownType' }, object: object && { ...object, name: '' } };
}

function parseUnknownKind(text: string, _start: number, end: number): ParsedApiError | null {
  const [, type, versionedGroup, group] =
    matchAt(/(\w+)" in (?:versions? \[?"(?:([\w.-]+)\/)?\w+|group "([\w.-]*))"/y, text, end) ?? [];
  if (type === undefined) return null;
  const object = { type, group: versionedGroup ?? group ?? '', namespace: null, name: '' };
  return { error: { reason: 'UnknownType' }, object };
}

function parseServiceUnavailable(text: string, start: number, end: number): ParsedApiError {
  const message = text.slice(start, end);
  return { error: { reason: 'Other', code: 503, message }, object: parseRequestedObject(text, end) };
}

/** The format of kubectl and of tools that use its drain library: `evicting pods/"web" -n "shop"`. */
const EVICTED_POD_PATTERN = /evicting pods?[/ ]"([^"]*)"(?: -n "([^"]*)")?/;

function parseRejectedEviction(text: string, start: number): ParsedApiError {
  const [, name, namespace] = EVICTED_POD_PATTERN.exec(text.slice(0, start).slice(-700)) ?? [];
  const object = name === undefined ? null : createObjectMention('pods', name, namespace);
  return { error: { reason: 'EvictionRefused' }, object };
}
