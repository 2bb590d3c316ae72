import { formatClientName } from '../cluster/clients.ts';
import type { Fault } from '../cluster/dependency.ts';
import type { Failure } from '../cluster/failures/failure.ts';
import { getFailures } from '../cluster/failures.ts';
import { getWorkloadIdentity } from '../cluster/identity.ts';
import { type Actor, parseServiceAccount, UNKNOWN_ACTOR } from '../kubernetes/actor.ts';
import { extractErrorSignature } from '../kubernetes/api-error.ts';
import { getLast, isNonEmpty, type NonEmpty } from '../util/collections.ts';
import { formatList, pluralize } from '../util/format-text.ts';
import { SECOND } from '../util/time.ts';
import { defineFailureLoopRule, type FailureLoop, type LoopDiagnosis } from './failure-loop.ts';
import {
  type FailureSeries,
  findPersistentFailures,
  getClientCommand,
  getProgramKey,
  isSeriesOngoing,
} from './failure-series.ts';
import { formatOccurrences } from './messages.ts';
import type { Diagnostic, Message } from './rule.ts';

type Denial = Failure<'Forbidden'>;
type DenialSeries = FailureSeries<'Forbidden'>;

interface Details extends FailureLoop<'Forbidden'> {
  deniedActor: Actor;
  /** For example, `list pods`. */
  permissions: string[];
}

const ANONYMOUS_USER = 'system:anonymous';

export const forbiddenLoop = defineFailureLoopRule({
  name: 'forbidden-loop',
  title: 'a client that keeps getting 403 Forbidden from RBAC',
  thresholds: {
    denials: { default: 10, meaning: 'denials of one user, verb and resource', inExcerpt: 1 },
    overSeconds: { default: 120, meaning: 'minimum time from the first to the last', inExcerpt: 0 },
  },
  chart: { rows: 'actors', counts: 'denial' },
  listSeries(cluster) {
    const denials = getFailures(cluster, 'Forbidden').filter((denial) => !isStartupProbe(denial));
    return Map.groupBy(denials, (denial) => {
      const { error, object, actor } = denial;
      // All clients without credentials share this user name.
      const clientKey = error.user === ANONYMOUS_USER ? (actor.ip ?? actor.pod ?? actor.node) : getUser(denial);
      return `${clientKey} ${error.verb} ${object?.group} ${getRbacResource(denial)}`;
    }).values();
  },
  findRuns(series, { denials, overSeconds }, cluster) {
    const run = findPersistentFailures(series, denials, overSeconds * SECOND);
    if (!isNonEmpty(run) || run[0].error.user !== ANONYMOUS_USER || denials === 1) return [run];
    // A new kubelet is anonymous until its certificate is approved, and port scans always are.
    return run[0].object && isSeriesOngoing(cluster, run) ? [run] : [];
  },
  getCauseKey: ([first]) => getUser(first),
  diagnose,
  formatMessage,
});

const getUser = ({ error, actor }: Denial) => error.user ?? getProgramKey(actor);

/** OpenShift's controllers request the cluster topology once at startup, and continue without it if denied. */
function isStartupProbe({ object, error, message }: Denial): boolean {
  if (object?.resource !== 'infrastructures' || error.verb !== 'get') return false;
  return error.user === 'system:kube-controller-manager' || message?.includes('control plane topology') === true;
}

/** Returns the resource as an RBAC rule names it: `pods`, `pods/log` or `/metrics`. */
function getRbacResource({ object, error, request }: Denial): string {
  if (object !== null) return object.resource + (error.subresource && `/${error.subresource}`);
  return request?.call.path ?? error.path ?? 'a resource';
}

function diagnose(loop: FailureLoop<'Forbidden'>): LoopDiagnosis<Details> {
  const { seriesList } = loop;
  const [[{ error, actor }]] = seriesList;
  const { user } = error;
  const deniedActor =
    user === null ? actor : { ...UNKNOWN_ACTOR, user, namespace: parseServiceAccount(user)?.namespace ?? null };
  const permissions = new Set(seriesList.map(([first]) => `${first.error.verb ?? 'access'} ${getRbacResource(first)}`));
  const details = { ...loop, deniedActor, permissions: [...permissions] };
  return {
    // The error names the user, which a pod's log does not otherwise show.
    actors: loop.actors.map((client) => (client.user === null ? { ...client, user } : client)),
    confidence: user === null ? 'likely' : 'proven',
    details,
    faults: seriesList.flatMap((series) => createFault(series, loop.ongoing, describeDenials(details)) ?? []),
    identities: details.permissions.map((permission) => `${getWorkloadIdentity(deniedActor)} ${permission}`),
  };
}

/** A denial does not imply that the object is unhealthy, so only symptoms that quote its error are linked to it. */
function createFault(series: DenialSeries, ongoing: boolean, note: string): Fault | null {
  const { object, message, time } = getLast(series);
  const error = extractErrorSignature(message ?? '');
  if (object === null || error === undefined) return null;
  const to = ongoing ? Infinity : time;
  return { kind: 'object', object: { ...object, name: null }, from: series[0].time, to, note, error };
}

function describeDenials(details: Details): string {
  return `${formatClientName(details.deniedActor)} got 403 Forbidden trying to ${formatList(details.permissions, 3)} ${formatOccurrences(details)}`;
}

function formatMessage([{ details }]: NonEmpty<Diagnostic<Details>>): Message {
  const { seriesList, deniedActor, permissions } = details;
  const [[{ error, message }]] = seriesList;
  return {
    headline: `${formatClientName(deniedActor)} got 403 Forbidden trying to ${formatList(permissions, 1)}`,
    summary: `${describeDenials(details)}.`,
    facts: { verb: error.verb },
    notes:
      error.user === null && message !== null ? ["only the status code was logged, not the apiserver's reason"] : [],
    help:
      error.user === ANONYMOUS_USER
        ? 'the client sends no credentials: check its kubeconfig, and for a kubelet approve its certificate request'
        : `if it should have access, bind ${deniedActor.user ?? 'its account'} to ${describeMissingRole(seriesList)}`,
    next: getClientCommand(seriesList[0]),
  };
}

function describeMissingRole(seriesList: NonEmpty<DenialSeries>): string {
  const namespaces = [...new Set(seriesList.flat().map(({ object }) => object?.namespace ?? ''))];
  const roleText = namespaces.includes('')
    ? 'a ClusterRole'
    : `a Role in ${namespaces.length > 3 ? `each of ${pluralize(namespaces.length, 'namespace')}` : formatList(namespaces)}`;
  const firstDenials = seriesList.map(([first]) => first);
  if (firstDenials.some(({ error }) => error.verb === null)) return 'a role that allows it';
  const byResource = Map.groupBy(firstDenials, (first) => `${first.object?.group} ${getRbacResource(first)}`);
  const rules = Array.from(byResource.values(), (denials) => {
    const [{ object }] = denials;
    const verbs = [...new Set(denials.map(({ error }) => error.verb))];
    const ruleFields = object === null ? 'nonResourceURLs' : `apiGroups: ["${object.group ?? ''}"], resources`;
    return `\`{${ruleFields}: ["${getRbacResource(denials[0])}"], verbs: ["${verbs.join('", "')}"]}\``;
  });
  return `${roleText} with ${formatList(rules, 3)}`;
}
