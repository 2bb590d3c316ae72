import type { Source } from '../../kubernetes/source.ts';
import type { ParseContext } from '../context.ts';
import type { YamlChunk } from '../yaml/split.ts';
import { ObjectCollector } from './collector.ts';
import { parseDocument } from './document.ts';

/** Matches the top-level fields of commonly pasted objects. */
const TOP_LEVEL_FIELD_PATTERN =
  /^(?:apiVersion|kind|metadata|spec|status|items|data|binaryData|stringData|subsets|rules|roleRef|subjects|webhooks):/;
const EVENT_FIELD_PATTERN = /^(?:reason|reporting\w+|series|source|type):/;
const FIELD_OR_ITEM_PATTERN = /^(?:[a-z][\w./-]*:(?: |$)|- )/;
/** Matches a placeholder for omitted lines. */
export const ELISION_PATTERN = /^\s*(?:[[(<]?(?:\.{3,}|…)[\])>]?|[[(<-]+ ?snip(?:ped)? ?[\])>-]+)$/i;

/** Reads the object in `block`, which is dedented and may end in prose. Returns true if it was a Kubernetes object. */
export async function readPastedObject(
  block: YamlChunk,
  source: Source,
  { sink, options }: ParseContext,
): Promise<boolean> {
  const lines = options.objects ? restoreIndentation(extractObjectLines(block.text)) : null;
  if (lines === null) return false;
  const parseLines = (count: number) =>
    parseDocument({ text: `${lines.slice(0, count).join('\n').trimEnd()}\n`, line: block.line }, options.limits);
  let document = await parseLines(lines.length);
  const errorLine = document.items === null ? document.failures[0]?.line : null;
  if (typeof errorLine === 'number') document = await parseLines(errorLine - block.line);
  const isPartial = typeof errorLine === 'number' || block.text.split('\n').some((line) => ELISION_PATTERN.test(line));
  const collector = new ObjectCollector(source, sink, options, isPartial ? 'partial' : 'object');
  return document.items === null ? collector.addValue(document) : collector.addList(document.value, document.items);
}

function extractObjectLines(text: string): string[] {
  const rawLines = text.split('\n').map((line) => line.trimEnd());
  const lines = rawLines.map((line) => (ELISION_PATTERN.test(line) ? '' : line));
  const end = lines.findIndex((line, index) => line !== '' && !isObjectContinuation(line, rawLines[index - 1] === ''));
  return end === -1 ? lines : lines.slice(0, end);
}

/** After a blank line, `note: see above` and `- first point` are prose. */
function isObjectContinuation(line: string, isAfterBlank: boolean): boolean {
  return line.startsWith(' ') || (isAfterBlank ? TOP_LEVEL_FIELD_PATTERN : FIELD_OR_ITEM_PATTERN).test(line);
}

/**
 * Re-indents the fields of `metadata` after a tab-based editor has rounded their indentation down to zero. Returns null
 * if deeper levels were flattened too, since an owner's name could then be mistaken for the object's.
 */
function restoreIndentation(lines: string[]): string[] | null {
  const nextLine = lines.slice(lines.indexOf('metadata:') + 1).find((line) => line !== '');
  if (!lines.includes('metadata:') || nextLine === undefined || nextLine.startsWith(' ')) return lines;
  const isRepeated = (key: string) => lines.filter((line) => line.startsWith(key)).length > 1;
  if (isRepeated('name:') || isRepeated('kind:')) return null;
  let parent: string | null = null;
  return lines.map((line) => {
    if (line === '' || line.startsWith(' ')) return line;
    const isTopLevel =
      parent === null ||
      TOP_LEVEL_FIELD_PATTERN.test(line) ||
      (parent === 'metadata:' && EVENT_FIELD_PATTERN.test(line));
    if (!isTopLevel) return `  ${line}`;
    parent = line.endsWith(':') ? line : null;
    return line;
  });
}
