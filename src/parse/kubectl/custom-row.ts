/** Parses the rows of custom resources, most of which print their Ready condition and its message. */
import type { JsonObject } from '../../util/json.ts';
import { type Cells, createCondition, isConditionStatus, omitPlaceholder } from './cells.ts';

export function parseReadyRow({ READY, REASON, MESSAGE, STATUS, SUSPENDED }: Cells): JsonObject | null {
  if (!isConditionStatus(READY)) return null;
  const ready = createCondition('Ready', READY, {
    reason: omitPlaceholder(REASON),
    message: omitPlaceholder(MESSAGE ?? STATUS),
  });
  // A suspended resource keeps its last status, which may be stale.
  return { status: { conditions: SUSPENDED === 'True' ? [] : [ready] } };
}

const WELL_KNOWN_TYPES: [RegExp, JsonObject][] = [
  [/^(?:hr|helmreleases?)$/, { apiVersion: 'helm.toolkit.fluxcd.io/v2', kind: 'HelmRelease' }],
  [/^(?:ks|kustomizations?)$/, { apiVersion: 'kustomize.toolkit.fluxcd.io/v1', kind: 'Kustomization' }],
  [/^(?:certs?|certificates?)$/, { apiVersion: 'cert-manager.io/v1', kind: 'Certificate' }],
];

/** For a type that is not well known, the kind is `typeArgument`, or `object` if there is none. */
export function resolveCustomType(typeArgument = ''): JsonObject {
  const [, type = 'object', group] =
    /^(?!all$)([a-z][a-z\d]*)(?:\.([a-z\d.-]+))?$/.exec(typeArgument.toLowerCase()) ?? [];
  const knownType = WELL_KNOWN_TYPES.find(([pattern]) => pattern.test(type))?.[1];
  return { kind: type, apiVersion: 'v1', ...knownType, ...(group && { apiVersion: `${group}/v1` }) };
}
