import type { Actor } from '../../kubernetes/actor.ts';
import type { ApiError } from '../../kubernetes/api-errors/types.ts';
import type { ObjectKey } from '../../kubernetes/object.ts';
import type { RequestRow } from '../../store/table/row.ts';
import type { Micros } from '../../util/time.ts';
import type { ResolvedEvent, ResolvedLogEntry } from '../cluster-model.ts';

export type Reason = ApiError['reason'];

/** One failed request, with every record that reports it. */
export interface Failure<R extends Reason = Reason> {
  time: Micros;
  /** `UNKNOWN_ACTOR` if only the apiserver's log reports the failure. */
  actor: Actor;
  object: ObjectKey | null;
  error: ApiError & { reason: R };
  /** The text that contains the error. Null if only an old server's audit log reports the failure. */
  message: string | null;
  request: RequestRow | null;
  lines: readonly ResolvedLogEntry[];
  event: ResolvedEvent | null;
  /** The number of failures represented: 1, unless it comes from an Event with a very high count. */
  weight: number;
}

/** Returns a key that is equal for all reports of one failure, even if their object keys are incomplete. */
export function getFailureTopic({ error, object }: Pick<Failure, 'error' | 'object'>): string {
  const resource = object?.resource ?? '';
  switch (error.reason) {
    case 'WebhookFailed':
      return error.webhook;
    case 'Unauthorized':
      return '';
    case 'Forbidden':
      return `${error.user} ${error.verb} ${resource}`;
    case 'TooManyRequests':
    case 'Denied':
    case 'UnknownType':
    case 'NamespaceTerminating':
      return resource;
    default:
      return `${resource}/${object?.name ?? ''}`;
  }
}

/** Returns the namespace (`?` if unknown) and the topic. Webhook and token failures are not specific to a namespace. */
export function getFailureScopeKey(failure: Pick<Failure, 'error' | 'object'>): string {
  return `${(isObjectSpecificError(failure.error) ? failure.object?.namespace : null) ?? '?'} ${getFailureTopic(failure)}`;
}

/** False for failures that do not depend on the object, which both the apiserver and the client log. */
export function isObjectSpecificError({ reason }: ApiError): boolean {
  return reason !== 'WebhookFailed' && reason !== 'Unauthorized';
}

/** True if the apiserver logged the entry about a client's request. */
export function isServerLogEntry({ classification }: ResolvedLogEntry): boolean {
  return classification?.kind === 'api-failure' && classification.servedTo !== undefined;
}

export function hasEndedReconcile({ lines }: Failure): boolean {
  return lines.some(({ classification }) => classification?.kind === 'api-failure' && classification.endedReconcile);
}
