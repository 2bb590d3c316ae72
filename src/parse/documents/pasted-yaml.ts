import { containsAuditYaml, isYamlLine } from '../audit/forms/markers.ts';
import type { ParseContext } from '../context.ts';
import type { Line } from '../line.ts';
import { readPastedObject } from '../objects/paste.ts';
import { isPrefixedRecordStart } from '../wrappers/prefixes.ts';
import { readAuditYaml } from './audit-yaml.ts';
import type { RecordFinder } from './records.ts';

const BLOCK_START_PATTERN = /^([ \t>]{0,64})((?:apiVersion|kind|insertId): )\S+\s*$/;
const BLOCK_SCALAR_START_PATTERN = /[:-] [|>][\d+-]{0,2}$/;
/** An object's top-level keys are lowercase, so these lines are prose, a shell prompt or another document. */
const BLOCK_END_PATTERN = /^(?:[A-Z#]|---|\.\.\.)/;

interface YamlBlock {
  firstLine: Line;
  /** Indentation and quote marks. */
  linePrefix: string;
  /** The block's first key. A repeat of it starts the next block. */
  firstKey: string;
  lines: string[];
  size: number;
  /** Lines indented further than this belong to a block scalar and may have any content. */
  scalarIndent: number;
}

/** Extracts YAML blocks from prose. It receives raw lines, since indentation is significant. */
export class PastedYamlReader {
  readonly #context: ParseContext;
  readonly #records: RecordFinder;
  #block: YamlBlock | null = null;

  constructor(context: ParseContext, records: RecordFinder) {
    this.#context = context;
    this.#records = records;
  }

  get isOpen(): boolean {
    return this.#block !== null;
  }

  /** Opens a block if `raw` starts one. */
  tryStart(raw: string, firstLine: Line): void {
    const [, linePrefix, firstKey] = BLOCK_START_PATTERN.exec(raw) ?? [];
    if (linePrefix === undefined || firstKey === undefined) return;
    const lines = [raw.slice(linePrefix.length)];
    this.#block = { firstLine, linePrefix, firstKey, lines, size: raw.length, scalarIndent: Infinity };
  }

  /** Returns false if `raw` is not part of the open block; the caller must then call `flush`. */
  tryContinue(raw: string): boolean {
    const block = this.#block;
    if (block === null || block.size > this.#context.options.limits.yamlBytes) return false;
    const isBlank = raw.trimEnd() === block.linePrefix.trimEnd() || raw.trim() === '';
    const text = isBlank ? '' : raw.slice(block.linePrefix.length);
    if (!isBlank && !(raw.startsWith(block.linePrefix) && acceptBlockLine(block, text))) return false;
    block.lines.push(text);
    block.size += text.length + 1;
    return true;
  }

  async flush(): Promise<void> {
    if (this.#block === null) return;
    const { firstLine, lines } = this.#block;
    const text = `${lines.join('\n')}\n`;
    this.#block = null;
    if (isInBraces(lines)) await readAuditYaml(`{${text}}`, firstLine, this.#records, this.#context);
    else if (containsAuditYaml(text)) await readAuditYaml(text, firstLine, this.#records, this.#context);
    else if (await readPastedObject({ text, line: firstLine.lineNumber }, firstLine.source, this.#context))
      this.#context.hasObjects = true;
  }
}

/** True for `kubectl -o kyaml` output, whose braces are outside the block. */
function isInBraces([firstLine = '']: readonly string[]): boolean {
  return firstLine.trimEnd().endsWith('",');
}

function acceptBlockLine(block: YamlBlock, text: string): boolean {
  if (isInBraces(block.lines)) return true;
  const content = text.trimStart();
  const indent = text.length - content.length;
  if (indent > block.scalarIndent) return true;
  block.scalarIndent = BLOCK_SCALAR_START_PATTERN.test(content) ? indent : Infinity;
  if (!isYamlLine(text) || text.startsWith(block.firstKey) || BLOCK_END_PATTERN.test(text)) return false;
  return isYamlLine(content) || !isPrefixedRecordStart(content);
}
