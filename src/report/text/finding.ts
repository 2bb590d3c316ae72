import { formatObjectReference, type ObjectKey } from '../../kubernetes/object.ts';
import type { Finding, Report } from '../../kubernetes/report.ts';
import { isAccepted } from '../../kubernetes/verdict.ts';
import { formatCount } from '../../util/format-text.ts';
import type { RenderOptions } from '../formats.ts';
import { type FindingAnnotation, listFindingAnnotations, listFindingTags } from '../messages/findings.ts';
import { sanitize } from '../sanitize.ts';
import { MAX_LINE_WIDTH, type Terminal, wrapProse } from '../terminal/terminal.ts';
import { getDisplayWidth, wrapWithHangingIndent } from '../terminal/width.ts';
import { renderEvidenceLines } from './evidence.ts';
import type { FileNames } from './file-names.ts';

const INDENT = '  ';
const MAX_OBJECT_COUNT = 4;

export function renderFindingText(finding: Finding, report: Report, files: FileNames, options: RenderOptions) {
  const { terminal, all } = options;
  const { style } = terminal;
  const annotations = listFindingAnnotations(finding, report);
  const renderAnnotation = ({ label, text }: FindingAnnotation) =>
    wrapProse(`${INDENT}${style.bold(`${label}:`)} `, text, terminal);
  const headerLines = [...renderHeadingLines(finding, options), ...wrapProse(INDENT, finding.summary, terminal)];
  // The user has already reviewed a known or excepted finding, so print only enough to identify it.
  if (isAccepted(finding) && !all) {
    return [...headerLines, ...annotations.filter(({ label }) => label === 'excepted').flatMap(renderAnnotation)];
  }
  const evidence = renderEvidenceLines(finding, files, { ...terminal, width: terminal.width - INDENT.length }, all);
  return [
    ...headerLines,
    '',
    ...(evidence.length === 0 ? [] : [...evidence.map((line) => INDENT + line), '']),
    ...annotations.flatMap(renderAnnotation),
    // Never wrapped, so that it can be pasted.
    `${INDENT}${style.bold('next:')} ${style.code(sanitize(finding.next))}`,
  ];
}

/** Renders severity, rule, object and tags on one line. Objects that do not fit are listed below it. */
function renderHeadingLines(finding: Finding, { terminal, all }: RenderOptions): string[] {
  const { width, style } = terminal;
  const { severity, rule, objects } = finding;
  const tags = listFindingTags(finding);
  const colorizedTags = tags
    .map((tag) => (tag === 'ongoing' ? style[severity](tag) : style.dim(tag)))
    .join(style.dim(', '));
  const title = `${style.bold(style[severity](severity))}  ${style.bold(rule)}`;
  const availableWidth = width - `${severity}  ${rule}  ${tags.join(', ')}`.length;
  if (availableWidth < 0) return [title, INDENT + colorizedTags, ...renderObjectLines(objects, terminal, all)];

  const [singleObject] = objects.length === 1 ? objects : [];
  const subject = singleObject === undefined ? '' : `  ${sanitize(formatObjectReference(singleObject))}`;
  const inlineSubject = getDisplayWidth(subject) <= availableWidth ? subject : '';
  // Right-align the tags with the prose below, unless the object name needs the space.
  const rightMargin = Math.max(0, width - MAX_LINE_WIDTH);
  const paddingWidth = Math.max(0, availableWidth - getDisplayWidth(inlineSubject) - rightMargin);
  const heading = `${title}${inlineSubject}  ${' '.repeat(paddingWidth)}${colorizedTags}`;
  return inlineSubject === '' ? [heading, ...renderObjectLines(objects, terminal, all)] : [heading];
}

export function renderObjectLines(objects: readonly ObjectKey[], { width, style }: Terminal, all: boolean): string[] {
  // List one extra object rather than print "and 1 more".
  const visibleObjects = all || objects.length <= MAX_OBJECT_COUNT + 1 ? objects : objects.slice(0, MAX_OBJECT_COUNT);
  const lines = visibleObjects.flatMap((object) =>
    wrapWithHangingIndent(`${INDENT}${style.dim('-')} `, sanitize(formatObjectReference(object)), width),
  );
  const omittedCount = objects.length - visibleObjects.length;
  return omittedCount === 0
    ? lines
    : [...lines, style.dim(`${INDENT}… and ${formatCount(omittedCount)} more (--all lists them)`)];
}
