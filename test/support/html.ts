/** Test inputs for the HTML report. */
import { runAnalysis } from '../../src/commands/analyze.ts';
import { createPrivacy } from '../../src/privacy/privacy.ts';
import { renderHtml } from '../../src/report/html/report.ts';
import { UTC } from '../../src/report/time-formatter.ts';
import {
  createAuditEvent,
  createSeries,
  createWorkload,
  formatKlogLine,
  getAuditPath,
  getLogPath,
  writeGather,
} from './gather.ts';

export const MARKUP =
  '</script><script>window.hacked=1</script><!--<img src=//example.com/x onerror="window.hacked=1">';

/** Returns the files of a race in which the object, actor, message and log line all contain `text`. */
export function createRaceWithText(text: string) {
  const installer = createWorkload('installer');
  const message = `object is being deleted: ${text}`;
  const renameObject = (event) => ({ ...event, objectRef: { ...event.objectRef, name: `web${text}` } });
  return {
    [getAuditPath()]: [
      createAuditEvent(0, installer, 'delete', 'services shop/web'),
      createAuditEvent(0.012, installer, 'create', 'services shop/web', { code: 409, message }),
      createAuditEvent(0.02, { user: `user ${text}` }, 'patch', 'services shop/web'),
    ].map(renameObject),
    [getLogPath(installer)]: [formatKlogLine(0.023, 'E', `could not install: ${text}`)],
  };
}

/** Returns logs in which `count` operators lose their leases together and reacquire them three minutes later. */
export function createLostLeaseFiles(count: number, name = 'lock') {
  const files = createSeries(count, 0.5, (seconds, index) => {
    const lease = `shop/${name}${index}`;
    const lines = [
      formatKlogLine(seconds, 'I', `successfully acquired lease ${lease}`),
      formatKlogLine(seconds + 600, 'I', `failed to renew lease ${lease}: timed out waiting for the condition`),
    ];
    const linesAfterRestart = [formatKlogLine(seconds + 780, 'I', `successfully acquired lease ${lease}`)];
    const pod = createWorkload(`operator${index}`);
    return { [getLogPath(pod, 'previous')]: lines, [getLogPath(pod)]: linesAfterRestart };
  });
  return Object.assign({}, ...files);
}

/** Renders a report with `count` copies of the race finding. The rules themselves would merge that many into a few. */
export async function renderRacesPage(count: number, text = '') {
  const analysis = await runAnalysis([writeGather(createRaceWithText(text))], { jobs: 1 }, await createPrivacy([]));
  const findings = Array.from({ length: count }, (_, index) => ({
    ...analysis.report.findings[0],
    id: `race${index}`,
  }));
  const report = { ...analysis.report, findings };
  const records = (await analysis.loadCitedRecords()).get(analysis.report.findings[0].id);
  const loadCitedRecords = async () => new Map(findings.map(({ id }) => [id, records]));
  return renderHtml(
    { ...analysis, report, loadCitedRecords, unmaskedFindings: findings },
    { terminal: { clock: UTC } },
  );
}
