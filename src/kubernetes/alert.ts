import type { Micros } from '../util/time.ts';
import type { Source } from './source.ts';

/** A Prometheus alert that was active when the input was collected. */
export interface Alert {
  type: 'alert';
  source: Source;
  line: number | null;
  /** For example, `KubeNodeNotReady`. */
  name: string;
  /** `pending`: not active long enough to fire. `silenced`: firing, but silenced or inhibited by Alertmanager. */
  state: 'firing' | 'pending' | 'silenced';
  /** By convention `critical`, `warning`, `info` or `none`. */
  severity: string | null;
  /** All labels. `namespace`, `pod` and `node` usually identify the affected object. */
  labels: Record<string, string>;
  /** The `description` annotation, else `message` or `summary`. */
  message: string | null;
  /** From Prometheus, when its expression became true; from Alertmanager, when it began to fire. */
  since: Micros | null;
}
