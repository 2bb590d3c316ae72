import { appendFileSync } from 'node:fs';
import { buildBundle } from './bundle.js';
import { listBundledLibraries, readNotices } from './licences.js';

/** Bundles the HTML report's script and styles. */
export function buildPage() {
  const options = {
    entryPoints: ['src/report/html/page/main.ts', 'src/report/html/page/styles/page.css'].map((path) => ({
      in: path,
      out: 'page',
    })),
    outdir: 'dist',
    minify: true,
    target: ['chrome123', 'firefox120', 'safari17.5'],
  };
  return buildBundle('page', options, appendLicences);
}

/** Every HTML report embeds the script, so the script must include its libraries' licences. */
function appendLicences(metafile) {
  const notices = readNotices(listBundledLibraries(metafile));
  appendFileSync('dist/page.js', `/*! This script includes:\n\n${notices.join('\n')}*/\n`);
}
