/** Field definitions for the references in the table of kinds. In a path, `[]` stands for each item of a list. */
import { isClusterScoped, toResourceName } from '../../kubernetes/kinds.ts';
import type { ObjectReference, ReferenceType } from '../../kubernetes/reference.ts';
import { asArray } from '../../util/json.ts';
import { apiGroupField } from './common-fields.ts';
import {
  type Field,
  mapSelection,
  selectBoolean,
  selectConstant,
  selectEither,
  selectPath,
  selectPort,
  selectRecord,
  selectString,
  selectStringOrEmpty,
} from './field.ts';
import { selectSelector } from './spec-fields.ts';

type ReferencesField = Field<ObjectReference[]>;

/** Applies `field` at each value that `path` matches, and prefixes each `fieldPath` with the path of that value. */
function selectEach(path: string, field: ReferencesField): ReferencesField {
  const prependPath = (prefix: string, references: ObjectReference[]) => {
    for (const reference of references)
      reference.fieldPath = reference.fieldPath === '' ? prefix : `${prefix}.${reference.fieldPath}`;
    return references;
  };
  if (path === '') return field;
  const [listPath = '', ...itemPaths] = path.split('[]');
  if (itemPaths.length === 0) return mapSelection(selectPath(path, field), (found) => prependPath(path, found));
  const item = selectEach(itemPaths.join('[]').slice(1), field);
  return selectPath(listPath, {
    paths: item.paths,
    read: (list) => asArray(list).flatMap((value, index) => prependPath(`${listPath}[${index}]`, item.read(value))),
  });
}

/** Parses `resource.group`. A null namespace is replaced by that of the referring object. */
function parseTargetType(targetType: string) {
  const [resource = '', ...groupLabels] = targetType.split('.');
  const group = groupLabels.join('.');
  return { group, resource, namespace: isClusterScoped(resource, group) ? '' : null };
}

/**
 * Declares that the field at `namePath` names an object of `targetType`, which is `resource.group`. The paths in
 * `siblings` are relative to the parent of that field. `|` separates alternative paths for the port.
 */
export function selectReference(
  type: ReferenceType,
  targetType: string,
  namePath: string,
  siblings: { namespace?: string; port?: string; optional?: string; kind?: string } = {},
): ReferencesField {
  const { group, resource, namespace: defaultNamespace } = parseTargetType(targetType);
  const separatorIndex = namePath.lastIndexOf('.');
  const fieldPath = namePath.slice(separatorIndex + 1);
  const fields = selectRecord({
    name: selectString(fieldPath),
    namespace: siblings.namespace ? selectString(siblings.namespace) : selectConstant(defaultNamespace),
    port: siblings.port ? siblings.port.split('|').map(selectPort).reduce(selectEither) : selectConstant(null),
    kind: siblings.kind ? selectString(siblings.kind) : selectConstant(null),
    optional: siblings.optional ? selectBoolean(siblings.optional) : selectConstant(false),
  });
  return selectEach(
    namePath.slice(0, Math.max(separatorIndex, 0)),
    mapSelection(fields, ({ name, namespace, port, optional, kind }) =>
      name === null || (kind !== null && toResourceName(kind) !== resource)
        ? []
        : [{ type, target: { group, resource, namespace, name }, fieldPath, optional, ...(port !== null && { port }) }],
    ),
  );
}

/** Declares that the label selector at `path` selects objects of `targetType`. */
export function selectSelectorReference(targetType: string, path: string): ReferencesField {
  const scope = parseTargetType(targetType);
  return mapSelection(selectSelector(path), (selector) =>
    selector ? [{ type: 'selector', target: { ...scope, ...selector }, fieldPath: path, optional: false }] : [],
  );
}

/** Declares that the mapping at `path` has the `apiVersion`, `kind` and `name` of an object in the same namespace. */
export function selectKindReference(type: ReferenceType, path: string): ReferencesField {
  const fields = selectRecord({ group: apiGroupField, kind: selectStringOrEmpty('kind'), name: selectString('name') });
  return selectEach(
    path,
    mapSelection(fields, ({ group, kind, name }) => {
      const target = { group, resource: toResourceName(kind), namespace: null, name };
      return name === null ? [] : [{ type, target, fieldPath: '', optional: false }];
    }),
  );
}

/** Declares that the mapping at `path` is the key of an object that need not exist. An empty name is a collection. */
export function selectKeyReference(type: ReferenceType, path: string): ReferencesField {
  const key = selectRecord({
    group: selectStringOrEmpty('group'),
    resource: selectStringOrEmpty('resource'),
    namespace: selectStringOrEmpty('namespace'),
    name: selectStringOrEmpty('name'),
  });
  return selectEach(
    path,
    mapSelection(key, (target) => [{ type, target, fieldPath: '', optional: true }]),
  );
}
