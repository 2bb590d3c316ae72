import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { analyze } from '../../src/index.ts';
import { parseShellCommand } from '../../src/util/shell.ts';
import { getFixturePath, runInquest } from '../support/cli.ts';

const INPUTS = [...readdirSync(getFixturePath('cases')).map((name) => `cases/${name}`), 'incidents-new.tar.gz'];

test.each(INPUTS)("every finding's next command succeeds, and its timeline includes the finding: %s", async (name) => {
  const { findings } = await analyze([getFixturePath(name)], { jobs: 1 });
  const results = [];
  for (const { next, rule, severity, objects } of findings) {
    const { code, stdout } = await runInquest([...parseShellCommand(next).slice(1), '-j', '1']);
    const isObjectTimeline =
      next.startsWith('inquest timeline') && objects.some((object) => next.includes(`/${object.name} `));
    results.push({ next, code, shows: stdout.includes(isObjectTimeline ? `\n${severity}  ${rule}\n` : '\n') });
  }
  expect(results).toEqual(findings.map(({ next }) => ({ next, code: 0, shows: true })));
});
