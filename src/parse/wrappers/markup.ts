/** Strips the markup that issue trackers, chat tools and people add to pasted lines. */
import { KLOG_PREFIX } from '../../kubernetes/klog.ts';

const QUOTE_PREFIX = String.raw`^([ \t>]{0,64})`;
const JIRA_TAG = String.raw`\{(?:code(?::[^{}"]{0,100})?|noformat|quote)\}`;
const PROSE = "[A-Za-z][A-Za-z ,.:'-]{0,200}";
const OPENING_TAG_PATTERN = new RegExp(`${QUOTE_PREFIX}(?:(?:${PROSE})?${JIRA_TAG}|\`\`\`)(?= ?\\S)`);
const CLOSING_TAG_PATTERN = /\{(?:code|noformat|quote)\}$|```$/;

const TIME = String.raw`\d{4}-\d\d-\d\dT[\d:.]{8,18}Z`;
/** Stricter than the general record pattern, since the prefixes below are common in other text. */
const ENTRY_START = String.raw`(?:${TIME} )?(?:${KLOG_PREFIX}\d\d\.|time="\d|\{"(?:level|ts)":)|${TIME}\t`;
const PREFIX_PATTERNS = [
  // A bullet, a numbered list, and `cat -n`
  String.raw`[-*•] |\d{1,3}[.)] |\d{1,10}\t`,
  // `docker compose logs`, and the console of a CI job
  String.raw`[\w.-]{1,100} {1,40}\| |\[${TIME}\] `,
  // The end of a sentence that introduces the line
  `[A-Z][a-z']{0,20} ${PROSE}: `,
];
const PREFIX_PATTERN = new RegExp(`${QUOTE_PREFIX}(?:${PREFIX_PATTERNS.join('|')})(?=\`|${ENTRY_START})`);
const INLINE_CODE_PATTERN = new RegExp(
  `${QUOTE_PREFIX}(?:\`(?=${ENTRY_START})(.*)\`|\\{\\{(?=${ENTRY_START})(.*)\\}\\})$`,
);

/** Keeps indentation and quote marks, and a tag on its own line, which ends the preceding block. */
export function stripMarkup(line: string): string {
  const text = stripClosingTag(line)
    .replace(OPENING_TAG_PATTERN, '$1')
    .replace(PREFIX_PATTERN, '$1')
    .replace(INLINE_CODE_PATTERN, '$1$2$3');
  return stripUnpairedBacktick(text);
}

/** A multi-line paste may have one backtick before its first line and one after its last. */
function stripUnpairedBacktick(line: string): string {
  const offset = line.indexOf('`');
  if (offset === -1 || offset !== line.lastIndexOf('`')) return line;
  if (offset === 0) return line.slice(1);
  return offset === line.length - 1 && !/[(:] ?`$/.test(line) ? line.slice(0, -1) : line;
}

function stripClosingTag(line: string): string {
  const tag = CLOSING_TAG_PATTERN.exec(line.slice(-'{noformat}'.length))?.[0];
  const rest = tag === undefined ? line : line.slice(0, -tag.length).trimEnd();
  return tag !== undefined && /[^\s>]/.test(rest) ? rest : line;
}
