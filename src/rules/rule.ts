import type { Change } from '../cluster/changes/change.ts';
import type { ClusterModel } from '../cluster/cluster-model.ts';
import type { Dependency, Fault } from '../cluster/dependency.ts';
import type { SourceRecord } from '../cluster/records.ts';
import type { Actor } from '../kubernetes/actor.ts';
import type { Diagnosis } from '../kubernetes/diagnosis.ts';
import type { ObjectKey } from '../kubernetes/object.ts';
import type { Confidence, EvidenceType, Facts, Severity } from '../kubernetes/report.ts';
import type { NonEmpty } from '../util/collections.ts';
import type { Interval } from '../util/time.ts';

/** A detector, named like its source file, its test and its page in `docs/rules/`. It refers to no other rule. */
export interface Rule<Details = unknown, Name extends string = string> {
  name: string;
  /** A short lowercase description of what the rule detects. */
  title: string;
  /** The input types that the rule uses. It can run if the input has any one of them. */
  needs: EvidenceType[];
  /** If true, the rule requires every input type in `needs`. */
  needsAll?: true;
  /** If true, the findings are defects in a controller's code. Reports list them apart unless they are errors. */
  findsDefects?: true;
  /** Threshold names include their unit, as in `windowSeconds`. Users override thresholds by these names. */
  thresholds: Record<Name, Threshold>;
  chart: RuleChart;
  /** If true, diagnostics with the same `group` are merged regardless of severity, and the finding has the highest. */
  joinsSeverities?: true;
  /** If true, a diagnostic's actors are jointly responsible, so an exception for any one of them suppresses it. */
  hasParties?: true;
  /** Must be pure: one cluster model yields the same diagnostics in the same order. Must not limit their number. */
  detect(cluster: ClusterModel, thresholds: Record<Name, number>): Diagnostic<Details>[];
  /** Returns the text of one finding. `group` has one diagnostic, or several with the same `group` key. */
  formatMessage(group: NonEmpty<Diagnostic<Details>>, cluster: ClusterModel): Message;
}

export interface Message {
  /** Shown in the overview. At most about 70 characters, without a trailing period. Defaults to `summary`. */
  headline?: string | undefined;
  /** One sentence that states the actor, the action and the outcome. The objects are displayed above it. */
  summary: string;
  notes?: string[];
  /** How to fix the fault. Empty if the summary already says all that the input shows. */
  help: string;
  /** Arguments of the suggested follow-up command, without the inputs. Defaults to the first object's timeline. */
  next?: string[] | undefined;
  /** The `facts` of the JSON report. */
  facts?: Facts;
  /** Replaces the values that the engine gets by summing or concatenating those of the group. */
  overrides?: Partial<Pick<Diagnostic, 'count' | 'objects' | 'records' | 'keyRecords'>>;
}

export interface Threshold {
  default: number;
  /** The description shown on the rule's page. */
  meaning: string;
  /** A lower value for excerpts. See `Diagnostic.meetsThresholds`. */
  inExcerpt?: number;
}

/** Configures the chart of the rule's findings in the HTML report. */
export interface RuleChart {
  /** What each row represents: an object's lifetime, an actor's requests, a lock's terms, an apiserver or a condition. */
  rows: 'objects' | 'actors' | 'terms' | 'waits' | 'apiservers' | 'conditions';
  /** The interval that the chart measures and zooms to. */
  focus?: 'race' | 'writes' | 'deletions' | 'turns' | 'leaderless';
  /** The singular noun for the unit of `count`. */
  counts?: string;
}

/** One fault reported by a rule. The engine links, groups and ranks diagnostics, and samples their records. */
export interface Diagnostic<Details = unknown> extends Interval {
  severity: Severity;
  confidence: Confidence;
  objects: ObjectKey[];
  /** The responsible actor first. */
  actors: Actor[];
  count: number;
  /** True if the fault is still occurring when the input ends. */
  ongoing: boolean;
  /** True if the fault has stopped, but the input shows that its effect persists. */
  unresolved?: boolean;
  /** The specific cause, if the evidence decides one. Diagnostics with different causes are not merged. */
  diagnosis?: Diagnosis | undefined;
  /** If true, the engine removes `diagnosis` when it finds a cause, since that cause is the better explanation. */
  isDiagnosisFallback?: true;
  /** If true, the engine lowers the severity to `info` unless it finds a cause of a higher severity. */
  needsCause?: boolean;
  /** The rule's own data, for `formatMessage`. */
  details: Details;
  /** The supporting records, in any order and without a limit. */
  records: SourceRecord[];
  /** Records that sampling must retain, such as the delete that began a race. */
  keyRecords?: SourceRecord[];
  /** Keys of the same fault in another bundle, one per fingerprint. Default: each object with the first actor. */
  identities?: string[];
  /** If false, the engine drops the diagnostic. If true only for the `inExcerpt` values, its severity is `info`. */
  meetsThresholds?(thresholds: Record<string, number>): boolean;
  /** True if healthy clusters produce this too. The engine then reports it only in an excerpt. */
  isRoutine?: boolean;

  /** Diagnostics of one rule with the same key, severity and cause are merged into one finding. */
  group?: string;
  /** Replaces `group` if a change explains the diagnostic, so that the change produces one finding. */
  groupInChange?: string;
  /** What the fault made unavailable to others. */
  faults?: Fault[];
  /** Most direct first. The first dependency that matches another diagnostic's fault makes that diagnostic the cause. */
  dependencies?: Dependency[];
  /** The symptom's complete error or condition message. It is searched for the objects and errors of faults. */
  message?: string;
  /** The change that explains the diagnostic, if the rule can determine it better than dependency matching. */
  during?: Change;
  /** If true, it is dropped if another diagnostic cites its records, is its cause or currently concerns its objects. */
  unlessExplained?: true;
  /** Matches this fault's requests. A diagnostic with `asNote` that describes only those is merged into this one. */
  traffic?: Traffic;
  /** The note that represents this diagnostic when it is merged into another. */
  asNote?: string;
}

export interface Traffic {
  isActor: (actor: Actor) => boolean;
  isObject: (object: ObjectKey) => boolean;
}

/** Returns `rule` unchanged; exists to infer `Details` and the threshold names. */
export function defineRule<Details, Name extends string>(rule: Rule<Details, Name>): Rule<Details, Name> {
  return rule;
}
