/** C0, DEL and C1 controls, line and paragraph separators, and bidirectional controls. */
const CONTROL_PATTERN = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;

/** Makes input text safe to print on one line: a tab becomes a space, and other control characters are escaped. */
export function sanitize(text: string): string {
  return text.replace(CONTROL_PATTERN, escapeControl);
}

function escapeControl(control: string): string {
  if (control === '\t') return ' ';
  if (control === '\n') return '\\n';
  return control <= '\xff' ? `\\x${control.charCodeAt(0).toString(16).padStart(2, '0')}` : toUnicodeEscape(control);
}

export function toUnicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

export const collapseWhitespace = (text: string): string => text.replace(/\s+/g, ' ').trim();
