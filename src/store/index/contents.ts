/** The sections of an index other than the request table. Each is loaded only by a query that needs it. */

import { serialize } from 'node:v8';
import { maskForIndex } from '../mask.ts';
import { mergeSnapshots } from '../merge-objects.ts';
import { type PackableRecords, type PackedRecords, RecordPacker } from '../packed.ts';
import type { ParseResult } from '../parsed.ts';
import type { IndexIdentity } from './identity.ts';
import { type InputFingerprints } from './input-fingerprint.ts';
import type { FileName, FileSummaries } from './reparse-plan.ts';

export interface IndexMetadata extends IndexIdentity, InputFingerprints {
  made: string;
  /** True if findings quote an input's name as it was typed, which is the case for a file that is itself an input. */
  quotesInputs: boolean;
}

/** The name of a stored result. `resultType` exists only in the type, which links the writer to the reader. */
export type ResultKey<Result> = string & { readonly resultType?: Result };

/** Parsed records are stored unmerged, so that each command merges exactly what it would have parsed. */
export interface IndexContents {
  base: Pick<
    ParseResult,
    'auditLogs' | 'undatedAuditIds' | 'invalidAuditEvents' | 'collectedAt' | 'problems' | 'logSignals'
  >;
  streams: ParseResult['streams'];
  /** The entries that `analyze` retains and that have a complete timestamp. */
  logs: PackedRecords;
  /** The retained entries that lack a year, a zone or a timestamp. */
  unresolvedLogs: PackedRecords;
  events: PackedRecords;
  objects: Pick<ParseResult, 'eventsCollected' | 'listings' | 'alerts' | 'snapshots' | 'skipped'>;
  files: FileSummaries;
  /** Every file encountered. The redactor learns names from these paths. */
  seen: FileName['file'][];
}

export function serializeSections(contents: Partial<IndexContents>): [string, Uint8Array][] {
  return Object.entries(contents).map(([name, value]) => [name, serialize(value)]);
}

export const getResultSectionName = (key: string) => `result ${key}`;

/** Returns the section that stores `result`, masked, under `key`. */
export function serializeResult<Result>(key: ResultKey<Result>, result: NoInfer<Result>): [string, Uint8Array] {
  return [getResultSectionName(key), serialize(maskForIndex(result))];
}

export function buildIndexContents(parsed: ParseResult): Partial<IndexContents> {
  const { streams, logs, skipped, events, eventsCollected, snapshots, listings, alerts, ...base } = parsed;
  // The other forms can be merged only after their namespaces are resolved.
  const { complete = [], others = [] } = Object.groupBy(snapshots, ({ form }) =>
    form === 'object' ? 'complete' : 'others',
  );
  const packRecords = (records: Partial<PackableRecords>) =>
    new RecordPacker().pack({ logs: [], events: [], ...records });
  return {
    base,
    streams,
    logs: packRecords({ logs: logs.filter(({ clock }) => clock === 'complete') }),
    unresolvedLogs: packRecords({ logs: logs.filter(({ clock }) => clock !== 'complete') }),
    events: packRecords({ events }),
    objects: { eventsCollected, listings, alerts, skipped, snapshots: [...mergeSnapshots(complete), ...others] },
  };
}
