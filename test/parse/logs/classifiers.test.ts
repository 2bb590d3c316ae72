import { describe, expect, test } from 'vitest';
import { formatBareKlogLine, readLogs } from '../../support/read-logs.ts';

/** Returns the classification of the last entry. */
const classifyLast = (...lines) => readLogs(lines, { logs: 'all' }).entries.at(-1).classification;
const formatZapEntry = (msg, fields = {}, level = 'info') =>
  JSON.stringify({ level, ts: 1741080600.5, msg, ...fields });
const createMention = (type, group, namespace, name) => ({ type, group, namespace, name });
const CONFLICT = 'Operation cannot be fulfilled on jobs.batch "web": the object has been modified';

describe('elections', () => {
  const lock = createMention('', null, 'shop', 'lock');
  const ATTEMPT = formatBareKlogLine('attempting to acquire leader lease shop/lock...');

  test.each([
    ['attempting to acquire leader lease  shop/lock...', 'attempting', null],
    ['"Attempting to acquire leader lease..." lock="shop/lock"', 'attempting', null],
    ['successfully acquired lease shop/lock', 'acquired', null],
    ['failed to renew lease shop/lock: context canceled', 'renewal-failed', 'context canceled'],
    ['"Failed to renew lease" lock="shop/lock" err="context canceled"', 'renewal-failed', 'context canceled'],
    ['error retrieving resource lock shop/lock: EOF', 'lock-error', 'EOF'],
    ['"Failed to update lease" err="EOF" lock="shop/lock"', 'lock-error', 'EOF'],
    ['failed to acquire lease shop/lock', 'held-by-other', null],
  ])('%s', (message, step, error) => {
    expect(classifyLast(formatBareKlogLine(message))).toEqual({ kind: 'election', step, lock, holder: null, error });
  });

  test.each([
    ['Failed to update lock optimitically: EOF, falling back to slow path', { step: 'renewal-error' }],
    ['error initially creating leader election record: EOF', { step: 'lock-error' }],
    ['lock is held by web-1_a and has not yet expired', { step: 'held-by-other', holder: 'web-1_a' }],
    ['"Lease is held by and has not yet expired" holder="web-1_a"', { step: 'held-by-other', holder: 'web-1_a' }],
    ['leader election lost', { step: 'stopped' }],
    ['"leaderelection lost/stopped"', { step: 'stopped' }],
    ['"problem running manager" err="leader election lost"', { step: 'stopped' }],
    ['Stopped leading; shutting down.', { step: 'stopped' }],
  ])('%s refers to the most recently attempted lock', (message, expected) => {
    expect(classifyLast(ATTEMPT, formatBareKlogLine(message))).toMatchObject({ lock, ...expected });
  });

  test('a URL determines the lock and its type, which later lines inherit', () => {
    const error = formatBareKlogLine(
      'Failed to update lock: Put "https://api/api/v1/namespaces/shop/configmaps/lock?timeout=5s": EOF',
    );
    const typedLock = createMention('configmaps', '', 'shop', 'lock');
    expect(classifyLast(error).lock).toEqual(typedLock);
    expect(classifyLast(ATTEMPT, error, formatBareKlogLine('failed to renew lease shop/lock: EOF')).lock).toEqual(
      typedLock,
    );
  });

  test.each([
    '"Failed to update lease" err="EOF"',
    'failed to renew lease: permission denied',
    'the scheduler said: failed to renew lease shop/lock: EOF',
    'The leader election gives 4 retries and allows for 30s of clock skew.',
  ])('does not classify %s', (message) => expect(classifyLast(ATTEMPT, formatBareKlogLine(message, 'E'))).toBeNull());
});

test.each([
  ['Trying to become the leader.', {}, 'trying'],
  ['Found existing lock', { LockOwner: 'web-1' }, 'found-lock'],
  ['Not the leader. Waiting.', {}, 'waiting'],
  ['Leader pod has been deleted, waiting for garbage collection to remove the lock.', {}, 'waiting'],
  ['Continuing as the leader.', {}, 'acquired'],
  ['Leader lock configmap must have exactly one owner reference.', {}, 'lock-unowned'],
  ['Deleting the stale lock ConfigMap', {}, 'lock-deleted'],
  ['Removing configmap shop/web-lock', {}, 'lock-deleted'],
  ['Failed deleting the lock ConfigMap', {}, null],
  ['Deleting evicted leader.', {}, null],
])('leader for life: %s', (message, fields, step) => {
  expect(classifyLast(formatZapEntry(message, fields))).toEqual(
    step && { kind: 'leader-for-life', step, owner: fields.LockOwner ?? null },
  );
});

test.each([
  ['Received SIGTERM or SIGINT signal, shutting down controller.', true],
  ['Restart triggered because of file tls.crt was created', true],
  ['Shutting down due to terminated', true],
  ['Stepping down as leader', true],
  ['"Requested to terminate, exiting"', true],
  ['Stopping and waiting for caches', true],
  ['Wait completed, proceeding to shutdown the manager', true],
  ['"Shutdown signal received, waiting for all workers to finish" controller="web"', true],
  ['Shutting down worker of the node controller', false],
  ['Received signal hangup, reloading', false],
])('shutdown: %s', (message, isMarker) => {
  expect(classifyLast(formatBareKlogLine(message))).toEqual(isMarker ? { kind: 'shutdown' } : null);
});

describe('throttling', () => {
  const URL = 'https://api:6443/apis/apps/v1/namespaces/shop/deployments/web/status?timeout=5s';
  const SERVER = 'retries: 1, retry-after: 1s - retry-reason: due to server-side throttling, FlowSchema UID: "a"';

  test.each([
    [`Throttling request took 1.5s, request: PUT:${URL}`, 'client'],
    [`Waited for 1.5s due to client-side throttling, not priority and fairness, request: PUT:${URL}`, 'client'],
    [`Waited for 1.5s, ${SERVER} - request: PUT:${URL}`, 'server'],
    [`"Waited before sending request" delay="1.5s" reason="client-side throttling" verb="PUT" URL="${URL}"`, 'client'],
  ])('%s', (message, side) => {
    expect(classifyLast(formatBareKlogLine(message))).toMatchObject({
      kind: 'throttled',
      side,
      delay: 1_500_000,
      method: 'PUT',
      object: createMention('deployments', 'apps', 'shop', 'web'),
      subresource: 'status',
    });
  });

  test('counts a wait that is logged twice only once', () => {
    const line = formatBareKlogLine(`Throttling request took 1.073170151s, request: GET:${URL}`);
    expect(readLogs([line, line], { logs: 'notable' }).entries).toHaveLength(1);
  });
});

describe('Event recorders', () => {
  const reference = { kind: 'Job', namespace: 'shop', name: 'web', apiVersion: 'batch/v1' };
  const FIELDS = 'object="shop/web" kind="Job" apiVersion="batch/v1" type="Warning" reason="Failed"';
  const text = 'leader election lost';

  test.each([
    formatBareKlogLine(
      `Event(v1.ObjectReference{Kind:"Job", Namespace:"shop", Name:"web", UID:"1", APIVersion:"batch/v1", ResourceVersion:"2", FieldPath:""}): type: 'Warning' reason: 'Failed' ${text}`,
    ),
    formatBareKlogLine(`"Event occurred" ${FIELDS} message="${text}"`),
    formatBareKlogLine(`"Event occurred" ${FIELDS} action="Sync" note="${text}"`),
    formatBareKlogLine(
      `"msg"="${text}" "logger"="events" "object"=${JSON.stringify(reference)} "reason"="Failed" "type"="Warning"`,
    ),
    formatZapEntry('Warning', { logger: 'manager.events', object: reference, reason: 'Failed', message: text }),
    formatZapEntry(text, { logger: 'events', type: 'Warning', object: reference, reason: 'Failed' }),
  ])('%s', (line) => {
    const event = {
      object: createMention('Job', 'batch', 'shop', 'web'),
      eventType: 'Warning',
      reason: 'Failed',
      message: text,
    };
    expect(readLogs([line]).entries).toMatchObject([
      { classification: { event }, message: expect.stringContaining(text) },
    ]);
  });
});

describe('the cluster version operator', () => {
  const TASK = 'job "shop/web" (4 of 9)';

  test('a failed apply takes its namespace from the task', () => {
    const invalid = 'Job.batch "web" is invalid: spec.selector: Invalid value: "null": field is immutable';
    expect(classifyLast(formatBareKlogLine(`error running apply for ${TASK}: ${invalid}`, 'E'))).toMatchObject({
      error: { reason: 'Invalid', immutable: true },
      object: createMention('Job', 'batch', 'shop', 'web'),
      echo: false,
    });
  });

  test.each([
    [`error running apply for ${TASK}: timed out waiting for the condition`, false],
    [`Result of work: [Could not update ${TASK}]`, true],
    [`Update error 4 of 9: UpdatePayloadFailed Could not update ${TASK} (*errors.errorString: EOF)`, true],
    [`unable to synchronize image (waiting 1m): Could not update ${TASK}`, true],
  ])('%s', (message, echo) => {
    const expected = { error: { reason: 'Other' }, object: createMention('job', null, 'shop', 'web'), echo };
    expect(classifyLast(formatBareKlogLine(message))).toMatchObject(expected);
  });

  test.each([
    ['Updating CRD a.example.com with empty diff: possible hotloop', 'update', 'CustomResourceDefinition', ''],
    ['Service shop/web not found, creating', 'create', 'Service', 'shop'],
    ['Delete requested for service "shop/web".', 'delete', 'service', 'shop'],
  ])('%s', (message, verb, type, namespace) => {
    expect(classifyLast(formatBareKlogLine(message))).toMatchObject({
      kind: 'write',
      verb,
      object: { type, namespace },
      fields: [],
    });
  });

  test.each([
    [
      'a struct',
      '  &v1.Service{\n  \tObjectMeta: v1.ObjectMeta{\n+ \t\tLabels: map[string]string{\n+ \t\t\t"a": "b",\n+ \t\t},\n  \t},\n  \tSpec: v1.ServiceSpec{\n  \t\tPorts: []v1.ServicePort{\n  \t\t\t{\n- \t\t\t\tName: "a",\n+ \t\t\t\tName: "b",\n  \t\t\t},\n  \t\t},\n  \t},\n  }',
    ],
    [
      'a map, with no-break spaces',
      '~~&unstructured.Unstructured{\n~~\tObject: map[string]any{\n~~\t\t"metadata": map[string]any{\n+~\t\t\t"labels": nil,\n~~\t\t},\n~~\t\t"spec": map[string]any{\n~~\t\t\t"ports": []any{\n~~\t\t\t\tmap[string]any{\n-~\t\t\t\t\t"name": string("a"),'.replaceAll(
        '~',
        '\u00a0',
      ),
    ],
    [
      'ObjectReflectDiff',
      '\n\nobject.ObjectMeta.Labels:\n  a: nil\n  b: {}\nobject.Spec.Ports[0].Name:\n  a: "a"\n  b: "b"',
    ],
  ])('parses the changed fields from a diff of %s', (_name, diff) => {
    const lines = formatBareKlogLine(`Updating Service shop/web due to diff: ${diff}`).split('\n');
    expect(classifyLast(...lines).fields).toEqual(['metadata.labels', 'spec.ports.name']);
  });
});

describe('API failures', () => {
  test.each([
    [formatZapEntry('Reconciler error', { error: CONFLICT, namespace: 'shop', name: 'web' }), 'shop', true],
    [formatZapEntry('Reconciler error', { error: CONFLICT, request: 'shop/web' }), 'shop', true],
    [formatZapEntry('Reconciler error', { error: CONFLICT, Job: { namespace: 'shop', name: 'web' } }), 'shop', true],
    [
      formatZapEntry('Reconciler error', { error: CONFLICT, controller: 'web', namespace: 'shop', name: 'other' }),
      null,
      true,
    ],
    [
      formatZapEntry('Failed to update', { error: CONFLICT, 'Request.Namespace': 'shop', 'Request.Name': 'web' }),
      'shop',
      false,
    ],
    [
      formatBareKlogLine(`"Unhandled Error" err=${JSON.stringify(`Sync reconciliation failed: ${CONFLICT}`)}`),
      null,
      true,
    ],
    [formatBareKlogLine(`"Sync" controller failed to sync "shop/web", err: ${CONFLICT}`), 'shop', true],
    [formatBareKlogLine(`sync {"update" "shop/web"} failed: ${CONFLICT}`), 'shop', false],
    [formatBareKlogLine(`Updating status of job/web failed: ${CONFLICT}`), null, false],
    [`2025/03/04 09:30:00 Failure executing: PUT. Message: ${CONFLICT}`, null, false],
  ])('%s', (line, namespace, endedReconcile) => {
    expect(classifyLast(line)).toEqual({
      kind: 'api-failure',
      error: { reason: 'Conflict' },
      object: createMention('jobs', 'batch', namespace, 'web'),
      endedReconcile,
      echo: false,
    });
  });

  test.each([
    `clusteroperator/web diff {"status":{"conditions":[{"message":${JSON.stringify(CONFLICT)}}]}}`,
    `Status for clusteroperator/web changed: Degraded message changed from "" to ${JSON.stringify(CONFLICT)}`,
    'Readiness probe status=failure output="forbidden: User \\"system:anonymous\\" cannot get path \\"/readyz\\""',
    `Operator status changed:   &v1.OperatorStatus{\n+ \tText: ${JSON.stringify(CONFLICT)}`,
    `Unable to write event: '&v1.Event{Message:${JSON.stringify(CONFLICT)}}': 'EOF'(may retry after sleeping)`,
  ])('marks a quoted error as an echo: %s', (message) => {
    expect(classifyLast(...formatBareKlogLine(message).split('\n'))).toMatchObject({ kind: 'api-failure', echo: true });
  });

  test("a rejected Event write is the process's own failure, regardless of the Event's message", () => {
    const denial = 'events is forbidden: User "u" cannot create resource "events" in API group "" in the namespace "a"';
    const message = `Server rejected event '&v1.Event{Message:${JSON.stringify(CONFLICT)}}': '${denial}' (will not retry!)`;
    expect(classifyLast(formatBareKlogLine(message, 'E'))).toMatchObject({
      error: { reason: 'Forbidden' },
      echo: false,
    });
  });

  test("the apiserver's second line about a webhook that failed open is an echo", () => {
    const line = formatBareKlogLine('failed calling webhook "w.example.com": EOF', 'E', undefined, 'dispatcher.go');
    expect(classifyLast(line)).toMatchObject({ error: { failsOpen: true }, echo: true });
  });

  test('classifies a long message before truncating it', () => {
    expect(classifyLast(formatBareKlogLine(`${'x'.repeat(9000)}: ${CONFLICT}`)).error).toEqual({ reason: 'Conflict' });
  });
});

test.each([
  [formatBareKlogLine(`cannot start: ${CONFLICT}`, 'F'), 'crash'],
  ['time="2025-03-04T09:30:00Z" level=fatal msg=boom', 'crash'],
  [formatBareKlogLine('Failed to run manager: leader election lost', 'F'), 'election'],
  [formatBareKlogLine('Observed a panic: boom', 'E'), 'observed-panic'],
  [
    formatZapEntry('Reconciler error', { error: 'panic: boom [recovered]', stacktrace: 'main.main' }, 'error'),
    'observed-panic',
  ],
  ['2025-03-04 09:30:00.000 FATAL: role "a" does not exist', undefined],
])('crashes: %s', (line, kind) => expect(classifyLast(line)?.kind).toBe(kind));
