import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { exportCase, InquestError, index } from '../../src/index.ts';
import { RACE_EVENTS, runInquest, spawnInquest } from '../support/cli.ts';
import { writeGather } from '../support/gather.ts';

const CHECKS = 'checks: [{ name: deletes, title: a delete, when: [{ requests: { verb: delete } }] }]\n';

/** Creates one file of each kind that a run reads, and links to them. Returns a function that makes paths absolute. */
async function createWorkspace() {
  const root = writeGather({
    'case/audit.log': RACE_EVENTS,
    'other.log': RACE_EVENTS,
    '.inquest.yaml': 'rules: {}\n',
    'config.yaml': 'rules: {}\n',
    'checks/deletes.yaml': CHECKS,
    'baseline.json': (await runInquest(['-o', 'json'], { stdin: RACE_EVENTS })).stdout,
    'unrelated.txt': 'unrelated',
    'case/nested/empty.txt': '',
    'tables/empty.txt': '',
  });
  const resolvePath = (name: string) => `${root}/${name}`;
  const symbolicLinks = {
    'file-link': 'case/audit.log',
    'case-link': 'case',
    'nested-link': 'case/nested',
    'dangling-link': 'case/new',
    'chained-link': 'dangling-link',
    'config-link': 'config.yaml',
    'case/outward-link': '../unrelated.txt',
    'tables/logs': '../case/nested',
    'loop-link': 'absent/../loop-link',
  };
  for (const [name, target] of Object.entries(symbolicLinks)) fs.symlinkSync(target, resolvePath(name));
  fs.linkSync(resolvePath('case/audit.log'), resolvePath('hard-link'));
  fs.linkSync(resolvePath('baseline.json'), resolvePath('baseline-hard-link'));
  return { root, resolvePath };
}

/** Returns the inode and content of every entry below `root`. */
function snapshotTree(root: string) {
  return fs.readdirSync(root, { recursive: true, withFileTypes: true }).map((entry) => {
    const path = join(entry.parentPath, entry.name);
    return [path, fs.lstatSync(path).ino, entry.isFile() ? fs.readFileSync(path, 'utf8') : null];
  });
}

describe('the command line refuses an output that conflicts with an input', () => {
  test.each([
    ['case/audit.log --report json=case/audit.log', 'would overwrite the input "case/audit.log"'],
    ['case/audit.log --report json=file-link', 'would overwrite the input'],
    ['case/audit.log --report json=hard-link', 'would overwrite the input'],
    ['case --report json=case/audit.log', 'is inside the input "case"'],
    ['case --report json=hard-link', 'is inside the input'],
    ['case --report json=nested-link/../audit.log', 'is inside the input'],
    ['case --report json=chained-link', 'is inside the input'],
    ['case --report json=case/outward-link', 'is inside the input'],
    ['case --report json=loop-link', 'cannot write --report'],
    ['case --config config.yaml --report json=config-link', 'would overwrite the configuration "config.yaml"'],
    ['case --report json=.inquest.yaml', 'would overwrite the configuration ".inquest.yaml"'],
    ['case --baseline baseline.json --report json=baseline-hard-link', 'would overwrite the baseline'],
    ['case --checks checks --report junit=checks/deletes.yaml', 'would overwrite the checks file'],
    ['diff baseline.json case --report json=baseline.json', 'would overwrite the input "baseline.json"'],
    ['diff other.log case --config config.yaml --report json=config.yaml', 'would overwrite the configuration'],
    ['timeline svc/checkout case --report json=.inquest.yaml', 'would overwrite the configuration'],
    ['export case --to case-link/new', 'is inside the input'],
    ['export case-link --to case/new', 'is inside the input'],
    ['export case --to chained-link', 'is inside the input'],
    ['export case --to tables', '--to "tables/logs" is inside the input'],
    ['index case --index-dir case-link/new', 'is inside the input'],
    ['index case --index-dir dangling-link', 'is inside the input'],
  ])('inquest %s', async (commandLine, message) => {
    const { root } = await createWorkspace();
    const before = snapshotTree(root);
    const result = await spawnInquest(commandLine.split(' '), { cwd: root }).finished;
    expect(result).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining(message) });
    expect(snapshotTree(root)).toEqual(before);
  });

  test.each(['other.log', '/dev/stdin'])('--report json=%s, with that file as standard input', async (path) => {
    const { root, resolvePath } = await createWorkspace();
    const before = snapshotTree(root);
    const stdin = fs.openSync(resolvePath('other.log'), 'r');
    const result = await spawnInquest(['--report', `json=${path}`], { cwd: root, stdio: [stdin, 'pipe', 'pipe'] })
      .finished;
    fs.closeSync(stdin);
    expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining('is standard input') });
    expect(snapshotTree(root)).toEqual(before);
  });
});

test('the library refuses an export or an index inside an input', async () => {
  const { root, resolvePath } = await createWorkspace();
  const before = snapshotTree(root);
  const inputs = [resolvePath('case')];
  await expect(exportCase(inputs, { to: resolvePath('tables') })).rejects.toThrow(InquestError);
  await expect(index(inputs, { indexDir: resolvePath('case-link/new') })).rejects.toThrow('is inside the input');
  expect(snapshotTree(root)).toEqual(before);
});

test('an export does not replace one of its own files that is given as an input', async () => {
  const { root, resolvePath } = await createWorkspace();
  const options = { to: resolvePath('exported'), case: 'nightly' };
  const { files } = await exportCase([resolvePath('other.log')], options);
  const before = snapshotTree(root);
  await expect(exportCase([resolvePath('other.log'), files.at(-1).path], options)).rejects.toThrow('would overwrite');
  expect(snapshotTree(root)).toEqual(before);
});

test.each(['case/new.json', 'case.json', 'unrelated.txt'])('a report can be written to %s', async (name) => {
  const { resolvePath } = await createWorkspace();
  expect((await runInquest([resolvePath('case'), '--report', `json=${resolvePath(name)}`])).code).toBe(1);
  expect(JSON.parse(fs.readFileSync(resolvePath(name), 'utf8')).schemaVersion).toBe(1);
});
