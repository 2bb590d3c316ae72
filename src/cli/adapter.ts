/** Adapts a command definition to commander. */
import { Argument, type Command as Commander, InvalidArgumentError, Option } from 'commander';
import type { Command, Example } from '../commands/command.ts';
import { FILENAME_OPTIONS, READING_OPTIONS } from '../commands/options.ts';
import { defineOption, mergeValues, type OptionTable, type ValueType } from '../filter/option-table.ts';
import { createChoiceType } from '../filter/value-types.ts';

export const DEFAULT_COMMAND = 'analyze';
export const HELP_SUMMARY = "print a command's flags and examples";

export type CommandLoaders = ReadonlyMap<string, () => Promise<{ command: Command }>>;

/** Returns the command's own options, with `-o` if it has several formats and the options for reading its inputs. */
export function getOptionTable({ options, renderers, inputs }: Command): OptionTable {
  const formats = Object.keys(renderers);
  const output = options.output ?? defineOption('-o, --output <format>', 'output format', createChoiceType(formats));
  const { output: _output, ...otherOptions } = options;
  return {
    ...(formats.length > 1 && { output: { ...output, default: formats[0] } }),
    ...otherOptions,
    ...(inputs === undefined && FILENAME_OPTIONS),
    ...(inputs !== 'none' && READING_OPTIONS),
  };
}

/** Adds `definition` to `commander`, and returns a function that gets the parsed options by their table keys. */
export function configureCommand(commander: Commander, definition: Command): () => Record<string, unknown> {
  commander.summary(definition.summary).description(definition.description);
  if (definition.usage !== undefined) commander.usage(definition.usage);
  addExamples(commander, definition.examples);
  for (const { flags = '', description, ...type } of Object.values(definition.arguments ?? {})) {
    const argument = new Argument(flags, description);
    if (type.choices) argument.choices(type.choices);
    commander.addArgument(argument.argParser((text) => parseText(type, text)));
  }
  if (definition.inputs === undefined)
    commander.argument(
      '[input...]',
      'files, directories and archives, analyzed together; - or a pipe is standard input',
    );
  const attributeNames = Object.entries(getOptionTable(definition)).flatMap(([key, spec]) => {
    if (spec.flags === undefined) return [];
    const option = new Option(spec.flags, spec.description)
      .default(spec.default)
      .conflicts([...(spec.conflicts ?? [])]);
    if (spec.choices) option.choices(spec.choices);
    if (spec.isRequired) option.makeOptionMandatory();
    if (option.required) option.argParser((text, previous) => mergeValues(previous, parseText(spec, text)));
    const negations = spec.negation === undefined ? [] : [new Option(`--no-${option.name()}`, spec.negation)];
    for (const flag of [option, ...negations]) commander.addOption(spec.group ? flag.helpGroup(spec.group) : flag);
    return [[key, option.attributeName()] as const];
  });
  return () => Object.fromEntries(attributeNames.map(([key, name]) => [key, commander.getOptionValue(name)]));
}

export function parseText({ parse, expected }: ValueType, text: string): unknown {
  const value = parse?.(text) ?? null;
  if (value === null) throw new InvalidArgumentError(`Expected ${expected}.`);
  return value;
}

/** Prepends examples to the command's help, replacing `inquest` with the name that the program was invoked as. */
export function addExamples(commander: Commander, examples: readonly Example[]): Commander {
  return commander.addHelpText('before', () => {
    const name = (commander.parent ?? commander).name();
    const lines = examples.map(([line, purpose]) => `  # ${purpose}\n  ${line.replace(/\binquest /g, `${name} `)}\n`);
    return `Examples:\n${lines.join('\n')}`;
  });
}
