import { expect, test } from 'vitest';
import { analyzePastedLines, createObjectFile, createTimestampFile } from '../support/elections.ts';
import {
  analyzeGather,
  createSeries,
  createWorkload,
  formatKlogLine,
  getLogPath,
  getRuleFindings,
  toIsoTime,
} from '../support/gather.ts';

const findExpiryFindings = (files) => getRuleFindings('certificate-expired', files);
const formatTimestamp = (time) => `${toIsoTime(time).slice(0, 19)}Z`;
const formatX509Error = (time, notAfter = 0, side = 'after') =>
  `x509: certificate has expired or is not yet valid: current time ${formatTimestamp(time)} is ${side} ${formatTimestamp(notAfter)}`;
const createErrorLog = (name, from, count, error = (time) => formatX509Error(time)) => ({
  [getLogPath(createWorkload(name))]: createSeries(
    count,
    60,
    (time) => formatKlogLine(time, 'W', `cannot reach the backend: ${error(time)}`),
    from,
  ),
});
const createSecretFile = (name, notAfter, metadata = {}) =>
  createObjectFile('v1', 'Secret', {
    namespace: 'shop',
    name,
    annotations: { 'auth.openshift.io/certificate-not-after': formatTimestamp(notAfter) },
    ...metadata,
  });
const createLogUntil = (endTime) => ({
  [getLogPath(createWorkload('clock'))]: createSeries(20, endTime / 19, (time) => formatKlogLine(time, 'I', 'tick')),
});

test('merges errors with the same expiry date into one finding, with the matching Secret', async () => {
  expect(
    await findExpiryFindings({
      ...createErrorLog('cart', 10, 10),
      ...createErrorLog('mail', 20, 10),
      ...createSecretFile('serving', 0),
    }),
  ).toMatchObject([
    { severity: 'error', count: 20, objects: [{ name: 'serving' }], facts: { notAfter: toIsoTime(0), ongoing: true } },
  ]);
});

test('reports two expiry dates as two certificates', async () => {
  expect(
    await findExpiryFindings({
      ...createErrorLog('cart', 10, 10),
      ...createErrorLog('mail', 20, 10, (time) => formatX509Error(time, -500)),
    }),
  ).toHaveLength(2);
});

test.each([
  'x509: certificate has expired or is not yet valid',
  'remote error: tls: expired certificate',
  '[SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed: certificate has expired (_ssl.c:1006)',
])('detects an error without a date: %s', async (error) => {
  expect(await findExpiryFindings(createErrorLog('cart', 10, 10, () => error))).toMatchObject([
    { severity: 'error', facts: { notAfter: null } },
  ]);
});

test('reports a single condition', async () => {
  const conditions = [
    { type: 'Synced', status: 'False', message: formatX509Error(500), lastTransitionTime: formatTimestamp(30) },
  ];
  const files = createObjectFile(
    'example.com/v1',
    'Mirror',
    { namespace: 'shop', name: 'main' },
    { status: { conditions } },
  );
  expect(await findExpiryFindings({ ...files, ...createTimestampFile(900) })).toMatchObject([{ severity: 'error' }]);
});

test("compares a Secret's expiry with the collection time, which certificates do not affect", async () => {
  const files = { ...createSecretFile('old', -7200), ...createSecretFile('new', 3e7), ...createLogUntil(600) };
  expect(await findExpiryFindings(files)).toMatchObject([
    { severity: 'error', objects: [{ name: 'old' }], lastSeen: toIsoTime(600) },
  ]);
});

test('reports errors that stopped as info', async () => {
  expect(await findExpiryFindings({ ...createErrorLog('cart', 10, 10), ...createLogUntil(7200) })).toMatchObject([
    { severity: 'info' },
  ]);
});

test('reports a single pasted line', async () => {
  expect(await analyzePastedLines(`Unable to connect to the server: ${formatX509Error(86400)}`)).toMatchObject([
    { facts: { notAfter: toIsoTime(0) } },
  ]);
});

test('ignores prose about errors', async () => {
  const prose = 'We thought the certificate has expired, since etcdserver: request timed out shows up now and then.';
  expect(await analyzePastedLines(formatKlogLine(0, 'I', 'started'), prose)).toEqual([]);
});

test('is the cause of a failure that quotes its date', async () => {
  const error = (time) =>
    `Internal error occurred: failed calling webhook "policy.example.com": ${formatX509Error(time)}`;
  const { findings } = await analyzeGather(createErrorLog('cart', 10, 20, error));
  const byRule = Object.fromEntries(findings.map((finding) => [finding.rule, finding]));
  expect(byRule['webhook-failure'].causedBy).toBe(byRule['certificate-expired'].id);
});

test.each([
  ['a certificate that was rotated within minutes', { ...createErrorLog('cart', 1, 4), ...createLogUntil(400) }],
  ['two errors', createErrorLog('cart', 1000, 2)],
  ['one that is not valid yet', createErrorLog('cart', 10, 10, (time) => formatX509Error(time, 9000, 'before'))],
  ['a token that has expired', createErrorLog('cart', 10, 10, () => 'service account token has expired')],
  ['a Secret that is about to be rotated', { ...createSecretFile('short', 500), ...createLogUntil(600) }],
  [
    "an old revision's copy",
    {
      ...createSecretFile('client-3', -7200, {
        ownerReferences: [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'revision-status-3' }],
      }),
      ...createLogUntil(600),
    },
  ],
])('reports nothing for %s', async (_, files) => {
  expect(await findExpiryFindings(files)).toEqual([]);
});
