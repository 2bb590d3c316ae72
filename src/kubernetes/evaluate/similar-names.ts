/** Finds the names that plausibly differ from a given one by mistake. */
import { getEditDistance } from '../../util/suggest.ts';

const MAX_EDIT_DISTANCE = 2;

const normalizeSeparators = (name: string) => name.replaceAll(/[_./]/g, '-');

/** Whether two different names plausibly differ by a typing error, by case, or by a separated prefix or suffix. */
export function isSimilarName(first: string, second: string): boolean {
  if (first === second) return false;
  const [a, b] = [first.toLowerCase(), second.toLowerCase()];
  const [shorter, longer] = a.length <= b.length ? [a, b] : [b, a];
  if (shorter.length < 3) return a === b;
  const editDistance = getEditDistance(a, b);
  if (editDistance <= (shorter.length < 8 ? 1 : MAX_EDIT_DISTANCE)) return true;
  // A transposition counts as two edits.
  if (editDistance === 2 && a.split('').sort().join('') === b.split('').sort().join('')) return true;
  const [whole, part] = [normalizeSeparators(longer), normalizeSeparators(shorter)];
  return whole.startsWith(`${part}-`) || whole.endsWith(`-${part}`);
}

/** Returns the prefixes and suffixes of `key` that a hyphen separates from the rest. */
function listAffixes(key: string): string[] {
  return [...key.matchAll(/-/g)].flatMap(({ index }) => [key.slice(0, index), key.slice(index + 1)]);
}

interface TrieNode {
  children: Map<string, TrieNode>;
  /** The key that ends at this node. */
  key?: string;
}

/** Answers `isSimilarName` for many items without a comparison with each: a trie finds typos, and a map affixes. */
export class SimilarNameIndex<Item> {
  readonly #root: TrieNode = { children: new Map() };
  readonly #entriesByKey: Map<string, { item: Item; name: string; index: number }[]>;
  readonly #keysByAffix = new Map<string, string[]>();
  readonly #results = new Map<string, readonly Item[]>();

  constructor(items: readonly Item[], getName: (item: Item) => string) {
    const entries = items.map((item, index) => ({ item, name: getName(item), index }));
    this.#entriesByKey = Map.groupBy(entries, ({ name }) => normalizeSeparators(name.toLowerCase()));
    for (const key of this.#entriesByKey.keys()) {
      let node = this.#root;
      for (const character of key.split(''))
        node = node.children.getOrInsertComputed(character, () => ({ children: new Map() }));
      node.key = key;
      for (const affix of listAffixes(key)) this.#keysByAffix.getOrInsertComputed(affix, () => []).push(key);
    }
  }

  /** Returns the items whose name is similar to `name`, in their original order. */
  listSimilar(name: string): readonly Item[] {
    return this.#results.getOrInsertComputed(name, () => {
      const key = normalizeSeparators(name.toLowerCase());
      const keys = new Set([...listAffixes(key), ...(this.#keysByAffix.get(key) ?? [])]);
      const visitNode = (node: TrieNode | undefined, index: number, remainingEdits: number): void => {
        if (node === undefined) return;
        if (index < key.length) visitNode(node.children.get(key.charAt(index)), index + 1, remainingEdits);
        if (node.key !== undefined && key.length - index <= remainingEdits) keys.add(node.key);
        if (remainingEdits === 0) return;
        // A deletion, then each insertion and substitution.
        if (index < key.length) visitNode(node, index + 1, remainingEdits - 1);
        for (const [character, child] of node.children) {
          if (character === key[index]) continue;
          visitNode(child, index, remainingEdits - 1);
          if (index < key.length) visitNode(child, index + 1, remainingEdits - 1);
        }
      };
      visitNode(this.#root, 0, MAX_EDIT_DISTANCE);
      return [...keys]
        .flatMap((candidate) => this.#entriesByKey.get(candidate) ?? [])
        .filter((entry) => isSimilarName(name, entry.name))
        .sort((a, b) => a.index - b.index)
        .map(({ item }) => item);
    });
  }
}
