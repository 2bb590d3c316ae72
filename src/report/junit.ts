/** JUnit XML, with a test case for each rule. */

import { formatObjectReference } from '../kubernetes/object.ts';
import type { Finding, Report, RuleStatus } from '../kubernetes/report.ts';
import { isIncompleteArchive, type Problem } from '../kubernetes/source.ts';
import { shouldFailRun } from '../kubernetes/verdict.ts';
import { formatList, pluralize } from '../util/format-text.ts';
import type { RenderOptions } from './formats.ts';
import { buildChains, type Chain, type ChainLink, getChainSeverity, MAX_INDENT_DEPTH } from './messages/chains.ts';
import { describeCoverage } from './messages/coverage.ts';
import { describeRequiredEvidence } from './messages/evidence.ts';
import { formatFindingSubject, listFindingAnnotations, listFindingTags } from './messages/findings.ts';
import { describeProblem, formatLocation } from './problem.ts';
import { formatAttributes, formatTestSuite, formatTextElement } from './xml.ts';

interface TestCase {
  rule: RuleStatus;
  failing: Chain[];
  passing: Chain[];
  /** The other test cases whose chains contain a failing finding of this rule. */
  reportedUnder: string[];
}

const SUITE_NAME = 'inquest';

export function renderJunit(report: Report, { failOn, terminal }: RenderOptions): string {
  const { rules, findings, coverage } = report;
  const listFailingFindings = (chain: Chain) =>
    chain.map(({ finding }) => finding).filter((finding) => shouldFailRun(finding, failOn));
  // A chain is reported once, under the rule of its first failing finding.
  const chainsByRule = Map.groupBy(
    buildChains(findings),
    (chain) => (listFailingFindings(chain)[0] ?? chain[0].finding).rule,
  );
  const testCases = rules.map((rule): TestCase => {
    const ruleChains = chainsByRule.get(rule.name) ?? [];
    const hasFailureOfRule = (chain: Chain) => listFailingFindings(chain).some((finding) => finding.rule === rule.name);
    return {
      rule,
      failing: ruleChains.filter(hasFailureOfRule),
      passing: ruleChains.filter((chain) => !hasFailureOfRule(chain)),
      reportedUnder: [...chainsByRule].flatMap(([name, chains]) =>
        name !== rule.name && chains.some(hasFailureOfRule) ? name : [],
      ),
    };
  });
  const incompleteArchives = coverage.problems.filter(isIncompleteArchive);
  const errorCount = Math.min(incompleteArchives.length, 1);
  const totals = {
    name: SUITE_NAME,
    tests: testCases.length + errorCount,
    failures: testCases.filter(({ failing }) => failing.length > 0).length,
    errors: errorCount,
    skipped: testCases.filter(isSkipped).length,
  };
  return formatTestSuite(totals, [
    ...renderInputErrorCase(incompleteArchives),
    ...testCases.flatMap((testCase) => renderTestCase(testCase, report)),
    formatTextElement('system-out', describeCoverage(coverage, terminal.clock)),
    ...(coverage.problems.length > 0 ? [formatTextElement('system-err', coverage.problems.map(describeProblem))] : []),
  ]);
}

/** A test case named `input` with an `<error>`, or no lines if `incompleteArchives` is empty. */
function renderInputErrorCase(incompleteArchives: readonly Problem[]): string[] {
  if (incompleteArchives.length === 0) return [];
  const inputs = [...new Set(incompleteArchives.map(({ input }) => formatLocation(input, null)))];
  const message = `${formatList(inputs)} could not be read completely, so findings may be missing`;
  return [
    `<testcase${formatAttributes({ classname: SUITE_NAME, name: 'input' })}>`,
    `  ${formatTextElement('error', incompleteArchives.map(describeProblem), { message, type: 'incomplete-archive' })}`,
    '</testcase>',
  ];
}

function isSkipped({ rule, failing, reportedUnder }: TestCase): boolean {
  return failing.length === 0 && (!rule.checked || reportedUnder.length > 0);
}

function renderTestCase(testCase: TestCase, report: Report): string[] {
  const { rule, failing, passing, reportedUnder } = testCase;
  const describeLink = ({ finding, depth }: ChainLink) =>
    renderFindingLines(finding, report).map((line) => '  '.repeat(Math.min(depth, MAX_INDENT_DEPTH)) + line);
  const describeChains = (chains: Chain[]) =>
    chains.flat().flatMap((link, index) => (index === 0 ? describeLink(link) : ['', ...describeLink(link)]));
  const children: string[] = [];
  const [worstChain] = failing;
  if (worstChain !== undefined) {
    const { summary } = (worstChain.find(({ finding }) => finding.rule === rule.name) ?? worstChain[0]).finding;
    const count = failing.flat().length - 1;
    const message = summary + (count > 0 ? ` (and ${pluralize(count, 'more finding')})` : '');
    children.push(
      formatTextElement('failure', describeChains(failing), { message, type: getChainSeverity(worstChain) }),
    );
  }
  if (isSkipped(testCase)) {
    const message =
      reportedUnder.length > 0
        ? `what it found is reported with its cause, under ${formatList(reportedUnder)}`
        : `could not be checked: the input has no ${describeRequiredEvidence(rule.needs)}`;
    children.push(`<skipped${formatAttributes({ message })}/>`);
  }
  if (passing.length > 0) children.push(formatTextElement('system-out', describeChains(passing)));
  const openingTag = `<testcase${formatAttributes({ classname: SUITE_NAME, name: rule.name })}`;
  if (children.length === 0) return [`${openingTag}/>`];
  return [`${openingTag}>`, ...children.map((child) => `  ${child}`), '</testcase>'];
}

/** Nothing is truncated, since this may be the only artifact retained from a CI run. */
function renderFindingLines(finding: Finding, report: Report): string[] {
  const title = [finding.severity, finding.rule, formatFindingSubject(finding)].filter(Boolean).join('  ');
  return [
    `${title}  (${listFindingTags(finding).join(', ')})`,
    `  ${finding.summary}`,
    ...(finding.objects.length > 1 ? finding.objects.map((object) => `  - ${formatObjectReference(object)}`) : []),
    ...finding.evidence.flatMap(({ time, text, file, line, auditID }) => [
      `  ${time === null ? '' : `${time}  `}${text}`,
      `    at ${formatLocation(file, line)}${auditID === null ? '' : `, audit ID ${auditID}`}`,
    ]),
    ...listFindingAnnotations(finding, report).map(({ label, text }) => `  ${label}: ${text}`),
    `  next: ${finding.next}`,
  ];
}
