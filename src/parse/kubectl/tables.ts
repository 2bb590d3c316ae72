/** Converts the rows of `kubectl get` back to objects, with the fields that the rows show. */
import { toResourceName } from '../../kubernetes/kinds.ts';
import { asObject, type JsonObject } from '../../util/json.ts';
import { Age } from '../objects/fields.ts';
import {
  type Cells,
  createCondition,
  isAge,
  isConditionStatus,
  isCount,
  omitPlaceholder,
  parseAge,
  parseEventRow,
  parseLabels,
} from './cells.ts';
import { ColumnSplitter } from './columns.ts';
import { parseReadyRow, resolveCustomType } from './custom-row.ts';
import { parsePodRow } from './pod-row.ts';
import {
  getVolumeSpec,
  parseEndpointsRow,
  parseJobRow,
  parseQuotaRow,
  parseReplicaSetRow,
  parseRouteRow,
  parseSelectorCell,
  parseServiceRow,
  parseStorageClassRow,
} from './spec-rows.ts';

interface TableFormat {
  /** Null if the kind can be determined only from the command or the row. */
  kind: string | null;
  /** A header that has all of these columns matches this format. */
  columns: string;
  /** If true, the header has no other columns than `columns`, NAMESPACE, NAME and LABELS. */
  isExact?: true;
  /** Returns the object's fields other than name and age, or null if `cells` does not match this format. */
  read(cells: Cells, resource: string | undefined): JsonObject | null;
}

function parseNodeRow({ STATUS: status = '', VERSION: kubeletVersion, ...cells }: Cells): JsonObject | null {
  const [readiness = '', ...flags] = status.split(',');
  if (!/^(?:Ready|NotReady|Unknown)$/.test(readiness)) return null;
  const addresses = [cells['INTERNAL-IP'], cells['EXTERNAL-IP']].map((address) => ({
    address: omitPlaceholder(address),
  }));
  return {
    roles: omitPlaceholder(cells.ROLES)?.split(','),
    spec: { unschedulable: flags.includes('SchedulingDisabled') },
    status: {
      // kubectl prints NotReady for both False and Unknown.
      conditions: [createCondition('Ready', readiness === 'Unknown' ? readiness : readiness === 'Ready')],
      nodeInfo: { kubeletVersion, osImage: cells['OS-IMAGE'] },
      addresses,
    },
  };
}

/** SINCE belongs to the Available condition, and MESSAGE to the worst condition. */
function parseClusterOperatorRow({
  AVAILABLE,
  PROGRESSING,
  DEGRADED,
  SINCE,
  MESSAGE,
  VERSION,
}: Cells): JsonObject | null {
  if (![AVAILABLE, PROGRESSING, DEGRADED].every(isConditionStatus)) return null;
  const worstType = AVAILABLE !== 'True' ? 'Available' : DEGRADED === 'True' ? 'Degraded' : 'Progressing';
  const conditions = [
    createCondition('Available', AVAILABLE, { lastTransitionTime: parseAge(SINCE) }),
    createCondition('Progressing', PROGRESSING),
    createCondition('Degraded', DEGRADED),
  ].map((candidate) => (candidate.type === worstType ? { ...candidate, message: MESSAGE } : candidate));
  return { status: { conditions, versions: [{ name: 'operator', version: VERSION }] } };
}

/** STATUS is the Progressing message, which has one of these two prefixes only while the operator is Failing. */
function parseClusterVersionRow({ AVAILABLE, PROGRESSING, SINCE, MESSAGE = '', VERSION }: Cells): JsonObject | null {
  if (![AVAILABLE, PROGRESSING].every(isConditionStatus)) return null;
  const conditions = [
    createCondition('Available', AVAILABLE),
    createCondition('Progressing', PROGRESSING, { lastTransitionTime: parseAge(SINCE), message: MESSAGE }),
    ...(/^(?:Unable to apply|Error while reconciling) /.test(MESSAGE)
      ? [createCondition('Failing', true, { message: MESSAGE })]
      : []),
  ];
  // During an update, VERSION is still the old one.
  const version = /^(?:Unable to apply|Working towards) (\d[^\s:]*)/.exec(MESSAGE)?.[1] ?? VERSION;
  return { status: { conditions, desired: { version } } };
}

function parseMachineConfigPoolRow(cells: Cells): JsonObject | null {
  const { UPDATED, UPDATING, DEGRADED } = cells;
  if (![UPDATED, UPDATING, DEGRADED].every(isConditionStatus)) return null;
  const status = {
    conditions: [
      createCondition('Updated', UPDATED),
      createCondition('Updating', UPDATING),
      createCondition('Degraded', DEGRADED),
    ],
    machineCount: Number(cells.MACHINECOUNT),
    readyMachineCount: Number(cells.READYMACHINECOUNT),
    updatedMachineCount: Number(cells.UPDATEDMACHINECOUNT),
  };
  return { status };
}

function parseWorkloadRow(cells: Cells): JsonObject | null {
  const [ready, desired] = (cells.READY ?? '').split('/');
  if (!isCount(ready) || !isCount(desired)) return null;
  const status = { readyReplicas: Number(ready), updatedReplicas: Number(cells['UP-TO-DATE']) };
  return { spec: { replicas: Number(desired), selector: parseSelectorCell(cells) }, status };
}

/** Many custom resources have the same header, but with True or False under READY. */
function parseStatefulSetRow(cells: Cells): JsonObject | null {
  const fields =
    /^(?:NAMESPACE )?NAME READY AGE(?: CONTAINERS IMAGES)?(?: LABELS)?$/.test(Object.keys(cells).join(' ')) &&
    parseWorkloadRow(cells);
  return fields ? { ...fields, apiVersion: 'apps/v1', kind: 'StatefulSet' } : null;
}

/** An autoscaler whose target is scaled to zero intentionally reads no metrics. */
function parseAutoscalerRow({ TARGETS = '', REPLICAS }: Cells): JsonObject | null {
  if (!isCount(REPLICAS)) return null;
  const hasNoMetrics = TARGETS.split(', ').every((target) => target.includes('<unknown>')) && REPLICAS !== '0';
  return {
    status: {
      conditions: hasNoMetrics
        ? [createCondition('ScalingActive', false, { message: `its targets are ${TARGETS}` })]
        : [],
    },
  };
}

function parseDaemonSetRow(cells: Cells): JsonObject | null {
  const { DESIRED, READY, 'UP-TO-DATE': updated } = cells;
  if (![DESIRED, READY, updated].every(isCount)) return null;
  const [desiredNumberScheduled, numberReady, updatedNumberScheduled] = [DESIRED, READY, updated].map(Number);
  return {
    spec: { selector: parseSelectorCell(cells) },
    status: { desiredNumberScheduled, numberReady, updatedNumberScheduled },
  };
}

function parseApiServiceRow({ SERVICE = '', AVAILABLE = '' }: Cells): JsonObject | null {
  const [, status, reason] = /^(True|False|Unknown)(?: \((\w+)\))?$/.exec(AVAILABLE) ?? [];
  if (status === undefined) return null;
  const [namespace, name] = SERVICE.split('/');
  return {
    spec: { service: { namespace, name } },
    status: { conditions: [createCondition('Available', status, { reason })] },
  };
}

function parseSigningRequestRow({ CONDITION = '', SIGNERNAME, REQUESTOR }: Cells): JsonObject | null {
  if (!/^(?:Pending|Approved|Denied)/.test(CONDITION)) return null;
  const conditionTypes = CONDITION.split(',').filter((word) => word !== 'Pending' && word !== 'Issued');
  const conditions = conditionTypes.map((type) => createCondition(type, true));
  return { spec: { signerName: SIGNERNAME, username: REQUESTOR }, status: { conditions } };
}

/**
 * Creates a parser for a kind whose row shows only a phase. A table does not show when an object became Terminating.
 */
function createPhaseRowParser(
  column: string,
  phasePattern: RegExp,
  getSpec: (cells: Cells) => JsonObject = () => ({}),
): TableFormat['read'] {
  return (cells) => {
    const phase = cells[column] ?? '';
    const metadata = { deletionTimestamp: phase === 'Terminating' ? new Age(0) : null };
    return phasePattern.test(phase) ? { metadata, spec: getSpec(cells), status: { phase } } : null;
  };
}

/** Creates a parser for a kind whose row shows only that the object exists. */
function createIdentityRowParser(fields: JsonObject = {}): TableFormat['read'] {
  return ({ AGE, DATA, SECRETS }) => (isAge(AGE) && isCount(DATA ?? SECRETS ?? '0') ? fields : null);
}

/** Creates a parser for columns that many kinds have, so that only the command or the name's prefix identifies one. */
function createTypedRowParser(...kinds: string[]): TableFormat['read'] {
  return (_cells, resource) => {
    const kind = kinds.find((candidate) => toResourceName(candidate) === resource);
    return kind ? { kind, apiVersion: kind.includes('Role') ? 'rbac.authorization.k8s.io/v1' : 'v1' } : null;
  };
}

const TABLE_FORMATS: TableFormat[] = [
  { kind: 'Pod', columns: 'READY STATUS RESTARTS', read: parsePodRow },
  { kind: 'Node', columns: 'STATUS ROLES VERSION', read: parseNodeRow },
  { kind: 'ClusterOperator', columns: 'AVAILABLE PROGRESSING DEGRADED', read: parseClusterOperatorRow },
  { kind: 'ClusterVersion', columns: 'VERSION AVAILABLE PROGRESSING SINCE', read: parseClusterVersionRow },
  { kind: 'MachineConfigPool', columns: 'CONFIG UPDATED UPDATING DEGRADED', read: parseMachineConfigPoolRow },
  { kind: 'DaemonSet', columns: 'DESIRED CURRENT READY UP-TO-DATE', read: parseDaemonSetRow },
  { kind: 'Deployment', columns: 'READY UP-TO-DATE AVAILABLE', read: parseWorkloadRow },
  { kind: 'HorizontalPodAutoscaler', columns: 'REFERENCE TARGETS REPLICAS', read: parseAutoscalerRow },
  { kind: 'APIService', columns: 'SERVICE AVAILABLE', read: parseApiServiceRow },
  { kind: 'CertificateSigningRequest', columns: 'REQUESTOR CONDITION', read: parseSigningRequestRow },
  {
    kind: 'ClusterServiceVersion',
    columns: 'DISPLAY VERSION PHASE',
    read: createPhaseRowParser(
      'PHASE',
      /^(?:Pending|InstallReady|Installing|Succeeded|Failed|Replacing|Deleting)$/,
      (cells) => ({
        version: cells.VERSION,
        replaces: cells.REPLACES,
      }),
    ),
  },
  {
    kind: 'PersistentVolumeClaim',
    columns: 'STATUS VOLUME CAPACITY',
    read: createPhaseRowParser('STATUS', /^(?:Bound|Pending|Lost|Terminating)$/, (cells) => ({
      storageClassName: cells.STORAGECLASS === '<unset>' ? undefined : cells.STORAGECLASS,
      volumeName: cells.VOLUME,
      volumeMode: omitPlaceholder(cells.VOLUMEMODE),
    })),
  },
  {
    kind: 'PersistentVolume',
    columns: 'CAPACITY STATUS CLAIM',
    read: createPhaseRowParser('STATUS', /^(?:Available|Bound|Released|Failed|Pending|Terminating)$/, getVolumeSpec),
  },
  { kind: 'ReplicaSet', columns: 'DESIRED CURRENT READY AGE', read: parseReplicaSetRow },
  { kind: 'Service', columns: 'TYPE CLUSTER-IP PORT(S)', read: parseServiceRow },
  { kind: 'EndpointSlice', columns: 'ADDRESSTYPE PORTS ENDPOINTS', read: createIdentityRowParser() },
  { kind: 'Endpoints', columns: 'ENDPOINTS AGE', isExact: true, read: parseEndpointsRow },
  { kind: 'StorageClass', columns: 'PROVISIONER AGE', read: parseStorageClassRow },
  { kind: 'ResourceQuota', columns: 'REQUEST LIMIT AGE', isExact: true, read: parseQuotaRow },
  { kind: 'ConfigMap', columns: 'DATA AGE', isExact: true, read: createIdentityRowParser() },
  { kind: 'Secret', columns: 'TYPE DATA AGE', isExact: true, read: createIdentityRowParser() },
  { kind: 'ServiceAccount', columns: 'SECRETS AGE', isExact: true, read: createIdentityRowParser() },
  { kind: 'Job', columns: 'COMPLETIONS DURATION AGE', read: parseJobRow },
  { kind: 'Route', columns: 'HOST/PORT SERVICES WILDCARD', read: parseRouteRow },
  { kind: null, columns: 'AGE', isExact: true, read: createTypedRowParser('ServiceAccount') },
  { kind: null, columns: 'ROLE AGE', read: createTypedRowParser('RoleBinding', 'ClusterRoleBinding') },
  { kind: null, columns: 'CREATED_AT', isExact: true, read: createTypedRowParser('Role', 'ClusterRole') },
  { kind: 'CronJob', columns: 'SCHEDULE SUSPEND ACTIVE', read: createIdentityRowParser() },
  {
    kind: 'Ingress',
    columns: 'HOSTS ADDRESS PORTS',
    read: createIdentityRowParser({ apiVersion: 'networking.k8s.io/v1' }),
  },
  {
    kind: 'Namespace',
    columns: 'STATUS AGE',
    isExact: true,
    read: createPhaseRowParser('STATUS', /^(?:Active|Terminating)$/),
  },
  { kind: null, columns: 'READY', read: (cells) => parseReadyRow(cells) ?? parseStatefulSetRow(cells) },
];

/** `web-0`, or `pod/web-0` where several kinds are listed. */
const NAME_CELL_PATTERN = /^(?:([a-z][a-z\d.]*)\/)?([a-z\d][\w.:-]*)(?: \(default\))?$/;
export const HEADER_PATTERN = /^\s*(?:NAMESPACE\s+)?(?:NAME|(?:LAST|FIRST) ?SEEN)\s+[A-Z][A-Z\s()/%.-]+$/;

/** A table of one kind of object, or of Events. */
export class KubectlTable {
  readonly #columns: ColumnSplitter;
  readonly #kind: TableFormat | 'events';
  readonly #type: string | undefined;

  /** Returns null unless `line` is the header of a known kind. `type` is the resource type in the preceding command. */
  static fromHeader(line: string, type?: string): KubectlTable | null {
    if (!HEADER_PATTERN.test(line)) return null;
    // As the last column of a ClusterVersion or a custom resource, STATUS is free text.
    const columns = new ColumnSplitter(
      line.replace(/(?<=(?:SINCE|READY)\s+)STATUS\s*$/, 'MESSAGE').replace('CREATED AT', 'CREATED_AT'),
    );
    const hasColumns = (names: string) => names.split(' ').every((name) => columns.names.includes(name));
    const specificColumnCount = columns.names.filter((name) => !/^(?:NAME|NAMESPACE|LABELS)$/.test(name)).length;
    const matchesFormat = (candidate: TableFormat) =>
      hasColumns(`NAME ${candidate.columns}`) &&
      (!candidate.isExact || specificColumnCount === candidate.columns.split(' ').length) &&
      (candidate.kind !== 'Namespace' || !hasColumns('NAMESPACE'));
    const kind = hasColumns('TYPE REASON MESSAGE') ? 'events' : TABLE_FORMATS.find(matchesFormat);
    return kind === undefined ? null : new KubectlTable(columns, kind, type);
  }

  private constructor(columns: ColumnSplitter, kind: TableFormat | 'events', type: string | undefined) {
    this.#columns = columns;
    this.#type = type;
    this.#kind = kind;
  }

  /** Returns null if `line` is not a row of this table. `defaultNamespace` is used if there is no NAMESPACE column. */
  parseRow(line: string, defaultNamespace: string | undefined): JsonObject | null {
    const cells = this.#columns.splitRow(line);
    if (cells === null || (cells.NAMESPACE && !NAME_CELL_PATTERN.test(cells.NAMESPACE))) return null;
    const namespace = cells.NAMESPACE ?? defaultNamespace;
    if (this.#kind === 'events') {
      const [kind, name] = cells.OBJECT?.split('/') ?? [cells.KIND, cells.NAME?.replace(/\.[\da-f]{16}$/, '')];
      return kind ? parseEventRow(cells, { kind, name, namespace }) : null;
    }
    const [, type = this.#type, name] = NAME_CELL_PATTERN.exec(cells.NAME ?? '') ?? [];
    const resource = type === undefined || type === 'all' ? undefined : toResourceName(type.replace(/\..*/, ''));
    const fields = name !== undefined && (!cells.AGE || isAge(cells.AGE)) ? this.#kind.read(cells, resource) : null;
    const labels = cells.LABELS ? parseLabels(cells.LABELS.split(',')) : undefined;
    const metadata = { ...asObject(fields?.metadata), name, namespace, labels, creationTimestamp: parseAge(cells.AGE) };
    const { kind } = this.#kind;
    return fields && { ...(kind === null ? resolveCustomType(type) : { kind }), ...fields, metadata };
  }
}

/** Tables whose rows are recognizable without a header, which `grep` removes. */
const HEADERLESS_TABLES = [
  'NAME READY STATUS RESTARTS AGE',
  'NAMESPACE NAME READY STATUS RESTARTS AGE',
  'NAME VERSION AVAILABLE PROGRESSING DEGRADED SINCE MESSAGE',
  'LAST SEEN TYPE REASON OBJECT MESSAGE',
  'NAMESPACE LAST SEEN TYPE REASON OBJECT MESSAGE',
].flatMap((header) => KubectlTable.fromHeader(header) ?? []);
const NODE_TABLE = KubectlTable.fromHeader('NAME STATUS ROLES AGE VERSION');
const NAMESPACE_TABLE = KubectlTable.fromHeader('NAME STATUS AGE');

const ROW_HINT_PATTERN =
  /\d\/\d+\s+[A-Z]|(?:True|False)\s+(?:True|False)\s.{0,40}\d[ydhms]|\s(?:Normal|Warning)\s+\w+\s+\w+\//;
const NODE_ROW_HINT_PATTERN = /Ready\S{0,40}\s+\S+\s+\S+\s+v1\.\d/;
const NAMESPACE_ROW_PATTERN = /^\s*\S+\s+Terminating\s+\d\w+$/;

export function parseHeaderlessRow(line: string, namespace: string | undefined): JsonObject | null {
  if (NODE_ROW_HINT_PATTERN.test(line)) return NODE_TABLE?.parseRow(line, namespace) ?? null;
  if (NAMESPACE_ROW_PATTERN.test(line)) return NAMESPACE_TABLE?.parseRow(line, undefined) ?? null;
  if (!ROW_HINT_PATTERN.test(line)) return null;
  for (const table of HEADERLESS_TABLES) {
    const object = table.parseRow(line, namespace);
    if (object !== null) return object;
  }
  return null;
}
