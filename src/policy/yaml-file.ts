/** A user-written YAML file that can report the line number of a value. */
import { CORE_SCHEMA, EVENT_ID, loadAll, mergeTag, parseEvents, YAMLException } from 'js-yaml';
import { InquestError } from '../util/errors.ts';
import { readTextFile } from './files.ts';

export interface YamlFile {
  value: unknown;
  /** Returns the line of the value at `path`, or of its nearest ancestor in the file. */
  findLine(path: readonly PropertyKey[]): number | null;
}

/** `fileLabel` names the file in error messages. */
export function readYamlFile(path: string, fileLabel: string): YamlFile {
  const text = readTextFile(path, fileLabel);
  try {
    const [value, ...otherDocuments] = loadAll(text, { schema: CORE_SCHEMA.withTags(mergeTag) });
    if (otherDocuments.some((document) => document !== null))
      throw new InquestError(`${fileLabel} has more than one YAML document`);
    return { value, findLine: (keys) => findKeyLine(text, keys.map(String)) };
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const hint = error.reason.includes('alias') ? '; quote a pattern that begins with *' : '';
    const line = (error.mark?.line ?? 0) + 1;
    throw new InquestError(`${fileLabel} is not valid YAML: ${error.reason} on line ${line}${hint}`);
  }
}

function findKeyLine(text: string, keyPath: readonly string[]): number | null {
  /** For each open collection: its node count so far, and the key or index of its latest node. */
  const stack: { isMapping: boolean; nodeCount: number; key: string }[] = [];
  let bestMatch = { depth: 0, offset: -1 };
  for (const event of parseEvents(text, {})) {
    if (event.type === EVENT_ID.POP) stack.pop();
    if (event.type === EVENT_ID.POP || event.type === EVENT_ID.DOCUMENT) continue;
    const parent = stack.at(-1);
    if (parent?.isMapping === false) parent.key = String(parent.nodeCount);
    else if (parent && parent.nodeCount % 2 === 0 && event.type === EVENT_ID.SCALAR)
      parent.key = text.slice(event.valueStart, event.valueEnd);
    if (parent) parent.nodeCount++;
    if (event.type === EVENT_ID.MAPPING || event.type === EVENT_ID.SEQUENCE)
      stack.push({ isMapping: event.type === EVENT_ID.MAPPING, nodeCount: 0, key: '' });
    if (event.type !== EVENT_ID.SCALAR || event.valueStart < 0) continue;
    const mismatchIndex = stack.findIndex(({ key }, index) => key !== keyPath[index]);
    const depth = mismatchIndex < 0 ? stack.length : mismatchIndex;
    if (depth > bestMatch.depth) bestMatch = { depth, offset: event.valueStart };
  }
  return bestMatch.offset < 0 ? null : text.slice(0, bestMatch.offset).split('\n').length;
}
