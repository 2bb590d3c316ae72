import type { ClusterModel } from '../cluster/cluster-model.ts';
import type { SourceRecord } from '../cluster/records.ts';
import type { Finding, Report } from '../kubernetes/report.ts';
import type { FailOn } from '../kubernetes/verdict.ts';
import type { Privacy } from '../privacy/privacy.ts';
import type { Interval, Micros } from '../util/time.ts';
import type { Terminal } from './terminal/terminal.ts';

/** A report, plus access to the cluster model for renderers that chart more than the report's sampled records. */
export interface Analysis {
  report: Report;
  /** The time range of the input. */
  span: Interval | null;
  /** Returns the unmasked model, from the index if there is one. Pass anything taken from it to `maskSecrets`. */
  loadCluster: () => Promise<ClusterModel>;
  /** Returns the unmasked records behind each finding's `evidence`. With an index, this runs the rules. */
  loadCitedRecords: () => Promise<Map<string, SourceRecord[]>>;
  /** The report's findings before `maskSecrets`, so their names still match the cluster model. */
  unmaskedFindings: readonly Finding[];
  maskSecrets: Privacy['maskSecrets'];
  getMaxDetailedCount: (finding: Finding) => number | undefined;
}

export interface RenderOptions {
  terminal: Terminal;
  failOn: FailOn;
  /** If true, show info-level findings and do not truncate lists. */
  all: boolean;
  /** Returns the configured number of findings, per rule and severity, that are printed with their evidence. */
  getMaxDetailedCount?: Analysis['getMaxDetailedCount'];
  /** The run's duration. Null if the output must be byte-for-byte reproducible. */
  elapsed: Micros | null;
}
