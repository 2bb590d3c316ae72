/** Parses admission errors: rejected writes and failed webhook calls. */
import { matchAt } from '../../util/regex.ts';
import type { ParsedApiError, WebhookFailure } from './types.ts';
import { createObjectMention, extractTruncatedMessage, isApiType } from './unwrap.ts';

/** These patterns only determine `deniedBy`. A message that matches none of them is still a rejection. */
const BUILT_IN_CHECKS: [RegExp, string][] = [
  [
    /violates PodSecurity |PodSecurityPolicy: |unable to validate against any pod security|no providers available/y,
    'pod-security',
  ],
  [/unable to validate against any security context constraint/y, 'scc'],
  [/(?:exceeded|failed|status unknown for) quota: |insufficient quota to /y, 'quota'],
  [/\[?(?:minimum|maximum) \S+ usage per |\[?\S+ max limit to request ratio per /y, 'limit-range'],
  [/error looking up service account /y, 'service-account'],
  [/user "[^"]*" \(groups=[^)]*\) is attempting to grant |attempt to grant extra privileges/y, 'escalation'],
];
/** Matches rejections that have the same prefix but are handled by other parsers. */
const OTHER_REJECTION_PATTERN = /User |unable to create new content|\w*[Pp]olicy '|admission webhook |$/y;
const PRECEDING_OBJECT_PATTERN = /(?<=([A-Za-z][\w./-]*)(?: "([^"]*)")? is (?:forbidden|invalid: ): )/y;

function createDenialError(deniedBy: string | null, text: string, start: number, messageStart: number): ParsedApiError {
  const [, qualifiedType, name = ''] = matchAt(PRECEDING_OBJECT_PATTERN, text, start) ?? [];
  return {
    error: { reason: 'Denied', deniedBy, message: extractTruncatedMessage(text, messageStart) },
    object: qualifiedType === undefined ? null : createObjectMention(qualifiedType, name),
  };
}

export function parseAdmissionDenial(text: string, _start: number, end: number): ParsedApiError | null {
  if (matchAt(OTHER_REJECTION_PATTERN, text, end)) return null;
  const check = BUILT_IN_CHECKS.find(([pattern]) => matchAt(pattern, text, end))?.[1] ?? null;
  const rejection = createDenialError(check, text, end, end);
  return check !== null || (rejection.object !== null && isApiType(rejection.object)) ? rejection : null;
}

export function parseWebhookDenial(text: string, start: number, end: number): ParsedApiError | null {
  const [, prefix, webhook] = matchAt(/(?<=(admission webhook "([^"]*)"))/y, text, start) ?? [];
  if (prefix === undefined) return null;
  return createDenialError(`webhook ${webhook}`, text, start - prefix.length, text[end] === ':' ? end + 1 : start);
}

/** A validating policy starts `ValidatingAdmissionPolicy 'name'`, and a mutating one `policy 'name'`. */
export function parsePolicyDenial(text: string, start: number, end: number): ParsedApiError | null {
  const policy = matchAt(/([^']*)'(?: with binding '[^']*')? denied request: /y, text, end);
  const prefix = matchAt(/(?<=\b(\w+))/y, text, start)?.[1] ?? '';
  return policy && createDenialError(`policy ${policy[1]}`, text, start - prefix.length, end + policy[0].length);
}

const WEBHOOK_CAUSES: [RegExp, string][] = [
  [/no endpoints available/, 'no endpoints'],
  [/service "[^"]{0,253}" not found/, 'service not found'],
  [/x509: |tls: /, 'certificate'],
  [/connection refused/, 'refused'],
  [/deadline exceeded|timed out|Timeout|(?:i\/o|handshake) timeout/, 'timeout'],
  [/no such host|no route to host|network is unreachable/, 'unreachable'],
  [/connection reset|connection lost|\bEOF\b/, 'connection lost'],
  [/context canceled/, 'canceled'],
];
const SERVICE_URL_PATTERN = /https:\/\/([a-z\d-]{1,63})\.([a-z\d-]{1,63})\.svc\b/;

function createWebhookFailure(webhook: string, failsOpen: boolean, text: string, end: number): WebhookFailure {
  const detail = text.slice(end, end + 2000);
  const cause = WEBHOOK_CAUSES.find(([pattern]) => pattern.test(detail))?.[1] ?? 'other';
  const [, name, namespace] = SERVICE_URL_PATTERN.exec(detail) ?? [];
  const service = name && namespace ? { namespace, name } : null;
  return { reason: 'WebhookFailed', webhook, failsOpen, cause, ...(service && { service }) };
}

/** Matches the webhook name in the client's error message or in the apiserver log. */
const WEBHOOK_NAME_PATTERN = / "([^"]*)"|, failing (open|closed) ([^\s:]+)/y;

export function parseWebhookFailure(text: string, _start: number, end: number): ParsedApiError | null {
  const [, quotedName, policy, unquotedName] = matchAt(WEBHOOK_NAME_PATTERN, text, end) ?? [];
  const webhook = quotedName ?? unquotedName;
  if (webhook === undefined) return null;
  return { error: createWebhookFailure(webhook, policy === 'open', text, end), object: null };
}

export function parseConversionFailure(text: string, _start: number, end: number): ParsedApiError | null {
  const [, group, kind] = matchAt(/([\w.-]+)\/\w+, Kind=(\w+?)(?:List)? (?:failed|returned)/y, text, end) ?? [];
  if (kind === undefined) return null;
  return { error: { ...createWebhookFailure(`${kind}.${group}`, false, text, end), conversion: true }, object: null };
}
