/** Reconstructs each etcd member's state from its log and from `etcdctl` output. */
import type { EtcdClassification, EtcdStatus } from '../kubernetes/control-plane.ts';
import { getShortNodeName } from '../kubernetes/node.ts';
import type { ObjectKey } from '../kubernetes/object.ts';
import { getSourceId, type Source } from '../kubernetes/source.ts';
import type { NonEmpty } from '../util/collections.ts';
import { type Interval, MINUTE } from '../util/time.ts';
import type { ClassifiedLogEntry, ClusterModel } from './cluster-model.ts';

export type EtcdLine = ClassifiedLogEntry<'etcd'>;

export interface EtcdMember {
  /** The member's node, or else its pod or endpoint. Null for a pasted log. */
  name: string | null;
  pod: ObjectKey | null;
  /** False for an application's own etcd, on which the apiserver does not depend. */
  isControlPlane: boolean;
  /** In time order. */
  getLines(step: EtcdClassification['step']): EtcdLine[];
  leaderlessIntervals: LeaderlessInterval[];
}

export interface LeaderlessInterval extends Interval {
  /** True if the log of the current container ends before a leader is elected. */
  isOngoing: boolean;
  records: NonEmpty<EtcdLine>;
}

/** The merged output of all `etcdctl` commands for one member. */
export interface MemberStatus extends EtcdStatus {
  pod: ObjectKey | null;
  records: ClassifiedLogEntry<'etcd-status'>[];
}

const CONTROL_PLANE_NAMESPACES = new Set(['kube-system', 'openshift-etcd']);

export function listEtcdMembers(cluster: ClusterModel): EtcdMember[] {
  const isMemberLine = ({ classification: { step }, source }: EtcdLine) =>
    step !== 'client-error' && step !== 'space-exceeded' && isPossibleEtcdLog(source);
  const memberLines = cluster.getClassifiedLogs('etcd').filter(isMemberLine);
  const byMember = Map.groupBy(memberLines, ({ source }) =>
    source.pod ? `${source.namespace}/${source.pod}` : (source.node ?? source.file),
  );
  return Array.from(byMember.values(), (lines) => {
    const { source } = lines[0];
    const { namespace, pod, node } = source;
    const isStatic = namespace !== null && CONTROL_PLANE_NAMESPACES.has(namespace);
    const name = isStatic ? pod?.replace(/^etcd-(?:member-)?/, '') : (pod ?? node);
    const byStep = Map.groupBy(lines, ({ classification }) => classification.step);
    const runs = [...Map.groupBy(lines, (line) => getSourceId(line.source)).values()];
    return {
      name: name ? getShortNodeName(name) : null,
      pod: pod === null ? null : { group: '', resource: 'pods', namespace, name: pod },
      isControlPlane: isStatic || namespace === null || hasApiserverPod(cluster, namespace),
      getLines: (step) => byStep.get(step) ?? [],
      leaderlessIntervals: runs.flatMap((run) => findLeaderlessIntervals(cluster, run)),
    };
  });
}

/** Other databases use etcd's raft library and log the same messages. */
function isPossibleEtcdLog({ pod, container }: Source): boolean {
  return pod === null || pod.includes('etcd') || container === 'etcd';
}

/** A hosted control plane runs in a namespace of another cluster. */
function hasApiserverPod({ streams }: ClusterModel, namespace: string): boolean {
  return streams.some(({ source }) => source.namespace === namespace && source.pod?.startsWith('kube-apiserver'));
}

function findLeaderlessIntervals({ streams }: ClusterModel, run: NonEmpty<EtcdLine>): LeaderlessInterval[] {
  const { source } = run[0];
  const intervals: LeaderlessInterval[] = [];
  let openInterval: LeaderlessInterval | null = null;
  for (const line of run) {
    const { step } = line.classification;
    if (step !== 'leaderless' && step !== 'elected') continue;
    if (openInterval !== null) {
      openInterval.to = line.time;
      openInterval.records.push(line);
      if (step === 'elected') openInterval = null;
    } else if (step === 'leaderless') {
      openInterval = { from: line.time, to: line.time, isOngoing: false, records: [line] };
      intervals.push(openInterval);
    }
  }
  if (openInterval !== null && !source.previous) {
    // A leaderless member starts an election every few seconds, so it would still be logging that.
    const stream = streams.find((candidate) => getSourceId(candidate.source) === getSourceId(source));
    openInterval.isOngoing = stream === undefined || stream.span.to - openInterval.to <= 2 * MINUTE;
  }
  return intervals;
}

/** The commands identify a member by ID or by endpoint; `member list` and `endpoint status` print both. */
export function listEtcdStatuses(cluster: ClusterModel): MemberStatus[] {
  const entries = cluster.getClassifiedLogs('etcd-status');
  const statuses = entries.map(({ classification }) => classification);
  const findEndpoint = ({ id, endpoint }: EtcdStatus) =>
    endpoint ?? statuses.find((status) => id !== null && status.id === id && status.endpoint !== null)?.endpoint;
  const byMember = Map.groupBy(entries, ({ classification }) => findEndpoint(classification) ?? classification.id);
  return Array.from(byMember.values(), (records) => {
    const findField = <Key extends keyof EtcdStatus>(key: Key) =>
      records.map(({ classification }) => classification[key]).find((value) => value !== null) ?? null;
    const name = findField('name');
    const pod =
      name === null ? null : { group: '', resource: 'pods', namespace: 'openshift-etcd', name: `etcd-${name}` };
    return {
      kind: 'etcd-status',
      id: findField('id'),
      name: name && getShortNodeName(name),
      endpoint: findField('endpoint'),
      error: findField('error'),
      hasLeader: findField('hasLeader'),
      bytes: findField('bytes'),
      bytesInUse: findField('bytesInUse'),
      quota: findField('quota'),
      alarms: [...new Set(records.flatMap(({ classification }) => classification.alarms ?? []))],
      pod: pod !== null && cluster.getPlatform().name === 'OpenShift' ? pod : null,
      records,
    };
  });
}
