import { describe, expect, test } from 'vitest';
import { repairPaste } from '../../src/parse/pastes/repair.ts';
import { runInquest } from '../support/cli.ts';
import { analyzeLines, writePasteFile } from '../support/paste.ts';
import { formatBareKlogLine } from '../support/read-logs.ts';

const IMMUTABLE = 'Service "web" is invalid: spec.clusterIP: Invalid value: "": field is immutable';
const DENIED = 'Error: admission webhook "gate.example.com" denied the request:';
const UNRESOLVED = 'constraints not satisfiable: no operators found in package kiln, subscription kiln exists';
const addJournalPrefix = (text) => `Mar 04 09:30:00 node-1 kubelet[812]: ${text}`;
const formatRecordedEvent = (kind, name, reason, message) =>
  formatBareKlogLine(
    `Event(v1.ObjectReference{Kind:"${kind}", Namespace:"", Name:"${name}", UID:"1", APIVersion:"v1", ResourceVersion:"1", FieldPath:""}): type: 'Warning' reason: '${reason}' ${message}`,
  );

test.each([
  ['throttling', formatBareKlogLine('Throttling request took 196.1ms, request: GET:https://10.0.0.1/api/v1/nodes')],
  ['throttling', 'Waited for 3.5s due to client-side throttling, not priority and fairness'],
  ['resource-unhealthy', formatRecordedEvent('PersistentVolume', 'data', 'VolumeFailedDelete', 'the disk is in use')],
  [
    'retry-loop',
    formatBareKlogLine('Error from server: error when creating "a.yaml": secrets "keys" already exists', 'F'),
  ],
  [
    'rejected-write',
    'FAILED! => {"changed": false, "error": 422, "msg": "Failed to patch object: ...", "status": 422}',
  ],
  ['rejected-write', "spec: Forbidden: updates to statefulset spec for fields other than 'replicas' are forbidden"],
  ['forbidden-loop', "k8s.Autorest.HttpOperationException: Operation returned an invalid status code 'Forbidden'"],
  ['stuck-deletion', 'shop   Terminating   12d'],
  ['container-crash', `msg="no config" level=fatal`],
  ['container-crash', `mars 04 09:30:00 node-1 kubelet[812]: ${formatBareKlogLine('no config', 'F')}`],
])('reports %s for: %s', async (rule, line) => {
  expect(await analyzeLines(line)).toMatchObject([{ rule }]);
});

test('does not describe a journal unit with a fatal line as a container', async () => {
  const [{ summary }] = await analyzeLines(addJournalPrefix(formatBareKlogLine('no cgroup driver', 'F')));
  expect(summary).toBe('kubelet on node-1 exited with a fatal error: no cgroup driver.');
});

describe('a state that is only quoted in a line', () => {
  test.each([
    [
      addJournalPrefix(
        formatBareKlogLine(
          'skipping pod synchronization - PLEG is not healthy: pleg was last seen active 4m1s ago; threshold is 3m0s',
        ),
      ),
      'node node-1 was NotReady',
    ],
    ['level=error msg=Cluster operator dns Degraded is True with NoPods: none', 'ClusterOperator dns was Degraded'],
    [
      formatRecordedEvent('Namespace', 'shop', 'ResolutionFailed', UNRESOLVED),
      'Subscription kiln could not be installed',
    ],
  ])('is reported in the past tense, with no date or age: %s', async (line, expectedSummary) => {
    expect(await analyzeLines(line)).toMatchObject([
      {
        summary: expect.stringContaining(expectedSummary),
        severity: 'warning',
        firstSeen: null,
        facts: { ongoing: false },
      },
    ]);
  });

  test("is not counted among the cluster's nodes and operators", async () => {
    const file = writePasteFile(
      formatBareKlogLine('Node became not ready: {Reason:KubeletNotReady Message:no runtime}'),
      'level=error msg=Cluster operator dns Degraded is True with NoPods: none',
    );
    expect((await runInquest([file])).stdout).not.toMatch(/1 node|1 operator/);
  });

  test('does not suggest a timeline for an unnamed object', async () => {
    const [{ next }] = await analyzeLines(
      formatBareKlogLine('Node became not ready: {Reason:KubeletNotReady Message:no runtime}'),
    );
    expect(next).not.toContain('unnamed');
  });
});

test('an Event row without a pod name does not suggest logs that are absent', async () => {
  const [{ next }] = await analyzeLines(
    'Warning  FailedMount  3m (x2 over 6m)  kubelet  Unable to attach or mount volumes: a',
  );
  expect(next).toMatch(/^inquest sources /);
});

test("parses a Subscription's conditions without its metadata", async () => {
  const findings = await analyzeLines(
    '- lastTransitionTime: "2025-03-04T09:30:00Z"',
    '  message: no such channel',
    '  status: "True"',
    '  type: ResolutionFailed',
  );
  expect(findings).toMatchObject([{ rule: 'operator-install-failed' }]);
});

describe('an error in a field of an object', () => {
  const application = [
    'apiVersion: argoproj.io/v1alpha1',
    'kind: Application',
    'metadata:',
    '  name: shop',
    'status:',
    '  operationState:',
    `    message: 'one or more objects failed to apply, reason: Service "web" is`,
    `      invalid: spec.clusterIP: Invalid value: "": field is immutable'`,
    '    phase: Failed',
  ];
  const expectedFindings = [
    { rule: 'rejected-write', count: 1, evidence: [{ text: expect.stringMatching(/field is immutable/) }] },
  ];

  test('is found in a YAML file and in prose', async () => {
    expect(await analyzeLines(...application)).toMatchObject(expectedFindings);
    expect(await analyzeLines('It says:', '```', ...application, '```')).toMatchObject(expectedFindings);
  });

  test('is not counted again if the error itself is present', async () => {
    expect(await analyzeLines(`Error: ${IMMUTABLE}`, '', ...application)).toMatchObject(expectedFindings);
  });
});

test.each([
  [['', 'resource Pod/shop/web was blocked due to the following policies', '', 'labels:', '  team: it has no team']],
  [['-'.repeat(79), 'Error: exit status 1', 'it has no team', '-'.repeat(79)]],
])('a denial includes the explanation below it: %j', async (explanation) => {
  const [{ notes }] = await analyzeLines(DENIED, ...explanation, '', 'Any idea?');
  expect(notes[0]).toMatch(/^admission response: \w.* it has no team$/);
});

describe('JSON whose escapes Markdown removed', () => {
  test('is read as a log entry', async () => {
    const line = `{"level":"error","ts":"2025-03-04T09:30:00Z","msg":"failed","error":"object is being deleted: pods "web" already exists"}`;
    expect(await analyzeLines(line)).toMatchObject([{ firstSeen: expect.stringContaining('2025-03-04') }]);
  });

  test('is read as an object', async () => {
    const metadata = { name: 'shop', annotations: { last: '{"a":"b"}' }, deletionTimestamp: '2025-03-04T09:30:00Z' };
    const json = JSON.stringify({ apiVersion: 'v1', kind: 'Namespace', metadata }, null, 2);
    expect(await analyzeLines(json.replaceAll('\\', ''))).toMatchObject([{ rule: 'stuck-deletion' }]);
  });
});

describe('a table of custom resources', () => {
  const getSummaries = async (...lines) => (await analyzeLines(...lines)).map(({ summary }) => summary);

  test('takes its kind from the command', async () => {
    const table = ['NAME   AGE   READY   STATUS', 'web    12d   False   no such chart', 'cart   12d   True    fine'];
    expect(await getSummaries('$ kubectl get hr', ...table)).toEqual(['HelmRelease web is not ready: no such chart.']);
    expect(await getSummaries(...table)).toEqual(['object web is not ready: no such chart.']);
  });

  test('parses Flux output, with tabs and empty cells', async () => {
    const rows = [
      'NAME              \tREVISION\tSUSPENDED\tREADY\tMESSAGE',
      'kustomization/apps\t        \tFalse    \tFalse\tno such path',
      'kustomization/old \t        \tTrue     \tFalse\tno such path',
    ];
    expect(await getSummaries(...rows)).toEqual(['Kustomization apps is not ready: no such path.']);
  });
});

test('joins a folded YAML value with a space, although the line looks wrapped mid-word', async () => {
  const findings = await analyzeLines(
    'The log:',
    '```',
    'insertId: a1',
    'logName: projects/shop/logs/stderr',
    `textPayload: ${formatBareKlogLine('no config for the kiln', 'F')} lease`,
    '  keeper',
    "timestamp: '2025-03-04T09:30:00Z'",
    '```',
  );
  expect(findings).toMatchObject([{ summary: expect.stringContaining('kiln lease keeper') }]);
});

test('repairPaste maps each repaired line to its input line', () => {
  const [first, second] = ['01', '02'].map((second) => `I0304 09:30:${second}.000000       1 main.go:12] started`);
  expect(repairPaste(`┌──┐\n│ ${first} ${second} │\nplain text`)).toEqual({
    text: `\n${first}\n${second}\nplain text`,
    lineNumbers: [1, 2, 2, 3],
  });
});
