/** Shared field definitions for the table of kinds. */
import type { Condition, ContainerStatus, LockRecord, OlmDetails } from '../../kubernetes/snapshot.ts';
import { asString, isObject, tryParseJson } from '../../util/json.ts';
import { SECOND } from '../../util/time.ts';
import {
  type Fields,
  mapSelection,
  selectBoolean,
  selectConstant,
  selectCount,
  selectEither,
  selectKeys,
  selectList,
  selectNumber,
  selectOptional,
  selectPath,
  selectRecord,
  selectString,
  selectStringMap,
  selectStringOrEmpty,
  selectTime,
  selectValue,
} from './field.ts';
import { asDetachedString, parseApiGroup } from './fields.ts';

export const LEADER_ANNOTATION = 'control-plane.alpha.kubernetes.io/leader';

export const selectNames = (path: string) => selectList(path, selectValue(asDetachedString));
export const apiGroupField = mapSelection(selectPath('apiVersion', selectValue(parseApiGroup)), (group) => group ?? '');
export const labelsField = selectStringMap('metadata.labels');
export const selectAnnotations = (...keys: string[]) => selectStringMap('metadata.annotations', keys);

export const conditionField = mapSelection(
  selectRecord({
    type: selectString('type'),
    // An unquoted `True` parses as a boolean.
    status: selectPath(
      'status',
      selectValue((value) =>
        value === true ? 'True' : value === false ? 'False' : (asDetachedString(value) ?? 'Unknown'),
      ),
    ),
    reason: selectString('reason'),
    message: selectString('message'),
    since: selectTime('lastTransitionTime'),
    updated: selectEither(selectTime('lastHeartbeatTime'), selectTime('lastUpdateTime')),
  }),
  ({ type, ...rest }): Condition | null => (type === null ? null : { type, ...rest }),
);

export const managerField = selectRecord({
  name: selectStringOrEmpty('manager'),
  operation: selectString('operation'),
  subresource: selectString('subresource'),
  time: selectTime('time'),
  // A member of a set is recorded as the key `v:` and its JSON.
  finalizers: mapSelection(selectKeys(['fieldsV1', 'f:metadata', 'f:finalizers']), (keys) =>
    keys.flatMap((key) => (key.startsWith('v:') ? (asDetachedString(tryParseJson(key.slice(2))) ?? []) : [])),
  ),
});

const lockRecordField = selectRecord<LockRecord>({
  holder: selectString('holderIdentity'),
  duration: mapSelection(selectNumber('leaseDurationSeconds'), (seconds) =>
    seconds === null ? null : seconds * SECOND,
  ),
  acquired: selectTime('acquireTime'),
  renewed: selectTime('renewTime'),
});

export const LEASE_LOCK = selectPath('spec', lockRecordField);
export const ANNOTATED_LOCK = mapSelection(
  selectPath(['metadata', 'annotations', LEADER_ANNOTATION], selectValue(asString)),
  (json) => {
    const parsed = json === null ? null : tryParseJson(json);
    return isObject(parsed) ? lockRecordField.read(parsed) : null;
  },
);

const containerExitField = selectRecord({
  reason: selectString('reason'),
  code: selectNumber('exitCode'),
  message: selectString('message'),
  started: selectTime('startedAt'),
  finished: selectTime('finishedAt'),
});

export const selectContainerStatus = (isInit: boolean) =>
  selectRecord<ContainerStatus>({
    name: selectStringOrEmpty('name'),
    init: selectConstant(isInit),
    image: selectString('image'),
    restarts: selectCount('restartCount'),
    ready: selectPath(
      'ready',
      selectValue((value) => (typeof value === 'boolean' ? value : null)),
    ),
    running: selectPath('state.running', selectValue(isObject)),
    started: selectTime('state.running.startedAt'),
    waiting: selectString('state.waiting.reason'),
    waitingMessage: selectString('state.waiting.message'),
    lastExit: selectEither(
      selectOptional('state.terminated', containerExitField),
      selectOptional('lastState.terminated', containerExitField),
    ),
  });

export const selectOlmDetails = (fields: Partial<Fields<OlmDetails>>) =>
  selectRecord<OlmDetails>({
    installs: selectConstant([]),
    replaces: selectConstant(null),
    phases: selectConstant([]),
    steps: selectConstant([]),
    ...fields,
  });

export const selectOlmStep = (prefix: string) =>
  selectRecord({
    group: selectStringOrEmpty(`${prefix}group`),
    kind: selectStringOrEmpty(`${prefix}kind`),
    name: selectStringOrEmpty(`${prefix}name`),
    status: selectStringOrEmpty('status'),
    resolving: selectString('resolving'),
  });

const flowSubjectField = mapSelection(
  selectRecord({
    user: selectString('user.name'),
    group: selectString('group.name'),
    namespace: selectStringOrEmpty('serviceAccount.namespace'),
    account: selectStringOrEmpty('serviceAccount.name'),
  }),
  ({ user, group, namespace, account }) =>
    group === null ? `User:${user ?? `system:serviceaccount:${namespace}:${account}`}` : `Group:${group}`,
);

export const flowRuleField = selectRecord({
  subjects: selectList('subjects', flowSubjectField),
  resources: selectList(
    'resourceRules',
    selectRecord({
      verbs: selectNames('verbs'),
      groups: selectList(
        'apiGroups',
        selectValue((group) => asDetachedString(group) ?? ''),
      ),
      resources: selectNames('resources'),
      namespaces: selectNames('namespaces'),
      cluster: selectBoolean('clusterScope'),
    }),
  ),
});
