import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { renderJunit } from '../../src/report/junit.ts';
import {
  CONTROL_CHARACTER_PATTERN,
  createFinding,
  createRenderOptions,
  createReport,
  createReportWithText,
  SPECIAL_SEQUENCES,
} from '../support/report.ts';
import { parseXmlElements } from '../support/xml.ts';

const renderElements = (value, options = {}) => parseXmlElements(renderJunit(value, createRenderOptions(options)));
const listElementNames = (elements) =>
  elements.map(({ name, attributes }) => (name === 'testcase' ? attributes.name : name));

test('a clean run has a passing test case for each rule, and skips rules that could not be checked', () => {
  const elements = renderElements(createReport());
  expect(listElementNames(elements).slice(2)).toEqual([
    'delete-recreate-race',
    'hotloop',
    'stuck-deletion',
    'skipped',
    'system-out',
  ]);
  expect(elements[1].attributes).toMatchObject({ tests: '3', failures: '0', errors: '0', skipped: '1' });
  expect(elements[5].attributes.message).toContain('no object snapshots');
});

test("combines a rule's findings into one failure, with their evidence", () => {
  const elements = renderElements(createReport([createFinding(), createFinding({ summary: 'another race.' })]));
  const failures = elements.filter(({ name }) => name === 'failure');
  expect(failures).toHaveLength(1);
  expect(failures[0].attributes.message).toMatch(/^installer created it .* \(and 1 more finding\)$/);
  expect(failures[0].text).toContain('kube-apiserver/master-0-audit.log.gz:84, audit ID 0a1b2c3d');
  expect(failures[0].text).toContain('another race.');
});

test.each([
  [{ severity: 'warning' }, 'error', '0'],
  [{ severity: 'warning' }, 'warning', '1'],
  [{}, 'none', '0'],
  [{ known: true }, 'info', '0'],
  [{ exception: { reason: 'expected', link: null, expires: null } }, 'info', '0'],
])('%j with --fail-on %s has %s failures, and is still in the file', (overrides, failOn, failures) => {
  const elements = renderElements(createReport([createFinding(overrides)]), { failOn });
  expect(elements[0].attributes.failures).toBe(failures);
  expect(elements[3].text).toContain('installer created it');
});

test('markup in the input round-trips as text', () => {
  const text = `</failure> & "it's" ]]> <b>`;
  expect(renderElements(createReportWithText(text))[3].attributes.message).toContain(text);
});

test('any text produces well-formed XML with the same structure', async () => {
  const shape = listElementNames(renderElements(createReportWithText('plain')));
  const property = fc.property(fc.array(fc.constantFrom(...SPECIAL_SEQUENCES)), (pieces) => {
    const xml = renderJunit(createReportWithText(pieces.join('')), createRenderOptions());
    expect(xml).not.toMatch(CONTROL_CHARACTER_PATTERN);
    expect(listElementNames(parseXmlElements(xml))).toEqual(shape);
  });
  await fc.assert(property, { seed: 1 });
});
