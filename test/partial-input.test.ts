/** A partial input may yield fewer findings, but they must not contradict those of the full recording. */
import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { analyze } from '../src/index.ts';
import { describeObject, mayBeSameObject } from '../src/kubernetes/object.ts';
import { getFixturePath } from './support/cli.ts';
import { writeGather } from './support/gather.ts';

const RECORDINGS = ['healthy', 'busy-healthy', 'incidents-old', 'incidents-new', 'incidents-bodies', 'second-shared'];

/** Facts that are booleans or names. Counts and durations depend on how much input was available. */
const CATEGORICAL_FACTS = [
  'recovered',
  'noop',
  'immutable',
  'failsOpen',
  'deniedBy',
  'webhook',
  'deletedBy',
  'heldBy',
  'winner',
];

const analyzeDirectory = async (directory: string) => (await analyze([directory], { jobs: 1 })).findings;

function hasSameSubject(a, b): boolean {
  const isRelatedObject = (x, y) =>
    mayBeSameObject(x, y) || (x.resource === y.resource && x.namespace === y.namespace && !(x.name && y.name));
  if (a.objects.length === 0 || b.objects.length === 0) return a.rule === b.rule;
  return a.objects.some((x) => b.objects.some((y) => isRelatedObject(x, y)));
}

function listCauseRules(finding, findings): string[] {
  const cause = findings.find(({ id }) => id === finding.causedBy);
  return cause ? [cause.rule, ...listCauseRules(cause, findings)] : [];
}

function listDifferences(finding, partialFindings, counterpart, fullFindings): string[] {
  const facts = CATEGORICAL_FACTS.filter((key) => {
    const [partialValue, fullValue] = [finding.facts[key] ?? null, counterpart.facts[key] ?? null];
    return partialValue !== null && fullValue !== null && partialValue !== fullValue;
  });
  const [cause] = listCauseRules(finding, partialFindings);
  return [
    ...facts.map((key) => `${key} is ${finding.facts[key]}, not ${counterpart.facts[key]}`),
    ...(finding.facts.ongoing && !counterpart.facts.ongoing ? ['it is called ongoing'] : []),
    ...(cause && !listCauseRules(counterpart, fullFindings).includes(cause) ? [`it is put down to ${cause}`] : []),
  ];
}

function listContradictions(partialFindings, fullFindings): string[] {
  return partialFindings.flatMap((finding) => {
    const related = fullFindings.filter((other) => hasSameSubject(finding, other));
    const differenceLists = related
      .filter(({ rule }) => rule === finding.rule)
      .map((counterpart) => listDifferences(finding, partialFindings, counterpart, fullFindings));
    // The full report may have merged it into another rule's finding on the same object.
    const unmatchedErrors =
      related.length === 0 && finding.severity !== 'info' ? ['the whole recording has no such finding'] : [];
    const [closest = unmatchedErrors] = differenceLists.sort((a, b) => a.length - b.length);
    return closest.map(
      (difference) => `${finding.rule} ${finding.objects.slice(0, 1).map(describeObject).join()}: ${difference}`,
    );
  });
}

test.each(RECORDINGS)(
  '%s with its audit logs only, and without them',
  async (recording) => {
    const root = writeGather();
    const [mainDirectory, auditDirectory] = [join(root, 'rest'), join(root, 'audit')];
    for (const directory of [mainDirectory, auditDirectory]) mkdirSync(directory);
    execFileSync('tar', ['-xzf', getFixturePath(`${recording}.tar.gz`), '-C', mainDirectory]);
    const fullFindings = await analyzeDirectory(mainDirectory);
    const auditLogs = readdirSync(mainDirectory, { recursive: true }).find((path) => path.endsWith('/audit_logs'));
    renameSync(join(mainDirectory, auditLogs), join(auditDirectory, 'audit_logs'));

    expect({
      auditOnly: listContradictions(await analyzeDirectory(auditDirectory), fullFindings),
      withoutAudit: listContradictions(await analyzeDirectory(mainDirectory), fullFindings),
    }).toEqual({ auditOnly: [], withoutAudit: [] });
  },
  60_000,
);
