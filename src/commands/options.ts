/** The options that several commands share. The filters are in `filter/options.ts`. */
import { defineOption, groupOptions, type OptionTable, type ValueType } from '../filter/option-table.ts';
import {
  BOOLEAN,
  BYTE_SIZE,
  createChoiceListType,
  createChoiceType,
  createIntegerType,
  createListType,
  type OneOrMore,
  STRING,
  STRINGS,
} from '../filter/value-types.ts';
import { DEFAULT_LIMITS, LIMIT_FLAGS, type Limits } from '../kubernetes/limits.ts';
import { EVIDENCE_TYPES, type EvidenceType, type Report } from '../kubernetes/report.ts';
import { FAIL_LEVELS } from '../kubernetes/verdict.ts';
import type { Config } from '../policy/config.ts';
import { formatBytes } from '../util/format-text.ts';
import { isObject } from '../util/json.ts';

export interface IndexOptions {
  /** If false, the inputs are parsed even if they have an index. */
  index?: boolean | undefined;
  /** The directory for indexes. The default is `INQUEST_INDEX_DIR`, or else `inquest` in the user's cache directory. */
  indexDir?: string | undefined;
  /** Called with the reason why the inputs' index is not used, such as that it is truncated or corrupt. */
  onIndexUnused?: ((reason: string) => void) | undefined;
}

/** Options that every function accepts. */
export interface ReadingOptions extends IndexOptions {
  /** Replaces addresses, host names and people's usernames with pseudonyms. */
  redact?: boolean | undefined;
  /** Aborts the run, which then rejects with the signal's reason. */
  signal?: AbortSignal | undefined;
  /** The stream for the input `-`. The default is the process's standard input. */
  stdin?: AsyncIterable<Uint8Array> | undefined;
  /** The year for log timestamps that have none. */
  year?: number | undefined;
  /** The time zone for log timestamps that have none: an IANA name or an offset. The default is UTC. */
  logZone?: string | undefined;
  /** The number of parser threads. The default depends on the available cores; 1 parses on the calling thread. */
  jobs?: number | undefined;
  limits?: Partial<Limits> | undefined;
  /** Reports progress in stored (possibly compressed) bytes. `bytesTotal` is null for a pipe. */
  onProgress?: ((bytesRead: number, bytesTotal: number | null) => void) | undefined;
}

export interface AnalyzeOptions extends ReadingOptions {
  /** The only rules to run. The default is all of them. */
  rules?: readonly string[] | undefined;
  skipRules?: readonly string[] | undefined;
  /** A configuration file path or object. No configuration file is read unless specified here. */
  config?: string | Config | undefined;
  /** An earlier report or its path. Findings that it contains are marked `known`. */
  baseline?: string | Report | undefined;
  /** If true, a finding whose severity has increased since the baseline is not `known`. */
  failOnWorse?: boolean | undefined;
  /** Evidence types that the input must contain; otherwise it is rejected. */
  require?: readonly EvidenceType[] | undefined;
  /** Files and directories of user-defined checks. */
  checks?: readonly string[] | undefined;
}

const CLI_ONLY = { isCliOnly: true } as const;

export const DIRECTORY: ValueType<string, string> = { ...STRING, expected: 'a path', completion: 'directories' };
const PATHS: ValueType<string[], OneOrMore<string>> = { ...STRINGS, expected: 'a list of paths', completion: 'files' };
const RULE_NAMES: ValueType<string[], OneOrMore<string>> = {
  ...createListType('a comma-separated list of rule names', (name) => name),
  completion: 'rules',
};
const CALLBACK: ValueType = { expected: 'a function', accepts: (value) => typeof value === 'function' };

function createFileOrObjectType<Content>(expected: string): ValueType<string | Content, string | Content> {
  const accepts = (value: unknown) => typeof value === 'string' || isObject(value);
  return { expected, parse: (path) => path, accepts, completion: 'files' };
}

function defineLimitOption(limit: keyof Limits, description: string) {
  const isSize = limit.endsWith('Bytes');
  const defaultText = isSize ? formatBytes(DEFAULT_LIMITS[limit]).replace(' ', '') : DEFAULT_LIMITS[limit];
  const flags = `${LIMIT_FLAGS[limit]} ${isSize ? '<size>' : '<n>'}`;
  const type = isSize ? BYTE_SIZE : createIntegerType(DEFAULT_LIMITS[limit] * 2);
  return defineOption(flags, `${description} (default: ${defaultText})`, type, CLI_ONLY);
}

const isValidLimit = ([name, value]: [string, unknown]) =>
  Object.hasOwn(DEFAULT_LIMITS, name) && Number.isInteger(value) && Number(value) >= 1;

export const FILENAME_OPTIONS = groupOptions('Input:', {
  filename: defineOption('-f, --filename <input>', 'another way to give an input; repeatable', PATHS, CLI_ONLY),
});

export const DISPLAY_OPTIONS = groupOptions('Display:', {
  color: defineOption('--color <when>', 'when to use colour', createChoiceType(['auto', 'always', 'never']), {
    ...CLI_ONLY,
    default: 'auto',
    negation: 'the same as --color never',
  }),
  pager: defineOption('--no-pager', 'do not use a pager', BOOLEAN, CLI_ONLY),
});

/** The adapters add these to every command that reads inputs. `ReadingOptions` documents the library's. */
export const READING_OPTIONS = {
  ...groupOptions('Input:', {
    year: defineOption('--year <year>', 'year of log timestamps that have none', createIntegerType(2025, 1970, 2199)),
    logZone: defineOption('--log-tz <zone>', 'time zone of log timestamps that have none (default: UTC)', STRING),
    strict: defineOption('--strict', 'exit 2 if the input has parse errors or is corrupt', BOOLEAN, CLI_ONLY),
    jobs: defineOption(
      '-j, --jobs <n>',
      'number of parser threads (default: one per core, up to 8)',
      createIntegerType(4, 1, 256),
    ),
    indexDir: defineOption(
      '--index-dir <directory>',
      'where indexes are stored (default: INQUEST_INDEX_DIR, else in your cache directory)',
      DIRECTORY,
    ),
    index: defineOption('--no-index', 'read the inputs even if they have an index', BOOLEAN),
  }),
  ...groupOptions('Limits:', {
    lineBytes: defineLimitOption('lineBytes', 'maximum size of a line or record'),
    archiveDepth: defineLimitOption('archiveDepth', 'maximum nesting depth of archives'),
    yamlBytes: defineLimitOption('yamlBytes', 'maximum size of a YAML document'),
    yamlAliases: defineLimitOption('yamlAliases', 'maximum number of values that YAML aliases expand to'),
    jsonDepth: defineLimitOption('jsonDepth', 'maximum nesting depth of JSON'),
  }),
  ...groupOptions('Display:', {
    tz: defineOption('--tz <zone>', 'time zone to show times in, or local (default: UTC)', STRING, CLI_ONLY),
    redact: defineOption('--redact', 'replace IP and e-mail addresses, host names and people with pseudonyms', BOOLEAN),
  }),
  ...DISPLAY_OPTIONS,
  signal: { expected: 'an AbortSignal', accepts: (value) => isObject(value) && 'throwIfAborted' in value },
  stdin: { expected: 'a stream of bytes', accepts: (value) => isObject(value) && Symbol.asyncIterator in value },
  limits: {
    expected: `positive whole numbers for any of ${Object.keys(DEFAULT_LIMITS).join(', ')}`,
    accepts: (value) => isObject(value) && Object.entries(value).every(isValidLimit),
  },
  onIndexUnused: CALLBACK,
  onProgress: CALLBACK,
} satisfies OptionTable;

/** The command line looks for `.inquest.yaml` if a command has `config` and it is not given. */
export const CONFIG_OPTIONS = {
  config: defineOption(
    '--config <file>',
    'severities, thresholds, exceptions and checks (default: ./.inquest.yaml)',
    createFileOrObjectType<Config>('a path or an object'),
  ),
  checks: defineOption('--checks <path>', 'a file or directory of your own checks; repeatable', PATHS),
};

export const BASELINE_OPTION = defineOption(
  '--baseline <report>',
  'an earlier JSON report, whose findings do not fail the run',
  createFileOrObjectType<Report>('a path or a report'),
);

export const defineRuleOptions = (verb: string) => ({
  rules: defineOption('--rule <names>', `${verb} only these rules; repeatable or comma-separated`, RULE_NAMES),
  skipRules: defineOption('--skip-rule <names>', `${verb} all but these rules`, RULE_NAMES),
});

export const defineRequireOption = (inputLabel: string) =>
  defineOption(
    '--require <kinds>',
    `exit 2 unless ${inputLabel} has this evidence`,
    createChoiceListType(EVIDENCE_TYPES),
  );

export const defineFailOnOption = (findingLabel: string) =>
  defineOption('--fail-on <severity>', `exit 1 on ${findingLabel} this severe`, createChoiceType(FAIL_LEVELS), {
    ...CLI_ONLY,
    default: 'error',
  });

/** A flag that takes no value and that the library does not have. */
export const defineCliFlag = (flags: string, description: string, conflicts: readonly string[] = []) =>
  defineOption(flags, description, BOOLEAN, { ...CLI_ONLY, conflicts });

/** The command line writes each file with the command's renderer for that format. */
export function defineReportOption(formats: readonly string[], example: string) {
  const type: ValueType<{ format: string; path: string }[]> = {
    expected: `a format (${formats.join(', ')}) and a path, such as ${example}; -o chooses what goes to standard output`,
    parse(text) {
      const [, format = '', path = ''] = /^([^=]*)=(.+)$/s.exec(text) ?? [];
      return formats.includes(format) && path !== '-' ? [{ format, path }] : null;
    },
  };
  return defineOption('--report <format=path>', 'also write this format to a file; repeatable', type, CLI_ONLY);
}

export const ALL_NAMESPACES_OPTION = defineCliFlag(
  '-A, --all-namespaces',
  'the default; accepted for compatibility with kubectl',
);

export const SHOW_SECRETS_OPTION = defineOption(
  '--show-secrets',
  'print the original lines, with secrets unmasked',
  BOOLEAN,
  { conflicts: ['redact', 'summary'] },
);

export const defineRowLimitOption = (description: string) =>
  defineOption('--limit <n>', description, createIntegerType(50, 0));

const DEFAULT_TEXT_GROUP_COUNT = 30;

export const defineSummaryOptions = (pluralNoun: string) => ({
  summary: defineCliFlag('--summary', 'group similar messages, with their count and first and last time'),
  limit: defineRowLimitOption(
    `maximum number of ${pluralNoun} or groups; 0 for all (default: ${DEFAULT_TEXT_GROUP_COUNT} groups as text, else all)`,
  ),
});

export function getRowLimit({ output, summary, limit }: { output?: string; summary?: boolean; limit?: number }) {
  return (limit ?? (summary && output === 'text' ? DEFAULT_TEXT_GROUP_COUNT : 0)) || Infinity;
}
