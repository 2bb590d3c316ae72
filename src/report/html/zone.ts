import { type Interval, MINUTE, toIso } from '../../util/time.ts';
import { TimeFormatter } from '../time-formatter.ts';
import type { Zone } from './data.ts';

/** The page has no time zone database, so it uses, and is labelled with, the zone's fixed offset at the end of `span`. */
export function getFixedZone(clock: TimeFormatter, span: Interval | null): Zone {
  const offset = span === null ? 0 : clock.getOffset(span.to);
  const label =
    Math.abs(offset) < MINUTE ? 'UTC' : `UTC${offset < 0 ? '-' : '+'}${toIso(Math.abs(offset)).slice(11, 16)}`;
  return { label, offset };
}

export function createFixedZoneFormatter({ label, offset }: Zone): TimeFormatter {
  return new TimeFormatter(label, () => offset);
}
