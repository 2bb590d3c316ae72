/** Converts complete or partial `kubectl describe` output back to an object and its Events. */
import { findBuiltInGroup, toResourceName } from '../../kubernetes/kinds.ts';
import { UNNAMED } from '../../kubernetes/snapshot.ts';
import { asObject, type JsonObject } from '../../util/json.ts';
import { Age } from '../objects/fields.ts';
import { findKindByResource } from '../objects/object-path.ts';
import { ELISION_PATTERN } from '../objects/paste.ts';
import { type Cells, normalizeDate, omitPlaceholder, parseAge, parseEventRow, parseReporter } from './cells.ts';
import { ColumnSplitter } from './columns.ts';
import type { KubectlCommand } from './command.ts';
import { parseContainerStatuses } from './described-containers.ts';
import { parseDescribedFields } from './described-kinds.ts';
import { parseDescribedResource } from './described-resource.ts';
import { parseDescriptionTree } from './description-tree.ts';
import { inferKindFromStatus } from './guess-kind.ts';

const FIELD_PATTERN = /^\s*([A-Za-z][\w ./-]{0,80}):(?:\s+(.*))?$/;
const EVENTS_HEADER_PATTERN = /^\s*(?:Type\s+Reason\s+Age\s+From\s+Message|FirstSeen\s+LastSeen\s.*Message)$/;
const CONDITIONS_HEADER_PATTERN = /^\s*Type\s+Status(?:\s+[A-Z][A-Za-z]+){0,4}$/;
export const EVENT_ROW_PATTERN = /^\s*(?:Normal|Warning)\s+\S+\s+(?:\d+[ydhms]|<unknown>|<invalid>)/;
/** The end of a ConfigMap's description, or the prompt after a truncated one. */
const DATA_END_PATTERN = /^Events:\s+<none>$|^\S*[$%>] (?:kubectl|oc) /;
/** The fields of a container whose indented lines are arbitrary text. */
const FREE_TEXT_FIELD_PATTERN = /^\s+(?:Command|Args|Environment):$/;
/** The further lines of a probe's script are not indented. The probe ends with its thresholds. */
const UNFINISHED_PROBE_PATTERN = /^\s+(?:Liveness|Readiness|Startup):\s+exec \[(?!.* delay=\d)/;
const AFTER_PROBE_PATTERN = /^\s+(?:Readiness|Startup|Environment|Mounts):|^\s*(?:Conditions|Events):/;
const MAX_PROBE_LINE_COUNT = 200;
/** The token of a ServiceAccount is printed instead of its size. */
const DATA_SIZE_PATTERN = /^([\w.-]+):\s+(?:\d+ bytes|(?<=^token:\s+)\S+)$/;
export const MAX_DESCRIPTION_LINE_COUNT = 20_000;
const EVENT_COLUMNS = new ColumnSplitter('Type Reason Age From Message');

/** Fields that occur in only one kind's description. Workloads come first, since they also describe their pods. */
const KIND_BY_FIELD = Object.entries({
  StrategyType: 'Deployment',
  'Desired Number of Nodes Scheduled': 'DaemonSet',
  'Update Strategy': 'StatefulSet',
  Schedule: 'CronJob',
  Parallelism: 'Job',
  'Pods Status': 'ReplicaSet',
  'Max replicas': 'HorizontalPodAutoscaler',
  Unschedulable: 'Node',
  // An ephemeral volume has the fields of a claim.
  'QoS Class': 'Pod',
  'Reclaim Policy': 'PersistentVolume',
  StorageClass: 'PersistentVolumeClaim',
  'Session Affinity': 'Service',
  Subsets: 'Endpoints',
  AddressType: 'EndpointSlice',
  'Default backend': 'Ingress',
  'Requested Host': 'Route',
  IsDefaultClass: 'StorageClass',
  'Image pull secrets': 'ServiceAccount',
  'Restart Count': 'Pod',
  'Last State': 'Pod',
  Node: 'Pod',
});

/** Used for Events that are pasted without their involved object. */
const KIND_BY_REPORTER: [RegExp, string][] = [
  [/^(?:kubelet|.*scheduler|attachdetach-controller|multus|cluster-autoscaler)$/, 'Pod'],
  [/^persistentvolume-controller$/, 'PersistentVolumeClaim'],
  [/^horizontal-pod-autoscaler$/, 'HorizontalPodAutoscaler'],
];
const NODE_REASON_PATTERN =
  /^(?:Node(?!Affinity)|Starting$|Rebooted$|ImageGC|FreeDiskSpace|EvictionThreshold|SystemOOM)/;
const POD_REFERENCE_PATTERN = /Successfully assigned ([\w-]+)\/(\S+) to|in pod ([\w.-]+)_([\w-]+)\(/;

interface Row {
  cells: Cells;
  line: number;
}

/** Accumulates the lines of one description. */
export class DescribeOutput {
  readonly #command: KubectlCommand;
  readonly #line: number;
  readonly #lines: string[] = [];
  readonly #fields: [string, string][] = [];
  readonly #conditions: Row[] = [];
  readonly #events: Row[] = [];
  #table: { columns: ColumnSplitter; rows: Row[] } | null = null;
  /** The keys of a ConfigMap or a Secret. Null before the heading of the data. */
  #dataKeys: string[] | null = null;
  #previousLine = '';
  #isInData = false;
  #hasBinaryHeading = false;
  /** The indentation of the open field whose value is arbitrary text, and likewise of `Annotations`. */
  #freeTextIndent = Infinity;
  #annotationsIndent = Infinity;
  #remainingProbeLineCount = 0;
  /** The position of a terminated container's message, which continues up to its exit code. */
  #exitMessage: { fieldIndex: number; lineIndex: number } | null = null;

  constructor(command: KubectlCommand, line: number) {
    this.#command = command;
    this.#line = line;
  }

  get length(): number {
    return this.#lines.length;
  }

  /** Events come last, so any field after them belongs to another object. */
  get hasEvents(): boolean {
    return this.#events.length > 0;
  }

  /**
   * Returns true if the line belongs to a container's command, environment or probe script, or to the data of a ConfigMap
   * or a Secret. These may look like any other output, and may contain secrets.
   */
  addDataLine(text: string, isAfterBlank: boolean): boolean {
    return this.#addContainerText(text) || this.#addDataEntry(text, isAfterBlank);
  }

  #addContainerText(text: string): boolean {
    if (this.#remainingProbeLineCount > 0 && !AFTER_PROBE_PATTERN.test(text)) {
      const thresholds = /\] delay=\d.*/.exec(text)?.[0];
      if (thresholds !== undefined) this.#lines.push(`${this.#lines.pop()}${thresholds}`);
      this.#remainingProbeLineCount = thresholds === undefined ? this.#remainingProbeLineCount - 1 : 0;
      return true;
    }
    this.#remainingProbeLineCount = 0;
    const isFreeText = text.search(/\S/) > this.#freeTextIndent && this.#lines.length <= MAX_DESCRIPTION_LINE_COUNT;
    if (isFreeText) this.#lines.push(text);
    else this.#freeTextIndent = Infinity;
    return isFreeText;
  }

  #addDataEntry(text: string, isAfterBlank: boolean): boolean {
    const [line, previousLine] = [text.trim(), this.#previousLine];
    this.#previousLine = line;
    if (this.#dataKeys === null && line === '====' && previousLine === 'Data') {
      this.#dataKeys = [];
      this.#isInData = true;
    }
    if (!this.#isInData) return false;
    // A Secret has no Events, and nor has a ConfigMap with `--show-events=false`.
    const hasOnlySizes = this.#getField('Type') !== undefined || this.#hasBinaryHeading;
    const key = hasOnlySizes
      ? DATA_SIZE_PATTERN.exec(line)?.[1]
      : line === '----'
        ? previousLine.slice(0, -1)
        : undefined;
    if (key !== undefined && /^[\w.-]+$/.test(key)) this.#dataKeys?.push(key);
    else if (line === '====') this.#hasBinaryHeading ||= previousLine === 'BinaryData';
    else if (hasOnlySizes || DATA_END_PATTERN.test(line) || (isAfterBlank && line === 'Events:'))
      this.#isInData = false;
    return this.#isInData;
  }

  /** Returns true if the line belongs to an Events or conditions table, which no other reader needs. */
  addLine(text: string, line: number): boolean {
    this.#lines.push(text);
    const indent = text.search(/\S/);
    if (indent > this.#annotationsIndent) return false;
    // An annotation is aligned with the first one, so it is indented beyond the field's name.
    this.#annotationsIndent = text.startsWith('Annotations:', indent) ? indent + 'Annotations'.length : Infinity;
    if (FREE_TEXT_FIELD_PATTERN.test(text)) this.#freeTextIndent = indent;
    else if (UNFINISHED_PROBE_PATTERN.test(text)) this.#remainingProbeLineCount = MAX_PROBE_LINE_COUNT;
    const isEventsHeader = EVENTS_HEADER_PATTERN.test(text);
    if (isEventsHeader || CONDITIONS_HEADER_PATTERN.test(text)) {
      this.#table = { columns: new ColumnSplitter(text), rows: isEventsHeader ? this.#events : this.#conditions };
      return true;
    }
    if (this.#table?.rows !== this.#events && EVENT_ROW_PATTERN.test(text))
      this.#table = { columns: EVENT_COLUMNS, rows: this.#events };
    const cells = this.#table?.columns.splitRow(text);
    if (cells && (/^(?:True|False|Unknown)$/.test(cells.STATUS ?? '') || parseEventRow(cells, {}) !== null)) {
      this.#table?.rows.push({ cells, line });
      return true;
    }
    const [, key, value = ''] = FIELD_PATTERN.exec(text) ?? [];
    if (key !== undefined) this.#addField(key, value);
    return false;
  }

  #addField(key: string, value: string): void {
    const fields = this.#fields;
    if (key === 'Exit Code' && this.#exitMessage !== null) {
      const { fieldIndex, lineIndex } = this.#exitMessage;
      const lines = [fields[fieldIndex]?.[1], ...this.#lines.slice(lineIndex + 1, -1)];
      fields.splice(fieldIndex, Infinity, ['Message', lines.join('\n')]);
    }
    if (/^(?:Exit Code|(?:Last )?State|Restart Count)$/.test(key)) this.#exitMessage = null;
    else if (key === 'Message' && fields.slice(-2).some(([, state]) => state === 'Terminated'))
      this.#exitMessage ??= { fieldIndex: fields.length, lineIndex: this.#lines.length - 1 };
    fields.push([key, value]);
  }

  buildObjects(): { value: JsonObject; line: number }[] {
    const object =
      this.#getField('API Version') && this.#getField('Kind')
        ? this.#buildGenericResource()
        : this.#buildBuiltInResource();
    const { name, namespace } = asObject(object.metadata);
    const events = this.#events.flatMap(({ cells, line }) => {
      const kind = object.kind ?? this.#command.type ?? inferInvolvedKind(cells);
      const value = parseEventRow(cells, { apiVersion: object.apiVersion, kind, name, namespace });
      return value === null ? [] : { value, line };
    });
    const hasState = this.#fields.some(([key]) =>
      /^(?:Namespace|Labels|Status|State|Last State|IsDefaultClass)$/.test(key),
    );
    if (object.kind === undefined || !(hasState || this.#conditions.length > 0)) return events;
    const metadata = { ...asObject(object.metadata), name: name ?? UNNAMED };
    return [{ value: { ...object, metadata }, line: this.#line }, ...events];
  }

  /** Returns the first field named `key`. Searches only above the containers unless `includesContainers` is true. */
  #getField(key: string, includesContainers = false): string | undefined {
    const end = includesContainers
      ? -1
      : this.#fields.findIndex(([name]) => /^(?:(?:Init )?Containers|(?:Last )?State)$/.test(name));
    return omitPlaceholder(this.#fields.slice(0, end === -1 ? undefined : end).find(([name]) => name === key)?.[1]);
  }

  #getIdentity(): JsonObject {
    const [, assignedNamespace, assignedPod, pod, podNamespace] =
      this.#events.map(({ cells }) => POD_REFERENCE_PATTERN.exec(cells.MESSAGE ?? '')).find(Boolean) ?? [];
    const [firstField] = this.#fields;
    return {
      name: (firstField?.[0] === 'Name' ? firstField[1] : this.#command.name) ?? assignedPod ?? pod,
      namespace: this.#getField('Namespace') ?? this.#command.namespace ?? assignedNamespace ?? podNamespace,
    };
  }

  #buildGenericResource(): JsonObject {
    const resource = parseDescribedResource(this.#lines);
    const type = { apiVersion: this.#getField('API Version'), kind: this.#getField('Kind') };
    const { metadata } = parseDescribedFields('', parseDescriptionTree(this.#lines));
    return { ...resource, ...type, metadata: { ...asObject(resource.metadata), ...metadata, ...this.#getIdentity() } };
  }

  #inferKind(): string | undefined {
    const hasField = (field: string) => this.#fields.some(([key]) => key === field);
    const conditionTerms = this.#conditions.flatMap(({ cells }) => [cells.TYPE, cells.REASON]);
    const kind = KIND_BY_FIELD.find(([field]) => hasField(field))?.[1] ?? inferKindFromStatus(conditionTerms);
    if (kind === 'ReplicaSet' && this.#isReplicationController()) return 'ReplicationController';
    if (kind !== undefined) return kind;
    if (this.#dataKeys !== null) return hasField('Type') ? 'Secret' : 'ConfigMap';
    if (hasField('Namespace') && this.#lines.some((line) => /^\s*Resource\s+Used\s+Hard$/.test(line)))
      return 'ResourceQuota';
    if (/^(?:Waiting|Terminated)$/.test(this.#getField('State', true) ?? '')) return 'Pod';
    if (/^(?:Active|Terminating)$/.test(this.#getField('Status') ?? '') && hasField('Name') && !hasField('Namespace'))
      return 'Namespace';
    return findKindByResource(toResourceName(this.#command.type ?? '')) ?? undefined;
  }

  /** Its description has the same fields as that of a ReplicaSet. */
  #isReplicationController(): boolean {
    return (
      toResourceName(this.#command.type ?? '') === 'replicationcontrollers' ||
      this.#events.some(({ cells }) => parseReporter(cells) === 'replication-controller') ||
      this.#lines.some((line) => line.includes('openshift.io/deployment-config.name'))
    );
  }

  #buildBuiltInResource(): JsonObject {
    const kind = this.#inferKind();
    const conditions = this.#conditions.map(({ cells }) => ({
      type: cells.TYPE,
      status: cells.STATUS,
      reason: omitPlaceholder(cells.REASON),
      message: cells.MESSAGE,
      lastTransitionTime: normalizeDate(cells.LASTTRANSITIONTIME),
      lastHeartbeatTime: normalizeDate(cells.LASTHEARTBEATTIME),
    }));
    const [, phase, terminatingAge] = /^(\w+)(?: \(lasts (\S+)\))?/.exec(this.#getField('Status') ?? '') ?? [];
    // A namespace gets conditions only after its deletion starts, so the oldest is an upper bound for
    // `deletionTimestamp`.
    const [oldest] = kind === 'Namespace' ? conditions.flatMap((entry) => entry.lastTransitionTime ?? []).sort() : [];
    const [ownerKind, ownerName] = this.#getField('Controlled By')?.split('/') ?? [];
    const getReplicaCount = (word: string) =>
      Number(new RegExp(`(\\d+) ${word}`).exec(this.#getField('Replicas') ?? '')?.[1]);
    const runningCount = Number(/^(\d+) Running/.exec(this.#getField('Pods Status') ?? '')?.[1]);
    // Without indentation or with omitted lines, a missing field is not evidence that it is unset.
    const isIntact =
      !this.#lines.some((line) => ELISION_PATTERN.test(line)) && this.#lines.some((line) => /:\s{2}/.test(line));
    const fields = isIntact ? parseDescribedFields(kind ?? '', parseDescriptionTree(this.#lines)) : {};
    const desiredCount = getReplicaCount('desired');
    return {
      ...fields,
      kind,
      data: this.#dataKeys === null ? undefined : Object.fromEntries(this.#dataKeys.map((key) => [key, null])),
      metadata: {
        ...fields.metadata,
        ...this.#getIdentity(),
        creationTimestamp: normalizeDate(this.#getField('CreationTimestamp') ?? this.#getField('Start Time')),
        deletionTimestamp: phase === 'Terminating' ? (parseAge(terminatingAge) ?? oldest ?? new Age(0)) : null,
        finalizers: this.#getField('Finalizers')?.match(/[^\s[\]]+/g),
        ownerReferences: ownerName
          ? [{ apiVersion: inferApiVersion(ownerKind), kind: ownerKind, name: ownerName }]
          : [],
      },
      spec: {
        nodeName: this.#getField('Node')?.split('/')[0],
        serviceAccountName: this.#getField('Service Account'),
        unschedulable: this.#getField('Unschedulable') === 'true',
        storageClassName: this.#getField('StorageClass'),
        replicas: Number.isNaN(desiredCount) ? undefined : desiredCount,
        ...fields.spec,
      },
      status: {
        phase: phase === 'Terminating' && kind === 'Pod' ? undefined : phase,
        reason: this.#getField('Reason'),
        message: this.#getField('Message'),
        podIP: this.#getField('IP'),
        conditions,
        readyReplicas: getReplicaCount('available') || runningCount,
        updatedReplicas: getReplicaCount('updated'),
        nodeInfo: { kubeletVersion: this.#getField('Kubelet Version'), bootID: this.#getField('Boot ID') },
        ...parseContainerStatuses(this.#fields),
        ...fields.status,
      },
    };
  }
}

function inferApiVersion(kind = ''): string {
  return `${findBuiltInGroup(toResourceName(kind)) ?? ''}/v1`;
}

function inferInvolvedKind(cells: Cells): string {
  const reporter = parseReporter(cells);
  if (NODE_REASON_PATTERN.test(cells.REASON ?? '') && reporter === 'kubelet') return 'Node';
  const reporterKind = KIND_BY_REPORTER.find(([pattern]) => pattern.test(reporter))?.[1];
  return reporterKind ?? findKindByResource(toResourceName(reporter.replace(/-controller$/, ''))) ?? 'Object';
}
