import type { Alert } from '../../kubernetes/alert.ts';
import type { Source } from '../../kubernetes/source.ts';
import { asObject, asString, detachString, type JsonObject } from '../../util/json.ts';
import type { ParseContext } from '../context.ts';
import type { Line } from '../line.ts';
import { asDetachedString, asTimestamp } from './fields.ts';

/** Prometheus' states, then Alertmanager's. A resolved alert has none of them. */
const ALERT_STATES = new Map<unknown, Alert['state']>([
  ['firing', 'firing'],
  ['pending', 'pending'],
  ['active', 'firing'],
  ['unprocessed', 'firing'],
  ['suppressed', 'silenced'],
]);

/** Converts an alert from the Prometheus or Alertmanager API, or from a webhook. Returns null for any other value. */
export function toAlert(value: JsonObject, source: Source, line: number | null): Alert | null {
  const rawLabels = asObject(value.labels);
  if (asString(rawLabels.alertname) === null) return null;
  const state = ALERT_STATES.get(value.state ?? asObject(value.status).state ?? value.status);
  if (state === undefined) return null;
  const labels = Object.fromEntries(
    Object.entries(rawLabels).map(([key, text]) => [detachString(key), asDetachedString(text) ?? '']),
  );
  const { description, message, summary } = asObject(value.annotations);
  return {
    type: 'alert',
    source,
    line,
    name: labels.alertname ?? '',
    state,
    severity: labels.severity ?? null,
    labels,
    message: asDetachedString(description) ?? asDetachedString(message) ?? asDetachedString(summary),
    since: asTimestamp(value.activeAt ?? value.startsAt),
  };
}

/** Reads a sample of the `ALERTS` metric, as found in Insights archives. Returns true if the line was one. */
export function readAlertSample({ text, source, lineNumber }: Line, { sink, options }: ParseContext): boolean {
  if (!text.startsWith('ALERTS{')) return false;
  const pairs = Array.from(text.matchAll(/[{,] ?(\w+)="([^"]+)"/g), ([, key = '', value]) => [key, value] as const);
  const { alertstate: state, ...labels } = Object.fromEntries(pairs);
  const alert = toAlert({ labels, state }, source, lineNumber);
  if (alert !== null && options.objects) sink.emit({ type: 'alert', value: alert });
  return alert !== null;
}
