import { expect, test } from 'vitest';
import { analyze } from '../../src/index.ts';
import { resolvePackagePath } from '../../src/util/package.ts';

const rules = [
  'delete-recreate-race',
  'recreate-by-rival',
  'hotloop',
  'write-fight',
  'overwritten-edit',
  'object-churn',
];

async function summarizeFindings(recording) {
  const { findings } = await analyze([resolvePackagePath(`fixtures/${recording}.tar.gz`)], { jobs: 1, rules });
  return findings
    .map(({ rule, severity, objects, count, facts }) =>
      [rule, severity, objects[0].name, `x${count}`, facts.shape, facts.fields?.join()].filter(Boolean).join(' '),
    )
    .sort();
}

test.each([
  ['healthy', []],
  ['busy-healthy', []],
  [
    'incidents-new',
    [
      'delete-recreate-race error search-api x1',
      'delete-recreate-race warning dns-webhook-service x3',
      'hotloop warning cache-allow-monitoring x153 no-op',
      'hotloop warning cache-api x60 no-op',
      'hotloop warning mailer-ingress x104 fast',
      'hotloop warning storage-shared x145 fast',
      'object-churn warning ingest-settings x22',
      'recreate-by-rival error portal-lock x15',
      'write-fight warning ledger-ca-bundle x44',
    ],
  ],
  [
    'incidents-old',
    [
      'delete-recreate-race error fleet-webhook-service x1',
      'delete-recreate-race warning checkout-api x3',
      'hotloop warning broker-primary x146 no-op',
      'hotloop warning inventory-dashboards x103 fast',
      'hotloop warning journal-primary x187 fast',
      'hotloop warning pipeline-grpc x36 no-op',
      'object-churn warning ledgerline-env x26',
      'recreate-by-rival error reports-lock x15',
      'write-fight warning logging-env x62',
    ],
  ],
  [
    'incidents-bodies',
    [
      'delete-recreate-race error forecast-internal x1',
      'delete-recreate-race warning indexer-api x2',
      'hotloop warning insights-main x192 fast status.conditions[0].lastHeartbeatTime',
      'hotloop warning profiler-ca-bundle x123 no-op',
      'hotloop warning scanner-dashboards x181 no-op',
      'hotloop warning signer-internal x36 no-op',
      'object-churn warning gateway-settings x17',
      'recreate-by-rival error geo-lock x17',
      'write-fight warning workflow-main x62 spec.logLevel',
    ],
  ],
])('finds the staged incidents of %s, and no false positives', async (recording, expected) => {
  expect(await summarizeFindings(recording)).toEqual(expected);
});

test('finds the loops, fights and overwritten edits among real controllers', async () => {
  const findings = await summarizeFindings('second-shared');
  expect(findings.filter((finding) => /^(?:hotloop|write-fight|overwritten-edit) /.test(finding))).toEqual([
    'hotloop warning journal-server x96 no-op',
    'hotloop warning signer-default x130 fast',
    'overwritten-edit info dns-dashboards x1',
    'overwritten-edit info fleet-worker x1',
    'overwritten-edit info kube-root-ca.crt x1',
    'overwritten-edit info routing-primary x1',
    'write-fight warning pricing-web x41 spec.replicas',
    'write-fight warning transcode-settings x57',
  ]);
});
