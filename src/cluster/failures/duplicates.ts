/** One failure is often logged several times: at each level of the call stack, and by the Event recorder. */
import type { NonEmpty } from '../../util/collections.ts';
import { hasDate, MILLISECOND, type Micros } from '../../util/time.ts';
import type { ResolvedLogEntry } from '../cluster-model.ts';
import { getFailureTopic, isObjectSpecificError, isServerLogEntry } from './failure.ts';
import type { Report } from './reports.ts';

const MAX_DUPLICATE_DELAY = 500 * MILLISECOND;
/** No retry is this fast, so two identical entries this close together are one failure. */
const MIN_RETRY_DELAY = 4 * MILLISECOND;
/** An old apiserver calls a webhook that fails closed twice for one patch. */
const MAX_SECOND_CALL_DELAY = 50 * MILLISECOND;
const MAX_OPEN_FAILURE_COUNT = 64;

/** The log entries that report one failure. */
export type DuplicateReports = NonEmpty<LogReport>;
type LogReport = Report<ResolvedLogEntry>;

interface OpenFailure {
  lines: DuplicateReports;
  /** The time at which each message key was logged. Null once it has been logged twice. */
  timeByMessageKey: Map<string, Micros | null>;
}

/** Groups `lines` by failure. A different message just after an entry is the same failure; an equal one is the next. */
export function groupDuplicateReports(lines: readonly LogReport[]): DuplicateReports[] {
  const failures: DuplicateReports[] = [];
  const openFailuresByKey = new Map<string, OpenFailure[]>();
  for (const line of lines) {
    const { time, precision, source } = line.record;
    const writer = isObjectSpecificError(line.error) ? `${source.pod ?? source.node} ${source.container}` : '';
    const openFailures = openFailuresByKey.getOrInsertComputed(`${writer} ${getFailureTopic(line)}`, () => []);
    const cutoffTime = time - precision - MAX_DUPLICATE_DELAY;
    const isExpired = (failure?: OpenFailure) => failure !== undefined && failure.lines[0].record.time < cutoffTime;
    while (isExpired(openFailures[0]) || openFailures.length > MAX_OPEN_FAILURE_COUNT) openFailures.shift();
    const messageKey = getMessageKey(line.record);
    const matchingFailure = openFailures.find((failure) => isDuplicateReport(line, messageKey, failure));
    if (matchingFailure === undefined) {
      const failure: OpenFailure = { lines: [line], timeByMessageKey: new Map([[messageKey, time]]) };
      openFailures.push(failure);
      failures.push(failure.lines);
    } else {
      matchingFailure.lines.push(line);
      matchingFailure.timeByMessageKey.set(messageKey, matchingFailure.timeByMessageKey.has(messageKey) ? null : time);
    }
  }
  return failures;
}

function getMessageKey({ classification, level, message }: ResolvedLogEntry): string {
  // A reconcile ends only once, so two such entries are two failures, whichever controllers logged them.
  if (classification?.kind === 'api-failure' && classification.endedReconcile) return '';
  return level + message.slice(0, 64).replace(/\d+/g, '').slice(0, 24);
}

function isDuplicateReport({ record, object, error }: LogReport, messageKey: string, failure: OpenFailure): boolean {
  const { lines, timeByMessageKey } = failure;
  const [reportNamespace, failureNamespace] = [object?.namespace, lines[0].object?.namespace];
  if (reportNamespace && failureNamespace && reportNamespace !== failureNamespace) return false;
  const isOtherClient = (other: ResolvedLogEntry) => !isServerLogEntry(other) && other.actor !== record.actor;
  if (!isServerLogEntry(record) && lines.some((line) => isOtherClient(line.record))) return false;
  const previousTime = timeByMessageKey.get(messageKey);
  if (previousTime === undefined) return true;
  if (previousTime === null || !hasDate(record)) return false;
  const isCalledTwice = error.reason === 'WebhookFailed' && !error.failsOpen;
  const maxDelay = isServerLogEntry(record) ? (isCalledTwice ? MAX_SECOND_CALL_DELAY : 0) : MIN_RETRY_DELAY;
  const delay = record.time + record.precision - previousTime;
  return delay < maxDelay && lines.some((line) => line.record.message === record.message);
}
