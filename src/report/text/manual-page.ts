/** Renders one of the package's documentation pages on a terminal. Supports only the Markdown that those pages use. */

import { type Column, renderTable } from '../terminal/table.ts';
import { type Terminal, wrapProse } from '../terminal/terminal.ts';
import { getMaxWidth, wrapWithHangingIndent } from '../terminal/width.ts';

const INDENT = '  ';
/** Matches a fenced block, a heading or a paragraph. */
const BLOCK_PATTERN = /^```.*\n[\s\S]*?^```$|^#.*|(?:^(?!```).+\n?)+/gm;
/** In a report excerpt, matches an annotation with its continuation lines, or the summary under a heading. */
const WRAPPED_SENTENCE_PATTERN = /^ {2}\w+: .*(?:\n {6,}.*)*|(?<=^\w.*\n) {2}\w.*(?:\n {2}\S.*)*/gm;
const LIST_ITEM_PATTERN = /^(?:[-*]|\d+\.) /;

export function renderManualPage(markdown: string, terminal: Terminal): string[] {
  const lines: string[] = [];
  let isUnderHeading = true;
  for (const [block] of markdown.replaceAll('\r\n', '\n').matchAll(BLOCK_PATTERN)) {
    if (!isUnderHeading) lines.push('');
    lines.push(...renderBlock(block.trimEnd(), terminal));
    isUnderHeading = block.startsWith('#');
  }
  return lines;
}

function renderBlock(block: string, terminal: Terminal): string[] {
  if (block.startsWith('#')) return [terminal.style.bold(block.replace(/^#+ /, ''))];
  if (block.startsWith('```')) return renderCodeBlock(block.split('\n').slice(1, -1), terminal);
  if (block.startsWith('|')) return renderMarkdownTable(block.split('\n'), terminal);
  return block.split(/\n(?=(?:[-*]|\d+\.) )/).flatMap((item) => {
    const [marker = ''] = LIST_ITEM_PATTERN.exec(item) ?? [];
    return wrapProse(INDENT + marker, stripMarkup(item.slice(marker.length).replace(/\n */g, ' ')), terminal);
  });
}

/** The examples are report excerpts, wrapped at a width that may exceed this terminal's. */
function renderCodeBlock(lines: readonly string[], { width }: Terminal): string[] {
  if (getMaxWidth(lines) + INDENT.length <= width) return lines.map((line) => line && INDENT + line);
  const unwrapped = lines.join('\n').replace(WRAPPED_SENTENCE_PATTERN, (sentence) => sentence.replace(/\n +/g, ' '));
  return unwrapped.split('\n').flatMap((line) => {
    if (line.length + INDENT.length <= width) return line && INDENT + line;
    const [prefix = ''] = /^ {0,8}(?:\w+: )?/.exec(line) ?? [];
    return wrapWithHangingIndent(INDENT + prefix, line.slice(prefix.length).trim().replace(/ {3,}/g, '  '), width);
  });
}

function renderMarkdownTable([head = '', , ...body]: readonly string[], terminal: Terminal): string[] {
  const columns = parseTableCells(head).map(
    (heading, index): Column<string[]> => ({ heading, text: (cells) => cells[index] ?? '', overflow: 'wrap' }),
  );
  const lines = renderTable(columns, body.map(parseTableCells), { ...terminal, width: terminal.width - INDENT.length });
  return lines.map((line) => INDENT + line);
}

function parseTableCells(row: string): string[] {
  const cells = row.split(/(?<!\\)\|/).slice(1, -1);
  return cells.map((cell) => stripMarkup(cell.trim()).replaceAll('\\|', '|').replaceAll('`', ''));
}

/** Removes emphasis, and link targets other than web URLs. */
function stripMarkup(text: string): string {
  return text
    .replace(/\*\*([^*]+)\*\*/g, '$1')
    .replace(/\[([^\]]+)\]\((https?:[^)]+)\)/g, '$1 ($2)')
    .replace(/\[([^\]]+)\]\([^)]+\)/g, '$1');
}
