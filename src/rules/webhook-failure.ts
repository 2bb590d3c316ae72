import { formatClientNames } from '../cluster/clients.ts';
import { TIMESTAMP_TOLERANCE } from '../cluster/clock.ts';
import type { ClusterModel } from '../cluster/cluster-model.ts';
import type { Dependency, Fault } from '../cluster/dependency.ts';
import type { Failure } from '../cluster/failures/failure.ts';
import { getFailures } from '../cluster/failures.ts';
import { extractErrorSignature } from '../kubernetes/api-error.ts';
import { findMostCommon, getLast, isNonEmpty, type NonEmpty } from '../util/collections.ts';
import { pluralize, truncateText } from '../util/format-text.ts';
import { getItemTime, splitAtGaps } from '../util/time-windows.ts';
import { defineFailureLoopRule, type FailureLoop, type LoopDiagnosis } from './failure-loop.ts';
import { countFailures, getClientCommand, isSeriesOngoing, MAX_RETRY_BACKOFF } from './failure-series.ts';
import { formatOccurrences, listNotes } from './messages.ts';
import type { Diagnostic, Message } from './rule.ts';

interface Details extends FailureLoop<'WebhookFailed'> {
  failedClosedCalls: Failure<'WebhookFailed'>[];
  /** The most common key of `CAUSE_DESCRIPTIONS`. */
  cause: string | null;
  service: Failure<'WebhookFailed'>['error']['service'];
  /** Only the response to a request that failed closed contains the webhook's error. */
  message: string | null;
}

export const webhookFailure = defineFailureLoopRule({
  name: 'webhook-failure',
  title: 'an unreachable admission or conversion webhook (failed calling webhook)',
  thresholds: { calls: { default: 3, meaning: 'failed calls to one webhook', inExcerpt: 1 } },
  chart: { rows: 'objects', counts: 'failed call' },
  listSeries: (cluster) => Map.groupBy(getFailures(cluster, 'WebhookFailed'), ({ error }) => error.webhook).values(),
  findRuns: (series, { calls }) => (countFailures(series) >= calls ? [series] : []),
  diagnose,
  formatMessage,
});

const CAUSE_DESCRIPTIONS: Record<string, string> = {
  'no endpoints': 'its Service had no endpoints',
  'service not found': 'its Service did not exist',
  certificate: 'its certificate was not accepted',
  refused: 'the connection was refused',
  timeout: 'it timed out',
  unreachable: 'it could not be reached',
  'connection lost': 'it dropped the connection',
  canceled: 'the request was cancelled before it responded',
};

const HELP_BY_CAUSE: Record<string, string> = {
  'no endpoints': "find out why the webhook's pods are not ready",
  'service not found': 'restore the Service, or delete the webhook configuration if its operator is gone',
  certificate: "check that the configuration's `caBundle` signs the serving certificate, and that it has not expired",
  refused: "check that the webhook's pods are running and listen on the Service's target port",
  timeout: "check the webhook's load, and that no firewall or NetworkPolicy blocks the apiservers' connections to it",
  unreachable: "check the webhook's address, and the network from the apiservers to it",
  'connection lost': "check whether the webhook's pods are crashing or restarting",
  canceled: 'check whether the webhook is slower than its clients allow',
};

function diagnose(loop: FailureLoop<'WebhookFailed'>, cluster: ClusterModel): LoopDiagnosis<Details> {
  const [series] = loop.seriesList;
  const failedClosedCalls = series.filter(({ error }) => !error.failsOpen);
  const cause = findMostCommon(series, ({ error }) => (error.cause in CAUSE_DESCRIPTIONS ? error.cause : null));
  const message = failedClosedCalls.at(-1)?.message ?? null;
  const service = series.find(({ error }) => error.service)?.error.service;
  const details = { ...loop, failedClosedCalls, cause, service, message };
  return {
    severity: isNonEmpty(failedClosedCalls) && isSeriesOngoing(cluster, failedClosedCalls) ? 'error' : 'warning',
    details,
    identities: [series[0].error.webhook],
    faults: createFaults(failedClosedCalls, loop.ongoing, describeFailures(details).summary),
    dependencies: getDependencies(details),
    ...(cause === 'certificate' && message !== null && { message }),
  };
}

function describeFailures({ seriesList: [series], cause, ...loop }: Details) {
  const { webhook, conversion } = series[0].error;
  const subject = conversion ? `the conversion webhook for ${webhook}` : `webhook ${webhook}`;
  const causeText = CAUSE_DESCRIPTIONS[cause ?? ''];
  const isOnlyCause = series.every(({ error }) => error.cause === cause || error.cause === 'other');
  const reasonText = causeText ? `${isOnlyCause ? '' : ', most often'} because ${causeText}` : '';
  return {
    headline: `${subject} failed${causeText ? `: ${causeText}` : ''}`,
    summary: `${subject} failed ${formatOccurrences(loop)}${reasonText}`,
  };
}

function formatMessage([{ details, ongoing }]: NonEmpty<Diagnostic<Details>>, cluster: ClusterModel): Message {
  const { seriesList, failedClosedCalls, cause, service, message, count, actors } = details;
  const { webhook, conversion } = seriesList[0][0].error;
  const failsOpen = failedClosedCalls.length === 0;
  const failedOpenCount = count - countFailures(failedClosedCalls);
  const requestsText = `the ${conversion ? 'request' : 'write'}${count === 1 ? '' : 's'}`;
  const { headline, summary } = describeFailures(details);
  return {
    headline,
    summary: `${summary}, so ${requestsText} ${failsOpen ? 'skipped it (failurePolicy: Ignore)' : `${count === 1 ? 'was' : 'were'} rejected`}.`,
    facts: { webhook, failsOpen, cause, ...(conversion && { conversion }) },
    notes: listNotes(
      ongoing && 'the failures are ongoing at the end of the input',
      cause === null && message && `the error was: ${truncateText(message, 300)}`,
      service && `it is called through the Service ${service.namespace}/${service.name}`,
      actors.some(({ user, pod }) => user ?? pod) && `${requestsText} came from ${formatClientNames(actors)}`,
      !failsOpen &&
        failedOpenCount > 0 &&
        `${pluralize(failedOpenCount, 'call')} failed open, and those writes skipped the webhook`,
    ),
    help:
      HELP_BY_CAUSE[cause ?? ''] ?? "read the apiserver's log for the error, and check the webhook's pods and Service",
    next:
      service && cluster.streams.some(({ source }) => source.namespace === service.namespace)
        ? ['logs', '--summary', '-n', service.namespace, '--level', 'warning']
        : getClientCommand(seriesList[0]),
  };
}

/** A webhook that fails open causes no fault, and one that fails closed does so only while it is failing. */
function createFaults(failedClosedCalls: readonly Failure<'WebhookFailed'>[], ongoing: boolean, note: string): Fault[] {
  return splitAtGaps(failedClosedCalls, getItemTime, MAX_RETRY_BACKOFF).map((run, index, runs) => {
    const [{ time: from, error, message }] = run;
    const to = ongoing && index === runs.length - 1 ? Infinity : getLast(run).time;
    const errorText = error.conversion ? extractErrorSignature(message ?? '') : `calling webhook "${error.webhook}"`;
    return { kind: 'webhook', name: error.webhook, from, to, note, ...(errorText && { error: errorText }) };
  });
}

function getDependencies({ seriesList: [series], cause, service }: Details): Dependency[] {
  const [{ time, request }] = series;
  const lastTime = getLast(series).time;
  // An apiserver that stalls or stops cancels its calls, which explains only failures confined to that time.
  if (cause === 'canceled')
    return lastTime - time > MAX_RETRY_BACKOFF
      ? []
      : [{ kind: 'apiserver', node: request?.source.node ?? null, from: time, to: time }];
  if (service === undefined || cause === 'certificate') return [];
  const object = { group: '', resource: 'services', ...service };
  // A pod's current state can explain only the latest failures.
  const [from, to] = [lastTime - TIMESTAMP_TOLERANCE, lastTime + TIMESTAMP_TOLERANCE];
  const dependency = { kind: 'object', object, from, to } as const;
  if (cause === 'service not found') return [{ ...dependency, kind: 'backend' }, dependency];
  return [{ ...dependency, via: ['selector'] }, dependency];
}
