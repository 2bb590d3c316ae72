/** Collects host and user names from context, since names like `worker-3` or `jdoe` are not recognizable by syntax. */

import { parseSourceLocation } from '../../input/source-location.ts';
import { stripGeneratedSuffix } from '../../kubernetes/actor.ts';
import { parseStaticPodName } from '../../kubernetes/static-pod.ts';
import type { ReadObserver } from '../../store/read.ts';
import type { Store } from '../../store/store.ts';
import { asString, isObject, type JsonObject } from '../../util/json.ts';
import { NameFragments } from './name-fragments.ts';
import { NameTrie } from './name-trie.ts';
import { isPseudonym } from './pseudonyms.ts';

export interface KnownName {
  kind: 'host' | 'user';
  /** The canonical form of all variants; for a host, its first DNS label. */
  name: string;
  /** True if the name is also a common word, so it matches only as a standalone token. */
  isCommon: boolean;
}

const COMMON_WORD_PATTERN =
  /^(?:admin|administrator|app|ci|cluster|core|default|dev|developer|host|ip|kube|kubelet|kubernetes|master|node|openshift|operator|root|server|system|test|user|worker|control-plane|deploy|info|service|support|.|\d+)$/i;

/** The platform's built-in identities. */
const NON_PERSON_PATTERN =
  /^(?:system:|eks:|(?:etcd|kube|openshift)(?:-|$)|(?:<masked>|true|false|nil|null|none|unknown)$)/;

/** IP addresses are redacted separately, and `cluster` is the name of OpenShift's Node configuration object. */
const NON_HOST_PATTERN = /^(?:[\d.]+|localhost|cluster)$/;

const NODE_NAME_PATTERN = String.raw`[a-z\d][a-z\d.-]{0,252}`;
const QUOTE_PATTERN = String.raw`\\{0,7}"`;

/** Each pattern captures the name in its first group. */
const HOST_MENTION_PATTERNS = [
  new RegExp(`system(?::|%3A)node(?::|%3A)(${NODE_NAME_PATTERN})`, 'g'),
  new RegExp(String.raw`\b(?:nodes|machines)/(?=[a-z.-]{0,252}\d|[a-z-]{1,63}\.yaml)(${NODE_NAME_PATTERN})`, 'g'),
  new RegExp(
    String.raw`\b(?:[Nn]odes?|Machine|[Nn]odeName|[Hh]ostname)(?:${QUOTE_PATTERN})?(?:[=/]|%3D|: ?| (?=[\\"]|[a-z]+-))(?:${QUOTE_PATTERN})?(?=[a-z][a-z.-]{0,252}\d)(${NODE_NAME_PATTERN})`,
    'g',
  ),
  /(?<![a-z\d])((?:ip|ec2)(?:-\d{1,3}){4})(?!\d)/g,
  /(?<![\w-])([a-z\d-]{1,53}-bootstrap)(?=_[\da-f]{8}-|\.c\.)/g,
];

/** OpenShift's installer prefixes the names of machines, machine sets and cloud resources with the cluster ID. */
const CLUSTER_ID_PATTERN = /^[a-z\d-]{1,53}-([bcdfghjklmnpqrstvwxz2456789]{5})(?=-(?:master|worker)(?:-|$))/;

/** The UUID in ClusterVersion's `spec.clusterID`, as logs, user agents and update service URLs quote it. */
const CLUSTER_UUID_MENTION =
  /(?:cluster(?:[ _-]?(?:uu)?id)?[\\"':=/ ]{1,12}|\/graph\?\S{0,200}?id=|\b_id=[\\"]{0,8})([\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})/gi;

const PERSON_MENTION_PATTERNS = [
  new RegExp(
    String.raw`\b(?:[Uu]ser|[Uu]ser[Nn]ame|requester)(?:${QUOTE_PATTERN})?(?: |=|: ?)${QUOTE_PATTERN}([^"\\]{1,253})${QUOTE_PATTERN}`,
    'g',
  ),
  /\b(?:user|user[Nn]ame)=([\w.@:+-]{1,253})/g,
  /(?:^|[\s"'=])\/(?:home|Users)\/([\w.-]{1,64})/g,
];

const NON_HOST_MENTION_PATTERN = new RegExp(String.raw`\b(?:webhook|API group) ${QUOTE_PATTERN}([\w.-]{1,253})`, 'g');
const URL_HOST_PATTERN = /:\/\/(?:[^\s/@"]{1,256}@)?([\w.-]{1,253})/g;

const HOST_FIELDS = new Set([
  'node',
  'nodes',
  'nodeName',
  'hostname',
  'kubernetes.io/hostname',
  'clusterID',
  'infrastructureName',
]);
const PERSON_FIELDS = new Set(['user', 'username', 'impersonatedUser']);
const NON_HOST_FIELDS = new Set(['group', 'apiGroup', 'finalizers', 'webhook']);

/** Resources whose objects are often named after an API group. */
const DOTTED_RESOURCE_PATTERN =
  /^(?:customresourcedefinitions|apiservices|leases|csidrivers|clusterroles|\w+webhookconfigurations)$/;

export class NameCollector implements ReadObserver {
  readonly knownNames = new NameTrie<KnownName>();
  readonly fragments = new NameFragments<KnownName['kind']>();
  /** Dotted names that were seen in a URL. */
  readonly urlHosts = new Set<string>();
  /** Dotted names that resemble host names but are API groups, finalizers or webhooks. */
  readonly nonHostNames = new Set<string>();
  readonly #seenKeys = new Set<string>();

  onFile(path: string): void {
    const { node, namespace, pod } = parseSourceLocation(path);
    this.#addHost(node);
    this.#addStaticPodHost(namespace, pod);
    if (/(?:nodes|machines)\//.test(path)) this.#collectFromText(path);
  }

  onStore({ requests, snapshots, manifests, units, events, streams, auditLogs }: Store): void {
    this.collectNames([requests.getDistinctValues('actor'), requests.getDistinctValues('object')]);
    for (const { source } of [...streams, ...auditLogs]) this.collectNames(source);
    for (const { object, podDetails, finalizers, clusterID } of [...snapshots, ...manifests])
      this.collectNames({ object, node: podDetails?.node, finalizers, clusterID });
    for (const { unit } of units) this.collectNames({ node: unit.node });
    for (const { object } of events) if (object.type === 'Node') this.#addHost(object.name);
  }

  /** Accepts any JSON-like value. */
  collectNames(value: unknown, field = ''): void {
    if (typeof value === 'string') this.#collectFromField(value, field);
    else if (Array.isArray(value)) for (const item of value) this.collectNames(item, field);
    else if (isObject(value)) this.#collectFromObject(value);
  }

  #collectFromObject(object: JsonObject): void {
    const [resource, group, name] = [asString(object.resource), asString(object.group), asString(object.name)];
    if (resource === 'nodes' || resource === 'machines' || object.kind === 'Node') this.#addHost(name);
    if (resource === 'users' || object.kind === 'User') this.#addPerson(name);
    if (resource !== null && group !== null) this.nonHostNames.add(`${resource}.${group}`);
    if (DOTTED_RESOURCE_PATTERN.test(resource ?? '') && name !== null) this.nonHostNames.add(name);
    this.#addStaticPodHost(asString(object.namespace), resource === 'pods' ? name : asString(object.pod));
    for (const [field, value] of Object.entries(object)) this.collectNames(value, field);
  }

  #collectFromField(text: string, field: string): void {
    if (HOST_FIELDS.has(field)) this.#addHost(text);
    else if (PERSON_FIELDS.has(field)) this.#addPerson(text);
    else if (NON_HOST_FIELDS.has(field)) this.nonHostNames.add(text.split('/', 1).join());
    else if (field === 'holder' || field === 'candidate') this.#addCandidateHost(text);
    else if (field === 'file' && this.#markSeen('file', text)) this.onFile(text);
    this.#collectFromText(text);
  }

  #collectFromText(text: string): void {
    const findMentions = (pattern: RegExp) => Array.from(text.matchAll(pattern), ([, name = '']) => name);
    if (/[Nn]ode|[Mm]achine|ostname|ip-|ec2-|-bootstrap/.test(text))
      for (const name of HOST_MENTION_PATTERNS.flatMap(findMentions))
        this.#addHost(name.replace(/\.(?:yaml|json|log)$/, ''));
    if (/-[\da-f]{12}/.test(text)) for (const id of findMentions(CLUSTER_UUID_MENTION)) this.#addHost(id);
    if (/[Uu]ser|requester|\/home\//.test(text))
      for (const name of PERSON_MENTION_PATTERNS.flatMap(findMentions)) this.#addPerson(name);
    if (/webhook|API group/.test(text))
      for (const name of findMentions(NON_HOST_MENTION_PATTERN)) this.nonHostNames.add(name);
    if (text.includes('://')) for (const name of findMentions(URL_HOST_PATTERN)) this.urlHosts.add(name.toLowerCase());
  }

  /** A lock holder that runs outside the cluster is described with its host, as in `operator on laptop`. */
  #addCandidateHost(candidate: string): void {
    const [, host] = candidate.split(' on ');
    if (host !== undefined && stripGeneratedSuffix(host) === host) this.#addHost(host);
  }

  #addStaticPodHost(namespace: string | null, pod: string | null): void {
    if (namespace !== null && pod !== null) this.#addHost(parseStaticPodName(namespace, pod)?.node ?? null);
  }

  #addHost(hostName: string | null): void {
    if (!hostName || !/^[a-z\d][\w.-]*$/i.test(hostName) || NON_HOST_PATTERN.test(hostName)) return;
    if (isPseudonym(hostName) || !this.#markSeen('host', hostName)) return;
    const fullName = hostName.toLowerCase().replace(/(?<![.-])[.-]+$/, '');
    const name = fullName.split('.', 1).join();
    this.fragments.add(name, 'host');
    // Environment variable names use underscores, and systemd unit names escape dashes.
    for (const variant of [fullName, name, fullName.replace(/[.-]/g, '_'), name.replaceAll('-', '\\x2d')])
      this.knownNames.set(variant, { kind: 'host', name, isCommon: COMMON_WORD_PATTERN.test(variant) });
    const [clusterId = null, randomSuffix] = CLUSTER_ID_PATTERN.exec(name) ?? [];
    if (randomSuffix !== undefined) this.fragments.addWord(randomSuffix, 'host');
    this.#addHost(clusterId);
  }

  #addPerson(name: string | null): void {
    if (!name || NON_PERSON_PATTERN.test(name) || !/[\p{L}\p{N}]/u.test(name) || !this.#markSeen('user', name)) return;
    // Strip the domain, which also occurs in API groups and annotations.
    this.fragments.add(name.replace(/@[\w.-]+$/, ''), 'user');
    const encoded = [encodeURIComponent(Buffer.from(name).toString()), JSON.stringify(name).slice(1, -1)];
    for (const variant of [...deriveLoginNames(name), name, ...encoded])
      this.knownNames.set(variant, { kind: 'user', name, isCommon: COMMON_WORD_PATTERN.test(variant) });
  }

  #markSeen(kind: string, name: string): boolean {
    const { size } = this.#seenKeys;
    return this.#seenKeys.add(`${kind} ${name}`).size > size;
  }
}

/** `oidc:jane.doe@example.com` may appear as `jane.doe` on a laptop and as `jane-doe` in a namespace name. */
function deriveLoginNames(user: string): string[] {
  const [, login] = /(?:^|[:#\\])([a-z][\w.-]{3,63})(?:@[\w.-]+)?$/i.exec(user) ?? [];
  // A cloud service account is named after its workload.
  const isWorkload = /^(?:arn|aks):|gserviceaccount\.com$/.test(user);
  if (login === undefined || isWorkload || COMMON_WORD_PATTERN.test(login) || NON_PERSON_PATTERN.test(login)) return [];
  return [login, login.replace(/[._]/g, '-')];
}
