/** Redacts IP and email addresses, which are recognizable by syntax. */
import { isIPv6 } from 'node:net';
import { replaceMatches } from '../../util/regex.ts';
import type { Pseudonyms } from './pseudonyms.ts';

/** Used as the first alternative of a pattern, so that no match begins inside a backslash escape or `%3D`. */
export const ESCAPE_PATTERN = String.raw`%[\dA-F]{2}|\\(?:[nrt]|u[\da-f]{4})`;

const EMAIL_PATTERN = new RegExp(
  String.raw`${ESCAPE_PATTERN}|[\w.+-]+(?:(?:@|%40)([A-Za-z\d][A-Za-z\d.-]*\.[A-Za-z]{2,}(?!\w)|(?!sha\d)[A-Za-z][\w.-]{0,253}?(?=…|\.\.\.)))?`,
  'g',
);
/** Matches a systemd unit, a Go module version or an SSH cipher. */
const NON_EMAIL_DOMAIN_PATTERN = /\.(?:service|socket|mount|scope|slice|target|timer)$|^v\d+\.\d/;

export function redactEmails(text: string, replace: (address: string) => string): string {
  if (!/@|%40/.test(text)) return text;
  return replaceMatches(text, EMAIL_PATTERN, ({ 0: match, 1: domain, index }) => {
    const isUrlUser = text[index - 1] === '/' && text[index - 2] === '/';
    if (domain === undefined || isUrlUser || NON_EMAIL_DOMAIN_PATTERN.test(domain)) return match;
    return replace(match.replace('%40', '@'));
  });
}

const OCTET_PATTERN = String.raw`(?:25[0-5]|2[0-4]\d|[01]?\d?\d)`;
const TRUNCATED_IPV4_PATTERN = String.raw`${OCTET_PATTERN}(?:\.${OCTET_PATTERN}){2}(?=\.?(?:…|\.\.\.))`;
/** An address with dashes, as in a pod's DNS name. */
const DASHED_IPV4_PATTERN = String.raw`${OCTET_PATTERN}(?:-${OCTET_PATTERN}){3}(?=\.[a-z][\w-]*\.[a-z])`;
const IPV4_PATTERN = new RegExp(
  String.raw`${ESCAPE_PATTERN}|v\d[\d.]*|(${OCTET_PATTERN}(?:\.${OCTET_PATTERN}){3}(?!\d)|${TRUNCATED_IPV4_PATTERN}|${DASHED_IPV4_PATTERN})|\d+`,
  'g',
);
const IPV6_CANDIDATE_PATTERN = new RegExp(
  String.raw`%(?!3A)[\dA-F]{2}|\\(?:[nrt]|u[\da-f]{4})|((?:[\w:.]|%3A){1,200})`,
  'g',
);

export function redactIps(text: string, pseudonyms: Pseudonyms): string {
  const getPseudonym = (ip: string) =>
    /^127\.|^::1$/.test(ip) ? 'ip-loopback' : pseudonyms.getPseudonym('ip', ip.toLowerCase());
  const ipv6Redacted = /::|(?:(?::|%3A)[\da-f]{0,4}){7}|%3A%3A/i.test(text)
    ? replaceMatches(text, IPV6_CANDIDATE_PATTERN, ([, token = '']) => redactIpv6(token, getPseudonym))
    : text;
  if (!/\d[.-]\d+[.-]\d+[.…-]/.test(ipv6Redacted)) return ipv6Redacted;
  return replaceMatches(ipv6Redacted, IPV4_PATTERN, ([match, ip]) =>
    ip === undefined ? match : getPseudonym(ip.replaceAll('-', '.')),
  );
}

/** Returns null without an address. `encoded` may begin with a label (`addr:`) and end with a port or punctuation. */
function redactIpv6(encoded: string, getPseudonym: (ip: string) => string): string | null {
  const token = encoded.replaceAll('%3A', ':');
  if (token.indexOf(':') === token.lastIndexOf(':')) return null;
  for (const start of [0, token.indexOf(':') + 1]) {
    for (const end of [token.length, token.length - 1, token.lastIndexOf(':')]) {
      const ip = token.slice(start, end);
      if (/\d/.test(ip) && isIPv6(ip)) return token.slice(0, start) + getPseudonym(ip) + token.slice(end);
    }
  }
  return null;
}
