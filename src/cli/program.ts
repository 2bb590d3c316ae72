import { existsSync } from 'node:fs';
import { Command, type Option } from 'commander';
import type { Example } from '../commands/command.ts';
import { COMMANDS } from '../commands/registry.ts';
import { InquestError } from '../util/errors.ts';
import { getToolVersion } from '../util/package.ts';
import { formatSuggestion } from '../util/suggest.ts';
import { addExamples, type CommandLoaders, configureCommand, DEFAULT_COMMAND, HELP_SUMMARY } from './adapter.ts';
import { type ExitStatus, sanitizeLines } from './exit.ts';
import { getTerminalWidth, type Io } from './io.ts';

const COMMAND_LOADERS: CommandLoaders = new Map(
  Object.entries({ ...COMMANDS, completion: () => import('./completion.ts') }),
);

/** First arguments that require loading every command, to list them. */
const HELP_ARGUMENTS = ['help', '-h', '--help'];

const EXAMPLES: Example[] = [
  ['inquest must-gather.tar.gz', 'What went wrong?'],
  ['inquest timeline service/checkout -n shop must-gather.tar.gz', 'What happened to this object, and who did it?'],
  ['inquest top --by user,resource audit_logs/', 'Which clients send the most API requests?'],
  ['kubectl logs deploy/my-operator --timestamps | inquest', "Diagnose one pod's log"],
];

const EXIT_CODES_HELP = `
Exit codes:
  0  done
  1  a finding at or above --fail-on (analyze and diff)
  2  a usage error, unusable input, or a parse error under --strict
  3  a bug in inquest`;

/** Parses one command line and runs its command. */
export async function runProgram(argv: readonly string[], io: Io, exitStatus: ExitStatus): Promise<void> {
  if (argv[0] === '__complete') {
    const { completeWords } = await import('./completion.ts');
    io.stdout.write(`${(await completeWords(COMMAND_LOADERS, argv.slice(1))).join('\n')}\n`);
    return;
  }
  const isInteractiveWithoutArguments = argv.length === 0 && io.isStdinTerminal();
  const [word = '', ...rest] = addDefaultCommand(argv);
  const program = createProgram(io);
  for (const [name, load] of COMMAND_LOADERS) {
    const commander = program.command(name);
    if (!isInteractiveWithoutArguments && name !== word && !HELP_ARGUMENTS.includes(word)) continue;
    const { command } = await load();
    const getOptions = configureCommand(commander, command);
    commander.action(async () => {
      if (name === DEFAULT_COMMAND) rejectMistypedCommand(commander.args[0]);
      const { runCommand } = await import('./run-command.ts');
      await runCommand(command, commander, getOptions(), io, exitStatus);
    });
  }
  if (isInteractiveWithoutArguments) program.help({ error: true });
  const options = program.commands.find((command) => command.name() === word)?.options ?? [];
  await program.parseAsync([word, ...normalizeArguments(rest, options)], { from: 'user' });
}

/** Throws if `word`, the first input, is not a file and resembles a command name. */
function rejectMistypedCommand(word: string | undefined): void {
  if (word === undefined || !/^[a-z]+$/i.test(word) || existsSync(word)) return;
  if (COMMAND_LOADERS.has(word))
    throw new InquestError(`there is no file "${word}"; a command name must precede the flags`);
  const hint = formatSuggestion(word, COMMAND_LOADERS.keys());
  if (hint !== null) throw new InquestError(`"${word}" is neither a command nor a file; ${hint}`);
}

function createProgram(io: Io): Command {
  const program = new Command(io.name)
    .description('Diagnoses Kubernetes and OpenShift incidents from audit logs, pod logs and must-gathers.')
    .usage('[command] [options] <input>...')
    .version(getToolVersion(), '-V, --version', 'print the version')
    .helpOption('-h, --help', 'print this help')
    .helpCommand('help [command]', HELP_SUMMARY)
    .configureHelp({ subcommandTerm: (command) => command.name() })
    .addHelpText('after', ({ command, error }) =>
      formatDefaultFlagsHelp(command, getTerminalWidth(error ? io.stderr : io.stdout, io.env)),
    )
    .addHelpText('after', EXIT_CODES_HELP)
    .exitOverride()
    .configureOutput({
      writeOut: (text) => io.stdout.write(text),
      writeErr: (text) => io.stderr.write(sanitizeLines(text)),
      getOutHelpWidth: () => getTerminalWidth(io.stdout, io.env),
      getErrHelpWidth: () => getTerminalWidth(io.stderr, io.env),
    })
    .enablePositionalOptions();
  return addExamples(program, EXAMPLES);
}

/** Most runs use the default command, so the program's help also shows its main flags. */
function formatDefaultFlagsHelp(program: Command, helpWidth: number): string {
  const help = program.createHelp();
  help.prepareContext({ helpWidth });
  const options = program.commands.find((command) => command.name() === DEFAULT_COMMAND)?.options ?? [];
  const mainOptions = options.filter(({ helpGroupHeading }) => helpGroupHeading === undefined);
  const termWidth = Math.max(...mainOptions.map(({ flags }) => flags.length));
  const items = mainOptions.map((option) =>
    help.formatItem(option.flags, termWidth, help.optionDescription(option), help),
  );
  const heading = `\nMain options of ${DEFAULT_COMMAND} (\`${program.name()} help ${DEFAULT_COMMAND}\` has all):`;
  return [heading, ...items].join('\n');
}

/** Prepends `analyze` unless the first argument is a command name. */
function addDefaultCommand(argv: readonly string[]): readonly string[] {
  const isCommand = [...HELP_ARGUMENTS, '-V', '--version', ...COMMAND_LOADERS.keys()].includes(argv[0] ?? '');
  return isCommand ? argv : [DEFAULT_COMMAND, ...argv];
}

/** Rewrites Go-style `-o=json` and `--failed-only=true`, which commander does not accept. Skips flag values. */
function normalizeArguments(argv: readonly string[], options: readonly Option[]): string[] {
  const findOption = (flag: string) => options.find(({ short, long }) => flag === short || flag === long);
  const end = argv.includes('--') ? argv.indexOf('--') : argv.length;
  let isValue = false;
  return argv.flatMap((word, index) => {
    const isFlag = !isValue && index < end;
    isValue = isFlag && findOption(word)?.required === true;
    const [flag = '', value] = word.split(/=(.+)/s);
    const option = isFlag && value !== undefined ? findOption(flag) : undefined;
    if (option?.required) return flag === option.short ? flag + value : word;
    if (option === undefined || !/^(?:true|false)$/.test(value ?? '')) return word;
    return value === 'true' ? flag : [];
  });
}
