import type { EvidenceType } from '../kubernetes/report.ts';
import type { SkippedFile } from '../kubernetes/source.ts';
import type { ApiserverSource, Sources } from '../query/results.ts';
import { formatCount, formatDuration, formatList, pluralize } from '../util/format-text.ts';
import { describeOperators, describeVersion } from './messages/cluster.ts';
import { describeRange, describeTimestamp, parseIsoTime } from './messages/times.ts';
import { describeProblem } from './problem.ts';
import { sanitize } from './sanitize.ts';
import { type Column, renderTable } from './terminal/table.ts';
import { type Renderer, type Terminal, wrapProse } from './terminal/terminal.ts';
import { truncateMiddle } from './terminal/width.ts';
import { FileNames } from './text/file-names.ts';

const MAX_ITEM_COUNT = 5;

/** If `all` is true, lists are not truncated. */
export function renderSources(terminal: Terminal, all: boolean): Renderer<Sources> {
  const maxCount = all ? Infinity : MAX_ITEM_COUNT;
  return (sources) => {
    const blocks = [
      renderClusterLines(sources, terminal),
      renderAuditLines(sources, terminal, maxCount),
      renderLogLines(sources, terminal, maxCount),
      renderMissingLogLines(sources, terminal, maxCount),
      renderObjectCountLines(sources, terminal),
      renderParseErrorLines(sources, terminal),
      renderSkippedLines(sources, terminal, all),
      sources.notes.flatMap((note) => wrapProse(`${terminal.style.bold('note:')} `, note, terminal)),
    ];
    return blocks.filter((lines) => lines.length > 0).flatMap((lines, index) => (index === 0 ? lines : ['', ...lines]));
  };
}

function renderSection(title: string, text: string, terminal: Terminal): string[] {
  return wrapProse(`${terminal.style.bold(title.padEnd(10))}  `, text, terminal);
}

const EVIDENCE_TITLES = { audit: 'audit logs', logs: 'logs', events: 'Events', snapshots: 'objects' };

function renderEvidenceSection(type: EvidenceType, amount: string, sources: Sources, terminal: Terminal) {
  const title = EVIDENCE_TITLES[type];
  const coveredRange = sources.evidence[type];
  if (coveredRange === null) return renderSection(title, 'none', terminal);
  const range = type === 'snapshots' ? null : describeRange(coveredRange.from, coveredRange.to, terminal.clock);
  return renderSection(title, range === null ? amount : `${amount}, ${range}`, terminal);
}

function renderClusterLines({ cluster, platform, collected }: Sources, terminal: Terminal): string[] {
  const version = cluster && describeVersion(cluster);
  const operators = cluster && describeOperators(cluster);
  const collectionTime = describeTimestamp(collected, terminal.clock);
  return [
    ...renderSection('cluster', version ?? describePlatform(platform), terminal),
    ...(operators === null ? [] : renderSection('', operators, terminal)),
    ...(collectionTime === null ? [] : renderSection('collected', collectionTime, terminal)),
  ];
}

function describePlatform({ name, version }: Sources['platform']): string {
  if (name === 'OpenShift') return 'OpenShift, version unknown: the input has no ClusterVersion';
  if (name === 'unknown' || name === 'Kubernetes') return `Kubernetes${version ? ` ${version}` : ', version unknown'}`;
  return version === null ? name : `${name}, Kubernetes ${version}`;
}

function renderAuditLines(sources: Sources, terminal: Terminal, maxCount: number): string[] {
  const { apiservers, requests, evidence } = sources;
  const { clock, style } = terminal;
  const heading = renderEvidenceSection('audit', pluralize(requests, 'request'), sources, terminal);
  if (apiservers.length === 0) return heading;
  const span = { from: parseIsoTime(evidence.audit?.from ?? ''), to: parseIsoTime(evidence.audit?.to ?? '') };
  const formatTime = (time: string) => clock.formatTimeWithin(parseIsoTime(time), span);
  const formatName = ({ node, server }: ApiserverSource) =>
    server === 'kube-apiserver' ? (node ?? server) : `${server} ${node ?? ''}`;
  const columns: Column<ApiserverSource>[] = [
    { heading: '  apiserver', text: (apiserver) => `  ${formatName(apiserver)}`, overflow: 'cut-middle' },
    { heading: 'from', text: ({ from }) => formatTime(from) },
    { heading: 'to', text: ({ to }) => formatTime(to) },
    { heading: 'requests', text: (apiserver) => formatCount(apiserver.requests), align: 'right' },
    { heading: 'files', text: ({ files }) => formatCount(files.length), align: 'right' },
    { heading: 'level', text: ({ levels }) => (levels.length > 1 ? 'several' : levels[0]?.level || '-') },
  ];
  const renderLevels = ({ levels }: ApiserverSource) => {
    const descriptions = levels.map((counts) => `${formatCount(counts.requests)} at ${counts.level || 'no level'}`);
    return levels.length > 1 ? wrapProse('    ', formatList(descriptions), terminal).map(style.dim) : [];
  };
  const renderGaps = ({ gaps }: ApiserverSource) => {
    const descriptions = gaps.map(
      ({ from, to }) =>
        `${formatTime(from)} to ${formatTime(to)} (${formatDuration(parseIsoTime(to) - parseIsoTime(from))})`,
    );
    return gaps.length === 0
      ? []
      : wrapProse(`    ${style.warning('logged nothing:')} `, formatList(descriptions, maxCount), terminal);
  };
  return [
    ...heading,
    ...renderTable(columns, apiservers, terminal, (row) => [...renderLevels(row), ...renderGaps(row)]),
  ];
}

function renderLogLines(sources: Sources, terminal: Terminal, maxCount: number): string[] {
  const { logs, pods } = sources;
  const amount = pluralize(sources.logLines, 'line') + (pods === 0 ? '' : ` from ${pluralize(pods, 'pod')}`);
  const heading = renderEvidenceSection('logs', amount, sources, terminal);
  if (logs.every(({ namespace }) => namespace === null)) return heading;
  const formatNamespace = (namespace: string | null) => `  ${namespace ?? '(journals and other files)'}`;
  const columns: Column<Sources['logs'][number]>[] = [
    { heading: '  namespace', text: ({ namespace }) => formatNamespace(namespace), overflow: 'cut-middle' },
    { heading: 'pods', text: (row) => formatCount(row.pods), align: 'right' },
    { heading: 'lines', text: ({ lines }) => formatCount(lines), align: 'right' },
  ];
  const omittedCount = logs.length - maxCount;
  const omittedNote =
    omittedCount > 0 ? [terminal.style.dim(`  and ${formatCount(omittedCount)} more (--all lists them)`)] : [];
  return [...heading, ...renderTable(columns, logs.slice(0, maxCount), terminal), ...omittedNote];
}

function renderMissingLogLines({ withoutLogs }: Sources, terminal: Terminal, maxCount: number): string[] {
  if (withoutLogs.length === 0) return [];
  const amount =
    pluralize(withoutLogs.length, 'container') + (withoutLogs.length > maxCount ? ' (--all lists them)' : '');
  const lines = withoutLogs.slice(0, maxCount).flatMap(({ namespace, pod, container, restarts }) => {
    const name = `${namespace}/${pod}${container === null ? '' : ` ${container}`}`;
    return wrapProse('  ', restarts === 0 ? name : `${name} (${pluralize(restarts, 'restart')})`, terminal);
  });
  return [...renderSection('no log', amount, terminal), ...lines];
}

function renderObjectCountLines(sources: Sources, terminal: Terminal): string[] {
  const { events, snapshots, alerts, matching } = sources;
  const matchCounts = matching && [
    pluralize(matching.requests, 'request'),
    pluralize(matching.logEntries, 'log entry', 'log entries'),
    pluralize(matching.events, 'Event'),
  ];
  return [
    ...renderEvidenceSection('events', formatCount(events), sources, terminal),
    ...renderEvidenceSection('snapshots', formatCount(snapshots), sources, terminal),
    ...(alerts === 0 ? [] : renderSection('alerts', formatCount(alerts), terminal)),
    ...(matchCounts === null ? [] : renderSection('matching', formatList(matchCounts), terminal)),
  ];
}

function renderParseErrorLines({ problems }: Sources, terminal: Terminal): string[] {
  const files = new FileNames(problems);
  return [
    ...renderSection('input errors', problems.length === 0 ? 'none' : formatCount(problems.length), terminal),
    ...problems.flatMap((problem) =>
      wrapProse('  - ', describeProblem({ ...problem, file: files.getShortName(problem) }), terminal),
    ),
  ];
}

const MAX_SKIPPED_FILE_COUNT = 3;

function renderSkippedLines({ skipped }: Sources, terminal: Terminal, all: boolean): string[] {
  if (skipped.length === 0) return [];
  const reasons = [...Map.groupBy(skipped, ({ reason }) => reason)].sort(([, a], [, b]) => b.length - a.length);
  const isTruncated = !all && reasons.some(([, files]) => files.length > MAX_SKIPPED_FILE_COUNT);
  const formatName = (skippedFile: SkippedFile) =>
    all
      ? sanitize(skippedFile.file)
      : truncateMiddle(sanitize(new FileNames([skippedFile]).getShortName(skippedFile)), terminal.width - 4);
  const lines = reasons.flatMap(([reason, files]) => {
    const visibleFiles = all ? files : files.slice(0, MAX_SKIPPED_FILE_COUNT);
    return [
      ...wrapProse('  ', `${reason}: ${pluralize(files.length, 'file')}`, terminal),
      ...visibleFiles.map((file) => terminal.style.dim(`    ${formatName(file)}`)),
    ];
  });
  const amount = pluralize(skipped.length, 'file') + (isTruncated ? ' (--all lists them)' : '');
  return [...renderSection('skipped', amount, terminal), ...lines];
}
