/** An open index. Returns the same results as parsing the inputs would, or null if it cannot do so exactly. */

import { deserialize } from 'node:v8';
import { createAuditEventPredicate } from '../../filter/event.ts';
import { createLogEntryPredicate } from '../../filter/logs.ts';
import { EMPTY_PERIOD } from '../../filter/period.ts';
import { mayBeForwarded } from '../../filter/requests.ts';
import { describeFileSystemError } from '../../input/disk.ts';
import type { LogEntry, LogStream } from '../../kubernetes/log-entry.ts';
import { getSourceId, isUnreadInput, memoizeBySource } from '../../kubernetes/source.ts';
import { concatArrays, uniqueBy } from '../../util/collections.ts';
import { DAY, mergeIntervals } from '../../util/time.ts';
import { toExtraEntry } from '../aggregate-repeats.ts';
import { type IngestOptions, parseInputs, type RequestHooks, type UnmergedRecords } from '../ingest.ts';
import { TOKEN_NAME_PREFIX } from '../mask.ts';
import { type PackableRecords, RecordUnpacker } from '../packed.ts';
import { createEmptyParseResult } from '../parsed.ts';
import { createFilePredicate, createOriginalPredicate, type Selection, shouldKeepStages } from '../selection.ts';
import type { Interned } from '../table/dictionary.ts';
import { findMatchingRows } from '../table/find-rows.ts';
import type { RequestTable } from '../table/table.ts';
import { restoreLineNumbers } from './block-index.ts';
import { getResultSectionName, type IndexContents, type IndexMetadata, type ResultKey } from './contents.ts';
import {
  createInputRenamer,
  findIdentityMismatch,
  getIndexIdentity,
  mapInputNames,
  STALE_INDEX_REASON,
} from './identity.ts';
import {
  CORRUPT_INDEX_REASON,
  CorruptIndexError,
  castStoredValue,
  IndexFile,
  UnusableIndexError,
} from './index-file.ts';
import { isInputUnchanged } from './input-fingerprint.ts';
import { createReparseSource, type ReparsedBlocks } from './reparse.ts';
import { createReparsePlan, type FileName, getFileKey, type ReparsePlan, toFileName } from './reparse-plan.ts';
import { createEmptyTable, StoredTable } from './table.ts';

export class InputIndex {
  readonly #file: IndexFile<IndexMetadata>;
  readonly #inputs: readonly string[];
  readonly #options: IngestOptions;
  readonly #renameInputs: ReturnType<typeof createInputRenamer>;
  readonly #inputNames: ReadonlyMap<string, string>;

  /** Verifies the index against `inputs` and `options`. Throws `UnusableIndexError` with the reason. */
  constructor(path: string, inputs: readonly string[], options: IngestOptions) {
    const file = IndexFile.open<IndexMetadata>(path);
    const { metadata } = file;
    const currentIdentity = getIndexIdentity(inputs, options);
    const mismatch = findIdentityMismatch(metadata, currentIdentity);
    if (mismatch !== null) throw new UnusableIndexError(mismatch);
    if (!isInputUnchanged(inputs, file.getSection('paths').readAll(), metadata))
      throw new UnusableIndexError(STALE_INDEX_REASON);
    this.#file = file;
    this.#inputs = inputs;
    this.#options = options;
    this.#inputNames = mapInputNames(metadata, currentIdentity);
    this.#renameInputs = createInputRenamer(this.#inputNames);
  }

  /** Returns null if nothing is stored under `key`, or if the result may quote an input by another spelling. */
  getCachedResult<Result>(key: ResultKey<Result>): Result | null {
    const name = getResultSectionName(key);
    const isUsable = this.#file.has(name) && (this.#renameInputs === null || !this.#file.metadata.quotesInputs);
    return isUsable ? castStoredValue<Result>(this.#deserializeSection(name)) : null;
  }

  async loadUnmergedRecords(selection: Selection, hooks: RequestHooks): Promise<UnmergedRecords | null> {
    // The index has only hashes of token names, so it cannot apply a filter that names one.
    if (JSON.stringify(selection).includes(TOKEN_NAME_PREFIX)) return null;
    const isIncluded = createFilePredicate(selection);
    const base = this.#loadSection('base');
    const auditLogs = base.auditLogs.filter(({ source }) => isIncluded(source.file));
    const excludesAuditLogs = auditLogs.length < base.auditLogs.length;
    // Undated requests and the table's objects and actors do not record which file they came from.
    if (excludesAuditLogs && auditLogs.length + base.undatedAuditIds.length > 0) return null;
    const requests = excludesAuditLogs ? createEmptyTable() : await this.#loadRequests(selection, base, hooks);
    if (requests === null) return null;
    const parsed = {
      ...createEmptyParseResult(),
      ...base,
      auditLogs,
      logSignals: selection.logs === 'none' ? [] : base.logSignals.filter(({ source }) => isIncluded(source.file)),
      invalidAuditEvents: base.invalidAuditEvents.filter(({ file }) => isIncluded(file)),
      ...(selection.objects && this.#loadSection('objects')),
      ...(await this.#loadRecords(selection, base, hooks)),
    };
    return { parsed, requests };
  }

  /** Returns every file that walking the inputs would encounter. */
  listSeenFiles(): string[] {
    return this.#loadSection('seen').map((file) => this.#inputNames.get(file) ?? file);
  }

  #loadSection<Name extends keyof IndexContents>(name: Name): IndexContents[Name] {
    return castStoredValue<IndexContents[Name]>(this.#deserializeSection(name));
  }

  #deserializeSection(name: string): unknown {
    const value: unknown = deserialize(this.#file.getSection(name).readAll());
    this.#renameInputs?.(value);
    return value;
  }

  /** The caller applies the filter to whatever this returns. */
  async #loadRequests(selection: Selection, base: IndexContents['base'], hooks: RequestHooks) {
    const { requests } = selection;
    const table = new StoredTable(this.#file, this.#renameInputs);
    if (requests === 'none') return createEmptyTable(table.dictionaries);
    if (requests === 'all') return createOriginalPredicate(selection) === null ? table : null;
    // Whether requests days after the rest are outliers depends on how many of them were retained.
    const active = base.auditLogs.flatMap((log) => log.active);
    if (shouldKeepStages(selection) || mergeIntervals(active, DAY).length > 1) return null;
    if (createOriginalPredicate(selection) === null && createAuditEventPredicate(requests.matching) === null)
      return table;

    const filter = { ...requests.matching, uris: [], annotations: [] };
    const rows = findMatchingRows(table, filter);
    const files = findRequestFiles(table, rows);
    if (files === null || files.length === uniqueBy(table.getDistinctValues('source'), getFileKey).length) return null;
    const { requests: reparsed } = await this.#reparse({ files, includesCorruptFiles: false }, selection, hooks);
    // The last stage of a watch can be in a file that was not reparsed, and match differently from its first.
    if (findMatchingRows(reparsed, filter).length !== rows.length) return null;
    // A table also lists the values of excluded requests, for suggestions and for redaction.
    const addDistinctValues = <Column extends keyof Interned>(column: Column) => {
      for (const value of table.getDistinctValues(column)) reparsed.dictionaries[column].add(value);
    };
    for (const column of ['object', 'actor', 'call', 'source'] as const) addDistinctValues(column);
    return reparsed;
  }

  /** Loads the cached Events and log entries, and reparses the files that the selection needs. */
  async #loadRecords(selection: Selection, { problems }: IndexContents['base'], hooks: RequestHooks) {
    const { logs } = selection;
    const isIncluded = createFilePredicate(selection);
    const streams = logs === 'none' ? [] : this.#loadSection('streams');
    const mayReparse = logs !== 'none' || problems.length > 0;
    const plan: ReparsePlan = mayReparse
      ? createReparsePlan(selection, this.#loadSection('files'), streams)
      : { files: [], includesCorruptFiles: false };
    const searchedFiles = plan.files.filter(({ words, blocks }) => words && !blocks).map(toFileName);
    const { parsed: reparsed, reparsedBlocks } = await this.#reparse(plan, { ...selection, searchedFiles }, hooks);
    const reparsedByFile = groupByFile(reparsed.logs);
    const cached = this.#loadCachedRecords(selection);
    const entriesByFile = groupByFile(cached.logs);
    const fullyParsedKeys = new Set<string>();
    for (const file of plan.files) {
      const [key, blocks] = [getFileKey(file), reparsedBlocks.get(getFileKey(file))];
      if (blocks === undefined) continue;
      const entries = reparsedByFile.get(key) ?? [];
      if (blocks !== null) restoreLineNumbers(entries, blocks);
      else if (!file.words) fullyParsedKeys.add(key);
      entriesByFile.set(key, file.words ? mergeMentionedEntries(entriesByFile.get(key) ?? [], entries) : entries);
    }
    // A log's coverage is known only if the whole log was parsed.
    const isFullyReparsed = ({ source }: LogStream) => fullyParsedKeys.has(getFileKey(source));
    return {
      events: cached.events,
      logs: concatArrays([...entriesByFile.values()].filter(([first]) => first && isIncluded(first.source.file))),
      streams: [
        ...streams.filter((stream) => isIncluded(stream.source.file) && !isFullyReparsed(stream)),
        ...reparsed.streams.filter(isFullyReparsed),
      ],
      ...(plan.includesCorruptFiles && { problems: [...reparsed.problems, ...problems.filter(isUnreadInput)] }),
    };
  }

  /** Returns the cached records that the selection includes. */
  #loadCachedRecords({ logs, objects, logFilter }: Selection): PackableRecords {
    const unpackSection = (name: 'logs' | 'unresolvedLogs' | 'events') =>
      new RecordUnpacker().unpack(this.#loadSection(name));
    const needsLogs = logs === 'notable';
    const unresolved = needsLogs ? unpackSection('unresolvedLogs').logs : [];
    const resolved = needsLogs && logFilter?.period !== EMPTY_PERIOD ? unpackSection('logs').logs : [];
    const entries = unresolved.concat(resolved);
    return {
      logs: logFilter === undefined ? entries : entries.filter(createLogEntryPredicate(logFilter)),
      events: objects ? unpackSection('events').events : [],
    };
  }

  async #reparse(plan: ReparsePlan, selection: Selection, hooks: RequestHooks) {
    const reparsedBlocks: ReparsedBlocks = new Map();
    if (plan.files.length === 0)
      return { parsed: createEmptyParseResult(), requests: createEmptyTable(), reparsedBlocks };
    const { fileSource, isSmall } = createReparseSource(this.#inputs, plan, reparsedBlocks);
    const options = { ...this.#options, ...(isSmall && { jobs: 1 }), observer: undefined, isSubset: true, fileSource };
    return { ...(await parseInputs(this.#inputs, selection, options, hooks)), reparsedBlocks };
  }
}

function groupByFile(entries: readonly LogEntry[]): Map<string, LogEntry[]> {
  const getSourceKey = memoizeBySource(getFileKey);
  return Map.groupBy(entries, ({ source }) => getSourceKey(source));
}

/**
 * Merges `reparsedEntries`, which come from a search for a name, into the `cachedEntries` of the whole file. A
 * classification can depend on lines that the search skipped, so the cached one takes precedence.
 */
function mergeMentionedEntries(cachedEntries: readonly LogEntry[], reparsedEntries: readonly LogEntry[]): LogEntry[] {
  const getId = memoizeBySource(getSourceId);
  const uncached = new Set(reparsedEntries.filter(({ text }) => text !== null));
  const byLine = Map.groupBy(uncached, ({ line }) => line);
  for (const entry of cachedEntries) {
    const match = byLine.get(entry.line)?.find(({ source }) => getId(source) === getId(entry.source));
    entry.text = match?.text ?? null;
    if (match !== undefined) uncached.delete(match);
  }
  return [...cachedEntries, ...Array.from(uncached, toExtraEntry)];
}

/** Returns null if another file may contain an event of one of the requests, as an aggregated server's log does. */
function findRequestFiles(table: RequestTable, rows: Uint32Array): FileName[] | null {
  const sources = new Set<FileName>();
  for (const row of rows) {
    const request = table.at(row);
    if (mayBeForwarded(request)) return null;
    sources.add(request.source);
  }
  return uniqueBy(sources, getFileKey).map(toFileName);
}

/** Returns a reason that completes "the index …", or null if `error` is not about the index. */
export function describeIndexError(error: unknown): string | null {
  if (error instanceof UnusableIndexError) return error.message;
  if (error instanceof CorruptIndexError) return CORRUPT_INDEX_REASON;
  return error instanceof Error && 'syscall' in error ? `cannot be read (${describeFileSystemError(error)})` : null;
}
