/** Parses errors that have only a status code, or whose message matches no known format. */

import { isWriteVerb } from '../request.ts';
import type { ApiError, ParsedApiError } from './types.ts';
import { extractTruncatedMessage, findApiRequest } from './unwrap.ts';

/** Returns the error that `code` implies for `verb` and `subresource`, or null if `code` alone is not enough. */
export function statusCodeToError(code: number, verb: string | null, subresource: string): ApiError | null {
  const isWrite = verb !== null && isWriteVerb(verb);
  switch (code) {
    case 401:
      return { reason: 'Unauthorized' };
    case 403:
      // Admission rejects writes with the same code.
      return isWrite ? { reason: 'Other', code } : { reason: 'Forbidden', user: null, verb, subresource };
    case 409:
      return verb === 'create' ? { reason: 'AlreadyExists', beingDeleted: false } : { reason: 'Conflict' };
    case 422:
      return isWrite || verb === null ? { reason: 'Invalid', fields: [], immutable: false, causes: null } : null;
    case 429:
      return subresource === 'eviction' ? { reason: 'EvictionRefused' } : { reason: 'TooManyRequests' };
    default:
      return null;
  }
}

/** etcd and its client reject an oversized object with status 500. */
export const REQUEST_TOO_LARGE_PATTERN = /request is too large|message larger than max/;
const SERVER_FAILURE_PATTERN =
  /etcdserver: |[Tt]ime(?:d )?out|deadline exceeded|context canceled|shutting down|initializing|Too large resource version|not yet ready|rpc error|connection (?:refused|reset)/;

/** True if the apiserver or etcd caused the error, as opposed to the request. */
export function isServerSideFailure(code: number, message: string | null): boolean {
  if (code === 504) return true;
  return code >= 429 && SERVER_FAILURE_PATTERN.test(message ?? '') && !REQUEST_TOO_LARGE_PATTERN.test(message ?? '');
}

const VERBS_BY_METHOD: Record<string, string> = { POST: 'create', PUT: 'update', APPLY: 'patch' };
const PRECEDING_METHOD_PATTERN = /\b(GET|LIST|WATCH|POST|PUT|PATCH|APPLY|DELETE)\b[^/]{0,30}(?:\/\/[^/]{1,300})?$/;
/** Matches a status code: a number followed by its reason phrase, or in the status field of a request log. */
const STATUS_CODE_PATTERN =
  /\b(4\d\d)\W{1,3}(?:message='|Client Error: |Reason: )?(?:Unauthorized|Forbidden|Conflict|Unprocessable|Too Many)|\bresp=(4\d\d)|s\) (4\d\d) \[|"error": (4\d\d), /;
/** Some clients print the reason phrase alone. */
const REASON_PHRASE_PATTERN = /(?:Exception: |Message: |invalid status code ["'])(Unauthorized|Forbidden|Conflict)\b/;
const CLIENT_EXCEPTION_PATTERN =
  /kubernetes[\w.]{0,60}\.ApiException|^ApiException|k8s\.Autorest\.HttpOperationException/;

/** Matches a failure of Ansible's k8s module. */
const ANSIBLE_FAILURE_PATTERN = /"Failed to (create|patch) object: /;

const CODES_BY_REASON = new Map([
  ['BadRequest', 400],
  ['Unauthorized', 401],
  ['Forbidden', 403],
  ['MethodNotAllowed', 405],
  ['Conflict', 409],
  ['RequestEntityTooLarge', 413],
  ['UnsupportedMediaType', 415],
  ['Invalid', 422],
  ['InternalError', 500],
  ['ServiceUnavailable', 503],
]);

/** Returns the usual `reason` of a Status with this `code`. */
export function getDefaultStatusReason(code: number): string {
  return code === 404 ? 'NotFound' : ([...CODES_BY_REASON].find(([, value]) => value === code)?.[0] ?? 'Unknown');
}

/** Matches kubectl's error prefix, or a Status serialized in any language's syntax. */
const STATUS_PREFIX_PATTERN = /Error from server \((\w+)\): |Failure["'], ?["']?message["']? ?: ?["']/i;
const REASON_FIELD_PATTERN = /\breason["']? ?: ?["'](\w+)/i;

/** Parses an error in an unknown format, if a URL, a client exception or a Status marks it as an API error. */
export function parseStatusCodeError(text: string): ParsedApiError | null {
  const request = findApiRequest(text);
  const object = request?.object ?? null;
  const status = STATUS_PREFIX_PATTERN.exec(text);
  if (status !== null) {
    const code = CODES_BY_REASON.get(status[1] ?? REASON_FIELD_PATTERN.exec(text.slice(status.index))?.[1] ?? '');
    const message = extractTruncatedMessage(text, status.index + status[0].length);
    if (code === 401) return { error: { reason: 'Unauthorized' }, object };
    if (code && !isServerSideFailure(code, message)) return { error: { reason: 'Other', code, message }, object };
  }
  const taskVerb = ANSIBLE_FAILURE_PATTERN.exec(text)?.[1] ?? null;
  if (request === null && taskVerb === null && !CLIENT_EXCEPTION_PATTERN.test(text)) return null;
  const code = Number(
    STATUS_CODE_PATTERN.exec(text)?.slice(1).join('') ??
      CODES_BY_REASON.get(REASON_PHRASE_PATTERN.exec(text)?.[1] ?? ''),
  );
  const method = request && PRECEDING_METHOD_PATTERN.exec(text.slice(0, request.index).slice(-400))?.[1];
  const verb = method ? (VERBS_BY_METHOD[method] ?? method.toLowerCase()) : taskVerb;
  const error = statusCodeToError(code, verb === 'get' && !object?.name ? 'list' : verb, request?.subresource ?? '');
  return error && { error, object };
}
