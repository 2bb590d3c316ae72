import { toResourceName } from './kinds.ts';
import type { ObjectKey } from './object.ts';

const MAX_SEARCH_LENGTH = 4000;

/** True if `text` names the object. A name such as `cluster` is ambiguous, so the type must closely precede it. */
export function mentionsObject(text: string, { resource, name }: ObjectKey): boolean {
  if (!name || !text.includes(name)) return false;
  const segments = text.slice(0, MAX_SEARCH_LENGTH).split(name, 8);
  const type = resource.replace(/(?:ies|es|s)$/, '');
  return segments.slice(0, -1).some((prefix, index) => {
    const isWholeWord = !/[\w.-]$/.test(prefix) && !/^[.-]?\w/.test(segments[index + 1] ?? '');
    return isWholeWord && prefix.slice(-140).toLowerCase().includes(type);
  });
}

/** Like `mentionsObject`, but also checks the namespace, which is `defaultNamespace` unless `text` names another. */
export function mentionsObjectInNamespace(defaultNamespace: string | null, text: string, object: ObjectKey): boolean {
  const { namespace } = object;
  if (!mentionsObject(text, object)) return false;
  if (!namespace) return true;
  const searchText = text.slice(0, MAX_SEARCH_LENGTH);
  const explicitNamespaces = findAdjacentNamespaces(searchText, object);
  if (explicitNamespaces.length > 0) return explicitNamespaces.includes(namespace);
  if (!defaultNamespace || defaultNamespace === namespace) return true;
  return searchText.matchAll(NAMESPACE_REFERENCE_PATTERN).some((match) => match[1] === namespace);
}

const NAMESPACE_PATTERN = String.raw`([a-z\d-]{1,63})`;
const NAMESPACE_REFERENCE_PATTERN = new RegExp(
  String.raw`\b(?:[Nn]amespaces?|ns)[\s/:="'\\]{1,6}${NAMESPACE_PATTERN}`,
  'g',
);
const NAMESPACE_BEFORE_NAME_PATTERN = new RegExp(
  String.raw`(?:/namespaces/${NAMESPACE_PATTERN}/\w+|(?:^|[\s"'=(])${NAMESPACE_PATTERN})/$`,
);
const NAMESPACE_AFTER_NAME_PATTERN = new RegExp(
  String.raw`^(?:\.${NAMESPACE_PATTERN}\.svc|["'\\]* (?:-n |in (?:the )?namespace )["'\\]*${NAMESPACE_PATTERN})`,
);

/** Finds namespaces next to the name, as in `pod shop/web` and `pod "web" in namespace "shop"`, but not `pod/web`. */
function findAdjacentNamespaces(text: string, { resource, name }: ObjectKey): string[] {
  const matches = text.matchAll(new RegExp(String.raw`(?<![\w.-])${RegExp.escape(name ?? '')}(?![-\w])`, 'g'));
  return [...matches].flatMap(({ 0: { length }, index }) => {
    const [prefix, suffix] = [
      text.slice(Math.max(index - 140, 0), index),
      text.slice(index + length, index + length + 100),
    ];
    const [, pathNamespace, before] = NAMESPACE_BEFORE_NAME_PATTERN.exec(prefix) ?? [];
    const [, hostNamespace, after] = NAMESPACE_AFTER_NAME_PATTERN.exec(suffix) ?? [];
    return pathNamespace ?? hostNamespace ?? after ?? (before && toResourceName(before) !== resource ? before : []);
  });
}

/** Returns the words in `text` that could be object names. */
export function extractCandidateNames(text: string): Set<string> {
  return new Set(text.slice(0, MAX_SEARCH_LENGTH).match(/\w(?:[\w.:-]{0,251}\w)?/g));
}
