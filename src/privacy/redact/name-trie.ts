import { findMatchEnd } from '../../util/regex.ts';
import { ESCAPE_PATTERN } from './addresses.ts';

/** Matches an escape, a word or any other character. A name is therefore found after `\n` or `%3D`. */
const TOKEN_PATTERN = new RegExp(String.raw`${ESCAPE_PATTERN}|[\p{L}\p{N}]+|[^]`, 'guy');

/** Returns `''` at the end of `text`. */
const readToken = (text: string, offset: number) => text.slice(offset, findMatchEnd(TOKEN_PATTERN, text, offset));

/** The maximum length of a host name, which bounds the work at each offset in a text. */
const MAX_NAME_LENGTH = 253;

interface TrieNode<Value> {
  value?: Value;
  children: Map<string, TrieNode<Value>>;
}

const createNode = <Value>(): TrieNode<Value> => ({ children: new Map() });

/** Finds many names in a text in one pass. A name can match within a longer name, but only at word boundaries. */
export class NameTrie<Value> {
  readonly #root = createNode<Value>();

  set(name: string, value: Value): void {
    if (name.length > MAX_NAME_LENGTH) return;
    let node = this.#root;
    for (const token of name.match(TOKEN_PATTERN) ?? [])
      node = node.children.getOrInsertComputed(token.toLowerCase(), createNode<Value>);
    node.value = value;
  }

  /** Calls `getReplacement` with the longest name at each position and its context. Null keeps the name. */
  replace(text: string, getReplacement: (value: Value, before: string, after: string) => string | null): string {
    if (this.#root.children.size === 0) return text;
    let [result, copiedEnd, previous] = ['', 0, ''];
    for (let offset = 0; offset < text.length;) {
      const token = readToken(text, offset);
      const match = this.#findLongest(text, offset, token);
      const next = match === null ? '' : readToken(text, match.end);
      const replacement =
        match && getReplacement(match.value, previous, next + readToken(text, match.end + next.length));
      if (match !== null && replacement !== null) {
        result += text.slice(copiedEnd, offset) + replacement;
        offset = copiedEnd = match.end;
      } else offset += token.length;
      previous = token;
    }
    return result + text.slice(copiedEnd);
  }

  #findLongest(text: string, start: number, firstToken: string): { value: Value; end: number } | null {
    let match = null;
    let node: TrieNode<Value> | undefined = this.#root;
    for (let token = firstToken, end = start; token !== ''; token = readToken(text, end)) {
      node = node.children.get(token.toLowerCase());
      if (node === undefined) break;
      end += token.length;
      if (node.value !== undefined) match = { value: node.value, end };
    }
    return match;
  }
}
