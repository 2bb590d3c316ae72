/** Parses the table rows of the kinds whose columns show their spec. */
import { parseSelector } from '../../kubernetes/evaluate/selectors.ts';
import type { JsonObject } from '../../util/json.ts';
import { DEFAULT_CLASS_ANNOTATION } from '../objects/spec-fields.ts';
import {
  type Cells,
  createCondition,
  isAge,
  isCount,
  omitPlaceholder,
  parseAccessModes,
  parseClaimReference,
  parseLabels,
} from './cells.ts';

export const parseSelectorCell = ({ SELECTOR = '<none>' }: Cells) => parseSelector(SELECTOR);

export function parseServiceRow({ TYPE: type = '', SELECTOR, ...cells }: Cells): JsonObject | null {
  if (!/^(?:ClusterIP|NodePort|LoadBalancer|ExternalName)$/.test(type)) return null;
  const ports = Array.from((cells['PORT(S)'] ?? '').matchAll(/(\d+)(?::\d+)?\/(\w+)/g), ([, port, protocol]) => ({
    port: Number(port),
    protocol,
  }));
  const selector = SELECTOR ? parseLabels(SELECTOR.split(',')) : undefined;
  return { spec: { type, clusterIP: omitPlaceholder(cells['CLUSTER-IP']) ?? null, ports, selector } };
}

/** The cell lists the ready addresses for one port after another. It is empty if no address is ready. */
export function parseEndpointsRow({ ENDPOINTS = '', AGE }: Cells): JsonObject | null {
  const [, list, omittedCount = 0] = /^(<none>|[\da-f.:,[\]]*)(?: \+ (\d+) more\.\.\.)?$/.exec(ENDPOINTS) ?? [];
  if (list === undefined || !isAge(AGE)) return null;
  const addresses = (omitPlaceholder(list)?.split(',') ?? []).map((address) => ({
    ip: address.replace(/^\[(.*)\]:\d+$|^([\d.]+):\d+$/, '$1$2'),
  }));
  const hasAllAddresses = new Set(addresses.map(({ ip }) => ip)).size < addresses.length;
  return { subsets: [{ addresses }], omittedAddressCount: hasAllAddresses ? 0 : Number(omittedCount) };
}

/** ReplicationControllers have the same columns, and so do MachineSets, with AVAILABLE. */
export function parseReplicaSetRow(cells: Cells, resource: string | undefined): JsonObject | null {
  const { NAME = '', DESIRED, CURRENT, READY, AVAILABLE } = cells;
  if (![DESIRED, CURRENT, READY].every(isCount) || AVAILABLE !== undefined) return null;
  // A DeploymentConfig appends a revision number to the name, and a Deployment a longer hash.
  const isController = resource === undefined ? /-\d{1,4}$/.test(NAME) : resource === 'replicationcontrollers';
  const selector = parseSelectorCell(cells);
  return {
    ...(isController && { kind: 'ReplicationController' }),
    spec: { replicas: Number(DESIRED), selector: isController ? selector?.matchLabels : selector },
    status: { replicas: Number(CURRENT), readyReplicas: Number(READY) },
  };
}

/** `serviceNames` starts with the primary backend. */
export function createRoute(serviceNames: readonly string[]) {
  const [to, ...alternateBackends] = serviceNames.map((name) => ({ name }));
  return { apiVersion: 'route.openshift.io/v1', spec: { to, alternateBackends } };
}

/** Several backends are printed as `web(90%),canary(10%)`. */
export function parseRouteRow({ SERVICES = '', WILDCARD = '' }: Cells): JsonObject | null {
  return /^(?:None|Subdomain)$/.test(WILDCARD) ? createRoute(SERVICES.replaceAll(/\(\d+%\)/g, '').split(',')) : null;
}

export function parseJobRow(cells: Cells): JsonObject | null {
  const { STATUS = '', AGE } = cells;
  const conditions = /^(?:Complete|Failed|Suspended)$/.test(STATUS) ? [createCondition(STATUS, true)] : [];
  return isAge(AGE) ? { spec: { selector: parseSelectorCell(cells) }, status: { conditions } } : null;
}

export function getVolumeSpec(cells: Cells): JsonObject {
  return {
    capacity: { storage: cells.CAPACITY },
    accessModes: parseAccessModes(cells['ACCESS MODES']),
    claimRef: parseClaimReference(cells.CLAIM),
    storageClassName: cells.STORAGECLASS,
    volumeMode: omitPlaceholder(cells.VOLUMEMODE),
  };
}

export function parseStorageClassRow({ NAME = '', PROVISIONER, VOLUMEBINDINGMODE, AGE }: Cells): JsonObject | null {
  const metadata = { annotations: { [DEFAULT_CLASS_ANNOTATION]: String(NAME.endsWith(' (default)')) } };
  return isAge(AGE) ? { metadata, provisioner: PROVISIONER, volumeBindingMode: VOLUMEBINDINGMODE } : null;
}

export function parseQuotaRow({ REQUEST, LIMIT, AGE }: Cells): JsonObject | null {
  const entries = [...`${REQUEST} ${LIMIT}`.matchAll(/(?<!\S)(\S+): ([\w.]+)\/([\w.]+)/g)];
  const getColumn = (index: number) =>
    Object.fromEntries(entries.map((entry) => [entry[1] ?? '', entry[index]] as const));
  return isAge(AGE) ? { spec: { hard: getColumn(3) }, status: { used: getColumn(2) } } : null;
}
