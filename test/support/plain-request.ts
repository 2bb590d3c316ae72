import type { Request } from '../../src/kubernetes/request.ts';

/**
 * Copies every field of `request` into a plain object, so that requests can be compared regardless of their storage.
 */
export function toPlainRequest(request: Request) {
  const { auditID, received, completed, actor, object, call, outcome, annotations, resourceVersion, source, line } =
    request;
  const stored = { bodies: request.bodies(), original: request.original() };
  return {
    auditID,
    received,
    completed,
    actor,
    object,
    call,
    outcome,
    annotations,
    resourceVersion,
    source,
    line,
    ...stored,
  };
}
