import { DEFAULT_LIMITS } from '../../src/kubernetes/limits.ts';
import type { ParseOptions, Sink } from '../../src/parse/sink.ts';

export const createParseOptions = (overrides: Partial<ParseOptions> = {}): ParseOptions => ({
  limits: DEFAULT_LIMITS,
  logs: 'all',
  objects: true,
  mentions: [],
  ...overrides,
});

/** Returns a sink that records every call. It skips the scanner fast path, so every audit event arrives parsed. */
export function createRecordingSink() {
  const seen = {
    audit: [],
    logs: [],
    streams: [],
    events: [],
    snapshots: [],
    alerts: [],
    eventsCollected: false,
    collectedAt: [],
    problems: [],
    skipped: [],
  };
  const listsByType = {
    logEntry: seen.logs,
    logStream: seen.streams,
    event: seen.events,
    snapshot: seen.snapshots,
    alert: seen.alerts,
    collectionTime: seen.collectedAt,
    problem: seen.problems,
    skippedFile: seen.skipped,
  };
  const sink: Sink = {
    emit({ type, value, ...origin }) {
      if (type === 'auditEvent') seen.audit.push({ event: value, ...origin });
      else if (type === 'eventList') seen.eventsCollected = true;
      else listsByType[type]?.push(value);
    },
    scanAuditLines: (_block, start) => ({ end: start, lineCount: 0 }),
    drain: async () => {},
  };
  return { sink, seen };
}
