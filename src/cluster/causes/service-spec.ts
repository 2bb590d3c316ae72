/** Compares a Service's selector and ports with the pods that it is meant to reach. */
import { type DeclaredPort, resolveServicePort } from '../../kubernetes/evaluate/ports.ts';
import {
  findMismatches,
  findNearMiss,
  formatSelector,
  getLabel,
  listRequirements,
  toSelector,
} from '../../kubernetes/evaluate/selectors.ts';
import { SimilarNameIndex } from '../../kubernetes/evaluate/similar-names.ts';
import { formatObjectReference } from '../../kubernetes/object.ts';
import { citeSnapshot, type Snapshot } from '../../kubernetes/snapshot.ts';
import type { Labels, ServicePort } from '../../kubernetes/spec.ts';
import { filterMap, memoize, uniqueBy } from '../../util/collections.ts';
import { formatList, pluralize } from '../../util/format-text.ts';
import { type ClusterModel, memoizePerCluster } from '../cluster-model.ts';
import { getServiceFailures } from '../connection-failures.ts';
import { getPodSignals } from '../log-signals.ts';
import {
  findWorkload,
  getServiceBackends,
  isProxiedService,
  listServices,
  listWorkloads,
  type Workload,
} from '../services.ts';
import { isPodReady } from '../state/pods.ts';
import { findTemplateOwner } from './blocker.ts';
import { differsOnlyInDigits, formatName, formatPorts, type Mismatch } from './mismatch.ts';

/** Controllers add these labels to pods, so they are not part of a template. */
const GENERATED_LABEL_PATTERN = /(?:template|revision)-hash$|pod-(?:name|index)$|template-generation$/;
const MAX_TYPO_DISTANCE = 2;

export function findServiceMismatch(cluster: ClusterModel, service: Snapshot): Mismatch | undefined {
  const { selector, ports = [] } = service.spec.service ?? {};
  if (!selector || !isProxiedService(service) || service.deleting !== null) return undefined;
  const { pods, workloads, endpoints, hasReadyEndpoint } = getServiceBackends(cluster, service);
  if (pods.length === 0 && workloads.length === 0) {
    const isEmpty = hasReadyEndpoint === false && !endpoints.some(({ spec }) => spec.endpoints?.addresses.length);
    const intended = isEmpty ? findIntendedWorkload(cluster, service, selector) : undefined;
    return intended && createSelectorMismatch(cluster, service, selector, intended);
  }
  const backends = pods.length > 0 ? pods : workloads.flatMap((each) => (each.readyCount > 0 ? each.snapshot : []));
  const [mismatch] = filterMap(ports, (port) => findPortMismatch(cluster, service, port, backends));
  // If the workload with the Service's name fits the ports, the selector matches the pods of another.
  const namesake = mismatch && findWorkload(cluster, service.object.namespace, service.object.name);
  const isUnselected = namesake?.labels && namesake.readyCount > 0 && !workloads.includes(namesake);
  return isUnselected && declaresTargetPort(service, namesake)
    ? createSelectorMismatch(cluster, service, selector, namesake)
    : mismatch;
}

function declaresTargetPort(service: Snapshot, { snapshot }: Workload): boolean {
  return (service.spec.service?.ports ?? []).some(
    (port) =>
      resolveServicePort({ ...port, targetPort: port.targetPort ?? port.port }, snapshot.spec.pod ?? {}).type ===
      'declared',
  );
}

const getExposedWorkloads = memoizePerCluster(() => new Map<string, Set<Workload>>());

function isExposed(cluster: ClusterModel, namespace: string, workload: Workload): boolean {
  const listExposed = () =>
    new Set(listServices(cluster, namespace).flatMap((service) => getServiceBackends(cluster, service).workloads));
  return getExposedWorkloads(cluster).getOrInsertComputed(namespace, listExposed).has(workload);
}

/** True if a controller sets a label of `selector` on running pods, as a database does to mark its primary. */
function selectsRuntimeLabel(selector: Labels, { labels = {}, pods, snapshot }: Workload): boolean {
  return Object.keys(selector).some(
    (key) =>
      GENERATED_LABEL_PATTERN.test(key) ||
      pods.some((pod) => pod.hasLabels && getLabel(pod.labels, key) !== getLabel(labels, key)) ||
      (snapshot.object.resource !== 'deployments' && /role|leader|primary|master|active/.test(key)),
  );
}

const getLabelValueIndex = memoizePerCluster((cluster) =>
  memoize((namespace: string) => {
    const workloadsByKey = new Map<string, Workload[]>();
    const workloadsByValue = new Map<string, Workload[]>();
    for (const workload of listWorkloads(cluster, namespace)) {
      for (const [key, value] of Object.entries(workload.labels ?? {})) {
        workloadsByKey.getOrInsertComputed(key, () => []).push(workload);
        workloadsByValue.getOrInsertComputed(value, () => []).push(workload);
      }
    }
    const getKeyIndex = memoize(
      (key: string) => new SimilarNameIndex(workloadsByKey.get(key) ?? [], ({ labels = {} }) => labels[key] ?? ''),
    );
    const listWithValue = (value: string) => workloadsByValue.get(value) ?? [];
    return {
      getSimilarLabelLookup: memoize((key: string) =>
        memoize((value: string) => [...listWithValue(value), ...getKeyIndex(key).listSimilar(value)]),
      ),
      listUnexposedWithValue: memoize((value: string) =>
        listWithValue(value).filter((workload) => !isExposed(cluster, namespace, workload)),
      ),
    };
  }),
);

/** Returns the only workload with ready pods that `service`, which selects nothing, was evidently meant to select. */
function findIntendedWorkload(cluster: ClusterModel, service: Snapshot, selector: Labels): Workload | undefined {
  const { namespace, name } = service.object;
  const isEligible = (workload: Workload) =>
    workload.labels !== undefined && workload.readyCount > 0 && !selectsRuntimeLabel(selector, workload);
  const namesake = findWorkload(cluster, namespace, name);
  if (namesake) return isEligible(namesake) ? namesake : undefined;
  const isNearMiss = (workload: Workload) => {
    const nearMiss = findNearMiss(toSelector(selector), workload.labels ?? {});
    if (nearMiss === undefined) return false;
    const isTypo =
      nearMiss.editDistance <= MAX_TYPO_DISTANCE &&
      (nearMiss.differsIn === 'key' || !differsOnlyInDigits(nearMiss.expected.value, nearMiss.actual.value));
    return isTypo || !isExposed(cluster, namespace, workload);
  };
  const { getSimilarLabelLookup, listUnexposedWithValue } = getLabelValueIndex(cluster)(namespace);
  // A near miss has each value of `selector`, or a similar one under the same key, so the shortest list contains it.
  const [similar = []] = Object.entries(selector)
    .map(([key, value]) => getSimilarLabelLookup(key)(value))
    .sort((a, b) => a.length - b.length);
  const sharedValues = getServiceFailures(cluster, service).length > 0 ? Object.values(selector) : [];
  const unexposed = sharedValues.values().flatMap((value) => listUnexposedWithValue(value));
  let intended: Workload | undefined;
  for (const candidates of [
    similar.values().filter(isNearMiss),
    unexposed.filter((each) => declaresTargetPort(service, each)),
  ]) {
    for (const workload of candidates.filter(isEligible)) {
      if (intended && intended !== workload) return undefined;
      intended = workload;
    }
  }
  return intended;
}

function createSelectorMismatch(cluster: ClusterModel, service: Snapshot, selector: Labels, workload: Workload) {
  const { object } = service;
  const { pods, workloads, endpoints } = getServiceBackends(cluster, service);
  const { labels = {}, readyCount } = workload;
  const templateLabels = Object.entries(labels).filter(([key]) => !GENERATED_LABEL_PATTERN.test(key));
  const mismatches = findMismatches(listRequirements(toSelector(selector)), labels);
  const relevantLabels = mismatches.every(({ actual }) => actual !== null)
    ? templateLabels.filter(([key]) => Object.hasOwn(selector, key))
    : templateLabels;
  const labelText = relevantLabels.map(([key, value]) => `${key}=${value}`).join(',');
  const selectorText = formatSelector(toSelector(selector));
  const isEmpty = pods.length + workloads.length === 0;
  const outcome = isEmpty ? 'matches no pod' : 'matches only pods that do not declare its target port';
  const name = formatName(workload.object);
  return {
    diagnosis: { code: 'service-selector-mismatch', object, field: 'selector' },
    confidence: isEmpty && workload.object.name === object.name ? 'proven' : 'likely',
    objects: [object, workload.object],
    headline: `${formatObjectReference(object)}${isEmpty ? ' has no endpoints' : ''}: selector ${selectorText} ${outcome}`,
    explanation: `the selector of ${formatName(object)}, ${selectorText}, ${outcome}; ${name} labels its ${pluralize(readyCount, 'ready pod')} ${labelText}`,
    help: `set \`spec.selector\` of the Service to labels that the pods of ${name} have: ${labelText}`,
    records: [
      citeSnapshot(service, null, `selector ${selectorText}`),
      citeSnapshot(workload.snapshot, null, `pod labels ${labelText}`),
      ...(isEmpty ? endpoints.slice(0, 1).map((snapshot) => citeSnapshot(snapshot, null, 'no addresses')) : []),
    ],
  } satisfies Mismatch;
}

/** Returns the TCP ports on which the ready `backend` passes a probe, or that its log says it listens on. */
function listOpenPorts(cluster: ClusterModel, backend: Snapshot): number[] {
  if (backend.podDetails && !isPodReady(backend)) return [];
  const probedPorts = (backend.spec.pod?.containers ?? []).flatMap(({ readinessProbe, livenessProbe, ports }) =>
    filterMap([readinessProbe?.port, livenessProbe?.port], (port) =>
      typeof port === 'string' ? ports?.find(({ name }) => name === port)?.port : port,
    ),
  );
  const loggedPorts = filterMap(getPodSignals(cluster, backend), ({ type, port, source }) =>
    type === 'listening' && !source.previous ? port : null,
  );
  return [...new Set([...probedPorts, ...loggedPorts])];
}

/** A container may listen on a port that it does not declare, so a number or a protocol needs further evidence. */
function findPortMismatch(
  cluster: ClusterModel,
  service: Snapshot,
  servicePort: ServicePort,
  backends: readonly Snapshot[],
): Mismatch | undefined {
  const { object } = service;
  const ports = service.spec.service?.ports ?? [];
  const backend = backends.find(isPodReady) ?? backends[0];
  const podSpec = backend?.spec.pod;
  const { port, protocol, targetPort: target } = servicePort;
  if (!backend || !podSpec || target === undefined) return undefined;
  const resolution = resolveServicePort(servicePort, podSpec);
  if (resolution.type === 'declared' || resolution.type === 'unknown') return undefined;
  const podSpecs = uniqueBy(backends, ({ spec }) => spec.pod).map(({ spec }) => spec.pod ?? {});
  if (podSpecs.some((spec) => resolveServicePort(servicePort, spec).type !== resolution.type)) return undefined;

  const failures = getServiceFailures(cluster, service).filter(({ address }) => (address.port ?? port) === port);
  const openPorts = listOpenPorts(cluster, backend);
  const isEveryPortBroken = ports.every((other) => resolveServicePort(other, podSpec).type !== 'declared');
  const owner = backend.podDetails ? findTemplateOwner(cluster, backend.object) : backend.object;
  const getCommonFields = (declaredPorts: DeclaredPort[]) => {
    const portsText = formatList([
      ...(declaredPorts.length > 0 ? [`declares ${formatPorts(declaredPorts)}`] : []),
      ...(openPorts.length > 0 ? [`listens on TCP port ${formatList(openPorts.map(String))}`] : []),
    ]);
    const mapping = `port ${port}/${protocol} has targetPort ${target}`;
    return {
      objects: [object, owner],
      explanation: `${formatName(object)} forwards port ${port}/${protocol} to targetPort ${target}, but ${formatName(owner)} ${portsText || 'declares no port'}`,
      records: [citeSnapshot(service, null, mapping), citeSnapshot(backend, null, portsText || 'declares no port')],
    };
  };

  if (resolution.type === 'protocol-mismatch') {
    const declared = resolution.port;
    const isServed = ports.some((other) => other.protocol === declared.protocol && other.targetPort === target);
    // TCP is the default, so only other evidence shows that the container does not use UDP.
    const isConfirmed =
      declared.protocol !== 'TCP' ||
      typeof target === 'string' ||
      openPorts.includes(declared.port) ||
      /^(?:http|grpc|tcp)/.test(servicePort.name ?? '');
    if (isServed || !(failures.length > 0 || (isConfirmed && isEveryPortBroken))) return undefined;
    return {
      ...getCommonFields([declared]),
      diagnosis: { code: 'service-protocol-mismatch', object, field: 'protocol' },
      confidence: typeof target === 'string' || openPorts.includes(declared.port) ? 'proven' : 'likely',
      headline: `${formatObjectReference(object)} forwards ${protocol} port ${port} to a ${declared.protocol} port`,
      help: `set \`protocol\` of the Service's port ${port} to ${declared.protocol}`,
    };
  }

  const declaredPorts = 'declaredPorts' in resolution ? resolution.declaredPorts : [];
  const knownPorts = new Set([...declaredPorts.map((declared) => declared.port), ...openPorts]);
  const unusedPorts = [...knownPorts].filter((known) => !ports.some(({ targetPort }) => targetPort === known));
  if (typeof target === 'string') {
    if (failures.length === 0 && !isEveryPortBroken) return undefined;
  } else {
    if (openPorts.includes(target) || unusedPorts.length === 0 || (backend.podDetails && !isPodReady(backend)))
      return undefined;
    const isRefused = failures.some(({ type }) => type === 'connection-refused');
    const isMainService = owner.name === object.name && !/metrics/.test(servicePort.name ?? '');
    const isNearMiss = declaredPorts.some(
      (declared) =>
        openPorts.includes(declared.port) &&
        !/health|probe|metrics|admin|manage/.test(declared.name ?? '') &&
        (declared.port === port || isMainService),
    );
    const hasUndeclaredPorts = podSpec.containers?.some((each) => each.role !== 'init' && !each.ports?.length);
    if (!isRefused && !(isNearMiss && isEveryPortBroken && !hasUndeclaredPorts)) return undefined;
  }
  const suggestion = knownPorts.has(port) ? port : unusedPorts.length === 1 ? unusedPorts[0] : undefined;
  return {
    ...getCommonFields(declaredPorts),
    diagnosis: { code: 'service-port-mismatch', object, field: 'targetPort' },
    confidence: typeof target === 'string' ? 'proven' : 'likely',
    headline: `${formatObjectReference(object)} has targetPort ${target}, which its pods do not declare`,
    help: `set \`targetPort\` of the Service's port ${port} to ${suggestion ?? 'the port that the container listens on'}`,
  };
}
