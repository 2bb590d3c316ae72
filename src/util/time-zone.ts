import type { Zone } from 'luxon';
import { InquestError } from './errors.ts';

const UTC_OFFSET_PATTERN = /^(?:UTC|GMT)?([+-](?:0?\d|1[0-4]))(?::?([0-5]\d))?$/i;

/** `name` is an IANA name, an offset or `local`. This loads luxon, so avoid calling it for the default zone. */
export async function parseTimeZone(name: string): Promise<Zone> {
  const { Info } = await import('luxon');
  const [, hours, minutes = '00'] = UTC_OFFSET_PATTERN.exec(name) ?? [];
  const zone = Info.normalizeZone(hours === undefined ? name : `UTC${hours}:${minutes}`);
  if (zone.isValid) return zone;
  throw new InquestError(`"${name}" is not a time zone; give a name such as Europe/Berlin or an offset such as +02:00`);
}
