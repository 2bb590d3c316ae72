// Updates dist/; docs/architecture.md describes its contents.
//   --release  deletes the previous build first, and adds the type declarations
//   --watch    rebuilds whenever a file in src/ changes
import { watch } from 'node:fs';
import { parseArgs } from 'node:util';
import { buildProgram, buildRelease } from './program.js';

const DEBOUNCE_MS = 100;

const { values: flags } = parseArgs({ options: { release: { type: 'boolean' }, watch: { type: 'boolean' } } });

if (flags.watch) watchSources();
else await (flags.release ? buildRelease() : buildProgram());

function watchSources() {
  let currentBuild = Promise.resolve();
  const rebuild = () => {
    // The build tools print their own errors, and watching continues after a failure.
    currentBuild = currentBuild.then(buildProgram).then(
      () => console.log('built'),
      () => console.log('failed'),
    );
  };
  const debounceTimer = setTimeout(rebuild, DEBOUNCE_MS);
  watch('src', { recursive: true }, () => debounceTimer.refresh());
  console.log('watching src/');
}
