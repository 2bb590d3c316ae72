import { describe, expect, it } from 'vitest';
import { analyze } from '../../src/index.ts';
import { analyzeRecording, findAuditFindings } from '../support/failures.ts';
import {
  createAuditEvent,
  createSeries,
  createWorkload,
  formatKlogLine,
  getLogPath,
  getRuleFindings,
} from '../support/gather.ts';

const getFixtureFindings = async (name: string) => (await analyze([`fixtures/cases/${name}`], { jobs: 1 })).findings;
const listEvidenceKinds = ({ evidence }) => evidence.map(({ kind }) => kind);
const operator = createWorkload('operator');

describe("a finding's evidence", () => {
  it("shows an Event once, as its recorder's log line, after its cause", async () => {
    const [race] = await getFixtureFindings('service-race');
    expect(listEvidenceKinds(race)).toEqual(['audit', 'audit', 'audit', 'log']);
  });

  it('ranks a cause before its effect, and shows a new object after the delete in the same second', async () => {
    const findings = await getFixtureFindings('lock-rival-logs');
    expect(findings.map(({ rule }) => rule)).toEqual(['recreate-by-rival', 'leader-stuck']);
    expect(listEvidenceKinds(findings[0]).slice(0, 3)).toEqual(['log', 'snapshot', 'log']);
  });

  it("quotes a loop's error once, and reports how many writes succeeded", async () => {
    const [storm] = await analyzeRecording('incidents-new', 'update-conflict');
    expect(listEvidenceKinds(storm).filter((kind) => kind === 'log')).toHaveLength(1);
    expect(storm.summary).toContain('no later successful write by that client');
    expect(storm.notes).toContain('2 of its writes succeeded in that time');
  });

  it('does not suggest --failed-only for a webhook that fails open', async () => {
    const annotations = { 'failed-open.validating.webhook.admission.k8s.io/round_0_index_0': 'w' };
    const writes = createSeries(3, 5, (time) =>
      createAuditEvent(time, operator, 'update', 'pods shop/web', { annotations }),
    );
    const [{ next }] = await findAuditFindings('webhook-failure', writes);
    expect(next).toContain(`--user ${operator.user}`);
    expect(next).not.toContain('--failed-only');
  });

  it('treats an Event for a later write as the correction of a rejected write', async () => {
    const rejected = formatKlogLine(
      0,
      'E',
      'Job.batch "migrate" is invalid: spec.selector: Invalid value: null: field is immutable',
    );
    const created = formatKlogLine(
      1,
      'I',
      `Event(v1.ObjectReference{Kind:"Deployment", Namespace:"shop", Name:"operator", UID:"1", APIVersion:"apps/v1", ResourceVersion:"", FieldPath:""}): type: 'Normal' reason: 'JobCreated' Created Job.batch/migrate -n shop because it was missing`,
    );
    expect(await getRuleFindings('rejected-write', { [getLogPath(operator)]: [rejected] })).toHaveLength(1);
    expect(await getRuleFindings('rejected-write', { [getLogPath(operator)]: [rejected, created] })).toEqual([]);
  });
});
