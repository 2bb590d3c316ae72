import { asObject, asString, isObject, type JsonObject, tryParseJson } from '../../../util/json.ts';
import { convertGkeEntry } from './gke.ts';
import { isAuditEvent } from './markers.ts';

/** Converts `object` to the `audit.k8s.io` schema, or returns it if it needs no change. Null if it is no event. */
export function toAuditEvent(object: JsonObject): JsonObject | null {
  if (!isAuditEvent(object)) {
    const converted = convertGkeEntry(object) ?? convertAksRow(object);
    return converted === null ? asIncompleteEvent(object) : restoreCode(converted);
  }
  // An apiserver that logs in JSON includes a request's `auditID` and `verb` in its own log entries.
  if ('msg' in object && !('stage' in object)) return null;
  return restoreCode(restoreLevel(restoreAnnotations(unflattenEvent(object))));
}

const EVENT_FIELDS = ['auditID', 'stage', 'requestURI', 'requestReceivedTimestamp', 'stageTimestamp'];

/** Returns `object` if it is an audit event with missing fields, so that the corruption is reported later. */
function asIncompleteEvent(object: JsonObject): JsonObject | null {
  const hasAuditKind = object.kind === 'Event' && asString(object.apiVersion)?.startsWith('audit.k8s.io/') === true;
  const hasStringField = (key: string) => typeof object[key] === 'string';
  const hasBothTimes = hasStringField('requestReceivedTimestamp') && hasStringField('stageTimestamp');
  return hasAuditKind || hasBothTimes || EVENT_FIELDS.filter(hasStringField).length >= 3 ? object : null;
}

/** Table exports flatten nested objects into columns such as `user.username`. */
function unflattenEvent(event: JsonObject): JsonObject {
  if (!('user.username' in event)) return event;
  const collectNestedFields = (parent: string): JsonObject => {
    const fields = Object.entries(event).filter(([key, value]) => key.startsWith(`${parent}.`) && value !== '');
    return Object.fromEntries(fields.map(([key, value]) => [key.slice(parent.length + 1), value]));
  };
  const [objectRef, status] = [collectNestedFields('objectRef'), collectNestedFields('responseStatus')];
  return {
    ...event,
    user: collectNestedFields('user'),
    objectRef: 'resource' in objectRef ? objectRef : undefined,
    responseStatus: 'code' in status ? status : undefined,
    annotations: collectNestedFields('annotations'),
  };
}

const REWRITTEN_DOMAIN_PATTERN = /^[a-z\d_-]+_io(?=\/)/;

/** Elasticsearch cannot keep dots in keys, and writes `authorization_k8s_io/decision`. */
function restoreAnnotations(event: JsonObject): JsonObject {
  const { annotations } = event;
  if (!isObject(annotations) || !Object.keys(annotations).some((key) => REWRITTEN_DOMAIN_PATTERN.test(key)))
    return event;
  const restoreKey = (key: string) => key.replace(REWRITTEN_DOMAIN_PATTERN, (domain) => domain.replaceAll('_', '.'));
  const entries = Object.entries(annotations).map(([key, value]): [string, unknown] => [restoreKey(key), value]);
  return { ...event, annotations: Object.fromEntries(entries) };
}

/** OpenShift Logging uses `level` for the severity, and stores the audit level under another key. */
function restoreLevel(event: JsonObject): JsonObject {
  const level = event.k8s_audit_level ?? event.openshift_audit_level;
  return level === undefined || level === event.level ? event : { ...event, level };
}

/** Some log stores convert every value to a string. */
function restoreCode(event: JsonObject): JsonObject {
  const status = asObject(event.responseStatus);
  if (typeof status.code !== 'string') return event;
  return { ...event, responseStatus: { ...status, code: Number(status.code) } };
}

/** Converts a row of Azure Monitor's `AKSAudit` or `AKSAuditAdmin` table to an audit event. */
function convertAksRow(row: JsonObject): JsonObject | null {
  if (typeof row.AuditId !== 'string' || typeof row.Verb !== 'string') return null;
  return {
    kind: 'Event',
    apiVersion: 'audit.k8s.io/v1',
    level: row.Level,
    auditID: row.AuditId,
    stage: row.Stage,
    requestURI: row.RequestUri,
    verb: row.Verb,
    user: parseJsonColumn(row.User),
    impersonatedUser: parseJsonColumn(row.ImpersonatedUser),
    sourceIPs: parseJsonColumn(row.SourceIps),
    userAgent: row.UserAgent,
    objectRef: parseJsonColumn(row.ObjectRef),
    responseStatus: parseJsonColumn(row.ResponseStatus),
    requestObject: parseJsonColumn(row.RequestObject),
    responseObject: parseJsonColumn(row.ResponseObject),
    requestReceivedTimestamp: row.RequestReceivedTime ?? row.TimeGenerated,
    stageTimestamp: row.StageReceivedTime,
    annotations: parseJsonColumn(row.Annotations),
  };
}

/** A column holds a value, a JSON string, or a placeholder such as `skipped-too-big-size-object`. */
function parseJsonColumn(column: unknown): unknown {
  return (typeof column === 'string' ? tryParseJson(column) : column) ?? undefined;
}
