import { formatObjectReference } from '../kubernetes/object.ts';
import { findMaxBy, type NonEmpty, sumBy } from '../util/collections.ts';
import { formatList, pluralize } from '../util/format-text.ts';
import type { Diagnostic, Message } from './rule.ts';

/** The engine shows only a few records, so they are collected from only this many diagnostics. */
const MAX_RECORD_SOURCE_COUNT = 8;

/** Merges the objects, actors, times, counts and records of `diagnostics`. The other fields are the first one's. */
export function combineDiagnostics<T extends Diagnostic>(diagnostics: NonEmpty<T>): T {
  const [primary] = diagnostics;
  const latest = findMaxBy(diagnostics, ({ to }) => to);
  const earliest = diagnostics.reduce((a, b) => (b.from < a.from ? b : a));
  const recordSources = new Set([earliest, ...diagnostics.slice(0, MAX_RECORD_SOURCE_COUNT), latest]);
  return {
    ...primary,
    from: earliest.from,
    to: latest.to,
    objects: diagnostics.flatMap(({ objects }) => objects),
    actors: [...new Set(diagnostics.flatMap(({ actors }) => actors))],
    count: sumBy(diagnostics, ({ count }) => count),
    ongoing: diagnostics.some(({ ongoing }) => ongoing),
    unresolved: diagnostics.some(({ unresolved }) => unresolved),
    records: [...recordSources].flatMap(({ records }) => records),
    ...(primary.identities && { identities: diagnostics.flatMap(({ identities }) => identities ?? []) }),
  };
}

/** Returns `message`, which describes the first diagnostic of `group`, with a note that counts the others. */
export function formatFirstMember([first, ...others]: NonEmpty<Diagnostic>, message: Message): Message {
  if (others.length === 0) return message;
  const subject = formatList(first.objects.map(formatObjectReference));
  const note = `this describes ${subject}; the same happened to ${pluralize(others.length, 'more object')}`;
  return { ...message, notes: [note, ...(message.notes ?? [])] };
}

const MAX_PARTIAL_NOTE_COUNT = 3;

/** Returns a few notes of only some diagnostics, prefixed with their objects, and then the notes common to all. */
export function mergeNotes(diagnostics: readonly (Pick<Diagnostic, 'objects'> & { notes: string[] })[]): string[] {
  const pairs = diagnostics.flatMap(({ notes, objects }) => notes.map((note) => ({ note, name: objects[0]?.name })));
  const byNote = [...Map.groupBy(pairs, ({ note }) => note).values()];
  const partialNotes = byNote
    .filter(({ length }) => length < diagnostics.length)
    .slice(0, MAX_PARTIAL_NOTE_COUNT)
    .map(([{ note, name }, ...rest]) =>
      name ? `on ${name}${rest.length > 0 ? ` and ${rest.length} more` : ''}, ${note}` : note,
    );
  return [...partialNotes, ...byNote.filter(({ length }) => length >= diagnostics.length).map(([{ note }]) => note)];
}
