import { parseApiError } from '../../../kubernetes/api-error.ts';
import type { ApiFailure, ObjectWrite } from '../../../kubernetes/log-classification.ts';
import type { ObjectMention } from '../../../kubernetes/object.ts';
import { type LogClassifier, parseObjectKey } from './classifier.ts';
import { parseChangedFields } from './diff.ts';

/** Classifies the cluster version operator's messages about the manifests that it applies. */
export const cvoClassifier: LogClassifier = {
  keywordPattern: /running apply for|not update|due to diff|with empty diff|found, creating|Delete requested/,
  classify: ({ message }) => parseApplyFailure(message) ?? parseWriteMessage(message),
};

const FAILED_TASK_PATTERN = /^error running apply for (\w+) "([^"]*)" \([^)]*\): /;
const SUMMARY_PATTERN = /^(?:Result of work: |Update error \d+ of |unable to synchronize image |Could not update )/;
const SUMMARISED_TASK_PATTERN = /Could not update (\w+) "([^"]{1,600})" \(/;

function parseApplyFailure(message: string): ApiFailure | null {
  const echo = SUMMARY_PATTERN.test(message);
  const [, kind, key] = (echo ? SUMMARISED_TASK_PATTERN : FAILED_TASK_PATTERN).exec(message) ?? [];
  if (kind === undefined || key === undefined) return null;
  const taskObject = parseObjectKey(kind, null, key);
  const { error, object } = parseApiError(message) ?? { error: { reason: 'Other' } as const, object: null };
  return { kind: 'api-failure', error, object: resolveFailedObject(object, taskObject), endedReconcile: false, echo };
}

/** Combines the group from `errorObject` with the namespace from `taskObject`. */
function resolveFailedObject(errorObject: ObjectMention | null, taskObject: ObjectMention): ObjectMention {
  if (errorObject === null) return taskObject;
  return errorObject.name === taskObject.name
    ? { ...errorObject, namespace: errorObject.namespace ?? taskObject.namespace }
    : errorObject;
}

const WRITE_PATTERNS: [RegExp, ObjectWrite['verb']][] = [
  [/^Updating ([A-Z]\w*)(?: metadata)? (\S+) (?:due to|with empty) diff/, 'update'],
  [/^([A-Z]\w*) (\S+) not found, creating$/, 'create'],
  [/^Delete requested for (\w+) "([^"]*)"/, 'delete'],
];

const ABBREVIATIONS = new Map([
  ['CRD', 'CustomResourceDefinition'],
  ['SCC', 'SecurityContextConstraints'],
]);

function parseWriteMessage(message: string): ObjectWrite | null {
  for (const [pattern, verb] of WRITE_PATTERNS) {
    const [prefix, kind = '', key = ''] = pattern.exec(message) ?? [];
    if (prefix === undefined) continue;
    const object = parseObjectKey(ABBREVIATIONS.get(kind) ?? kind, null, key);
    return { kind: 'write', verb, object, fields: parseChangedFields(message.slice(prefix.length)) };
  }
  return null;
}
