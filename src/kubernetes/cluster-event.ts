import type { Micros } from '../util/time.ts';
import type { ObjectMention } from './object.ts';
import type { Source } from './source.ts';

/** A Kubernetes Event of either API version. Of its `count` occurrences, only the first and last have timestamps. */
export interface ClusterEvent {
  source: Source;
  line: number | null;
  /** The Event's `namespace/name`, which distinguishes duplicates from repeats. Null for a recorder's log line. */
  id: string | null;
  object: ObjectMention;
  /** `Normal` or `Warning`. */
  eventType: string;
  reason: string;
  message: string;
  /** The component that reported it. */
  reporter: string | null;
  first: Micros;
  last: Micros;
  count: number;
}
