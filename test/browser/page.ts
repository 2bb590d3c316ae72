/** Opens pages in the browser selected by the current Vitest project. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { runInquest } from '../support/cli.ts';
import { writeGather } from '../support/gather.ts';
import { launchChromium, launchFirefox } from './launch.js';

export const isFirefox = process.env.BROWSER_UNDER_TEST === 'firefox';

export const renderHtmlOutput = async (...argv) => (await runInquest([...argv, '-o', 'html'])).stdout;

let browser;
beforeAll(async () => {
  browser = await (isFirefox ? launchFirefox() : launchChromium());
});
afterAll(() => browser?.close());

/** Opens `html` from disk. The test fails if the page writes to the console, throws, or requests any other URL. */
export async function openHtmlPage(html, { hash = '', ...options } = {}) {
  const path = join(writeGather(), 'report.html');
  writeFileSync(path, html);
  const url = pathToFileURL(path).href;
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, ...options });
  const problems = [];
  page.on('console', (message) => problems.push(message.text()));
  page.on('pageerror', (error) => problems.push(error.message));
  page.on('request', (request) => request.url().startsWith(url) || problems.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    expect(problems).toEqual([]);
  });
  await page.goto(url + hash);
  return page;
}
