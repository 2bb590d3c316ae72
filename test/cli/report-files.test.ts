import { lstatSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { RACE_EVENTS, runInquest } from '../support/cli.ts';
import { serializeFile, writeGather } from '../support/gather.ts';
import { parseXmlElements } from '../support/xml.ts';

const createReportFlags = (root: string, ...requests: string[]) =>
  requests.flatMap((request) => ['--report', request.replace('=', `=${root}/`)]);

test('a single pass over a pipe writes every format, identical to -o without colour', async () => {
  const root = writeGather({ json: 'an earlier report' });
  const formats = ['json', 'junit', 'markdown', 'text'];
  const argv = createReportFlags(root, ...formats.map((format) => `${format}=${format}`));
  expect((await runInquest(argv, { stdin: RACE_EVENTS, columns: 80 })).code).toBe(1);
  expect(readdirSync(root).sort()).toEqual(formats);
  for (const format of formats) {
    expect(readFileSync(join(root, format), 'utf8')).toBe(
      (await runInquest(['-o', format], { stdin: RACE_EVENTS })).stdout,
    );
  }
  expect(parseXmlElements(readFileSync(join(root, 'junit'), 'utf8'))[0].attributes.failures).toBe('1');
});

test('a failed run leaves the existing report unchanged', async () => {
  const root = writeGather({ out: 'an earlier report' });
  expect((await runInquest(createReportFlags(root, 'json=out'), { stdin: 'prose' })).code).toBe(2);
  expect(readFileSync(join(root, 'out'), 'utf8')).toBe('an earlier report');
});

test('writes to the target of a symbolic link', async () => {
  const root = writeGather({ real: '' });
  symlinkSync('real', join(root, 'link'));
  await runInquest(createReportFlags(root, 'json=link'), { stdin: RACE_EVENTS });
  expect(lstatSync(join(root, 'link')).isSymbolicLink()).toBe(true);
  expect(readFileSync(join(root, 'real'), 'utf8')).toContain('schemaVersion');
});

test.each([
  ['case', ['json=out', 'junit=case/../out'], 'twice'],
  ['case', ['json=case'], 'it is a directory'],
  ['case', ['json=soft/out'], 'no such file or directory'],
])('with the input %s, %j is rejected', async (input, requests, message) => {
  const root = writeGather({ 'case/audit.log': RACE_EVENTS });
  const auditLogPath = join(root, 'case/audit.log');
  symlinkSync(auditLogPath, join(root, 'soft'));
  const result = await runInquest([join(root, input), ...createReportFlags(root, ...requests)]);
  expect(result).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining(message) });
  expect(readFileSync(auditLogPath, 'utf8')).toBe(serializeFile(RACE_EVENTS));
});
