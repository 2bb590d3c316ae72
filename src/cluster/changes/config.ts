/** Finds edits to an OpenShift cluster's configuration, and the config changes that its operators observed. */
import { formatQualifiedReference, getObjectId, type ObjectKey } from '../../kubernetes/object.ts';
import { isPersistedWrite, isWriteVerb } from '../../kubernetes/request.ts';
import { memoize, type NonEmpty } from '../../util/collections.ts';
import { formatList } from '../../util/format-text.ts';
import { MINUTE, type Micros, toDate } from '../../util/time.ts';
import { getItemTime, splitAtGaps } from '../../util/time-windows.ts';
import { formatClientName, isHumanUser } from '../clients.ts';
import { TIMESTAMP_TOLERANCE } from '../clock.ts';
import { type ClusterModel, memoizePerCluster } from '../cluster-model.ts';
import { findEventOccurrences, type Occurrence } from '../events.ts';
import { type Change, type ChangeStep, createChange } from './change.ts';

const CONFIG_GROUP = 'config.openshift.io';
/** These resources only report status and hold no configuration. */
const STATUS_ONLY_RESOURCES = new Set(['clusteroperators', 'clusterversions']);
const PLATFORM_MANAGER_PATTERN =
  /operator|controller|bootstrap|^kube-|^machine-config|^openshift-|^cluster-|^Go-http-client$/;
/** Operators observe the same edit within this duration of each other. */
const EDIT_GROUPING_WINDOW = MINUTE;

interface Edit extends ChangeStep {
  object: ObjectKey;
  actor: string;
}

export function findConfigChanges(cluster: ClusterModel): Change[] {
  const byAuthor = Map.groupBy(findEdits(cluster), ({ object, actor }) => `${getObjectId(object)} ${actor}`);
  const splitIntoRuns = <Step extends { time: Micros }>(steps: Step[]) =>
    splitAtGaps(steps, getItemTime, EDIT_GROUPING_WINDOW);
  return [
    ...[...byAuthor.values()].flatMap(splitIntoRuns).map(createEditChange),
    ...splitIntoRuns(findEventOccurrences(cluster, 'EncryptionKeyCreated')).map(createEncryptionChange),
    ...splitIntoRuns(getObservedConfigChanges(cluster)).map(createObservedChange),
  ];
}

/** The audit log identifies the user. Managed fields identify only the tool, and only its latest write. */
function findEdits({ requests, snapshots }: ClusterModel): Edit[] {
  const auditedEdits = requests
    .findRequests('object', (object) => object?.group === CONFIG_GROUP && object.resource !== 'clusteroperators')
    .flatMap((record): Edit | [] => {
      const { object, call, actor, received: time } = record;
      const isEdit =
        isWriteVerb(call.verb) && call.subresource === '' && isPersistedWrite(record) && isHumanUser(actor);
      return isEdit && object !== null ? { time, object, actor: formatClientName(actor), record } : [];
    });
  const isAudited = (object: ObjectKey, time: Micros) =>
    auditedEdits.some(
      (edit) => getObjectId(edit.object) === getObjectId(object) && Math.abs(edit.time - time) <= TIMESTAMP_TOLERANCE,
    );
  const managedFieldEdits = snapshots.flatMap((record) => {
    const { object, managers } = record;
    if (object.group !== CONFIG_GROUP || STATUS_ONLY_RESOURCES.has(object.resource)) return [];
    return managers.flatMap(({ name, subresource, ...manager }): Edit | [] => {
      const time = toDate(manager.time);
      const isEdit = time !== null && subresource === null && !PLATFORM_MANAGER_PATTERN.test(name);
      return isEdit && !isAudited(object, time) ? { time, object, actor: name, record } : [];
    });
  });
  return [...auditedEdits, ...managedFieldEdits].sort((a, b) => a.time - b.time);
}

function createEditChange(run: NonEmpty<Edit>): Change {
  const [{ object, actor }] = run;
  const subject = formatQualifiedReference({ ...object, group: 'config' });
  return { ...createChange('config', run, `${actor} edited ${subject}`), objects: [object], actor };
}

function createEncryptionChange(run: NonEmpty<Occurrence>): Change {
  const isFirstKey = run.some(({ message }) => /"encryption-key-[^"]*-1"/.test(message));
  const summary = isFirstKey ? 'etcd encryption was turned on' : 'a new key was made for etcd encryption';
  const object = { group: CONFIG_GROUP, resource: 'apiservers', namespace: '', name: 'cluster' };
  return { ...createChange('config', run, summary), objects: [object] };
}

interface Observation extends ChangeStep {
  component: string;
  keys: string[];
}

/** Returns each `ObservedConfigChanged` occurrence, in time order. */
export const getObservedConfigChanges = memoizePerCluster((cluster): Observation[] => {
  const parseChangedKeys = memoize(parseChangedSettings);
  return findEventOccurrences(cluster, 'ObservedConfigChanged').map(({ time, record, object, message }) => {
    const component = (object.name ?? '').replace(/^openshift-(?=kube-|etcd)|-operator$/g, '');
    return { time, record, component, keys: parseChangedKeys(message) };
  });
});

function createObservedChange(run: NonEmpty<Observation>): Change {
  const components = formatList([...new Set(run.map(({ component }) => component))], 3);
  const keys = formatList([...new Set(run.flatMap((observation) => observation.keys))], 3);
  const summary = keys === '' ? `the configuration of ${components} changed` : `${keys} changed for ${components}`;
  return createChange('config', run, summary);
}

const KEY_PATTERN = /^"([^"]{1,80})":/;

/** Returns the changed keys in a go-cmp diff, which has a value per line, a leading sign and a tab per level. */
export function parseChangedSettings(message: string): string[] {
  const text = message.includes('\n')
    ? message
    : message.replaceAll('\\n', '\n').replaceAll('\\t', '\t').replaceAll('\\"', '"');
  const path: (string | undefined)[] = [];
  const changedKeys = new Set<string>();
  for (const line of text.split('\n')) {
    const [, sign, tabs = '', rest = ''] = /^([-+]?)[^\t]{0,8}(\t+)(.*)/.exec(line) ?? [];
    path.length = tabs.length;
    path.push(KEY_PATTERN.exec(rest)?.[1]);
    const setting = path.findLast((key) => key !== undefined);
    // A line that only opens or closes a map is not itself a value.
    if (sign && setting !== undefined && !/^\W*$|\{$/.test(rest)) changedKeys.add(setting);
  }
  return [...changedKeys];
}
