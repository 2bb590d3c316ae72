import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { tryStat } from '../../input/real-path.ts';
import { InquestError } from '../../util/errors.ts';

/** Returns the files that one `--checks` argument names: `path` itself, or the YAML files below that directory. */
export function listCheckFiles(path: string): string[] {
  if (!tryStat(path)?.isDirectory()) return [path];
  const names = readdirSync(path, { recursive: true, encoding: 'utf8' });
  const files = names.filter((name) => /\.ya?ml$/.test(name) && !/(?:^|[\\/])\./.test(name)).sort();
  if (files.length === 0) throw new InquestError(`the checks directory ${path} has no .yaml file`);
  return files.map((name) => join(path, name));
}
