/**
 * The table of kinds: the fields retained for every object, and the additional fields for each well-known kind. It
 * drives both the JSON and the YAML reader. No other field is copied; in particular, never the data of a Secret or a
 * ConfigMap. `references` and `owners` are the edges of the object graph.
 */

import { REVISION_ANNOTATION, type Snapshot } from '../../kubernetes/snapshot.ts';
import {
  ANNOTATED_LOCK,
  apiGroupField,
  conditionField,
  flowRuleField,
  LEASE_LOCK,
  labelsField,
  managerField,
  selectAnnotations,
  selectContainerStatus,
  selectNames,
  selectOlmDetails,
  selectOlmStep,
} from './common-fields.ts';
import {
  concatSelections,
  type Field,
  type Fields,
  mapSelection,
  selectBoolean,
  selectConstant,
  selectCount,
  selectEither,
  selectList,
  selectNumber,
  selectRecord,
  selectString,
  selectStringOrEmpty,
  selectTime,
} from './field.ts';
import { selectKeyReference, selectKindReference, selectReference, selectSelectorReference } from './references.ts';

export type KindFields = Partial<Fields<Snapshot>>;

const createWorkloadFields = (updated: Field<number | null>): KindFields => ({
  annotations: selectAnnotations(REVISION_ANNOTATION),
  paused: selectBoolean('spec.paused'),
  replicas: mapSelection(
    selectRecord({
      desired: selectNumber('spec.replicas'),
      ready: selectNumber('status.readyReplicas'),
      all: selectNumber('status.replicas'),
      conditions: selectList('status.conditions', selectString('type')),
      updated,
    }),
    // A zero count is omitted, but a manifest or a truncated paste has no status at all.
    ({ desired, ready, all, conditions, ...rest }) =>
      (ready ?? all) === null && conditions.length === 0 ? null : { desired: desired ?? 1, ready: ready ?? 0, ...rest },
  ),
});

const selectBackend = (path: string) =>
  selectReference('backend', 'services', `${path}.name`, { namespace: 'namespace', port: 'port' });

const WEBHOOK_FIELDS: KindFields = { references: selectBackend('webhooks[].clientConfig.service') };

const selectIngressBackend = (path: string) =>
  selectReference('backend', 'services', `${path}.service.name`, { port: 'port.number|port.name' });

const GATEWAY_ROUTE_FIELDS: KindFields = {
  references: selectReference('backend', 'services', 'spec.rules[].backendRefs[].name', {
    namespace: 'namespace',
    port: 'port',
    kind: 'kind',
  }),
};

export const COMMON_FIELDS: KindFields = {
  uid: selectString('metadata.uid'),
  created: selectTime('metadata.creationTimestamp'),
  deleting: selectTime('metadata.deletionTimestamp'),
  generation: selectNumber('metadata.generation'),
  labels: labelsField,
  finalizers: selectNames('metadata.finalizers'),
  owners: selectList(
    'metadata.ownerReferences',
    selectRecord({
      group: apiGroupField,
      kind: selectStringOrEmpty('kind'),
      name: selectStringOrEmpty('name'),
      uid: selectString('uid'),
    }),
  ),
  managers: selectList('metadata.managedFields', managerField),
  conditions: selectList('status.conditions', conditionField),
  phase: selectString('status.phase'),
  reason: selectString('status.reason'),
  message: selectString('status.message'),
};

/** By `Kind.group`, or by `Kind` alone in the core group. */
export const FIELDS_BY_KIND: Record<string, KindFields> = {
  ConfigMap: { lock: ANNOTATED_LOCK },
  Endpoints: {
    lock: ANNOTATED_LOCK,
    replicas: mapSelection(
      selectRecord({
        ready: mapSelection(
          selectList('subsets', selectList('addresses', selectString('ip'))),
          (subsets) => new Set(subsets.flat()).size,
        ),
        unready: mapSelection(
          selectList('subsets', selectList('notReadyAddresses', selectString('ip'))),
          (subsets) => new Set(subsets.flat()).size,
        ),
      }),
      ({ ready, unready }) => ({ desired: ready + unready, ready, updated: null }),
    ),
  },
  // A Namespace's content finalizer is in `spec.finalizers`.
  Namespace: { finalizers: concatSelections(selectNames('metadata.finalizers'), selectNames('spec.finalizers')) },
  Node: {
    annotations: selectAnnotations(
      ...['currentConfig', 'desiredConfig', 'state', 'reason', 'desiredDrain', 'lastAppliedDrain'].map(
        (key) => `machineconfiguration.openshift.io/${key}`,
      ),
      'machine.openshift.io/machine',
    ),
    version: selectString('status.nodeInfo.kubeletVersion'),
    node: selectRecord({
      roles: selectNames('roles'),
      unschedulable: selectBoolean('spec.unschedulable'),
      bootId: selectString('status.nodeInfo.bootID'),
      osImage: selectString('status.nodeInfo.osImage'),
      addresses: selectList('status.addresses', selectString('address')),
      taints: selectList(
        'spec.taints',
        selectRecord({ key: selectStringOrEmpty('key'), added: selectTime('timeAdded') }),
      ),
    }),
  },
  PersistentVolumeClaim: {
    annotations: selectAnnotations(
      'volume.kubernetes.io/selected-node',
      'volume.kubernetes.io/storage-provisioner',
      'volume.beta.kubernetes.io/storage-provisioner',
    ),
  },
  Pod: {
    references: selectReference('node', 'nodes', 'spec.nodeName'),
    podDetails: selectRecord({
      node: selectString('spec.nodeName'),
      serviceAccount: selectEither(selectString('spec.serviceAccountName'), selectString('spec.serviceAccount')),
      ip: selectString('status.podIP'),
      containers: concatSelections(
        selectList('status.initContainerStatuses', selectContainerStatus(true)),
        selectList('status.containerStatuses', selectContainerStatus(false)),
      ),
    }),
  },
  ReplicationController: createWorkloadFields(selectConstant(null)),
  Secret: {
    annotations: selectAnnotations(
      'auth.openshift.io/certificate-not-after',
      'auth.openshift.io/certificate-not-before',
      'service.beta.openshift.io/expiry',
      'service.alpha.openshift.io/expiry',
    ),
  },
  'APIService.apiregistration.k8s.io': { references: selectBackend('spec.service') },
  'MutatingWebhookConfiguration.admissionregistration.k8s.io': WEBHOOK_FIELDS,
  'ValidatingWebhookConfiguration.admissionregistration.k8s.io': WEBHOOK_FIELDS,
  'Ingress.networking.k8s.io': {
    references: concatSelections(
      selectIngressBackend('spec.defaultBackend'),
      selectIngressBackend('spec.rules[].http.paths[].backend'),
    ),
  },
  'Route.route.openshift.io': {
    references: concatSelections(
      selectReference('backend', 'services', 'spec.to.name'),
      selectReference('backend', 'services', 'spec.alternateBackends[].name'),
    ),
  },
  ...Object.fromEntries(
    ['HTTP', 'GRPC', 'TLS', 'TCP', 'UDP'].map((protocol) => [
      `${protocol}Route.gateway.networking.k8s.io`,
      GATEWAY_ROUTE_FIELDS,
    ]),
  ),
  'DaemonSet.apps': {
    replicas: selectRecord({
      desired: selectCount('status.desiredNumberScheduled'),
      ready: selectCount('status.numberReady'),
      updated: selectCount('status.updatedNumberScheduled'),
    }),
  },
  'Deployment.apps': createWorkloadFields(selectCount('status.updatedReplicas')),
  'ReplicaSet.apps': createWorkloadFields(selectConstant(null)),
  'StatefulSet.apps': createWorkloadFields(selectCount('status.updatedReplicas')),
  'HorizontalPodAutoscaler.autoscaling': { references: selectKindReference('scaleTarget', 'spec.scaleTargetRef') },
  // A pending request has no conditions, so only its signer and requester describe it.
  'CertificateSigningRequest.certificates.k8s.io': {
    reason: selectString('spec.signerName'),
    message: selectString('spec.username'),
  },
  'FlowSchema.flowcontrol.apiserver.k8s.io': {
    flowSchema: selectRecord({
      priorityLevel: selectStringOrEmpty('spec.priorityLevelConfiguration.name'),
      precedence: mapSelection(selectNumber('spec.matchingPrecedence'), (precedence) => precedence ?? 1000),
      rules: selectList('spec.rules', flowRuleField),
    }),
  },
  'Lease.coordination.k8s.io': {
    lock: mapSelection(
      selectRecord({ namespace: selectString('metadata.namespace'), lock: LEASE_LOCK }),
      ({ namespace, lock }) => (namespace === 'kube-node-lease' ? null : lock),
    ),
  },
  'PodDisruptionBudget.policy': { references: selectSelectorReference('pods', 'spec.selector') },
  'StorageClass.storage.k8s.io': { phase: selectString('volumeBindingMode') },
  'DeploymentConfig.apps.openshift.io': createWorkloadFields(selectCount('status.updatedReplicas')),
  'ClusterOperator.config.openshift.io': {
    version: mapSelection(
      selectList('status.versions', selectRecord({ name: selectString('name'), version: selectString('version') })),
      (versions) => versions.find(({ name }) => name === 'operator')?.version ?? null,
    ),
    references: selectKeyReference('relatedObject', 'status.relatedObjects[]'),
  },
  'Infrastructure.config.openshift.io': { clusterID: selectString('status.infrastructureName') },
  'ClusterVersion.config.openshift.io': {
    clusterID: selectString('spec.clusterID'),
    version: selectString('status.desired.version'),
    history: selectList(
      'status.history',
      selectRecord({
        version: selectStringOrEmpty('version'),
        started: selectTime('startedTime'),
        completed: selectTime('completionTime'),
        state: selectStringOrEmpty('state'),
      }),
    ),
  },
  'Machine.machine.openshift.io': {
    reason: selectString('status.errorReason'),
    message: selectString('status.errorMessage'),
    references: selectReference('node', 'nodes', 'status.nodeRef.name'),
  },
  'MachineConfigPool.machineconfiguration.openshift.io': {
    paused: selectBoolean('spec.paused'),
    references: concatSelections(
      selectSelectorReference('nodes', 'spec.nodeSelector'),
      selectReference('machineConfig', 'machineconfigs.machineconfiguration.openshift.io', 'spec.configuration.name'),
    ),
    replicas: selectRecord({
      desired: selectCount('status.machineCount'),
      ready: selectCount('status.readyMachineCount'),
      updated: selectCount('status.updatedMachineCount'),
    }),
  },
  'CatalogSource.operators.coreos.com': { phase: selectString('status.connectionState.lastObservedState') },
  'ClusterServiceVersion.operators.coreos.com': {
    version: selectString('spec.version'),
    references: selectReference('operatorDeployment', 'deployments.apps', 'spec.install.spec.deployments[].name'),
    olm: selectOlmDetails({
      replaces: selectString('spec.replaces'),
      phases: selectList(
        'status.conditions',
        selectRecord({
          phase: selectStringOrEmpty('phase'),
          reason: selectString('reason'),
          message: selectString('message'),
          since: selectTime('lastTransitionTime'),
        }),
      ),
      steps: selectList('status.requirementStatus', selectOlmStep('')),
    }),
  },
  'InstallPlan.operators.coreos.com': {
    olm: selectOlmDetails({
      installs: selectNames('spec.clusterServiceVersionNames'),
      steps: selectList('status.plan', selectOlmStep('resource.')),
    }),
  },
  'Subscription.operators.coreos.com': {
    phase: selectString('status.state'),
    references: concatSelections(
      selectReference('installPlan', 'installplans.operators.coreos.com', 'status.installPlanRef.name'),
      selectReference('catalogSource', 'catalogsources.operators.coreos.com', 'spec.source', {
        namespace: 'sourceNamespace',
      }),
    ),
    olm: selectOlmDetails({
      installs: mapSelection(selectString('status.currentCSV'), (name) => (name === null ? [] : [name])),
      replaces: selectString('status.installedCSV'),
    }),
  },
};
