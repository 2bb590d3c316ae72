/** Runs a command as a library function, which returns the command's JSON and prints nothing. */
import { type OptionInputs, type OptionTable, parseOptions } from '../filter/option-table.ts';
import { createPrivacy } from '../privacy/privacy.ts';
import type { Caveats } from '../query/results.ts';
import { UTC } from '../report/time-formatter.ts';
import { InquestError } from '../util/errors.ts';
import { isObject } from '../util/json.ts';
import { parseTimeZone } from '../util/time-zone.ts';
import { type Command, type Context, executeCommand } from './command.ts';
import { READING_OPTIONS, type ReadingOptions } from './options.ts';

type Loader<Options extends OptionTable, Arguments extends OptionTable, Result, Json> = () => Promise<{
  command: Command<Options, Arguments, Result, Json>;
}>;

/** Reports and `sources` list their own problems and notes. */
type WithCaveats<Json> = Json extends { schemaVersion: unknown } | { problems: unknown } ? Json : Json & Caveats;

/** The result of a command with `--summary`. */
type Summary = { patterns: number };

type LibraryParameters<Arguments, Options> = [
  ...(keyof Arguments extends never ? [] : [argument: string]),
  inputs: readonly string[],
  ...({} extends Options ? [options?: Options & ReadingOptions] : [options: Options & ReadingOptions]),
];

/** Expands `Fields`, so that the published declarations do not contain the option tables. */
type Expand<Fields> = Fields extends unknown ? { [Key in keyof Fields]: Fields[Key] } : never;

/** Returns a function that takes the command's argument, if it has one, then the inputs and the options. */
export function createLibraryFunction<Options extends OptionTable, Arguments extends OptionTable, Result, Json>(
  load: Loader<Options, Arguments, Result, Json>,
): (
  ...args: LibraryParameters<Arguments, Expand<OptionInputs<Options>>>
) => Promise<WithCaveats<Exclude<Json, Summary>>>;
export function createLibraryFunction<Options extends OptionTable, Arguments extends OptionTable, Result, Json>(
  load: Loader<Options, Arguments, Result, Json>,
  cliOptions: { summary: true },
): (...args: LibraryParameters<Arguments, Expand<OptionInputs<Options>>>) => Promise<Extract<Json, Summary> & Caveats>;
export function createLibraryFunction(load: () => Promise<{ command: Command }>, cliOptions = {}) {
  return async (...args: unknown[]) => {
    const argumentCount = Object.keys((await load()).command.arguments ?? {}).length;
    const [inputs, options = {}] = args.slice(argumentCount);
    return callCommand(load, { args: args.slice(0, argumentCount), inputs, options, cliOptions });
  };
}

interface Call {
  args?: readonly unknown[];
  inputs: unknown;
  options: unknown;
  /** Values of options that only the command line takes. */
  cliOptions?: object;
}

/** Validates every parameter at run time, for untyped callers. */
export function callCommand<Options extends OptionTable, Arguments extends OptionTable, Result, Json>(
  load: Loader<Options, Arguments, Result, Json>,
  call: Call,
): Promise<WithCaveats<Json>>;
export async function callCommand(load: () => Promise<{ command: Command }>, call: Call): Promise<unknown> {
  const { command } = await load();
  const { args = [], inputs, options, cliOptions } = call;
  if (!isObject(options)) throw new InquestError('the options must be an object');
  const argumentInputs = Object.keys(command.arguments ?? {}).map((key, index) => [key, args[index]] as const);
  const values = {
    ...parseOptions({ ...command.options, ...READING_OPTIONS }, options),
    ...parseOptions(command.arguments ?? {}, Object.fromEntries(argumentInputs)),
    ...cliOptions,
  };
  const allowsNoInputs = command.inputs === 'none' || command.allowsNoInputs?.(values);
  if (!isPathList(inputs) || (inputs.length === 0 && !allowsNoInputs))
    throw new InquestError('the inputs must be a list of one or more paths');
  const { redact, ...readOptions } = pickReadingOptions(values);
  readOptions.signal?.throwIfAborted();
  if (readOptions.logZone !== undefined) await parseTimeZone(readOptions.logZone);
  const privacy = await createPrivacy(inputs, redact);
  const caveats: Caveats = { problems: [], notes: [] };
  const ignore = () => {};
  const context: Context = {
    inputs,
    readOptions: { ...readOptions, observer: privacy.observer },
    privacy,
    clock: UTC,
    zone: null,
    reportProblems(problems) {
      caveats.problems = caveats.problems.concat(problems);
    },
    reportNoMatch: (_pluralNoun, _scope, hints = []) => caveats.notes.push(...hints),
    note: (...messages) => caveats.notes.push(...messages),
    noteAfterOutput: ignore,
    warn: ignore,
    failOnFindings: ignore,
    reportError(message) {
      throw new InquestError(message);
    },
  };
  const result = await executeCommand(command, context, values);
  readOptions.signal?.throwIfAborted();
  const json = command.toJson ? command.toJson(result, privacy) : result;
  if (!isObject(json) || 'schemaVersion' in json || 'problems' in json) return json;
  return { ...json, ...privacy.maskSecrets(caveats) };
}

function isPathList(value: unknown): value is string[] {
  return Array.isArray(value) && value.every((item) => typeof item === 'string');
}

function pickReadingOptions(values: object): ReadingOptions {
  const entries = Object.entries(values).filter(([key, value]) => key in READING_OPTIONS && value !== undefined);
  return Object.fromEntries(entries);
}
