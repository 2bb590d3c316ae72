import { sanitize, toUnicodeEscape } from './sanitize.ts';

type Attributes = Record<string, string | number>;

export function formatTextElement(name: string, lines: readonly string[], values: Attributes = {}): string {
  return `<${name}${formatAttributes(values)}>${lines.map(escapeXml).join('\n')}</${name}>`;
}

export function formatAttributes(values: Attributes): string {
  return Object.entries(values)
    .map(([name, value]) => ` ${name}="${escapeXml(String(value)).replaceAll('"', '&quot;')}"`)
    .join('');
}

/** Characters other than controls that XML cannot represent, even as character references. */
const INVALID_XML_CHARACTER_PATTERN = /[\p{Surrogate}\ufffe\uffff]/gu;

function escapeXml(text: string): string {
  const validText = sanitize(text).replace(INVALID_XML_CHARACTER_PATTERN, toUnicodeEscape);
  return validText.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}

/** Returns a JUnit document with one suite. `totals` are its attributes, and `lines` its content. */
export function formatTestSuite(totals: Attributes, lines: readonly string[]): string {
  const attributes = formatAttributes(totals);
  const content = lines.map((line) => `    ${line}\n`).join('');
  const suite = `  <testsuite${attributes}>\n${content}  </testsuite>`;
  return `<?xml version="1.0" encoding="UTF-8"?>\n<testsuites${attributes}>\n${suite}\n</testsuites>\n`;
}
