import { type Micros, parseTimestamp } from '../util/time.ts';

/** A log line that reports an expired certificate and matches no other classification. */
export interface ExpiredCertificate {
  kind: 'expired-certificate';
}

export interface CertificateExpiry {
  /** Null if the error has no date, as in Go before 1.14 and in OpenSSL. */
  notAfter: Micros | null;
  /** The substring shared by all errors about the same certificate. Null if there is no date. */
  quote: string | null;
}

/** Matches Go and OpenSSL errors (after a delimiter, to exclude prose), TLS alerts, and Java and kubelet errors. */
const EXPIRED_CERTIFICATE_PATTERN =
  /(?<=^|[:=("] ?)certificate has expired|tls: expired certificate|alert certificate expired|CERT_HAS_EXPIRED|CertificateExpiredException|client certificate (?:in \S{1,200} )?is expired/;
const EXPIRY_DATE_PATTERN =
  /(?:current time \S{20,35} (is (after|before) )|(is expired: ))(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:Z| ?[+-]\d\d:?\d\d))/;

/** Also returns null for a certificate that is not yet valid, which Go reports with the same message. */
export function parseCertificateExpiry(text: string): CertificateExpiry | null {
  if (!text.includes('xpired') && !text.includes('EXPIRED')) return null;
  if (!EXPIRED_CERTIFICATE_PATTERN.test(text)) return null;
  const [, comparisonPrefix, direction, expiredPrefix, date] = EXPIRY_DATE_PATTERN.exec(text) ?? [];
  if (direction === 'before') return null;
  if (date === undefined) return { notAfter: null, quote: null };
  const notAfter = parseTimestamp(date.replace(/ (?=[+-])/, ''));
  return { notAfter, quote: `${comparisonPrefix ?? expiredPrefix}${date}` };
}
