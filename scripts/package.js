// Writes dist/standalone/: one executable for this platform, a tarball of it, and the tarball's krew manifest.
//   --url <url>  where the tarball will be served; one that ends in / is its directory
import { createHash } from 'node:crypto';
import { copyFileSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { gzipSync } from 'node:zlib';
import { dump } from 'js-yaml';
import { packTar } from 'modern-tar';
import { buildExecutable, findUnsupportedReason } from './executable.js';
import { readNodeNotice, readNotices } from './licences.js';
import { buildRelease } from './program.js';

const OUTPUT_DIRECTORY = 'dist/standalone';
const COMPLETION_SCRIPT = 'kubectl_complete-inquest';
const LICENCES = 'LICENSES.txt';

/** krew uses Go's architecture names. */
const ARCH = { x64: 'amd64', ia32: '386', ppc64: 'ppc64le' }[process.arch] ?? process.arch;

const { version, description } = JSON.parse(readFileSync('package.json', 'utf8'));
const tarball = `inquest-${version}-${process.platform}-${ARCH}.tar.gz`;

const { url } = parseArgs({ options: { url: { type: 'string' } } }).values;
if (url !== undefined && !/^https?:\/\/\S+$/.test(url)) exitWithError(`--url takes an http or https URL, not "${url}"`);
const unsupportedReason = findUnsupportedReason();
if (unsupportedReason !== null) exitWithError(unsupportedReason);

await buildRelease();
rmSync(OUTPUT_DIRECTORY, { recursive: true, force: true });
mkdirSync(OUTPUT_DIRECTORY);
const libraries = await buildExecutable(`${OUTPUT_DIRECTORY}/inquest`);
copyFileSync(`bin/${COMPLETION_SCRIPT}`, `${OUTPUT_DIRECTORY}/${COMPLETION_SCRIPT}`);
writeFileSync(`${OUTPUT_DIRECTORY}/${LICENCES}`, formatLicences(libraries));
const archive = await createArchive({ inquest: 0o755, [COMPLETION_SCRIPT]: 0o755, [LICENCES]: 0o644 });
writeFileSync(`${OUTPUT_DIRECTORY}/${tarball}`, archive);
writeFileSync(`${OUTPUT_DIRECTORY}/inquest.yaml`, dump(createKrewManifest(archive), { lineWidth: -1 }));

console.log(`wrote inquest, ${tarball} and inquest.yaml in ${OUTPUT_DIRECTORY}`);
if (url === undefined) console.log('without --url, krew installs the manifest only with --archive');

function exitWithError(reason) {
  console.error(`error: ${reason}`);
  process.exit(2);
}

function formatLicences(bundled) {
  // The WebAssembly modules include parts of AssemblyScript's standard library.
  const notices = readNotices([...bundled, 'node_modules/assemblyscript']);
  const page = /This script includes:\n\n(.*)\*\//s.exec(readFileSync('dist/page.js', 'utf8'))[1];
  return ['The inquest executable includes the following.\n', ...notices, page, readNodeNotice()].join(
    `\n${'='.repeat(80)}\n`,
  );
}

/** `modes` maps each file name to its mode. The archive has only regular files, since krew does not extract links. */
async function createArchive(modes) {
  const entries = Object.entries(modes).map(([name, mode]) => {
    const body = readFileSync(`${OUTPUT_DIRECTORY}/${name}`);
    return { header: { name, mode, size: body.length }, body };
  });
  return gzipSync(await packTar(entries));
}

function createKrewManifest(bytes) {
  const platform = {
    selector: { matchLabels: { os: process.platform, arch: ARCH } },
    uri: url?.replace(/\/$/, `/${tarball}`) ?? tarball,
    sha256: createHash('sha256').update(bytes).digest('hex'),
    bin: 'inquest',
  };
  const krewRoot = `\${KREW_ROOT:-$HOME/.krew}`;
  return {
    apiVersion: 'krew.googlecontainertools.github.com/v1alpha2',
    kind: 'Plugin',
    metadata: { name: 'inquest' },
    spec: {
      version: `v${version}`,
      shortDescription: 'Diagnose incidents from logs and must-gathers',
      description: `${description}.\n`,
      caveats: `For completion, run once:\n  cp "${krewRoot}/store/inquest/v${version}/${COMPLETION_SCRIPT}" "${krewRoot}/bin"\n`,
      platforms: [platform],
    },
  };
}
