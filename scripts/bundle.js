import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';

/** Files that every bundle depends on, besides its own sources. */
const BUILD_FILES = ['package.json', 'tsconfig.json', ...readdirSync('scripts').map((file) => `scripts/${file}`)];

/**
 * Runs esbuild with `options`, unless no input of the bundle `name` has changed since its previous build. `finish`
 * receives esbuild's metafile, and may append to the output.
 */
export async function buildBundle(name, options, finish = () => {}) {
  const manifestPath = `.cache/${name}.json`;
  const previous = existsSync(manifestPath)
    ? JSON.parse(readFileSync(manifestPath, 'utf8'))
    : { inputs: [], outputs: [], started: 0 };
  const isUnchanged = (file) => statSync(file, { throwIfNoEntry: false })?.ctimeMs < previous.started;
  if ([...BUILD_FILES, ...previous.inputs].every(isUnchanged) && previous.outputs.every((file) => existsSync(file)))
    return;

  const started = Date.now();
  const { build } = await import('esbuild');
  const { metafile } = await build({ ...options, bundle: true, metafile: true, logLevel: 'warning' });
  finish(metafile);
  const [inputs, outputs] = [Object.keys(metafile.inputs), Object.keys(metafile.outputs)];
  for (const file of previous.outputs) if (!outputs.includes(file)) rmSync(file, { force: true });
  mkdirSync('.cache', { recursive: true });
  writeFileSync(manifestPath, JSON.stringify({ inputs, outputs, started }));
}
