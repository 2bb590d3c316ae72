/** The filter options of the commands and of user-defined checks, and the queries that their values denote. */
import { LOG_LEVELS } from '../kubernetes/log-entry.ts';
import { InquestError } from '../util/errors.ts';
import type { Filters } from './findings.ts';
import { defineOption, groupOptions, type OptionTable, type OptionValues, type ValueType } from './option-table.ts';
import { toInstant } from './time-argument.ts';
import type { Zone } from './time-filter.ts';
import {
  BOOLEAN,
  createChoiceListType,
  createChoiceType,
  createListType,
  DURATION,
  type OneOrMore,
  STRINGS,
  TIMESTAMP,
} from './value-types.ts';

export const VERBS = ['get', 'list', 'watch', 'create', 'update', 'patch', 'delete', 'deletecollection'];
const STAGES = ['RequestReceived', 'ResponseStarted', 'ResponseComplete', 'Panic'];

/** Rejects what is probably the next flag, after an omitted value. */
const parsePattern = (text: string) => (text === '-' || text.startsWith('--') ? null : text);

const PATTERNS = createListType("a name, a pattern such as 'web-*', or an exclusion such as '-web-*'", parsePattern);
const VERB_PATTERNS = {
  ...createListType(PATTERNS.expected, (text) => parsePattern(text.toLowerCase())),
  choices: VERBS,
};
const RESOURCE_TYPES = createListType(
  "a type without a name or a subresource, such as pods, deployments.apps or '*.apps'",
  (text) => (/^-?(?:\/.*|[\w*][\w*.-]*)$/.test(text) ? text : null),
);
const STATUS_CODES = createListType<string, string | number>(
  'codes or classes, such as 409, 5xx or 4xx,-404',
  (text) => (/^-?[1-5](?:\d\d|\dx|xx)$/i.test(text) ? text.replace(/x+/i, '*') : null),
);
const CONDITIONS = createListType('a condition, such as Degraded=True or Ready=False', (text) => {
  const [, type, status = 'true'] = /^([^=]+)(?:=(true|false|unknown))?$/.exec(text.toLowerCase()) ?? [];
  return type === undefined ? null : { type, status };
});
/** Accepts any prefix of a level name, such as `warn` or klog's `W`. */
const LOG_LEVEL = {
  ...createChoiceType(LOG_LEVELS),
  parse: (text: string) => LOG_LEVELS.find((name) => text !== '' && name.startsWith(text.toLowerCase())) ?? null,
};
const REGEXES: ValueType<RegExp[], OneOrMore<string>> = {
  expected: String.raw`a regular expression, such as 'timeout|refused' or 'Trace\['`,
  parse(text) {
    try {
      return [new RegExp(text, 'm')];
    } catch {
      return null;
    }
  },
};

export const defineLastOption = (inputLabel: string) =>
  defineOption('--last <duration>', `only this long before the end of ${inputLabel}, such as 10m`, DURATION, {
    conflicts: ['after', 'before', 'around'],
  });

export const TIME_OPTIONS = groupOptions('Time (2025-03-04T09:30:00Z, 09:30:00.040, 0304 09:30:00, or an epoch):', {
  after: defineOption('--after <time>', 'only after this time', TIMESTAMP),
  before: defineOption('--before <time>', 'only before this time', TIMESTAMP),
  around: defineOption('--around <time>', 'only near this time', TIMESTAMP, { conflicts: ['after', 'before'] }),
  window: defineOption('--window <duration>', 'the time before and after --around (default: 30s)', DURATION),
  last: defineLastOption('the evidence'),
});

const groupFilters = <Table extends OptionTable>(table: Table) =>
  groupOptions('Filters (lists repeat or take commas; * is a wildcard; -x excludes):', table);

/** Returns the filters that all commands take, with one command's help text. */
export function defineFilterOptions(descriptions: Record<'namespace' | 'resource' | 'name' | 'user', string>) {
  return {
    ...TIME_OPTIONS,
    ...groupFilters({
      namespace: defineOption('-n, --namespace <names>', descriptions.namespace, PATTERNS),
      resource: defineOption('--resource <types>', descriptions.resource, RESOURCE_TYPES),
      name: defineOption('--name <names>', descriptions.name, PATTERNS),
      user: defineOption('--user <names>', descriptions.user, PATTERNS),
    }),
  };
}

const defineGrepOptions = (description: string) => ({
  grep: defineOption('--grep <regex>', `${description}; repeat it for any of several`, REGEXES),
  ignoreCase: defineOption('-i, --ignore-case', 'make --grep case-insensitive', BOOLEAN),
});

/** By record type. The request filters include all those of `kubectl-dev_tool audit`. */
export const FILTER_OPTIONS = {
  requests: {
    ...defineFilterOptions({
      namespace: "the object's namespace; '-*' for cluster scope",
      resource: "such as pods, deployments.apps, '*.apps' or /readyz",
      name: "the object's name",
      user: 'who made the request',
    }),
    ...groupFilters({
      subresource: defineOption('--subresource <names>', "such as status; '-*' for none", PATTERNS),
      verb: defineOption('--verb <verbs>', "the request's verb", VERB_PATTERNS),
      pod: defineOption('--pod <names>', 'the pod that made the request', PATTERNS),
      group: defineOption('--group <names>', 'a group of the user', PATTERNS),
      impersonated: defineOption('--impersonated <names>', 'the user that was impersonated', PATTERNS),
      sourceIp: defineOption('--source-ip <addresses>', "a client or proxy IP, such as '10.0.*'", PATTERNS),
      uri: defineOption('--uri <pattern>', "the path and query, such as '*watch=true*'; repeatable", STRINGS),
      annotation: defineOption(
        '--annotation <key[=value]>',
        'with this audit annotation; repeat it for all of several',
        STRINGS,
      ),
      userAgent: defineOption('--user-agent <agents>', "such as 'kubectl/*'", PATTERNS),
      fieldManager: defineOption('--field-manager <names>', 'the field manager in the URL', PATTERNS),
      node: defineOption('--node <names>', 'the node of the apiserver that served the request', PATTERNS),
      auditId: defineOption('--audit-id <ids>', 'the audit ID', PATTERNS),
      uid: defineOption('--uid <ids>', 'the same as --audit-id', PATTERNS),
      httpStatusCode: defineOption('--http-status-code <codes>', 'such as 409 or 5xx', STATUS_CODES),
      failedOnly: defineOption('--failed-only', 'with a code above 299', BOOLEAN),
      slowerThan: defineOption(
        '--slower-than <duration>',
        'took longer than this, excluding long-running requests',
        DURATION,
      ),
      duration: defineOption('--duration <duration>', 'took at most this long', DURATION),
      podsecurityviolations: defineOption(
        '--podsecurityviolations <of>',
        'with a pod security violation',
        createChoiceType(['all', 'pod']),
      ),
      stage: defineOption(
        '-s, --stage <stages>',
        'the lines of these stages, in place of each request at its last',
        createChoiceListType(STAGES),
      ),
    }),
  },
  logs: {
    ...defineFilterOptions({
      namespace: "the pod's namespace",
      resource: 'entries that mention this type of object',
      name: 'entries that mention this name',
      user: 'the service account that the pod runs as',
    }),
    ...groupFilters({
      pod: defineOption('--pod <names>', "such as 'etcd-*'", PATTERNS),
      container: defineOption('-c, --container <names>', 'the container, or the unit of a host journal', PATTERNS),
      node: defineOption('--node <names>', 'the node, where the path or the journal gives it', PATTERNS),
      level: defineOption('--level <level>', 'this level and above', LOG_LEVEL),
      ...defineGrepOptions('entries that match'),
    }),
  },
  events: {
    ...defineFilterOptions({
      namespace: "the involved object's namespace",
      resource: "the involved object's type",
      name: "the involved object's name",
      user: 'the component that reported it, such as kubelet',
    }),
    ...groupFilters({
      type: defineOption('--type <types>', 'the type of Event', createChoiceListType<string>(['Normal', 'Warning'])),
      reason: defineOption('--reason <reasons>', "such as FailedMount or 'Failed*'", PATTERNS),
      ...defineGrepOptions('Events whose reason or message matches'),
    }),
  },
  objects: {
    ...defineFilterOptions({
      namespace: "the object's namespace (default: all)",
      resource: 'narrows a wildcard type',
      name: "the object's name",
      user: "a pod's service account, or a field manager",
    }),
    ...groupFilters({
      unhealthy: defineOption('--unhealthy', 'only those whose status is unhealthy', BOOLEAN),
      condition: defineOption('--condition <type=status>', 'with this condition, such as Degraded=True', CONDITIONS),
      node: defineOption('--node <names>', 'pods on these nodes', PATTERNS),
    }),
  },
};

export type FilterValues<Kind extends keyof typeof FILTER_OPTIONS> = OptionValues<(typeof FILTER_OPTIONS)[Kind]>;

/** Throws `InquestError` if the time options conflict. */
export function createFilters(values: OptionValues<ReturnType<typeof defineFilterOptions>>, zone: Zone): Filters {
  const { namespace = [], resource = [], name = [], user = [], after, before, around, window, last } = values;
  if (window !== undefined && around === undefined)
    throw new InquestError('--window requires --around, as in --around 09:30:00 --window 5s');
  const [from, to] = [after, before].map((timestamp) => timestamp && toInstant(timestamp, zone ?? (() => 0)));
  if ((from ?? -Infinity) >= (to ?? Infinity))
    throw new InquestError(
      `--after "${after?.text}" must be earlier than --before "${before?.text}", as in --after 09:30 --before 09:45`,
    );
  const times = { after, before, around, window, last, zone };
  return { namespaces: namespace, resources: resource, names: name, users: user, times };
}

/** If `originals` is true, each matching audit event is retained as it was logged. */
export function createRequestQuery(values: FilterValues<'requests'>, zone: Zone, originals = false) {
  const { times, ...commonFilters } = createFilters(values, zone);
  const filter = {
    ...commonFilters,
    subresources: values.subresource,
    verbs: values.verb,
    pods: values.pod,
    groups: values.group,
    // `*` means any impersonation, so it must exclude requests without an impersonated user.
    impersonated: values.impersonated?.flatMap((pattern) => (pattern === '*' ? [pattern, '-'] : pattern)),
    sourceIps: values.sourceIp,
    uris: values.uri,
    annotations: values.annotation,
    userAgents: values.userAgent,
    fieldManagers: values.fieldManager,
    nodes: values.node,
    auditIds: [...(values.auditId ?? []), ...(values.uid ?? [])],
    stages: values.stage,
    codes: values.httpStatusCode,
    failedOnly: values.failedOnly || undefined,
    atMost: values.duration,
    slowerThan: values.slowerThan,
    podSecurity: values.podsecurityviolations,
  };
  return { filter, times, originals };
}

export function createLogQuery(values: FilterValues<'logs'>, zone: Zone) {
  const { pod: pods, container: containers, node: nodes, level } = values;
  return { ...createFilters(values, zone), pods, containers, nodes, level, expressions: getExpressions(values) };
}

export function createEventQuery(values: FilterValues<'events'>, zone: Zone) {
  const { type: types = [], reason: reasons = [] } = values;
  return { ...createFilters(values, zone), types, reasons, expressions: getExpressions(values) };
}

export function createObjectQuery(values: FilterValues<'objects'>, zone: Zone) {
  const { unhealthy = false, condition: conditions = [], node: nodes = [] } = values;
  return { ...createFilters(values, zone), unhealthy, conditions, nodes };
}

function getExpressions({ grep = [], ignoreCase }: OptionValues<ReturnType<typeof defineGrepOptions>>): RegExp[] {
  return ignoreCase ? grep.map((regex) => new RegExp(regex, `${regex.flags}i`)) : grep;
}
