import { getIssuesForResource } from '../cluster/state/health.ts';
import { exceedsMinDuration, type HealthIssue } from '../cluster/state/health-issue.ts';
import { getStatusHistory } from '../cluster/state/history.ts';
import { findCauseCandidates } from '../cluster/state/operators.ts';
import { filterMap } from '../util/collections.ts';
import { formatList, pluralize } from '../util/format-text.ts';
import { createCurrentDependencies, createOnsetDependencies, findChangeInProgress } from './state-diagnostic.ts';
import { formatNamedObject, getStateLabel, listNotes, summarizeMessage } from './state-messages.ts';
import { defineStateRule } from './state-rule.ts';

const MAX_NAME_COUNT = 3;

interface OperatorIssue extends HealthIssue {
  /** All issues of the ClusterOperator, worst first. */
  allIssues: HealthIssue[];
}

export const operatorUnhealthy = defineStateRule<OperatorIssue>({
  name: 'operator-unhealthy',
  title: 'a ClusterOperator that is unavailable or Degraded',
  lastingSeconds: { default: 300, meaning: 'how long the condition must last; below this the severity is info' },
  findIssues: (cluster, minDuration) =>
    getIssuesForResource(cluster, 'clusteroperators').flatMap((allIssues) => {
      // An operator that has been degraded for hours is reported, even if it only just became unavailable.
      const isPersistent = (issue: HealthIssue) =>
        exceedsMinDuration(cluster, issue, minDuration) && !findChangeInProgress(cluster, issue.since);
      const issue = allIssues.find(isPersistent) ?? allIssues[0];
      return issue ? { ...issue, allIssues } : [];
    }),
  classifyIssue(cluster, issue) {
    const { condition, reason, since, allIssues } = issue;
    const candidates = allIssues.map((entry) => ({ ...findCauseCandidates(cluster, entry), since: entry.since }));
    return {
      severity: condition === 'Available' ? 'error' : 'warning',
      during: findChangeInProgress(cluster, since),
      records: listOtherIssues(issue).flatMap(({ records }) => records),
      ...(reason !== null && { group: `${condition} ${reason}` }),
      dependencies: [
        ...candidates.flatMap(({ named }) => createCurrentDependencies(named)),
        ...candidates.flatMap((entry) => createOnsetDependencies(entry.owned, entry.since)),
      ],
    };
  },
  formatSubject: ({ object }) => formatNamedObject('ClusterOperator', object.name),
  describeIssue(cluster, issue) {
    const { object, snapshot, condition, status, since } = issue;
    const earlierCount = getStatusHistory(cluster, object)
      .filter((change) => change.type === condition && change.status === status)
      .filter(({ before, time }) => before !== null && time < (since ?? -Infinity)).length;
    return {
      notes: listNotes(
        ...listOtherIssues(issue).map(
          (other) =>
            `it is also ${getStateLabel(other)}${other.message && other.message !== issue.message ? `: ${summarizeMessage(other.message, 200)}` : ''}`,
        ),
        earlierCount > 1 && `it became ${getStateLabel(issue)} at least ${earlierCount} times before`,
        !snapshot &&
          'the ClusterOperator itself was not collected; this is the last status change that its operator reported',
      ),
      help: '',
    };
  },
  describeIssues(issues, { condition }) {
    const subject = pluralize(issues.length, 'ClusterOperator');
    const names = formatList(filterMap(issues, getIssueName), MAX_NAME_COUNT);
    const state = condition === 'Available' ? 'unavailable' : 'degraded';
    return { subject, headlineSubject: names.length <= 32 ? `ClusterOperators ${names}` : subject, state };
  },
});

const getIssueName = ({ object }: HealthIssue) => object.name;

function listOtherIssues({ allIssues, records }: OperatorIssue): HealthIssue[] {
  return allIssues.filter((other) => other.records !== records);
}
