/** The JSON of `diff`. Fields may be added; none may be renamed or dropped. */
import type { ObjectKey } from '../../kubernetes/object.ts';
import {
  type ConfigurationSummary,
  type EvidenceType,
  type FindingActor,
  type FindingException,
  isSeverityAtLeast,
  type Severity,
} from '../../kubernetes/report.ts';
import type { Problem } from '../../kubernetes/source.ts';
import { type FailOn, shouldFailRun } from '../../kubernetes/verdict.ts';

/** In display order. */
export const DIFF_STATUSES = ['new', 'persisting', 'not-observable', 'fixed'] as const;
export type DiffStatus = (typeof DIFF_STATUSES)[number];

export interface Comparison {
  schemaVersion: 1;
  toolVersion: string;
  /** Null when no configuration was used. */
  configuration: ConfigurationSummary | null;
  before: ComparedInput;
  after: ComparedInput;
  findings: FindingChange[];
}

export interface ComparedInput {
  input: string;
  kind: 'evidence' | 'report';
  from: string | null;
  to: string | null;
  /** What could not be read, as in the report's `coverage.problems`. */
  problems: Problem[];
}

/** The diff result for a finding, or for the subset of its objects that share a status. */
export interface FindingChange {
  status: DiffStatus;
  /** True if the finding has other objects, listed in another entry. */
  partial: boolean;
  rule: string;
  /** `severity` through `exception` come from the current report if it has the finding. */
  severity: Severity;
  summary: string;
  objects: ObjectKey[];
  actors: FindingActor[];
  exception: FindingException | null;
  /** Null if the finding could not have been observed in that input. */
  before: Rate | null;
  after: Rate | null;
  /** Why the finding could not have been observed in one of the inputs. */
  reason: string | null;
}

export interface Rate {
  /** Null if there is no finding. */
  severity: Severity | null;
  /** Count for this entry's objects, or for all objects if `countIsOfAll` (the finding has no per-object counts). */
  count: number;
  countIsOfAll: boolean;
  /** The record type whose coverage `coveredSeconds` measures. */
  evidence: EvidenceType;
  /** Null for snapshots, which represent a single instant. */
  coveredSeconds: number | null;
  perHour: number | null;
}

export interface DiffGate {
  failOn: FailOn;
  /** Whether a persisting finding fails the run if its severity has risen. The default is true. */
  failOnWorse?: boolean | undefined;
}

export function shouldFailDiff(change: FindingChange, { failOn, failOnWorse = true }: DiffGate): boolean {
  const { status, severity, before } = change;
  const isWorse = status === 'persisting' && !isSeverityAtLeast(before?.severity ?? severity, severity);
  return (status === 'new' || (isWorse && failOnWorse)) && shouldFailRun({ ...change, known: false }, failOn);
}
