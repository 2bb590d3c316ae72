import { parseApiError } from '../../../kubernetes/api-error.ts';
import type { ApiError } from '../../../kubernetes/api-errors/types.ts';
import type { ApiFailure } from '../../../kubernetes/log-classification.ts';
import type { LogLevel } from '../../../kubernetes/log-entry.ts';
import type { ObjectMention } from '../../../kubernetes/object.ts';
import { isStatusQuote } from '../../../kubernetes/status-quote.ts';
import { asObject, asString } from '../../../util/json.ts';
import { type Fields, formatFullMessage, getStringField, type Payload } from '../payload.ts';
import type { LogClassifier } from './classifier.ts';

const RECONCILE_ERROR_PATTERN =
  /^Reconciler error| reconciliation failed: |" controller failed to sync "|^\S+ failed with : /;

const UNDELIVERED_EVENT_PATTERN = /^(?:Server rejected event|Unable to write event|Could not construct reference)/;
/** A streaming list was rejected, and the informer falls back to an ordinary list. */
const WATCH_LIST_FALLBACK_PATTERN = /^The watchlist request ended|falling back to the standard LIST/;
/**
 * Matches the apiserver's own messages about calls that it made or requests that it served, which do not name the
 * client.
 */
const APISERVER_MESSAGE_PATTERN =
  /^(?:Failed calling webhook, failing |rejected by webhook |cacher \()|^[A-Z]+ \/api\S+: \(/;
const UNKNOWN_CLIENT = { userAgent: null, ip: null };

/** Matches the keywords that start an API error. */
const ERROR_KEYWORD_PATTERN =
  /already exists|cannot |has been modified|failed with \d|is invalid|forbidden|denied |calling |many requests|create typed|conversion webhook|Unauthorized|server (?:could not f|has asked|is currently|\()|matches for kind|evict pod|too large|support dry|authenticate the/;

/** Classifies any line that contains a Kubernetes API error. */
export const apiFailureClassifier: LogClassifier = {
  keywordPattern: new RegExp(
    `${ERROR_KEYWORD_PATTERN.source}|Failure|Forbidden|Conflict|invalid status code|(?:resp=|\\()?4(?:0[139]|2[29])\\b`,
  ),
  isSlow: true,
  classify(payload, level) {
    if (payload.message === 'HTTP') return parseRequestLogEntry(payload.fields);
    const text = formatFullMessage(payload);
    if (UNDELIVERED_EVENT_PATTERN.test(text)) return parseUndeliveredEvent(payload, text);
    if (text.startsWith('Unable to authenticate the request')) return parseAuthenticationFailure(text);
    const parsed = WATCH_LIST_FALLBACK_PATTERN.test(text) ? null : parseApiError(text);
    if (parsed === null) return null;
    const { error, object } = parsed;
    if (object?.name && object.namespace === null) object.namespace = inferNamespace(object.name, payload.fields, text);
    // The apiserver follows its "failing open" line with the bare error, which reads as if it had failed closed.
    const isBareWebhookError = text.startsWith('failed calling') && payload.caller.includes('dispatcher.go');
    if (error.reason === 'WebhookFailed' && isBareWebhookError)
      return { ...createServerSideFailure({ ...error, failsOpen: true }), echo: true };
    if (APISERVER_MESSAGE_PATTERN.test(text)) return createServerSideFailure(error, object);
    const echo = isQuotedError(payload, level);
    return { kind: 'api-failure', error, object, endedReconcile: !echo && RECONCILE_ERROR_PATTERN.test(text), echo };
  },
};

function createServerSideFailure(
  error: ApiError,
  object: ObjectMention | null = null,
  servedTo: NonNullable<ApiFailure['servedTo']> = UNKNOWN_CLIENT,
): ApiFailure {
  return { kind: 'api-failure', error, object, endedReconcile: false, echo: false, servedTo };
}

/** Parses the apiserver's request log: `"HTTP" verb="PUT" URI="/api/…" userAgent="…" srcIP="…" resp=409`. */
function parseRequestLogEntry(fields: Fields): ApiFailure | null {
  const uri = getStringField(fields, 'URI') ?? '';
  const code = Number(fields.get('resp'));
  const parsed = uri.includes('sendInitialEvents')
    ? null
    : parseApiError(`${getStringField(fields, 'verb')} ${uri} resp=${code}`);
  if (parsed === null) return null;
  const [flowSchema, priorityLevel] = [getStringField(fields, 'apf_fs'), getStringField(fields, 'apf_pl')];
  const { error, object } = parsed;
  if (error.reason === 'TooManyRequests' && flowSchema && priorityLevel)
    Object.assign(error, { flowSchema, priorityLevel });
  const ip = getStringField(fields, 'srcIP')?.replace(/:\d+$|[[\]]/g, '') ?? null;
  return createServerSideFailure(error, object, { userAgent: getStringField(fields, 'userAgent'), ip });
}

/** The credentials were not evaluated, or the line is about an expired certificate. */
const INCONCLUSIVE_AUTHENTICATION_PATTERN = /context (?:canceled|deadline)|tokenreviews|certificate has expired/;

function parseAuthenticationFailure(text: string): ApiFailure | null {
  const why = /: \[?(.{1,300}?)\]?$/.exec(text)?.[1];
  if (why === undefined || INCONCLUSIVE_AUTHENTICATION_PATTERN.test(text)) return null;
  const [, type, name = null] = /\b(serviceaccounts|pods|secrets) "([^"]*)" not found/.exec(why) ?? [];
  return createServerSideFailure({
    reason: 'Unauthorized',
    why,
    ...(type && { missing: { type, group: '', namespace: null, name } }),
  });
}

/** An exception prints its error below the log line that introduces it, whatever that line's level. */
const EXCEPTION_PATTERN = /\n\S*(?:Exception|Error)\b/;

function isQuotedError({ message, error }: Payload, level: LogLevel): boolean {
  const [firstLine = ''] = message.split('\n', 1);
  const errorStart = firstLine.search(ERROR_KEYWORD_PATTERN);
  // Test only the text before the error; the rest is the error's own detail, such as the rejected value.
  if (isStatusQuote(errorStart === -1 ? firstLine : firstLine.slice(0, errorStart))) return true;
  // In an entry below error level, an error after the first line is part of a dump or a diff.
  const isAfterFirstLine =
    firstLine.length < message.length && !EXCEPTION_PATTERN.test(message) && parseApiError(firstLine) === null;
  return level !== 'error' && error === null && isAfterFirstLine;
}

/** An error in the dumped Event's message is only quoted, but a rejected write of the Event itself is a new failure. */
function parseUndeliveredEvent({ error }: Payload, text: string): ApiFailure | null {
  const rejection = parseApiError(error ?? text.slice(text.lastIndexOf("': '") + 1));
  const isEventWriteFailure = rejection?.object?.type === 'events';
  const parsed = isEventWriteFailure ? rejection : parseApiError(text);
  return parsed && { kind: 'api-failure', ...parsed, endedReconcile: false, echo: !isEventWriteFailure };
}

const NAMESPACE_PATTERN = '[a-z\\d-]{1,63}';
const NAME_PATTERN = '[\\w.:-]{0,252}\\w';
const OBJECT_KEY_PATTERN = new RegExp(`^(${NAMESPACE_PATTERN})/(${NAME_PATTERN})$`);
/** Matches `namespace/name` in a URL or as a work queue key. Elsewhere `a/b` is just as often a type and a name. */
const EMBEDDED_KEY_PATTERN = new RegExp(
  `/namespaces/(${NAMESPACE_PATTERN})/[a-z]+/(${NAME_PATTERN})|[Ss]ync(?:ing)?(?:\\(\\w{1,40}/| (?:[\\w{"]{1,40} ){0,2}"?)(${NAMESPACE_PATTERN})/(${NAME_PATTERN})`,
  'g',
);

const FAILED_KEY_PATTERN = new RegExp(`^(${NAMESPACE_PATTERN})/(${NAME_PATTERN}) failed with : `);

/** OLM creates what an InstallPlan lists in the plan's own namespace. */
const INSTALL_PLAN_STEP_PATTERN = new RegExp(
  `^sync \\{"\\w+" "(${NAMESPACE_PATTERN})/install-\\w+"\\} failed: error (?:creat|updat)ing `,
);

/**
 * Returns the namespace that the entry gives for an object called `name`, or for its owner. A reconcile request for
 * another name is ignored.
 */
function inferNamespace(name: string, fields: Fields, text: string): string | null {
  return findNamespaceInFields(name, fields) ?? findNamespaceInText(name, text);
}

function findNamespaceInFields(name: string, fields: Fields): string | null {
  for (const [key, value] of fields) {
    const reference = asObject(value);
    if (reference.name === name && asString(reference.namespace)) return asString(reference.namespace);
    if (typeof value !== 'string') continue;
    const [, namespace = null, keyName] = OBJECT_KEY_PATTERN.exec(value) ?? [];
    if (keyName === name) return namespace;
    // `name` goes with `namespace`, and `Request.Name` with `Request.Namespace`.
    const siblingNamespace =
      value === name && key !== 'controller' ? getStringField(fields, `${key}space`, 'namespace') : null;
    if (siblingNamespace !== null && !/namespace$/i.test(key)) return siblingNamespace;
  }
  return null;
}

function findNamespaceInText(name: string, text: string): string | null {
  for (const [, urlNamespace, urlName, keyNamespace, keyName] of text.matchAll(EMBEDDED_KEY_PATTERN)) {
    // A workload's pods are named after it.
    if (urlName === name || (keyName && `${name}-`.startsWith(`${keyName}-`)))
      return urlNamespace ?? keyNamespace ?? null;
  }
  const [, failedNamespace = null, failedName] = FAILED_KEY_PATTERN.exec(text) ?? [];
  if (failedName === name) return failedNamespace;
  return INSTALL_PLAN_STEP_PATTERN.exec(text)?.[1] ?? null;
}
