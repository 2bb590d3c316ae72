import { beforeAll, describe, expect, test } from 'vitest';
import { getFixturePath, runInquest } from '../support/cli.ts';
import { createAuditEvent, createSeries, createWorkload, getAuditPath, writeGather } from '../support/gather.ts';
import { createLostLeaseFiles, createRaceWithText, MARKUP, renderRacesPage } from '../support/html.ts';
import { isFirefox, openHtmlPage, renderHtmlOutput } from './page.ts';

const RECORDING = getFixturePath('incidents-new.tar.gz');

let reportHtml;
let findings;

beforeAll(async () => {
  reportHtml = await renderHtmlOutput(RECORDING);
  ({ findings } = JSON.parse((await runInquest([RECORDING, '-o', 'json'])).stdout));
});

const findFindingByObjectName = (name) => findings.find(({ objects }) => objects[0]?.name === name);

async function openFinding(name, options = {}) {
  const finding = findFindingByObjectName(name);
  const page = await openHtmlPage(reportHtml, { hash: `#${finding.id}`, ...options });
  const card = page.locator('.card:target');
  const scale = () => card.locator('.scale').textContent();
  return { page, card, finding, scale, plot: card.locator('.plot'), inspector: card.locator('.inspector') };
}

const getTop = async (locator) => (await locator.boundingBox()).y;

describe('the summary', () => {
  test('shows the same problems as the terminal report, each linked to its finding', async () => {
    const page = await openHtmlPage(reportHtml);
    const links = page.locator('.problems a');
    const { stdout } = await runInquest([RECORDING]);
    const headlinePrefixes = (await links.allTextContents()).map((headline) => headline.slice(0, 30));
    expect(headlinePrefixes.length).toBeGreaterThan(5);
    expect(stdout).toMatch(new RegExp(headlinePrefixes.map((text) => RegExp.escape(text)).join('.*?'), 's'));
    expect(await getTop(links.first())).toBeLessThan(300);
    await links.getByText(findFindingByObjectName('search-api').headline).click();
    await expect
      .poll(() => page.locator('.card:target .description').textContent())
      .toBe(findFindingByObjectName('search-api').summary);
  });
});

describe('a link', () => {
  test('still shows its finding after a reload has cleared the filters', async () => {
    const page = await openHtmlPage(reportHtml);
    const { id } = findFindingByObjectName('search-api');
    const card = page.locator(`[id="${id}"]`);
    await page.getByLabel('Severity').selectOption('error');
    await page.getByLabel('Namespace', { exact: true }).selectOption('warehouse-platform');
    await card.scrollIntoViewIfNeeded();
    await card.getByLabel('Link to this finding').click();
    await page.reload();
    // A browser restores the previous scroll position after the page has loaded.
    await page.waitForTimeout(500);
    expect(Math.abs(await getTop(card))).toBeLessThan(50);
  });

  test('to a finding that is not in the report shows an alert', async () => {
    const page = await openHtmlPage(reportHtml, { hash: '#0badc0de' });
    expect(await page.getByRole('alert').textContent()).toContain('“0badc0de”, but this page has no such finding');
    await page.locator('.problems a').first().click();
    await expect.poll(() => page.getByRole('alert').count()).toBe(0);
  });
});

describe('the overview', () => {
  test('shows the rates, each apiserver and the busiest actors, and links to findings', async () => {
    const page = await openHtmlPage(reportHtml);
    const overview = page.locator('#overview');
    const text = await overview.textContent();
    for (const part of ['Failed requests', 'master-0', 'master-1', 'namespace-controller', 'bucketed'])
      expect(text).toContain(part);
    expect(await overview.locator('.plot .glyph').count()).toBe(findings.length);
    await overview.locator('.plot .glyph').first().click();
    await overview.getByRole('link').click();
    await expect
      .poll(() => page.locator('.card:target .description').textContent())
      .toBe(await overview.getByRole('link').textContent());
  });
});

describe('the findings', () => {
  test('are filtered by severity, rule, namespace and text', async () => {
    const page = await openHtmlPage(reportHtml);
    const listVisibleIds = () => page.locator('.card:visible').evaluateAll((cards) => cards.map(({ id }) => id).sort());
    const filterFindingIds = (predicate) =>
      findings
        .filter(predicate)
        .map(({ id }) => id)
        .sort();
    expect(await listVisibleIds()).toEqual(filterFindingIds(() => true));
    await page.getByLabel('Severity').selectOption('error');
    expect(await listVisibleIds()).toEqual(filterFindingIds(({ severity }) => severity === 'error'));
    await page.getByLabel('Severity').selectOption('');
    await page.getByLabel('Rule', { exact: true }).selectOption('delete-recreate-race');
    expect(await listVisibleIds()).toEqual(filterFindingIds(({ rule }) => rule === 'delete-recreate-race'));
    await page.getByLabel('Namespace', { exact: true }).selectOption('quota-platform');
    expect(await listVisibleIds()).toEqual([findFindingByObjectName('dns-webhook-service').id]);
    await page.getByLabel('Search findings').fill('PORTAL-lock rival');
    expect(await listVisibleIds()).toEqual([]);
    await page.getByRole('button', { name: 'Clear the filters' }).click();
    await page.getByLabel('Search findings').fill('PORTAL-lock rival');
    expect(await listVisibleIds()).toEqual([findFindingByObjectName('portal-lock').id]);
    await page.getByLabel('Search findings').fill('proven');
    expect(await listVisibleIds()).toEqual(
      expect.arrayContaining(filterFindingIds(({ confidence }) => confidence === 'proven')),
    );
  });

  test("are copied as Markdown with the card's full content and the finding ID", async () => {
    const { page, card, finding } = await openFinding('cache-api');
    await card.getByRole('button', { name: 'Copy as Markdown' }).click();
    await card.getByRole('button', { name: 'Copied' }).waitFor();
    await page.evaluate(() => document.body.append(document.createElement('textarea')));
    await page.locator('textarea').press('Control+v');
    const copied = await page.locator('textarea').inputValue();
    expect(finding.evidence.length).toBeGreaterThan(5);
    for (const part of [finding.id, ...finding.evidence.map(({ line }) => `:${line}`)]) expect(copied).toContain(part);
    expect(copied).not.toContain('JSON report');
  });

  test('render their charts lazily, only near the viewport', async () => {
    const page = await openHtmlPage(await renderRacesPage(300));
    expect(await page.locator('.card').count()).toBe(300);
    expect(await page.locator('.plot').count()).toBeLessThan(6);
    await page.locator('.card > summary').last().click();
    await expect.poll(() => page.locator('.card').last().textContent()).toContain('2.0 ms gap');
  });
});

describe('a chart', () => {
  test('initially shows a race as two wide bars with the gap between them', async () => {
    const { plot } = await openFinding('search-api');
    const [deletion, gap, create] = await Promise.all(
      ['.bar.write', '.measured', '.bar.rejected'].map((part) => plot.locator(part).boundingBox()),
    );
    expect(await plot.locator('.measure-label').textContent()).toBe('2.0 ms gap');
    expect(Math.min(deletion.width, gap.width, create.width)).toBeGreaterThan(30);
    expect(Math.abs(deletion.x + deletion.width - gap.x)).toBeLessThan(3);
    expect(Math.abs(gap.x + gap.width - create.x)).toBeLessThan(3);
    const label = await plot.locator('.measure-label').boundingBox();
    expect(Math.abs(label.x + label.width / 2 - (gap.x + gap.width / 2))).toBeLessThan(3);
  });

  test('zooms by button, key and Ctrl+wheel, down to microseconds', async () => {
    const { page, card, plot, scale } = await openFinding('search-api');
    expect(await scale()).toBe('27 ms');
    await card.getByRole('button', { name: 'Zoom in' }).click();
    expect(await scale()).toBe('11 ms');
    for (let presses = 0; presses < 10; presses++) await plot.press('+');
    expect(await scale()).toBe('50 µs');
    const ticks = await plot.locator('.tick.middle').allTextContents();
    expect(new Set(ticks).size).toBeGreaterThan(2);
    for (const tick of ticks) expect(tick).toMatch(/^04:10:08\.82[45]\d\d0$/);
    await card.getByRole('button', { name: 'Everything' }).click();
    expect(await scale()).toBe('6 min');
    await plot.press('0');
    await plot.hover();
    await page.keyboard.down('Control');
    await page.mouse.wheel(0, 100);
    await expect.poll(scale).toBe('53 ms');
  });

  test('zooms to a mark on a double click', async () => {
    const { card, plot, scale } = await openFinding('search-api');
    await card.getByRole('button', { name: 'Everything' }).click();
    const { x, y } = await plot.locator('.bar.rejected').first().boundingBox();
    await plot.page().mouse.dblclick(x + 1, y + 5);
    await expect.poll(scale).toMatch(/ ms$/);
    expect(await plot.locator('.selection').count()).toBe(1);
  });

  test("prevents the browser's Ctrl+wheel zoom when fully zoomed out", async () => {
    const { page, card, plot } = await openFinding('search-api');
    await card.getByRole('button', { name: 'Everything' }).click();
    await page.evaluate(() => addEventListener('wheel', (event) => (window.wheel = event), { capture: true }));
    await plot.hover();
    await page.keyboard.down('Control');
    await page.mouse.wheel(0, 100);
    await expect.poll(() => page.evaluate(() => window.wheel?.defaultPrevented)).toBe(true);
  });

  test('shows the field changes and the period of a write in a write-fight', async () => {
    const alternatingWrites = createSeries(24, 2, (time, turn) => {
      const body = { spec: { replicas: turn % 2 ? 5 : 3 } };
      const actor = createWorkload(turn % 2 ? 'scaler' : 'installer');
      return createAuditEvent(time, actor, 'update', 'deployments.apps shop/web', {
        requestObject: body,
        responseObject: body,
      });
    });
    const page = await openHtmlPage(await renderHtmlOutput(writeGather({ [getAuditPath()]: alternatingWrites })));
    const card = page.locator('.card').first();
    await card.scrollIntoViewIfNeeded();
    await card.locator('.bar.write').nth(3).click();
    expect(await card.locator('.inspector').textContent()).toMatch(/spec\.replicas: 5 → 3.*Since the previous4\.0 s/);
    expect(await card.locator('.measure-label').textContent()).toBe('every 4.0 s');
  });

  test('pans by dragging, and lets the plain wheel scroll the page', async () => {
    const { page, plot, scale } = await openFinding('search-api');
    const getBarX = async () => (await plot.locator('.bar.rejected').boundingBox()).x;
    const [before, { x, y }] = [await getBarX(), await plot.boundingBox()];
    await page.mouse.move(x + 500, y + 50);
    await page.mouse.down();
    await page.mouse.move(x + 400, y + 50);
    await page.mouse.up();
    expect(before - (await getBarX())).toBeCloseTo(100, 0);
    await page.mouse.wheel(0, 200);
    await expect.poll(async () => (await plot.boundingBox()).y).toBeLessThan(y - 100);
    expect(await scale()).toBe('27 ms');
  });

  test("shows a mark's evidence on a click, by keyboard, and from the list", async () => {
    const { card, plot, inspector, finding } = await openFinding('search-api');
    const expectInspectorShows = async ({ file, line, auditID, text }) => {
      for (const part of [`${file}:${line}`, auditID ?? '', text])
        expect(await inspector.textContent()).toContain(part);
    };
    const [deletion, create] = finding.evidence;
    await plot.locator('.bar.rejected').click();
    await expectInspectorShows(create);
    await plot.press('ArrowLeft');
    await expectInspectorShows(deletion);
    await plot.press('ArrowUp');
    expect(await inspector.textContent()).toContain('it exists');
    await card.getByText('Evidence and facts').click();
    await card.locator('.time').last().click();
    await expectInspectorShows(finding.evidence.at(-1));
    expect(await plot.locator('.selection').count()).toBe(1);
  });
});

describe('the page', () => {
  test('fits a phone-width viewport and follows the theme', async () => {
    const { page, card } = await openFinding('search-api', {
      viewport: { width: 380, height: 800 },
      colorScheme: 'dark',
    });
    await card.getByText('Evidence and facts').click();
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(380);
    // Firefox's driver cannot set the system's theme.
    if (isFirefox) await page.getByRole('button', { name: 'Dark theme' }).click();
    const getBackgroundRed = () =>
      page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)[0]));
    expect(await getBackgroundRed()).toBeLessThan(50);
    await page.getByRole('button', { name: 'Light theme' }).click();
    expect(await getBackgroundRed()).toBeGreaterThan(200);
  });

  test('renders the chart of every open finding for printing', async () => {
    const page = await openHtmlPage(reportHtml);
    await page.pdf();
    expect(await page.locator('.card .chart > .plot').count()).toBe(await page.locator('.card[open]').count());
  });

  test('prints a tall chart in page-sized segments with untruncated names', async () => {
    const name = 'a-controller-manager-with-a-long-name-lock';
    const page = await openHtmlPage(await renderHtmlOutput(writeGather(createLostLeaseFiles(36, name))));
    await page.evaluate(() => dispatchEvent(new Event('beforeprint')));
    const segments = page.locator('.card .print-only .plot');
    const heights = await segments.evaluateAll((plots) => plots.map((plot) => plot.viewBox.baseVal.height));
    expect(Math.max(...heights)).toBeLessThan(400);
    const titles = await segments
      .locator('.title')
      .evaluateAll((texts) => texts.map((text) => text.firstChild.textContent));
    expect(titles).toEqual(createSeries(36, 1, (index) => `${name}${index}`));
  });

  // Firefox's driver cannot block scripts.
  test.skipIf(isFirefox)('lists the findings where scripts are blocked', async () => {
    const page = await openHtmlPage(reportHtml, { javaScriptEnabled: false });
    expect(await page.locator('.fallback').textContent()).toContain(findings[0].summary);
  });

  test.each([[[]], [['timeline', 'svc/web*']]])('shows markup from the input as text: %j', async (command) => {
    const page = await openHtmlPage(await renderHtmlOutput(...command, writeGather(createRaceWithText(MARKUP))));
    await page.locator('.plot .bar.rejected').click();
    expect(await page.locator('.inspector:not(.empty)').textContent()).toContain(MARKUP);
    expect(await page.locator('img').count()).toBe(0);
    expect(await page.evaluate(() => window.hacked)).toBeUndefined();
  });

  test('lists every object of a timeline, deleted objects first, with the deleting user', async () => {
    const pods = createSeries(74, 1, (time, index) => [
      createAuditEvent(time, createWorkload('spawner'), 'create', `pods shop/web-${index}`),
      ...(index >= 65 ? [createAuditEvent(time + 100, { user: 'jdoe' }, 'delete', `pods shop/web-${index}`)] : []),
    ]);
    const page = await openHtmlPage(
      await renderHtmlOutput('timeline', 'pods/*', writeGather({ [getAuditPath()]: pods })),
    );
    expect(await page.locator('.index a:not(.top)').count()).toBe(74);
    expect(await page.locator('.card > summary').first().textContent()).toMatch(/shop\/web-65.*deletedby jdoe/);
    await page.getByLabel('State').selectOption('deleted');
    expect(await page.locator('.card:visible').count()).toBe(9);
    await page.getByLabel('State').selectOption('');
    await page.getByLabel('Search objects').fill('web-64');
    await page.locator('.index a:visible').last().click();
    await expect.poll(() => page.locator('.card:target .lines').textContent()).toContain('create 201');
  });

  test('shows a timeline with a zoom preset for its race', async () => {
    const page = await openHtmlPage(await renderHtmlOutput('timeline', 'svc/search-api', RECORDING));
    expect(await page.locator('h1').textContent()).toBe('service/search-api in warehouse-platform');
    await page.getByRole('button', { name: 'The race' }).click();
    expect(await page.locator('.scale').textContent()).toBe('27 ms');
    await page.locator('tr', { hasText: 'create 409' }).getByRole('button').click();
    expect(await page.locator('.inspector').textContent()).toContain(
      findFindingByObjectName('search-api').evidence[1].auditID,
    );
  });
});
