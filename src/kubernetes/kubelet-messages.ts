import { type Address, findAddress, parseAddresses } from './evaluate/addresses.ts';

const PULL_PATTERNS = [
  ['invalid-reference', /invalid reference format|couldn't parse image/],
  [
    'registry-unresolvable',
    /no such host|failure in name resolution|name or service not known|server misbehaving|dial tcp: lookup /,
  ],
  ['rate-limited', /toomanyrequests|too many requests|rate limit|pull qps exceeded/],
  [
    'timeout',
    /i\/o timeout|deadline exceeded|handshake timeout|client\.timeout|timed out|no route to host|is unreachable/,
  ],
  ['tls', /x509:|tls: |http response to https client/],
  ['connection-refused', /connection refused/],
  // Registries give these answers both for a private repository and for one that does not exist.
  [
    'not-found-or-unauthorized',
    /does not exist or may require|may not exist|access to the resource is denied|403 forbidden/,
  ],
  [
    'unauthorized',
    /unauthorized|authentication required|no basic auth credentials|failed to authorize|invalid username|denied: /,
  ],
  [
    'platform-mismatch',
    /no match for platform|no matching manifest for|no image found in (?:manifest list|image index)/,
  ],
  [
    'not-found',
    /manifest unknown|name unknown|code = notfound|: not found|404 not found|manifest for \S{1,500} not found/,
  ],
] as const;

export interface ImagePullFailure {
  type: (typeof PULL_PATTERNS)[number][0];
  image: string | null;
  /** The registry of `image`, or the host that the message names if it has no image. */
  address: Address | null;
}

function getRegistry(image: string): Address | undefined {
  const [first = '', ...rest] = image.split('/');
  return parseAddresses(rest.length > 0 && /[.:]|^localhost$/.test(first) ? first : 'docker.io')[0];
}

/** Classifies the message of a Failed Event or of an ErrImagePull state, from containerd, CRI-O or Docker. */
export function classifyImagePullFailure(message: string): ImagePullFailure | undefined {
  const text = message.replaceAll(/\\+("?)/g, '$1');
  const image = /\b(?:image|image name|reference) "([^"\s]{1,500})"/.exec(text)?.[1] ?? null;
  // The name of an image may itself contain a keyword.
  const lowerCase = (image ? text.replaceAll(image, 'image') : text).toLowerCase();
  const type = PULL_PATTERNS.find(([, pattern]) => pattern.test(lowerCase))?.[0];
  if (!type) return undefined;
  // The name that failed to resolve may be that of a mirror or a token service.
  const [unresolved] = parseAddresses(/\blookup ([\w.-]{1,253})/.exec(text)?.[1] ?? '');
  return { type, image, address: unresolved ?? (image ? getRegistry(image) : findAddress(text)) ?? null };
}

const PROBE_PATTERNS = [
  ['http-status', /probe failed with statuscode: \d/],
  ['https-to-http', /http response to https client/],
  ['tls-to-plaintext', /does not look like a tls handshake/],
  ['http-to-other-protocol', /malformed http (?:response|status code|version)/],
  [
    'grpc-to-other-protocol',
    /server preface|http2: frame too large|unexpected http status code received|unexpected content-type/,
  ],
  ['grpc-health-unimplemented', /does not implement the grpc health protocol/],
  ['grpc-not-serving', /service unhealthy \(responded with/],
  ['port-name-not-found', /strconv\.atoi: parsing|port \S{1,20} not found/],
  ['connection-refused', /connection refused/],
  // A gRPC probe reports a closed port, a peer that does not speak gRPC and a slow start in the same words.
  ['grpc-connect-failed', /failed to connect service/],
  ['timeout', /timeout|timed out|deadline exceeded/],
  ['unreachable', /no route to host|is unreachable/],
  ['connection-closed', /connection reset by peer|\beof\b/],
] as const;

export interface ProbeFailure {
  probe: 'livenessProbe' | 'readinessProbe' | 'startupProbe';
  type: (typeof PROBE_PATTERNS)[number][0] | 'other';
  address: Address | null;
  statusCode: number | null;
}

const PROBE_FIELDS = { liveness: 'livenessProbe', readiness: 'readinessProbe', startup: 'startupProbe' } as const;

/** Classifies the message of an Unhealthy or ProbeError Event. */
export function classifyProbeFailure(message: string): ProbeFailure | undefined {
  const lowerCase = message.toLowerCase();
  const name = /\b(liveness|readiness|startup) probe (?:failed|error)/.exec(lowerCase)?.[1];
  const probe = Object.entries(PROBE_FIELDS).find(([key]) => key === name)?.[1];
  if (!probe) return undefined;
  // A URL's path may itself contain a keyword.
  const withoutUrls = lowerCase.replaceAll(/:\/\/\S+/g, '');
  const type = PROBE_PATTERNS.find(([, pattern]) => pattern.test(withoutUrls))?.[0] ?? 'other';
  const statusCode = /statuscode: (\d{3})/.exec(lowerCase)?.[1];
  // An address after an HTTP status is part of the response body.
  const address = statusCode ? null : (findAddress(message) ?? null);
  return { probe, type, address, statusCode: statusCode ? Number(statusCode) : null };
}
