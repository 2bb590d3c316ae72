import type { ClusterModel } from '../cluster/cluster-model.ts';
import { getObjectIdentity } from '../cluster/identity.ts';
import { getRecordTime } from '../cluster/records.ts';
import { getHealthIssues } from '../cluster/state/health.ts';
import { getAge, type HealthIssue } from '../cluster/state/health-issue.ts';
import { PHASE } from '../cluster/state/history.ts';
import {
  type CsvEventIssue,
  findCsvIssuesInEvents,
  listOperatorInstalls,
  type OperatorInstall,
} from '../cluster/state/installs.ts';
import { toResourceName } from '../kubernetes/kinds.ts';
import { extractCandidateNames } from '../kubernetes/mention.ts';
import type { ObjectKey } from '../kubernetes/object.ts';
import { getNamedTargets } from '../kubernetes/reference.ts';
import { citeSnapshot, type Snapshot } from '../kubernetes/snapshot.ts';
import { findMax, sumBy } from '../util/collections.ts';
import { formatList, pluralize } from '../util/format-text.ts';
import { type Micros, SECOND } from '../util/time.ts';
import { getTimelineArguments } from './next-command.ts';
import { defineRule, type Message } from './rule.ts';
import {
  createCurrentDependencies,
  createStateDiagnostic,
  type StateDetails,
  type StateDiagnostic,
} from './state-diagnostic.ts';
import {
  formatAgeSuffix,
  formatGroupReasonSuffix,
  formatNamedObject,
  formatReasonSuffix,
  formatStateMessage,
  formatStatePhrase,
  listNotes,
  listObjectNames,
  mergeMemberMessages,
  summarizeMessage,
} from './state-messages.ts';

const HELP = {
  plan: 'OLM does not retry a failed InstallPlan: fix the cause, then delete the Subscription, the ClusterServiceVersion and the InstallPlan, and recreate the Subscription',
  subscription:
    'check that the CatalogSource is up and has the package and channel, and that no other Subscription or leftover ClusterServiceVersion in the namespace conflicts',
  approval: "the Subscription requires manual approval: set the InstallPlan's spec.approved to true to proceed",
  csv: "OLM retries once the cause is fixed; the olm-operator's log shows each attempt",
};

const CSV_RESOURCE = 'clusterserviceversions';

interface InstallIssue extends HealthIssue {
  /** Null if only Events report the issue. */
  install: OperatorInstall | null;
  /** True if the object's current phase is a normal step of an install. */
  isPending?: boolean;
}

type InstallDiagnostic = StateDiagnostic<InstallIssue>;

export const operatorInstallFailed = defineRule({
  name: 'operator-install-failed',
  title: 'a failed OLM Subscription, InstallPlan or ClusterServiceVersion',
  needs: ['snapshots', 'events', 'logs'],
  thresholds: {
    lastingSeconds: { default: 600, meaning: 'how long an install may take; below this the severity is info' },
  },
  chart: { rows: 'conditions' },
  detect(cluster, { lastingSeconds }) {
    const snapshotDiagnostics = listOperatorInstalls(cluster).flatMap((install) => {
      const issue = findFirstIssue(cluster, install);
      if (issue) return createDiagnostic(cluster, install, issue, lastingSeconds * SECOND);
      return install.plan?.phase === 'RequiresApproval' ? createApprovalDiagnostic(cluster, install, install.plan) : [];
    });
    const eventDiagnostics = findCsvIssuesInEvents(cluster).map((issue) => createEventDiagnostic(cluster, issue));
    return [...snapshotDiagnostics, ...eventDiagnostics];
  },
  formatMessage(group, cluster) {
    const message = mergeMemberMessages(group, ({ details }) => formatInstallMessage(cluster, details));
    if (group.length === 1) return message;
    const { status, reason } = group[0].details.issue;
    const headline = `${pluralize(group.length, 'OLM operator')} ${status === 'RequiresApproval' ? 'wait for approval' : 'cannot be installed'}`;
    const summary = `${headline} (${formatList(listObjectNames(group), 4)})${formatGroupReasonSuffix(group, reason)}`;
    return { ...message, headline, summary };
  },
});

/** Returns the issue of the earliest failing step, since later steps only wait for it. */
function findFirstIssue(cluster: ClusterModel, { subscription, plan, csv }: OperatorInstall): HealthIssue | undefined {
  const [planIssue, subscriptionIssue, csvIssue] = [plan, subscription, csv].map((snapshot) =>
    snapshot ? getHealthIssues(cluster, snapshot)[0] : undefined,
  );
  if (csv?.phase === 'Succeeded')
    return subscriptionIssue?.condition === 'InstallPlanFailed' ? undefined : subscriptionIssue;
  const issues = [planIssue, subscriptionIssue, csvIssue].filter((issue) => issue !== undefined);
  return issues.find(({ isRoutine }) => !isRoutine) ?? issues[0];
}

function getInstallName({ target, subscription, plan }: OperatorInstall): string {
  return target?.name ?? subscription?.object.name ?? plan?.object.name ?? '';
}

function formatInstallName(install: OperatorInstall): string {
  const kind = install.target ? 'ClusterServiceVersion' : install.subscription ? 'Subscription' : 'InstallPlan';
  return formatNamedObject(kind, getInstallName(install));
}

function getInstallObjects({ target, subscription, plan }: OperatorInstall): ObjectKey[] {
  return [target, subscription?.object, plan?.object].flatMap((key) => key ?? []);
}

/** Omits the version, so that the next release's failure has the same identity. */
function getVersionlessIdentities(object: ObjectKey): string[] {
  return [getObjectIdentity({ ...object, name: object.name?.replace(/\.v?\d.*/, '') ?? null })];
}

/** Returns the ClusterServiceVersion's last failure since it last succeeded. OLM retries from Pending. */
function findPreviousFailure({ csv }: OperatorInstall) {
  const phases = csv?.olm?.phases ?? [];
  return phases
    .slice(phases.findLastIndex(({ phase }) => phase === 'Succeeded') + 1)
    .findLast(({ phase }) => phase === 'Failed');
}

function findBlockedStep({ plan }: OperatorInstall, { resource }: ObjectKey) {
  if (resource !== 'installplans') return undefined;
  return plan?.olm?.steps.find(({ status }) => /^(?:Unknown|NotPresent|NotCreated)$/.test(status));
}

/** Returns the worst issue of each object of `install` other than `object`. */
function findOtherIssues(cluster: ClusterModel, { subscription, plan, csv }: OperatorInstall, object: ObjectKey) {
  return [subscription, plan, csv].flatMap((snapshot) =>
    snapshot && snapshot.object !== object ? getHealthIssues(cluster, snapshot).slice(0, 1) : [],
  );
}

function formatFailurePredicate(install: OperatorInstall, object: ObjectKey): string {
  const { csv, subscription } = install;
  if (object === csv?.object && csv.olm?.phases.some(({ phase }) => phase === 'Succeeded'))
    return 'has stopped working';
  const replaces = csv?.olm?.replaces ?? subscription?.olm?.replaces;
  const isUpgrade = csv?.phase === 'Succeeded' || ![null, undefined, getInstallName(install)].includes(replaces);
  return `${subscription?.isQuoted ? 'could not' : 'cannot'} be ${isUpgrade ? 'upgraded' : 'installed'}`;
}

function createDiagnostic(
  cluster: ClusterModel,
  install: OperatorInstall,
  issue: HealthIssue,
  minDuration: Micros,
): InstallDiagnostic {
  const { object, condition, message, isRoutine: isPending } = issue;
  const previousFailure = findPreviousFailure(install);
  const isRoutine = isPending && previousFailure === undefined;
  const predicate = isRoutine ? formatStatePhrase(cluster, issue) : formatFailurePredicate(install, object);
  const headline = `${formatInstallName(install)} ${predicate}`;
  const step = findBlockedStep(install, object);
  const objects = getInstallObjects(install);
  return createStateDiagnostic(cluster, { ...issue, isRoutine, install, isPending }, headline, {
    severity: 'error',
    minDuration: isRoutine ? minDuration : 0,
    objects,
    records: findOtherIssues(cluster, install, object).flatMap(({ records }) => records),
    identities: getVersionlessIdentities(objects[0] ?? object),
    // A namespace is resolved as a whole, so one conflict is reported on all its Subscriptions.
    ...(object.resource !== CSV_RESOURCE && { group: `${object.namespace} ${condition} ${message}` }),
    message: [message, previousFailure?.message].filter(Boolean).join('\n'),
    dependencies: [
      ...createCurrentDependencies(
        step ? [{ group: step.group, resource: toResourceName(step.kind), namespace: null, name: step.name }] : [],
      ),
      ...getAwaitedObjects(issue).flatMap((key) => [
        ...createCurrentDependencies([key], ['selector']),
        ...createCurrentDependencies([key]),
      ]),
    ],
  });
}

function formatInstallMessage(cluster: ClusterModel, details: StateDetails<InstallIssue>): Message {
  const { issue } = details;
  const { install, object, condition, status, reason, since, isPending } = issue;
  const defaults = formatStateMessage(details);
  if (install === null) {
    const notes = ['the ClusterServiceVersion itself was not collected, and no later Event says that it succeeded'];
    return { ...defaults, facts: { phase: 'Failed', reason, seconds: null }, notes, help: HELP.csv };
  }
  const facts = { phase: condition === PHASE ? status : condition, reason, seconds: defaults.facts.seconds };
  const message = { ...defaults, facts, next: getTimelineArguments(object) };
  if (status === 'RequiresApproval') {
    const summary = `${formatInstallName(install)} has waited${formatAgeSuffix(cluster, since)} for someone to approve InstallPlan ${object.name}.`;
    return { ...message, summary, help: HELP.approval };
  }
  const isPlan = object.resource === 'installplans';
  const locationText = isPlan
    ? `: InstallPlan ${object.name} ${isPending ? 'has not finished' : 'failed'}`
    : `: the Subscription reports ${condition}`;
  const isCsv = object.resource === CSV_RESOURCE;
  return {
    ...message,
    summary: `${details.headline}${isCsv ? '' : locationText}${formatReasonSuffix(issue)}`,
    notes: [...formatInstallNotes(cluster, install, issue), ...defaults.notes],
    help: isCsv ? HELP.csv : isPlan || condition === 'InstallPlanFailed' ? HELP.plan : HELP.subscription,
  };
}

function formatInstallNotes(cluster: ClusterModel, install: OperatorInstall, issue: InstallIssue): string[] {
  const { object, isPending } = issue;
  const { plan, csv } = install;
  const [step, steps = []] = [findBlockedStep(install, object), plan?.olm?.steps];
  const csvIssue = findOtherIssues(cluster, install, object).find((other) => other.object === csv?.object);
  const unmetRequirements = (object === csv?.object ? (csv.olm?.steps ?? []) : [])
    .filter(({ status }) => status !== 'Present')
    .map(({ kind, name, status }) => `${kind} ${name} (${status})`);
  const failure = isPending && findPreviousFailure(install);
  return listNotes(
    step && `the InstallPlan stopped at step ${steps.indexOf(step) + 1} of ${steps.length}, ${step.kind} ${step.name}`,
    csvIssue &&
      `the ClusterServiceVersion ${csvIssue.isRoutine ? formatStatePhrase(cluster, csvIssue) : 'has failed'}${csvIssue.reason ? ` (${csvIssue.reason})` : ''}`,
    unmetRequirements.length > 0 && `requirements not met: ${formatList(unmetRequirements, 4)}`,
    failure && `its last attempt failed: ${summarizeMessage(failure.message ?? failure.reason ?? '', 200)}`,
    csv?.phase === 'Succeeded' && 'the installed version is running',
  );
}

/** Returns the Deployments or catalog that the message waits for. */
function getAwaitedObjects(issue: HealthIssue): ObjectKey[] {
  const message = issue.message ?? '';
  const words = extractCandidateNames(message);
  const { references = [], object } = issue.snapshot ?? {};
  const awaitedKeys: ObjectKey[] = getNamedTargets(references).filter(
    ({ resource, name }) =>
      words.has(name ?? '') || (resource === 'deployments' && /deployment|timeout/i.test(message)),
  );
  const name = /deployment "?([\w.-]+)/.exec(message)?.[1];
  if (name && object)
    awaitedKeys.unshift({ group: 'apps', resource: 'deployments', namespace: object.namespace, name });
  const isCatalogFailure = /rpc error|populate resolver cache|unhealthy|unreachable/.test(message);
  return awaitedKeys.filter(({ resource }) => resource !== 'catalogsources' || isCatalogFailure);
}

function createApprovalDiagnostic(cluster: ClusterModel, install: OperatorInstall, plan: Snapshot): InstallDiagnostic {
  const { object, created: since } = plan;
  const issue: InstallIssue = {
    object,
    snapshot: plan,
    state: 'waiting for approval',
    condition: PHASE,
    status: 'RequiresApproval',
    reason: null,
    message: null,
    since,
    isRoutine: false,
    records: [citeSnapshot(plan, since, 'RequiresApproval')],
    install,
  };
  const headline = `${formatInstallName(install)} ${formatStatePhrase(cluster, issue)}`;
  return createStateDiagnostic(cluster, issue, headline, {
    severity: 'info',
    objects: getInstallObjects(install),
    identities: getVersionlessIdentities(install.target ?? object),
    group: `${object.namespace}/${object.name}`,
  });
}

/** An Event shows that an attempt failed, but not the operator's current state. */
function createEventDiagnostic(cluster: ClusterModel, issue: CsvEventIssue): InstallDiagnostic {
  const { object, since, records } = issue;
  const { from } = getAge(cluster, since);
  const times = records.map((record) => (record.type === 'event' ? record.last : (getRecordTime(record) ?? from)));
  const eventCount = sumBy(records, (record) => (record.type === 'event' ? record.count : 0));
  const headline = `ClusterServiceVersion ${object.name} failed to install`;
  return createStateDiagnostic(cluster, { ...issue, install: null }, headline, {
    severity: issue.mayHaveRecovered ? 'info' : 'warning',
    confidence: 'proven',
    to: findMax([from, ...times]),
    // An Event and its recorder's log entry are one failure.
    count: Math.max(records.filter(({ type }) => type === 'log').length, eventCount),
    ongoing: false,
    unresolved: true,
    identities: getVersionlessIdentities(object),
  });
}
