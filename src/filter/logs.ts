import { stripGeneratedSuffix } from '../kubernetes/actor.ts';
import { findBuiltInGroup } from '../kubernetes/kinds.ts';
import { LOG_LEVELS, type LogEntry, type LogLevel } from '../kubernetes/log-entry.ts';
import { memoize } from '../util/collections.ts';
import { extractRequiredLiterals } from '../util/regex-analysis.ts';
import {
  combineWithAnd,
  combineWithOr,
  createFieldPredicate,
  createGlobPredicate,
  createSelectionPredicate,
  type StringPredicate,
} from './patterns.ts';
import { overlapsPeriod, type Period, UNBOUNDED_PERIOD } from './period.ts';
import { createTypePredicate, parseTypeSpecifier } from './resources.ts';

/** An entry must match every field that is set. Lists contain glob patterns. */
export interface LogFilter {
  /** Namespaces of the pod that wrote the entry. */
  namespaces?: readonly string[] | undefined;
  pods?: readonly string[] | undefined;
  containers?: readonly string[] | undefined;
  nodes?: readonly string[] | undefined;
  /** Object names and types that its text mentions. */
  names?: readonly string[] | undefined;
  resources?: readonly string[] | undefined;
  /** The minimum level to keep. */
  level?: LogLevel | undefined;
  /** The entry's text must match at least one. */
  expressions?: readonly RegExp[] | undefined;
  period?: Period | undefined;
}

type EntryPredicate = (entry: LogEntry) => boolean;

/** An entry whose timestamp still lacks a year or zone passes the `period` check. */
export function createLogEntryPredicate(filter: LogFilter): EntryPredicate {
  const { level, expressions = [], period = UNBOUNDED_PERIOD } = filter;
  const levels = new Set(LOG_LEVELS.slice(LOG_LEVELS.indexOf(level ?? 'debug')));
  const matches = combineWithOr(expressions.map((expression) => (text: string) => expression.test(text)));
  return combineWithAnd<LogEntry>([
    createSourcePredicate(filter),
    (entry) => levels.has(entry.level),
    (entry) => entry.clock !== 'complete' || isEntryInPeriod(period, entry),
    expressions.length === 0 ? null : (entry) => matches(getEntryText(entry)),
    createSelectionPredicate(filter.names ?? [], createObjectMentionPredicate),
    createSelectionPredicate(filter.resources ?? [], (type) => toEntryPredicate(createTypeMentionPredicate(type))),
  ]);
}

const MAX_FILE_NAME_LENGTH = 255;

type HasSource = Pick<LogEntry, 'source'>;

/** Returns a predicate for the fields of `filter` that apply to the entry's source. */
export function createSourcePredicate(filter: LogFilter): (record: HasSource) => boolean {
  // Filters run before `<workload or pod>[.<container>].log` is resolved to its pod, so they match the file's name.
  const guessPod = memoize((file: string) => {
    const stem = /([^/\\.]+?)(?:[_-]previous)?(?:\.[^/\\]*)?\.log$/.exec(file.slice(-MAX_FILE_NAME_LENGTH))?.[1];
    return filter.pods?.find((pod) => stripGeneratedSuffix(pod).replace(/-\d+$/, '') === stem) ?? stem;
  });
  return combineWithAnd<HasSource>([
    createFieldPredicate(filter.namespaces, ({ source }: HasSource) => source.namespace),
    createFieldPredicate(filter.pods, ({ source }: HasSource) => source.pod ?? guessPod(source.file)),
    createFieldPredicate(filter.containers, ({ source }: HasSource) => source.container),
    createFieldPredicate(filter.nodes, ({ source }: HasSource) => source.node),
  ]);
}

/** Returns literals such that every matching line contains at least one, or null if they cannot be determined. */
export function getRequiredLiterals({ expressions = [] }: LogFilter): string[] | null {
  const literals = expressions.map(({ source }) => extractRequiredLiterals(source));
  return literals.length > 0 && literals.every((alternatives) => alternatives !== null) ? literals.flat() : null;
}

export function isEntryInPeriod(period: Period, { time, precision }: LogEntry): boolean {
  return overlapsPeriod(period, time, time + Math.max(precision - 1, 0));
}

export function getEntryText({ text, message }: LogEntry): string {
  return text ?? message;
}

function toEntryPredicate(predicate: StringPredicate): EntryPredicate {
  return (entry) => predicate(getEntryText(entry));
}

/**
 * `reference` is `web`, `shop/web`, `pods/web` or `pods shop/web`. The parts are matched separately, since a log often
 * has `name=web namespace=shop`.
 */
function createObjectMentionPredicate(reference: string): EntryPredicate {
  const [, typeWord, prefix, name = reference] = /^(?:(\S+) )?(?:([^/ ]+)\/)?([^/ ]+)$/.exec(reference) ?? [];
  // No namespace contains a dot, and the only types without one are those of the core group, which are all known.
  const isTyped =
    typeWord === undefined && prefix !== undefined && (prefix.includes('.') || findBuiltInGroup(prefix) === '');
  const [type, namespace] = isTyped ? [prefix, undefined] : [typeWord, prefix];
  return combineWithAnd([
    toEntryPredicate(createMentionPredicate(name)),
    type === undefined ? null : toEntryPredicate(createTypeMentionPredicate(type)),
    namespace === undefined ? null : createNamespacePredicate(namespace, name),
  ]);
}

/** A pod's log may omit its own namespace, but a name after a slash may be qualified by another namespace. */
function createNamespacePredicate(namespace: string, name: string): EntryPredicate {
  const [matchesNamespace, nameWithSlash] = [createGlobPredicate(namespace), `/${getLongestLiteral(name)}`];
  return combineWithOr([
    toEntryPredicate(createMentionPredicate(namespace)),
    (entry) => matchesNamespace(entry.source.namespace ?? '') && !getEntryText(entry).includes(nameWithSlash),
  ]);
}

/** Returns the longest part of `glob` without a wildcard, which any matching text must contain. */
export function getLongestLiteral(glob: string): string {
  return glob.split('*').reduce((longest, part) => (part.length > longest.length ? part : longest));
}

const NAME_PATTERN = /\w(?:[\w.:@-]*\w)?/g;
const NAME_WITHOUT_COLONS_PATTERN = /\w(?:[\w.-]*\w)?/g;

/** Returns the words in `text` that could be complete names. A colon ends most names, but not role names. */
export function extractNameTokens(text: string): string[] {
  return [...(text.match(NAME_WITHOUT_COLONS_PATTERN) ?? []), ...(text.match(NAME_PATTERN) ?? [])];
}

/** Returns a predicate for text that contains the complete name: `web-2` does not mention `web`. */
export function createMentionPredicate(glob: string): StringPredicate {
  const literal = getLongestLiteral(glob);
  const matchesName = createGlobPredicate(glob);
  return (text) => text.includes(literal) && extractNameTokens(text).some(matchesName);
}

/** Matches the name where `extractNameTokens` would. With a wildcard, matches only the longest literal part. */
export function createWholeNamePattern(glob: string): RegExp {
  const literal = RegExp.escape(getLongestLiteral(glob));
  const separatorPattern = /[:@]/.test(glob) ? '[.:@-]*' : '[.-]*';
  return new RegExp(
    glob.includes('*') ? literal : String.raw`${literal}(?<!\w${separatorPattern}${literal})(?!${separatorPattern}\w)`,
  );
}

/** True if `name` cannot be an ordinary word, unlike `cluster` or `web`. */
export const isDistinctiveName = (name: string) => /[-.:\d*]/.test(name);

/** Like `createWholeNamePattern`, but an ordinary word matches only after a quote, a slash or an equals sign. */
export function createReferencePattern(glob: string): RegExp {
  return isDistinctiveName(glob)
    ? createWholeNamePattern(glob)
    : new RegExp(String.raw`["/=]${RegExp.escape(glob)}(?![.-]?\w)`);
}

/** Returns a predicate for text that names the type by its Kind, singular or plural. */
export function createTypeMentionPredicate(typeSpecifier: string): StringPredicate {
  const matchesType = createTypePredicate(parseTypeSpecifier(typeSpecifier).type);
  const listPlurals = (word: string) => [word, `${word}s`, `${word}es`, `${word.slice(0, -1)}ies`];
  const matchesResource = (resource: string) => matchesType({ group: null, resource });
  const isTypeName = memoize((word: string) => listPlurals(word).some(matchesResource), 10_000);
  return (text) => (text.toLowerCase().match(/[a-z][a-z\d]+/g) ?? []).some(isTypeName);
}
