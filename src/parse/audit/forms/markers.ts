import { isObject, type JsonObject } from '../../../util/json.ts';

/** Fast heuristics that detect audit events in unparsed or unparsable text. */

/** Matches a quote after up to 15 backslashes (JSON nested in JSON strings), or a doubled quote (CSV). */
const QUOTE_PATTERN = String.raw`\\{0,15}""?`;
const createFieldPattern = (key: string, value: string) => `"(?:${key})${QUOTE_PATTERN} ?: ?${QUOTE_PATTERN}${value}`;

export const AUDIT_JSON_PATTERN = new RegExp(
  [
    createFieldPattern('auditID|AuditId|requestReceivedTimestamp|stageTimestamp', ''),
    // Matches a line that was truncated early. A Policy and a core Event have almost the same prefix.
    createFieldPattern(
      'kind',
      `Event(?:List)?${QUOTE_PATTERN}, ?${QUOTE_PATTERN}apiVersion${QUOTE_PATTERN} ?: ?${QUOTE_PATTERN}audit`,
    ),
    createFieldPattern('serviceName', String.raw`k8s\.io`),
  ].join('|'),
);
const EVENT_FIELD_PATTERN = new RegExp(
  createFieldPattern('kind|[Ss]tage|stageTimestamp|requestReceivedTimestamp|requestURI|serviceName', ''),
);
const EVENT_PREFIX = '{"kind":"Event","apiVersion":"audit';
const AUDIT_YAML_PATTERN = /^[ -]*(?:auditID: +\S|protoPayload:|logName: projects\/)/m;
const YAML_LINE_PATTERN = /^(?:$|[\s#]|-(?: |$)|---|\.\.\.|[\w"'@$./-]+:(?: |$))/;

export function hasAuditMarker(text: string): boolean {
  return text.includes('"') && AUDIT_JSON_PATTERN.test(text);
}

/**
 * For text that produced no event. An `auditID` alone is not enough, since log entries also refer to requests by it.
 */
export function containsCorruptAuditEvent(text: string): boolean {
  if (text.startsWith('{"') && EVENT_PREFIX.startsWith(text)) return true;
  return hasAuditMarker(text) && EVENT_FIELD_PATTERN.test(text);
}

export function containsAuditYaml(text: string): boolean {
  return AUDIT_YAML_PATTERN.test(text);
}

/** True if `line` is valid in a top-level YAML mapping or list. */
export function isYamlLine(line: string): boolean {
  return YAML_LINE_PATTERN.test(line);
}

/**
 * Tests the fields instead of `kind`, which is absent from the items of an EventList and is the same for a core Event.
 */
export function isAuditEvent(value: unknown): value is JsonObject {
  return isObject(value) && typeof value.auditID === 'string' && typeof value.verb === 'string';
}
