/** Parsers for the human-readable values in kubectl's tables and `describe` output. */
import { asObject, type JsonObject } from '../../util/json.ts';
import { DAY, HOUR, MINUTE, SECOND } from '../../util/time.ts';
import { Age } from '../objects/fields.ts';

/** A table row, keyed by uppercase column name. */
export type Cells = Partial<Record<string, string>>;

export const AGE_PATTERN = String.raw`(?:(?:\d{1,5}[ydhms]){1,4}|<unknown>|<invalid>)`;
/** `41s (x38 over 3h2m)` */
export const OCCURRENCES_PATTERN = String.raw`${AGE_PATTERN}(?: \(x\d+ over ${AGE_PATTERN}\))?`;

const EXACT_AGE_PATTERN = new RegExp(`^${AGE_PATTERN}$`);
const MICROS_BY_UNIT: Record<string, number> = { y: 365 * DAY, d: DAY, h: HOUR, m: MINUTE, s: SECOND };

export function isAge(text = ''): boolean {
  return EXACT_AGE_PATTERN.test(text);
}

export function isConditionStatus(text = ''): boolean {
  return /^(?:True|False|Unknown)$/.test(text);
}

/** Returns null for `<unknown>` and for text that is not an age. */
export function parseAge(text = ''): Age | null {
  if (!isAge(text) || text.startsWith('<')) return null;
  const durations = Array.from(
    text.matchAll(/(\d+)(\D)/g),
    ([, amount, unit = '']) => Number(amount) * (MICROS_BY_UNIT[unit] ?? 0),
  );
  return new Age(durations.reduce((sum, duration) => sum + duration));
}

/** Converts `Tue, 06 May 2025 12:11:58 +0200` to RFC 3339. Returns any other text unchanged. */
export function normalizeDate(text: string | undefined): string | undefined {
  if (text === undefined || !/^\w{3}, \d\d \w{3} \d{4} [\d:]{8} [+-]\d{4}$/.test(text)) return text;
  const time = Date.parse(text);
  // `Date.parse` reads the year of Go's zero time as 2001.
  return time > 0 && !text.includes(' 0001 ') ? new Date(time).toISOString() : undefined;
}

/** Returns undefined if `text` is empty or a placeholder such as `<none>`. */
export function omitPlaceholder(text: string | undefined): string | undefined {
  return text === '' || /^<(?:none|unset|unknown|nil)>$/.test(text ?? '') ? undefined : text;
}

export function createCondition(
  type: string,
  status: string | boolean | undefined,
  extraFields: JsonObject = {},
): JsonObject {
  return {
    type,
    status: omitPlaceholder(String(status ?? '').replace(/^[tf]/, (letter) => letter.toUpperCase())),
    ...extraFields,
  };
}

/** Returns the component in `kubelet, node-1`, or in old versions `{kubelet node-1}`. */
export function parseReporter({ FROM, SOURCE }: Cells): string {
  return /[^\s{},]+/.exec(FROM ?? SOURCE ?? '')?.[0] ?? '';
}

const OCCURRENCES_CAPTURE_PATTERN = new RegExp(String.raw`^(${AGE_PATTERN})(?: \(x(\d+) over (${AGE_PATTERN})\))?$`);

/**
 * Converts a row of `get events`, `kubectl events` or `describe` to an Event. Returns null if it is not an Event row.
 */
export function parseEventRow(cells: Cells, involvedObject: JsonObject): JsonObject | null {
  const { TYPE: type, REASON: reason, MESSAGE: message = '' } = cells;
  const lastSeenCell = cells['LAST SEEN'] ?? cells.LASTSEEN ?? cells.AGE ?? '';
  const [, lastAge, repeatCount, firstAge] = OCCURRENCES_CAPTURE_PATTERN.exec(lastSeenCell) ?? [];
  if (lastAge === undefined || (type !== 'Normal' && type !== 'Warning') || !reason) return null;
  const { kind, name, namespace } = asObject(involvedObject);
  // Only a wide table shows the Event's name. The synthetic name still distinguishes a duplicate from a different
  // Event.
  const eventName =
    ('OBJECT' in cells ? cells.NAME : undefined) ?? [kind, name, reason, lastSeenCell, message].join(' ');
  return {
    apiVersion: 'v1',
    kind: 'Event',
    metadata: { name: eventName, namespace },
    involvedObject,
    type,
    reason,
    message,
    source: { component: parseReporter(cells) },
    firstTimestamp: parseAge(firstAge ?? cells['FIRST SEEN'] ?? cells.FIRSTSEEN),
    lastTimestamp: parseAge(lastAge) ?? new Age(0),
    count: Number(repeatCount ?? cells.COUNT ?? 1),
  };
}

export const isCount = (cell = '') => /^\d+$/.test(cell);

/** Returns a port number, or `text` if it is a port name. */
export function parsePort(text: string | undefined): number | string | undefined {
  return isCount(text) ? Number(text) : text;
}

/** Parses `key=value` items, and ignores others such as `<none>`. */
export function parseLabels(items: readonly string[]): Record<string, string> {
  const pairs = items.map((item) => item.split(/=(.*)/)).filter((parts) => parts.length > 1);
  return Object.fromEntries(pairs.map(([key = '', value = '']) => [key, value]));
}

const ACCESS_MODES = new Map([
  ['RWO', 'ReadWriteOnce'],
  ['ROX', 'ReadOnlyMany'],
  ['RWX', 'ReadWriteMany'],
  ['RWOP', 'ReadWriteOncePod'],
]);

export function parseAccessModes(text: string | undefined): string[] | undefined {
  return omitPlaceholder(text)
    ?.split(',')
    .map((mode) => ACCESS_MODES.get(mode) ?? mode);
}

/** Parses `namespace/name`. Returns null for a volume without a claim. */
export function parseClaimReference(text: string | undefined): JsonObject | null | undefined {
  if (text === undefined) return undefined;
  const [namespace, name] = text.split('/');
  return name === undefined ? null : { namespace, name };
}
