/** The files in `fixtures/stored/0.1.0` were written or accepted by an earlier release, and are never regenerated. */
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { analyze, diff } from '../../src/index.ts';
import { getFixturePath } from '../support/cli.ts';

const getStoredPath = (name) => getFixturePath(`stored/0.1.0/${name}`);
const getStatuses = ({ findings }) => findings.map(({ status }) => status);

test.each([
  ['dead-node.json', 'cases/dead-node', []],
  ['dead-node-redacted.json', 'cases/dead-node', []],
  ['undated.json', 'stored/0.1.0/undated.txt', []],
  ['checks.json', 'cases/service-hotloop', [getStoredPath('checks.yaml')]],
])('%s covers what it lists, as a baseline and as either side of a diff', async (name, inputName, checks) => {
  const [report, input] = [getStoredPath(name), getFixturePath(inputName)];
  const stored = JSON.parse(readFileSync(report, 'utf8')).findings;
  expect(stored.length).toBeGreaterThan(0);
  const { findings } = await analyze([input], { baseline: report, checks });
  expect(findings).toMatchObject(stored.map(({ fingerprints }) => ({ fingerprints, known: true })));
  const expected = stored.map(() => 'persisting');
  expect(getStatuses(await diff(report, input, { checks }))).toEqual(expected);
  expect(getStatuses(await diff(input, report, { checks }))).toEqual(expected);
});

test('a time that was stored as an empty string is null in a new report', async () => {
  expect(JSON.parse(readFileSync(getStoredPath('undated.json'), 'utf8')).findings).toMatchObject([{ firstSeen: '' }]);
  expect((await analyze([getStoredPath('undated.txt')])).findings).toMatchObject([{ firstSeen: null, lastSeen: null }]);
});

test('a report without coverage.objects cannot show that an object has recovered', async () => {
  const { findings } = await diff(getFixturePath('cases/broken-workloads'), getStoredPath('dead-node.json'));
  expect(getStatuses({ findings })).not.toContain('fixed');
  expect(findings).toContainEqual(
    expect.objectContaining({ reason: expect.stringContaining('does not record which objects were collected') }),
  );
});
