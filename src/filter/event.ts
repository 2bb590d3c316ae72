/** Filters on audit event fields that are only in the event's text, and not in the request table. */
import { asObject, asString, type JsonObject, tryParseJson } from '../util/json.ts';
import { combineWithAnd, createFieldPredicate, createGlobPredicate, type StringPredicate } from './patterns.ts';

export interface EventFilter {
  uris?: readonly string[] | undefined;
  /** `key` or `key=value`, with wildcards. All must match. */
  annotations?: readonly string[] | undefined;
}

/** Returns null if both `uris` and `annotations` are empty. */
export function createAuditEventPredicate({ uris = [], annotations = [] }: EventFilter): StringPredicate | null {
  if (uris.length + annotations.length === 0) return null;
  const matchesUri = createFieldPredicate(uris, (event: JsonObject) => asString(event.requestURI));
  const matches = combineWithAnd([matchesUri, ...annotations.map(createAnnotationPredicate)]);
  // Only matching events retain their text, so a request without text did not match, even for an exclusion.
  return (text) => text !== '' && matches(asObject(tryParseJson(text)));
}

function createAnnotationPredicate(annotation: string): (event: JsonObject) => boolean {
  const [key = '', value = '*'] = annotation.split(/=(.*)/s);
  const [matchesKey, matchesValue] = [createGlobPredicate(key), createGlobPredicate(value)];
  const isMatch = ([name, text]: [string, unknown]) => matchesKey(name) && matchesValue(asString(text) ?? '');
  return (event) => Object.entries(asObject(event.annotations)).some(isMatch);
}
