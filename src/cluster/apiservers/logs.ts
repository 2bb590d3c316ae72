import type { Source } from '../../kubernetes/source.ts';
import { type ClusterModel, findPodSnapshot } from '../cluster-model.ts';
import { KUBE_APISERVER } from '../coverage.ts';

const STATIC_POD_PREFIX = `${KUBE_APISERVER}-`;

/** Aggregated servers and operators log the same messages, so the pod name is checked. Pasted input has none. */
export function isPossibleKubeApiserverLog({ pod, container }: Source): boolean {
  return pod === null || (pod.startsWith(STATIC_POD_PREFIX) && (container ?? KUBE_APISERVER) === KUBE_APISERVER);
}

/** Returns the node of the process that wrote a control plane log. A static pod's name ends with its node's name. */
export function findLogSourceNode(cluster: ClusterModel, { namespace, pod, node }: Source): string | null {
  if (pod === null) return node;
  const isStatic = namespace === 'kube-system' || namespace === 'openshift-kube-apiserver';
  const nameSuffix = isStatic && pod.startsWith(STATIC_POD_PREFIX) ? pod.slice(STATIC_POD_PREFIX.length) : null;
  return findPodSnapshot(cluster, { namespace, pod })?.podDetails?.node ?? nameSuffix ?? node;
}
