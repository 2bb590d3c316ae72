/** Adds a note when an excerpt has errors but no findings, so that "no findings" is not read as "nothing is wrong". */
import type { ClusterModel, ResolvedLogEntry } from '../cluster/cluster-model.ts';
import type { Finding } from '../kubernetes/report.ts';
import { pluralize, truncateText } from '../util/format-text.ts';

const MAX_QUOTE_LENGTH = 160;

export function formatUnexplainedErrorNotes({ isExcerpt, logs }: ClusterModel, findings: readonly Finding[]): string[] {
  const errorEntries = isExcerpt && findings.length === 0 ? logs.filter(isErrorEntry) : [];
  const last = errorEntries.at(-1);
  if (last === undefined) return [];
  const quote = truncateText(last.message.split('\n', 1).join(), MAX_QUOTE_LENGTH);
  const locationPrefix = errorEntries.length === 1 ? 'at' : 'the last at';
  return [
    `no rule explains ${pluralize(errorEntries.length, 'error')} here, ${locationPrefix} line ${last.line}: ${quote}`,
  ];
}

function isErrorEntry({ level, classification }: ResolvedLogEntry): boolean {
  return (
    level === 'error' ||
    level === 'fatal' ||
    (classification?.kind === 'event' && classification.event.eventType === 'Warning')
  );
}
