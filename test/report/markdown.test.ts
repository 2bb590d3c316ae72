import * as fc from 'fast-check';
import { marked } from 'marked';
import { expect, test } from 'vitest';
import { formatCodeBlock, formatMarkdownProse } from '../../src/report/markdown/escape.ts';
import { renderMarkdown } from '../../src/report/markdown/report.ts';
import {
  CONTROL_CHARACTER_PATTERN,
  createFinding,
  createRenderOptions,
  createReport,
  createReportWithText,
  SPECIAL_SEQUENCES,
} from '../support/report.ts';

const renderReport = (value, options = {}) => renderMarkdown(value, createRenderOptions(options));

test('renders a finding with its evidence, and notes in brief form', () => {
  const note = createFinding({ rule: 'hotloop', severity: 'info', summary: 'a quiet loop.' });
  expect(renderReport(createReport([createFinding(), note]))).toMatchInlineSnapshot(`
    "## inquest: 1 error, 1 note

    ### error: delete-recreate-race on \`service/checkout in shop\`

    installer created it 2.0 ms after its delete returned, while it was still terminating. _(proven)_

    | Time (UTC) | Kind | What | Where |
    | --- | --- | --- | --- |
    | 2025-03-04 09:30:00.040000 | audit | delete services shop/checkout by installer-7c9d5b6f8-x2k4q: 200 | \`master-0-audit.log.gz:81\`, audit ID \`0a1b2c3d-0000-4000-8000-000000000001\` |
    | 2025-03-04 09:30:00.054000 | audit | create services shop/checkout by installer-7c9d5b6f8-x2k4q: 409 | \`master-0-audit.log.gz:84\`, audit ID \`0a1b2c3d-0000-4000-8000-000000000001\` |
    | 2025-03-04 09:30:00.210000 | log | install failed: object is being deleted: services "checkout" already exists | \`installer-7c9d5b6f8-x2k4q/…/current.log:310\` |

    - **note:** no create succeeded in the 41 min that the audit log goes on
    - **help:** update the object in place, or wait until the delete has finished

    \`\`\`sh
    inquest timeline services/checkout -n shop case.tar.gz
    \`\`\`

    ### Notes

    - **hotloop** on \`service/checkout in shop\`: a quiet loop.

    ### Coverage

    - read 912,004 requests from 1 apiserver and 173,458 log lines from 212 pods
    - covers 2025-03-04 09:20 to 10:11 UTC
    "
  `);
});

test('reports that a clean run has no findings', () => {
  expect(renderReport(createReport())).toMatch(/^## inquest: no findings: 2 of 3 rules checked\n/);
});

test('marks known and excepted findings', () => {
  const exception = { reason: 'expected', link: null, expires: '2030-01-31' };
  const output = renderReport(createReport([createFinding({ known: true }), createFinding({ exception })]));
  expect(output).toContain('2 errors (1 known, 1 excepted)');
  expect(output).toContain('**excepted:** expected (until 2030-01-31)');
});

test('never renders input text as markup, a link or a mention', async () => {
  const renderToHtml = (text: string) =>
    marked.parse(renderReport(createReportWithText(text))).replace(/<code[^<]*<\/code>/g, '');
  const listTags = (html: string) => html.match(/<[^>]*>/g);
  const shape = listTags(renderToHtml('plain'));
  const pieces = fc.array(fc.constantFrom(...SPECIAL_SEQUENCES, 'admin@example.com', '~~', '_', '---', '>'));
  const property = fc.property(pieces, (words) => {
    const html = renderToHtml(`${words.join('')}z`);
    expect(html).not.toMatch(CONTROL_CHARACTER_PATTERN);
    expect(html).not.toMatch(/@\w|(?<!&)#\d/);
    expect(listTags(html)).toEqual(shape);
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

test('preserves code spans in a sentence', () => {
  expect(formatMarkdownProse('run `oc get co`, then `oc logs` on *it*')).toBe(
    'run `oc get co`, then `oc logs` on \\*it\\*',
  );
});

test('a command cannot close its code fence', () => {
  expect([...marked.lexer(formatCodeBlock('```\n# title', 'sh'))]).toMatchObject([
    { type: 'code', text: '```\\n# title' },
  ]);
});
