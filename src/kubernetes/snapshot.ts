import type { Micros } from '../util/time.ts';
import type { ObjectReference } from './reference.ts';
import type { Target } from './request.ts';
import type { Source } from './source.ts';
import type { Labels, ObjectSpec } from './spec.ts';

/** Placeholder name for a pasted object that has none. */
export const UNNAMED = '(unnamed)';

/** A Deployment has the same value as its current ReplicaSet. */
export const REVISION_ANNOTATION = 'deployment.kubernetes.io/revision';

/**
 * `object`: complete YAML or JSON from a cluster. `manifest`: YAML or JSON without any field that a cluster sets.
 * `partial`: a description or a part of the YAML. `row`: a row of a table.
 */
export type ObjectForm = 'object' | 'manifest' | 'partial' | 'row';

/**
 * An object's state at collection time, reduced to the fields needed for diagnosis. Fields that its kind or source
 * lacks are null or empty. `parse/objects/table.ts` defines the source of each field.
 */
export interface Snapshot {
  type: 'snapshot';
  source: Source;
  line: number | null;
  object: Target;
  kind: string;
  form: ObjectForm;
  /** Set if created from a log line that quotes one of its conditions, which may have changed since. */
  isQuoted?: true;
  uid: string | null;
  created: Micros | null;
  /** `deletionTimestamp`. For a Pod, the end of its grace period. */
  deleting: Micros | null;
  generation: number | null;
  finalizers: string[];
  owners: Owner[];
  managers: FieldManager[];
  labels: Labels;
  /** False if the source does not show the labels. */
  hasLabels: boolean;
  /** May be shared with other snapshots, so it must not be modified. */
  spec: ObjectSpec;
  /** The paths in `spec`, such as `pod.nodeAffinity`, whose only source is a manifest. */
  filledFrom?: { manifest: Snapshot; fields: string[] };
  /** Set only for a systemd unit, which the store keeps apart from the objects. */
  unit?: UnitStatus;
  /** Only those that the table of kinds lists. */
  annotations: Labels;
  conditions: Condition[];
  /** `status.phase` or its equivalent, such as a Subscription's `state`. */
  phase: string | null;
  /** `status.reason` and `status.message`, which explain the phase. */
  reason: string | null;
  message: string | null;
  /**
   * The version of a ClusterOperator, a ClusterServiceVersion or a Node's kubelet. For a ClusterVersion, the desired
   * version.
   */
  version: string | null;
  /** The objects that it names or selects, apart from those in `owners` and `spec`. The graph has all. */
  references: ObjectReference[];
  /** A workload's pods, a MachineConfigPool's nodes, or the addresses of Endpoints. */
  replicas: Replicas | null;
  /** `spec.paused` of a Deployment or a MachineConfigPool; false for other kinds. */
  paused: boolean;
  /** For a Lease, and for a ConfigMap or Endpoints with the leader annotation. Null for a node's heartbeat Lease. */
  lock: LockRecord | null;
  podDetails: PodDetails | null;
  node: NodeDetails | null;
  olm: OlmDetails | null;
  flowSchema: FlowSchemaDetails | null;
  /** For a ClusterVersion, newest first. */
  history: VersionChange[];
  /** A ClusterVersion's `spec.clusterID` or an Infrastructure's `status.infrastructureName`, for redaction. */
  clusterID: string | null;
  /** Set on a copy used as evidence: the cited part of its status and its timestamp. */
  cited?: { time: Micros | null; text: string };
}

/** A list of objects in the input. An object that a complete list lacks did not exist. */
export interface Listing {
  source: Source;
  /** What the list covers; `namespace` is `''` for cluster scope. Null if the list may be truncated. */
  scope: { resource: string; namespace: string } | null;
  /** The line of the header, if the list is a table. */
  headerLine?: number;
  /** Set if the file ends inside the list without a newline, which is the only sign of its truncation. */
  isUnterminated?: true;
}

/** What `systemctl status` shows. */
export interface UnitStatus {
  /** With its suffix: `kubelet.service`. */
  name: string;
  node: string | null;
  /** `active`, `inactive`, `failed`, `activating` and so on. */
  activeState: string;
  /** `running`, `dead`, `auto-restart` and so on. */
  subState: string | null;
  /** False if it is disabled, masked or not installed. Absent if the output does not say. */
  isEnabled?: boolean;
  /** From the printed age, because the printed zone abbreviation is ambiguous. */
  since: Micros | null;
  /** The offset of the printed zone, in which the journal's timestamps are. Null if it is ambiguous or not printed. */
  utcOffset: Micros | null;
  /** How the main process ended: `exited` and `1/FAILURE`, or `killed` and `KILL`. */
  exit: { code: string; status: string } | null;
  /** The end of the unit's journal, without the local timestamps. */
  journal: { line: number; message: string }[];
}

export type UnitSnapshot = Snapshot & { unit: UnitStatus };

export function getKnownLabels({ labels, hasLabels }: Snapshot): Labels | undefined {
  return hasLabels ? labels : undefined;
}

export function citeSnapshot(snapshot: Snapshot, time: Micros | null, text: string): Snapshot {
  return { ...snapshot, cited: { time, text } };
}

/** Creates a snapshot with only the `identity` fields set. The parser fills in the rest. */
export function createEmptySnapshot(identity: Pick<Snapshot, 'source' | 'line' | 'object' | 'kind'>): Snapshot {
  return {
    type: 'snapshot',
    source: identity.source,
    line: identity.line,
    object: identity.object,
    kind: identity.kind,
    form: 'partial',
    uid: null,
    created: null,
    deleting: null,
    generation: null,
    finalizers: [],
    owners: [],
    managers: [],
    labels: {},
    hasLabels: false,
    spec: {},
    annotations: {},
    conditions: [],
    phase: null,
    reason: null,
    message: null,
    version: null,
    references: [],
    replicas: null,
    paused: false,
    lock: null,
    podDetails: null,
    node: null,
    olm: null,
    flowSchema: null,
    history: [],
    clusterID: null,
  };
}

export interface Owner {
  group: string;
  kind: string;
  name: string;
  uid: string | null;
}

export interface FieldManager {
  name: string;
  operation: string | null;
  /** `status` or `scale`; null for the object itself. */
  subresource: string | null;
  time: Micros | null;
  /** The finalizers that it set. */
  finalizers: string[];
}

export interface Condition {
  type: string;
  status: string;
  reason: string | null;
  message: string | null;
  since: Micros | null;
  /** When it was last confirmed, such as a Node's last heartbeat. */
  updated: Micros | null;
}

export interface Replicas {
  desired: number;
  ready: number;
  /** Replicas with the current template or configuration. Null if the kind does not report it. */
  updated: number | null;
}

export interface LockRecord {
  /** Null when the lock is released. */
  holder: string | null;
  duration: Micros | null;
  acquired: Micros | null;
  renewed: Micros | null;
}

export interface PodDetails {
  node: string | null;
  serviceAccount: string | null;
  ip: string | null;
  /** Init containers first. */
  containers: ContainerStatus[];
}

export interface ContainerStatus {
  name: string;
  init: boolean;
  image: string | null;
  restarts: number;
  ready: boolean | null;
  running: boolean;
  /** The start time of the current run. */
  started: Micros | null;
  /** Why it is waiting, such as `CrashLoopBackOff`. */
  waiting: string | null;
  waitingMessage: string | null;
  /** The exit of the current run, else of the previous run. */
  lastExit: ContainerExit | null;
}

export interface ContainerExit {
  reason: string | null;
  code: number | null;
  /** Its termination message, which may be the end of its log. */
  message: string | null;
  started: Micros | null;
  finished: Micros | null;
}

export interface NodeDetails {
  /** The ROLES column of a table. Empty for other forms, whose labels give the roles. */
  roles: string[];
  unschedulable: boolean;
  bootId: string | null;
  osImage: string | null;
  addresses: string[];
  taints: { key: string; added: Micros | null }[];
}

/** What the Operator Lifecycle Manager records on a Subscription, an InstallPlan or a ClusterServiceVersion. */
export interface OlmDetails {
  /** The ClusterServiceVersions that a Subscription requests or an InstallPlan installs. */
  installs: string[];
  /** The ClusterServiceVersion that a Subscription has installed, or that a ClusterServiceVersion replaces. */
  replaces: string | null;
  /** A ClusterServiceVersion's latest phases, oldest first. */
  phases: { phase: string; reason: string | null; message: string | null; since: Micros | null }[];
  /** An InstallPlan's steps in order, or a ClusterServiceVersion's requirements. */
  steps: OlmStep[];
}

export interface FlowSchemaDetails {
  priorityLevel: string;
  /** Among matching FlowSchemas, the lowest value takes precedence. */
  precedence: number;
  rules: {
    /** `User:<name>` or `Group:<name>`. A service account is a user, whose name may end in `*`. */
    subjects: string[];
    resources: { verbs: string[]; groups: string[]; resources: string[]; namespaces: string[]; cluster: boolean }[];
  }[];
}

export interface OlmStep {
  group: string;
  kind: string;
  name: string;
  /** `Created`, `Present`, `NotPresent`, `Unknown` and so on. */
  status: string;
  /** The ClusterServiceVersion that an InstallPlan's step is for. */
  resolving: string | null;
}

export interface VersionChange {
  version: string;
  started: Micros | null;
  /** Null while the change is in progress. */
  completed: Micros | null;
  /** `Completed` or `Partial`. */
  state: string;
}
