import { describe, expect, it } from 'vitest';
import { analyzeRecording, createHeartbeats, findAuditFindings } from '../support/failures.ts';
import {
  createAuditEvent,
  createSeries,
  createWorkload,
  formatKlogLine,
  getLogPath,
  getRuleFindings,
  toIsoTime,
} from '../support/gather.ts';

const RULE = 'rejected-write';
const operator = createWorkload('operator');
const IMMUTABLE_MESSAGE =
  'Job.batch "migrate" is invalid: spec.template: Invalid value: core.PodTemplateSpec{Name:"x"}: field is immutable';
const INVALID_MESSAGE =
  'Job.batch "migrate" is invalid: spec.parallelism: Invalid value: -1: must be greater than or equal to 0';
const createJobRequest = (time, verb, options = {}, actor = operator) =>
  createAuditEvent(time, actor, verb, 'jobs.batch shop/migrate', options);
const createRejections = (count, intervalSeconds, message = INVALID_MESSAGE) =>
  createSeries(count, intervalSeconds, (time) => createJobRequest(time, 'update', { code: 422, message }));

describe('rejected-write', () => {
  it('is an error while ongoing, and a warning once it stops', async () => {
    expect(await findAuditFindings(RULE, createRejections(5, 7.5))).toMatchObject([
      { severity: 'error', count: 5, facts: { fields: ['spec.parallelism'], immutable: false } },
    ]);
    expect(await findAuditFindings(RULE, [...createRejections(5, 10), ...createHeartbeats(0, 200)])).toMatchObject([
      { severity: 'warning' },
    ]);
  });

  it('reports a single immutable field rejection, and elides the quoted value', async () => {
    const [finding] = await findAuditFindings(RULE, createRejections(1, 0, IMMUTABLE_MESSAGE));
    expect(finding).toMatchObject({ severity: 'warning', facts: { fields: ['spec.template'], immutable: true } });
    expect(finding.notes[0]).toBe(
      'apiserver response: spec.template: Invalid value: core.PodTemplateSpec{…}: field is immutable',
    );
  });

  it("takes the message from the client's log when the server logged none", async () => {
    const log = { [getLogPath(operator)]: [formatKlogLine(0.02, 'E', `sync failed: ${IMMUTABLE_MESSAGE}`)] };
    expect(await findAuditFindings(RULE, [createJobRequest(0, 'update', { code: 422 })], log)).toMatchObject([
      { count: 1, facts: { immutable: true } },
    ]);
    expect(
      await findAuditFindings(
        RULE,
        createSeries(5, 10, (time) => createJobRequest(time, 'update', { code: 422 })),
      ),
    ).toMatchObject([{ facts: { immutable: null } }]);
  });

  it("does not treat another controller's status update as a correction", async () => {
    const status = createJobRequest(50, 'update', { subresource: 'status' }, createWorkload('job-controller'));
    expect(await findAuditFindings(RULE, [...createRejections(5, 10), status])).toHaveLength(1);
  });

  it("assigns objects that OLM creates to their InstallPlan's namespace", async () => {
    const error =
      'sync {"update" "shop/install-x2k4q"} failed: error creating role web: Role.rbac.authorization.k8s.io "web" is invalid: rules[0].verbs: Required value';
    const [finding] = await getRuleFindings(RULE, {
      'olm.log': createSeries(5, 10, (time) => formatKlogLine(time, 'E', error)),
    });
    expect(finding.objects).toMatchObject([{ resource: 'roles', namespace: 'shop', name: 'web' }]);
  });

  it.each([
    ['four', createRejections(4, 20)],
    ['a short burst', createRejections(20, 1)],
    ['a corrected write', [...createRejections(5, 10), createJobRequest(41, 'update')]],
    [
      'a delete and create',
      [
        ...createRejections(1, 0, IMMUTABLE_MESSAGE),
        createJobRequest(1, 'delete'),
        createJobRequest(2, 'create', {}, createWorkload('admin')),
      ],
    ],
    ['a dry run', [createJobRequest(0, 'update', { code: 422, message: IMMUTABLE_MESSAGE, query: 'dryRun=All' })]],
    [
      "a policy's denial",
      createRejections(
        5,
        10,
        `jobs.batch "migrate" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no`,
      ),
    ],
  ])('reports nothing for %s', async (_, events) => {
    expect(await findAuditFindings(RULE, events)).toEqual([]);
  });

  it('finds the Job in the old recording', async () => {
    expect(await analyzeRecording('incidents-old', RULE)).toMatchObject([
      { severity: 'error', count: 27, facts: { immutable: true } },
    ]);
  });

  it('treats a schema error in an apply as a rejection, but not a rejected watch', async () => {
    const schemaError =
      'failed to create typed patch object (shop/migrate; batch/v1, Kind=Job): .spec.x: field not declared in schema';
    const applies = createSeries(5, 10, (time) => createJobRequest(time, 'patch', { code: 500, message: schemaError }));
    expect(await findAuditFindings(RULE, applies)).toMatchObject([{ count: 5, facts: { fields: ['spec.x'] } }]);
    const message = 'ListOptions.meta.k8s.io "" is invalid: sendInitialEvents: Forbidden: not enabled';
    expect(
      await findAuditFindings(
        RULE,
        createSeries(5, 10, (time) => createJobRequest(time, 'watch', { code: 422, message })),
      ),
    ).toEqual([]);
  });

  it('merges the same error on several objects into one finding', async () => {
    const events = ['a', 'b'].map((name, time) =>
      createAuditEvent(time, operator, 'update', `jobs.batch shop/${name}`, { code: 422, message: IMMUTABLE_MESSAGE }),
    );
    const [{ summary }, ...rest] = await findAuditFindings(RULE, events);
    expect([summary, rest]).toEqual([
      "operator's writes to 2 objects were rejected twice in 1.0 s for changing an immutable field.",
      [],
    ]);
  });

  describe('without an audit log', () => {
    const analyzeWithSnapshot = (metadata, status = {}) =>
      getRuleFindings(RULE, {
        [getLogPath(operator)]: [
          ...createSeries(5, 10, (time) => formatKlogLine(time, 'E', `apply as "migrator": ${INVALID_MESSAGE}`)),
          formatKlogLine(900, 'I', 'idle'),
        ],
        'namespaces/shop/batch/jobs.yaml': JSON.stringify({
          apiVersion: 'batch/v1',
          kind: 'Job',
          metadata: { namespace: 'shop', name: 'migrate', ...metadata },
          status,
        }),
      });
    const createManagedFields = (manager) => ({
      managedFields: [{ manager, operation: 'Apply', time: toIsoTime(100) }],
    });

    it("detects the client's later success from the managed fields", async () => {
      expect(await analyzeWithSnapshot(createManagedFields('migrator'))).toEqual([]);
    });

    it('does not rule out a success if the object was changed later', async () => {
      expect((await analyzeWithSnapshot({}))[0].summary).toContain('no later success');
      expect((await analyzeWithSnapshot(createManagedFields('other')))[0].summary).not.toContain('no later success');
    });

    it('reports a status that still contains the error', async () => {
      const [{ notes }] = await analyzeWithSnapshot(
        {},
        { conditions: [{ type: 'Failed', status: 'True', message: INVALID_MESSAGE }] },
      );
      expect(notes).toContain('the status of job/migrate in shop still has this error');
    });
  });
});

it("counts a ReplicaSet's invalid pods together, although each has a new name", async () => {
  const createErrorLine = (time, index) =>
    formatKlogLine(
      time,
      'E',
      `sync failed with Pod "web-5d9c7b6f8-bcdf${index + 4}" is invalid: spec.volumes[0].name: Required value`,
    );
  expect(
    await getRuleFindings('rejected-write', {
      [getLogPath(createWorkload('controller'))]: createSeries(6, 20, createErrorLine),
    }),
  ).toMatchObject([{ count: 6, objects: [{ resource: 'pods', name: '' }] }]);
});
