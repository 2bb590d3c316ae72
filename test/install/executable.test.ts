/** Builds the executable, unpacks its tarball elsewhere, and runs it as on a host without Node. */
import { execFileSync, spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { load } from 'js-yaml';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createZip } from '../support/archives.ts';

const root = mkdtempSync(join(tmpdir(), 'inquest-executable-'));
const [unpackedDirectory, homeDirectory, pluginDirectory] = ['unpacked', 'home', 'plugins'].map((name) =>
  join(root, name),
);
const executable = join(unpackedDirectory, 'inquest');
const getFixturePath = (name) => resolve('fixtures', name);
const recording = getFixturePath('incidents-new.tar.gz');
const zipPath = join(root, 'wide-日本語.zip');
const csv = join(root, 'export.csv');
const config = join(root, 'inquest.yaml');

const getBuildPath = (name) => join('dist/standalone', name);
const readManifest = () => load(readFileSync(getBuildPath('inquest.yaml'), 'utf8'));
const getTarballPath = () => getBuildPath(readManifest().spec.platforms[0].uri.split('/').at(-1));

function runProgram(program, args, env = {}) {
  const options = {
    cwd: homeDirectory,
    env: { PATH: '', HOME: homeDirectory, TMPDIR: homeDirectory, ...env },
    maxBuffer: 2 ** 28,
  };
  const { status, stdout, stderr } = spawnSync(program, args, { ...options, encoding: 'utf8' });
  return { status, stdout, stderr };
}

const runPackage = (args) =>
  runProgram(process.execPath, [resolve('bin/inquest.js'), ...args], { NODE_DISABLE_COMPILE_CACHE: '1' });

beforeAll(() => {
  execFileSync('npm', ['run', 'package', '--', '--url', 'https://example.com/releases/'], { stdio: 'pipe' });
  for (const directory of [unpackedDirectory, homeDirectory, pluginDirectory]) mkdirSync(directory);
  execFileSync('tar', ['-xzf', getTarballPath(), '-C', unpackedDirectory]);
  // As krew installs it.
  symlinkSync(executable, join(pluginDirectory, 'kubectl-inquest'));
  symlinkSync(join(unpackedDirectory, 'kubectl_complete-inquest'), join(pluginDirectory, 'kubectl_complete-inquest'));

  const event = { kind: 'Event', apiVersion: 'audit.k8s.io/v1', auditID: '1', stage: 'ResponseComplete', verb: 'get' };
  const times = { requestReceivedTimestamp: '2025-01-01T00:00:00.000000Z', user: { username: '日本語' } };
  const line = JSON.stringify({ ...event, ...times, level: 'Metadata', requestURI: '/api/v1/pods' });
  writeFileSync(csv, `timestamp,message\n1,"${line.replaceAll('"', '""')}"\n`);
  writeFileSync(zipPath, createZip({ 'recording.tar.gz': readFileSync(recording) }));
  writeFileSync(config, 'rules:\n  hotloop:\n    severity: error\n');
}, 600_000);

afterAll(() => rmSync(root, { recursive: true, force: true }));

test('it reads a recording on workers, with no warning', () => {
  const args = [recording, '--jobs', '2', '--fail-on', 'none', '-o', 'json'];
  // A non-default heap size must not cause a warning either.
  const { status, stdout, stderr } = runProgram(executable, args, { NODE_OPTIONS: '--max-old-space-size=2048' });
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
  expect(JSON.parse(stdout).coverage.requests).toBe(8898);
  expect(runProgram(executable, args, { NODE_DEBUG: 'worker' }).stderr).toContain('created Worker');
});

const containers = ['lines.xz', 'lines.sha256.xz', 'lines.zst', 'lines.bz2'].map((name) => `containers/${name}`);
const allFormatPaths = [zipPath, csv, ...[...containers, 'forms', 'cases/dead-node'].map(getFixturePath)];

test.each([
  ['the help', ['--help'], 0],
  ['a text report', [recording, '--color', 'always', '--tz', 'Asia/Tokyo', '--redact'], 1],
  ['an HTML report', [recording, '-o', 'html'], 1],
  ['a Markdown report', [getFixturePath('cases/dead-node'), '-o', 'markdown'], 1],
  ['checks', [recording, '--config', config, '--checks', resolve('docs/checks'), '-o', 'junit'], 1],
  ['a rule page', ['rules', 'hotloop'], 0],
  ['a suggestion', ['rules', 'hotlop'], 2],
  ['wide characters', ['top', '--by', 'user', csv], 0],
  ['every form of input on one thread', ['sources', '--jobs', '1', ...allFormatPaths], 0],
  ['every form of input on workers', ['sources', '--jobs', '2', ...allFormatPaths], 0],
  ['a timeline', ['timeline', 'services/*', '-o', 'html', getFixturePath('cases/service-race')], 0],
  ['logs', ['logs', '--summary', '--log-tz', 'Europe/Berlin', getFixturePath('forms/logs')], 0],
  ['objects', ['get', 'nodes', getFixturePath('cases/dead-node')], 0],
  ['a comparison', ['diff', getFixturePath('cases/service-hotloop'), getFixturePath('cases/service-hotloop-fixed')], 0],
])('it prints %s as the package does, and writes nothing', (_, args, status) => {
  const result = runProgram(executable, args);
  expect(result).toEqual({ ...runPackage(args), status });
  expect(readdirSync(homeDirectory)).toEqual([]);
});

test('it exports the same Parquet files', () => {
  const exportParquetFiles = (name, runner) => {
    const directory = join(root, name);
    expect(runner(['export', '--to', directory, recording]).status).toBe(0);
    const files = readdirSync(directory, { recursive: true }).filter((path) => path.endsWith('.parquet'));
    return Object.fromEntries(files.map((path) => [path, readFileSync(join(directory, path), 'base64')]));
  };
  const files = exportParquetFiles('by-executable', (args) => runProgram(executable, args));
  expect(files).not.toEqual({});
  expect(files).toEqual(exportParquetFiles('by-package', runPackage));
});

test('it runs and completes as a kubectl plugin', () => {
  expect(runProgram('kubectl-inquest', ['--help'], { PATH: pluginDirectory }).stdout).toContain(
    'Usage: kubectl inquest',
  );
  expect(runProgram('kubectl_complete-inquest', ['--fail-on', 'w'], { PATH: pluginDirectory }).stdout).toBe(
    'warning\n:4\n',
  );
  expect(runProgram(join(unpackedDirectory, 'kubectl_complete-inquest'), ['rules', 'hotl']).stdout).toBe(
    'hotloop\n:4\n',
  );
});

test('the manifest describes the tarball', () => {
  const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
  const [os, arch] = [process.platform, process.arch.replace('x64', 'amd64')];
  expect(readManifest()).toMatchObject({
    kind: 'Plugin',
    metadata: { name: 'inquest' },
    spec: { version: `v${version}` },
  });
  expect(readManifest().spec.platforms).toEqual([
    {
      selector: { matchLabels: { os, arch } },
      uri: `https://example.com/releases/inquest-${version}-${os}-${arch}.tar.gz`,
      sha256: createHash('sha256').update(readFileSync(getTarballPath())).digest('hex'),
      bin: 'inquest',
    },
  ]);
});

test('the tarball has the licences of Node and of every library', () => {
  const licences = readFileSync(join(unpackedDirectory, 'LICENSES.txt'), 'utf8');
  const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
  const headings = [...Object.entries(dependencies), ['Node.js', process.versions.node]].map((pair) => pair.join(' '));
  expect(headings.filter((heading) => !licences.includes(`\n${heading}\n`))).toEqual([]);
  expect(licences).toContain('d3-zoom');
  const nodeNotice = licences.split(`\nNode.js ${process.versions.node}\n`)[1];
  const licenceUrl = `https://github.com/nodejs/node/blob/${process.version}/LICENSE`;
  expect(nodeNotice.startsWith('Node.js is licensed') || nodeNotice.includes(licenceUrl)).toBe(true);
});

test('the npm package excludes the executable, and neither contains the checkout path', () => {
  const listing = execFileSync('npm', ['pack', '--dry-run', '--json', '--ignore-scripts'], { stdio: 'pipe' });
  const files = JSON.parse(listing.toString())[0].files.map(({ path }) => path);
  expect(files).toEqual(expect.arrayContaining(['dist/types/index.d.ts', 'dist/LICENSES.txt']));
  expect(files.filter((path) => path.includes('standalone'))).toEqual([]);
  const checkout = `${process.cwd()}/`;
  expect(files.filter((path) => readFileSync(path).includes(checkout))).toEqual([]);
  expect(gunzipSync(readFileSync(getTarballPath())).includes(checkout)).toBe(false);
});
