// Runs on `npm ci`, `npm pack` and an install from git.
import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { buildRelease } from './program.js';

// To prepare a git dependency, npm runs a second install in a temporary clone, and that one inherits --global. Without
// --install-links it installs a symbolic link to the clone, which dangles once the clone is deleted.
const { env } = process;
if (env._PACOTE_NO_PREPARE_ && env.npm_config_global === 'true' && env.npm_config_install_links !== 'true') {
  console.error(
    'To install kube-inquest globally from git, add a flag: npm install --global --install-links <git URL>',
  );
  process.exit(1);
}

// A global install omits the devDependencies.
if (!existsSync('node_modules/esbuild')) {
  execSync('npm ci --global=false --prefix . --include=dev --ignore-scripts', { stdio: ['ignore', 2, 2] });
}
await buildRelease();
