import { parseSourceLocation } from '../../input/source-location.ts';
import { getSourceId, type Source, type SourceLocation } from '../../kubernetes/source.ts';
import { detachString } from '../../util/json.ts';

/** Interns the sources of one file, so that each is one object however often its prefix occurs. */
export class SourceRegistry {
  readonly #byId = new Map<string, Source>();
  readonly #byPrefix = new Map<Source, Map<string, Source>>();

  constructor(file: Source) {
    this.#byId.set(getSourceId(file), file);
  }

  /** Returns `outer` with its fields overridden by those set in `location`. */
  refine(outer: Source, location: Partial<SourceLocation>): Source {
    const resolveField = (key: Exclude<keyof SourceLocation, 'previous'>) => {
      const value = location[key];
      return typeof value === 'string' ? detachString(value) : outer[key];
    };
    const source = {
      ...outer,
      node: resolveField('node'),
      server: resolveField('server'),
      namespace: resolveField('namespace'),
      pod: resolveField('pod'),
      container: resolveField('container'),
      previous: location.previous === true || outer.previous,
    };
    return this.#byId.getOrInsert(getSourceId(source), source);
  }

  /** Like `refine`, but calls `getLocation` only the first time that `prefix` occurs. */
  resolvePrefix(outer: Source, prefix: string, getLocation: () => Partial<SourceLocation>): Source {
    const sourcesByPrefix = this.#byPrefix.getOrInsertComputed(outer, () => new Map<string, Source>());
    let source = sourcesByPrefix.get(prefix);
    if (source === undefined) {
      source = this.refine(outer, getLocation());
      sourcesByPrefix.set(detachString(prefix), source);
    }
    return source;
  }

  resolvePath(outer: Source, path: string): Source {
    return this.resolvePrefix(outer, `${path}:`, () => parseSourceLocation(path));
  }
}
