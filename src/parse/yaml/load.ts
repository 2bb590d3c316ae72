import type { Limits } from '../../kubernetes/limits.ts';
import { getErrorMessage } from '../../util/errors.ts';
import { truncateText } from '../../util/format-text.ts';
import { formatLimitError } from '../parse-errors.ts';
import type { YamlChunk } from './split.ts';

export interface YamlFailure {
  line: number | null;
  message: string;
}

type LoadedYaml = { values: unknown[] } | { failure: YamlFailure };

/** Returns a failure if the document exceeds `limits.yamlBytes`, else null. */
export function checkYamlSize({ text, line }: YamlChunk, limits: Limits): YamlFailure | null {
  const maxBytesPerCodeUnit = 3;
  if (text.length * maxBytesPerCodeUnit <= limits.yamlBytes || Buffer.byteLength(text) <= limits.yamlBytes) return null;
  return { line, message: formatLimitError('YAML document', 'yamlBytes', limits) };
}

let yamlLibrary: Promise<{ yaml: typeof import('js-yaml'); schema: import('js-yaml').Schema }> | undefined;

/** Parses one document, or a self-contained part of one. A failure's line number is offset by `chunk.line`. */
export async function loadYamlChunk(chunk: YamlChunk, limits: Limits): Promise<LoadedYaml> {
  const sizeError = checkYamlSize(chunk, limits);
  if (sizeError !== null) return { failure: sizeError };
  yamlLibrary ??= import('js-yaml').then((yaml) => ({ yaml, schema: yaml.CORE_SCHEMA.withTags(yaml.mergeTag) }));
  const { yaml, schema } = await yamlLibrary;
  try {
    const values = yaml.loadAll(chunk.text, {
      schema,
      // Lets the last of two equal keys win, as Kubernetes does.
      json: true,
      maxDepth: limits.jsonDepth,
      maxAliases: limits.yamlAliases,
      maxTotalMergeKeys: limits.yamlAliases,
    });
    if (!chunk.text.includes('*') || !exceedsAliasLimit(values, limits.yamlAliases)) return { values };
    return { failure: { line: chunk.line, message: formatLimitError('YAML alias expansion', 'yamlAliases', limits) } };
  } catch (error) {
    const yamlError = error instanceof yaml.YAMLException ? error : null;
    const line = chunk.line + (yamlError?.mark?.line ?? 0);
    return { failure: { line, message: formatYamlError(yamlError?.reason ?? getErrorMessage(error), limits) } };
  }
}

function formatYamlError(reason: string, limits: Limits): string {
  if (/exceeded max(?:Aliases|TotalMergeKeys)/.test(reason))
    return formatLimitError('YAML alias expansion', 'yamlAliases', limits);
  if (reason.includes('exceeded maxDepth')) return formatLimitError('YAML nesting', 'jsonDepth', limits);
  if (reason.includes('call stack')) return 'YAML document is nested too deeply for the call stack';
  return `YAML parse error (${truncateText(reason, 120)})`;
}

/** An alias shares its anchor's value, so loading is cheap; the cost arises when the result is traversed. */
function exceedsAliasLimit(root: object, maxValueCount: number): boolean {
  const seen = new Set<object>();
  const pending = [root];
  let expandedCount = 0;
  for (let value = pending.pop(); value !== undefined; value = pending.pop()) {
    const children: unknown[] = Object.values(value);
    if (seen.has(value)) expandedCount += children.length;
    if (expandedCount > maxValueCount) return true;
    seen.add(value);
    for (const child of children) if (typeof child === 'object' && child !== null) pending.push(child);
  }
  return false;
}
