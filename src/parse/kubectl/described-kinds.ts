/** Converts the description of each built-in kind back to its fields. Unknown fields are undefined, and unset ones null. */
import { parseSelector } from '../../kubernetes/evaluate/selectors.ts';
import type { JsonObject } from '../../util/json.ts';
import { DEFAULT_CLASS_ANNOTATION } from '../objects/spec-fields.ts';
import { omitPlaceholder, parseAccessModes, parseClaimReference, parseLabels, parsePort } from './cells.ts';
import { parsePodSpec, parseQuantities, parseToleration } from './described-pod.ts';
import type { DescriptionNode } from './description-tree.ts';
import { createRoute } from './spec-rows.ts';

export interface DescribedFields extends JsonObject {
  metadata?: JsonObject;
  spec?: JsonObject;
  status?: JsonObject;
}

type DescriptionParser = (root: DescriptionNode) => DescribedFields;

function parseLabelField(parent: DescriptionNode): JsonObject | undefined {
  const labels = parent.getChild('Labels');
  return labels && parseLabels(labels.listItems());
}

function parseWorkload(root: DescriptionNode): { spec: JsonObject } {
  const template = root.getChild('Pod Template');
  // Before version 1.30, only a DaemonSet shows its node selector, and above the template.
  const nodeSelector = root.getValue('Node-Selector');
  const spec = template && {
    ...parsePodSpec(template, true),
    ...(nodeSelector !== undefined && { nodeSelector: parseLabels(nodeSelector.split(',')) }),
  };
  return {
    spec: {
      selector: parseSelector(root.getValue('Selector') ?? '<unset>'),
      template: template && { metadata: { labels: parseLabelField(template) }, spec },
    },
  };
}

function parseService(root: DescriptionNode): DescribedFields {
  const selector = root.getValue('Selector');
  const ports = root.children.flatMap(({ key, value }, index) => {
    const [, name, port, protocol] = (key === 'Port' && /^(\S+)\s+(\d+)\/(\w+)$/.exec(value)) || [];
    if (port === undefined) return [];
    const next = root.children[index + 1];
    const targetPort = next?.key === 'TargetPort' ? parsePort(next.value.split('/')[0]) : undefined;
    return { name: omitPlaceholder(name) ?? null, port: Number(port), protocol, targetPort };
  });
  return {
    spec: {
      type: root.getValue('Type'),
      clusterIP: root.getValue('IP'),
      selector: selector === undefined ? undefined : parseLabels(selector.split(',')),
      ports: root.getChild('Session Affinity') && ports,
    },
  };
}

const parseEndpointPorts = (ports: DescriptionNode | undefined) =>
  ports?.listRows().map(([name, port, protocol]) => ({ name: omitPlaceholder(name), port: Number(port), protocol }));

function parseEndpoints(root: DescriptionNode): DescribedFields {
  const fields = root.getChild('Subsets')?.children ?? [];
  const parseAddresses = (field?: DescriptionNode) =>
    omitPlaceholder(field?.value)
      ?.split(',')
      .map((ip) => ({ ip }));
  const subsets = fields.flatMap((field, index) =>
    field.key === 'Addresses'
      ? {
          addresses: parseAddresses(field),
          notReadyAddresses: parseAddresses(fields[index + 1]),
          ports: parseEndpointPorts(fields[index + 2]) ?? [],
        }
      : [],
  );
  // The addresses are siblings of `Subsets` if the indentation was lost.
  return { subsets: root.getChild('Addresses') ? undefined : subsets };
}

function parseEndpointSlice(root: DescriptionNode): DescribedFields {
  const endpoints = root.getChild('Endpoints')?.children.map((endpoint) => ({
    addresses: endpoint.value.split(/,\s*/),
    conditions: { ready: endpoint.getChild('Conditions')?.getValue('Ready') !== 'false' },
    targetRef: { name: endpoint.getValue('TargetRef')?.split('/')[1] },
  }));
  return { endpoints, ports: parseEndpointPorts(root.getChild('Ports')) };
}

function parseNode(root: DescriptionNode): DescribedFields {
  const allocatable = root.getChild('Allocatable');
  const requests =
    root
      .getChild('Allocated resources')
      ?.listRows()
      .filter(([name = '']) => /^[a-z]/.test(name)) ?? [];
  return {
    spec: { taints: root.getChild('Taints')?.listItems().map(parseToleration) },
    status: {
      allocatable: allocatable?.children.length ? parseQuantities(allocatable) : undefined,
      requested:
        requests.length > 0
          ? Object.fromEntries(requests.map(([name = '', quantity]) => [name, quantity] as const))
          : undefined,
      pods: root
        .getChild('Non-terminated Pods')
        ?.listRows()
        .map(([namespace, name]) => ({ namespace, name })),
    },
  };
}

function parseVolume(root: DescriptionNode): DescribedFields {
  const affinity = root.getChild('Node Affinity');
  // The requirements of a term are printed one per line, and `<none>` stands for an empty term.
  const nodeSelectorTerms = affinity?.getChild('Required Terms')?.children.map((term) => ({
    matchExpressions: term.listItems().map((text) => {
      const [, key, operator = '', values] = /^(\S+) (\w+)(?: \[(.*)\])?/.exec(text) ?? [];
      return {
        key,
        operator: NODE_OPERATORS.find((name) => name.toLowerCase() === operator),
        values: values?.split(', '),
      };
    }),
  }));
  return {
    spec: {
      accessModes: parseAccessModes(root.getValue('Access Modes')),
      capacity: { storage: root.getValue('Capacity') },
      claimRef: parseClaimReference(root.getValue('Claim')),
      nodeAffinity: affinity && { required: { nodeSelectorTerms } },
      storageClassName: root.getValue('StorageClass'),
      volumeMode: omitPlaceholder(root.getValue('VolumeMode')),
    },
  };
}

const NODE_OPERATORS = ['In', 'NotIn', 'Exists', 'DoesNotExist', 'Gt', 'Lt'];

function parseQuota(root: DescriptionNode): DescribedFields {
  const rows = root.listRows().filter((row) => row.length === 3);
  const getColumn = (index: number) => Object.fromEntries(rows.map((row) => [row[0] ?? '', row[index]] as const));
  return {
    spec: { hard: getColumn(2), scopes: root.getChild('Scopes')?.listItems() ?? [] },
    status: { used: getColumn(1) },
  };
}

function parseIngress(root: DescriptionNode): DescribedFields {
  const parseBackend = (text = '') => {
    const [, name, port] = /(?:^|\s)([a-z][a-z\d-]*):([\w-]+)(?: \(|$)/.exec(text) ?? [];
    return { service: { name, port: { [/^\d+$/.test(port ?? '') ? 'number' : 'name']: parsePort(port) } } };
  };
  const hosts = root.getChild('Rules')?.children.slice(2) ?? [];
  const rules = hosts.map(({ children }) => ({
    http: { paths: children.map(({ text }) => ({ backend: parseBackend(text) })) },
  }));
  // Older versions print this Service when there is no default backend.
  const defaultBackend = parseBackend(root.getValue('Default backend')?.replace(/^default-http-backend:80 .*/, ''));
  return { apiVersion: 'networking.k8s.io/v1', spec: { rules, defaultBackend } };
}

const PARSERS_BY_KIND: Partial<Record<string, DescriptionParser>> = {
  Pod: (root) => ({ spec: parsePodSpec(root, false) }),
  Deployment: parseWorkload,
  ReplicaSet: parseWorkload,
  ReplicationController: (root) => ({
    spec: { ...parseWorkload(root).spec, selector: parseSelector(root.getValue('Selector') ?? '<unset>')?.matchLabels },
  }),
  StatefulSet: parseWorkload,
  Job: parseWorkload,
  CronJob: (root) => ({ spec: { jobTemplate: parseWorkload(root) } }),
  DaemonSet: (root) => ({
    ...parseWorkload(root),
    status: {
      desiredNumberScheduled: Number(root.getValue('Desired Number of Nodes Scheduled')),
      numberReady: Number(root.getValue('Number of Nodes Scheduled with Available Pods')),
      updatedNumberScheduled: Number(root.getValue('Number of Nodes Scheduled with Up-to-date Pods')),
    },
  }),
  Service: parseService,
  Endpoints: parseEndpoints,
  EndpointSlice: parseEndpointSlice,
  Ingress: parseIngress,
  Route: (root) => createRoute(root.children.flatMap(({ key, value }) => (key === 'Service' ? value : []))),
  Node: parseNode,
  PersistentVolume: parseVolume,
  // The printed capacity and access modes are those of the bound volume, not of the request.
  PersistentVolumeClaim: (root) => ({
    spec: {
      storageClassName: root.getValue('StorageClass'),
      volumeName: root.getValue('Volume'),
      volumeMode: omitPlaceholder(root.getValue('VolumeMode')),
    },
  }),
  StorageClass: (root) => ({
    metadata: { annotations: { [DEFAULT_CLASS_ANNOTATION]: String(root.getValue('IsDefaultClass') === 'Yes') } },
    provisioner: root.getValue('Provisioner'),
    volumeBindingMode: root.getValue('VolumeBindingMode'),
  }),
  ResourceQuota: parseQuota,
  ServiceAccount: (root) => ({
    imagePullSecrets: root
      .getChild('Image pull secrets')
      ?.listItems()
      .map((text) => ({ name: text.split(' ')[0] })),
  }),
};

/** Returns the labels, the annotations and the fields that are specific to `kind`. */
export function parseDescribedFields(kind: string, root: DescriptionNode): DescribedFields {
  const fields = PARSERS_BY_KIND[kind]?.(root);
  const annotations = root
    .getChild('Annotations')
    ?.listItems()
    .map((text) => text.replace(/^([^=\s]+): /, '$1='));
  const metadata = { labels: parseLabelField(root), annotations: annotations && parseLabels(annotations) };
  return { ...fields, metadata: { ...metadata, ...fields?.metadata } };
}
