import type { ObjectKey } from './object.ts';

/** docs/root-causes.md describes each code. */
export const DIAGNOSIS_CODES = [
  'service-account-missing',
  'quota-exceeded',
  'scaled-to-zero',
  'nodes-cordoned',
  'node-affinity-mismatch',
  'node-selector-mismatch',
  'pod-anti-affinity-conflict',
  'taint-not-tolerated',
  'node-capacity-insufficient',
  'volume-already-bound',
  'volume-claim-mismatch',
  'secret-missing',
  'configmap-missing',
  'image-registry-unresolvable',
  'image-not-found',
  'image-pull-unauthorized',

  'volume-permission-denied',
  'memory-limit-too-low',
  'probe-port-mismatch',
  'probe-protocol-mismatch',
  'probe-timing-too-strict',
  'port-in-use',
  'database-credentials-rejected',
  'database-connection-refused',
  'database-read-only',
  'database-connections-exhausted',
  'node-component-down',

  'service-selector-mismatch',
  'service-port-mismatch',
  'service-protocol-mismatch',
  'env-address-mismatch',
  'dns-resolution-failure',
  'gateway-route-mismatch',
] as const;

/** The specific cause of a finding, where the evidence decides one. */
export interface Diagnosis {
  code: (typeof DIAGNOSIS_CODES)[number];
  /** The object to change. For a pod, the workload that has its template. */
  object: ObjectKey;
  /** The field, resource or component at fault, such as `livenessProbe`, `cpu` or `kubelet`. */
  field: string | null;
}
