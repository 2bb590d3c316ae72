/** The value types that options share. */
import { type Micros, parseGoDuration } from '../util/time.ts';
import type { ValueType } from './option-table.ts';
import { type PartialTimestamp, parsePartialTimestamp } from './time-argument.ts';

export type OneOrMore<Item> = Item | readonly Item[];

/** A flag that takes no value. */
export const BOOLEAN: ValueType<boolean, boolean> = {
  expected: 'true or false',
  accepts: (value) => typeof value === 'boolean',
};

export const STRING: ValueType<string, string> = { expected: 'a string', parse: (text) => text };

/** For a repeatable flag whose values may contain commas. */
export const STRINGS: ValueType<string[], OneOrMore<string>> = {
  expected: 'a string or a list of strings',
  parse: (text) => [text],
};

export const TIMESTAMP: ValueType<PartialTimestamp, string | Date> = {
  expected: 'a time, such as 2025-03-04T09:30:00Z, 09:30:00.040 or 1741080600',
  parse: parsePartialTimestamp,
};

export const DURATION: ValueType<Micros, string> = {
  expected: 'a duration with its unit, such as 500ms, 30s, 1h30m or 2d',
  // Go durations have no day unit, but kubectl prints ages in days.
  parse: (text) => parseGoDuration(text.replace(/^(\d{1,5})d/, (_, days: string) => `${Number(days) * 24}h`)),
};

/** As in Kubernetes, `M` and `MB` are powers of 1000, and `Mi` and `MiB` are powers of 1024. */
export const BYTE_SIZE: ValueType<number, number> = {
  expected: 'a size, such as 128MiB or 1GiB',
  parse(text) {
    const [, amount, prefix, binary] = /^(\d+(?:\.\d+)?) ?(?:([kmgt])(i)?)?b?$/i.exec(text) ?? [];
    const power = prefix === undefined ? 0 : 'kmgt'.indexOf(prefix.toLowerCase()) + 1;
    const bytes = Math.floor(Number(amount) * (binary === undefined ? 1000 : 1024) ** power);
    return bytes >= 1 && Number.isSafeInteger(bytes) ? bytes : null;
  },
};

export function createIntegerType(example: number, min = 1, max = Number.MAX_SAFE_INTEGER): ValueType<number, number> {
  return {
    expected: `a whole number ${max === Number.MAX_SAFE_INTEGER ? `of ${min} or more` : `from ${min} to ${max}`}, such as ${example}`,
    parse: (text) => (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max ? Number(text) : null),
  };
}

export function createChoiceType<const Choice extends string>(choices: readonly Choice[]): ValueType<Choice, Choice> {
  const parse = (text: string) => choices.find((choice) => choice === text) ?? null;
  return { expected: `one of ${choices.join(', ')}`, choices, parse };
}

/** For a repeatable flag that takes comma-separated values. `parseItem` returns null for an invalid one. */
export function createListType<Item, Input = string>(
  expected: string,
  parseItem: (text: string) => Item | null,
): ValueType<Item[], OneOrMore<Input>> {
  const parse = (text: string) => {
    const items = text.split(',').flatMap((item) => (item.trim() === '' ? [] : [parseItem(item.trim())]));
    return items.length > 0 && items.every((item) => item !== null) ? items : null;
  };
  return { expected, parse };
}

/** A list of values from `choices`, ignoring case and dashes. */
export function createChoiceListType<Choice extends string>(
  choices: readonly Choice[],
): ValueType<Choice[], OneOrMore<Choice>> {
  const findChoice = (text: string) =>
    choices.find((choice) => choice.toLowerCase() === text.toLowerCase().replace(/\b-/g, '')) ?? null;
  return { ...createListType<Choice, Choice>(`any of ${choices.join(', ')}`, findChoice), choices };
}
