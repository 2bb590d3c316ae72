/** Derives from a regular expression the literal text that every match must have, so that other text can be skipped. */

const MIN_LITERAL_LENGTH = 3;
const MAX_PREFIX_COUNT = 32;

/** Matches an escape, a character class, the start of a group, a quantifier, or one character. */
const TOKEN_PATTERN =
  /\\(?:u\w{4}|x\w\w|c\w|\d+|k<\w+>|.)|\[(?:\\.|[^\]\\])*\]|\((?:\?(?:<?[=!]|[ims-]*:|<[^>]+>))?|[*+?]\??|\{\d+(?:,\d*)?\}\??|./gs;
/** Captures the hex code of one character, or else the characters of which the token matches one. */
const LITERAL_TOKEN_PATTERN = /^(?:\\x([\da-f]{2})|\\(\W)|([^\\.^$(])|\[([\w :=]+)\])$/s;

/** An atom and its quantifier. */
interface Term {
  token: string;
  /** The characters of which the atom matches one. Empty if they are unknown. */
  characters: string[];
  /** A group's alternatives. Null if the atom is no group, or if its alternatives say nothing about the text. */
  branches: Term[][] | null;
  isOptional: boolean;
  isRepeated: boolean;
}

const parseRegExp = (source: string) => parseBranches((source.match(TOKEN_PATTERN) ?? []).reverse());

/** Pops from `tokens` (in reverse order) through the parenthesis that closes the current group. */
function parseBranches(tokens: string[]): Term[][] {
  const branches: Term[][] = [[]];
  for (let token = tokens.pop(); token !== undefined && token !== ')'; token = tokens.pop()) {
    if (token === '|') branches.push([]);
    else branches.at(-1)?.push(parseTerm(token, tokens));
  }
  return branches;
}

function parseTerm(token: string, tokens: string[]): Term {
  const branches = token.startsWith('(') ? parseBranches(tokens) : null;
  const quantifier = (/^(?:[*+?]|\{\d)/.test(tokens.at(-1) ?? '') && tokens.pop()) || '';
  const [, hexCode, ...literals] = LITERAL_TOKEN_PATTERN.exec(token) ?? [];
  return {
    token,
    characters: hexCode ? [String.fromCharCode(Number.parseInt(hexCode, 16))] : literals.join('').split(''),
    // A negative lookaround requires no text, and `(?i:` changes what its text matches.
    branches: /^\(\?(?:<?!|[ims-])/.test(token) ? null : branches,
    isOptional: /^(?:[*?]|\{0)/.test(quantifier),
    isRepeated: /^[*+{]/.test(quantifier),
  };
}

/** Returns literals of which any match of `source` contains one; null if one is under `MIN_LITERAL_LENGTH`. */
export function extractRequiredLiterals(source: string): string[] | null {
  return findLiterals(parseRegExp(source));
}

function findLiterals(branches: Term[][]): string[] | null {
  const literals = branches.map(findBranchLiterals);
  return literals.every((branchLiterals) => branchLiterals !== null) ? literals.flat() : null;
}

function findBranchLiterals(terms: Term[]): string[] | null {
  const candidates: string[][] = [];
  let literal = '';
  for (const { characters, branches, isOptional, isRepeated } of terms) {
    const isLiteral = characters.length === 1 && !isOptional;
    if (isLiteral) literal += characters.join('');
    if (isLiteral && !isRepeated) continue;
    candidates.push([literal]);
    literal = '';
    const groupLiterals = branches === null || isOptional ? null : findLiterals(branches);
    if (groupLiterals !== null) candidates.push(groupLiterals);
  }
  const getMinLength = (literals: string[]) => Math.min(...literals.map(({ length }) => length));
  const best = candidates.reduce((a, b) => (getMinLength(b) > getMinLength(a) ? b : a), [literal]);
  return getMinLength(best) >= MIN_LITERAL_LENGTH ? best : null;
}

/** A possible prefix of a match. If `isComplete`, `text` covers its entire subpattern and can be extended. */
interface Prefix {
  text: string;
  isComplete: boolean;
}

const EMPTY_PREFIX: Prefix = { text: '', isComplete: true };
const UNKNOWN_PREFIXES: Prefix[] = [{ text: '', isComplete: false }];

/** Returns prefixes such that every case-sensitive match of `source` starts with one; `['']` in the worst case. */
export function extractPrefixes(source: string): string[] {
  const texts = parseRegExp(source).flatMap((terms) => findBranchPrefixes(terms).map(({ text }) => text));
  const minimalPrefixes: string[] = [];
  for (const text of texts.sort())
    if (minimalPrefixes.length === 0 || !text.startsWith(minimalPrefixes.at(-1) ?? '')) minimalPrefixes.push(text);
  return minimalPrefixes;
}

function findBranchPrefixes(terms: Term[]): Prefix[] {
  let prefixes = [EMPTY_PREFIX];
  for (const next of terms.map(findTermPrefixes)) {
    const suffixes = next.length > 1 && prefixes.length * next.length > MAX_PREFIX_COUNT ? UNKNOWN_PREFIXES : next;
    prefixes = prefixes.flatMap((prefix) =>
      prefix.isComplete ? suffixes.map(({ text, isComplete }) => ({ text: prefix.text + text, isComplete })) : prefix,
    );
  }
  return prefixes;
}

function findTermPrefixes({ token, characters, branches, isOptional, isRepeated }: Term): Prefix[] {
  // A lookaround consumes no text.
  const groupPrefixes = token.endsWith('=') ? null : branches?.flatMap(findBranchPrefixes);
  const literalPrefixes = characters.map((text) => ({ text, isComplete: true }));
  const atomPrefixes = characters.length > 0 ? literalPrefixes : (groupPrefixes ?? UNKNOWN_PREFIXES);
  const prefixes = isRepeated ? atomPrefixes.map(({ text }) => ({ text, isComplete: false })) : atomPrefixes;
  return isOptional ? [EMPTY_PREFIX, ...prefixes] : prefixes;
}
