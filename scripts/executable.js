import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { build } from 'esbuild';
import { listBundledLibraries } from './licences.js';
import { EMBEDDED_LIBRARY_DIRECTORIES } from './program.js';

const WORK_DIRECTORY = '.cache/executable';

const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8'));

/** Returns the reason why the running Node cannot be the base of the executable, or null if it can. */
export function findUnsupportedReason() {
  if (!['linux', 'darwin'].includes(process.platform)) return 'the executable is built on Linux or macOS';
  const { node_shared, node_shared_openssl, node_shared_libuv } = process.config.variables;
  if (node_shared || node_shared_openssl || node_shared_libuv)
    return `${process.execPath} needs shared libraries that other hosts lack; use a Node from nodejs.org`;
  return null;
}

/** Writes a copy of Node with dist/ embedded to `outputPath`, and returns the directories of the bundled libraries. */
export async function buildExecutable(outputPath) {
  rmSync(WORK_DIRECTORY, { recursive: true, force: true });
  mkdirSync(WORK_DIRECTORY, { recursive: true });
  const builtFiles = listFiles('dist');
  const metafiles = await Promise.all(builtFiles.filter((path) => path.endsWith('.cjs')).map(bundleScript));
  const libraries = [...EMBEDDED_LIBRARY_DIRECTORIES, ...metafiles.flatMap(listBundledLibraries)];
  const missing = Object.keys(dependencies).filter((name) => !libraries.includes(`node_modules/${name}`));
  if (missing.length > 0) throw new Error(`${missing.join(', ')}: unused, or loaded in a way that esbuild cannot see`);

  // A file with a source map is code, which the bundles above replace. The other files are embedded unchanged.
  const dataFiles = builtFiles.filter((path) => !path.endsWith('.map') && !builtFiles.includes(`${path}.map`));
  const main = `${WORK_DIRECTORY}/cli.cjs`;
  const scripts = listFiles(WORK_DIRECTORY).filter((path) => path !== main);
  const assets = Object.fromEntries([
    ...['package.json', ...dataFiles, ...listFiles('docs/rules')].map((path) => [path, path]),
    ...scripts.map((path) => [path.replace(WORK_DIRECTORY, 'dist'), path]),
  ]);
  runBuildSea({ main, assets, output: outputPath });
  return libraries;
}

function listFiles(directory) {
  const files = readdirSync(directory, { withFileTypes: true }).filter((entry) => entry.isFile());
  return files.map(({ name }) => `${directory}/${name}`);
}

/** An executable loads no modules, so each thread gets one script that includes its libraries. */
async function bundleScript(path) {
  const name = basename(path, '.cjs');
  const entryCode = `require('./${name}.cjs')${name === 'cli' ? '.main()' : ''};`;
  const { metafile, outputFiles } = await build({
    stdin: { contents: entryCode, resolveDir: 'dist' },
    // The source map's paths are relative to this, as those in dist/ are.
    outfile: `dist/${name}.cjs`,
    write: false,
    bundle: true,
    metafile: true,
    platform: 'node',
    target: 'node26',
    // A worker evaluates its script, which would otherwise make every function a global.
    format: 'iife',
    supported: { 'dynamic-import': false },
    minifyWhitespace: true,
    sourcemap: 'external',
    sourcesContent: false,
    define: { __filename: 'process.execPath' },
    banner: { js: `'use strict'; const { getAsset: embeddedFile } = require('node:sea');` },
    footer: { js: `//# sourceURL=inquest/dist/${name}.cjs` },
    plugins: [{ name: 'lazy libraries', setup: rewriteLazyRequires }],
    logLevel: 'warning',
  });
  for (const file of outputFiles) writeFileSync(`${WORK_DIRECTORY}/${basename(file.path)}`, file.contents);
  return metafile;
}

/** Rewrites `load("library")`, where `load` is a result of `createRequire`, to the `require` call that esbuild follows. */
function rewriteLazyRequires(esbuild) {
  const rewriteCall = (call, name) => (name in dependencies ? `require("${name}")` : call);
  esbuild.onLoad({ filter: /\.cjs$/ }, ({ path }) =>
    dirname(path) === resolve('dist')
      ? { contents: readFileSync(path, 'utf8').replace(/\bload\d*\("([^"]+)"\)/g, rewriteCall) }
      : undefined,
  );
}

/** Runs `node --build-sea` with `config`, which writes the executable to `config.output`. */
function runBuildSea(config) {
  const configPath = `${WORK_DIRECTORY}/config.json`;
  // No code cache: Node warns that it was rejected whenever NODE_OPTIONS changes the heap size.
  writeFileSync(configPath, JSON.stringify({ ...config, disableExperimentalSEAWarning: true }));
  // Its output is shown only if it fails.
  execFileSync(process.execPath, ['--build-sea', configPath], { stdio: 'pipe', encoding: 'utf8' });
  if (process.platform === 'darwin') execFileSync('codesign', ['--sign', '-', config.output]);
}
