/** The definition of a command. The command line, shell completion and the library are adapters over it. */
import type { OptionTable, OptionValues } from '../filter/option-table.ts';
import type { Zone } from '../filter/time-filter.ts';
import type { Problem } from '../kubernetes/source.ts';
import type { Privacy } from '../privacy/privacy.ts';
import { renderJson } from '../report/json.ts';
import type { Terminal } from '../report/terminal/terminal.ts';
import type { TimeFormatter } from '../report/time-formatter.ts';
import { InquestError } from '../util/errors.ts';
import type { Micros } from '../util/time.ts';
import type { RecordLoaderOptions } from './record-loader.ts';
import type { Scope } from './scope.ts';

/** What an adapter provides to `execute`. The command line prints each message on standard error. */
export interface Context {
  inputs: readonly string[];
  readOptions: RecordLoaderOptions;
  privacy: Privacy;
  clock: TimeFormatter;
  /** The time zone for timestamps in options that specify none. */
  zone: Zone;
  /** Reports parse errors, and enforces `--strict`. `loadCluster` and `loadRecords` call it. */
  reportProblems(problems: readonly Problem[]): void;
  /** `pluralNoun` names the records, such as `requests`. `hints` are possible reasons. */
  reportNoMatch(pluralNoun: string, scope: Scope, hints?: readonly string[]): void;
  note(...messages: string[]): void;
  noteAfterOutput(message: string): void;
  warn(message: string): void;
  /** The command line still prints the result, and exits with code 2. The library rejects. */
  reportError(message: string): void;
  /** Sets the exit code to 1. */
  failOnFindings(): void;
  /** Set on the command line, for a command that prints while it reads. */
  printer?: { view: View; printLines(lines: Iterable<string>): Promise<void> };
}

/** Describes the destination of a renderer's output. */
export interface View {
  terminal: Terminal;
  /** Has an infinite width if the output is piped, so that table cells are not truncated. */
  listingTerminal: Terminal;
  privacy: Privacy;
  /** `inquest` or `kubectl inquest`. */
  programName: string;
  /** The run's duration. Null if the output must be byte-for-byte reproducible. */
  elapsed: Micros | null;
}

export type Example = [commandLine: string, purpose: string];

/** `output` is the `-o` format. It is undefined in the library. */
type Values<Table extends OptionTable> = OptionValues<Table> & { output?: string };

/** Declared as a method, so that any `Command` is assignable to `Command` with the default type arguments. */
type CommandRenderer<Result, Options> = {
  render(result: Result, view: View, options: Options): Promise<string | Iterable<string>>;
}['render'];

export interface Command<
  Options extends OptionTable = OptionTable,
  Arguments extends OptionTable = OptionTable,
  Result = unknown,
  Json = unknown,
> {
  /** One line for the list of commands. */
  summary: string;
  description: string;
  usage?: string;
  examples: Example[];
  /** The positional arguments before the inputs. `execute` receives them among the options. */
  arguments?: Arguments;
  /** The default is a list of paths after the arguments. The options for reading inputs are added unless it is `none`. */
  inputs?: 'arguments' | 'none';
  options: Options;
  /** Returns true if an empty list of inputs is valid, and does not mean standard input. */
  allowsNoInputs?(options: Values<Options>): boolean;
  /** Rewrites the positional words of a command line before they are divided into arguments and inputs. */
  rewriteWords?(words: string[], commandLine: { hasImplicitInput: boolean; programName: string }): string[];
  execute(context: Context, options: Values<NoInfer<Options & Arguments>>): Promise<Result>;
  /** Secrets in the result are masked unless this is set, for a command that masks its own output. */
  skipsMasking?: true;
  /** Returns what the library returns. The default is the result itself. */
  toJson?(result: Result, privacy: Privacy): Json;
  /** By `-o` format, the default first. Each imports its code on demand, and returns a document or its lines. */
  renderers: Record<string, CommandRenderer<NoInfer<Result>, Values<NoInfer<Options>>>>;
  /** The formats whose output lists the parse errors, so that they are not also printed as warnings. */
  formatsListingProblems?: readonly string[];
  /** Returns true for a result that may be too long to buffer for the pager. */
  isStreamed?(options: Values<Options>): boolean;
}

/** Infers the types of the options and the result. */
export function defineCommand<Options extends OptionTable, Result, Arguments extends OptionTable = {}, Json = Result>(
  command: Command<Options, Arguments, Result, Json>,
): Command<Options, Arguments, Result, Json> {
  return command;
}

export async function executeCommand(command: Command, context: Context, options: Values<OptionTable>) {
  const result = await command.execute(context, options);
  return command.skipsMasking ? result : context.privacy.maskSecrets(result);
}

export const renderAsJson = async (result: unknown) => renderJson(result);

/** An error followed by a list, such as the objects that the user may have meant. */
export class ListingError extends InquestError {
  readonly heading: string;
  readonly items: readonly string[];

  constructor(heading: string, items: readonly string[]) {
    super(`${heading} ${items.join(', ')}`.trimEnd());
    this.heading = heading;
    this.items = items;
  }
}

/** Small enough that a page is freed before the garbage collector has to move it. */
const PAGE_SIZE = 1024;

/** Yields a long listing page by page, so that its rows are never all in memory. */
export function* paginateRows<Row>(rowCount: number, getRow: (index: number) => Row): Generator<Row[]> {
  for (let start = 0; start < rowCount; start += PAGE_SIZE)
    yield Array.from({ length: Math.min(PAGE_SIZE, rowCount - start) }, (_, index) => getRow(start + index));
}
