import { createHash } from 'node:crypto';
import { copyFileSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { runScript } from './run.js';

const FLAGS = ['-O3', '--runtime', 'stub', '--enable', 'simd', '--use', 'abort=', '--noAssert'];

/** Compiles `directory/name.ts` to `dist/name.wasm`. Compiling takes seconds, so it is cached by a hash of its inputs. */
export async function buildAssembly(directory, name) {
  const sources = [
    ...readdirSync(directory).map((file) => `${directory}/${file}`),
    // The log prefilter imports these two.
    'src/parse/audit/assembly/bytes.ts',
    'src/parse/audit/assembly/memo.ts',
    'node_modules/assemblyscript/package.json',
    'scripts/assembly.js',
  ];
  const hash = sources.reduce((sum, path) => sum.update(readFileSync(path)), createHash('sha256'));
  const cachePath = `.cache/${name}-${hash.digest('hex').slice(0, 16)}.wasm`;
  if (!existsSync(cachePath)) {
    const temporaryPath = `${cachePath}.tmp`;
    runScript('node_modules/assemblyscript/bin/asc.js', `${directory}/${name}.ts`, '-o', temporaryPath, ...FLAGS);
    writeFileSync(cachePath, await inlineFunctions(readFileSync(temporaryPath)));
  }
  copyFileSync(cachePath, `dist/${name}.wasm`);
}

/** asc inlines only the smallest functions, and the remaining calls cost the audit scanner an eighth of its time. */
async function inlineFunctions(binary) {
  const { default: binaryen } = await import('assemblyscript/binaryen');
  const { SIMD128, BulkMemory, BulkMemoryOpt, MutableGlobals, SignExt, NontrappingFPToInt } = binaryen.Features;
  const module = binaryen.readBinary(binary);
  module.setFeatures(SIMD128 | BulkMemory | BulkMemoryOpt | MutableGlobals | SignExt | NontrappingFPToInt);
  binaryen.setOptimizeLevel(3);
  binaryen.setShrinkLevel(0);
  binaryen.setAlwaysInlineMaxSize(400);
  binaryen.setAllowInliningFunctionsWithLoops(true);
  module.optimize();
  return module.emitBinary();
}
