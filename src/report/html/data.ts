/** The data that the HTML document passes to the page script. Times are microseconds since the epoch. */
import type { LifecycleState } from '../../cluster/lifetimes/states.ts';
import type { ObjectKey } from '../../kubernetes/object.ts';
import type { Evidence, Finding, Severity } from '../../kubernetes/report.ts';
import type { Interval, Micros } from '../../util/time.ts';

export type PageData = ReportPage | TimelinePage;

interface Page {
  toolVersion: string;
  inputs: string[];
  zone: Zone;
  /** Describes what was omitted to limit the file size. */
  truncationNote: string | null;
}

export interface Zone {
  label: string;
  offset: Micros;
}

export interface ReportPage extends Page {
  page: 'report';
  /** Counts of all findings, including omitted ones. */
  totals: { severity: Severity; text: string }[];
  lead: string[];
  /** A description of the input that was read. */
  scope: string;
  sections: { title: string; problems: Problem[]; more: number }[];
  changes: ChangeLine[];
  /** Changes that the terminal output only counts. */
  otherChanges: ChangeLine[];
  caveats: { title: string; items: string[] }[];
  overview: ChartData | null;
  busiest: BusiestActors;
  findings: FindingCardData[];
}

/** A root cause with its symptoms, as listed in the summary. */
export interface Problem {
  number: number;
  links: (Pick<Finding, 'id' | 'headline' | 'rule' | 'severity'> & { depth: number })[];
  /** The number of symptoms omitted from `links`. */
  omittedCount: number;
}

export interface ChangeLine {
  when: string;
  summary: string;
}

export interface FindingCardData
  extends Pick<Finding, 'id' | 'rule' | 'severity' | 'headline' | 'summary' | 'causedBy' | 'next'> {
  /** Null for an undated finding. */
  interval: Interval | null;
  /** The number of its problem in the summary. `depth` is the number of causes above it there. */
  number: number | null;
  depth: number;
  object: ObjectKey | null;
  moreObjects: number;
  /** The namespaces of its objects and actors. */
  namespaces: string[];
  tags: string[];
  annotations: Annotation[];
  evidence: Citation[];
  facts: { name: string; values: string[] }[];
  markdown: string;
  chart: ChartData | null;
}

interface Annotation {
  label: string;
  text: string;
}

export interface Citation extends Pick<Evidence, 'kind' | 'time' | 'line' | 'auditID' | 'text'> {
  /** A short file name and the line number. The corresponding mark has the full path. */
  location: string;
}

export interface TimelinePage extends Page {
  page: 'timeline';
  title: string;
  timelines: TimelineCardData[];
}

export interface TimelineCardData {
  title: string;
  namespace: string | null;
  /** `deleted`, or else the state at the end of the input. */
  state: string;
  totals: string;
  findings: Pick<Finding, 'severity' | 'rule' | 'summary'>[];
  annotations: Annotation[];
  rows: TimelineRow[];
  chart: ChartData | null;
  truncationNote: string | null;
}

export interface TimelineRow extends Citation {
  gap: string;
  duration: string;
  actor: string;
  /** The state after this row, if it changed. */
  newState: string | null;
  isFailure: boolean;
  details: string[];
}

/** Workloads ranked by request count or, without audit logs, pods ranked by log line count. */
export interface BusiestActors {
  by: 'requests' | 'lines';
  actors: { user: string | null; namespace: string | null; pod: string | null; count: number; errors: number }[];
}

export interface ChartData {
  /** The widest range to which the chart zooms out. */
  extent: Interval;
  /** Zoom presets, each with a button. The first is the initial view. */
  views: LabelledInterval[];
  rows: Row[];
  /** Drawn as dimension lines above the rows. */
  measures: LabelledInterval[];
  /** Shared by marks that differ only in time and line. */
  captions: Caption[];
  /** Notes about bucketing and truncation. */
  notes: string[];
}

export interface LabelledInterval extends Interval {
  label: string;
}

/** An actor's lane, a band of states or a rate histogram. */
export interface Row {
  label: string;
  detail: string;
  spans: Span[];
  /** In time order. */
  marks: Mark[];
  buckets: Bucket[];
  rate: Rate | null;
}

type SpanState = LifecycleState | Severity | 'term' | 'waiting' | 'gap' | 'covered' | 'change' | 'good' | 'bad';

export interface Span extends Interval {
  state: SpanState;
  label: string;
  /** Shown when the span is selected. */
  text: string;
  /** The ID of the finding that the span represents. */
  finding?: string;
}

export interface Mark extends Interval {
  /** An index into the chart's `captions`. */
  caption: number;
  line: number | null;
  auditID: string | null;
}

type RequestMarkerStyle = 'write' | 'logged-write' | 'read' | 'rejected' | 'failed';
export type MarkerStyle = RequestMarkerStyle | 'log' | 'error-log' | 'event' | 'warning-event' | 'snapshot';

export interface Caption extends Pick<Evidence, 'input' | 'file' | 'text'> {
  markerStyle: MarkerStyle;
  label: string;
  /** What a write changed. */
  changes: string[];
}

/** An aggregate of marks that are not drawn individually. */
export interface Bucket extends Interval {
  count: number;
  errors: number;
}

export interface Rate {
  from: Micros;
  step: Micros;
  counts: number[];
  isErrors: boolean;
}

export function createRow(label: string, overrides: Partial<Row>): Row {
  return { label, detail: '', spans: [], marks: [], buckets: [], rate: null, ...overrides };
}
