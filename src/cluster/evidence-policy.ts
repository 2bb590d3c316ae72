import type { Store } from '../store/store.ts';
import { sumBy } from '../util/collections.ts';

const MAX_EXCERPT_RECORD_COUNT = 500;

export interface EvidencePolicy {
  /** True for a few manually selected lines. Only the engine reads this; the model uses the fields below. */
  readonly isExcerpt: boolean;
  /** If true, an object or a field that is absent from the input is absent from the cluster. */
  readonly assumesCompleteInput: boolean;
  /** If true, errors that a healthy cluster also logs are ignored unless they recur or are confirmed. */
  readonly ignoresRoutineErrors: boolean;
}

/** An excerpt is small, and comes from plain files or a pipe rather than a bundle's directories. */
export function getEvidencePolicy({ auditLogs, streams, events, snapshots, collected }: Store): EvidencePolicy {
  const lineCount = sumBy(auditLogs, (log) => log.events) + sumBy(streams, (stream) => stream.lines);
  const isExcerpt =
    collected === null &&
    lineCount + events.length + snapshots.length <= MAX_EXCERPT_RECORD_COUNT &&
    [...auditLogs, ...streams, ...events, ...snapshots].every(({ source }) => source.file === source.input);
  return { isExcerpt, assumesCompleteInput: !isExcerpt, ignoresRoutineErrors: !isExcerpt };
}
