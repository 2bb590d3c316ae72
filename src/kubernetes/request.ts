import type { JsonObject } from '../util/json.ts';
import type { Micros } from '../util/time.ts';
import type { Actor } from './actor.ts';
import type { ObjectKey } from './object.ts';
import type { Source } from './source.ts';

/** The target of a request. `name` is `''` for a collection and for a create that logged no name. */
export interface Target extends ObjectKey {
  group: string;
  namespace: string;
  name: string;
}

/** The verb and options of a request. */
export interface Call {
  verb: string;
  stage: string;
  level: string;
  /** `''` for the object itself. */
  subresource: string;
  /** The URL path of a non-resource request, such as `/readyz`. */
  path: string | null;
  /** From the URL, or from the body where that was logged. */
  dryRun: boolean;
  fieldManager: string | null;
  /** The URL has `force=`, which only a server-side apply takes. */
  forced: boolean;
  /** A list with a `limit`. */
  paginated: boolean;
  /** A list request for a subsequent page. */
  continued: boolean;
  /** A watch with `sendInitialEvents`, which an informer sends in place of its first list. */
  initialEvents: boolean;
}

/** The response status. Servers up to 1.23 log no message, fields or uid. */
export interface Outcome {
  /** 0 when the line has no response. */
  code: number;
  /** `AlreadyExists`, `Conflict`, `Invalid` and so on. */
  reason: string | null;
  /** `Success` or `Failure`, when the response body was a Status. */
  status: string | null;
  message: string | null;
  /** The field paths that a 422 names. */
  fields: readonly string[];
}

/** Audit annotations added by the apiserver's filters. */
export interface Annotations {
  /** `allow` or `forbid`. */
  decision: string | null;
  /** Webhooks whose call failed and was ignored. */
  failedOpen: readonly string[];
  /** Webhooks that mutated the request. */
  mutatedBy: readonly string[];
  /** Time by layer (`total`, `etcd`, …), which servers from 1.24 log for requests over 500 ms. */
  latencies: Readonly<Record<string, Micros>>;
  podSecurityViolation: boolean;
  /** True if the request arrived late in a graceful shutdown. Only OpenShift annotates this. */
  duringShutdown: boolean;
}

/** Bodies without `managedFields`, with Secret data and very long strings replaced by digests. */
export interface Bodies {
  /** The object as sent, a patch (an array for JSON Patch) or DeleteOptions. */
  request: unknown;
  /** The object as stored. Null for a Status and for a level that logs no response. */
  response: JsonObject | null;
}

/** One API request. Its timestamps come from one apiserver's clock. */
export interface Request {
  readonly type: 'audit';
  readonly auditID: string;
  readonly received: Micros;
  readonly completed: Micros;
  /** Interned, so it can be used as a Map key. */
  readonly actor: Actor;
  /** Interned. Null for a non-resource request. */
  readonly object: Target | null;
  readonly call: Call;
  readonly outcome: Outcome;
  readonly annotations: Annotations;
  /** The version that the client sent with an update, not the one that the write produced. */
  readonly resourceVersion: string | null;
  readonly source: Source;
  readonly line: number;
  /** Stored only for writes. Parsed again on each call. */
  bodies(): Bodies | null;
  /** The audit event as single-line JSON, or null unless the selection retains it. */
  original(): string | null;
}

export function isWriteVerb(verb: string): boolean {
  return verb === 'update' || verb === 'patch' || verb === 'create' || verb === 'delete' || verb === 'deletecollection';
}

export function isSuccessful({ outcome }: Request): boolean {
  return outcome.code >= 200 && outcome.code < 300;
}

/** True for a successful write that is not a dry run. */
export function isPersistedWrite(request: Request): boolean {
  return isSuccessful(request) && isWriteVerb(request.call.verb) && !request.call.dryRun;
}

const STREAMING_SUBRESOURCES = new Set(['exec', 'attach', 'portforward', 'log', 'proxy']);

/** True for watches and streams, whose duration is the connection time and not server latency. */
export function isLongRunning({ verb, subresource, path }: Call): boolean {
  if (verb === 'watch' || verb === 'proxy') return true;
  return STREAMING_SUBRESOURCES.has(subresource) || path?.startsWith('/debug/pprof/') === true;
}
