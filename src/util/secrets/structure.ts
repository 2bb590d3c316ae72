/** Masks a parsed API object or patch by position: Secret data, ConfigMap data, environment variables and arguments. */
import { asString, isObject, type JsonObject, setOwnProperty, tryParseJson } from '../json.ts';
import { findArgumentSecret, isHarmlessValue } from './harmless.ts';
import { findSecretArguments } from './mask.ts';
import {
  isLookupKey,
  isQualifiedKeyName,
  isSecretName,
  isSensitivePair,
  isVariableName,
  suggestsSecret,
} from './names.ts';
import { findQueryValues } from './positions.ts';
import { replaceSpans } from './spans.ts';

interface MaskOptions {
  /** Returns the placeholder for a masked value. */
  maskValue: (value: string) => string;
  /** Applied to each string in no masked position. */
  maskString: (text: string) => string;
  omittedField?: string;
}

/** `plain` is masked by patterns, `secret` entirely, and the other positions unless the value is harmless. */
type Position = 'plain' | 'secret' | 'data' | 'variables' | 'arguments';

/** The fields of a Secret, of a list of them or of a patch to one, that cannot hold its data. */
const PLAIN_SECRET_FIELDS = new Set(['kind', 'apiVersion', 'type', 'immutable', 'op', 'path', 'from']);

function getChildPosition(parent: Position, key: string): Position {
  if (parent !== 'plain') return parent === 'variables' && key === 'valueFrom' ? 'plain' : parent;
  if (key === 'stringData' || key === 'additionalSecrets') return 'secret';
  if (key === 'data' || key === 'binaryData') return 'data';
  if (/^(?:args|arguments|command)$|[a-z](?:Args|Arguments|Command)$/.test(key)) return 'arguments';
  return /(?:^e|[a-z]E)nv(?:s|Vars|ironment)?$|^httpHeaders$/.test(key) ? 'variables' : 'plain';
}

function isSecretField(name: string, value: string): boolean {
  if (isSecretName(name)) return true;
  if (isVariableName(name)) return suggestsSecret(name) && !isHarmlessValue(value, name);
  return isQualifiedKeyName(name) && !isLookupKey(value);
}

export class StructureMasker {
  readonly #options: MaskOptions;

  constructor(options: MaskOptions) {
    this.#options = options;
  }

  /** Returns a masked copy of `body`. `resource` gives the type of a body that has no `kind`, such as a patch. */
  maskBody(body: unknown, resource: string | null): unknown {
    return resource === 'secrets' ? this.#maskSecret(body) : this.#mask(body, 'plain', '');
  }

  #mask(value: unknown, position: Position, name: string | null): unknown {
    if (typeof value === 'string') return this.#maskString(value, position, name);
    if (Array.isArray(value)) return this.#maskArray(value, position, name);
    if (isObject(value)) return this.#maskObject(value, position, name);
    const isSecret = position === 'secret' && value !== null;
    return isSecret ? this.#options.maskValue(JSON.stringify(value)) : value;
  }

  #maskString(value: string, position: Position, name: string | null): string {
    const { maskValue, maskString } = this.#options;
    if (position === 'secret') return maskValue(value);
    if (position === 'arguments') return this.#maskArgument(value, name);
    if (position !== 'plain') return isHarmlessValue(value, name) ? value : maskValue(value);
    if (value !== '' && isSecretField(name ?? '', value)) return maskValue(value);
    if (name === 'path' && value.includes('?'))
      return maskString(replaceSpans(value, [...findQueryValues(value)], maskValue));
    const applied = name?.endsWith('last-applied-configuration') ? tryParseJson(value) : undefined;
    if (!isObject(applied)) return maskString(value);
    const masked = JSON.stringify(this.#maskObject(applied, 'plain', ''));
    return maskString(masked === JSON.stringify(applied) ? value : masked);
  }

  #maskArgument(argument: string, previous: string | null): string {
    const offset = findArgumentSecret(argument, previous);
    return offset === null ? argument : argument.slice(0, offset) + this.#options.maskValue(argument.slice(offset));
  }

  #maskArray(items: unknown[], position: Position, name: string | null): unknown[] {
    const secretIndexes = findSecretArguments(items);
    return items.map((item, index) => {
      if (typeof item !== 'string') return this.#mask(item, position, name);
      const isArgument = position === 'arguments' || position === 'variables';
      const masked = isArgument
        ? this.#maskArgument(item, asString(items[index - 1]) ?? name)
        : this.#maskString(item, position, name);
      return masked === item && secretIndexes.has(index) ? this.#options.maskValue(item) : masked;
    });
  }

  #maskObject(object: JsonObject, position: Position, name: string | null): unknown {
    if (position === 'secret') return this.#mapFields(object, (field) => this.#mask(field, 'secret', null));
    // Templates and custom resources embed whole Secrets.
    if (object.kind === 'Secret' || object.kind === 'SecretList') return this.#maskSecret(object);
    const isVariable = position !== 'data' && typeof object.name === 'string';
    return this.#mapFields(object, (field, key) => {
      if (key === 'value' && typeof object.op === 'string' && typeof object.path === 'string')
        return this.#maskPatchValue(field, object.path);
      if (isVariable && key === 'value') {
        const pairName = asString(object.name) ?? '';
        const isPlain = position === 'plain' && typeof field === 'string' && !isSensitivePair(pairName, field);
        return this.#mask(field, isPlain ? 'plain' : 'variables', pairName);
      }
      // A cause in a Status has the rejected field's path apart from the message that quotes its value.
      if (key === 'message' && typeof field === 'string' && typeof object.field === 'string') {
        const masked = this.#options.maskString(`${object.field}: ${field}`);
        if (masked.startsWith(`${object.field}: `)) return masked.slice(object.field.length + 2);
      }
      if (key === 'secret' && object.kind === 'OAuthClient') return this.#mask(field, 'secret', key);
      const child = getChildPosition(isVariable ? 'plain' : position, key);
      // A label such as `env: production` is not a list of variables.
      if (child === 'variables' && position === 'plain' && typeof field === 'string')
        return this.#maskString(field, 'plain', key);
      return this.#mask(field, child, key === 'value' && position !== 'plain' && name === null ? null : key);
    });
  }

  /** The position of a JSON Patch operation's `value` is given by `pointer`. */
  #maskPatchValue(value: unknown, pointer: string): unknown {
    const keys = pointer.split('/').map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'));
    const lastKey = keys.at(-1) ?? '';
    const position = keys.reduce(getChildPosition, 'plain');
    if (position === 'variables' && lastKey === 'name') return this.#mask(value, 'plain', lastKey);
    const isNameUnknown = position !== 'data' && /^(?:\d+|-|value)$/.test(lastKey);
    return this.#mask(value, position, isNameUnknown ? null : lastKey);
  }

  #maskSecret(value: unknown): unknown {
    if (Array.isArray(value)) return value.map((item) => this.#maskSecret(item));
    if (!isObject(value)) return this.#mask(value, 'secret', null);
    if (value.kind === 'Status' || value.kind === 'DeleteOptions') return this.#maskObject(value, 'plain', '');
    return this.#mapFields(value, (field, key) => {
      if (key === 'items') return this.#maskSecret(field);
      if (key !== 'metadata' || !isObject(field))
        return this.#mask(field, PLAIN_SECRET_FIELDS.has(key) ? 'plain' : 'secret', key);
      // Annotations can repeat the data, as `last-applied-configuration` does.
      return this.#mapFields(field, (part, name) =>
        this.#mask(part, name === 'annotations' ? 'secret' : 'plain', name),
      );
    });
  }

  #mapFields(object: JsonObject, map: (field: unknown, key: string) => unknown): JsonObject {
    const mapped: JsonObject = {};
    for (const key in object)
      if (key !== this.#options.omittedField) setOwnProperty(mapped, key, map(object[key], key));
    return mapped;
  }
}
