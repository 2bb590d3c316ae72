import { toUnicodeEscape } from './sanitize.ts';

/** Control characters that JSON allows unescaped in a string but that a terminal interprets. */
const UNESCAPED_CONTROL_PATTERN = /[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g;

/** Returns equivalent JSON that is safe to print to a terminal. */
export function escapeJsonControls(json: string): string {
  return json.replace(UNESCAPED_CONTROL_PATTERN, toUnicodeEscape);
}

/** Returns indented JSON with a trailing newline. */
export function renderJson(value: unknown): string {
  return `${escapeJsonControls(JSON.stringify(value, null, 2))}\n`;
}
