/** Shared helpers for the tests of rules about failed requests. */
import { analyze } from '../../src/index.ts';
import { createAuditEvent, createSeries, createWorkload, getAuditPath, getRuleFindings, toIsoTime } from './gather.ts';

/** Returns routine requests, which establish the time span of an audit log. */
export const createHeartbeats = (from: number, to: number, node = 'master-0') =>
  createSeries(
    (to - from) / 4 + 1,
    4,
    (seconds) => createAuditEvent(seconds, createWorkload(`probe-${node}`), 'get', `nodes ${node}`),
    from,
  );

/** Returns the findings of `rule` for one apiserver's audit log plus `files`. */
export const findAuditFindings = (rule: string, events, files = {}) =>
  getRuleFindings(rule, { [getAuditPath()]: events, ...files });

/** Returns an EventList of Warning Events. `about` has the form `Kind namespace/name`. */
export const createEventList = (...events) =>
  JSON.stringify({
    apiVersion: 'v1',
    kind: 'EventList',
    items: events.map(({ about, reason, message, from, to = from, count = 1, type = 'Warning', reporter }, index) => {
      const [kind, namespace, name] = about.split(/[ /]/);
      return {
        apiVersion: 'v1',
        kind: 'Event',
        metadata: { namespace, name: `${name}.${index}` },
        involvedObject: { kind, namespace, name },
        source: { component: reporter },
        firstTimestamp: toIsoTime(from),
        lastTimestamp: toIsoTime(to),
        count,
        type,
        reason,
        message,
      };
    }),
  });

export const EVENTS_PATH = 'namespaces/shop/core/events.yaml';

export async function analyzeRecording(name: string, rule: string) {
  return (await analyze([`fixtures/${name}.tar.gz`], { jobs: 1, rules: [rule] })).findings;
}
