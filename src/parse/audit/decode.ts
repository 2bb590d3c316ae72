/** Decodes an `audit.k8s.io` event, one field group at a time, so that the scanner can decode each value once. */

import { type Actor, parseServiceAccount } from '../../kubernetes/actor.ts';
import { parseApiPath } from '../../kubernetes/api-path.ts';
import {
  type Annotations,
  type Call,
  isWriteVerb,
  type Outcome,
  type Request,
  type Target,
} from '../../kubernetes/request.ts';
import type { Source } from '../../kubernetes/source.ts';
import { truncateMiddle } from '../../util/format-text.ts';
import { asArray, asNumber, asObject, asString, asStrings, type JsonObject, tryParseJson } from '../../util/json.ts';
import { type Micros, parseGoDuration } from '../../util/time.ts';
import { asTimestamp, parseApiGroup } from '../objects/fields.ts';
import { pruneBodies } from './bodies.ts';
import { isAuditEvent } from './forms/markers.ts';

const MAX_MESSAGE_LENGTH = 4000;
const EMPTY_PARAMETERS = new URLSearchParams();

/** Returns null if `event` has no verb or no valid timestamp. `text` is the original line, if there is one. */
export function decodeRequest(event: JsonObject, source: Source, line: number, text: string | null): Request | null {
  const completed = asTimestamp(event.stageTimestamp);
  const received = asTimestamp(event.requestReceivedTimestamp) ?? asTimestamp(event.timestamp) ?? completed;
  if (received === null || asString(event.verb) === null) return null;
  const object = decodeTarget(event);
  const call = decodeCall(event);
  return {
    type: 'audit',
    auditID: asString(event.auditID) ?? '',
    received,
    completed: completed ?? received,
    actor: decodeActor(event, source.node),
    object,
    call,
    outcome: decodeOutcome(event),
    annotations: decodeAnnotations(event),
    resourceVersion: asString(asObject(event.objectRef).resourceVersion),
    source,
    line,
    bodies: () => (isWriteVerb(call.verb) ? pruneBodies(event, object, call) : null),
    original: () => text ?? JSON.stringify(event),
  };
}

/** True for a complete event without any timestamp, as in a hand-written sample. That is not a parse error. */
export function isUndatedAuditEvent(event: JsonObject): boolean {
  const timestamp = event.requestReceivedTimestamp ?? event.stageTimestamp ?? event.timestamp;
  return isAuditEvent(event) && timestamp === undefined;
}

/** `node` is the apiserver's node, which is all that distinguishes its loopback clients from another apiserver's. */
export function decodeActor(event: JsonObject, node: string | null): Actor {
  const user = asObject(event.user);
  const username = asString(user.username);
  const extra = asObject(user.extra);
  const [ip = null, ...proxies] = asStrings(event.sourceIPs);
  return {
    user: username,
    namespace: parseServiceAccount(username)?.namespace ?? null,
    pod: asStrings(extra['authentication.kubernetes.io/pod-name'])[0] ?? null,
    userAgent: asString(event.userAgent),
    ip,
    node: ip === '::1' || ip?.startsWith('127.') ? node : null,
    impersonatedUser: asString(asObject(event.impersonatedUser).username),
    groups: asStrings(user.groups),
    proxies,
  };
}

export function decodeTarget(event: JsonObject): Target | null {
  const reference = asObject(event.objectRef);
  const resource = asString(reference.resource);
  const { path } = splitUri(event);
  if (resource === null) return parseApiPath(path)?.object ?? null;
  // Before `apiGroupField` existed, `apiVersion` held both.
  const group = asString(reference.apiGroup) ?? parseApiGroup(reference.apiVersion) ?? '';
  // A Namespace is logged with itself as its namespace, and a spurious namespace in a body is copied into `objectRef`.
  const isClusterScoped =
    (resource === 'namespaces' && group === '') || (path !== '' && !path.includes('/namespaces/'));
  const namespace = isClusterScoped ? '' : (asString(reference.namespace) ?? '');
  return { group, resource, namespace, name: asString(reference.name) ?? getGeneratedName(event) };
}

function getGeneratedName(event: JsonObject): string {
  return (event.verb === 'create' ? asString(asObject(asObject(event.responseObject).metadata).name) : null) ?? '';
}

export function decodeCall(event: JsonObject): Call {
  const reference = asObject(event.objectRef);
  const { path, query } = splitUri(event);
  const target = asString(reference.resource) === null ? parseApiPath(path) : { subresource: reference.subresource };
  const parameters = query === '' ? EMPTY_PARAMETERS : new URLSearchParams(query);
  const verb = asString(event.verb) ?? '';
  const body = asObject(event.requestObject);
  // An eviction wraps its DeleteOptions.
  const evictionOptions = target?.subresource === 'eviction' ? body.deleteOptions : null;
  const deleteOptions = verb.startsWith('delete') ? body : evictionOptions;
  const hasDryRunInBody = asArray(asObject(deleteOptions).dryRun).length > 0;
  return {
    verb,
    stage: asString(event.stage) ?? 'ResponseComplete',
    level: asString(event.k8s_audit_level ?? event.openshift_audit_level ?? event.level) ?? '',
    subresource: asString(target?.subresource) ?? '',
    path: target === null ? path : null,
    dryRun: Boolean(parameters.get('dryRun')) || hasDryRunInBody,
    fieldManager: asString(parameters.get('fieldManager')),
    forced: parameters.has('force'),
    paginated: verb === 'list' && Number(parameters.get('limit')) > 0,
    continued: Boolean(parameters.get('continue')),
    initialEvents: parameters.get('sendInitialEvents') === 'true',
  };
}

function splitUri(event: JsonObject): { path: string; query: string } {
  const uri = asString(event.requestURI) ?? '';
  const queryStart = uri.indexOf('?');
  return queryStart < 0 ? { path: uri, query: '' } : { path: uri.slice(0, queryStart), query: uri.slice(queryStart) };
}

export function decodeOutcome(event: JsonObject): Outcome {
  const status = asObject(event.responseStatus);
  // Old servers log the message only in the body, if they log bodies.
  const body = asObject(event.responseObject);
  const fullStatus = body.kind === 'Status' ? body : status;
  // Some log stores convert every value to a string.
  const code = asNumber(typeof status.code === 'string' ? Number(status.code) : status.code) ?? 0;
  // A 404's message only repeats the name, and there can be millions.
  const message = code === 404 ? null : asString(status.message ?? fullStatus.message);
  const causes = asArray(asObject(status.details ?? fullStatus.details).causes);
  return {
    code,
    reason: asString(status.reason),
    status: asString(status.status),
    // Keep both ends, since a validation error's explanation follows the value that it quotes.
    message: message === null ? null : truncateMiddle(message, MAX_MESSAGE_LENGTH),
    fields: causes.length === 0 ? [] : [...new Set(causes.flatMap((cause) => asString(asObject(cause).field) ?? []))],
  };
}

const LATENCY_PREFIX = 'apiserver.latency.k8s.io/';

export function decodeAnnotations(event: JsonObject): Annotations {
  const annotations = asObject(event.annotations);
  const failedOpen: string[] = [];
  const mutatedBy: string[] = [];
  const latencies: [string, Micros][] = [];
  for (const key in annotations) {
    const value = annotations[key];
    if (typeof value !== 'string') continue;
    if (key.startsWith('failed-open.')) failedOpen.push(value);
    if (key.startsWith('mutation.webhook.')) {
      const { webhook, mutated } = asObject(tryParseJson(value));
      if (mutated === true && typeof webhook === 'string') mutatedBy.push(webhook);
    }
    const latency = key.startsWith(LATENCY_PREFIX) ? parseGoDuration(value) : null;
    if (latency !== null) latencies.push([key.slice(LATENCY_PREFIX.length), latency]);
  }
  return {
    decision: asString(annotations['authorization.k8s.io/decision']),
    failedOpen,
    mutatedBy,
    latencies: latencies.length === 0 ? {} : Object.fromEntries(latencies),
    podSecurityViolation: 'pod-security.kubernetes.io/audit-violations' in annotations,
    duringShutdown: 'openshift.io/during-graceful' in annotations,
  };
}
