/**
 * The parts of an object's spec that explain failures, in one form for YAML, JSON, `describe` and tables.
 *
 * An optional property is absent when the source does not show it: `describe pod` prints no affinity, and a table has
 * only its columns. Null or an empty list means that the source shows that it is not set. Only that supports a claim.
 */

export type Labels = Readonly<Record<string, string>>;

/** Quantities as written (`100m`, `64Mi`), by resource name (`cpu`, `requests.memory`). */
export type ResourceList = Readonly<Record<string, string>>;

export interface SelectorRequirement {
  key: string;
  /** `In`, `NotIn`, `Exists`, `DoesNotExist`; for nodes also `Gt` and `Lt`. */
  operator: string;
  values: string[];
}

export interface LabelSelector {
  matchLabels: Labels;
  matchExpressions: SelectorRequirement[];
}

export interface ObjectSpec {
  /** A Pod's spec, or the pod template of a workload. */
  pod?: PodSpec;
  workload?: WorkloadSpec;
  service?: ServiceSpec;
  /** For Endpoints and EndpointSlices. */
  endpoints?: EndpointsSpec;
  node?: NodeSpec;
  claim?: ClaimSpec;
  volume?: PersistentVolumeSpec;
  storageClass?: StorageClassSpec;
  quota?: QuotaSpec;
  serviceAccount?: { imagePullSecrets?: string[] };
  /** The keys of a ConfigMap or a Secret, without their values. */
  dataKeys?: string[];
}

export interface WorkloadSpec {
  replicas?: number;
  selector?: LabelSelector;
  templateLabels?: Labels;
}

export interface PodSpec {
  /** Init containers first. */
  containers?: ContainerSpec[];
  serviceAccountName?: string | null;
  schedulerName?: string;
  nodeSelector?: Labels;
  /** The terms of `requiredDuringSchedulingIgnoredDuringExecution`, of which one must match. */
  nodeAffinity?: NodeSelectorTerm[];
  /** Required terms only, as for `podAntiAffinity`. */
  podAffinity?: PodAffinityTerm[];
  podAntiAffinity?: PodAffinityTerm[];
  tolerations?: Toleration[];
  volumes?: PodVolume[];
  imagePullSecrets?: string[];
  hostNetwork?: boolean;
  dnsPolicy?: string;
  /** `dnsConfig.nameservers`. */
  nameservers?: string[];
  securityContext?: SecurityContext;
}

export interface SecurityContext {
  runAsUser: number | null;
  runAsGroup: number | null;
  fsGroup: number | null;
  readOnlyRootFilesystem: boolean | null;
}

export interface NodeSelectorTerm {
  matchExpressions: SelectorRequirement[];
  matchFields: SelectorRequirement[];
}

export interface PodAffinityTerm {
  labelSelector: LabelSelector | null;
  /** Empty, with a null `namespaceSelector`, for the pod's own namespace. */
  namespaces: string[];
  namespaceSelector: LabelSelector | null;
  topologyKey: string;
}

/** Empty strings have the API's meaning: any key, any effect, and the operator `Equal`. */
export interface Toleration {
  key: string;
  operator: string;
  value: string;
  effect: string;
}

export interface Taint {
  key: string;
  value: string;
  effect: string;
}

export interface ContainerSpec {
  name: string;
  /** A `sidecar` is an init container with `restartPolicy: Always`. */
  role?: 'init' | 'sidecar' | 'app';
  image?: string;
  ports?: ContainerPort[];
  requests?: ResourceList;
  limits?: ResourceList;
  livenessProbe?: Probe | null;
  readinessProbe?: Probe | null;
  startupProbe?: Probe | null;
  env?: EnvironmentVariable[];
  envFrom?: DataReference[];
  volumeMounts?: VolumeMount[];
  securityContext?: SecurityContext;
}

export interface ContainerPort {
  /** Older versions of `describe` do not print it. */
  name?: string | null;
  port: number;
  protocol: string;
  hostPort?: number | null;
}

/** Omitted settings have the API's defaults. */
export interface Probe {
  handler: 'httpGet' | 'tcpSocket' | 'grpc' | 'exec';
  /** A number or a port name. Null for `exec`. */
  port: number | string | null;
  /** `HTTP` or `HTTPS`. Null, like `path`, for other handlers than `httpGet`. */
  scheme: string | null;
  path: string | null;
  initialDelaySeconds: number;
  periodSeconds: number;
  timeoutSeconds: number;
  failureThreshold: number;
}

export interface EnvironmentVariable {
  name: string;
  /**
   * Retained only if it is a port number or a network address, and then without credentials, path or query:
   * `cart:7070`, `jdbc:mysql://db:3306`. Any other value may be a secret, and is null.
   */
  value: string | null;
  valueFrom: DataReference | null;
}

export interface DataReference {
  resource: 'secrets' | 'configmaps';
  name: string;
  /** Null when the whole object is used. */
  key: string | null;
  optional: boolean;
}

export interface VolumeMount {
  name: string;
  mountPath: string;
  readOnly: boolean;
}

export interface PodVolume {
  name: string;
  /** The field that gives its source: `persistentVolumeClaim`, `secret`, `emptyDir`, `hostPath` and so on. */
  type: string;
  claimName: string | null;
  /** The Secrets and ConfigMaps that it mounts or projects. */
  dataReferences: DataReference[];
}

export interface ServiceSpec {
  /** `ClusterIP`, `NodePort`, `LoadBalancer` or `ExternalName`. */
  type?: string;
  /** `None` for a headless Service. */
  clusterIP?: string | null;
  selector?: Labels | null;
  ports?: ServicePort[];
}

export interface ServicePort {
  name?: string | null;
  port: number;
  protocol: string;
  /** Equal to `port` if the object omits it. */
  targetPort?: number | string;
}

export interface EndpointsSpec {
  serviceName: string;
  /** Includes the addresses that a table or `describe` abbreviates as `+ 3 more...`. */
  readyCount: number;
  addresses: { ip: string; isReady: boolean; pod: string | null }[];
  ports?: ContainerPort[];
}

export interface NodeSpec {
  taints?: Taint[];
  allocatable?: ResourceList;
  /** The sum of its pods' requests, as `describe node` prints it. */
  requested?: ResourceList;
  /** The pods that have not terminated, as `describe node` lists them. */
  pods?: { namespace: string; name: string }[];
}

export interface ClaimSpec {
  /** Null selects the default class; the empty string selects volumes without a class. */
  storageClassName?: string | null;
  accessModes?: string[];
  storage?: string;
  selector?: LabelSelector | null;
  volumeName?: string | null;
  volumeMode?: string;
}

export interface PersistentVolumeSpec {
  storageClassName?: string;
  accessModes?: string[];
  capacity?: string;
  volumeMode?: string;
  claimRef?: { namespace: string; name: string; uid: string | null } | null;
  nodeAffinity?: NodeSelectorTerm[];
}

export interface StorageClassSpec {
  provisioner?: string;
  volumeBindingMode?: string;
  isDefault?: boolean;
}

export interface QuotaSpec {
  hard: ResourceList;
  used?: ResourceList;
  /** Whether `scopes` or `scopeSelector` restricts the pods or claims that it counts. */
  hasScopes?: boolean;
}
