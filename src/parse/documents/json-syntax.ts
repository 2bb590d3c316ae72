import type { Token } from 'stream-json/core/parser.js';

/** Tokenizes the next chunk of one JSON document. */
export type Tokenize = (text: string) => readonly Token[] | 'invalid' | 'too-deep';

/** Loads stream-json's tokenizer without its stream wrapper, which drops the tokens that precede an error. */
export async function loadTokenizer(maxDepth: number): Promise<() => Tokenize> {
  const { jsonParser } = await import('stream-json/core/parser.js');
  return () => {
    const parse = jsonParser({ streamValues: false, maxDepth, maxPackedLength: Infinity });
    return (text) => {
      try {
        const tokens = parse(text);
        return typeof tokens === 'object' ? tokens.values : [];
      } catch (error) {
        return error instanceof RangeError ? 'too-deep' : 'invalid';
      }
    };
  };
}

const QUOTE = 0x22;
const BACKSLASH = 0x5c;

/** True if the JSON `text` nests deeper than `limit`. Called before `JSON.parse`, which has no depth limit. */
export function isTooDeep(text: string, limit: number): boolean {
  if (!hasMoreOpeningBracketsThan(text, limit)) return false;
  let depth = 0;
  let isInString = false;
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if (code === QUOTE) isInString = !isInString;
    else if (isInString) index += Number(code === BACKSLASH);
    else if (code === 0x7b || code === 0x5b) depth++;
    else if (code === 0x7d || code === 0x5d) depth--;
    if (depth > limit) return true;
  }
  return false;
}

function hasMoreOpeningBracketsThan(text: string, limit: number): boolean {
  let count = 0;
  for (const bracket of '{[') {
    for (let index = text.indexOf(bracket); index !== -1 && count <= limit; index = text.indexOf(bracket, index + 1))
      count++;
  }
  return count > limit;
}
