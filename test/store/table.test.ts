import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { IndexFile, writeIndexFile } from '../../src/store/index/index-file.ts';
import { StoredTable, serializeTable } from '../../src/store/index/table.ts';
import { ingestInputs } from '../../src/store/ingest.ts';
import { ANALYSIS_SELECTION } from '../../src/store/selection.ts';
import { BatchBuilder } from '../../src/store/table/batch.ts';
import { BatchMerger } from '../../src/store/table/merger.ts';
import { RequestRow } from '../../src/store/table/row.ts';
import { RequestTable } from '../../src/store/table/table.ts';
import {
  analyzeGather,
  createAuditEvent,
  createSeries,
  createWorkload,
  getAuditPath,
  toMicros,
  writeGather,
} from '../support/gather.ts';
import { toPlainRequest } from '../support/plain-request.ts';

const installer = createWorkload('installer');
const ingestRequests = async (files) => [
  ...(await ingestInputs([writeGather(files)], ANALYSIS_SELECTION, { jobs: 1 })).requests,
];

test('merges the requests of all apiservers by received time', async () => {
  const createGetEvent = (seconds: number) => createAuditEvent(seconds, installer, 'get', 'services shop/web');
  const requests = await ingestRequests({
    [getAuditPath('master-0')]: createSeries(50, -2, createGetEvent, 98),
    [getAuditPath('master-1')]: createSeries(50, 2, createGetEvent, 1),
  });
  expect(requests.map(({ received }) => received)).toEqual(createSeries(100, 1, toMicros));
  expect(requests.slice(0, 2).map(({ source, line }) => `${source.node}:${line}`)).toEqual([
    'master-0:50',
    'master-1:1',
  ]);
});

test('paged rows are all restored, in order', async () => {
  const createUpdateEvent = (seconds) =>
    createAuditEvent(seconds, installer, 'update', `services shop/web-${seconds % 7}`);
  const requests = await ingestRequests({ [getAuditPath()]: createSeries(200, 1, createUpdateEvent) });
  const [builder, merger] = [new BatchBuilder(null), new BatchMerger(16)];
  for (const [index, request] of requests.entries()) {
    builder.add(request);
    if (index % 11 === 1) merger.add(0, builder.takeBatch());
  }
  expect(merger.count).toBeLessThan(100);
  merger.finish();
  const merged = Array.from({ length: merger.count }, (_, row) => toPlainRequest(new RequestRow(merger, row)));
  expect(merged).toEqual(requests.map(toPlainRequest));
});

test('ids keep their values when a column exceeds 16 bits, in memory and in an index', async () => {
  const [sample] = await ingestRequests({ [getAuditPath()]: [createAuditEvent(0, installer, 'get', 'pods shop/web')] });
  const [builder, merger] = [new BatchBuilder(null), new BatchMerger(16)];
  const names = Array.from({ length: 2 ** 16 + 2001 }, (_, row) => `web-${row}`);
  const baseRequest = { ...toPlainRequest(sample), bodies: () => null };
  for (const [row, name] of names.entries()) {
    builder.add({ ...baseRequest, received: row, object: { ...sample.object, name } });
    if (row % 1000 === 0 || row === names.length - 1) merger.add(0, builder.takeBatch());
  }
  merger.finish();
  const table = new RequestTable(merger, merger.count);
  expect([table.columns.actor.BYTES_PER_ELEMENT, table.columns.object.BYTES_PER_ELEMENT]).toEqual([2, 4]);

  const path = join(writeGather(), 'index');
  writeIndexFile({ path, temporaryPath: `${path}.new` }, {}, serializeTable(table), () => {});
  for (const candidateTable of [table, new StoredTable(IndexFile.open(path), null)])
    expect(Array.from(candidateTable, ({ actor, object }) => actor.user + object.name).join()).toBe(
      names.map((name) => sample.actor.user + name).join(),
    );
});

describe('a request counts once', () => {
  test('at its last stage, regardless of duplicates', async () => {
    const stages = ['RequestReceived', 'ResponseStarted', 'ResponseComplete'];
    const lines = stages.map((stage, took) => createAuditEvent(1, installer, 'watch', 'pods shop/', { stage, took }));
    const requests = await ingestRequests({ 'copy.log': lines, [getAuditPath()]: lines });
    expect(requests.map(({ call, source }) => [call.stage, source.node])).toEqual([['ResponseComplete', 'master-0']]);
  });

  test('when it has only ResponseStarted, as a 401 does, but not when it has no response', async () => {
    const lines = ['ResponseStarted', 'RequestReceived'].map((stage, seconds) =>
      createAuditEvent(seconds, installer, 'list', 'pods', { stage, code: 401 }),
    );
    expect((await ingestRequests({ [getAuditPath()]: lines })).map(({ call }) => call.stage)).toEqual([
      'ResponseStarted',
    ]);
  });

  const outer = createAuditEvent(1, installer, 'create', 'routes.route.openshift.io shop/', {
    auditID: 'one',
    took: 0.05,
  });
  const inner = createAuditEvent(
    1.01,
    { ...installer, ip: '192.0.2.99' },
    'create',
    'routes.route.openshift.io shop/web',
    {
      auditID: 'one',
    },
  );

  test.each([
    [
      'their own directories',
      { [getAuditPath()]: [outer], 'audit_logs/openshift-apiserver/master-1-audit.log': [inner] },
    ],
    ['one file', { 'all.log': [inner, outer] }],
  ])(
    "when an aggregated server logged it too, in %s, with the client's address and the object's name",
    async (_, files) => {
      const requests = await ingestRequests(files);
      expect(requests.map(({ actor, object }) => [actor.ip, object.name])).toEqual([['192.0.2.7', 'web']]);
    },
  );

  test('but retries that reuse an audit ID are separate requests', async () => {
    const lines = createSeries(3, 0.1, (seconds) =>
      createAuditEvent(seconds, installer, 'get', 'routes.route.openshift.io shop/web', { auditID: 'mine' }),
    );
    expect((await ingestRequests({ [getAuditPath()]: lines })).map(({ auditID }) => auditID)).toEqual([
      'mine',
      'mine',
      'mine',
    ]);
  });
});

test('an event without a timestamp is only counted, and one with an invalid timestamp or no verb is a problem', async () => {
  const event = (seconds: number, changes) => ({
    ...createAuditEvent(seconds, installer, 'get', 'services shop/web'),
    ...changes,
  });
  const createTimestamps = (time) => ({ requestReceivedTimestamp: time, stageTimestamp: time });
  const lines = [
    event(0, {}),
    event(1, createTimestamps(undefined)),
    event(2, createTimestamps('yesterday')),
    event(3, { verb: undefined }),
  ];
  const { coverage } = await analyzeGather({ 'audit.log': lines });
  expect(coverage.requests).toBe(2);
  expect(coverage.notes).toContain('1 request had no timestamp, and so could only be counted');
  expect(coverage.problems).toMatchObject([
    { line: 3, message: 'left out 2 audit events without a verb or a readable time' },
  ]);
});

describe('a row retains', () => {
  test('a resourceVersion of any form', async () => {
    const versions = ['7', '007', '1234567890123456789', 'opaque'];
    const lines = versions.map((resourceVersion, seconds) =>
      createAuditEvent(seconds, installer, 'update', 'services shop/web', { resourceVersion }),
    );
    expect((await ingestRequests({ [getAuditPath()]: lines })).map(({ resourceVersion }) => resourceVersion)).toEqual(
      versions,
    );
  });

  test('a Namespace as cluster-scoped, and the generated name of a create', async () => {
    const namespace = createAuditEvent(0, installer, 'delete', 'namespaces shop');
    namespace.objectRef.namespace = 'shop';
    const pod = createAuditEvent(1, installer, 'create', 'pods shop/', {
      responseObject: { metadata: { name: 'web-x2k4q' } },
    });
    expect((await ingestRequests({ [getAuditPath()]: [namespace, pod] })).map(({ object }) => object)).toEqual([
      { group: '', resource: 'namespaces', namespace: '', name: 'shop' },
      { group: '', resource: 'pods', namespace: 'shop', name: 'web-x2k4q' },
    ]);
  });

  test("that a Secret's value changed, and never the value", async () => {
    const createSecretWrite = (seconds: number, value: string) => {
      const metadata = { name: 'login', annotations: { applied: `{"data":{"key":"${value}"}}` } };
      return createAuditEvent(seconds, installer, 'update', 'secrets shop/login', {
        requestObject: { kind: 'Secret', metadata, data: { key: value } },
      });
    };
    const patch = createAuditEvent(3, installer, 'patch', 'secrets shop/login', {
      requestObject: [{ op: 'add', path: '/data/key', value: 'aHVudGVyMg' }],
    });
    const requests = await ingestRequests({
      [getAuditPath()]: [
        createSecretWrite(0, 'aHVudGVyMg'),
        createSecretWrite(1, 'aHVudGVyMg'),
        createSecretWrite(2, 'b3RoZXI'),
        patch,
      ],
    });
    const bodies = requests.map((request) => JSON.stringify(request.bodies()));
    expect(bodies.join()).not.toMatch(/aHVudGVyMg|b3RoZXI/);
    expect([bodies[0] === bodies[1], bodies[1] === bodies[2]]).toEqual([true, false]);
  });
});
