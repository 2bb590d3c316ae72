import { replaceMatches } from '../../util/regex.ts';
import { ESCAPE_PATTERN } from './addresses.ts';

/** A shorter fragment does not identify a name and would cause false matches. */
const MIN_FRAGMENT_LENGTH = 8;

const TOKEN_PATTERN = new RegExp(String.raw`${ESCAPE_PATTERN}|([\p{L}\p{N}][\p{L}\p{N}._-]*)`, 'gu');
const WORD_PATTERN = /[\p{L}\p{N}]+/gu;

/** Kubernetes truncates a generated name to 63 characters, including its random suffix. */
const GENERATED_NAME = { length: 63, suffixLength: 5 };

/** Words that are common both in host names and in other text. */
const COMMON_WORD_PATTERN =
  /^(?:admin|apps?|ci|cluster|com|compute|control|core|default|dev|etcd|host|infra|internal|io|ip|k8s|kube|kubernetes|local|master|nodes?|openshift|operator|plane|pool|server|service|system|test|user|worker|us|eu|ap|(?:north|south)?(?:east|west|central)\d*|.|\d+[a-z]?)$/;

/** Finds fragments of names truncated at either end, such as `od-x7k2q-master-0` and `prod-x7k2q-mas...`. */
export class NameFragments<Kind> {
  /** Every substring of `MIN_FRAGMENT_LENGTH` characters of every name. */
  readonly #substrings = new Map<string, Kind>();
  readonly #words = new Map<string, Kind>();

  /** Adds a short word that identifies a name by itself. */
  addWord(word: string, kind: Kind): void {
    this.#words.set(word, kind);
  }

  add(name: string, kind: Kind): void {
    const lowercase = name.toLowerCase();
    for (let index = 0; index + MIN_FRAGMENT_LENGTH <= lowercase.length; index++)
      this.#substrings.set(lowercase.slice(index, index + MIN_FRAGMENT_LENGTH), kind);
  }

  replace(text: string, getReplacement: (kind: Kind, fragment: string) => string): string {
    if (this.#substrings.size === 0) return text;
    return replaceMatches(text, TOKEN_PATTERN, ({ 0: match, 1: token, index }) => {
      if (token === undefined || (token.length < MIN_FRAGMENT_LENGTH && this.#words.size === 0)) return match;
      const lowercase = /[^ -~]/.test(token)
        ? replaceMatches(token, /[A-Z]+/g, ([letters]) => letters.toLowerCase())
        : token.toLowerCase();
      let [result, consumedOffset] = ['', 0];
      for (const { 0: word, index: start } of lowercase.matchAll(WORD_PATTERN)) {
        if (start < consumedOffset) continue;
        const longFragment = this.#matchFragment(lowercase, start);
        const isLong =
          longFragment !== '' &&
          isDistinctive(longFragment, isAdjacentToEllipsis(text, index + start, index + start + longFragment.length));
        const kind = isLong ? this.#substrings.get(longFragment.slice(0, MIN_FRAGMENT_LENGTH)) : this.#words.get(word);
        if (kind === undefined) continue;
        const fragment = isLong ? longFragment : word;
        result += token.slice(consumedOffset, start) + getReplacement(kind, fragment);
        consumedOffset = start + fragment.length;
      }
      return result + token.slice(consumedOffset);
    });
  }

  /** Returns the longest fragment of a name at `start` in `token`, trimmed to whole words; empty if there is none. */
  #matchFragment(token: string, start: number): string {
    let end = start + MIN_FRAGMENT_LENGTH;
    if (!this.#substrings.has(token.slice(start, end))) return '';
    while (this.#substrings.has(token.slice(end + 1 - MIN_FRAGMENT_LENGTH, end + 1))) end++;
    if (token.length === GENERATED_NAME.length && end >= token.length - GENERATED_NAME.suffixLength)
      return token.slice(start, end);
    if (isWordCharacter(token, end)) while (end > start && isWordCharacter(token, end - 1)) end--;
    while (end > start && !isWordCharacter(token, end - 1)) end--;
    return token.slice(start, end);
  }
}

function isWordCharacter(token: string, index: number): boolean {
  return /[^._-]/.test(token.charAt(index));
}

function isAdjacentToEllipsis(text: string, start: number, end: number): boolean {
  const [before, after] = [text.slice(Math.max(start - 4, 0), start), text.slice(end, end + 4)];
  return /(?:…|\.\.\.)[._-]?$/.test(before) || /^[._-]?(?:…|\.\.\.)/.test(after);
}

/** A single plain word is ambiguous: `monitoring` is part of the node name `monitoring-1` and also a namespace. */
function isDistinctive(fragment: string, isMarkedAsTruncated: boolean): boolean {
  const words = fragment.split(/[._-]+/);
  if (fragment.length < MIN_FRAGMENT_LENGTH || words.every((word) => COMMON_WORD_PATTERN.test(word))) return false;
  return isMarkedAsTruncated || words.length > 1 || /\d/.test(fragment);
}
