import { createHash } from 'node:crypto';
import { copyFileSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { buildAssembly } from './assembly.js';
import { buildBundle } from './bundle.js';
import { readNotices } from './licences.js';
import { buildPage } from './page.js';
import { runScript } from './run.js';

const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8'));

/** ES modules that most runs use. Bundling them into the CommonJS scripts avoids starting Node's ES module loader. */
const STARTUP_LIBRARIES = ['@exodus/bytes', 'chalk', 'commander'];

/** The libraries whose code is in dist/. */
export const EMBEDDED_LIBRARY_DIRECTORIES = [...STARTUP_LIBRARIES, 'xz-decompress'].map(
  (name) => `node_modules/${name}`,
);

const NODE_BUNDLE_OPTIONS = {
  platform: 'node',
  target: 'node26',
  sourcemap: true,
  sourcesContent: false,
};

/** Deletes the previous build, and builds everything that the npm package ships. */
export async function buildRelease() {
  const previousFiles = existsSync('dist') ? readdirSync('dist').filter((name) => name !== 'standalone') : [];
  for (const name of previousFiles) rmSync(`dist/${name}`, { recursive: true });
  await buildProgram();
  runScript('node_modules/typescript/bin/tsc', '--noCheck');
}

/** Builds all of dist/ except the type declarations. */
export async function buildProgram() {
  await Promise.all([buildLibrary(), buildScripts(), buildPage()]);
  await buildAssembly('src/parse/audit/assembly', 'scan');
  await buildAssembly('src/parse/logs/assembly', 'skim');
  // Evaluated once for each concurrent stream, so it cannot be part of a bundle.
  copyFileSync('node_modules/xz-decompress/dist/package/xz-decompress.js', 'dist/xz-decompress.js');
  writeFileSync(
    'dist/LICENSES.txt',
    ['dist/ includes the following.\n', ...readNotices(EMBEDDED_LIBRARY_DIRECTORIES)].join('\n'),
  );
  writeBuildId();
}

/** An index is valid only for the build that wrote it, and two development builds can have the same version. */
function writeBuildId() {
  const hash = createHash('sha256').update(readFileSync('package.json'));
  const code = readdirSync('dist').filter((name) => /\.(?:c?js|wasm)$/.test(name));
  for (const name of code.sort()) hash.update(readFileSync(`dist/${name}`));
  writeFileSync('dist/build-id', hash.digest('hex').slice(0, 16));
}

/** Bundles the library as ES modules, split into chunks so that a program loads only the libraries that it uses. */
function buildLibrary() {
  const entryPoints = { index: 'src/index.ts' };
  return buildBundle('library', {
    ...NODE_BUNDLE_OPTIONS,
    entryPoints,
    packages: 'external',
    outdir: 'dist',
    splitting: true,
    format: 'esm',
  });
}

/** Bundles the command line and the worker each as one CommonJS file, which starts faster than ES modules. */
function buildScripts() {
  return buildBundle('scripts', {
    ...NODE_BUNDLE_OPTIONS,
    entryPoints: { cli: 'src/cli/main.ts', worker: 'src/store/worker.ts' },
    outdir: 'dist',
    external: Object.keys(dependencies).filter((name) => !STARTUP_LIBRARIES.includes(name)),
    outExtension: { '.js': '.cjs' },
    format: 'cjs',
    minifyWhitespace: true,
    lineLimit: 200,
    define: { 'import.meta.url': '__filename' },
  });
}
