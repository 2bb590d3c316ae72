/** Message fragments shared by the rules that report repeated operations. */
import type { ClusterModel } from '../cluster/cluster-model.ts';
import { RequestRow } from '../store/table/row.ts';
import { formatDuration, pluralize } from '../util/format-text.ts';
import type { Diagnostic } from './rule.ts';

/** Returns a phrase such as `once` or `12 times in 40 s`. */
export function formatOccurrences({ count, from, to }: Pick<Diagnostic, 'count' | 'from' | 'to'>): string {
  if (count === 1) return 'once';
  return (count === 2 ? 'twice' : pluralize(count, 'time')) + (to > from ? ` in ${formatDuration(to - from)}` : '');
}

/** Returns the arguments that are strings, so that a conditional note can be written as `condition && text`. */
export function listNotes(...notes: (string | false | null | undefined)[]): string[] {
  return notes.filter((note): note is string => Boolean(note));
}

/** Formats the time from the end of `earlier` to the start of `later`, corrected for clock skew and never negative. */
export function formatRequestDelay(cluster: ClusterModel, earlier: RequestRow, later: RequestRow): string {
  return formatDuration(Math.max(cluster.getSkew().getTimeBetween(earlier, later), 0));
}
