/** The factory for rules that report objects whose status is unhealthy at collection time. */
import type { ClusterModel } from '../cluster/cluster-model.ts';
import type { HealthIssue } from '../cluster/state/health-issue.ts';
import type { Facts } from '../kubernetes/report.ts';
import type { NonEmpty } from '../util/collections.ts';
import { type Micros, SECOND } from '../util/time.ts';
import type { Message, Rule, Threshold } from './rule.ts';
import {
  createStateDiagnostic,
  type StateDetails,
  type StateDiagnostic,
  type StateOptions,
} from './state-diagnostic.ts';
import {
  formatGroupReasonSuffix,
  formatGroupStatePhrase,
  formatStateMessage,
  formatStatePhrase,
  getStateLabel,
  mergeMemberMessages,
} from './state-messages.ts';

interface StateRule<Issue extends HealthIssue> extends Pick<Rule, 'name' | 'title' | 'joinsSeverities'> {
  /** The rule's only threshold. Its value is passed as `minDuration`. */
  lastingSeconds: Threshold;
  /** Returns at most one issue per object. */
  findIssues(cluster: ClusterModel, minDuration: Micros): Issue[];
  /** Returns the severity, the group key and the dependencies of `issue`. */
  classifyIssue(cluster: ClusterModel, issue: Issue): StateOptions;
  /** Returns the subject of the headline, such as `node worker-2`. */
  formatSubject(issue: Issue): string;
  /** `message` is the default. The returned `notes` precede its notes, and other fields replace its fields. */
  describeIssue(
    cluster: ClusterModel,
    issue: Issue,
    message: ReturnType<typeof formatStateMessage>,
  ): Partial<Message> & Pick<Message, 'help'>;
  describeIssues(issues: Issue[], first: Issue): GroupDescription;
}

interface GroupDescription {
  /** Such as `3 nodes`. */
  subject: string;
  /** Replaces `subject` in the headline. */
  headlineSubject?: string;
  /** Defaults to the state of the first issue. */
  state?: string;
  /** Precede the notes that all issues share. */
  notes?: string[];
  /** Override the facts of the oldest issue. */
  facts?: Facts;
}

export function defineStateRule<Issue extends HealthIssue>(
  rule: StateRule<Issue>,
): Rule<StateDetails<Issue>, 'lastingSeconds'> {
  const { name, title, joinsSeverities, lastingSeconds } = rule;
  return {
    name,
    title,
    needs: ['snapshots', 'events'],
    thresholds: { lastingSeconds },
    chart: { rows: 'conditions' },
    ...(joinsSeverities && { joinsSeverities }),
    detect(cluster, thresholds) {
      const minDuration = thresholds.lastingSeconds * SECOND;
      return rule.findIssues(cluster, minDuration).map((issue) => {
        const headline = `${rule.formatSubject(issue)} ${formatStatePhrase(cluster, issue)}`;
        const { diagnosis, confidence, records } = issue.blocker ?? {};
        return createStateDiagnostic(cluster, issue, headline, {
          minDuration,
          ...(records && { diagnosis, records, keyRecords: records }),
          ...(confidence === 'likely' && { confidence }),
          ...rule.classifyIssue(cluster, issue),
        });
      });
    },
    formatMessage(group, cluster) {
      const message = mergeMemberMessages(group, ({ details }) => {
        const defaults = formatStateMessage(details);
        const { notes = [], ...overrides } = rule.describeIssue(cluster, details.issue, defaults);
        return { ...defaults, ...overrides, notes: [...notes, ...defaults.notes] };
      });
      const { issue: first, headline } = group[0].details;
      if (group.length === 1) return addBlocker(cluster, group, message, rule.formatSubject(first), headline);
      const issues = group.map(({ details }) => details.issue);
      const {
        subject,
        headlineSubject = subject,
        state = first.state,
        notes = [],
        facts,
      } = rule.describeIssues(issues, first);
      const predicate = formatGroupStatePhrase(group, state);
      const groupMessage = {
        ...message,
        headline: `${headlineSubject} ${predicate}`,
        summary: `${subject} ${predicate}${formatGroupReasonSuffix(group, predicate.includes(` ${first.reason}`) ? null : first.reason)}`,
        facts: { ...message.facts, ...facts },
        notes: [...new Set([...notes, ...(message.notes ?? [])])],
      };
      return addBlocker(cluster, group, groupMessage, headlineSubject, `${subject} ${predicate}`);
    },
  };
}

/** Makes `message` name the blocker of the first member of `group`, if it has one. `clause` states the symptom. */
function addBlocker(
  cluster: ClusterModel,
  group: NonEmpty<StateDiagnostic>,
  message: Message,
  subject: string,
  clause: string,
): Message {
  const { issue } = group[0].details;
  if (!issue.blocker) return message;
  const { headline, explanation, notes = [], help } = issue.blocker;
  const isUniform = group.every(({ details }) => details.issue.blocker?.explanation === explanation);
  const example = isUniform ? '' : `; for example ${issue.object.name}`;
  return {
    ...message,
    headline: `${subject} ${group.length > 1 ? 'are' : 'is'} ${getStateLabel(issue)}: ${headline}`,
    summary: explanation === undefined ? message.summary : `${clause}${example}: ${explanation}.`,
    notes: [...notes, ...(message.notes ?? [])],
    help: help.replace('kubectl', cluster.getPlatform().cli),
  };
}
