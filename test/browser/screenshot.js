// Regenerates the documentation's screenshots of the HTML report from the bundled recording.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { launchChromium } from './launch.js';

const directory = mkdtempSync(join(tmpdir(), 'inquest-screenshot-'));
const reportPath = join(directory, 'report.html');
const browser = await launchChromium();
try {
  const flags = ['--fail-on', 'none', '--report', `html=${reportPath}`];
  execFileSync(process.execPath, ['bin/inquest.js', 'fixtures/incidents-new.tar.gz', ...flags]);
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, deviceScaleFactor: 1.25 });
  await page.goto(pathToFileURL(reportPath).href);
  await page.screenshot({ path: 'docs/images/html-first-screen.png' });
  await page.locator('.index a', { hasText: 'delete-recreate-race' }).first().click();
  const finding = page.locator('.card:target');
  await finding.locator('.plot .bar.rejected').click();
  await page.mouse.move(0, 0);
  const { y, height } = await finding.boundingBox();
  await page.screenshot({
    path: 'docs/images/html-report.png',
    clip: { x: 0, y: 0, width: 1280, height: y + height + 12 },
  });
} finally {
  await browser.close();
  rmSync(directory, { recursive: true });
}
