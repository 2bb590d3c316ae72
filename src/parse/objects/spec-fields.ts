/** The fields of `ObjectSpec` for each kind. */
import { sanitizeEnvironmentValue } from '../../kubernetes/evaluate/addresses.ts';
import type {
  ContainerSpec,
  DataReference,
  EndpointsSpec,
  ObjectSpec,
  PodSpec,
  PodVolume,
  Probe,
} from '../../kubernetes/spec.ts';
import { memoize } from '../../util/collections.ts';
import { asObject } from '../../util/json.ts';
import { maskText } from '../../util/secrets/mask.ts';
import { selectNames } from './common-fields.ts';
import {
  concatSelections,
  type Field,
  mapSelection,
  selectBoolean,
  selectConstant,
  selectCount,
  selectDefined,
  selectEither,
  selectKeys,
  selectList,
  selectNumber,
  selectOptional,
  selectPath,
  selectPort,
  selectRecord,
  selectString,
  selectStringMap,
  selectStringOrEmpty,
  selectValue,
  withDefault,
} from './field.ts';
import { asDetachedString } from './fields.ts';
import { isTokenVolumeName, sharePodSpecs } from './shared-specs.ts';

/** A manifest may have a number where the API returns a string. */
const asText = (value: unknown) => (typeof value === 'number' ? String(value) : asDetachedString(value));
const selectText = (path: string) => selectPath(path, selectValue(asText));

function selectQuantities(path: string | readonly string[]): Field<Record<string, string>> {
  const read = (value: unknown) =>
    Object.fromEntries(Object.entries(asObject(value)).map(([name, quantity]) => [name, asText(quantity) ?? '']));
  return selectPath(path, { paths: [['*']], read });
}

const requirementField = selectRecord({
  key: selectStringOrEmpty('key'),
  operator: selectStringOrEmpty('operator'),
  values: selectList(
    'values',
    selectValue((value) => asText(value) ?? ''),
  ),
});

export const selectSelector = (path: string) =>
  selectOptional(
    path,
    selectRecord({
      matchLabels: selectStringMap('matchLabels'),
      matchExpressions: selectList('matchExpressions', requirementField),
    }),
  );

const selectNodeTerms = (path: string) =>
  selectList(
    `${path}.nodeSelectorTerms`,
    selectRecord({
      matchExpressions: selectList('matchExpressions', requirementField),
      matchFields: selectList('matchFields', requirementField),
    }),
  );

const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';

const selectPodTerms = (path: string) =>
  selectList(
    `${path}.${REQUIRED}`,
    selectRecord({
      labelSelector: selectSelector('labelSelector'),
      namespaces: selectNames('namespaces'),
      namespaceSelector: selectSelector('namespaceSelector'),
      topologyKey: selectStringOrEmpty('topologyKey'),
    }),
  );

const selectSecurityContext = (path: string) =>
  selectPath(
    path,
    selectRecord({
      runAsUser: selectNumber('runAsUser'),
      runAsGroup: selectNumber('runAsGroup'),
      fsGroup: selectNumber('fsGroup'),
      readOnlyRootFilesystem: selectPath(
        'readOnlyRootFilesystem',
        selectValue((value) => (typeof value === 'boolean' ? value : null)),
      ),
    }),
  );

const MAX_CACHED_VALUE_COUNT = 2000;

/** The query, and rarely the path, may contain a token. */
const sanitizeProbePath = memoize(
  (path: string) => maskText(path.replace(/\?.*/s, '').replace(/^\/?/, '/')),
  MAX_CACHED_VALUE_COUNT,
);

const selectHandler = (handler: Probe['handler']) =>
  selectOptional(
    handler,
    selectRecord({
      handler: selectConstant(handler),
      port: selectPort('port'),
      scheme: handler === 'httpGet' ? withDefault(selectString('scheme'), 'HTTP') : selectConstant(null),
      path: handler === 'httpGet' ? mapSelection(selectStringOrEmpty('path'), sanitizeProbePath) : selectConstant(null),
    }),
  );

const probeField = mapSelection(
  selectRecord({
    action: (['httpGet', 'tcpSocket', 'grpc', 'exec'] as const).map(selectHandler).reduce(selectEither),
    initialDelaySeconds: selectCount('initialDelaySeconds'),
    periodSeconds: withDefault(selectNumber('periodSeconds'), 10),
    timeoutSeconds: withDefault(selectNumber('timeoutSeconds'), 1),
    failureThreshold: withDefault(selectNumber('failureThreshold'), 3),
  }),
  ({ action, ...timing }): Probe | null => action && Object.assign(action, timing),
);

const selectDataReference = (path: string, resource: DataReference['resource'], nameKey = 'name') =>
  selectOptional(
    path,
    selectRecord<DataReference>({
      resource: selectConstant(resource),
      name: selectStringOrEmpty(nameKey),
      key: selectString('key'),
      optional: selectBoolean('optional'),
    }),
  );

const selectSecretOrConfigMap = (secretPath: string, configMapPath: string, secretNameKey?: string) =>
  selectEither(
    selectDataReference(secretPath, 'secrets', secretNameKey),
    selectDataReference(configMapPath, 'configmaps'),
  );

/** Takes `name=value`. Replicas repeat the same variables. */
const sanitizeAssignment = memoize((assignment: string) => {
  const separatorIndex = assignment.indexOf('=');
  return sanitizeEnvironmentValue(assignment.slice(0, separatorIndex), assignment.slice(separatorIndex + 1));
}, MAX_CACHED_VALUE_COUNT);

const variableField = mapSelection(
  selectRecord({
    name: selectStringOrEmpty('name'),
    value: selectText('value'),
    valueFrom: selectSecretOrConfigMap('valueFrom.secretKeyRef', 'valueFrom.configMapKeyRef'),
  }),
  (variable) => {
    variable.value &&= sanitizeAssignment(`${variable.name}=${variable.value}`);
    return variable;
  },
);

const volumeField = mapSelection(
  selectRecord({
    name: selectStringOrEmpty('name'),
    keys: selectKeys([]),
    claimName: selectString('persistentVolumeClaim.claimName'),
    mounted: selectSecretOrConfigMap('secret', 'configMap', 'secretName'),
    projected: selectList('projected.sources', selectSecretOrConfigMap('secret', 'configMap')),
  }),
  ({ name, keys, claimName, mounted, projected }): PodVolume => ({
    name,
    type: keys.find((key) => key !== 'name') ?? 'emptyDir',
    claimName,
    dataReferences: mounted === null ? projected : [mounted],
  }),
);

/** Omits the injected token volume, whose random name is the only difference between the specs of replicas. */
const omitTokenVolume = <T extends { name: string }>(field: Field<T>) =>
  mapSelection(field, (volume) => (isTokenVolumeName(volume.name) ? null : volume));

function selectSection<Key extends keyof ObjectSpec>(
  key: Key,
  field: Field<NonNullable<ObjectSpec[Key]>>,
): Field<ObjectSpec> {
  return mapSelection(field, (section) => ({ [key]: section }));
}

const protocolField = withDefault(selectString('protocol'), 'TCP');
const endpointPortField = selectRecord({
  name: selectString('name'),
  port: selectCount('port'),
  protocol: protocolField,
});

function createEndpointsSpec(
  serviceName: string,
  allAddresses: EndpointsSpec['addresses'],
  ports: EndpointsSpec['ports'],
  omittedCount = 0,
): ObjectSpec {
  const addresses = [...new Map(allAddresses.map((address) => [address.ip, address])).values()];
  const readyCount = addresses.filter(({ isReady }) => isReady).length + omittedCount;
  return { endpoints: { serviceName, readyCount, addresses, ...(ports && { ports }) } };
}

/**
 * Returns the fields by `Kind.group`. In a complete object, a missing key has its default value. If `isPartial` is
 * true, it is unknown, and a key that is known to be unset is null.
 */
export function createSpecFields(isPartial: boolean): Record<string, Field<ObjectSpec>> {
  /** Applies the field that `select` creates for `path`, unless the value at `path` is unknown. */
  function ifShown<T>(path: string, select: (path: string) => Field<T>): Field<T | undefined> {
    const field = select(path);
    if (!isPartial) return field;
    const isShown = selectPath(
      path,
      selectValue((value) => value !== undefined),
    );
    return { paths: field.paths, read: (value) => (isShown.read(value) ? field.read(value) : undefined) };
  }
  const listIfShown = <T>(path: string, item: Field<T | null>) => ifShown(path, () => selectList(path, item));
  const stringIfShown = (path: string, fallback: string) =>
    ifShown(path, () => withDefault(selectString(path), fallback));
  const probeIfShown = (path: string) => ifShown(path, () => selectOptional(path, probeField));

  const selectContainer = (role: Field<ContainerSpec['role']>) =>
    selectDefined<ContainerSpec>({
      name: selectStringOrEmpty('name'),
      role,
      image: stringIfShown('image', ''),
      ports: listIfShown(
        'ports',
        selectDefined({
          name: ifShown('name', selectString),
          port: selectCount('containerPort'),
          protocol: protocolField,
          hostPort: ifShown('hostPort', (path) => mapSelection(selectNumber(path), (port) => port || null)),
        }),
      ),
      requests: ifShown('resources.requests', selectQuantities),
      limits: ifShown('resources.limits', selectQuantities),
      livenessProbe: probeIfShown('livenessProbe'),
      readinessProbe: probeIfShown('readinessProbe'),
      startupProbe: probeIfShown('startupProbe'),
      env: listIfShown('env', variableField),
      envFrom: listIfShown('envFrom', selectSecretOrConfigMap('secretRef', 'configMapRef')),
      volumeMounts: listIfShown(
        'volumeMounts',
        omitTokenVolume(
          selectRecord({
            name: selectStringOrEmpty('name'),
            mountPath: selectStringOrEmpty('mountPath'),
            readOnly: selectBoolean('readOnly'),
          }),
        ),
      ),
      securityContext: ifShown('securityContext', selectSecurityContext),
    });
  const initRole = ifShown('restartPolicy', (path) =>
    mapSelection(selectString(path), (policy) => (policy === 'Always' ? 'sidecar' : 'init')),
  );
  const podField = sharePodSpecs(
    selectDefined<PodSpec>({
      containers: ifShown('containers', (path) =>
        concatSelections(
          selectList('initContainers', selectContainer(initRole)),
          selectList(path, selectContainer(selectConstant('app'))),
        ),
      ),
      serviceAccountName: ifShown('serviceAccountName', (path) =>
        selectEither(selectString(path), selectString('serviceAccount')),
      ),
      schedulerName: stringIfShown('schedulerName', 'default-scheduler'),
      nodeSelector: ifShown('nodeSelector', selectStringMap),
      nodeAffinity: ifShown('affinity', () => selectNodeTerms(`affinity.nodeAffinity.${REQUIRED}`)),
      podAffinity: ifShown('affinity', () => selectPodTerms('affinity.podAffinity')),
      podAntiAffinity: ifShown('affinity', () => selectPodTerms('affinity.podAntiAffinity')),
      tolerations: listIfShown(
        'tolerations',
        selectRecord({
          key: selectStringOrEmpty('key'),
          operator: withDefault(selectString('operator'), 'Equal'),
          value: selectStringOrEmpty('value'),
          effect: selectStringOrEmpty('effect'),
        }),
      ),
      volumes: listIfShown('volumes', omitTokenVolume(volumeField)),
      imagePullSecrets: listIfShown('imagePullSecrets', selectString('name')),
      hostNetwork: ifShown('hostNetwork', selectBoolean),
      dnsPolicy: stringIfShown('dnsPolicy', 'ClusterFirst'),
      nameservers: ifShown('dnsConfig.nameservers', selectNames),
      securityContext: ifShown('securityContext', selectSecurityContext),
    }),
  );

  const selectPlainSelector = (path: string) =>
    selectOptional(path, selectRecord({ matchLabels: selectStringMap([]), matchExpressions: selectConstant([]) }));
  const selectWorkload = (path: string, hasReplicas: boolean, select = selectSelector) =>
    selectPath(
      path,
      selectDefined<Pick<ObjectSpec, 'pod' | 'workload'>>({
        pod: ifShown('template.spec', (specPath) => selectPath(specPath, podField)),
        workload: selectDefined({
          replicas: hasReplicas
            ? ifShown('replicas', () => withDefault(selectNumber('replicas'), 1))
            : selectConstant(undefined),
          selector: mapSelection(select('selector'), (selector) => selector ?? undefined),
          templateLabels: ifShown('template.metadata.labels', selectStringMap),
        }),
      }),
    );
  const selectAddresses = (path: string, isReady: boolean) =>
    selectList(
      path,
      selectRecord({
        ip: selectStringOrEmpty('ip'),
        isReady: selectConstant(isReady),
        pod: selectString('targetRef.name'),
      }),
    );
  const selectDataKeys = (...paths: string[]) =>
    selectDefined<Pick<ObjectSpec, 'dataKeys'>>({
      dataKeys: ifShown('data', () => concatSelections(...paths.map((path) => selectKeys([path])))),
    });

  return {
    Pod: selectSection('pod', selectPath('spec', podField)),
    ReplicationController: selectWorkload('spec', true, selectPlainSelector),
    'DeploymentConfig.apps.openshift.io': selectWorkload('spec', true, selectPlainSelector),
    'Deployment.apps': selectWorkload('spec', true),
    'ReplicaSet.apps': selectWorkload('spec', true),
    'StatefulSet.apps': selectWorkload('spec', true),
    'DaemonSet.apps': selectWorkload('spec', false),
    'Job.batch': selectWorkload('spec', false),
    'CronJob.batch': selectWorkload('spec.jobTemplate.spec', false),
    ConfigMap: selectDataKeys('data', 'binaryData'),
    Secret: selectDataKeys('data', 'stringData'),
    Service: selectSection(
      'service',
      selectDefined({
        type: stringIfShown('spec.type', 'ClusterIP'),
        clusterIP: ifShown('spec.clusterIP', selectString),
        selector: ifShown('spec.selector', (path) =>
          mapSelection(selectStringMap(path), (labels) => (Object.keys(labels).length > 0 ? labels : null)),
        ),
        ports: listIfShown(
          'spec.ports',
          selectDefined({
            name: ifShown('name', selectString),
            port: selectCount('port'),
            protocol: protocolField,
            targetPort: ifShown('targetPort', (path) =>
              withDefault(selectEither(selectPort(path), selectPort('port')), 0),
            ),
          }),
        ),
      }),
    ),
    Endpoints: mapSelection(
      selectRecord({
        name: selectStringOrEmpty('metadata.name'),
        // Set by the table reader for `+ 3 more...`.
        omittedCount: selectCount('omittedAddressCount'),
        subsets: listIfShown(
          'subsets',
          selectRecord({
            addresses: concatSelections(
              selectAddresses('addresses', true),
              selectAddresses('notReadyAddresses', false),
            ),
            ports: listIfShown('ports', endpointPortField),
          }),
        ),
      }),
      ({ name, subsets, omittedCount }) => {
        if (subsets === undefined) return {};
        const ports = subsets.every((subset) => subset.ports)
          ? subsets.flatMap((subset) => subset.ports ?? [])
          : undefined;
        return createEndpointsSpec(
          name,
          subsets.flatMap(({ addresses }) => addresses),
          ports,
          omittedCount,
        );
      },
    ),
    'EndpointSlice.discovery.k8s.io': mapSelection(
      selectRecord({
        name: selectString(['metadata', 'labels', 'kubernetes.io/service-name']),
        addresses: listIfShown(
          'endpoints',
          selectRecord({
            ip: mapSelection(selectNames('addresses'), ([ip = '']) => ip),
            isReady: selectPath(
              'conditions.ready',
              selectValue((value) => value !== false),
            ),
            pod: selectString('targetRef.name'),
          }),
        ),
        ports: listIfShown('ports', endpointPortField),
      }),
      ({ name, addresses, ports }) => (name && addresses ? createEndpointsSpec(name, addresses, ports) : {}),
    ),
    Node: selectSection(
      'node',
      selectDefined({
        taints: listIfShown(
          'spec.taints',
          selectRecord({
            key: selectStringOrEmpty('key'),
            value: selectStringOrEmpty('value'),
            effect: selectStringOrEmpty('effect'),
          }),
        ),
        allocatable: mapSelection(
          selectOptional('status.allocatable', selectQuantities([])),
          (list) => list ?? undefined,
        ),
        // Only `describe` has these two.
        requested: isPartial ? ifShown('status.requested', selectQuantities) : selectConstant(undefined),
        pods: isPartial
          ? listIfShown(
              'status.pods',
              selectRecord({ namespace: selectStringOrEmpty('namespace'), name: selectStringOrEmpty('name') }),
            )
          : selectConstant(undefined),
      }),
    ),
    PersistentVolumeClaim: selectSection(
      'claim',
      selectDefined({
        storageClassName: ifShown('spec.storageClassName', (path) =>
          selectPath(
            path,
            selectValue((value) => (value === '' ? '' : asDetachedString(value))),
          ),
        ),
        accessModes: ifShown('spec.accessModes', selectNames),
        storage: mapSelection(selectText('spec.resources.requests.storage'), (storage) => storage ?? undefined),
        selector: ifShown('spec.selector', selectSelector),
        volumeName: ifShown('spec.volumeName', selectString),
        volumeMode: stringIfShown('spec.volumeMode', 'Filesystem'),
      }),
    ),
    PersistentVolume: selectSection(
      'volume',
      selectDefined({
        storageClassName: stringIfShown('spec.storageClassName', ''),
        accessModes: ifShown('spec.accessModes', selectNames),
        capacity: mapSelection(selectText('spec.capacity.storage'), (storage) => storage ?? undefined),
        volumeMode: stringIfShown('spec.volumeMode', 'Filesystem'),
        claimRef: ifShown('spec.claimRef', (path) =>
          selectOptional(
            path,
            selectRecord({
              namespace: selectStringOrEmpty('namespace'),
              name: selectStringOrEmpty('name'),
              uid: selectString('uid'),
            }),
          ),
        ),
        nodeAffinity: ifShown('spec.nodeAffinity', (path) => selectNodeTerms(`${path}.required`)),
      }),
    ),
    'StorageClass.storage.k8s.io': selectSection(
      'storageClass',
      selectDefined({
        provisioner: stringIfShown('provisioner', ''),
        volumeBindingMode: stringIfShown('volumeBindingMode', 'Immediate'),
        isDefault: ifShown('metadata.annotations', (path) =>
          mapSelection(selectStringMap(path, DEFAULT_CLASS_ANNOTATIONS), (found) =>
            Object.values(found).includes('true'),
          ),
        ),
      }),
    ),
    ResourceQuota: selectSection(
      'quota',
      selectDefined({
        hard: selectQuantities('spec.hard'),
        used: mapSelection(selectOptional('status.used', selectQuantities([])), (list) => list ?? undefined),
        hasScopes: ifShown('spec.scopes', (path) =>
          mapSelection(
            concatSelections(
              selectNames(path),
              selectList('spec.scopeSelector.matchExpressions', selectString('scopeName')),
            ),
            (scopes) => scopes.length > 0,
          ),
        ),
      }),
    ),
    ServiceAccount: selectSection(
      'serviceAccount',
      selectDefined({ imagePullSecrets: listIfShown('imagePullSecrets', selectString('name')) }),
    ),
  };
}

export const DEFAULT_CLASS_ANNOTATION = 'storageclass.kubernetes.io/is-default-class';
const DEFAULT_CLASS_ANNOTATIONS = [DEFAULT_CLASS_ANNOTATION, 'storageclass.beta.kubernetes.io/is-default-class'];
