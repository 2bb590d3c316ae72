import { expect, test } from 'vitest';
import {
  analyzeObjects,
  createAlertsFile,
  createCrashLoopStatus,
  createPod,
  createRunningStatus,
} from '../support/objects.ts';

const healthyPod = createPod('shop/cart', createRunningStatus());

test('reports one finding per critical alert, however many series fire', async () => {
  const createBurnAlert = (namespace) => ['BudgetBurn', 'critical', { namespace }];
  expect(
    await analyzeObjects([healthyPod], createAlertsFile(createBurnAlert('shop'), createBurnAlert('bank'))),
  ).toMatchObject([
    { rule: 'alert-firing', severity: 'warning', count: 2, facts: { alert: 'BudgetBurn', seconds: 1200 } },
  ]);
});

test('merges the alert into a finding about its subject', async () => {
  const crashingPod = createPod('shop/web', createCrashLoopStatus());
  const labels = { namespace: 'shop', pod: crashingPod.metadata.name };
  expect(
    await analyzeObjects([crashingPod], createAlertsFile(['KubePodCrashLooping', 'critical', labels])),
  ).toMatchObject([
    { rule: 'container-crash', notes: expect.arrayContaining(['KubePodCrashLooping is firing for it']) },
  ]);
});

test("does not treat the scraped pod as the alert's subject", async () => {
  const crashingPod = createPod('shop/exporter', createCrashLoopStatus());
  const findings = await analyzeObjects(
    [crashingPod],
    createAlertsFile(['QueueFull', 'critical', { namespace: 'shop', pod: crashingPod.metadata.name }]),
  );
  expect(findings.map(({ rule }) => rule)).toEqual(['container-crash', 'alert-firing']);
});

test('reports nothing for non-critical, pending and always-firing alerts', async () => {
  const ignoredAlerts = createAlertsFile(
    ['Slow', 'warning', {}],
    ['BudgetBurn', 'critical', {}, 'pending'],
    ['Watchdog', 'critical', {}],
  );
  expect(await analyzeObjects([healthyPod], ignoredAlerts)).toEqual([]);
});
