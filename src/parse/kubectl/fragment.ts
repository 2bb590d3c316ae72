/** Parses a pasted part of `-o yaml` output, most often the status. */
import { toResourceName } from '../../kubernetes/kinds.ts';
import type { Limits } from '../../kubernetes/limits.ts';
import { UNNAMED } from '../../kubernetes/snapshot.ts';
import { asArray, asObject, asString, type JsonObject } from '../../util/json.ts';
import { Age } from '../objects/fields.ts';
import { findKindByResource } from '../objects/object-path.ts';
import { ELISION_PATTERN } from '../objects/paste.ts';
import { loadYamlChunk } from '../yaml/load.ts';
import type { KubectlCommand } from './command.ts';
import { inferKindFromStatus } from './guess-kind.ts';

const FRAGMENT_START_PATTERN =
  /^\s*(?:(?:metadata|spec|status|conditions|(?:initC|c)ontainerStatuses|lastState|state):$|- last(?:Transition|Probe|Heartbeat|Update)Time: )/;
const TOP_LEVEL_LINE_PATTERN = /^(?:[a-z][\w./-]*:(?: |$)|- [a-z]\w*:)/;
const MAX_LINE_COUNT = 2000;

/** A block of YAML that starts in the middle of an object. */
export class YamlFragment {
  readonly line: number;
  readonly #command: KubectlCommand;
  readonly #baseIndent: number;
  readonly #lines: string[] = [];

  /** Returns null unless `text` starts a fragment. */
  static tryCreate(text: string, line: number, command: KubectlCommand): YamlFragment | null {
    return FRAGMENT_START_PATTERN.test(text) ? new YamlFragment(text, line, command) : null;
  }

  private constructor(text: string, line: number, command: KubectlCommand) {
    this.line = line;
    this.#command = command;
    this.#baseIndent = text.search(/\S/);
    this.addLine(text);
  }

  /** Returns false if `text` is not part of the fragment. */
  addLine(text: string): boolean {
    if (ELISION_PATTERN.test(text)) return true;
    const dedented = text.slice(this.#baseIndent);
    const isInBlock =
      text.search(/\S/) >= this.#baseIndent && (dedented.startsWith(' ') || TOP_LEVEL_LINE_PATTERN.test(dedented));
    const isRestart = dedented === this.#lines[0] && !dedented.startsWith('-');
    if (!isInBlock || isRestart || this.#lines.length >= MAX_LINE_COUNT) return false;
    this.#lines.push(dedented);
    return true;
  }

  /** Returns null if the YAML is invalid or the object's kind cannot be inferred. */
  async parseObject(limits: Limits): Promise<JsonObject | null> {
    // A list of conditions may be followed by its sibling fields.
    const prefix = this.#lines[0]?.startsWith('-') ? 'conditions:\n' : '';
    const loaded = await loadYamlChunk({ text: `${prefix}${this.#lines.join('\n')}\n`, line: this.line }, limits);
    if ('failure' in loaded) return null;
    const value = asObject(loaded.values[0]);
    const status = extractStatus(value);
    const conditions = asArray(status.conditions).map(asObject);
    const statusTerms = [...Object.keys(status), ...conditions.flatMap(({ type, reason }) => [type, reason])];
    const isNamespace =
      asArray(asObject(value.spec).finalizers).includes('kubernetes') || status.phase === 'Terminating';
    const { type = '', name = UNNAMED, namespace } = this.#command;
    const kind =
      inferKindFromStatus(statusTerms) ??
      findKindByResource(toResourceName(type)) ??
      (isNamespace ? 'Namespace' : null);
    if (kind === null || !('metadata' in value || statusTerms.length > 0)) return null;
    // A namespace gets conditions only after its deletion starts.
    const [oldest] = conditions.flatMap(({ lastTransitionTime }) => asString(lastTransitionTime) ?? []).sort();
    const deletionTimestamp = kind === 'Namespace' && status.phase !== 'Active' ? (oldest ?? new Age(0)) : null;
    const metadata = { name, namespace, deletionTimestamp, ...asObject(value.metadata) };
    // Other groups have Subscriptions too, but not with these conditions.
    const apiVersion =
      inferKindFromStatus(statusTerms) === 'Subscription' ? 'operators.coreos.com/v1alpha1' : undefined;
    return { apiVersion, kind, metadata, spec: value.spec, status };
  }
}

function extractStatus(value: JsonObject): JsonObject {
  if ('metadata' in value || 'spec' in value || typeof value.status === 'object') return asObject(value.status);
  const states = [value.state, value.lastState].flatMap((state) => Object.keys(asObject(state)));
  return states.some((state) => state === 'waiting' || state === 'terminated') ? { containerStatuses: [value] } : value;
}
