/** The factory for rules that report a request which keeps failing in the same way. */

import type { ClusterModel } from '../cluster/cluster-model.ts';
import type { Failure, Reason } from '../cluster/failures/failure.ts';
import { isNonEmpty, type NonEmpty } from '../util/collections.ts';
import { type FailureSeries, type FailureSummary, sortByLength, summarizeFailures } from './failure-series.ts';
import type { Diagnostic, Rule } from './rule.ts';

export interface FailureLoop<R extends Reason> extends FailureSummary {
  /** The series that have one cause, longest first. */
  seriesList: NonEmpty<FailureSeries<R>>;
}

/** By default, a diagnostic is a proven warning with the fields of its `FailureSummary`. */
export type LoopDiagnosis<Details> = Partial<Diagnostic<Details>> & { details: Details };

interface FailureLoopRule<R extends Reason, Details, Name extends string>
  extends Pick<Rule<Details, Name>, 'name' | 'title' | 'thresholds' | 'chart' | 'formatMessage'> {
  listSeries(cluster: ClusterModel): Iterable<FailureSeries<R>>;
  /** Returns the runs of `series` that meet `thresholds`. Empty runs are ignored. */
  findRuns(series: FailureSeries<R>, thresholds: Record<Name, number>, cluster: ClusterModel): Failure<R>[][];
  /** Runs with equal keys form one diagnostic. By default, each run has its own. */
  getCauseKey?(run: FailureSeries<R>): string;
  diagnose(loop: FailureLoop<R>, cluster: ClusterModel): LoopDiagnosis<Details>;
}

export function defineFailureLoopRule<R extends Reason, Details, Name extends string>(
  rule: FailureLoopRule<R, Details, Name>,
): Rule<Details, Name> {
  return {
    ...rule,
    needs: ['audit', 'logs', 'events'],
    detect(cluster, thresholds) {
      const findRuns = (seriesList: Iterable<FailureSeries<R>>, values: Record<Name, number>) =>
        [...seriesList].flatMap((series) => rule.findRuns(series, values, cluster)).filter(isNonEmpty);
      const causes = Map.groupBy(
        findRuns(rule.listSeries(cluster), thresholds),
        (run) => rule.getCauseKey?.(run) ?? run,
      );
      return Array.from(causes.values(), (seriesList): Diagnostic<Details> => {
        const summary = summarizeFailures(cluster, sortByLength(seriesList));
        return {
          ...summary,
          severity: 'warning',
          confidence: 'proven',
          meetsThresholds: (values) => values === thresholds || findRuns(seriesList, values).length > 0,
          ...rule.diagnose({ ...summary, seriesList }, cluster),
        };
      });
    },
  };
}
