import { describe, expect, it } from 'vitest';
import { createEventList, EVENTS_PATH, findAuditFindings } from '../support/failures.ts';
import { createAuditEvent, createWorkload, formatKlogLine, getLogPath } from '../support/gather.ts';

const installer = createWorkload('installer');
const REJECTED = formatKlogLine(
  300,
  'E',
  'applying shop/web: Service "web" is invalid: spec.clusterIP: Invalid value: "": field is immutable',
);
const rejection = createAuditEvent(299.98, installer, 'update', 'services shop/web', { code: 422 });
const createFailureEvent = (overrides) => ({
  about: 'ClusterServiceVersion shop/app.v2',
  reason: 'InstallFailed',
  message: 'could not update service web',
  from: 301,
  ...overrides,
});

async function getFindingWith(lines, ...events) {
  const [finding] = await findAuditFindings('rejected-write', [rejection], {
    [getLogPath(installer)]: [REJECTED, ...lines].sort((a, b) => a.localeCompare(b)),
    [EVENTS_PATH]: createEventList(...events),
  });
  return finding;
}

describe('context', () => {
  it('attaches an Event that mentions the object, without adding its object', async () => {
    const finding = await getFindingWith([], createFailureEvent({}));
    expect(finding.notes).toContain(
      'a concurrent InstallFailed Event on clusterserviceversion/app.v2 in shop mentions it',
    );
    expect(finding.evidence.at(-1)).toMatchObject({ kind: 'event' });
    expect([finding.objects.length, finding.actors.length]).toEqual([1, 1]);
  });

  it.each([
    ['much later', { from: 900 }],
    ['from before', { from: 200 }],
    ['that is no warning', { type: 'Normal' }],
    ['about a longer name', { message: 'could not update service web-canary' }],
    ['about another type', { message: 'could not update route web' }],
    ['in another namespace', { about: 'ClusterServiceVersion other/app.v2' }],
  ])('omits an Event %s', async (_, overrides) => {
    expect((await getFindingWith([], createFailureEvent(overrides))).evidence.map(({ kind }) => kind)).toEqual([
      'audit',
      'log',
    ]);
  });

  it("notes the pod's earlier error about the same object", async () => {
    const finding = await getFindingWith([
      formatKlogLine(180, 'E', 'applying service "shop/web": timed out waiting for the condition'),
    ]);
    expect(finding.notes).toContain(
      '120 s earlier, the same pod logged an error about it: timed out waiting for the condition',
    );
  });

  it('omits a line that is only close in time, or that names the object but is not a failure', async () => {
    const lines = [formatKlogLine(290, 'E', 'service "shop/web" became leader'), formatKlogLine(301, 'E', 'giving up')];
    const { notes, evidence } = await getFindingWith(lines);
    expect(JSON.stringify([notes, evidence])).not.toMatch(/became leader|giving up/);
  });
});
