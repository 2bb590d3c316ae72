import { findBuiltInGroup, toResourceName } from '../../kubernetes/kinds.ts';
import { FIELDS_BY_KIND } from './table.ts';

/** Information about a file's objects that is derived from its path. */
export interface ObjectPath {
  /** True if the path matches the layout in which `oc adm inspect` and must-gather write objects. */
  isMustGatherLayout: boolean;
  group: string | null;
  resource: string | null;
}

const RESOURCE_PATH_PATTERN =
  /(?:^|\/)(?:namespaces\/[^/]+|cluster-scoped-resources)\/([^/]+)\/([^/]+)(?:\/[^/]+)?\.yaml$/;
const NAMESPACE_PATH_PATTERN = /(?:^|\/)namespaces\/([^/]+)\/\1\.yaml$/;
/** Every other group has a dot in its name. */
const DOTLESS_GROUPS = new Set(['apps', 'autoscaling', 'batch', 'extensions', 'policy']);

/** Paths of collectors that save the output of a typed Go client, whose objects have no `kind`. */
const TYPED_PATH_PATTERNS = [
  // troubleshoot.sh
  /(?:^|\/)cluster-resources\/([a-z-]+)(?:\/[^/]+)?\.json$/,
  // Insights
  /(?:^|\/)config\/(version|infrastructure)(?:\.json)?$/,
  /(?:^|\/)config\/(clusteroperator|node|machineconfigpools|persistentvolumes)\/[^/]+$/,
  /(?:^|\/)config\/(pod|pdbs|persistentvolumeclaims)\/[^/]+\/[^/]+$/,
  /(?:^|\/)namespaces\/[^/]+\/(pods)\/[^/]+(?:\/[^/]+)?\.json$/,
  /(?:^|\/)(?:namespaces\/[^/]+|cluster-scoped-resources)\/[^/]+\/([^/]+)\/[^/]+\.json$/,
  /(?:^|\/)(events)(?:\/[^/]+)?\.(?:json|ya?ml)(?:\.gz)?$/,
];
const TYPE_ALIASES = new Map([
  ['version', 'clusterversions'],
  ['pdbs', 'pdb'],
  ['pvcs', 'pvc'],
  ['pvs', 'pv'],
]);

export function parseObjectPath(file: string): ObjectPath {
  const path = file.slice(-1024).replaceAll('\\', '/');
  const [, directory = '', resource = null] = RESOURCE_PATH_PATTERN.exec(path) ?? [];
  if (directory === 'pods')
    return { isMustGatherLayout: path.endsWith(`/${resource}.yaml`), group: '', resource: 'pods' };
  if (directory === 'core') return { isMustGatherLayout: true, group: '', resource };
  if (directory.includes('.') || DOTLESS_GROUPS.has(directory))
    return { isMustGatherLayout: true, group: directory, resource };
  if (NAMESPACE_PATH_PATTERN.test(path)) return { isMustGatherLayout: true, group: '', resource: 'namespaces' };
  const type = TYPED_PATH_PATTERNS.map((pattern) => pattern.exec(path)?.[1]).find(Boolean);
  const typedResource = type === undefined ? null : toResourceName(TYPE_ALIASES.get(type) ?? type.replaceAll('-', ''));
  return { isMustGatherLayout: false, group: null, resource: typedResource };
}

/** The namespace of a list in a must-gather or troubleshoot.sh bundle; `''` for cluster scope, null if unknown. */
export function getNamespaceInPath(file: string): string | null {
  const path = file.slice(-1024).replaceAll('\\', '/');
  if (/(?:^|\/)cluster-scoped-resources\//.test(path)) return '';
  const match = /(?:^|\/)(?:namespaces\/([^/]+)\/|cluster-resources\/[a-z-]+\/([^/]+)\.json$)/.exec(path);
  return match?.[1] ?? match?.[2] ?? null;
}

const KIND_BY_RESOURCE = new Map(
  ['Event', 'Job', 'CronJob', 'PersistentVolume', 'Infrastructure', ...Object.keys(FIELDS_BY_KIND)].map((type) => {
    const [kind = type] = type.split('.');
    return [toResourceName(kind), kind];
  }),
);

/** Returns null unless `resource` is well known. */
export function findKindByResource(resource: string | null): string | null {
  return KIND_BY_RESOURCE.get(resource ?? '') ?? null;
}

/** Returns the group and kind for objects that do not state their own. */
export function inferTypeFromPath({ group, resource }: ObjectPath): { group: string; kind: string } | null {
  const kind = findKindByResource(resource);
  const resolvedGroup = group ?? findBuiltInGroup(resource ?? '');
  return kind === null || resolvedGroup === null ? null : { group: resolvedGroup, kind };
}
