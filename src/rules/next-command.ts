import { formatResourceType, type ObjectKey } from '../kubernetes/object.ts';
import { UNNAMED } from '../kubernetes/snapshot.ts';

export function getTimelineArguments(object: ObjectKey): string[] {
  const { namespace, name } = object;
  // Pasted input may not name its object.
  if (name === null || name === UNNAMED) return ['sources'];
  return ['timeline', `${formatResourceType(object)}/${name}`, ...(namespace ? ['-n', namespace] : [])];
}
