/** The JSON report. Fields may be added; none may be renamed or dropped. Null means unknown. Times are RFC 3339, UTC. */
import type { Diagnosis } from './diagnosis.ts';
import type { ObjectKey } from './object.ts';
import type { Problem } from './source.ts';

/** Most severe first. */
export const SEVERITIES = ['error', 'warning', 'info'] as const;
export type Severity = (typeof SEVERITIES)[number];

export function isSeverityAtLeast(severity: Severity, minSeverity: Severity): boolean {
  return SEVERITIES.indexOf(severity) <= SEVERITIES.indexOf(minSeverity);
}

export function getHighestSeverity(severities: readonly Severity[]): Severity | null {
  return SEVERITIES.find((severity) => severities.includes(severity)) ?? null;
}

export type Confidence = 'proven' | 'likely';

/** The kinds of evidence that an input can hold. */
export const EVIDENCE_TYPES = ['audit', 'logs', 'events', 'snapshots'] as const;
export type EvidenceType = (typeof EVIDENCE_TYPES)[number];

export const EVIDENCE_NAMES: Record<EvidenceType, string> = {
  audit: 'audit logs',
  logs: 'pod logs',
  events: 'Events',
  snapshots: 'object snapshots',
};

export interface Report {
  schemaVersion: 1;
  toolVersion: string;
  /** Null when the input has neither a ClusterVersion nor ClusterOperators. */
  cluster: ClusterSummary | null;
  health: Health;
  /** Ranked for triage. A cause comes directly before its symptoms. */
  findings: Finding[];
  /** Intentional changes to the cluster, in time order. */
  changes: ReportedChange[];
  /** The rules that were selected. */
  rules: RuleStatus[];
  /** Every built-in rule of this release. */
  availableRules: string[];
  /** Null when no configuration was used. */
  configuration: ConfigurationSummary | null;
  coverage: Coverage;
}

/** The configuration that a run used, and how it changed the rules. */
export interface ConfigurationSummary {
  /** Null for a configuration that was passed to the library as an object. */
  file: string | null;
  /** The rules that did not run because their severity is `off`. */
  disabledRules: string[];
  severities: { rule: string; severity: Severity }[];
  thresholds: { rule: string; name: string; value: number }[];
  exceptionCount: number;
}

export type ChangeKind = 'install' | 'update' | 'rollout' | 'config' | 'node' | 'operator';

export interface ReportedChange {
  /** Referenced by a finding's `during`. */
  id: string;
  kind: ChangeKind;
  from: string;
  /** Null while the change is in progress. */
  to: string | null;
  summary: string;
  objects: ObjectKey[];
  actor: string | null;
  evidence: Evidence[];
}

/** The cluster's health at collection time, on any distribution. */
export interface Health {
  /** For example, `k3s 1.30.2`. Null if unknown. */
  platform: string | null;
  /** Null unless the bundle has a collection timestamp. */
  collected: string | null;
  /** How many Nodes were collected. */
  nodes: number;
  nodesNotReady: string[];
  /** The names of the Nodes that have a control-plane role. */
  controlPlaneNodes: string[];
  /** The names of firing alerts, excluding those that always fire. */
  alerts: string[];
}

export type Facts = Record<string, string | number | boolean | string[] | null>;

export interface Finding {
  /** Unique in this report, and the same on a re-run. */
  id: string;
  /** One per object and workload, without times or generated suffixes, so that they match across bundles. */
  fingerprints: string[];
  rule: string;
  severity: Severity;
  confidence: Confidence;
  /** A few words that name the subject and the fault. */
  headline: string;
  summary: string;
  objects: ObjectKey[];
  actors: FindingActor[];
  /** Null if the finding's evidence has no timestamp. */
  firstSeen: string | null;
  lastSeen: string | null;
  /** The number of occurrences. */
  count: number;
  /** The occurrence count for each of `objects`. Null if there is only one object or the counts are unknown. */
  counts: number[] | null;
  /**
   * Rule-specific values, plus `ongoing` (still occurring at the end of the input) and `unresolved` (present if the
   * fault has stopped but its effect persists).
   */
  facts: Facts;
  /** Null if the evidence decides no specific cause. */
  diagnosis: Diagnosis | null;
  /** Another finding's id. */
  causedBy: string | null;
  /** The id of the change during which it occurred and that explains it. */
  during: string | null;
  /** A sample of records in time order, including the first and the last. */
  evidence: Evidence[];
  notes: string[];
  help: string;
  /** A shell command for further investigation. */
  next: string;
  /** True if the finding is in the baseline, so it does not fail the run. */
  known: boolean;
  /** The configured exception that suppresses the finding, so it does not fail the run. */
  exception: FindingException | null;
}

/** The fields for one subject of a finding that has several. Not included in the report. */
export type FindingPart = Pick<
  Finding,
  'rule' | 'severity' | 'confidence' | 'summary' | 'objects' | 'actors' | 'firstSeen' | 'lastSeen' | 'help'
>;

/** The parts of each multi-subject finding, by finding id. */
export type FindingParts = ReadonlyMap<string, readonly FindingPart[]>;

export interface FindingException {
  reason: string;
  link: string | null;
  /** The last day on which it applies, as `2025-06-30`. */
  expires: string | null;
}

export interface FindingActor {
  user: string | null;
  namespace: string | null;
  pod: string | null;
  userAgent: string | null;
}

export interface Evidence {
  kind: 'audit' | 'log' | 'event' | 'snapshot';
  time: string | null;
  /** The completion time of a request. */
  completed: string | null;
  input: string;
  file: string;
  line: number | null;
  auditID: string | null;
  /** A one-line description. */
  text: string;
  /** The pod, workload or component that performed the action. */
  actor: string | null;
  object: ObjectKey | null;
  /** Null unless the kind is `audit`. */
  request: { verb: string; subresource: string; code: number; reason: string | null } | null;
}

export interface RuleStatus {
  name: string;
  /** False if the input has none of the evidence types that the rule needs. */
  checked: boolean;
  /** The rule needs at least one of these types. */
  needs: EvidenceType[];
  /** True if the rule finds defects in a controller's code, which need not affect the cluster. */
  findsDefects: boolean;
}

export interface ClusterSummary {
  /** The current or target OpenShift version. */
  version: string | null;
  install: VersionWindow | null;
  /** The latest change of version after the install. */
  upgrade: (VersionWindow & { fromVersion: string }) | null;
  /** How many ClusterOperators were collected. */
  operators: number;
  degraded: OperatorIssue[];
  unavailable: OperatorIssue[];
  progressing: OperatorIssue[];
}

export interface VersionWindow {
  version: string;
  started: string | null;
  /** Null while the version change is in progress. */
  completed: string | null;
}

export interface OperatorIssue {
  name: string;
  since: string | null;
  message: string | null;
}

export interface TimeRange {
  from: string;
  to: string;
}

export interface Coverage {
  /** Requests that have a response, each counted once. */
  requests: number;
  logLines: number;
  /** The number of pods with a log in the input. */
  pods: number;
  events: number;
  snapshots: number;
  /** The earliest and latest timestamp of any audit log, log or Event. */
  from: string | null;
  to: string | null;
  /** What each kind of evidence covers; null when the input has none of it. */
  evidence: Record<EvidenceType, { from: string | null; to: string | null } | null>;
  apiservers: ApiserverCoverage[];
  /**
   * The time range of each workload's logs, so that a later comparison can tell whether the absence of errors is
   * meaningful.
   */
  workloads: WorkloadCoverage[];
  /** The workloads that made requests, used like `workloads`. All human users are listed as `person`. */
  clients: string[];
  /** The objects that were collected, by resource, for the same purpose. */
  objects: ObjectCoverage[];
  /** Corruption and parse errors only. */
  problems: Problem[];
  notes: string[];
}

/** A file with a parse error counts for neither field. */
export interface ObjectCoverage {
  /** Also `events` and `alerts`. */
  resource: string;
  /** The namespaces for which the input has a complete list; `''` is cluster scope. */
  listedNamespaces: string[];
  /** `namespace/name` of each object with a status that was collected outside those lists. */
  names: string[];
}

export interface WorkloadCoverage extends TimeRange {
  /** `namespace/name` without generated suffixes, or a control-plane program. Null for logs that name no pod. */
  name: string | null;
}

export interface ApiserverCoverage extends TimeRange {
  node: string | null;
  /** `kube-apiserver`, unless the path names another server. */
  server: string;
  requests: number;
  /** Intervals of a minute or more in which the server logged nothing. */
  gaps: TimeRange[];
}
