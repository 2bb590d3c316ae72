import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { AuditIntake } from '../../../src/store/audit-intake.ts';
import { ingestInputs } from '../../../src/store/ingest.ts';
import { ANALYSIS_SELECTION } from '../../../src/store/selection.ts';
import { toIso } from '../../../src/util/time.ts';
import { createAuditEvent, createWorkload } from '../../support/gather.ts';
import { createScanFunction, parseAuditLine, source } from '../../support/scanning.ts';

/** Serializes `event` as Go's JSON encoder does. */
const toGoJson = (event) => JSON.stringify(event).replaceAll('&', '\\u0026');

const makeOptional = (arbitrary) => fc.option(arbitrary, { nil: undefined });
const wordArbitrary = fc.stringMatching(/^[a-z][a-z0-9.-]{0,40}$/);
const edgeCaseArbitrary = fc.constantFrom(
  '',
  '"',
  '\\',
  'é世😀',
  '\n',
  ',"objectRef":{',
  ',"requestReceivedTimestamp":"',
  '}',
  '?',
  '&',
);
const timeArbitrary = fc.integer({ min: 0, max: 4e15 }).map(toIso);
const parameterArbitrary = fc.oneof(
  fc.constantFrom(
    'dryRun=All',
    'dryRun=',
    'force=true',
    'limit=500',
    'limit=0',
    'continue=',
    'watch=true',
    '?dryRun=All',
  ),
  fc
    .tuple(fc.constantFrom('fieldManager', 'continue', 'timeout', 'resourceVersion', 'labelSelector'), wordArbitrary)
    .map((pair) => pair.join('=')),
);

const bodyKeyArbitrary = fc.constantFrom(
  'kind',
  'metadata',
  'name',
  'managedFields',
  'message',
  'password',
  'data',
  'items',
);
const { body } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(
      'Status',
      'Secret',
      'web',
      '',
      '"\\\n\u0001é😀&',
      'x'.repeat(300),
      0,
      -12.5,
      1e21,
      1e-7,
      true,
      false,
      null,
    ),
    fc.array(tie('value'), { maxLength: 3 }),
    tie('body'),
  ),
  body: fc.dictionary(bodyKeyArbitrary, tie('value'), { maxKeys: 4, noNullPrototype: true }),
}));

/** `text` generates the fields that are plain names in real logs. */
function createEventArbitrary(text: fc.Arbitrary<string>, bodies: fc.Arbitrary<unknown> = fc.constant(undefined)) {
  const freeTextArbitrary = fc.oneof(wordArbitrary, edgeCaseArbitrary);
  const user = fc.record({
    username: makeOptional(freeTextArbitrary),
    extra: makeOptional(
      fc.dictionary(fc.constantFrom('authentication.kubernetes.io/pod-name', 'objectRef'), fc.array(freeTextArbitrary)),
    ),
  });
  const uri = fc.tuple(text, fc.array(parameterArbitrary, { maxLength: 4 }));
  return fc.record(
    {
      kind: fc.constant('Event'),
      apiVersion: fc.constant('audit.k8s.io/v1'),
      level: fc.constantFrom('Metadata', 'Request'),
      auditID: fc.uuid(),
      stage: fc.constantFrom('ResponseComplete', 'ResponseStarted', 'Panic'),
      requestURI: uri.map(
        ([name, query]) => `/api/v1/namespaces/${name}/pods${query.length > 0 ? '?' : ''}${query.join('&')}`,
      ),
      verb: fc.constantFrom('get', 'list', 'create', 'update', 'delete'),
      user,
      impersonatedUser: makeOptional(user),
      sourceIPs: makeOptional(fc.array(fc.constantFrom('::1', '127.0.0.1', '192.0.2.7'))),
      userAgent: makeOptional(freeTextArbitrary),
      objectRef: makeOptional(
        fc.record({
          resource: fc.oneof(text, fc.constant('namespaces')),
          namespace: makeOptional(text),
          name: makeOptional(text),
          uid: makeOptional(text),
          apiGroup: makeOptional(text),
          apiVersion: makeOptional(fc.constantFrom('v1', 'apps/v1')),
          resourceVersion: makeOptional(fc.integer({ min: 1, max: 1e15 - 1 }).map(String)),
          subresource: makeOptional(text),
        }),
      ),
      responseStatus: makeOptional(
        fc.record({
          metadata: fc.constant({}),
          message: makeOptional(freeTextArbitrary),
          reason: makeOptional(wordArbitrary),
          code: fc.constantFrom(200, 404, 409),
        }),
      ),
      requestObject: makeOptional(bodies),
      responseObject: makeOptional(bodies),
      requestReceivedTimestamp: timeArbitrary,
      stageTimestamp: timeArbitrary,
      annotations: makeOptional(
        fc.dictionary(
          fc.oneof(
            freeTextArbitrary,
            fc.constantFrom('authorization.k8s.io/decision', 'apiserver.latency.k8s.io/etcd'),
          ),
          fc.oneof(freeTextArbitrary, fc.constant('1.5s')),
        ),
      ),
    },
    { noNullPrototype: true },
  );
}

describe('the scanner matches JSON.parse', () => {
  test("accepts every line in the apiserver's format", async () => {
    const scan = createScanFunction();
    const property = fc.property(
      fc.array(createEventArbitrary(wordArbitrary), { maxLength: 8 }),
      fc.constantFrom('\n', '\r\n'),
      (batch, lineEnding) => {
        const lines = batch.map(toGoJson);
        const { requests } = scan(Buffer.from(lines.map((line) => line + lineEnding).join('')));
        expect(requests).toEqual(lines.map((line, index) => parseAuditLine(line, index + 1)));
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 400 });
  });

  test('for accepted lines with special characters and mutated bytes', async () => {
    const scan = createScanFunction();
    const editArbitrary = fc.tuple(
      fc.nat(),
      fc.nat(3),
      fc.constantFrom('', '"', '\\', ',', '{', '}', ' ', '0', 'F', ':', '\0', '\t', ',"verb":"x"'),
    );
    const counts = { taken: 0, declined: 0 };
    const property = fc.property(
      createEventArbitrary(
        fc.oneof({ arbitrary: wordArbitrary, weight: 12 }, { arbitrary: edgeCaseArbitrary, weight: 1 }),
      ),
      fc.array(editArbitrary, { maxLength: 2 }),
      (event, edits) => {
        const edited = edits.reduce(
          (text, [position, deleteCount, insert]) =>
            text.slice(0, position % text.length) + insert + text.slice((position % text.length) + deleteCount),
          toGoJson(event),
        );
        const block = Buffer.from(`${edited}\n`);
        const { lines, requests } = scan(block);
        counts[lines === 0 ? 'declined' : 'taken']++;
        expect(requests).toEqual(lines === 0 ? [] : [parseAuditLine(block.toString().slice(0, -1))]);
      },
    );
    await fc.assert(property, { seed: 2, numRuns: 2500 });
    expect(Math.min(counts.taken, counts.declined)).toBeGreaterThan(800);
  });

  test('for accepted lines with bodies', async () => {
    const scan = createScanFunction();
    let accepted = 0;
    const property = fc.property(fc.array(createEventArbitrary(wordArbitrary, body), { maxLength: 4 }), (batch) => {
      const lines = batch.map(toGoJson);
      const { requests } = scan(Buffer.from(`${lines.join('\n')}\n`));
      accepted += requests.filter(({ bodies }) => bodies !== null).length;
      expect(requests).toEqual(lines.slice(0, requests.length).map((line, index) => parseAuditLine(line, index + 1)));
    });
    await fc.assert(property, { seed: 3, numRuns: 500 });
    expect(accepted).toBeGreaterThan(300);
  });

  test('when any one byte of a line is deleted or replaced', () => {
    const scan = createScanFunction();
    const options = {
      resourceVersion: '1204',
      subresource: 'status',
      query: 'timeout=5s&fieldManager=m',
      requestObject: [{ managedFields: [{}], a: [-10.5, 1e21, true, null, [], '\n&'] }],
      responseObject: { kind: 'Status', message: 'm' },
    };
    const line = toGoJson(
      createAuditEvent(1, createWorkload('installer'), 'update', 'deployments.apps shop/web', options),
    );
    const mutatedLines = Array.from(line, (_, index) =>
      ['', '"', '\\', '0', '9', 'g', ' ', ',', '}'].map((byte) => line.slice(0, index) + byte + line.slice(index + 1)),
    ).flat();
    const accepted = mutatedLines
      .map((text) => ({ text, ...scan(Buffer.from(`${text}\n`)) }))
      .filter(({ lines }) => lines === 1);
    expect(accepted.length).toBeGreaterThan(line.length);
    expect(accepted.map(({ requests }) => requests[0])).toEqual(accepted.map(({ text }) => parseAuditLine(text)));
  });
});

describe('the scanner', () => {
  const line = (name: string, options = {}, actor = createWorkload('installer')) =>
    `${toGoJson(createAuditEvent(1, actor, 'update', `services shop/${name}`, options))}\n`;

  test.each([
    ['a dry run that only the body shows', line('web', { requestObject: { dryRun: ['All'] } })],
    ['an audit ID that is no UUID', line('web', { auditID: 'mine' })],
    ['a resourceVersion too long for a number', line('web', { resourceVersion: '1234567890123456789' })],
    ['an empty verb', line('web').replace('"update"', '""')],
    ['a stray namespace', line('web').replace('/namespaces/shop', '')],
    ['a line longer than its memory', line('web', { message: 'x'.repeat(300_000) })],
    ['a line without its newline', line('web').trimEnd()],
  ])('stops before %s', (_, unsupportedLine) => {
    expect(createScanFunction()(Buffer.from(line('first') + unsupportedLine))).toMatchObject({
      lines: 1,
      end: line('first').length,
    });
  });

  test.each([
    ['a Secret', 'secrets shop/login', { data: { key: 'aHVudGVyMg==' } }],
    ['a token review', 'tokenreviews.authentication.k8s.io any', { spec: { token: 'aHVudGVyMg==' } }],
    [
      'an object that embeds one',
      'templates shop/all',
      { objects: [{ data: { key: 'aHVudGVyMg==' }, kind: 'Secret' }] },
    ],
  ])('does not retain the data of %s', (_, target, requestObject) => {
    const intake = new AuditIntake(ANALYSIS_SELECTION);
    const event = createAuditEvent(1, createWorkload('installer'), 'update', target, { requestObject });
    expect(intake.scan(Buffer.from(`${toGoJson(event)}\n`), 0, source, 1, 1).lineCount).toBe(1);
    expect(Buffer.from(intake.rows.takeBatch().texts.bytes).toString()).not.toContain('aHVudGVyMg');
  });

  test('continues after its segment cache overflows', () => {
    const template = line('NAME', { message: 'NAME' });
    const names = Array.from({ length: 70_000 }, (_, index) => `web-${index}`);
    const { requests } = createScanFunction()(
      Buffer.from(names.map((name) => template.replaceAll('NAME', name)).join('')),
    );
    expect(requests.map(({ object, outcome }) => object.name + outcome.message)).toEqual(
      names.map((name) => name + name),
    );
  });

  test('distinguishes the loopback clients of two apiservers', () => {
    const scan = createScanFunction();
    const block = Buffer.from(line('web', {}, { user: 'system:kube-scheduler', ip: '::1' }));
    const nodes = ['master-0', 'master-1'].map((node) => scan(block, { ...source, node }).requests[0].actor.node);
    expect(nodes).toEqual(['master-0', 'master-1']);
  });

  test.each(['healthy', 'incidents-new', 'incidents-old', 'incidents-bodies'])(
    'accepts more than 19 of 20 lines in the fixture %s',
    async (name) => {
      const { auditLogs } = await ingestInputs([`fixtures/${name}.tar.gz`], ANALYSIS_SELECTION, { jobs: 1 });
      const sumField = (key) => auditLogs.reduce((sum, log) => sum + log[key], 0);
      expect(sumField('scanned') / sumField('events')).toBeGreaterThan(0.95);
    },
  );
});
