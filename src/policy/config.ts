/** The configuration, as it is written in `.inquest.yaml`. Keys may be added; none may be renamed or dropped. */
import type { Severity } from '../kubernetes/report.ts';

export interface Config {
  /** Keyed by rule name. */
  rules?: Record<string, RuleConfig> | undefined;
  exceptions?: ExceptionConfig[] | undefined;
  checks?: CheckConfig[] | undefined;
}

export interface RuleConfig {
  /** Overrides the severity of all the rule's findings. A rule that is `off` runs only when requested by name. */
  severity?: Severity | 'off' | undefined;
  thresholds?: Record<string, number> | undefined;
}

/** An exception applies if every specified field among `rule`, `object` and `actor` matches. `*` is a wildcard. */
export interface ExceptionConfig {
  rule?: string | string[] | undefined;
  object?: string | string[] | undefined;
  actor?: string | string[] | undefined;
  reason: string;
  link?: string | undefined;
  /** The last day (UTC) on which the exception applies, such as `2025-06-30`. */
  expires?: string | undefined;
}

/** A user-defined check, such as for a known bug or a request budget. */
export interface CheckConfig {
  /** Used as the `rule` of the check's findings. */
  name: string;
  /** The default is `warning`. */
  severity?: Severity | undefined;
  title: string;
  help?: string | undefined;
  link?: string | undefined;
  /** The cluster versions to which the check applies, such as `>=4.14 <4.16.5`. */
  versions?: string | undefined;
  /** All clauses must be satisfied. */
  when: ClauseConfig[];
}

/** Has exactly one of `requests`, `logs`, `events` and `objects`: that command's filters (`get` for `objects`). */
export interface ClauseConfig {
  requests?: Record<string, unknown> | undefined;
  logs?: Record<string, unknown> | undefined;
  events?: Record<string, unknown> | undefined;
  objects?: Record<string, unknown> | undefined;
  /** Counts matches separately per object, user or pod. */
  per?: 'object' | 'user' | 'pod' | undefined;
  /** The default is 1. */
  atLeast?: number | undefined;
  /** A duration such as `1h`. The default is the entire input. */
  within?: string | undefined;
}
