import { combineWithOr, createGlobPredicate } from '../filter/patterns.ts';
import { getWorkloadKey, parseServiceAccount, stripGeneratedSuffix } from '../kubernetes/actor.ts';
import { toResourceName } from '../kubernetes/kinds.ts';
import { formatObjectReference, type ObjectKey } from '../kubernetes/object.ts';
import type { Finding, FindingActor } from '../kubernetes/report.ts';
import { RULES } from '../rules/registry.ts';
import { pluralize } from '../util/format-text.ts';
import type { ExceptionConfig } from './config.ts';

type ExceptionSubject = Pick<Finding, 'rule' | 'objects' | 'actors'>;
type Suppressible = ExceptionSubject & Pick<Finding, 'notes' | 'exception'>;

const MULTI_PARTY_RULES = new Set(RULES.filter(({ hasParties }) => hasParties).map(({ name }) => name));

/** `today` is a date such as `2025-06-30`. */
function hasExpired({ expires }: Pick<ExceptionConfig, 'expires'>, today: string): boolean {
  return expires !== undefined && expires < today;
}

export function formatExpiryNotes(exceptions: readonly ExceptionConfig[], today: string): string[] {
  return exceptions
    .filter((exception) => hasExpired(exception, today))
    .map(({ expires, reason }) => `an exception expired on ${expires} and no longer applies: ${reason}`);
}

/** Marks the findings that `exceptions` suppress, part by part, and notes expired or partly matching exceptions. */
export function applyExceptions<F extends Suppressible>(
  findings: readonly F[],
  exceptions: readonly ExceptionConfig[],
  today: string,
  getParts?: (finding: F) => readonly ExceptionSubject[] | undefined,
): F[] {
  const evaluateSubject = createExceptionEvaluator(exceptions, today);
  return findings.map((finding) => {
    const appliedExceptions = (getParts?.(finding) ?? [finding]).map((part) => evaluateSubject(part).appliedExceptions);
    if (appliedExceptions.every(({ length }) => length > 0))
      return { ...finding, exception: mergeExceptions([...new Set(appliedExceptions.flat())]) };
    return { ...finding, notes: [...finding.notes, ...evaluateSubject(finding).notes] };
  });
}

export function createExceptionPredicate(exceptions: readonly ExceptionConfig[], today: string) {
  const evaluateSubject = createExceptionEvaluator(exceptions, today);
  return (subject: ExceptionSubject) => evaluateSubject(subject).appliedExceptions.length > 0;
}

/** Every combination of object and actor must be covered by an exception; otherwise `appliedExceptions` is empty. */
function createExceptionEvaluator(exceptions: readonly ExceptionConfig[], today: string) {
  const compiled = exceptions.map((exception) => ({
    ...exception,
    matchesRule: createNameMatcher(exception.rule),
    matchesObject: createNameMatcher(exception.object && [exception.object].flat().flatMap(expandTypeAlias)),
    matchesActor: createNameMatcher(exception.actor),
  }));
  return (subject: ExceptionSubject): { appliedExceptions: ExceptionConfig[]; notes: string[] } => {
    const actors = listActorNameGroups(subject);
    const candidates = compiled.filter(
      ({ matchesRule, matchesActor }) => matchesRule([subject.rule]) && actors.some(matchesActor),
    );
    if (candidates.length === 0) return { appliedExceptions: [], notes: [] };
    const objects = subject.objects.length === 0 ? [[]] : subject.objects.map(listObjectNames);
    const unexpired = candidates.filter((exception) => !hasExpired(exception, today));
    const exceptionsByActor = actors.map((names) => unexpired.filter(({ matchesActor }) => matchesActor(names)));
    const matchMatrix = objects.map((names) => {
      const objectExceptions = new Set(unexpired.filter(({ matchesObject }) => matchesObject(names)));
      return exceptionsByActor.map((list) => list.find((exception) => objectExceptions.has(exception)));
    });
    const coveredObjectCount = matchMatrix.filter((row) => row.every(Boolean)).length;
    if (coveredObjectCount === objects.length)
      return { appliedExceptions: matchMatrix.flat().filter((exception) => !!exception), notes: [] };

    const expired = candidates.filter(
      (exception) => hasExpired(exception, today) && objects.some(exception.matchesObject),
    );
    const notes = expired.map(({ expires, reason }) => `its exception expired on ${expires}: ${reason}`);
    const coveredActorCount = actors.filter((_, column) => matchMatrix.every((row) => row[column])).length;
    if (coveredObjectCount > 0)
      notes.push(`exceptions cover only ${coveredObjectCount} of its ${pluralize(objects.length, 'object')}`);
    if (coveredActorCount > 0)
      notes.push(`exceptions cover only ${coveredActorCount} of its ${pluralize(actors.length, 'actor')}`);
    return { appliedExceptions: [], notes };
  };
}

/** Returns the name groups that must each match: one per workload, or one in all if any of the parties suffices. */
function listActorNameGroups({ rule, actors }: ExceptionSubject): string[][] {
  const workloads =
    MULTI_PARTY_RULES.has(rule) || actors.length === 0 ? [actors] : Map.groupBy(actors, getWorkloadKey).values();
  return Array.from(workloads, (replicas) => replicas.flatMap(listActorNames));
}

/** Merges exceptions that jointly cover a finding. The result expires with the earliest of them. */
function mergeExceptions(exceptions: readonly ExceptionConfig[]): Finding['exception'] {
  return {
    reason: [...new Set(exceptions.map(({ reason }) => reason))].join('; '),
    link: exceptions.find(({ link }) => link !== undefined)?.link ?? null,
    expires: exceptions.flatMap(({ expires }) => expires ?? []).sort()[0] ?? null,
  };
}

/** Returns a predicate that is true if any name matches any pattern. If `patterns` is undefined, it is always true. */
function createNameMatcher(patterns: string | string[] | undefined): (names: readonly string[]) => boolean {
  if (patterns === undefined) return () => true;
  const matchesPattern = combineWithOr([patterns].flat().map(createGlobPredicate));
  return (names) => (names.length === 0 ? matchesPattern('') : names.some(matchesPattern));
}

/** A pattern may begin with a kind or a short name, as in `svc/shop/*`. */
function expandTypeAlias(pattern: string): string[] {
  return [pattern, pattern.replace(/^\w+(?=\/)/, toResourceName)];
}

function listObjectNames(object: ObjectKey): string[] {
  const { group, resource, namespace, name } = object;
  const paths = [name ?? '', ...(namespace ? [`${namespace}/${name ?? ''}`] : [])];
  const types = group ? [resource, `${resource}.${group}`] : [resource];
  const typedPaths = types.flatMap((type) => paths.flatMap((path) => [`${type}/${path}`, `${type} ${path}`]));
  return [...paths, ...typedPaths, formatObjectReference(object)];
}

function listActorNames({ user, namespace, pod }: FindingActor): string[] {
  const podNames = pod === null ? [] : [pod, stripGeneratedSuffix(pod)];
  const workloads = [parseServiceAccount(user)?.name ?? [], podNames].flat();
  return [user ?? [], workloads, namespace === null ? [] : workloads.map((name) => `${namespace}/${name}`)].flat();
}
