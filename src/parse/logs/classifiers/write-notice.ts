import type { ObjectWrite } from '../../../kubernetes/log-classification.ts';
import type { ObjectMention } from '../../../kubernetes/object.ts';
import { getStringField, type Payload } from '../payload.ts';
import { type LogClassifier, parseObjectKey } from './classifier.ts';

/** Classifies the messages with which operators report a write. */
export const writeNoticeClassifier: LogClassifier = {
  keywordPattern:
    /(?:Creat|Updat|Patch|Appli|Delet)(?:ing|ed) (?:existing )?[A-Z]\w{1,62} \\?"?[a-z\d-]{1,63}\/|updat(?:ing|ed)\b|(?:result|op|operation|operationResult)=updated/,
  classify(payload, level) {
    if (payload.error !== null || level === 'error') return null;
    return (
      parseCaBundleRestore(payload) ??
      parseOperationResult(payload) ??
      parseDriftMessage(payload) ??
      parseWriteNotice(payload)
    );
  },
};

const NOTICE_PATTERN =
  /^(Creat|Updat|Patch|Appli|Delet)(ing|ed) (?:existing )?([A-Z]\w{1,62}) "?([a-z\d-]{1,63}\/[a-z\d][\w.:-]{0,252})"?(?: to |$)/;

const VERBS_BY_STEM = new Map<string | undefined, ObjectWrite['verb']>([
  ['Creat', 'create'],
  ['Delet', 'delete'],
]);

/** Parses messages such as `Deleting Service shop/web` and `Updated ConfigMap shop/settings`. */
function parseWriteNotice({ message }: Payload): ObjectWrite | null {
  const [, stem, suffix, kind, key] = NOTICE_PATTERN.exec(message) ?? [];
  if (kind === undefined || key === undefined) return null;
  const notice = suffix === 'ed' ? 'done' : 'intent';
  return {
    kind: 'write',
    verb: VERBS_BY_STEM.get(stem) ?? 'update',
    object: parseObjectKey(kind, null, key),
    fields: [],
    notice,
  };
}

function createUpdateWrite(object: ObjectMention): ObjectWrite {
  return { kind: 'write', verb: 'update', object, fields: [] };
}

const DRIFT_PATTERN = /^([A-Z]\w{1,62}) "?([a-z\d-]{1,63}\/[a-z\d][\w.:-]{0,252})"? [\w ]{1,80}[,;:] updating\b/;

/** Parses `Deployment shop/web is out of date, updating`. The program has detected a difference, so it does write. */
function parseDriftMessage({ message }: Payload): ObjectWrite | null {
  const [, kind, key] = DRIFT_PATTERN.exec(message) ?? [];
  return kind === undefined || key === undefined ? null : createUpdateWrite(parseObjectKey(kind, null, key));
}

const CA_BUNDLE_RESTORE_PATTERN =
  /^updating (\w+) (\S+) (?:conversion webhook config )?with the service signing CA bundle$/;

/** OpenShift's service-ca logs this only when the bundle in the object is not its own. */
function parseCaBundleRestore({ message }: Payload): ObjectWrite | null {
  const [, kind, key] = CA_BUNDLE_RESTORE_PATTERN.exec(message) ?? [];
  if (kind === undefined || key === undefined) return null;
  const field = kind === 'configmap' || kind === 'secret' ? 'data.service-ca.crt' : 'caBundle';
  return { ...createUpdateWrite(parseObjectKey(kind, null, key)), fields: [field], restores: true };
}

const RESULT_KEYS = ['result', 'op', 'operation', 'operationResult', 'Operation', 'Result'];
const FILLER_WORD_PATTERN =
  /\b(?:successfully|has been|reconcil\w+|ensured|synced|appl(?:y|ied)|create\w*|updated?|or|the|result|done)\b/gi;
const KIND_AND_KEY_PATTERN = /^([A-Za-z]\w{1,62})(?: "?([a-z\d-]{1,63}\/[a-z\d][\w.:-]{0,252})"?)?$/;

/**
 * Parses the logged result of controller-runtime's `CreateOrUpdate`, as in `"Reconciled Deployment" name=web
 * result=updated`.
 */
function parseOperationResult({ message, fields }: Payload): ObjectWrite | null {
  if (getStringField(fields, ...RESULT_KEYS) !== 'updated') return null;
  const [, messageKind, key] =
    KIND_AND_KEY_PATTERN.exec(message.replace(FILLER_WORD_PATTERN, '').replace(/\s+/g, ' ').trim()) ?? [];
  const type = getStringField(fields, 'kind', 'Kind') ?? messageKind;
  if (type === undefined) return null;
  const name = key ?? getStringField(fields, `${type}.Name`, type, type.toLowerCase(), 'name', 'Name');
  if (name === null) return null;
  const namespace = getStringField(fields, `${type}.Namespace`, 'namespace', 'Namespace');
  const write = createUpdateWrite(
    name.includes('/') ? parseObjectKey(type, null, name) : { type, group: null, namespace, name },
  );
  // controller-runtime puts the name of the object that it reconciles on every line.
  const ownerKind = getStringField(fields, 'controllerKind');
  const isOwnerName =
    ownerKind !== null && ownerKind !== type && key === undefined && name === getStringField(fields, 'name');
  return isOwnerName ? { ...write, namedAfter: ownerKind } : write;
}
