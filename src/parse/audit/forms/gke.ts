import { asObject, asString, isObject, type JsonObject } from '../../../util/json.ts';

/** Indexed by gRPC code: the HTTP status, and the reason if the code determines it. */
const STATUSES_BY_GRPC_CODE: readonly (readonly [number, string?])[] = [
  [200],
  [499],
  [500],
  [400, 'BadRequest'],
  [504, 'Timeout'],
  [404, 'NotFound'],
  [409],
  [403, 'Forbidden'],
  [429, 'TooManyRequests'],
  [400],
  [409],
  [400],
  [501],
  [500, 'InternalError'],
  [503, 'ServiceUnavailable'],
  [500],
  [401, 'Unauthorized'],
];

/** Converts a Cloud Audit Logs entry for a Kubernetes request. Null for others, such as cluster operations. */
export function convertGkeEntry(entry: JsonObject): JsonObject | null {
  const payload = entry.protoPayload;
  if (!isObject(payload)) return null;
  const method = asString(payload.methodName) ?? '';
  const isKubernetes = payload.serviceName === 'k8s.io' || asObject(entry.resource).type === 'k8s_cluster';
  if (!isKubernetes && !method.startsWith('io.k8s.')) return null;
  const operation = asObject(entry.operation);
  const { callerIp, callerSuppliedUserAgent } = asObject(payload.requestMetadata);
  const verb = method.slice(method.lastIndexOf('.') + 1);
  const isDryRun = 'command.gke.io/dryRun' in asObject(entry.labels);
  const [requestObject, responseObject] = [extractBody(payload.request), extractBody(payload.response)];
  const sentVersion = verb === 'update' ? asObject(requestObject?.metadata).resourceVersion : undefined;
  const { path, objectRef } = parseResourceName(asString(payload.resourceName) ?? '', verb, sentVersion);
  return {
    kind: 'Event',
    apiVersion: 'audit.k8s.io/v1',
    level: responseObject ? 'RequestResponse' : requestObject ? 'Request' : 'Metadata',
    auditID: operation.id ?? entry.insertId,
    stage: operation.first === true && operation.last !== true ? 'ResponseStarted' : 'ResponseComplete',
    requestURI: isDryRun ? `${path}?dryRun=All` : path,
    verb,
    user: { username: asObject(payload.authenticationInfo).principalEmail },
    sourceIPs: callerIp === undefined ? undefined : [callerIp],
    userAgent: callerSuppliedUserAgent,
    objectRef,
    responseStatus: toResponseStatus(asObject(payload.status), asObject(responseObject), verb),
    requestObject,
    responseObject,
    requestReceivedTimestamp: entry.timestamp,
    annotations: entry.labels,
  };
}

/** Parses `<group or core>/<version>/[namespaces/<ns>/]<resource>[/<name>[/<subresource>]]`. */
function parseResourceName(resourceName: string, verb: string, resourceVersion: unknown) {
  const [group, apiVersion = '', ...rest] = resourceName.split('/');
  if (rest.length === 0 || !/^v\d/.test(apiVersion)) return { path: `/${resourceName.replace(/^\//, '')}` };
  const isNamespaced = rest[0] === 'namespaces' && rest.length > 2 && rest[2] !== 'status' && rest[2] !== 'finalize';
  const [resource, name, subresource] = isNamespaced ? rest.slice(2) : rest;
  // GKE appends the name of the created object, which was not in the URL.
  const isNameAdded = verb === 'create' && name !== undefined && subresource === undefined;
  const pathEnd = isNameAdded ? resourceName.lastIndexOf('/') : undefined;
  const pathAfterGroup = resourceName.slice(resourceName.indexOf('/'), pathEnd);
  const namespace = isNamespaced ? rest[1] : undefined;
  const apiGroup = group === 'core' ? undefined : group;
  return {
    path: apiGroup === undefined ? `/api${pathAfterGroup}` : `/apis/${apiGroup}${pathAfterGroup}`,
    objectRef: { resource, namespace, name, apiGroup, apiVersion, subresource, resourceVersion },
  };
}

/** Prefers the apiserver's Status in `response`, which is more precise than the gRPC code derived from it. */
function toResponseStatus(status: JsonObject, response: JsonObject, verb: string): JsonObject {
  const [code, reason] = STATUSES_BY_GRPC_CODE[Number(status.code ?? 0)] ?? [500];
  if (response.kind === 'Status') {
    const { status: outcome, message, details } = response;
    return { status: outcome, message, reason: response.reason ?? reason, details, code: response.code ?? code };
  }
  if (code === 200) return { code: verb === 'create' ? 201 : 200 };
  const message = asString(status.message) ?? undefined;
  return { status: 'Failure', message, code, reason, ...refineStatus(code, message ?? '', verb) };
}

/** gRPC codes do not distinguish the two kinds of 409, and have no equivalent of 422. */
function refineStatus(code: number, message: string, verb: string): JsonObject {
  if (code === 409) {
    const isCreateConflict = verb === 'create' && !message.includes('Operation cannot be fulfilled');
    return { reason: isCreateConflict || message.includes('already exists') ? 'AlreadyExists' : 'Conflict' };
  }
  return code === 400 && message.includes(' is invalid: ') ? { code: 422, reason: 'Invalid' } : {};
}

function extractBody(body: unknown): JsonObject | undefined {
  if (!isObject(body)) return undefined;
  const { '@type': _type, ...fields } = body;
  return fields;
}
