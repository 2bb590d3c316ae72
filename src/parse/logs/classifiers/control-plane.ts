import { parseCertificateExpiry } from '../../../kubernetes/certificate.ts';
import { type ApiserverUnit, type ApiTimeout, isApiTimeout } from '../../../kubernetes/control-plane.ts';
import { isStatusQuote } from '../../../kubernetes/status-quote.ts';
import { MILLISECOND } from '../../../util/time.ts';
import { formatFullMessage } from '../payload.ts';
import { findByPattern, type LogClassifier } from './classifier.ts';

const SERVER_TIMEOUT_PATTERNS: [RegExp, ApiTimeout['shownBy']][] = [
  [/^apiserver was unable to write a JSON response: http: Handler timeout/, 'response'],
  [/^post-timeout activity/i, 'activity'],
];
/**
 * Matches kubectl's and client-go's messages. Port 8080 is excluded: it is kubectl's default when it has no kubeconfig.
 */
const FAILED_DIAL_PATTERN =
  /^The connection to the server (?!\S*:8080)\S+ was refused|(?:^Unable to connect to the server|"https:\/\/[^/\s]+\/(?:apis?|version)\b[^"\s]*"): (?:dial tcp \S+ (?:connect: (?:connection refused|no route to host)|i\/o timeout)|net\/http: TLS handshake timeout)/;
/** Only the outermost trace of a request has its URL. */
const TRACE_PATTERN = /^Trace\[\d+\]: "[^\n]{1,2000}\(total time: (\d+)ms\)/;
const USER_AGENT_PATTERN = /\buser-agent:([^\s,]+)/;

export const apiTimeoutClassifier: LogClassifier = {
  keywordPattern:
    /etcdserver: |time allotted|did not complete within|Handler timeout|[Pp]ost-timeout|dial tcp|TLS handshake timeout|connection to the server|\(total time: \d{4}/,
  classify(payload) {
    const text = formatFullMessage(payload);
    const [trace, durationMs] = TRACE_PATTERN.exec(text) ?? [];
    if (trace !== undefined) {
      if (!/\burl:/.test(trace) || /verb:(?:WATCH|DELETECOLLECTION)|webhook"/.test(text)) return null;
      const userAgent = USER_AGENT_PATTERN.exec(trace)?.[1] ?? null;
      return { kind: 'api-timeout', shownBy: 'trace', took: Number(durationMs) * MILLISECOND, userAgent };
    }
    const shownBy = findByPattern(SERVER_TIMEOUT_PATTERNS, text) ?? classifyClientTimeout(text);
    return shownBy && { kind: 'api-timeout', shownBy, took: null, userAgent: null };
  },
};

function classifyClientTimeout(text: string): ApiTimeout['shownBy'] | null {
  const shownBy = isApiTimeout(text) ? 'client' : FAILED_DIAL_PATTERN.test(text) ? 'dial' : null;
  return shownBy === null || isStatusQuote(text) ? null : shownBy;
}

const UNIT_NAME_PATTERN = /[\w.@-]{0,60}apiserver[\w.@-]{0,60}\.(?:service|daemon)/.source;
const UNIT_TRANSITION_PATTERN = new RegExp(
  `^(Stopping|Started) (?:Service for snap application )?(?:${UNIT_NAME_PATTERN}|Kubernetes API Server)`,
  'i',
);
const UNIT_EXIT_PATTERN = new RegExp(`^${UNIT_NAME_PATTERN}: main process exited, code=\\w+, status=(\\S+)`, 'i');

export const apiserverUnitClassifier: LogClassifier = {
  keywordPattern: /St(?:opping|arted) (?:Service for|Kubernetes API|kube-apiserver|snap\.)|[Mm]ain process exited/,
  classify({ message }): ApiserverUnit | null {
    const transition = UNIT_TRANSITION_PATTERN.exec(message)?.[1];
    if (transition !== undefined)
      return { kind: 'apiserver-unit', step: transition === 'Started' ? 'started' : 'stopping', status: null };
    const status = UNIT_EXIT_PATTERN.exec(message)?.[1];
    if (status === undefined) return null;
    return { kind: 'apiserver-unit', step: 'exited', status: status.startsWith('0/') ? null : status };
  },
};

/** Runs last, since it only retains lines that no other classifier matches. */
export const expiredCertificateClassifier: LogClassifier = {
  keywordPattern: /expired|CERT_HAS_EXPIRED|java\.security\.cert\.CertificateExpired/,
  classify: (payload) =>
    parseCertificateExpiry(formatFullMessage(payload)) === null ? null : { kind: 'expired-certificate' },
};
