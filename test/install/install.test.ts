/** Installs the package in every documented way, outside the checkout, and runs it. Needs the npm registry. */
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, expect, test } from 'vitest';

const root = mkdtempSync(join(tmpdir(), 'inquest-install-'));
const repository = join(root, 'repository');
const gitUrl = `git+${pathToFileURL(repository).href}`;
const recording = resolve('fixtures/incidents-new.tar.gz');

// npm passes its settings and this checkout's tools to scripts, where they would hide a broken install.
const env = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('npm_'))),
  PATH: process.env.PATH.split(':')
    .filter((directory) => !directory.includes('node_modules'))
    .join(':'),
};
const runProgram = (cwd: string, program: string, ...args: string[]) =>
  execFileSync(program, args, { cwd, env, encoding: 'utf8', stdio: 'pipe' });
const installPackage = (cwd: string, ...args: string[]) =>
  runProgram(cwd, 'npm', 'install', '--prefer-offline', '--engine-strict', ...args);

beforeAll(() => {
  const files = runProgram('.', 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard').split('\0');
  for (const file of files.filter((path) => existsSync(path))) cpSync(file, join(repository, file));
  runProgram(repository, 'git', 'init');
  runProgram(repository, 'git', 'add', '--all');
  runProgram(
    repository,
    'git',
    '-c',
    'user.name=test',
    '-c',
    'user.email=test@example.com',
    'commit',
    '-m',
    'Snapshot',
  );
});

afterAll(() => rmSync(root, { recursive: true, force: true }));

function expectWorkingCommands(binDirectory: string) {
  for (const command of ['inquest', 'kubectl-inquest'].map((name) => join(binDirectory, name))) {
    const report = JSON.parse(runProgram(root, command, recording, '--jobs', '2', '--fail-on', 'none', '-o', 'json'));
    expect(report.coverage.requests).toBe(8898);
    expect(report.findings.map(({ rule }) => rule)).toContain('delete-recreate-race');
    expect(runProgram(root, command, 'rules', 'hotloop')).toContain('How to fix it');
  }
  expect(runProgram(root, join(binDirectory, 'inquest'), recording, '--fail-on', 'none', '-o', 'html')).toContain(
    '<script',
  );
  expect(runProgram(root, join(binDirectory, 'kubectl_complete-inquest'), 'rules', 'hotl')).toBe('hotloop\n:4\n');
}

test('from npm pack, with no install script run', () => {
  const tarball = runProgram(repository, 'npm', 'pack', '--silent', '--pack-destination', root).trim();
  installPackage(root, '--global', '--ignore-scripts', '--prefix', join(root, 'packed'), `./${tarball}`);
  expectWorkingCommands(join(root, 'packed/bin'));
});

test('from a git URL, globally', () => {
  const flags = ['--global', '--prefix', join(root, 'global')];
  expect(() => installPackage(root, ...flags, gitUrl)).toThrow('add a flag: npm install --global --install-links');
  installPackage(root, ...flags, '--install-links', gitUrl);
  expectWorkingCommands(join(root, 'global/bin'));
});

test('from a git URL, as a dependency with its library', () => {
  const project = join(root, 'project');
  mkdirSync(project);
  writeFileSync(join(project, 'package.json'), '{}');
  installPackage(project, gitUrl);
  expectWorkingCommands(join(project, 'node_modules/.bin'));
  const script = `import { analyze } from 'kube-inquest'; console.log((await analyze([process.argv[1]], { jobs: 2 })).coverage.requests);`;
  expect(runProgram(project, process.execPath, '--input-type=module', '-e', script, recording).trim()).toBe('8898');
});
