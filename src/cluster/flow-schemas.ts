/** Determines the flow schema and priority level that the apiserver assigned to a throttled request. */
import { parseServiceAccount } from '../kubernetes/actor.ts';
import type { FlowSchemaDetails, Snapshot } from '../kubernetes/snapshot.ts';
import { findMostCommon, takeHeadAndTail } from '../util/collections.ts';
import { compareStrings } from '../util/format-text.ts';
import { type ClusterModel, memoizePerCluster } from './cluster-model.ts';
import type { Failure } from './failures/failure.ts';

export interface Flow {
  flowSchema: string;
  priorityLevel: string;
  snapshot: Snapshot | null;
}

type ThrottledFailure = Failure<'TooManyRequests'>;
type Schema = Flow & FlowSchemaDetails & { snapshot: Snapshot };
type FlowRule = FlowSchemaDetails['rules'][number];

/** Returns the schemas in the apiserver's matching order. */
const getFlowSchemas = memoizePerCluster(({ snapshots }): Schema[] =>
  snapshots
    .flatMap((snapshot) =>
      snapshot.flowSchema ? { ...snapshot.flowSchema, flowSchema: snapshot.object.name, snapshot } : [],
    )
    .sort((a, b) => a.precedence - b.precedence || compareStrings(a.flowSchema, b.flowSchema)),
);

/** Uses a log entry that names the flow, or else matches the requests against the collected FlowSchemas. */
export function findFlow(cluster: ClusterModel, throttled: readonly ThrottledFailure[]): Flow | null {
  const schemas = getFlowSchemas(cluster);
  const { flowSchema, priorityLevel } = throttled.find(({ error }) => error.flowSchema)?.error ?? {};
  if (flowSchema && priorityLevel) return { flowSchema, priorityLevel, snapshot: null };
  const namedSchema = flowSchema ? schemas.find(({ snapshot }) => snapshot.uid === flowSchema) : undefined;
  return namedSchema ?? findMostCommon(takeHeadAndTail(throttled), (failure) => findMatchingSchema(schemas, failure));
}

function findMatchingSchema(schemas: readonly Schema[], failure: ThrottledFailure): Schema | null {
  const { actor, time } = failure;
  const user = actor.impersonatedUser ?? actor.user;
  if (user === null) return null;
  const groups = inferUserGroups(user);
  const isSubject = (subject: string) =>
    subject.startsWith('Group:')
      ? (groups?.includes(subject.slice('Group:'.length)) ?? subject === 'Group:system:authenticated')
      : `User:${user}` === subject || (subject.endsWith('*') && `User:${user}`.startsWith(subject.slice(0, -1)));
  const matchesRule = ({ subjects, resources }: FlowRule) =>
    subjects.some(isSubject) && resources.some((rule) => matchesResourceRule(rule, failure));
  const match = schemas.find(
    ({ rules, snapshot }) => (snapshot.created ?? -Infinity) <= time && rules.some(matchesRule),
  );
  // Other users' groups are unknown, so only a schema that names the user is a certain match.
  const isCertain = groups !== null || match?.rules.some(({ subjects }) => subjects.includes(`User:${user}`));
  return match && isCertain ? match : null;
}

function inferUserGroups(user: string): string[] | null {
  const commonGroups = ['*', 'system:authenticated'];
  const account = parseServiceAccount(user);
  if (account !== null)
    return [...commonGroups, 'system:serviceaccounts', `system:serviceaccounts:${account.namespace}`];
  return user.startsWith('system:node:') ? [...commonGroups, 'system:nodes'] : null;
}

/** A value that a log entry does not provide matches only `*`. */
function matchesResourceRule(rule: FlowRule['resources'][number], { object, request }: ThrottledFailure): boolean {
  const matchesValue = (list: string[], value?: string | null) => list.some((item) => item === '*' || item === value);
  const subresource = request?.call.subresource;
  return (
    matchesValue(rule.verbs, request?.call.verb) &&
    matchesValue(rule.groups, object?.group) &&
    matchesValue(rule.resources, subresource ? `${object?.resource}/${subresource}` : object?.resource) &&
    (object?.namespace === '' ? rule.cluster : matchesValue(rule.namespaces, object?.namespace))
  );
}
