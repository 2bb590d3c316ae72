import { buildClusterModel } from '../cluster/build.ts';
import { runRules } from '../engine/diagnose.ts';
import { createUserPredicate } from '../filter/findings.ts';
import { getLongestLiteral } from '../filter/logs.ts';
import { defineOption, type OptionValues, type ValueType } from '../filter/option-table.ts';
import { createFilters, defineFilterOptions } from '../filter/options.ts';
import type { Period } from '../filter/period.ts';
import { BOOLEAN } from '../filter/value-types.ts';
import { formatResourceType, mayBeSameObject, type ObjectKey } from '../kubernetes/object.ts';
import { formatCollectionHint } from '../kubernetes/platform.ts';
import type { Finding, FindingParts } from '../kubernetes/report.ts';
import { describeConfig } from '../policy/summary.ts';
import { occurredInPeriod } from '../query/findings.ts';
import { buildObjectTimeline } from '../query/timeline/build.ts';
import { findRelatedLogEntries } from '../query/timeline/mentions.ts';
import {
  formatDeleteCollectionNotes,
  resolveSubjects,
  suggestObjects,
  type TimelineSubject,
} from '../query/timeline/subjects.ts';
import type { ObjectTimeline, TimelineFinding } from '../query/timeline/types.ts';
import type { TimelineResult } from '../report/html/timeline.ts';
import { compareStrings, formatCount } from '../util/format-text.ts';
import { formatShellCommand } from '../util/shell.ts';
import { toIsoOrNull } from '../util/time.ts';
import { ANALYSIS_KEY, FINDING_PARTS_KEY } from './analyze.ts';
import { type Context, defineCommand, ListingError, renderAsJson, type View } from './command.ts';
import { CONFIG_OPTIONS, defineReportOption } from './options.ts';
import { loadPolicy } from './policy.ts';
import { createRecordLoader } from './record-loader.ts';
import { createScope } from './scope.ts';

const MAX_CANDIDATE_COUNT = 20;

/** Parses `svc/checkout` or `svc/shop/checkout`. */
const SUBJECT: ValueType<TimelineSubject & { namespace: string | undefined }> = {
  expected: "a type and a name before the inputs, such as svc/checkout or 'pods/web-*'",
  parse(text) {
    const [, type, namespace, name] = /^([\w*][\w*.-]*)\/(?:([^/]+)\/)?([^/]+)$/.exec(text) ?? [];
    return type === undefined || name === undefined ? null : { type, namespace, name };
  },
};

const ARGUMENTS = {
  subject: defineOption(
    '<resource/name>',
    'as in kubectl: svc/x, Service/x, deployments.apps/x; * is a wildcard',
    SUBJECT,
    { isRequired: true },
  ),
};

const OPTIONS = {
  report: defineReportOption(['html', 'json'], 'html=timeline.html'),
  ...CONFIG_OPTIONS,
  reads: defineOption('--reads', 'show gets and watches too', BOOLEAN),
  all: defineOption('--all', 'give every repeat its own row, and every match of a wildcard its timeline', BOOLEAN),
  ...defineFilterOptions({
    namespace: "the object's namespace; needed only if several have that name",
    resource: 'narrows a wildcard type',
    name: 'narrows a wildcard name',
    user: 'only what these users did',
  }),
};

export const command = defineCommand({
  summary: "show one object's history, and who changed it",
  description: "Shows one object's history from audit logs, pod logs, Events and its snapshot, in time order.",
  examples: [
    ['inquest timeline svc/checkout -n shop must-gather.tar.gz', 'Who created, changed and deleted a Service'],
    ["inquest timeline 'pods/web-*' --around 09:30 --window 2m must-gather.tar.gz", 'Matching pods, around one time'],
  ],
  arguments: ARGUMENTS,
  options: OPTIONS,
  execute: findTimeline,
  skipsMasking: true,
  toJson: ({ timeline }, { maskSecrets }) => maskSecrets(timeline),
  renderers: {
    text: (result, view) => renderText(result, view, false),
    wide: (result, view) => renderText(result, view, true),
    json: ({ timeline }, { privacy }) => renderAsJson(privacy.maskSecrets(timeline)),
    html: async (result, { privacy, terminal }) =>
      (await import('../report/html/timeline.ts')).renderTimelineHtml(result, privacy.maskSecrets, terminal),
  },
});

async function renderText({ timeline, timelineOptions }: TimelineResult, { terminal, privacy }: View, wide: boolean) {
  const { renderTimeline } = await import('../report/timeline/timeline.ts');
  return renderTimeline(terminal, { ...timelineOptions, wide })(privacy.maskSecrets(timeline));
}

type Options = OptionValues<typeof OPTIONS & typeof ARGUMENTS>;

async function findTimeline(context: Context, options: Options): Promise<TimelineResult> {
  const { subject, reads = false, all = false, config, checks } = options;
  const namespace = subject.namespace === undefined ? options.namespace : [subject.namespace];
  const query = createFilters({ ...options, namespace }, context.zone);
  const { rules, settings, selection, hasDefaultRules, configuration } = await loadPolicy({ config, checks });
  const mentions = [...selection.mentions, getLongestLiteral(subject.name)];
  const loader = createRecordLoader(context.inputs, context.readOptions);
  // Read every request, as `analyze` does, since a rule may depend on any of them.
  const cluster = buildClusterModel(await loader.read({ ...selection, mentions, extraLogs: undefined }));
  const cachedParts = hasDefaultRules ? await loader.getCachedResult(FINDING_PARTS_KEY) : null;
  const cachedResult = cachedParts && (await loader.getCachedResult(ANALYSIS_KEY));
  const { findings, getParts } = cachedResult
    ? { findings: cachedResult.report.findings, getParts: () => cachedParts }
    : runRules(cluster, rules, settings);
  const subjects = resolveSubjects(cluster, subject, query, findings);
  const scope = createScope(context, cluster.notes, cachedResult?.span ?? cluster.span, query.times);
  context.note(...describeConfig(configuration));
  if (cluster.auditLogs.length === 0) {
    const advice = formatCollectionHint('audit', cachedResult?.platform ?? cluster.getPlatform().name);
    context.note(`the input has no audit logs, so writes are shown only if a pod logged them: ${advice}`);
  }
  if (subjects.length === 0) context.note(...formatDeleteCollectionNotes(cluster, subject, query));
  context.reportProblems(cluster.problems);
  const subjectText = `${subject.type}/${subject.name}`;
  if (subjects.length === 0) {
    const candidates = suggestObjects(cluster, subject);
    const message = [
      `found no ${subjectText}${namespace ? ` in ${namespace.join(', ')}` : ''} in the input`,
      scope.span === null ? '' : `, which covers ${context.clock.formatRange(scope.span.from, scope.span.to)}`,
      candidates.length === 0 ? '' : '; the closest matches are:',
    ];
    throw createCandidateError(message.join(''), candidates, context);
  }
  if (subjects.length > 1 && !/[*,]/.test(subjectText + query.namespaces.join())) {
    const message = `${subjectText} matches ${formatCount(subjects.length)} objects; name one, or add -n '*' for all:`;
    throw createCandidateError(message, subjects, context);
  }

  const logs = findRelatedLogEntries(cluster, subjects, findings);
  const { period } = scope;
  const getFindings = createFindingLookup(findings, getParts(), period);
  const timelineOptions = { reads, all, period, isUser: createUserPredicate(query), citedRecords: new Map() };
  const objectTimelines = subjects.map(
    (object): ObjectTimeline => ({
      ...buildObjectTimeline(cluster, object, logs.get(object) ?? [], timelineOptions),
      findings: getFindings(object),
    }),
  );
  objectTimelines.sort((a, b) => compareStrings(a.entries[0]?.time ?? '~', b.entries[0]?.time ?? '~'));
  if (objectTimelines.every(({ entries, totals }) => entries.length + totals.reads === 0))
    context.reportNoMatch('requests, log entries or Events', scope);
  const timeline = { stories: objectTimelines, from: toIsoOrNull(scope.span?.from), to: toIsoOrNull(scope.span?.to) };
  return { cluster, timelineOptions, timeline };
}

function createCandidateError(message: string, candidates: readonly ObjectKey[], { privacy }: Context): ListingError {
  const items = privacy.maskSecrets(candidates.slice(0, MAX_CANDIDATE_COUNT)).map((object) => {
    const namespaceFlags = object.namespace ? ['-n', object.namespace] : [];
    return formatShellCommand([`${formatResourceType(object)}/${object.name}`, ...namespaceFlags]);
  });
  if (candidates.length > items.length) items.push(`and ${formatCount(candidates.length - items.length)} more`);
  return new ListingError(message, items);
}

/** For a finding that covers several objects, the lookup returns only the parts about the given object. */
function createFindingLookup(findings: readonly Finding[], parts: FindingParts, period: Period) {
  const entries = findings.flatMap((finding) =>
    (parts.get(finding.id) ?? [finding])
      .filter((part) => occurredInPeriod(period, part))
      .flatMap((part) => part.objects.map((object) => ({ finding, part, object }))),
  );
  const byName = Map.groupBy(entries, ({ object }) => object.name);
  return (subject: ObjectKey): TimelineFinding[] => {
    const subjectEntries = (byName.get(subject.name) ?? []).filter(({ object }) => mayBeSameObject(subject, object));
    return [...Map.groupBy(subjectEntries, ({ finding }) => finding)].flatMap(([finding, matches]) => {
      const subjectParts = [...new Set(matches.map(({ part }) => part))];
      return (subjectParts.length === parts.get(finding.id)?.length ? [finding] : subjectParts).map((findingOrPart) => {
        const { rule, severity, confidence, summary, firstSeen, lastSeen, help } = findingOrPart;
        return { rule, severity, confidence, summary, firstSeen, lastSeen, help };
      });
    });
  };
}
