import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { analyzeLines } from '../../support/paste.ts';

const ERRORS = {
  'rejected-write':
    'Deployment.apps "ledger-api" is invalid: spec.selector: Invalid value: v1.LabelSelector{MatchLabels:map[string]string{"app":"ledger"}}: field is immutable',
  'delete-recreate-race': 'object is being deleted: jobs.batch "nightly-export" already exists',
  'update-conflict':
    'Operation cannot be fulfilled on configmaps "ledger-state": the object has been modified; please apply your changes to the latest version and try again',
  'forbidden-loop':
    'secrets is forbidden: User "system:serviceaccount:books:ledger" cannot list resource "secrets" in API group "" in the namespace "books"',
  'webhook-failure':
    'Internal error occurred: failed calling webhook "check.ledger.example.com": failed to call webhook: Post "https://ledger.books.svc:443/check?timeout=10s": no endpoints available for service "ledger"',
  'admission-denial':
    'pods "ledger-0" is forbidden: exceeded quota: books, requested: pods=1, used: pods=10, limited: pods=10',
};

const quote = JSON.stringify;
const LOG_FORMATTERS = [
  (error) => `Error from server: ${error}`,
  (error) => `Error: UPGRADE FAILED: ${error}`,
  (error) => `fatal: [localhost]: FAILED! => {"changed": false, "msg": ${quote(error)}}`,
  (error) => `E0304 09:30:00.120000       1 sync.go:41] sync failed: ${error}`,
  (error) => `E0304 09:30:00.120000       1 sync.go:41] "Sync failed" err=${quote(error)}`,
  (error) => `{"level":"error","msg":"Sync failed","error":${quote(error)}}`,
  (error) => `time="2025-03-04T09:30:00Z" level=error msg=${quote(error)}`,
  (error) => `2025-03-04 09:30:00,120 [main] ERROR c.e.Ledger:41 - ${error}`,
  (error) => `[2025-03-04 09:30:00,120] kopf.objects [ERROR   ] ${error}`,
  (error) => `2025-03-04T09:30:00.120000Z ERROR ledger::sync: ${error}`,
  (error) => `9:30AM ERR sync.go:41 > Sync failed error=${quote(error)}`,
  (error) => `io.fabric8.kubernetes.client.KubernetesClientException: ${error}`,
];

const PREFIXES = [
  '',
  '2025-03-04T10:30:00+01:00\t',
  '2025-03-04 10:30:00.120\t',
  '3/4/2025 10:30:00 AM ',
  '2025-03-04T09:30:00.121Z [ledger] ',
  'Mar 04 09:30:00 node-1 k3s[812]: ',
];

const hardWrap = (line, width) => line.match(new RegExp(`.{1,${width}}`, 'g')).map((row) => row.trimEnd());
const wrapAtWords = (line, width) => line.match(new RegExp(`\\S.{0,${width - 1}}(?= |$)|\\S+`, 'g'));
const WRAPPERS = [(line) => [line], hardWrap, wrapAtWords];

const FRAMES = [
  (rows) => rows,
  (rows) => ['It fails like this:', '```', ...rows, '```', 'Any idea?'],
  (rows) => rows.map((row) => `> ${row}`),
  (rows) => ['╷', ...rows.map((row) => `│ ${row}`), '╵'],
  (rows, width) => [`┌${'─'.repeat(width)}┐`, ...rows.map((row) => `│ ${row.padEnd(width)} │`)],
];

const summarizeFindings = async (lines) =>
  (await analyzeLines(...lines)).map(
    ({ rule, objects, count, facts: { immutable, verb, webhook, cause, deniedBy } }) => ({
      rule,
      objects,
      count,
      facts: { immutable, verb, webhook, cause, deniedBy },
    }),
  );

test.each(Object.entries(ERRORS))(
  '%s yields the same finding with any border, prefix and line wrapping',
  async (rule, error) => {
    const expected = await summarizeFindings([`Error from server: ${error}`]);
    expect(expected).toMatchObject([{ rule }]);
    const paste = fc
      .tuple(
        ...[LOG_FORMATTERS, PREFIXES, WRAPPERS, FRAMES].map((choices) => fc.constantFrom(...choices)),
        fc.integer({ min: 72, max: 200 }),
      )
      .map(([format, prefix, wrap, frame, width]) => frame(wrap(prefix + format(error), width), width));
    const property = fc.property(paste, async (lines) => {
      expect(await summarizeFindings(lines)).toEqual(expected);
    });
    await fc.assert(property, { seed: 1, numRuns: 60 });
  },
);
