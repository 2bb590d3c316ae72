import { createRequire } from 'node:module';
import type * as Levenshtein from 'fastest-levenshtein';
import { compareStrings } from './format-text.ts';

let levenshtein: typeof Levenshtein | undefined;

/** Loads its library on the first call, since most runs compare no names. */
export function getEditDistance(a: string, b: string): number {
  if (levenshtein === undefined) {
    const load: (name: 'fastest-levenshtein') => typeof Levenshtein = createRequire(import.meta.url);
    levenshtein = load('fastest-levenshtein');
  }
  return levenshtein.distance(a, b);
}

/** Returns the candidates that contain `word`, are its prefix, or are within a few edits of it, closest first. */
export function findClosestMatches(word: string, candidates: Iterable<string>, maxCount: number): string[] {
  const lowerWord = word.toLowerCase();
  const maxDistance = Math.max(2, Math.floor(lowerWord.length / 3));
  const matches: { text: string; edits: number }[] = [];
  for (const text of new Set(candidates)) {
    const lowerCandidate = text.toLowerCase();
    const edits = getEditDistance(lowerWord, lowerCandidate);
    // Kubernetes derives many names by appending a suffix, such as a pod's from its workload's.
    const isPrefix =
      lowerCandidate.length >= 3 && ['-', '_'].some((separator) => lowerWord.startsWith(lowerCandidate + separator));
    if (edits <= maxDistance || isPrefix || (lowerWord.length >= 3 && lowerCandidate.includes(lowerWord)))
      matches.push({ text, edits });
  }
  matches.sort((a, b) => a.edits - b.edits || compareStrings(a.text, b.text));
  return matches.slice(0, maxCount).map(({ text }) => text);
}

export function formatSuggestion(word: string, candidates: Iterable<string>): string | null {
  const [nearest] = findClosestMatches(word, candidates, 1);
  return nearest === undefined ? null : `did you mean "${nearest}"?`;
}
