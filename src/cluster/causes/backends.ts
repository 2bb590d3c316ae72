/** Checks the Service that a Route, an Ingress, a Gateway API route, a webhook configuration or an APIService names. */
import type { ObjectKey } from '../../kubernetes/object.ts';
import type { ObjectReference } from '../../kubernetes/reference.ts';
import { citeSnapshot, type Snapshot } from '../../kubernetes/snapshot.ts';
import type { ClusterModel } from '../cluster-model.ts';
import { findWorkload, getServiceBackends, listSimilarServices } from '../services.ts';
import { citeServicePorts, differsOnlyInDigits, formatName, formatPorts, type Mismatch } from './mismatch.ts';

export interface BackendMismatch extends Mismatch {
  state: 'absent' | 'no-port' | 'no-endpoints';
}

/** The AWS Load Balancer Controller uses this port name for a backend that is an action, not a Service. */
const ACTION_PORT_NAME = 'use-annotation';

export function findBackendMismatch(
  cluster: ClusterModel,
  referrer: Snapshot,
  target: ObjectKey,
  { fieldPath, port }: ObjectReference,
): BackendMismatch | undefined {
  const { object } = referrer;
  if (port === ACTION_PORT_NAME) return undefined;
  const service = cluster.findSnapshot(target);
  const targetName = `${formatName(target)}${target.namespace === object.namespace ? '' : ` in ${target.namespace}`}`;
  const isRoute = object.namespace !== '';
  const createMismatch = (state: BackendMismatch['state'], problem: string, help: string, records: Snapshot[]) => ({
    state,
    confidence: 'proven' as const,
    objects: [object, target],
    headline: `the backend of ${formatName(object)}, ${targetName}, ${problem}`,
    explanation: `\`${fieldPath}\` of ${formatName(object)} names ${targetName}, which ${problem}`,
    help,
    records: [
      citeSnapshot(referrer, null, `backend ${target.name}${port === undefined ? '' : `:${port}`}`),
      ...records,
    ],
  });
  const createDiagnosis = (field: string) =>
    isRoute ? ({ code: 'gateway-route-mismatch', object, field } as const) : undefined;

  if (service === null) {
    if (!cluster.graph.isAbsent(target)) return undefined;
    const name = target.name ?? '';
    const similar = findWorkload(cluster, target.namespace, name)
      ? undefined
      : listSimilarServices(cluster, target.namespace ?? '', name).find(
          (other) => isRoute && !differsOnlyInDigits(name, other.object.name),
        );
    if (!similar)
      return createMismatch(
        'absent',
        'does not exist',
        `restore the Service, or correct or delete ${formatName(object)}`,
        [],
      );
    const help = `set \`${fieldPath}\` to ${similar.object.name}`;
    const mismatch = createMismatch('absent', 'does not exist', help, [citeServicePorts(similar)]);
    const explanation = `${mismatch.explanation}; ${formatName(similar.object)} exists`;
    return { ...mismatch, explanation, confidence: 'likely', diagnosis: createDiagnosis(fieldPath) };
  }
  const { ports, type, selector } = service.spec.service ?? {};
  if (type === 'ExternalName') return undefined;
  const matchesPort = (each: NonNullable<typeof ports>[number]) =>
    typeof port === 'string' ? (each.name === undefined ? true : each.name === port) : each.port === port;
  if (port !== undefined && ports?.length && !ports.some(matchesPort)) {
    const help = `set the backend's port to one that the Service exposes: ${formatPorts(ports)}`;
    return {
      ...createMismatch('no-port', `has no port ${port}`, help, [citeServicePorts(service)]),
      diagnosis: createDiagnosis(fieldPath.replace(/name$/, 'port')),
    };
  }
  const { hasReadyEndpoint, endpoints } = getServiceBackends(cluster, service);
  if (!selector || hasReadyEndpoint !== false) return undefined;
  return createMismatch(
    'no-endpoints',
    'has no ready endpoints',
    "find out why the Service's pods are missing or not ready",
    [
      endpoints[0]
        ? citeSnapshot(endpoints[0], null, 'no ready addresses')
        : citeSnapshot(service, null, 'selects no ready pod'),
    ],
  );
}
