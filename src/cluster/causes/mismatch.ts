/** The result of the finders that explain why a Service is unreachable, and their shared wording. */
import type { Diagnosis } from '../../kubernetes/diagnosis.ts';
import { toSingularName } from '../../kubernetes/kinds.ts';
import type { ObjectKey } from '../../kubernetes/object.ts';
import type { Confidence } from '../../kubernetes/report.ts';
import { citeSnapshot, type Snapshot } from '../../kubernetes/snapshot.ts';
import { formatList } from '../../util/format-text.ts';
import type { SourceRecord } from '../records.ts';

export interface Mismatch {
  /** Absent if the evidence does not show which side is wrong. */
  diagnosis?: Diagnosis | undefined;
  confidence: Confidence;
  /** The object to change first. */
  objects: ObjectKey[];
  headline: string;
  /** States both sides, without a trailing period. */
  explanation: string;
  help: string;
  records: SourceRecord[];
}

/** Returns `deployment/cart`. */
export function formatName({ resource, name }: ObjectKey): string {
  return `${toSingularName(resource)}/${name}`;
}

export function formatPorts(ports: readonly { name?: string | null; port: number; protocol: string }[]): string {
  return formatList(
    ports.map(({ name, port, protocol }) => `${port}/${protocol}${name ? ` (${name})` : ''}`),
    4,
  );
}

export function citeServicePorts(service: Snapshot): Snapshot {
  const ports = service.spec.service?.ports ?? [];
  return citeSnapshot(service, null, ports.length > 0 ? `exposes ${formatPorts(ports)}` : 'exists');
}

/** True if the names differ only in their digits, as those of shards and versions do. */
export function differsOnlyInDigits(first: string, second: string): boolean {
  return first.replaceAll(/-?\d+/g, '') === second.replaceAll(/-?\d+/g, '');
}
