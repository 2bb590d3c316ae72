import type { ObjectMention } from '../object.ts';

export type ApiError =
  | { reason: 'AlreadyExists'; beingDeleted: boolean }
  /** `apply` is set when a server-side apply conflicts with fields that other managers own. */
  | { reason: 'Conflict'; apply?: { managers: string[]; fields: string[] } }
  /** Rejected by validation or by the schema. `causes` is the server's explanation, if known. */
  | { reason: 'Invalid'; fields: string[]; immutable: boolean; causes: string | null }
  /** Denied by RBAC. `user` and `verb` are null for a 403 without a message. `path` is set for a non-resource URL. */
  | { reason: 'Forbidden'; user: string | null; verb: string | null; subresource: string; path?: string }
  /** Rejected by admission. `deniedBy` is a built-in check such as `quota`, or `policy <name>` or `webhook <name>`. */
  | { reason: 'Denied'; deniedBy: string | null; message: string | null }
  | WebhookFailure
  /** `flowSchema` is a name or a uid. */
  | { reason: 'TooManyRequests'; flowSchema?: string; priorityLevel?: string }
  /** Only the apiserver log provides `why`, and the `missing` object that the token was bound to. */
  | { reason: 'Unauthorized'; why?: string; missing?: ObjectMention }
  /** The server does not have the resource type at all. */
  | { reason: 'UnknownType' }
  | { reason: 'EvictionRefused' }
  | { reason: 'NamespaceTerminating'; namespace: string }
  /** If `code` is absent, it is known only that a named object could not be applied. */
  | { reason: 'Other'; code?: number; message?: string };

export interface WebhookFailure {
  reason: 'WebhookFailed';
  /** The webhook name. For a conversion webhook, which has none, the `Kind.group` that it converts. */
  webhook: string;
  conversion?: true;
  failsOpen: boolean;
  cause: string;
  /** The Service in the URL that was called. */
  service?: { namespace: string; name: string };
}

export interface ParsedApiError {
  error: ApiError;
  /** The object named by the error, else by the tool that wrapped the error. */
  object: ObjectMention | null;
}
