import { type JsonObject, tryParseJson } from '../../../util/json.ts';
import { toIso } from '../../../util/time.ts';
import type { Line } from '../../line.ts';
import { findQuotedStringEnd } from '../../logs/formats/key-values.ts';

/** The timestamp is optional: it resembles the kubelet's line prefix, so it may already have been stripped. */
const LEGACY_PREFIX_PATTERN = /^(?:(\d{4}-\S{15,30}) )?AUDIT: id="/;
const PLACEHOLDER_VALUES = new Set(['<none>', '<self>', '<lookup>', '<unknown>', '<deferred>']);

export function isLegacyEventLine(text: string): boolean {
  return LEGACY_PREFIX_PATTERN.test(text);
}

/** Parses a line of `--audit-log-format=legacy`. Returns null if a required field is missing. */
export function parseLegacyEvent({ text, timestamp }: Line): JsonObject | null {
  const fields = parseFields(text);
  const getField = (key: string) => (PLACEHOLDER_VALUES.has(fields.get(key) ?? '') ? undefined : fields.get(key));
  const time = LEGACY_PREFIX_PATTERN.exec(text)?.[1] ?? (timestamp === null ? undefined : toIso(timestamp.time));
  if (time === undefined || !['method', 'uri', 'response'].every((key) => fields.has(key))) return null;
  const [ip, impersonated, response] = [getField('ip'), getField('as'), getField('response')];
  return {
    kind: 'Event',
    apiVersion: 'audit.k8s.io/v1',
    level: 'Metadata',
    auditID: getField('id'),
    stage: getField('stage'),
    requestURI: getField('uri'),
    verb: getField('method'),
    user: { username: getField('user'), groups: parseNameList(getField('groups')) },
    impersonatedUser:
      impersonated === undefined ? undefined : { username: impersonated, groups: parseNameList(getField('asgroups')) },
    sourceIPs: ip === undefined ? undefined : [ip],
    userAgent: getField('user-agent'),
    responseStatus: response === undefined ? undefined : { code: Number(response) },
    requestReceivedTimestamp: time,
  };
}

function parseFields(text: string): Map<string, string> {
  const fields = new Map<string, string>();
  let start = text.indexOf('id="');
  for (let valueStart = text.indexOf('="', start); valueStart !== -1; valueStart = text.indexOf('="', start)) {
    const end = findQuotedStringEnd(text, valueStart + 1);
    if (end === -1) break;
    const quoted = text.slice(valueStart + 1, end);
    const value = tryParseJson(quoted);
    // Go has escapes that JSON lacks. A value with such an escape is kept verbatim.
    fields.set(text.slice(start, valueStart).trim(), typeof value === 'string' ? value : quoted.slice(1, -1));
    start = end;
  }
  return fields;
}

/** Parses a list such as `"a","b"`. */
function parseNameList(list: string | undefined): unknown {
  return list === undefined ? undefined : tryParseJson(`[${list}]`);
}
