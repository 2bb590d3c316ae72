/** Explains why the kubelet cannot start a scheduled pod: its image, or a Secret or ConfigMap that it references. */

import { classifyImagePullFailure } from '../../kubernetes/kubelet-messages.ts';
import type { ObjectKey } from '../../kubernetes/object.ts';
import { citeSnapshot } from '../../kubernetes/snapshot.ts';
import type { DataReference, PodSpec } from '../../kubernetes/spec.ts';
import { formatList } from '../../util/format-text.ts';
import { type ClusterModel, memoizePerCluster } from '../cluster-model.ts';
import { getSnapshots } from '../snapshots.ts';
import type { PodHealthIssue } from '../state/pods.ts';
import { type Blocker, findTemplateOwner, listSimilarNameNotes } from './blocker.ts';

const getRepository = (image: string) => image.replace(/@.*/, '').replace(/:[^:/]*$/, '');

/** For each repository, a pod that runs one of its images. */
const getRunningRepositories = memoizePerCluster((cluster) => {
  const entries = getSnapshots(cluster, 'pods', '').flatMap((pod) =>
    (pod.podDetails?.containers ?? []).flatMap(({ image, running }) =>
      image && running ? [[getRepository(image), { pod, image }] as const] : [],
    ),
  );
  return new Map(entries);
});

export function findImageBlocker(cluster: ClusterModel, issue: PodHealthIssue): Blocker | null {
  const { object, snapshot, container, message } = issue;
  const failure = classifyImagePullFailure(message ?? '') ?? classifyImagePullFailure(container?.waitingMessage ?? '');
  if (!failure) return null;
  const image = failure.image ?? container?.image ?? '';
  const registry = failure.address?.host ?? 'the registry';
  const owner = findTemplateOwner(cluster, object);
  const peer = getRunningRepositories(cluster).get(getRepository(image));
  const peerText = peer && peer.image !== image ? [`pod ${peer.pod.object.name} runs ${peer.image}`] : [];
  const peerRecords = peer ? [citeSnapshot(peer.pod, null, `runs ${peer.image}`)] : [];
  if (failure.type === 'registry-unresolvable')
    return {
      diagnosis: { code: 'image-registry-unresolvable', object: owner, field: 'image' },
      confidence: 'proven',
      headline: `the node cannot resolve ${registry}`,
      help: "correct the registry host in the container's `image`; if it is right, repair the node's DNS resolution",
      records: [],
    };
  if (failure.type === 'not-found' || failure.type === 'invalid-reference')
    return {
      diagnosis: { code: 'image-not-found', object: owner, field: 'image' },
      confidence: 'proven',
      headline: `image ${image
        .split('/')
        .at(-1)
        ?.replace(
          /(@sha256:\w{8})\w+/,
          '$1…',
        )} ${failure.type === 'not-found' ? 'does not exist' : 'is not a valid reference'}`,
      notes: peerText,
      help: "correct the name, tag or digest in the container's `image`, or push that image",
      records: peerRecords,
    };
  if (failure.type !== 'unauthorized' && failure.type !== 'not-found-or-unauthorized') return null;
  const secretEvent = cluster
    .getObjectEvents(object)
    .find(({ reason }) => reason === 'FailedToRetrieveImagePullSecret');
  const secretNames = /secrets \(([^)]+)\)/.exec(secretEvent?.message ?? '')?.[1];
  if (failure.type === 'unauthorized' || secretEvent || peer)
    return {
      diagnosis: { code: 'image-pull-unauthorized', object: owner, field: 'imagePullSecrets' },
      confidence: failure.type === 'unauthorized' && secretEvent ? 'proven' : 'likely',
      headline: `${registry} requires valid credentials`,
      notes: [
        ...(secretNames ? [`the kubelet cannot retrieve the pull secret ${secretNames}`] : []),
        ...(snapshot?.spec.pod?.imagePullSecrets?.length === 0 ? ['the pod has no imagePullSecrets'] : []),
        ...peerText,
      ],
      help: `create a pull secret for ${registry}, and name it in \`imagePullSecrets\` of the pod template or its ServiceAccount`,
      records: secretEvent ? [secretEvent] : peerRecords,
    };
  return {
    confidence: 'proven',
    headline: `${registry} denies access`,
    notes: ['a registry gives this answer both for a private repository and for one that does not exist'],
    help: "check the repository in the container's `image`; if it is right, add a pull secret to `imagePullSecrets`",
    records: [],
  };
}

const MISSING_DATA_PATTERNS = [
  /\b(?<kind>secret|configmap)s? \\?"(?<name>[^"\\]+)\\?" not found/i,
  /couldn't find key (?<key>\S+) in (?<kind>Secret|ConfigMap) [^/\s]+\/(?<name>[\w.-]*\w)/i,
  /references non-existent (?<kind>secret|config) key: (?<key>[\w.-]+)/,
];

/** Returns the required references of `spec`, each with a description of the field that has it. */
function listDataReferences({ volumes = [], containers = [] }: PodSpec): (DataReference & { user: string })[] {
  return [
    ...volumes.flatMap(({ name, dataReferences }) =>
      dataReferences.map((item) => ({ ...item, user: `volume ${name}` })),
    ),
    ...containers.flatMap(({ name, envFrom = [], env = [] }) => [
      ...envFrom.map((item) => ({ ...item, user: `envFrom of container ${name}` })),
      ...env.flatMap(({ name: variable, valueFrom }) =>
        valueFrom ? { ...valueFrom, user: `variable ${variable} of container ${name}` } : [],
      ),
    ]),
  ].filter(({ optional }) => !optional);
}

/** Finds the Secret, ConfigMap or key that the kubelet reports as missing, or else one that the input shows is. */
export function findDataBlocker(cluster: ClusterModel, { object, snapshot, message }: PodHealthIssue): Blocker | null {
  const toKey = ({ resource, name }: DataReference): ObjectKey => ({ ...object, group: '', resource, name });
  const references = listDataReferences(snapshot?.spec.pod ?? {});
  const {
    kind,
    name,
    key = null,
  } = MISSING_DATA_PATTERNS.map((pattern) => pattern.exec(message ?? '')).find(Boolean)?.groups ?? {};
  const resource = /^secret/i.test(kind ?? '') ? 'secrets' : 'configmaps';
  const lacksKey = (reference: DataReference) =>
    reference.key !== null && cluster.findSnapshot(toKey(reference))?.spec.dataKeys?.includes(reference.key) === false;
  const isReported = (reference: DataReference) =>
    reference.resource === resource &&
    reference.name === (name ?? reference.name) &&
    reference.key === (key ?? reference.key);
  const reference: (DataReference & { user?: string }) | undefined = kind
    ? (references.find(isReported) ?? (name ? { resource, name, key, optional: false } : undefined))
    : references.find((candidate) => cluster.graph.isAbsent(toKey(candidate)) || lacksKey(candidate));
  if (!reference) return null;
  const target = cluster.findSnapshot(toKey(reference));
  const missingKey = key ?? (lacksKey(reference) ? reference.key : null);
  // The object or the key was created after the kubelet's last attempt.
  if (target && (missingKey === null || target.spec.dataKeys?.includes(missingKey))) return null;
  const isSecret = reference.resource === 'secrets';
  const label = `${isSecret ? 'Secret' : 'ConfigMap'} ${reference.name}`;
  const headline = missingKey ? `${label} has no key ${missingKey}` : `${label} does not exist`;
  const keys = target?.spec.dataKeys ?? [];
  const keysText = `has the key${keys.length > 1 ? 's' : ''} ${formatList(keys, 6)}`;
  return {
    diagnosis: {
      code: isSecret ? 'secret-missing' : 'configmap-missing',
      object: findTemplateOwner(cluster, object),
      field: reference.user ? (USER_FIELDS[reference.user.split(' ')[0] ?? ''] ?? null) : null,
    },
    confidence: 'proven',
    headline,
    ...(reference.user && { explanation: `${headline}, but ${reference.user} requires it` }),
    notes: [
      ...(keys.length > 0 ? [`${label} ${keysText}`] : []),
      ...(missingKey ? [] : listSimilarNameNotes(cluster, toKey(reference))),
    ],
    help: `${missingKey ? `add the key ${missingKey} to` : 'create'} ${label}, or correct the reference in the pod template`,
    records: [
      ...(snapshot && reference.user ? [citeSnapshot(snapshot, null, `${reference.user} references ${label}`)] : []),
      ...(target && keys.length > 0 ? [citeSnapshot(target, null, keysText)] : []),
    ],
  };
}

const USER_FIELDS: Record<string, string> = { volume: 'volumes', envFrom: 'envFrom', variable: 'env' };
