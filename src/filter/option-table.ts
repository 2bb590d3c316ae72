/** Declares options once, for the command line, the library, shell completion and user-defined checks. */
import { inspect } from 'node:util';
import { InquestError } from '../util/errors.ts';
import { formatSuggestion } from '../util/suggest.ts';

/** `Value` is the parsed value, and `Input` is what a caller of the library passes. */
export interface ValueType<Value = unknown, Input = unknown> {
  /** Describes a valid value, for error messages. */
  expected: string;
  /** Returns null if `text` is invalid. A list type returns an array, and the arrays of a repeated flag are joined. */
  parse?: (text: string) => Value | null;
  /** Validates a value from the library or a check, in place of `parse`. */
  accepts?: (value: unknown) => boolean;
  /** Listed in the help and offered by completion. `parse` may accept more. */
  choices?: readonly string[];
  completion?: 'files' | 'directories' | 'rules';
  /** Never set; it carries the type parameters. */
  types?: { value: Value; input: Input };
}

interface OptionSettings {
  default?: unknown;
  isRequired?: true;
  /** Keys of the options that cannot be combined with this one. */
  conflicts?: readonly string[];
  /** The description of a `--no-` flag, which sets the value to false. */
  negation?: string;
  isCliOnly?: true;
}

export interface Option<Value = unknown, Input = unknown> extends ValueType<Value, Input>, OptionSettings {
  /** In commander's syntax, such as `-n, --namespace <names>`. Absent for an option that only the library takes. */
  flags?: string;
  description?: string;
  /** The heading under which the help lists the option. */
  group?: string;
}

/** In help order. Each key is the option's name in the library. */
export type OptionTable = Readonly<Record<string, Option>>;

type KeysWith<Table, Setting> = { [Key in keyof Table]: Table[Key] extends Setting ? Key : never }[keyof Table];
type RequiredOnly<Fields, Keys extends keyof Fields> = Partial<Fields> & Pick<Fields, Keys>;
type Project<Table extends OptionTable, Side extends 'value' | 'input'> = {
  -readonly [Key in keyof Table]: NonNullable<Table[Key]['types']>[Side];
};

export type OptionValues<Table extends OptionTable> = RequiredOnly<
  Project<Table, 'value'>,
  KeysWith<Table, { default: unknown } | { isRequired: true }>
>;

export type OptionInputs<Table extends OptionTable> = {
  [Key in Exclude<keyof Table, KeysWith<Table, { isCliOnly: true }>>]?: Project<Table, 'input'>[Key] | undefined;
} & Pick<Project<Table, 'input'>, KeysWith<Table, { isRequired: true }>>;

export function defineOption<Value, Input, const Settings extends OptionSettings = { isCliOnly?: never }>(
  flags: string,
  description: string,
  type: ValueType<Value, Input>,
  settings?: Settings,
): Option<Value, Input> & NoInfer<Settings>;
export function defineOption(flags: string, description: string, type: ValueType, settings?: OptionSettings): Option {
  return { flags, description, ...type, ...settings };
}

export function groupOptions<Table extends OptionTable>(group: string, table: Table): Table;
export function groupOptions(group: string, table: OptionTable): OptionTable {
  return Object.fromEntries(Object.entries(table).map(([key, option]) => [key, { ...option, group }]));
}

export const toKebabCase = (key: string) => key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);

/** Returns the value of an option that was given again: lists are joined, and otherwise the last value wins. */
export function mergeValues(previous: unknown, value: unknown): unknown {
  return Array.isArray(previous) && Array.isArray(value) ? previous.concat(value) : value;
}

/** Identifies the invalid option by `key`, so that the caller can report its line in a file. */
export class OptionError extends InquestError {
  readonly key: string;
  /** The part of the message after the key. */
  readonly detail: string;

  constructor(key: string, detail: string) {
    super(`the option ${key} ${detail}`);
    this.key = key;
    this.detail = detail;
  }
}

/** Parses options from the library or a check. Keys are in camel or kebab case, and an array repeats an option. */
export function parseOptions<Table extends OptionTable>(table: Table, inputs: object): OptionValues<Table>;
export function parseOptions(table: OptionTable, inputs: object): object {
  const options = Object.entries(table).filter(([, option]) => !option.isCliOnly);
  const values: Record<string, unknown> = {};
  for (const [name, input] of Object.entries(inputs)) {
    if (input === undefined) continue;
    const [key, option] = options.find(([candidate]) => [candidate, toKebabCase(candidate)].includes(name)) ?? [];
    if (key === undefined || option === undefined) {
      const names = options.map(([candidate]) => (/[A-Z]/.test(name) ? candidate : toKebabCase(candidate)));
      const hint = formatSuggestion(name, names) ?? `expected any of ${names.join(', ')}`;
      throw new OptionError(name, `is unknown: ${hint}`);
    }
    for (const item of option.accepts ? [input] : [input ?? []].flat())
      values[key] = mergeValues(values[key], parseValue(name, option, item));
  }
  const isSet = (key: string) => values[key] !== undefined && values[key] !== false;
  for (const [key, option] of Object.entries(table)) {
    const conflictingKey = isSet(key) ? option.conflicts?.find(isSet) : undefined;
    if (conflictingKey !== undefined) throw new OptionError(key, `cannot be used with the option ${conflictingKey}`);
    if (option.isRequired && !isSet(key)) throw new OptionError(key, `is required: expected ${option.expected}`);
    values[key] ??= option.default;
  }
  return values;
}

function formatValue(value: unknown): string {
  return typeof value === 'string' ? JSON.stringify(value) : inspect(value, { depth: 0, breakLength: Infinity });
}

function parseValue(name: string, { accepts, parse, expected }: ValueType, input: unknown): unknown {
  if (accepts?.(input)) return input;
  const text = input instanceof Date ? input.toJSON() : input;
  const isText = typeof text === 'string' || typeof text === 'number';
  const value = isText && !accepts ? (parse?.(String(text)) ?? null) : null;
  if (value === null) throw new OptionError(name, `must be ${expected}; received ${formatValue(input)}`);
  return value;
}
