import { isIP } from 'node:net';
import { matchAt } from '../../util/regex.ts';

export interface Address {
  /** `http`, `jdbc:mysql`, `dns`. */
  scheme: string | null;
  /** An IPv6 address has no brackets. */
  host: string;
  port: number | null;
}

export interface ServiceCandidate {
  namespace: string;
  serviceName: string;
  /** The first label of `pod.service.namespace.svc`. */
  hostname: string | null;
}

/** Longer values are not addresses. The limit also bounds the cost of every pattern. */
const MAX_VALUE_LENGTH = 2048;
const HOST_AND_PORT = /^(?:\[([\da-f:.]+)\]|([a-z\d][\w.-]{0,252}))(?::(\d{1,5}))?$/i;

function parseHostAndPort(text: string, scheme: string | null = null): Address | undefined {
  const [, ipv6, host = ipv6, port] = HOST_AND_PORT.exec(text.trim()) ?? [];
  if (!host || Number(port) > 65535) return undefined;
  if ((ipv6 || /^[\d.]+$/.test(host)) && !isIP(host)) return undefined;
  return { scheme, host, port: port ? Number(port) : null };
}

function parseHostList(text: string, scheme: string | null = null): Address[] {
  const addresses = text.split(',').map((item) => parseHostAndPort(item, scheme));
  return addresses.every((address) => address !== undefined) ? addresses : [];
}

function parseUrl(scheme: string, remainder: string): Address[] {
  // A gRPC target has its host in the path.
  if (/^(?:dns|passthrough|xds)$/.test(scheme)) return parseHostList(remainder.replace(/^[^/@]*\//, ''), scheme);
  const [authority = ''] = remainder.split(/[/?#;\\]/, 1);
  // An `@` between the authority and the parameters may end a password with an unescaped delimiter.
  const [path = ''] = remainder.slice(authority.length).split(/[?;][\w.]+=/, 1);
  return path.includes('@') ? [] : parseHostList(authority.slice(authority.lastIndexOf('@') + 1), scheme);
}

/** The `key=value` connection strings of libpq, ADO.NET and PDO. */
function parseKeywordString(text: string): Address[] {
  const pattern = text.includes(';')
    ? /([a-z][a-z ]{0,30})=("[^"]*"|'[^']*'|\{[^}]*\}|[^;]*)/gi
    : /([a-z_]{1,30})=("[^"]*"|'[^']*'|\S*)/gi;
  // Text outside the settings means that this is not a connection string.
  if (/[^\s;]/.test(text.replace(/^(?:mysql|pgsql|sqlsrv):/, '').replaceAll(pattern, ''))) return [];
  const settings = new Map(text.matchAll(pattern).map(([, key = '', value]) => [key.trim().toLowerCase(), value]));
  const server = settings.get('host') ?? settings.get('server') ?? settings.get('data source') ?? '';
  const port = settings.get('port');
  return parseHostList(server.replace(/^tcp:/, '').replace(/,(?=\d+$)/, ':') + (port ? `:${port}` : ''));
}

/** Parses a whole value: a host, `host:port`, a list of them, a URL or a DSN. Empty if it is none, or is ambiguous. */
export function parseAddresses(value: string): Address[] {
  const text = value.trim();
  if (text.length > MAX_VALUE_LENGTH) return [];
  const [, scheme, remainder = ''] = /^((?:jdbc:|r2dbc:)?[a-z][a-z\d+.-]{0,30}):\/\/(\S*)$/i.exec(text) ?? [];
  const goDsn = /(?:^|@|:\/\/)tcp[46]?\(([^()]{1,260})\)(?:\/|$)/.exec(text)?.[1];
  if (goDsn) return parseHostList(goDsn);
  if (scheme) return parseUrl(scheme.toLowerCase(), remainder);
  const oracle = /^jdbc:oracle:thin:[^@]*@(?:\/\/)?([\w.-]+:\d+)(?:[:/][\w.]*)?$/.exec(text)?.[1];
  if (oracle) return parseHostList(oracle, 'jdbc:oracle');
  // StackExchange.Redis appends its options to the list of hosts.
  const [hosts = ''] = text.split(/,\w+=/, 1);
  return hosts.includes('=') ? parseKeywordString(text) : parseHostList(hosts);
}

export function formatAddress({ scheme, host, port }: Address): string {
  const prefix = scheme ? `${scheme}://${/^(?:dns|passthrough|xds)$/.test(scheme) ? '/' : ''}` : '';
  return `${prefix}${host.includes(':') ? `[${host}]` : host}${port === null ? '' : `:${port}`}`;
}

const ADDRESS_WORD = /(?:host|hostname|addr|address|addresse|url|uri|endpoint|server|service)s?$/;
const PEER_WORD = /^(?:broker|target|upstream|backend|proxy|dsn|peer|node|seed|connect|connection|connectionstring)s?$/;
const DATASTORE_WORD = /^(?:db|redis|mongo|mongodb|mysql|postgres|kafka|memcached|rabbitmq|etcd|nats)$/;
const SECRET_WORD = /(?:pass|passwd|password|passphrase|pwd|pw|secret|token|key|credential|cred|salt|pin)s?$/;

/** The part of an environment variable's value that `EnvironmentVariable.value` may retain, or null. */
export function sanitizeEnvironmentValue(name: string, value: string): string | null {
  const words =
    name
      .replaceAll(/(?<=[a-z])(?=[A-Z])/g, '_')
      .toLowerCase()
      .match(/[a-z]+/g) ?? [];
  const lastWord = words.at(-1) ?? '';
  const text = value.trim();
  if (SECRET_WORD.test(lastWord) || lastWord === 'auth') return null;
  const mayBeSecret = words.some((word) => SECRET_WORD.test(word));
  if (/^\d{1,5}$/.test(text)) {
    const namesPort = /^(?:pg|mysql)?port$/.test(lastWord) || words.join('_').endsWith('port_number');
    return namesPort && !mayBeSecret && Number(text) <= 65535 ? text : null;
  }
  const addresses = parseAddresses(text);
  const namesAddress = !mayBeSecret && (ADDRESS_WORD.test(lastWord) || words.join('_').endsWith('service_name'));
  const hasAddressSyntax = /:\/\/|^jdbc:|tcp[46]?\(|\b(?:host|server|data source)=/i.test(text);
  const isRetained = ({ host, port }: Address) => {
    if (hasAddressSyntax || isIP(host) !== 0 || /\.svc(?:\.|$)/.test(host)) return true;
    // Tokens are usually long or of mixed case, and `user:1234` has the syntax of `host:port`.
    if (/[A-Z]|[a-z\d]{32}/.test(host)) return false;
    const namesPeer = words.some(
      (word) => PEER_WORD.test(word) || (host.startsWith(word) && DATASTORE_WORD.test(word)),
    );
    return namesAddress || (port !== null && (ADDRESS_WORD.test(lastWord) || (namesPeer && !mayBeSecret)));
  };
  if (!addresses.every(isRetained)) return null;
  // Only the first address has the scheme, so that the result parses to the same list.
  return (
    addresses.map((address, index) => formatAddress(index ? { ...address, scheme: null } : address)).join(',') || null
  );
}

const HOST = String.raw`(?<host>\[[\da-f:.]{2,45}\]|[a-z\d][\w.-]{0,252})`;
const PORT = String.raw`(?<port>\d{1,5})(?![\w:@]\w|\d)`;
const SOURCE_FILE = /\.(?:go|java|kt|scala|[cm]?js|ts|py|rb|php|rs|cs|cc?|cpp|h|exs?|erl)$/;

/** The ways in which runtimes name a peer, most specific first. */
const LOG_ADDRESS_PATTERNS = [
  String.raw`host=['"]${HOST}['"], port=${PORT}`,
  String.raw`\b(?:at|to|for|host) ['"]?${HOST}['"]?(?: \([^()]{1,45}\))?,? port ${PORT}`,
  String.raw`\(['"]${HOST}['"], ${PORT}`,
  // Java's InetSocketAddress: `name/ip:port`.
  String.raw`(?<![\w./-])${HOST}/(?:[\d.]{7,15}|<unresolved>):${PORT}`,
  String.raw`(?:->|\b(?:dial (?:tcp|udp)[46]?|ipv[46]:|e(?:conn[a-z]{5,7}|timedout|hostunreach|netunreach)) ?)${HOST}:${PORT}`,
  String.raw`upstream: "[a-z]{1,10}://${HOST}:${PORT}`,
  String.raw`\b(?:(?:to|at|on|service|address)[:= ]|(?:refused|out)(?::| \()) ?[('"/]{0,2}${HOST}:${PORT}`,
  String.raw`server on '${HOST}'`,
].map((source) => new RegExp(source, 'gi'));

const URL_PATTERN = /\b(?:jdbc:)?[a-z][a-z\d+]{1,20}:\/\/[^\s"'<>]{1,1000}/gi;
/** The longest text that `URL_PATTERN` matches before `://`. */
const MAX_SCHEME_LENGTH = 26;

/** The peer that a log message names. It returns nothing for a message with several unexplained addresses. */
export function findAddress(message: string): Address | undefined {
  const text = message.replaceAll('\\"', '"');
  const schemeEnd = text.indexOf('://');
  const url = schemeEnd < 0 ? undefined : matchAt(URL_PATTERN, text, schemeEnd - MAX_SCHEME_LENGTH)?.[0];
  const [urlAddress] = parseAddresses(url?.replace(/[.,:)\]]{1,5}$/, '') ?? '');
  // The URL of a Go request has the name that the dialed IP address was resolved from.
  if (
    urlAddress &&
    /\b(?:Get|Head|Post|Put|Patch|Delete) "[a-z]{1,10}:\/\//.test(text) &&
    !text.includes('proxyconnect')
  ) {
    const dialedPort = /\bdial tcp [\d.]{7,15}:(\d{1,5})/.exec(text)?.[1];
    return { ...urlAddress, port: urlAddress.port ?? (dialedPort ? Number(dialedPort) : null) };
  }
  for (const pattern of LOG_ADDRESS_PATTERNS) {
    for (let match = matchAt(pattern, text, 0); match !== null; match = pattern.exec(text)) {
      const { host = '', port } = match.groups ?? {};
      const address = parseHostAndPort(port ? `${host}:${port}` : host);
      if (address && !SOURCE_FILE.test(host) && !/^\d{4}-\d\d-\d\d/.test(host)) return address;
    }
  }
  const [onlyAddress, ...others] = new Set(text.match(/\b(?:\d{1,3}\.){3}\d{1,3}:\d{1,5}\b/g));
  return urlAddress ?? (onlyAddress && others.length === 0 ? parseHostAndPort(onlyAddress) : undefined);
}

/**
 * The Services that `host` can denote for a pod in `clientNamespace`, in the order of its DNS search list.
 * A name without the label `svc` may also be external, so the absence of its candidates proves nothing.
 */
export function listServiceCandidates(host: string, clientNamespace: string): ServiceCandidate[] {
  const labels = host.toLowerCase().replace(/\.$/, '').split('.');
  if (isIP(host) !== 0 || labels[0] === 'localhost') return [];
  const svcIndex = labels.indexOf('svc', 2);
  // An absolute name bypasses the search list, so it needs the cluster domain.
  if (host.endsWith('.') && (svcIndex < 0 || svcIndex === labels.length - 1)) return [];
  const names = svcIndex < 0 ? [[...labels, clientNamespace], labels] : [labels.slice(0, svcIndex)];
  return names.flatMap((name) => {
    const [namespace, serviceName, hostname = null] = name.toReversed();
    return namespace && serviceName && name.length <= 3 ? [{ namespace, serviceName, hostname }] : [];
  });
}
