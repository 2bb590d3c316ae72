import { stripGeneratedSuffix } from '../kubernetes/actor.ts';

/** Messages with a common prefix of this length are treated as identical. */
const MAX_PATTERN_LENGTH = 400;

const WORD_PATTERN = /[\wµ](?:[\wµ.:-]*[\wµ])?/g;
const NUMERIC_PATTERN = /^(?:[\d.:TZ-]|[nuµm]?s|[mh]|[KMG]i?B?)+$/;
const HEXADECIMAL_PATTERN = /^(?:0x|sha256:)?[\da-f:-]{7,}$/i;

/** Returns the first line with `*` for numbers, times, addresses, IDs and generated suffixes. Mask secrets first. */
export function toMessagePattern(message: string): string {
  const prefix = message.length > MAX_PATTERN_LENGTH ? `${message.slice(0, MAX_PATTERN_LENGTH - 1)}…` : message;
  const [line = ''] = prefix.split('\n', 1);
  return line.replace(WORD_PATTERN, (word) => {
    const stem = stripGeneratedSuffix(word);
    if (stem !== word) return `${replaceNumbers(stem)}-*`;
    return /\d/.test(word) ? replaceNumbers(word) : word;
  });
}

function replaceNumbers(word: string): string {
  if (/^\d/.test(word) && NUMERIC_PATTERN.test(word)) return '*';
  if (HEXADECIMAL_PATTERN.test(word) && /\d/.test(word)) return '*';
  // Keep digits that are adjacent to letters, as in k8s, v1 and x509.
  return word
    .replace(/(?<=^|[_.:-])(?:(?=[a-f]{0,12}\d)[\da-f]{7,}|\d+)(?=$|[_.:-])/g, '*')
    .replace(/\*(?:[.:-]\*)+/g, '*');
}
