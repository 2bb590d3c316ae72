/** Reads the output of `systemctl status`. */
import { createEmptySnapshot, type UnitStatus } from '../kubernetes/snapshot.ts';
import { detachString } from '../util/json.ts';
import { DAY, HOUR, MILLISECOND, MINUTE, type Micros, SECOND, UNDATED } from '../util/time.ts';
import type { ParseContext } from './context.ts';

const HEADER_PATTERN = /^\s*(?:[●○×↻*x] )?([\w@:.\\-]+\.service)(?: - .*)?$/;
const ACTIVE_PATTERN = /^\s*Active: (\w+)(?: \(([\w-]+)\))?(?:[^;]* (\S+); (.*) ago)?/;
const EXIT_PATTERN = /^\s*Main PID: \d+ \(code=(\w+), (?:status|signal)=([^)]+)\)/;
const JOURNAL_PATTERN = /^\s*\S+ +\d\d? \d\d:\d\d:\d\d (\S+) [^\s:]+: (.*)/;
const MAX_JOURNAL_LINE_COUNT = 50;
const MICROS_BY_UNIT: Partial<Record<string, Micros>> = {
  year: 365.25 * DAY,
  month: 30.4375 * DAY,
  week: 7 * DAY,
  day: DAY,
  h: HOUR,
  min: MINUTE,
  ms: MILLISECOND,
  s: SECOND,
};

/** Parses `1 day 3h` or `2min 4s`. */
function parseDuration(text: string): Micros {
  return text
    .matchAll(/(\d+) ?(year|month|week|day|h|min|ms|s)/g)
    .reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (MICROS_BY_UNIT[unit] ?? 0), 0);
}

/** Parses `UTC`, `+08` or `-0330`. Returns null for an abbreviation such as `CST`, which several zones share. */
function parseZoneOffset(zone = ''): Micros | null {
  if (zone === 'UTC' || zone === 'GMT') return 0;
  const [, sign, hours, minutes = 0] = /^([+-])(\d\d)(\d\d)?$/.exec(zone) ?? [];
  return sign === undefined ? null : (sign === '-' ? -1 : 1) * (Number(hours) * HOUR + Number(minutes) * MINUTE);
}

export class UnitStatusReader {
  readonly #context: ParseContext;
  #unit: UnitStatus | null = null;
  #activeLine = 0;

  constructor(context: ParseContext) {
    this.#context = context;
  }

  get isOpen(): boolean {
    return this.#unit !== null;
  }

  /** Returns true if the line is consumed and no other reader needs it. */
  readLine(text: string, line: number): boolean {
    const name = text.includes('.service') ? HEADER_PATTERN.exec(text)?.[1] : undefined;
    if (name !== undefined) {
      this.end();
      this.#unit = {
        name,
        node: null,
        activeState: '',
        subState: null,
        since: null,
        utcOffset: null,
        exit: null,
        journal: [],
      };
      return true;
    }
    const unit = this.#unit;
    if (unit === null) return false;
    const [, node, message] = JOURNAL_PATTERN.exec(text) ?? [];
    if (node !== undefined && message !== undefined && unit.activeState !== '') {
      unit.node ??= node;
      if (unit.journal.push({ line, message: detachString(message) }) > MAX_JOURNAL_LINE_COUNT) unit.journal.shift();
      return false;
    }
    if (/^\s*Loaded: /.test(text))
      unit.isEnabled = !/Loaded: (?:masked|not-found)|\.service; (?:disabled|masked)/.test(text);
    const [, activeState, subState = null, zone, age] = ACTIVE_PATTERN.exec(text) ?? [];
    const [, code, status] = EXIT_PATTERN.exec(text) ?? [];
    if (activeState !== undefined) {
      Object.assign(unit, { activeState, subState, since: age === undefined ? null : UNDATED - parseDuration(age) });
      this.#activeLine = line;
      unit.utcOffset = parseZoneOffset(zone);
    } else if (code !== undefined && status !== undefined) unit.exit = { code, status };
    else if (!/^(?: {2}|\s*(?:[A-Z][\w -]{1,12}: |[├└]))/.test(text) || unit.journal.length > 0) {
      // The further lines of a journal message are indented.
      if (!text.startsWith(' '.repeat(16))) this.end();
      return this.isOpen;
    }
    return /^\s*(?:(?:Loaded|Active|Docs|Process|Main PID|Tasks|Memory|CPU|CGroup|Drop-In): |[│├└])/.test(text);
  }

  end(): void {
    const unit = this.#unit;
    this.#unit = null;
    if (unit === null || unit.activeState === '') return;
    const { source, sink, options } = this.#context;
    this.#context.hasObjects = true;
    if (!options.objects) return;
    const object = { group: 'systemd', resource: 'units', namespace: '', name: unit.name };
    const snapshot = createEmptySnapshot({ source, line: this.#activeLine, object, kind: 'Unit' });
    sink.emit({ type: 'snapshot', value: { ...snapshot, form: 'partial', unit } });
  }
}
