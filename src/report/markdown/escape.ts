/** Escapes input text for GitHub Markdown, so that it produces no markup, HTML, link or mention. */
import { sanitize } from '../sanitize.ts';

const MARKUP_PATTERN = /[\\`*_[\]|~$]/g;
const BLOCK_START_PATTERN = /^(\d*)([#+=.)-])/;
/** Mentions, URLs and issue references are autolinked even when escaped, but not when split by a zero-width space. */
const AUTOLINK_START_PATTERN = /@|:(?=\/\/)|www(?=\.)|#(?=\d)/gi;
/** Renderers handle these characters inconsistently inside a code span in a table. */
const UNSAFE_IN_CODE_PATTERN = /[`|\\<>[]/;

/** The result is safe in a paragraph, heading, list item or table cell. */
export function escapeMarkdown(text: string): string {
  return sanitize(text)
    .trim()
    .replace(MARKUP_PATTERN, '\\$&')
    .replace(BLOCK_START_PATTERN, '$1\\$2')
    .replaceAll('&', '&amp;')
    .replaceAll('<', '&lt;')
    .replaceAll('>', '&gt;')
    .replace(AUTOLINK_START_PATTERN, '$&&#8203;');
}

/** Returns a code span if that is safe, and escaped text otherwise. */
export function formatCodeSpan(text: string): string {
  const line = sanitize(text).trim();
  return line === '' || UNSAFE_IN_CODE_PATTERN.test(line) ? escapeMarkdown(text) : `\`${line}\``;
}

/** Escapes `text`, preserving backtick-delimited commands as code spans. */
export function formatMarkdownProse(text: string): string {
  const parts = text.split(/(?<=^| )`([^`]+)`/);
  return parts.reduce((result, part, index) => {
    if (index % 2 === 0) return result + (index > 0 && part.startsWith(' ') ? ' ' : '') + escapeMarkdown(part);
    return `${result}${result === '' || result.endsWith(' ') ? '' : ' '}${formatCodeSpan(part)}`;
  }, '');
}

/** Wraps one line in a fence that is longer than any backtick run in `text`. */
export function formatCodeBlock(text: string, language: string): string {
  const longestRun = (text.match(/`+/g) ?? []).reduce((max, run) => Math.max(max, run.length), 2);
  const fence = '`'.repeat(longestRun + 1);
  return `${fence}${language}\n${sanitize(text)}\n${fence}`;
}

/** The cells must already be escaped. */
export function formatMarkdownTable(headings: readonly string[], rows: readonly (readonly string[])[]): string {
  return [headings, headings.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}
