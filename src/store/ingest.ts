import type { Request } from '../kubernetes/request.ts';
import { collectSources, getSourceId, type Problem, type SkippedFile } from '../kubernetes/source.ts';
import { InquestError } from '../util/errors.ts';
import { compareStrings, formatList, pluralize } from '../util/format-text.ts';
import { getBoundingInterval, getDatedBoundingInterval, mergeIntervals } from '../util/time.ts';
import { type AuditLog, MAX_AUDIT_LOG_GAP } from './audit-log.ts';
import { getBundleTimestamps, resolveAges, resolveBundleZones } from './collection-time.ts';
import { createUnusedInputNotes, formatEmptyInputError } from './empty-input.ts';
import { resolveLogOwners } from './log-owners.ts';
import { mergeWithManifests } from './manifests.ts';
import { maskRecords } from './mask.ts';
import { createModelMemoryGuard, type MemoryGuard } from './memory-guard.ts';
import { mergeLogs } from './merge-logs.ts';
import { mergeAlerts, mergeEvents, mergeListings, removeReprintedEvents } from './merge-objects.ts';
import { resolveNamespaces } from './namespaces.ts';
import type { ParseResult } from './parsed.ts';
import { type ReadOptions, readInputs } from './read.ts';
import { type Selection, shouldKeepStages } from './selection.ts';
import type { Store } from './store.ts';
import type { RowBatch } from './table/batch.ts';
import { BatchMerger } from './table/merger.ts';
import { RequestRow } from './table/row.ts';
import { RequestTable } from './table/table.ts';
import { createJournalOffsetLookup, resolveUnits } from './units.ts';

export interface IngestOptions extends ReadOptions {
  /** The year for log lines that have none. */
  year?: number | undefined;
  /** The time zone for log lines that have none: an IANA name or an offset. The default is UTC. */
  logZone?: string | undefined;
}

/** Hooks for processing requests as they are read, for a caller that cannot retain them all. */
export interface RequestHooks {
  /**
   * Receives requests instead of the store, in no particular order and including duplicates. They are valid only until
   * the promise settles.
   */
  stream?: (requests: Request[]) => Promise<void>;
  /** The default guard reserves enough memory to build the cluster model. */
  onGrowth?: MemoryGuard;
}

/** Reads `inputs` once into a store. Throws `InquestError` if they contain nothing that `selection` needs. */
export async function ingestInputs(
  inputs: readonly string[],
  selection: Selection,
  options: IngestOptions = {},
  hooks: RequestHooks = {},
): Promise<Store> {
  return buildStore(inputs, selection, options, await parseInputs(inputs, selection, options, hooks));
}

/** The parsed records, of which only the requests have been merged. */
export interface UnmergedRecords {
  parsed: ParseResult;
  requests: RequestTable;
}

export async function parseInputs(
  inputs: readonly string[],
  selection: Selection,
  options: ReadOptions,
  { stream, onGrowth = createModelMemoryGuard() }: RequestHooks = {},
): Promise<UnmergedRecords> {
  const merger = new BatchMerger();
  const onRows = async (thread: number, rows: RowBatch) => {
    merger.add(thread, rows);
    if (stream === undefined) return onGrowth(merger.bytes);
    // Streamed rows are not retained, but their interned users, objects and messages are.
    onGrowth(0);
    await stream(Array.from({ length: merger.count }, (_, row) => new RequestRow(merger, row)));
    merger.clear();
  };
  const parsed = await readInputs(inputs, selection, options, onRows, stream !== undefined);
  merger.finish();
  const requests = new RequestTable(merger, merger.count, shouldKeepStages(selection));
  maskRecords(parsed, requests, selection);
  return { parsed, requests };
}

/** Takes ownership of `parsed` and modifies it in place. */
export async function buildStore(
  inputs: readonly string[],
  selection: Selection,
  options: IngestOptions,
  { parsed, requests }: UnmergedRecords,
): Promise<Store> {
  const merged = await mergeParsed(parsed, options);
  const errorMessage = formatEmptyInputError(inputs, selection, merged);
  if (errorMessage !== null) throw new InquestError(errorMessage);
  merged.notes.push(...createUnusedInputNotes(inputs, selection, merged));
  const store = { inputs, requests, ...merged };
  options.observer?.onStore(store);
  return store;
}

async function mergeParsed(
  parsed: ParseResult,
  { year, logZone }: IngestOptions,
): Promise<Omit<Store, 'inputs' | 'requests'>> {
  const auditLogs = mergeAuditLogs(parsed.auditLogs);
  resolveNamespaces(parsed);
  parsed.events = removeReprintedEvents(parsed.events);
  // Must run before `resolveAges`: an undated age identifies a snapshot as a table row, and so as the less detailed
  // duplicate.
  const { snapshots, manifests } = mergeWithManifests(parsed.snapshots.filter(({ unit }) => unit === undefined));
  const getJournalOffset = createJournalOffsetLookup(parsed.snapshots);
  const units = resolveUnits(parsed.snapshots, snapshots);
  const bundleTimestamps = getBundleTimestamps({ ...parsed, snapshots });
  const getCollectionInterval = () => {
    const times = parsed.collectedAt.length > 0 ? parsed.collectedAt : [...bundleTimestamps.values()];
    return getBoundingInterval(times.map((time) => ({ from: time, to: time })));
  };
  resolveLogOwners(collectSources(parsed.streams, parsed.logs, parsed.logSignals), snapshots);
  const datedInterval = getDatedBoundingInterval([
    getCollectionInterval(),
    ...auditLogs.map(({ active }) => getBoundingInterval(active)),
    ...parsed.events.map(({ first, last }) => ({ from: first, to: last })),
    ...snapshots.map(({ created }) => (created === null ? null : { from: created, to: created })),
  ]);
  const logs = await mergeLogs(parsed.logs, parsed.streams, parsed.logSignals, {
    reference: datedInterval?.to ?? null,
    year,
    logZone,
    getJournalOffset,
  });
  const zoneNotes = resolveBundleZones(bundleTimestamps, logs.streams);
  const collected = getCollectionInterval();
  // A table pasted next to a bundle may have been printed at any time.
  resolveAges(
    { ...parsed, snapshots: [...snapshots, ...units] },
    (source) => bundleTimestamps.get(source) ?? (source.file === source.input ? null : (collected?.to ?? null)),
  );
  const undatedRequests = new Set(parsed.undatedAuditIds).size;
  const undatedNote = `${pluralize(undatedRequests, 'request')} had no timestamp, and so could only be counted`;
  return {
    undatedRequests,
    auditLogs,
    logs: logs.entries,
    streams: logs.streams,
    logSignals: logs.signals,
    events: mergeEvents(parsed.events),
    eventsCollected: parsed.eventsCollected,
    snapshots,
    manifests,
    units,
    listings: mergeListings(parsed.listings),
    alerts: mergeAlerts(parsed.alerts),
    collected,
    problems: [...parsed.problems, ...getInvalidEventProblems(parsed)].sort(compareProblems),
    skipped: parsed.skipped.sort(compareFiles),
    notes: [
      ...logs.notes,
      ...zoneNotes,
      ...formatUnterminatedListNotes(parsed.listings),
      ...(undatedRequests > 0 ? [undatedNote] : []),
    ],
  };
}

function mergeAuditLogs(logs: readonly AuditLog[]): AuditLog[] {
  const bySource = [...Map.groupBy(logs, ({ source }) => getSourceId(source))].sort(([a], [b]) => compareStrings(a, b));
  return bySource.map(([, sourceLogs]) => ({
    source: sourceLogs[0].source,
    events: sourceLogs.reduce((sum, { events }) => sum + events, 0),
    scanned: sourceLogs.reduce((sum, { scanned }) => sum + scanned, 0),
    active: mergeIntervals(
      sourceLogs.flatMap(({ active }) => active),
      MAX_AUDIT_LOG_GAP,
    ),
  }));
}

/** Returns one problem per file, located at its first invalid event. */
function getInvalidEventProblems({ invalidAuditEvents }: ParseResult): Problem[] {
  return Array.from(Map.groupBy(invalidAuditEvents, ({ input, file }) => `${input}\0${file}`).values(), (events) => ({
    ...events[0],
    message: `left out ${pluralize(events.length, 'audit event')} without a verb or a readable time`,
  }));
}

function compareFiles(a: Problem | SkippedFile, b: Problem | SkippedFile): number {
  return compareStrings(a.input, b.input) || compareStrings(a.file, b.file);
}

function compareProblems(a: Problem, b: Problem): number {
  return compareFiles(a, b) || (a.line ?? 0) - (b.line ?? 0) || compareStrings(a.message, b.message);
}

function formatUnterminatedListNotes(listings: ParseResult['listings']): string[] {
  const files = listings.flatMap(({ source, isUnterminated }) => (isUnterminated ? source.file : [])).sort();
  if (files.length === 0) return [];
  return [
    `the list in ${formatList(files)} has no final newline, so it may be truncated, and nothing is concluded from ` +
      'the objects that it lacks: add the newline if it is complete',
  ];
}
