/** Combines the specs that several forms of one object show. */
import type { ContainerSpec, ObjectSpec } from '../kubernetes/spec.ts';

/** Returns `known` plus the properties of `other` that it lacks, and calls `onFill` with their names. */
function fillProperties<T extends object>(known: T, other: T | undefined, onFill?: (key: string) => void): T {
  for (const key in other) if (!(key in known)) onFill?.(key);
  return { ...other, ...known };
}

function fillPorts<Port extends { port: number; protocol: string }>(
  known: Port[],
  others: Port[] | undefined,
  onFill: (key: string) => void,
): Port[] {
  return known.map((entry) =>
    fillProperties(
      entry,
      others?.find(({ port, protocol }) => port === entry.port && protocol === entry.protocol),
      onFill,
    ),
  );
}

const SECTIONS = [
  'pod',
  'workload',
  'service',
  'endpoints',
  'node',
  'claim',
  'volume',
  'storageClass',
  'quota',
  'serviceAccount',
] as const;

/** Returns a copy of `known` in which `other` supplies the absent fields, and the paths of those fields. */
export function fillSpec(known: ObjectSpec, other: ObjectSpec): { spec: ObjectSpec; fields: string[] } {
  const fields = new Set<string>();
  const recordUnder = (path: string) => (key: string) => void fields.add(`${path}.${key}`);
  const spec = { ...other, ...known };
  for (const section of SECTIONS)
    if (other[section])
      Object.assign(spec, { [section]: fillProperties(known[section] ?? {}, other[section], recordUnder(section)) });
  const fillContainer = (container: ContainerSpec) => {
    const match = other.pod?.containers?.find(({ name }) => name === container.name);
    const filled = fillProperties(container, match, recordUnder('pod.containers'));
    if (filled.ports) filled.ports = fillPorts(filled.ports, match?.ports, recordUnder('pod.containers.ports'));
    return filled;
  };
  if (other.pod && spec.pod?.containers) spec.pod.containers = spec.pod.containers.map(fillContainer);
  if (other.service && spec.service?.ports)
    spec.service.ports = fillPorts(spec.service.ports, other.service.ports, recordUnder('service.ports'));
  return { spec, fields: [...fields] };
}
