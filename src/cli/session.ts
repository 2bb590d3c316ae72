import { spawnSync } from 'node:child_process';
import type { Context, View } from '../commands/command.ts';
import type { FILENAME_OPTIONS, READING_OPTIONS } from '../commands/options.ts';
import type { Scope } from '../commands/scope.ts';
import type { OptionValues } from '../filter/option-table.ts';
import { DEFAULT_LIMITS } from '../kubernetes/limits.ts';
import type { Problem } from '../kubernetes/source.ts';
import { isIncompleteArchive } from '../kubernetes/source.ts';
import { createPrivacy } from '../privacy/privacy.ts';
import { describeProblem, formatLocation, selectProblems } from '../report/problem.ts';
import { sanitize } from '../report/sanitize.ts';
import { loadStyle } from '../report/terminal/style.ts';
import { createTimeFormatter, type TimeFormatter, UTC } from '../report/time-formatter.ts';
import { getDefaultIndexDirectory } from '../store/index/directory.ts';
import { formatList, pluralize } from '../util/format-text.ts';
import { parseTimeZone } from '../util/time-zone.ts';
import { EXIT_CODE, type ExitStatus } from './exit.ts';
import { getTerminalWidth, type Io, isInteractive, shouldUseColor } from './io.ts';
import { writeLines, writeOutput } from './output.ts';
import { ProgressBar } from './progress.ts';

const MAX_PROBLEM_COUNT = 10;

/** The options that the command line interprets for every command that has them. */
export type SharedOptions = Partial<
  OptionValues<Omit<typeof READING_OPTIONS & typeof FILENAME_OPTIONS, 'signal' | 'stdin' | 'limits'>> &
    Record<'output' | 'config' | 'baseline' | 'failOn', string> & {
      checks: string[];
      report: { format: string; path: string }[];
    }
>;

interface Run {
  inputs: readonly string[];
  options: SharedOptions;
  io: Io;
  exitStatus: ExitStatus;
  /** True if the output lists the parse errors. */
  listsProblems: boolean;
}

/** The command line's `Context`: prints messages and output, and sets the exit code. */
export class Session implements Context {
  readonly inputs;
  readonly privacy;
  readonly clock;
  readonly zone;
  readonly indexDir;
  readonly readOptions;
  readonly progress;
  /** Describes standard output. */
  readonly view: View;
  readonly printer = this;
  readonly trailingNotes: string[] = [];
  readonly #run: Run;

  private constructor(run: Run, view: View) {
    const { options, io } = run;
    this.#run = run;
    this.view = view;
    this.inputs = run.inputs;
    this.privacy = view.privacy;
    this.clock = view.terminal.clock;
    this.zone = this.clock === UTC ? null : this.clock.getOffset;
    this.indexDir = options.indexDir ?? getDefaultIndexDirectory(io.env);
    this.progress = new ProgressBar(io);
    const limits = Object.entries(options).filter(([key, value]) => key in DEFAULT_LIMITS && value !== undefined);
    this.readOptions = {
      observer: view.privacy.observer,
      jobs: options.jobs,
      year: options.year,
      logZone: options.logZone,
      limits: Object.fromEntries(limits),
      stdin: io.stdin,
      signal: io.signal,
      onProgress: this.progress.update.bind(this.progress),
      index: options.index,
      indexDir: this.indexDir,
      onIndexUnused: (reason: string) =>
        this.note(`${reason}, so the input is read; \`${io.name} index\` makes a new one`),
    };
  }

  /** Throws `InquestError` for an invalid time zone, which commander cannot validate without loading luxon. */
  static async open(run: Run): Promise<Session> {
    const { options, io } = run;
    if (options.logZone !== undefined) await parseTimeZone(options.logZone);
    const clock = await createTimeFormatter(options.tz);
    // `--no-color` sets `color` to false.
    const style = await loadStyle(shouldUseColor(io.stdout, io.env, options.color || 'never'));
    const terminal = { width: getTerminalWidth(io.stdout, io.env), style, clock };
    const listingTerminal = io.stdout.isTTY || io.env.COLUMNS ? terminal : { ...terminal, width: Infinity };
    const privacy = await createPrivacy(run.inputs, options.redact);
    return new Session(run, { terminal, listingTerminal, privacy, programName: io.name, elapsed: null });
  }

  /**
   * Warns of `problems` unless the output lists them. Sets exit code 2 for any problem under `--strict`, and for an
   * incomplete archive if the command has a `--fail-on` other than `none`.
   */
  reportProblems(problems: readonly Problem[]): void {
    const { options, io, listsProblems } = this.#run;
    if (!listsProblems) {
      const shownProblems = selectProblems(problems, MAX_PROBLEM_COUNT);
      for (const problem of shownProblems) this.warn(describeProblem(problem));
      const omittedCount = problems.length - shownProblems.length;
      if (omittedCount > 0)
        this.warn(`${pluralize(omittedCount, 'more problem')}; \`${io.name} sources\` lists them all`);
    }
    if (options.strict && problems.length > 0)
      this.reportError(`the input has ${pluralize(problems.length, 'parse error')} (--strict)`);
    const inputs = new Set(problems.filter(isIncompleteArchive).map(({ input }) => formatLocation(input, null)));
    if ((options.failOn ?? 'none') !== 'none' && inputs.size > 0)
      this.reportError(
        `${formatList([...inputs])} could not be read completely, so findings may be missing; --fail-on none accepts that`,
      );
  }

  reportNoMatch(pluralNoun: string, { span, period }: Scope, hints: readonly string[] = []): void {
    const coverageSuffix =
      span === null ? '' : `; the input covers ${this.clock.formatRange(span.from, span.to, 'second')}`;
    this.note(`no ${pluralNoun} match${describePeriod(period, this.clock)}${coverageSuffix}`);
    this.note(...hints);
  }

  failOnFindings(): void {
    this.#run.exitStatus.raise(EXIT_CODE.findings);
  }

  /** Each of `items` is printed on its own line. */
  reportError(message: string, items: readonly string[] = []): void {
    this.#run.exitStatus.raise(EXIT_CODE.unusable);
    this.#writeMessage('error: ', message);
    for (const item of items) this.#writeMessage('  ', item);
  }

  warn(message: string): void {
    this.#writeMessage('warning: ', message);
  }

  note(...messages: string[]): void {
    for (const message of messages) this.#writeMessage('note: ', message);
  }

  noteAfterOutput(message: string): void {
    this.trailingNotes.push(message);
  }

  /** If the pipe is closed, rejects with an error that ends the run silently. */
  async print(text: string, mayUsePager: boolean): Promise<void> {
    const { io } = this.#run;
    if (!mayUsePager || !showInPager(text, io)) await writeOutput(io.stdout, text);
  }

  printLines(lines: Iterable<string>): Promise<void> {
    const { stdout } = this.#run.io;
    // Lines streaming to the same terminal already indicate progress.
    if (stdout.isTTY) this.progress.stop();
    return writeLines(stdout, lines);
  }

  #writeMessage(prefix: string, message: string): void {
    this.progress.erase();
    this.#run.io.stderr.write(`${prefix}${sanitize(this.privacy.maskSecrets(message))}\n`);
  }
}

function describePeriod({ from, to }: Scope['period'], clock: TimeFormatter): string {
  // `--after` and `--before` are exclusive, so the period's bounds are one microsecond inside the given times.
  if (from > -Infinity && to < Infinity) return ` from ${clock.formatRange(from, to + 1, 'second')}`;
  if (from > -Infinity) return ` after ${clock.formatDateTime(from)} ${clock.zone}`;
  return to < Infinity ? ` before ${clock.formatDateTime(to + 1)} ${clock.zone}` : '';
}

const COMMAND_NOT_FOUND_STATUS = 127;

/** Pages `text` if it is longer than the terminal, as git does. Returns false if no pager was used. */
function showInPager(text: string, { stdout, env }: Io): boolean {
  const pager = env.INQUEST_PAGER ?? env.PAGER ?? 'less';
  if (!isInteractive(stdout, env) || ['', 'cat'].includes(pager)) return false;
  if (text.split('\n').length <= (stdout.rows ?? Infinity)) return false;
  // `LESS` flags: F exits immediately if the text fits, R preserves colours, and X leaves the text on the screen.
  const pagerEnv = { LESS: 'FRX', ...env };
  const { status } = spawnSync(pager, { shell: true, input: text, env: pagerEnv, stdio: ['pipe', stdout, 'ignore'] });
  return status !== COMMAND_NOT_FOUND_STATUS;
}
