import { findBuiltInGroup, isClusterScoped, toResourceName } from '../../kubernetes/kinds.ts';
import type { Listing, ObjectForm } from '../../kubernetes/snapshot.ts';
import type { Source } from '../../kubernetes/source.ts';
import { asArray, asObject, asString, detachString, isObject, type JsonObject } from '../../util/json.ts';
import type { ParseOptions, Sink } from '../sink.ts';
import { toClusterEvent } from './event.ts';
import { asDetachedString, hasObjectName, parseApiGroup } from './fields.ts';
import { getNamespaceInPath, inferTypeFromPath, type ObjectPath, parseObjectPath } from './object-path.ts';
import { isManifest, toSnapshot } from './snapshot.ts';

interface ObjectType {
  group: string;
  kind: string;
}

/** A parsed value and the line where it starts. */
export interface LocatedValue {
  value: unknown;
  line: number | null;
}

export function isList(value: JsonObject): boolean {
  const kind = asString(value.kind);
  if (kind === null) return asString(value.apiVersion) !== null && Array.isArray(value.items);
  // A custom resource may be called AccessList, but only an object has a name.
  return kind.endsWith('List') && (Array.isArray(value.items) || !hasObjectName(value));
}

const isEventType = (type: ObjectType | null) =>
  type?.kind === 'Event' && (type.group === '' || type.group === 'events.k8s.io');

/** Turns the parsed objects of one file into Events and snapshots. */
export class ObjectCollector {
  readonly path: ObjectPath;
  /** True once anything has been sent to the sink. */
  hasEmitted = false;
  /** The line numbers of list items that lack required fields. */
  readonly incompleteItemLines: (number | null)[] = [];
  /** The line of the table header, if the objects are rows. */
  headerLine: number | undefined;
  readonly #source: Source;
  readonly #sink: Sink;
  readonly #options: ParseOptions;
  readonly #form: ObjectForm;

  constructor(source: Source, sink: Sink, options: ParseOptions, form: ObjectForm = 'object') {
    this.#form = form;
    this.path = parseObjectPath(source.file);
    this.#source = source;
    this.#sink = sink;
    this.#options = options;
  }

  /** Takes one object or a whole list. False if it is neither. `isListItem` is for a list that is read item by item. */
  addValue({ value, line }: LocatedValue, isListItem = false): boolean {
    if (!isObject(value)) return false;
    if (!isList(value)) return this.#addObject(value, line, null, isListItem);
    return this.addList(
      value,
      asArray(value.items).map((item) => ({ value: item, line })),
    );
  }

  /** Adds a list whose `items` were parsed separately from its other fields. */
  addList(list: JsonObject, items: readonly LocatedValue[]): boolean {
    const group = parseApiGroup(list.apiVersion);
    if (group === 'audit.k8s.io' || (group === null && items.length === 0 && list.items === undefined)) return false;
    const kind = asString(list.kind)?.replace(/List$/, '') || null;
    const itemType =
      kind === null ? inferTypeFromPath(this.path) : this.#resolveType({ kind, apiVersion: list.apiVersion }, null);
    const invalidItemLines: (number | null)[] = [];
    let hasEvents = isEventType(itemType);
    for (const { value, line } of items) {
      if (!this.#addObject(asObject(value), line, itemType, true)) invalidItemLines.push(line);
      else hasEvents ||= isEventType(this.#resolveType(asObject(value), itemType));
    }
    if (hasEvents) this.#markEventsCollected();
    // kubectl writes `kind` after `items`, so a list without it is truncated.
    const lacksKind = list.kind === undefined && group !== null && this.path.resource === null;
    if (lacksKind) this.markListIncomplete();
    else if (items.length === 0) this.#addEmptyListing(itemType);
    const isRecognized = hasEvents || invalidItemLines.length < items.length;
    if (isRecognized || this.path.isMustGatherLayout)
      for (const line of invalidItemLines) this.incompleteItemLines.push(line);
    return isRecognized || (items.length === 0 && group !== null);
  }

  markListIncomplete(): void {
    this.#addListing(null);
  }

  #addListing(scope: Listing['scope']): void {
    const { headerLine } = this;
    if (this.#options.objects)
      this.#sink.emit({ type: 'listing', value: { source: this.#source, scope, ...(headerLine && { headerLine }) } });
  }

  /** Only the path gives the namespace of an empty list. */
  #addEmptyListing(itemType: ObjectType | null): void {
    const resource = itemType === null ? this.path.resource : this.#resolveResource(itemType);
    if (resource === null) return;
    const isGlobal = isClusterScoped(resource, itemType?.group ?? this.path.group ?? '');
    const namespace = isGlobal ? '' : getNamespaceInPath(this.#source.file);
    if (namespace !== null) this.#addListing({ resource, namespace });
  }

  #resolveType(value: JsonObject, itemType: ObjectType | null): ObjectType | null {
    const kind = asString(value.kind) ?? itemType?.kind ?? (isObject(value.involvedObject) ? 'Event' : null);
    if (kind === null) return null;
    const listGroup = kind === itemType?.kind ? itemType.group : null;
    const group = parseApiGroup(value.apiVersion) ?? listGroup ?? findBuiltInGroup(toResourceName(kind));
    return group === null ? null : { group, kind };
  }

  #addObject(value: JsonObject, line: number | null, itemType: ObjectType | null, isListItem: boolean): boolean {
    const type = this.#resolveType(value, itemType);
    if (type === null) return false;
    if (isEventType(type)) return this.#addEvent(value, line);
    const metadata = asObject(value.metadata);
    const name = asDetachedString(metadata.name);
    if (name === null) return false;
    if (!this.#options.objects || type.kind === 'Event') return true;
    const { group } = type;
    const resource = this.#resolveResource(type);
    const namespace = isClusterScoped(resource, group) ? '' : (asDetachedString(metadata.namespace) ?? '');
    const object = { group, resource, namespace, name };
    // The path of a collector's file shows that its objects are live.
    const form = this.#form === 'object' && this.path.resource === null && isManifest(value) ? 'manifest' : this.#form;
    this.#sink.emit({
      type: 'snapshot',
      value: toSnapshot(value, { source: this.#source, line, object, kind: detachString(type.kind) }, form),
    });
    if (isListItem && form !== 'manifest') this.#addListing({ resource, namespace });
    this.hasEmitted = true;
    return true;
  }

  /** A custom resource can have any plural, so the file path takes precedence over the plural inferred from `kind`. */
  #resolveResource({ group, kind }: ObjectType): string {
    const inferredResource = toResourceName(kind);
    const { resource } = this.path;
    return resource !== null && this.path.group === group && findBuiltInGroup(inferredResource) !== group
      ? resource
      : detachString(inferredResource);
  }

  #addEvent(value: JsonObject, line: number | null): boolean {
    if (!isObject(value.involvedObject ?? value.regarding)) return false;
    if (!this.#options.objects) return true;
    const event = toClusterEvent(value, this.#source, line);
    if (event === null) return false;
    if (!this.hasEmitted && this.path.resource === 'events') this.#markEventsCollected();
    this.#sink.emit({ type: 'event', value: event });
    this.hasEmitted = true;
    return true;
  }

  #markEventsCollected(): void {
    if (!this.#options.objects) return;
    this.#sink.emit({ type: 'eventList' });
    this.hasEmitted = true;
  }
}
