/** Combines data, script and styles into one file, whose Content Security Policy blocks all other resources. */
import { hash } from 'node:crypto';
import { formatObjectReference } from '../../kubernetes/object.ts';
import { truncateText } from '../../util/format-text.ts';
import { readPackageFile } from '../../util/package.ts';
import { escapeJsonControls } from '../json.ts';
import { sanitize } from '../sanitize.ts';
import type { PageData } from './data.ts';

const MAX_FALLBACK_FINDING_COUNT = 50;

export function renderDocument(data: PageData): string {
  const script = readPackageFile('dist/page.js').toString();
  const styles = readPackageFile('dist/page.css').toString();
  const policy = [
    "default-src 'none'",
    `script-src 'sha256-${hash('sha256', script, 'base64')}'`,
    `style-src 'sha256-${hash('sha256', styles, 'base64')}'`,
    "base-uri 'none'",
    "form-action 'none'",
    "require-trusted-types-for 'script'",
  ];
  const title = escapeHtml(`${data.page === 'timeline' ? data.title : (data.inputs[0] ?? '')} · inquest`);
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy.join('; ')}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title>
<style>${styles}</style>
</head>
<body>
<div class="fallback">
<h1>${title}</h1>
<p>The charts need this file's own script. If a server blocks it, download the file and open it from disk.</p>
${renderFallbackFindings(data).join('\n')}
</div>
<script type="application/json">${toScriptSafeJson(data)}</script>
<script>${script}</script>
</body>
</html>
`;
}

/** Escapes `<`, the only character that can end a script element or change how it is parsed. */
export function toScriptSafeJson(value: unknown): string {
  return escapeJsonControls(JSON.stringify(value)).replaceAll('<', '\\u003c');
}

/** Renders findings as static HTML, since some CI servers block scripts in artifacts. */
function renderFallbackFindings(data: PageData): string[] {
  const findings = data.page === 'report' ? data.findings.slice(0, MAX_FALLBACK_FINDING_COUNT) : [];
  return findings.map(({ severity, rule, object, summary }) => {
    const heading = [severity, rule, object && formatObjectReference(object)].join(' ');
    return `<p><b>${escapeHtml(truncateText(heading, 200))}</b><br>${escapeHtml(truncateText(summary, 500))}</p>`;
  });
}

function escapeHtml(text: string): string {
  return sanitize(text).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}
