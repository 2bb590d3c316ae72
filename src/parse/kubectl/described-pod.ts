/** Converts a described pod or pod template back to its `spec`. Unknown fields are undefined, and unset ones null. */
import type { JsonObject } from '../../util/json.ts';
import { parseLabels, parsePort } from './cells.ts';
import type { DescriptionNode } from './description-tree.ts';

export function parsePodSpec(pod: DescriptionNode, isTemplate: boolean): JsonObject {
  const containers = pod.getChild('Containers')?.children ?? [];
  const volumes = pod.getChild('Volumes');
  // The volumes follow the containers, so without them the list may be truncated.
  const hasContainers = containers.length > 0 && volumes !== undefined;
  const nodeSelector = pod.getChild('Node-Selectors');
  return {
    initContainers: pod.getChild('Init Containers')?.children.map(parseContainer),
    containers: hasContainers ? containers.map(parseContainer) : undefined,
    serviceAccountName: pod.getValue('Service Account') ?? (isTemplate && hasContainers ? null : undefined),
    nodeSelector: nodeSelector && parseLabels(nodeSelector.listItems()),
    tolerations: pod.getChild('Tolerations')?.listItems().map(parseToleration),
    volumes: hasContainers ? volumes.children.map(parseVolume) : undefined,
  };
}

/** Parses a toleration or a taint: `key=value:NoSchedule`, `key:NoExecute op=Exists for 300s`, `op=Exists`. */
export function parseToleration(text: string): JsonObject {
  const [, key, value, effect] = /^([^=:\s]*)(?:=([^:\s]*))?(?::(\w+))?/.exec(text.replace(/^op=Exists/, '')) ?? [];
  return { key, value, effect, operator: /(?:^| )op=Exists/.test(text) ? 'Exists' : 'Equal' };
}

export function parseQuantities(list: DescriptionNode | undefined): JsonObject {
  return Object.fromEntries(list?.children.map(({ key, value }) => [key, value]) ?? []);
}

function parseContainer(container: DescriptionNode): JsonObject {
  const identity = { name: container.key, image: container.getValue('Image') };
  const mounts = container.getChild('Mounts');
  // The mounts come last, so only they show that a missing field is unset.
  if (mounts === undefined) return identity;
  const probes = {
    livenessProbe: parseProbe(container.getValue('Liveness')),
    readinessProbe: parseProbe(container.getValue('Readiness')),
    startupProbe: parseProbe(container.getValue('Startup')),
  };
  const hostPorts = container.getValue('Host Port', 'Host Ports')?.match(/\d+(?=\/)/g);
  const ports = (container.getValue('Port', 'Ports') ?? '').matchAll(/(\d+)\/(\w+)(?: \(([\w-]+)\))?/g);
  const state = container.getChild('State');
  const isSidecar =
    Object.values(probes).some(Boolean) || (state?.value === 'Running' && container.getValue('Ready') === 'True');
  return {
    ...identity,
    ...probes,
    // The policy is not printed, but only a sidecar has probes or is ready while it runs.
    restartPolicy: isSidecar ? 'Always' : state?.getValue('Reason') === 'Completed' ? null : undefined,
    ports: Array.from(ports, ([, port, protocol, name], index) => ({
      name,
      containerPort: Number(port),
      protocol,
      hostPort: hostPorts ? Number(hostPorts[index]) : undefined,
    })),
    resources: {
      requests: parseQuantities(container.getChild('Requests')),
      limits: parseQuantities(container.getChild('Limits')),
    },
    env: container
      .getChild('Environment')
      ?.children.filter(({ key }) => key !== '')
      .map(parseVariable),
    envFrom: container.getChild('Environment Variables from')?.children.map(parseVariableSource) ?? [],
    volumeMounts: mounts.listItems().map((text) => {
      const [, mountPath, name, mode] = /^(.*) from (\S+) \((r[ow])/.exec(text) ?? [];
      return { name, mountPath, readOnly: mode === 'ro' };
    }),
  };
}

const PROBE_TIMING_PATTERN = / delay=(\d+)s timeout=(\d+)s period=(\d+)s \S+=\d+ \S+=(\d+)$/;

/** Returns undefined for a truncated probe. */
function parseProbe(text: string | undefined): JsonObject | null | undefined {
  if (text === undefined) return null;
  const [, delay, timeout, period, failures] = PROBE_TIMING_PATTERN.exec(text)?.map(Number) ?? [];
  const [handler = '', target = ''] = text.split(/\s+/);
  const [, scheme, portText, path] = /^(?:(\w+):\/\/)?(?:\[[^\]]*\]|[^:/]*):([\w-]+)(.*)/.exec(target) ?? [];
  const port = parsePort(portText);
  const action = new Map<string, JsonObject>([
    ['http-get', { httpGet: { port, scheme: scheme?.toUpperCase(), path: path?.replace(/%3F.*/, '') } }],
    ['tcp-socket', { tcpSocket: { port } }],
    ['grpc', { grpc: { port } }],
    ['exec', { exec: {} }],
  ]).get(handler);
  if (action === undefined || delay === undefined) return undefined;
  return {
    ...action,
    initialDelaySeconds: delay,
    timeoutSeconds: timeout,
    periodSeconds: period,
    failureThreshold: failures,
  };
}

function parseVariable({ key: name, value, children }: DescriptionNode): JsonObject {
  const [, key, type, objectName] = /^<set to the key '(.*)' (?:in|of) (secret|config map) '(.*)'>/.exec(value) ?? [];
  const isLiteral = children.length === 0 && !/\((?:v1:|limits\.|requests\.)\S+\)$/.test(value);
  if (key === undefined) return { name, value: isLiteral ? value : null };
  const reference = { name: objectName, key, optional: value.endsWith('Optional: true') };
  return { name, valueFrom: { [type === 'secret' ? 'secretKeyRef' : 'configMapKeyRef']: reference } };
}

function parseVariableSource({ text }: DescriptionNode): JsonObject {
  const [name, kind] = text.split(/\s+/);
  return { [kind === 'Secret' ? 'secretRef' : 'configMapRef']: { name, optional: text.endsWith('Optional: true') } };
}

function parseVolume(volume: DescriptionNode): JsonObject {
  const type = (/^\w+/.exec(volume.getValue('Type') ?? '')?.[0] ?? 'unknown')
    .replace(/^[A-Z](?:[A-Z]*(?![a-z]))?/, (prefix) => prefix.toLowerCase())
    .replace('ephemeralVolume', 'ephemeral');
  const sources = volume.children.flatMap(({ key, value: name }, index) => {
    // Older versions print the address of the flag, which is set only to make the source optional.
    const optional = /^(?:true|0x)/.test(volume.children[index + 1]?.value ?? '');
    if (key === 'SecretName') return [{ secret: { name, optional } }];
    return key === 'ConfigMapName' ? [{ configMap: { name, optional } } as JsonObject] : [];
  });
  const source = {
    claimName: volume.getValue('ClaimName'),
    secretName: volume.getValue('SecretName'),
    name: volume.getValue('Name'),
    optional: volume.getValue('Optional') === 'true',
    sources,
  };
  return { name: volume.key, [type]: source };
}
