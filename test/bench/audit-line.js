/**
 * Generates audit lines as a current kube-apiserver writes them at Metadata level, using a seeded random number
 * generator.
 */

export function createRandom(seed) {
  let state = seed;
  const nextFloat = () => {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
  const nextInt = (limit) => Math.floor(nextFloat() * limit);
  const nextHex = () => (2 ** 16 + nextInt(2 ** 16)).toString(16).slice(1);
  return {
    below: nextInt,
    uuid: () => `${nextHex()}${nextHex()}-${nextHex()}-${nextHex()}-${nextHex()}-${nextHex()}${nextHex()}${nextHex()}`,
    suffix: (length) => Array.from({ length }, () => 'bcdfghjklmnpqrstvwxz2456789'[nextInt(27)]).join(''),
  };
}

function createClient(user, ip, userAgent, reason) {
  const annotations = { 'authorization.k8s.io/decision': 'allow', 'authorization.k8s.io/reason': reason };
  return {
    identity: JSON.stringify({ user, sourceIPs: [ip], userAgent }).slice(1, -1),
    annotations: JSON.stringify(annotations),
  };
}

export function createPodClient(random, namespace, name, replicaSet = random.suffix(9)) {
  const user = {
    username: `system:serviceaccount:${namespace}:${name}`,
    uid: random.uuid(),
    groups: ['system:serviceaccounts', `system:serviceaccounts:${namespace}`, 'system:authenticated'],
    extra: {
      'authentication.kubernetes.io/credential-id': [`JTI=${random.uuid()}`],
      'authentication.kubernetes.io/pod-name': [`${name}-${replicaSet}-${random.suffix(5)}`],
      'authentication.kubernetes.io/pod-uid': [random.uuid()],
    },
  };
  const reason = `RBAC: allowed by ClusterRoleBinding "${name}" of ClusterRole "${name}" to ServiceAccount "${name}/${namespace}"`;
  const ip = `10.128.${random.below(250)}.${random.below(250)}`;
  return { ...createClient(user, ip, `${name}/v0.0.0 (linux/amd64) kubernetes/$Format`, reason), namespace, name };
}

const START = Date.UTC(2025, 2, 4, 8) * 1000;

function formatTimestamp(micros) {
  const iso = new Date(Math.floor(micros / 1e6) * 1000).toISOString();
  return `${iso.slice(0, 20)}${String(micros % 1e6).padStart(6, '0')}Z`;
}

function formatResponseStatus({ verb, code = verb === 'create' ? 201 : 200, reason, message }) {
  if (reason === undefined) return `{"metadata":{},"code":${code}}`;
  return JSON.stringify({ metadata: {}, status: 'Failure', message, reason, code });
}

/** `request.at` and `request.took` are in seconds. */
export function formatAuditLine(auditID, request) {
  const { at, took, by, verb, object, subresource, version, query, body, stage = 'ResponseComplete' } = request;
  const { group, resource, namespace, name, uid } = object;
  const hasNameInPath = name && (subresource || !['create', 'watch'].includes(verb));
  const path = [
    group ? `/apis/${group}/v1` : '/api/v1',
    namespace && `namespaces/${namespace}`,
    resource,
    hasNameInPath && name,
    subresource,
  ];
  const uri = path.filter(Boolean).join('/') + (query ? `?${query.replaceAll('&', '\\u0026')}` : '');
  const reference = {
    resource,
    namespace,
    name,
    uid: version && uid,
    apiGroup: group,
    apiVersion: 'v1',
    resourceVersion: version?.toString(),
    subresource,
  };
  const received = START + Math.round(at * 1e6);
  return (
    `{"kind":"Event","apiVersion":"audit.k8s.io/v1","level":"${body ? 'RequestResponse' : 'Metadata'}","auditID":"${auditID}",` +
    `"stage":"${stage}","requestURI":"${uri}","verb":"${verb}",${by.identity},"objectRef":${JSON.stringify(reference)},` +
    `"responseStatus":${formatResponseStatus(request)},${body ? `"requestObject":${body},"responseObject":${body},` : ''}` +
    `"requestReceivedTimestamp":"${formatTimestamp(received)}","stageTimestamp":"${formatTimestamp(received + Math.round(took * 1e6))}",` +
    `"annotations":${by.annotations}}\n`
  );
}
