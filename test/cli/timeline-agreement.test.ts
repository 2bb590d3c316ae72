import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { analyze } from '../../src/index.ts';
import { runInquest } from '../support/cli.ts';
import { createEventFile, createObjectFile } from '../support/elections.ts';
import {
  createAuditEvent,
  createSeries,
  createWorkload,
  getAuditPath,
  toIsoTime,
  writeGather,
} from '../support/gather.ts';

const getTimelines = async (...args) =>
  JSON.parse((await runInquest(['timeline', ...args, '-j', '1', '-o', 'json'])).stdout).stories;

it('lists exactly the findings that analyze reports for each object, regardless of the row filters', async () => {
  const input = 'fixtures/incidents-new.tar.gz';
  const { findings } = await analyze([input], { jobs: 1 });
  const namedObjects = findings.flatMap(({ objects }) => objects.filter(({ name }) => name));
  const types = [...new Set(namedObjects.map(({ resource }) => resource))];
  const property = fc.property(fc.constantFrom(...types), fc.boolean(), async (type, isFiltered) => {
    const timelines = await getTimelines(`${type}/*`, input, ...(isFiltered ? ['--user', 'nobody'] : []));
    const actual = timelines.flatMap(({ object, findings: objectFindings }) =>
      objectFindings.map((finding) => ({ ...finding, name: object.name })),
    );
    const expected = findings.flatMap((finding) =>
      finding.objects.flatMap(({ resource, name }) => (resource === type && name ? { ...finding, name } : [])),
    );
    const listRules = (list) => list.map(({ name, rule }) => `${name} ${rule}`).sort();
    expect(listRules(actual)).toEqual(listRules(expected));

    // For a finding about several objects, a timeline shows only the summary for its own object.
    const listSummaries = (list) => list.map(({ name, summary }) => `${name} ${summary}`);
    const singleObjectFindings = expected.filter(({ objects }) => objects.length === 1);
    expect(listSummaries(actual)).toEqual(expect.arrayContaining(listSummaries(singleObjectFindings)));
  });
  await fc.assert(property, { seed: 11, numRuns: 4, examples: [['leases', false]], endOnFailure: true });
}, 60_000);

describe('conditions and phases', () => {
  const operator = { kind: 'Deployment', apiVersion: 'apps/v1', namespace: 'shop', name: 'operator' };
  const createTransitionEvent = (time, from, to) =>
    createEventFile(
      time,
      'OperatorStatusChanged',
      operator,
      `Status for clusteroperator/login changed: Degraded changed from ${from} to ${to} ("why")`,
    );

  it('each transition has its own row, and one after the snapshot determines the final status', async () => {
    const conditions = [{ type: 'Degraded', status: 'True', lastTransitionTime: toIsoTime(80) }];
    const transitionEvents = createSeries(10, 10, (time, index) =>
      index % 2 === 0 ? createTransitionEvent(time, 'False', 'True') : createTransitionEvent(time, 'True', 'False'),
    );
    const snapshot = createObjectFile(
      'config.openshift.io/v1',
      'ClusterOperator',
      { name: 'login' },
      { status: { conditions } },
    );
    const [objectTimeline] = await getTimelines('co/login', writeGather(Object.assign(snapshot, ...transitionEvents)));
    expect(objectTimeline.entries.map(({ transition, count }) => `${transition.status} ${count}`)).toEqual(
      createSeries(5, 1, () => ['True 1', 'False 1']),
    );
    expect(objectTimeline.status).toMatchObject([{ type: 'Degraded', status: 'False' }]);
  });

  it('a condition dated just before the create does not show the object as gone', async () => {
    const conditions = [{ type: 'Progressing', status: 'True', lastTransitionTime: toIsoTime(10) }];
    const createRequest = (time, verb, code) =>
      createAuditEvent(time, createWorkload('installer'), verb, 'deployments.apps shop/web', { code });
    const input = writeGather({
      ...createObjectFile('apps/v1', 'Deployment', { namespace: 'shop', name: 'web' }, { status: { conditions } }),
      [getAuditPath()]: [createRequest(9, 'get', 404), createRequest(10.2, 'create', 201)],
    });
    const { stdout } = await runInquest(['timeline', 'deploy/web', input]);
    expect(stdout).toContain('Progressing=True');
    expect(stdout).not.toContain('gone');
  });

  it('a failed InstallPlan has the final state Failed', async () => {
    const metadata = { namespace: 'shop', name: 'install', creationTimestamp: toIsoTime(0) };
    const plan = createObjectFile('operators.coreos.com/v1alpha1', 'InstallPlan', metadata, {
      status: { phase: 'Failed' },
    });
    expect((await runInquest(['timeline', 'installplan/install', writeGather(plan)])).stdout).toContain(
      'phase: Failed',
    );
  });
});

it('omits a period that is inconsistent with the count and time span', async () => {
  const createRead = (time) => createAuditEvent(time, createWorkload('web'), 'get', 'services shop/cart');
  const events = createSeries(70, 600, (start) => createSeries(3, 1, createRead, start));
  const { stdout } = await runInquest(['timeline', 'svc/cart', '--reads', writeGather({ [getAuditPath()]: events })]);
  expect(stdout).toContain('210 times, at uneven intervals');
});

it('suggests the closest name for a mistyped one', async () => {
  const input = writeGather({
    [getAuditPath()]: [createAuditEvent(0, createWorkload('web'), 'get', 'services shop/checkout')],
  });
  expect((await runInquest(['timeline', 'svc/chekout', input])).stderr).toContain('checkout');
});
