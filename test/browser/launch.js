import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium, firefox } from 'playwright-core';

const CHROMIUM_FLAGS = [
  '--disable-gpu',
  '--disable-quic',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
];

/** Returns the executable named by the environment `variable`, or else the first of `names` on PATH. */
function findExecutable(variable, ...names) {
  const directories = (process.env.PATH ?? '').split(delimiter);
  const candidatePaths = names.flatMap((name) => directories.map((directory) => join(directory, name)));
  const program = process.env[variable] ?? candidatePaths.find((path) => existsSync(path));
  if (program === undefined)
    throw new Error(
      `there is no \`${names[0]}\` on PATH: install it (\`apt-get install ${names[0]}\`), or set ${variable} to a browser`,
    );
  return program;
}

export function launchChromium() {
  return chromium.launch({ executablePath: findExecutable('CHROMIUM', 'chromium'), args: CHROMIUM_FLAGS });
}

/**
 * This channel drives a stock Firefox over WebDriver BiDi; the default requires Playwright's own build. playwright-core
 * stays at 1.64, because 1.65.2 and later send `emulation.setMediaFeaturesOverride`, which Firefox 157 does not implement.
 */
export function launchFirefox() {
  return firefox.launch({
    channel: 'moz-firefox',
    executablePath: findExecutable('FIREFOX', 'firefox-esr', 'firefox'),
  });
}
