/** Distinguishes host names from other dotted names: API groups, annotation keys, file names and field paths. */
import { replaceMatches } from '../../util/regex.ts';
import { ESCAPE_PATTERN } from './addresses.ts';
import type { NameCollector } from './names.ts';
import { isPseudonym, type Pseudonyms } from './pseudonyms.ts';

const DOTTED_NAME_PATTERN = new RegExp(
  String.raw`${ESCAPE_PATTERN}|([A-Za-z\d][A-Za-z\d-]*(?:\.[A-Za-z\d][A-Za-z\d-]*){0,126})`,
  'g',
);

/** Public domains, which do not identify the cluster's owner. */
const PUBLIC_DOMAIN_PATTERN = new RegExp(
  `(?:^|\\.)(?:${[
    'k8s.io|x-k8s.io|kubernetes.io|openshift.io|coreos.com|operatorframework.io|metal3.io|cncf.io|ovn.org|etcd.io',
    'github.com|golang.org|gopkg.in|uber.org|opentelemetry.io|docs.openshift.com|redhat.io|access.redhat.com',
    'csi.storage.gke.io|csi.aws.com|csi.azure.com|csi.vsphere.vmware.com|csi.openstack.org',
    'svc|svc.cluster.local',
  ]
    .join('|')
    .replaceAll('.', '\\.')})$|^(?:localhost|cluster\\.local|(?:quay|docker|gcr|ghcr)\\.io)$`,
);

/** Suffixes that are common in host names but not in file names or field paths. */
const TOP_LEVEL_DOMAIN_PATTERN =
  /\.(?:com|net|org|edu|gov|mil|int|io|biz|cloud|dev|tech|xyz|internal|intranet|intra|local|localdomain|lan|lab|corp|home|private|example|test|testing|invalid|arpa|ai|ar|at|au|be|br|ca|ch|cl|cn|co|cz|de|dk|es|eu|fi|fr|hk|hu|ie|il|in|it|jp|kr|mx|nl|no|nz|pl|pt|ro|ru|sa|se|sg|tr|tw|ua|uk|us|za)$/;

/** OpenShift routes and the internal API, under any domain. */
const CLUSTER_ROUTE_PATTERN = /(?:\.apps|^api-int)\.[^.]+\.[^.]/;

/** The suffix after a host name that is part of a file name or a lock holder identity. */
const FILE_SUFFIX_PATTERN =
  /(?:-audit[\w.-]*|-termination[\w.-]*|\.(?:ya?ml|json|log|txt|tar|tgz|zip|crt|key|pem)(?:\.[a-z\d]+)?)$/;
const SOURCE_FILE_PATTERN = /\.(?:go|py|js|ts|rs|rb|sh|java|c|cc|cpp|h|s|log|gz|ya?ml|json|txt)$/;
const REDACTED_HOST_PATTERN = /^(.*host-[\da-f]{8})\.[a-z]/;

const MAX_HOST_LENGTH = 300;
const CONTEXT_LENGTH = 80;

export function redactDomains(text: string, names: NameCollector, pseudonyms: Pseudonyms): string {
  if (!/[A-Za-z\d]\.[A-Za-z]|:\/\//.test(text)) return text;
  return replaceMatches(text, DOTTED_NAME_PATTERN, ({ 0: match, 1: word, index }) => {
    if (word === undefined || word.length > MAX_HOST_LENGTH) return match;
    if (!word.includes('.') && text[index - 1] !== '/') return match;
    const before = text.slice(Math.max(index - CONTEXT_LENGTH, 0), index);
    const host = before.endsWith('://') ? word : word.replace(FILE_SUFFIX_PATTERN, '');
    const after = text.slice(index + host.length, index + host.length + CONTEXT_LENGTH);
    // An already redacted node whose domain was unknown or truncated.
    const redactedHost = REDACTED_HOST_PATTERN.exec(host)?.[1];
    if (redactedHost === undefined && !isHost(host, before, after, names)) return match;
    return (redactedHost ?? pseudonyms.getPseudonym('host', host.toLowerCase())) + word.slice(host.length);
  });
}

function isHost(candidate: string, before: string, after: string, { urlHosts, nonHostNames }: NameCollector): boolean {
  const name = candidate.toLowerCase();
  if (PUBLIC_DOMAIN_PATTERN.test(name) || isPseudonym(name)) return false;
  if (/(?:https?|wss?|tcp|ldaps?|ssh|postgres(?:ql)?|mysql|redis|amqps?):\/\/$/.test(before))
    return after[0] !== ':' || /^:\d/.test(after);
  if (!/\.[a-z][a-z\d-]*$/.test(name) || SOURCE_FILE_PATTERN.test(name)) return false;
  if (/(?::\/\/|@|\blookup |\bhost(?:name)?[=: ]{1,2}\\*"?|DNS:)$/i.test(before) || /^:\d{2,5}\b/.test(after))
    return true;
  // After an ellipsis, `a.example.com/v1` may be the remainder of a truncated URL.
  if (nonHostNames.has(name) || (!/(?:…|\.\.\.)\/*$/.test(before) && isUsedAsGroup(before, after))) return false;
  if (urlHosts.has(name) || CLUSTER_ROUTE_PATTERN.test(name)) return true;
  // Go's `time.Local` is not a host name, but an all-uppercase name may be.
  return TOP_LEVEL_DOMAIN_PATTERN.test(name) && !/\.[A-Z][a-z]+$/.test(candidate);
}

/** An API group is followed by a version, a key or a quoted name. An image has a longer path or a tag instead. */
function isUsedAsGroup(before: string, after: string): boolean {
  if (/\/apis\/$|\bgroup[=: ]{1,2}\\*"?$/i.test(before) || /^ \\*"|^\/v\d|^%2F/.test(after)) return true;
  return /^\/[\w.-]+(?![\w./@-]|:\w)/.test(after) && !/\b(?:image|pull\w*)[=: ]{1,2}\\*"?$/i.test(before);
}
