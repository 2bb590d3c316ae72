import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { isWithin, tryStat } from '../input/real-path.ts';

export const CONFIG_FILE_NAME = '.inquest.yaml';

/** The subdirectory that identifies the root of a must-gather, or of the output of `oc adm inspect`. */
const BUNDLE_MARKER = 'cluster-scoped-resources';

/**
 * Returns the configuration file in `directory`, or null if there is none. `untrustedReason` is set if the file is part
 * of an input, whose author could have added it to hide a finding.
 */
export function findConfig(
  directory: string,
  inputs: readonly string[],
): { path: string; untrustedReason: string | null } | null {
  const path = join(directory, CONFIG_FILE_NAME);
  if (!existsSync(path)) return null;
  const container = inputs.find((input) => {
    const stats = tryStat(input);
    return stats !== undefined && isWithin(path, stats);
  });
  if (container !== undefined) return { path, untrustedReason: `it is inside the input "${container}"` };
  const isInBundle = existsSync(join(directory, BUNDLE_MARKER));
  return { path, untrustedReason: isInBundle ? `it is in a must-gather, next to ${BUNDLE_MARKER}/` : null };
}
