import type { ClusterModel } from '../cluster/cluster-model.ts';
import { getObjectIdentity } from '../cluster/identity.ts';
import { type FiringAlert, getFiringAlerts } from '../cluster/state/alerts.ts';
import { getAge } from '../cluster/state/health-issue.ts';
import { formatObjectReference } from '../kubernetes/object.ts';
import { toSeconds } from '../util/time.ts';
import { type Diagnostic, defineRule } from './rule.ts';
import { formatAgeSuffix, formatReasonSuffix } from './state-messages.ts';

export const alertFiring = defineRule({
  name: 'alert-firing',
  title: 'a critical alert that is firing, and that no other finding explains',
  needs: ['snapshots'],
  thresholds: {},
  chart: { rows: 'conditions' },
  detect: (cluster) =>
    getFiringAlerts(cluster)
      .filter(({ alert }) => alert.severity?.toLowerCase() === 'critical')
      .map((firing) => createDiagnostic(cluster, firing)),
  formatMessage(group, cluster) {
    const { alert, object } = group[0].details;
    const { name, since, message, labels } = alert;
    const { length } = getAge(cluster, group.reduce((a, b) => (b.from < a.from ? b : a)).details.alert.since);
    const durationText = formatAgeSuffix(cluster, since);
    const singleText = durationText === '' ? 'is firing' : `has been active${durationText}`;
    const headline = `critical alert ${name} ${group.length > 1 ? `is firing for ${group.length} series` : singleText}`;
    const subjectText = group.length > 1 ? '; the first says' : object ? ` on ${formatObjectReference(object)}` : '';
    const namespaceFlags = labels.namespace ? ['-n', labels.namespace] : [];
    return {
      headline,
      summary: `${headline}${subjectText}${formatReasonSuffix({ reason: null, message })}`,
      facts: { alert: name, seconds: length === null ? null : toSeconds(length) },
      help: `the PrometheusRule that defines ${name} may link a runbook in its \`runbook_url\` annotation`,
      next: object === null ? ['logs', ...namespaceFlags, '--level', 'error', '--summary'] : undefined,
    };
  },
});

function createDiagnostic(cluster: ClusterModel, firing: FiringAlert): Diagnostic<FiringAlert> {
  const { alert, object, record } = firing;
  const { name, since, message, labels } = alert;
  const { from, to } = getAge(cluster, since);
  return {
    severity: 'warning',
    confidence: 'proven',
    objects: object ? [object] : [],
    actors: [],
    from,
    to,
    count: 1,
    ongoing: true,
    details: firing,
    records: [record],
    identities: [`${name} ${object ? getObjectIdentity(object) : (labels.namespace ?? '')}`],
    group: name,
    message: message ?? '',
    unlessExplained: true,
    asNote: `the critical alert ${name} is firing for it`,
  };
}
