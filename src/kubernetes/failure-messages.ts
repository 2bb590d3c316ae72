import { memoize } from '../util/collections.ts';
import { matchAt } from '../util/regex.ts';
import { type Address, findAddress, parseAddresses } from './evaluate/addresses.ts';

export type FailureType =
  | 'connection-refused'
  | 'connection-timeout'
  | 'name-not-found'
  | 'resolver-unreachable'
  /** The message does not say whether the resolver answered. */
  | 'name-resolution-failed'
  /** A client-side load balancer finds no instance of a service in its registry. */
  | 'no-instances'
  | 'credentials-rejected'
  | 'file-permission-denied'
  | 'read-only-file-system'
  | 'port-in-use'
  | 'database-connections-exhausted'
  /** The client's own pool has no connection to give, which an unreachable database also causes. */
  | 'connection-pool-timeout'
  /** A driver lost or never had its connection, and does not say why. */
  | 'database-connection-failed'
  | 'database-read-only'
  | 'out-of-memory'
  | 'listening';

export interface LineClassification {
  type: FailureType;
  /** The peer. For a name resolution failure it is the name, never the resolver. */
  address: Address | null;
  /** The local port, for `port-in-use` and `listening`. */
  port: number | null;
  path: string | null;
  isDatabase: boolean;
}

/** A line matches if it has one of `keywords`, and in lower case also matches `context` and not `exclusion`. */
interface Signature {
  type: FailureType;
  keywords: string[];
  context?: RegExp;
  exclusion?: RegExp;
  isDatabase?: boolean;
}

const VENDOR_CODE_PREFIX = String.raw`(?:sqlstate|sql state|error|errno|code)\W{0,4}(?:hy000\W{1,4})?`;

/** SQLSTATEs and vendor error numbers count only after a word that introduces a code. */
function createCodeSignature(type: FailureType, keywords: string[]): Signature {
  return { type, keywords, context: new RegExp(`${VENDOR_CODE_PREFIX}(?:${keywords.join('|')})\\b`), isDatabase: true };
}

/** A MySQL error number, as the command-line client, Hibernate, Spring, PDO and the Python drivers print it. */
function createMysqlSignature(type: FailureType, codes: number[]): Signature {
  const keywords = codes.flatMap((code) => [
    `error ${code} (`,
    `sql error: ${code},`,
    `errorcode ${code},`,
    `] [${code}] `,
    `operationalerror: (${code},`,
  ]);
  return { type, keywords, isDatabase: true };
}

const splitKeywords = (list: string) => list.split('|');

/** The first match decides, so a cause precedes the errors that wrap it. */
const SIGNATURES: Signature[] = [
  {
    type: 'resolver-unreachable',
    keywords: splitKeywords('i/o timeout|connection refused|unreachable|no route to host'),
    context: /\blookup \S{1,254}(?: on \S{1,60})?: (?:(?:read|dial|write) (?:udp|tcp)|i\/o timeout)/,
  },
  {
    type: 'resolver-unreachable',
    keywords: splitKeywords(
      'could not contact dns servers|timeout while contacting dns|no servers could be reached|dnstimeout',
    ),
  },
  {
    type: 'resolver-unreachable',
    keywords: splitKeywords('querya e|queryaaaa e|querysrv e'),
    context: /e(?:timeout|connrefused)/,
  },
  // EAI_AGAIN is also the result of SERVFAIL, which a resolver that is reachable returns.
  {
    type: 'name-resolution-failed',
    keywords: splitKeywords('eai_again|temporary failure in name resolution|server misbehaving'),
  },
  {
    type: 'name-not-found',
    keywords: splitKeywords(
      'no such host|enotfound|eai_noname|name or service not known|nodename nor servname|name does not resolve|nxdomain|domain name not found|no address associated with hostname',
    ),
    exclusion: /[a-z]enotfound|\bin \S{1,254} (?:udp|tcp) \d/,
  },
  {
    type: 'name-resolution-failed',
    keywords: splitKeywords(
      'unknownhostexception|could not resolve host|unable to resolve host|could not translate host name|failed to lookup address|getaddrinfo failed|host not found in upstream|could not be resolved (|dns resolution failed|name resolution failed|name resolver error|unknown mysql server host|unknown server host',
    ),
  },
  {
    type: 'no-instances',
    keywords: splitKeywords(
      'no instances available for|no servers available for service|does not have available server for client|does not contain an instance for the service',
    ),
  },
  {
    type: 'database-connections-exhausted',
    keywords: splitKeywords(
      'too many connections|too many clients already|remaining connection slots are reserved|max_user_connections|max number of clients reached|er_con_count_error|too many open connections|ora-00018|ora-00020',
    ),
    exclusion: /\b(?:http|smtp|ftp)\b\W{1,3}4\d\d|max_user_connections ?[=:]/,
    isDatabase: true,
  },
  createMysqlSignature('database-connections-exhausted', [1040, 1203]),
  createCodeSignature('database-connections-exhausted', ['53300']),
  {
    type: 'database-read-only',
    keywords: splitKeywords(
      'read-only option|read_only option|read-only transaction|read only transaction|against a read only|readonly database|database is read-only|connection is read-only|notwritableprimary|notmasternoslaveok|ora-16000',
    ),
    exclusion: /(?:start|begin|creat)\w{0,4} (?:a |new )?read.only transaction/,
    isDatabase: true,
  },
  createMysqlSignature('database-read-only', [1792, 1836]),
  createCodeSignature('database-read-only', ['25006']),
  {
    type: 'credentials-rejected',
    keywords: splitKeywords(
      'access denied for user|password authentication failed|er_access_denied_error|wrongpass|noauth authentication|err invalid password|login failed for user|ora-01017',
    ),
    // MySQL's error 1044 is a missing grant for valid credentials.
    exclusion: /' to database '/,
    isDatabase: true,
  },
  createMysqlSignature('credentials-rejected', [1045]),
  createCodeSignature('credentials-rejected', ['28p01', '28000']),
  {
    type: 'credentials-rejected',
    keywords: splitKeywords(
      'authentication failed|authenticationfailed|invalid credentials|bad credentials|access_refused|code = unauthenticated|mongosecurityexception',
    ),
  },
  {
    type: 'port-in-use',
    keywords: splitKeywords(
      'address already in use|address in use|eaddrinuse|addrinuse|already in use|only one usage of each socket',
    ),
    context: /addr|\bport \d/,
    exclusion: /e-?mail/,
  },
  {
    type: 'read-only-file-system',
    keywords: splitKeywords('read-only file system|erofs'),
    context: /\berofs\b|file system/,
  },
  {
    type: 'file-permission-denied',
    keywords: splitKeywords(
      'permission denied|eacces|accessdeniedexception|unauthorizedaccessexception|operation not permitted',
    ),
    context: /(?:^|[\s'"(‘=])\.{0,2}\/[\w.]|\b(?:file|directory|mkdir|open|chown|chmod)\b|errno 13|os error 13/,
    exclusion:
      /\b(?:listen|bind|connect|dial)\b|rpc error|publickey|denied (?:for|to) |(?<!nio\.file\.)accessdeniedexception|\b403\b/,
  },
  {
    type: 'out-of-memory',
    keywords: splitKeywords(
      'out of memory|outofmemoryerror|outofmemoryexception|memoryerror|cannot allocate memory|enomem|std::bad_alloc|allowed memory size of|memory allocation of|oomkilled|oom-killed|oom command not allowed',
    ),
    exclusion: /onoutofmemoryerror|oomkilled\W{1,4}false|[a-z]enomem/,
  },
  {
    type: 'connection-refused',
    keywords: splitKeywords('connection refused|econnrefused|connectionrefused|actively refused'),
  },
  {
    type: 'connection-refused',
    keywords: [' refused. check that'],
    context: /connection to \S{1,260} refused/,
    isDatabase: true,
  },
  // Envoy and the MySQL clients print only the errno.
  { type: 'connection-refused', keywords: splitKeywords('connect error: 111|connect_error:_111') },
  { type: 'connection-refused', keywords: ['(111)'], context: /can't connect to/ },
  {
    type: 'connection-timeout',
    keywords: splitKeywords(
      'connection timed out|connect timed out|etimedout|connecttimeouterror|connecttimeoutexception|no route to host|ehostunreach|enetunreach|network is unreachable|host is unreachable|connect error: 110|connect error: 113',
    ),
    exclusion: /while reading|read etimedout/,
  },
  { type: 'connection-timeout', keywords: ['i/o timeout'], context: /\bdial / },
  { type: 'connection-timeout', keywords: splitKeywords('(110)|(113)'), context: /can't connect to/ },
  {
    type: 'connection-pool-timeout',
    keywords: splitKeywords(
      'connection is not available, request timed out|queuepool limit|obtaining a connection from the pool|could not obtain a connection from the pool',
    ),
    isDatabase: true,
  },
  { type: 'connection-pool-timeout', keywords: ['connection pool exhausted'] },
  {
    type: 'database-connection-failed',
    keywords: splitKeywords(
      "communications link failure|can't connect to mysql server|mongoserverselectionerror|serverselectiontimeouterror|unable to connect to redis|unabletoconnect on",
    ),
    isDatabase: true,
  },
  createCodeSignature('database-connection-failed', ['08s01', '08001', '08006']),
  {
    type: 'listening',
    keywords: splitKeywords(
      'listening|listen on|started on port|running on|serving on|serving http on|ready for connections|, port=|server at |server on ',
    ),
    context:
      /listening|(?:start(?:ing|ed)?|going) to listen on|will listen on|started on port|running on (?:port|https?:)|serving|ready for connections|running mode=|start(?:ing|ed) (?:\w{1,12} )?server (?:at|on) /,
    exclusion:
      /\b(?:not|error|fail(?:ed)?|stop(?:ped)?|no longer|cannot) (?:\w{1,12} )?(?:listening|serving)|listening\?|that's listening/,
  },
];

/** Every line that `classifyLogLine` classifies contains one of these, in any case. */
export const FAILURE_KEYWORDS: readonly string[] = [...new Set(SIGNATURES.flatMap(({ keywords }) => keywords))];

/** No keyword is a prefix of another, so at most one matches at each offset. */
const ANY_KEYWORD = new RegExp(FAILURE_KEYWORDS.map((keyword) => RegExp.escape(keyword)).join('|'), 'gi');
/** Details are read from this many characters on either side of the first keyword. */
const CONTEXT_LENGTH = 2000;

export const DATABASE_PORTS = new Set([1433, 1521, 3306, 5432, 6379, 6432, 9042, 26257, 26379, 27017, 33060]);
const DATABASE_WORDING =
  /mysql|mariadb|postgres|psql|psycopg|npgsql|jdbc|hikari|sqlstate|sqlexception|sqlalchemy|sequelize|redis|jedis|mongo|\bpg::|\bpq:|connection to server at/;

const NAME = String.raw`([a-z\d][\w.-]{0,252}(?::\d{1,5})?)`;
const UNRESOLVED_NAME_PATTERNS = [
  String.raw`\b(?:lookup|enotfound|eai_again|etimeout|econnrefused) (?!address|failed)${NAME}`,
  String.raw`(?:unknownhostexception:|resolve host:?|host name|server host|in upstream|failed to resolve|getaddrinfo for|resolution failed for(?: target)?) ['"]?(?:dns:/{0,3})?(?!failed |unable )${NAME}`,
  String.raw`(?<![\w.-])${NAME} could not be resolved`,
  String.raw`\b(?:instances available for|available for service:|server for client:|instance for the service) ${NAME}`,
].map((source) => new RegExp(source));

const LOCAL_PORT_PATTERNS = [
  /\bports?(?:\(s\))?['"]?[:= ]{1,3}['"]?(\d{1,5})\b/,
  /(?:\d\.\d{1,3}|\]|::|\*|\+|localhost|:\/\/[\w.-]{1,253}|(?:^|[\s=])["']?|:["']):(\d{1,5})\b/,
  /['"], (\d{1,5})[,)]/,
  /listening (?:on|at):? (\d{2,5})\b(?![.:]\d)/,
];

function findCapture(patterns: RegExp[], text: string): string | undefined {
  return patterns.map((pattern) => pattern.exec(text)?.[1]).find(Boolean);
}

function findLocalPort(text: string, keywordIndex: number): number | null {
  const port = Number(
    findCapture(LOCAL_PORT_PATTERNS, text.slice(keywordIndex)) ?? findCapture(LOCAL_PORT_PATTERNS, text),
  );
  return port > 0 && port <= 65535 ? port : null;
}

/** The path nearest to the error, except source locations such as `/src/main.go:12`. */
function findPath(text: string, keywordIndex: number): string | null {
  const paths = [...text.matchAll(/(?<=^|[\s'"(‘=`])\.{0,2}\/[\w.@+-][\w./@+-]{0,1000}(?![\w./@+-]|:\d)/g)];
  const getDistance = (match: RegExpExecArray) =>
    match.index < keywordIndex ? keywordIndex - match.index - match[0].length : match.index - keywordIndex;
  return paths.sort((a, b) => getDistance(a) - getDistance(b))[0]?.[0].replace(/\.$/, '') ?? null;
}

/** Returns the index of the first of `FAILURE_KEYWORDS` in `text`, or -1. */
export function findKeyword(text: string): number {
  return text.search(ANY_KEYWORD);
}

const getKeywordSignatures = memoize((keyword: string) =>
  SIGNATURES.filter(({ keywords }) => keywords.includes(keyword)),
);

/** Returns the signatures with a keyword within `CONTEXT_LENGTH` of `firstMatch`, in order of precedence. */
function findSignatures(line: string, firstMatch: RegExpExecArray): Signature[] {
  const signatures = new Set<Signature>();
  let match: RegExpExecArray | null = firstMatch;
  while (match !== null && match.index < firstMatch.index + CONTEXT_LENGTH) {
    for (const signature of getKeywordSignatures(match[0].toLowerCase())) signatures.add(signature);
    match = matchAt(ANY_KEYWORD, line, match.index + 1);
  }
  return SIGNATURES.filter((signature) => signatures.has(signature));
}

/** Classifies one line of a container's log or of a kubelet Event. */
export function classifyLogLine(line: string): LineClassification | undefined {
  const firstMatch = matchAt(ANY_KEYWORD, line, 0);
  if (firstMatch === null) return undefined;
  const start = firstMatch.index;
  const text = line.slice(Math.max(0, start - CONTEXT_LENGTH), start + CONTEXT_LENGTH).replaceAll('\\"', '"');
  const lowerCase = text.toLowerCase();
  for (const { type, keywords, context, exclusion, isDatabase } of findSignatures(line, firstMatch)) {
    const keyword = keywords.find((candidate) => lowerCase.includes(candidate));
    if (!keyword || context?.test(lowerCase) === false || exclusion?.test(lowerCase)) continue;
    const keywordIndex = lowerCase.indexOf(keyword);
    const result: LineClassification = { type, address: null, port: null, path: null, isDatabase: false };
    if (type === 'out-of-memory') return result;
    if (type === 'file-permission-denied' || type === 'read-only-file-system') {
      return { ...result, path: findPath(text, keywordIndex) };
    }
    if (type === 'port-in-use' || type === 'listening') {
      const port = findLocalPort(lowerCase, keywordIndex);
      return type === 'listening' && port === null ? undefined : { ...result, port };
    }
    const isResolution = type.startsWith('name-') || type === 'resolver-unreachable';
    const name = isResolution || type === 'no-instances' ? findCapture(UNRESOLVED_NAME_PATTERNS, lowerCase) : undefined;
    let address = parseAddresses(name ?? '')[0] ?? findAddress(text) ?? null;
    if (isResolution && address?.port === 53) address = null;
    const hasDatabasePeer = DATABASE_PORTS.has(address?.port ?? 0) || DATABASE_WORDING.test(lowerCase);
    return { ...result, address, isDatabase: isDatabase ?? hasDatabasePeer };
  }
  return undefined;
}
