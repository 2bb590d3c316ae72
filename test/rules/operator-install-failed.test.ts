import { expect, test } from 'vitest';
import {
  analyzeObjects,
  createCondition,
  createCrashLoopStatus,
  createEvent,
  createObject,
  createPod,
  formatMinutesAgo,
} from '../support/objects.ts';

const createOlmObject = (kind, name, rest) => createObject('operators.coreos.com/v1alpha1', kind, `shop/${name}`, rest);

/** `phases` lists the phases, oldest first, each with the minutes since it began. */
function createCsv(phases, overrides = {}, name = 'ledger.v2') {
  const conditions = phases.map(([phase, minutes, message]) => ({
    phase,
    message,
    lastTransitionTime: formatMinutesAgo(minutes),
  }));
  return createOlmObject('ClusterServiceVersion', name, {
    age: 60,
    status: { ...conditions.at(-1), conditions, ...overrides },
  });
}

const createSubscription = (name, status = {}) =>
  createOlmObject('Subscription', name, { status: { currentCSV: `${name}.v2`, ...status } });
const createPlan = (phase, conditions = [], age = 50) =>
  createOlmObject('InstallPlan', 'install-b7k2x', {
    age,
    spec: { clusterServiceVersionNames: ['ledger.v2'] },
    status: { phase, conditions },
  });
const createFailedPlan = (age?) =>
  createPlan(
    'Failed',
    [createCondition('Installed', 'False', 2, 'InstallComponentFailed', 'error creating role')],
    age,
  );

test('merges a Subscription, its failed plan and its pending ClusterServiceVersion into one error, regardless of age', async () => {
  expect(
    await analyzeObjects([createSubscription('ledger'), createFailedPlan(), createCsv([['Pending', 3]])]),
  ).toMatchObject([
    {
      severity: 'error',
      objects: [{ resource: 'clusterserviceversions' }, { resource: 'subscriptions' }, { resource: 'installplans' }],
      facts: { phase: 'Failed', reason: 'InstallComponentFailed' },
    },
  ]);
});

test('reports an install as info for ten minutes, then as an error linked to its pod', async () => {
  const createInstallingCsv = (minutes) =>
    createCsv([['Installing', minutes, 'waiting for deployment ledger-manager to become ready']]);
  expect(await analyzeObjects([createInstallingCsv(3)])).toMatchObject([{ severity: 'info' }]);
  expect(
    await analyzeObjects([createInstallingCsv(30), createPod('shop/ledger-manager', createCrashLoopStatus())]),
  ).toMatchObject([
    { rule: 'container-crash' },
    {
      severity: 'error',
      headline: 'ClusterServiceVersion ledger.v2 has been installing for 30 min',
      cause: 'container-crash',
    },
  ]);
  expect(
    (await analyzeObjects([createInstallingCsv(30), createPod('shop/web', createCrashLoopStatus())])).map(
      ({ cause }) => cause,
    ),
  ).toEqual([null, null]);
});

test('reports the reason of a plan that never finishes', async () => {
  const waitingPlan = createPlan('Installing', [
    createCondition('Installed', 'False', 1, 'InstallCheckFailed', 'no operator group found'),
  ]);
  expect(await analyzeObjects([createSubscription('ledger'), waitingPlan])).toMatchObject([
    {
      severity: 'error',
      summary: expect.stringContaining('has not finished (InstallCheckFailed): no operator group found'),
    },
  ]);
});

test('does not treat a retry after a failure as a new install', async () => {
  expect(
    await analyzeObjects([
      createCsv([
        ['Installing', 7],
        ['Failed', 2, 'install timeout'],
        ['Pending', 1],
      ]),
    ]),
  ).toMatchObject([{ severity: 'error', notes: ['its last attempt failed: install timeout'] }]);
});

test("merges one conflict on all of a namespace's Subscriptions into one finding", async () => {
  const conditions = [
    { type: 'ResolutionFailed', status: 'True', reason: 'ConstraintsNotSatisfiable', message: 'no operators found' },
  ];
  expect(
    await analyzeObjects([createSubscription('a', { conditions }), createSubscription('b', { conditions })]),
  ).toMatchObject([{ severity: 'error', count: 2 }]);
});

test('reports a plan that waits for approval as info', async () => {
  expect(await analyzeObjects([createSubscription('ledger'), createPlan('RequiresApproval')])).toMatchObject([
    { severity: 'info', facts: { phase: 'RequiresApproval' } },
  ]);
});

test.each([
  ['a copy', [createCsv([['Failed', 30]], { reason: 'Copied' })]],
  [
    'one that is being replaced',
    [
      createCsv([
        ['Succeeded', 50],
        ['Replacing', 30],
      ]),
    ],
  ],
  [
    'an old plan whose operator has since been installed',
    [createFailedPlan(500), createCsv([['Succeeded', 30]], {}, 'ledger.v3')],
  ],
])('reports nothing for %s', async (_, objects) => {
  expect(await analyzeObjects(objects)).toEqual([]);
});

test('detects a failure from Events alone, unless a success follows', async () => {
  const createSingleOccurrence = (minutesAgo) => ({ first: minutesAgo, last: minutesAgo, count: 1 });
  const failure = createEvent(
    createCsv([]),
    'InstallComponentFailed',
    'install strategy failed',
    createSingleOccurrence(20),
  );
  const success = createEvent(createCsv([]), 'InstallSucceeded', 'install strategy completed with no errors', {
    ...createSingleOccurrence(10),
    type: 'Normal',
  });
  expect(await analyzeObjects([failure])).toMatchObject([
    { severity: 'warning', headline: 'ClusterServiceVersion ledger.v2 failed to install' },
  ]);
  expect(await analyzeObjects([failure, success])).toEqual([]);
});
