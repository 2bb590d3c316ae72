/** Runs a parsed command line: resolves its inputs, executes the command and prints the result. */
import { existsSync, statSync } from 'node:fs';
import type { Command as Commander } from 'commander';
import { type Command, executeCommand, ListingError, type View } from '../commands/command.ts';
import { CONFIG_FILE_NAME, findConfig } from '../policy/find-config.ts';
import { PLAIN_STYLE } from '../report/terminal/style.ts';
import { getIndexPath } from '../store/index/directory.ts';
import { MILLISECOND } from '../util/time.ts';
import { parseText } from './adapter.ts';
import type { ExitStatus } from './exit.ts';
import { DEFAULT_WIDTH, type Io } from './io.ts';
import { validateReportPaths, writeReport } from './report-files.ts';
import { Session, type SharedOptions } from './session.ts';

/** After a read that takes longer than this, suggest creating an index. */
const SLOW_READ_THRESHOLD_MS = 5000;

export async function runCommand(
  command: Command,
  commander: Commander,
  flags: SharedOptions,
  io: Io,
  exitStatus: ExitStatus,
): Promise<void> {
  const startTime = Date.now();
  const { argumentValues, inputs } = resolveWords(command, commander, flags, io);
  const [format = Object.keys(command.renderers)[0] ?? ''] = flags.output?.split('=') ?? [];
  const listsProblems = command.formatsListingProblems?.includes(format) ?? false;
  const session = await Session.open({ inputs, options: flags, io, exitStatus, listsProblems });
  const config = flags.config ?? ('config' in command.options ? findDefaultConfig(session) : undefined);
  const options = { ...flags, ...argumentValues, config };
  validateReportPaths(flags.report, { inputs, config, checks: flags.checks, baseline: flags.baseline });
  let result: unknown;
  try {
    result = await executeCommand(command, session, options).finally(() => session.progress.stop());
  } catch (error) {
    if (error instanceof ListingError) return session.reportError(error.heading, error.items);
    throw error;
  }
  const duration = Date.now() - startTime;
  const render = async (name: string, view: View) => (await command.renderers[name]?.(result, view, options)) ?? '';

  // Write the files first, since a closed pipe ends the run.
  const { view } = session;
  const fileTerminal = { ...view.terminal, width: DEFAULT_WIDTH, style: PLAIN_STYLE };
  for (const report of flags.report ?? [])
    writeReport(report.path, toText(await render(report.format, { ...view, terminal: fileTerminal })));

  const output = await render(format, { ...view, elapsed: io.stdout.isTTY ? duration * MILLISECOND : null });
  const isPaged = io.stdout.isTTY === true && flags.pager !== false && !command.isStreamed?.(options);
  await (isPaged || typeof output === 'string' ? session.print(toText(output), isPaged) : session.printLines(output));
  for (const note of session.trailingNotes) session.note(note);
  if (format === 'html' && io.stdout.isTTY)
    session.note('the output is HTML; save it with `--report html=report.html` and open it in a browser');
  const mayNeedIndex = duration > SLOW_READ_THRESHOLD_MS && flags.index !== false && command.inputs === undefined;
  if (mayNeedIndex && io.stderr.isTTY && inputs.every(isOnDisk) && !existsSync(getIndexPath(session.indexDir, inputs)))
    session.note(`\`${io.name} index\` with the same input makes later commands on it much faster`);
}

/** The inputs are the remaining words and `-f`, or else piped stdin. If there is none, prints the help and throws. */
function resolveWords(command: Command, commander: Commander, flags: SharedOptions, io: Io) {
  const { filename = [] } = flags;
  const hasImplicitInput = filename.length > 0 || !io.isStdinTerminal();
  const words = command.rewriteWords?.(commander.args, { hasImplicitInput, programName: io.name }) ?? commander.args;
  const argumentTypes = Object.entries(command.arguments ?? {});
  const argumentValues = Object.fromEntries(
    argumentTypes.slice(0, words.length).map(([key, type], index) => [key, parseText(type, words[index] ?? '')]),
  );
  if (command.inputs !== undefined) return { argumentValues, inputs: command.inputs === 'none' ? [] : words };
  const inputs = [...words.slice(argumentTypes.length), ...filename];
  if (inputs.length > 0 || command.allowsNoInputs?.(flags)) return { argumentValues, inputs };
  return hasImplicitInput ? { argumentValues, inputs: ['-'] } : commander.help({ error: true });
}

function findDefaultConfig(session: Session): string | undefined {
  const file = findConfig('.', session.inputs);
  if (file === null || file.untrustedReason === null) return file?.path;
  session.warn(`${CONFIG_FILE_NAME} was not used, since ${file.untrustedReason}; name it with --config to use it`);
  return undefined;
}

function toText(output: string | Iterable<string>): string {
  return typeof output === 'string' ? output : Array.from(output, (line) => `${line}\n`).join('');
}

function isOnDisk(input: string): boolean {
  const stats = input === '-' || input === '/dev/stdin' ? undefined : statSync(input, { throwIfNoEntry: false });
  return stats !== undefined && (stats.isFile() || stats.isDirectory());
}
