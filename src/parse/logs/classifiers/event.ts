import type { RecordedEvent } from '../../../kubernetes/log-classification.ts';
import type { ObjectMention } from '../../../kubernetes/object.ts';
import { asObject, asString } from '../../../util/json.ts';
import { parseApiGroup } from '../../objects/fields.ts';
import { getStringField, type Payload } from '../payload.ts';
import { type LogClassifier, parseObjectKey } from './classifier.ts';

type EventFields = RecordedEvent['event'];

/** Classifies the lines that Event recorders log for each Event that they send. */
export const recordedEventClassifier: LogClassifier = {
  keywordPattern: /Event\(|Event occurred|Normal|Warning/,
  classify(payload) {
    const event =
      parseGoSyntaxEvent(payload.message) ?? parseStructuredEvent(payload) ?? parseControllerRuntimeEvent(payload);
    return event && { kind: 'event', event };
  },
};

const GO_SYNTAX_PATTERN =
  /^Event\(&?\w+\.ObjectReference\{Kind:"([^"]*)", Namespace:"([^"]*)", Name:"([^"]*)", UID:"[^"]*", APIVersion:"([^"]*)", ResourceVersion:"[^"]*", FieldPath:"[^"]*"\}\): type: '([^']*)' reason: '([^']*)' ?/;

function parseGoSyntaxEvent(text: string): EventFields | null {
  const match = GO_SYNTAX_PATTERN.exec(text);
  if (match === null) return null;
  const [header, kind = '', namespace = '', name = '', apiVersion, type = '', reason = ''] = match;
  const object = { type: kind, group: parseApiGroup(apiVersion), namespace, name };
  return { object, eventType: type, reason, message: text.slice(header.length) };
}

/** The `object` field is `namespace/name` in text, and an object in JSON. */
function parseObjectField({ fields }: Payload): ObjectMention {
  const value = fields.get('object');
  const reference = asObject(value);
  const kind = getStringField(fields, 'kind') ?? asString(reference.kind) ?? '';
  const group = parseApiGroup(getStringField(fields, 'apiVersion') ?? asString(reference.apiVersion));
  if (typeof value === 'string') return parseObjectKey(kind, group, value);
  return { type: kind, group, namespace: asString(reference.namespace) ?? '', name: asString(reference.name) };
}

function createEvent(payload: Payload, type: string | null, message: string | null): EventFields | null {
  const reason = getStringField(payload.fields, 'reason');
  if (type === null || reason === null || !payload.fields.has('object')) return null;
  return { object: parseObjectField(payload), eventType: type, reason, message: message ?? '' };
}

function parseStructuredEvent(payload: Payload): EventFields | null {
  if (payload.message !== 'Event occurred') return null;
  return createEvent(
    payload,
    getStringField(payload.fields, 'type'),
    getStringField(payload.fields, 'message', 'note'),
  );
}

/** Up to v0.12 the message is the Event's type and its text is a field. Later versions swap them. */
function parseControllerRuntimeEvent(payload: Payload): EventFields | null {
  const { logger, message, fields } = payload;
  if (!logger.endsWith('events')) return null;
  const type = getStringField(fields, 'type');
  return type === null
    ? createEvent(payload, message, getStringField(fields, 'message'))
    : createEvent(payload, type, message);
}
