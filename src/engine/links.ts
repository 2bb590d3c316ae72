/**
 * The only module that assigns causes to findings. Proximity in time is never sufficient: each link requires a
 * mechanism.
 */

import { type ClusterModel } from '../cluster/cluster-model.ts';
import { affectsDependency, type Dependency, type DependencyTarget, type Fault } from '../cluster/dependency.ts';
import { findReachableObjects } from '../cluster/graph/traversal.ts';
import { extractCandidateNames, mentionsObjectInNamespace } from '../kubernetes/mention.ts';
import { createRootFinder, type LinkedDiagnostic } from './linked-diagnostic.ts';

interface CauseCandidate {
  diagnostic: LinkedDiagnostic;
  fault: Fault;
}

/**
 * Sets `cause` on each diagnostic that depends on the target of another's fault, or whose message refers to that fault.
 */
export function linkCauses(cluster: ClusterModel, diagnostics: readonly LinkedDiagnostic[]): void {
  const byName = new Map<string, CauseCandidate[]>();
  const candidatesWithError: CauseCandidate[] = [];
  for (const diagnostic of diagnostics) {
    diagnostic.dependencies &&= diagnostic.dependencies.flatMap((dependency) => resolveDependency(cluster, dependency));
    for (const fault of diagnostic.faults ?? []) {
      byName.getOrInsertComputed(getTargetName(fault), () => []).push({ diagnostic, fault });
      if (fault.error) candidatesWithError.push({ diagnostic, fault });
    }
  }
  if (byName.size === 0) return;
  const findRoot = createRootFinder();
  for (const diagnostic of diagnostics) {
    for (const candidate of iterateCauseCandidates(diagnostic, byName, candidatesWithError)) {
      // `diagnostic` has no cause yet, so the link would close a cycle exactly if `diagnostic` is the root.
      if (findRoot(candidate.diagnostic) === diagnostic) continue;
      diagnostic.cause = { diagnostic: candidate.diagnostic, note: candidate.fault.note };
      if (diagnostic.isDiagnosisFallback) diagnostic.diagnosis = undefined;
      break;
    }
  }
}

/** Walks the object graph for a dependency with `via`. The deepest objects come first, so their faults take precedence. */
function resolveDependency(cluster: ClusterModel, { via, ...dependency }: Dependency): Dependency[] {
  if (via === undefined || dependency.kind !== 'object') return [dependency];
  return findReachableObjects(cluster, dependency.object, via).map((object) => ({ ...dependency, object }));
}

function getTargetName(target: DependencyTarget): string {
  if ('object' in target) return target.object.name ?? '';
  return 'name' in target ? target.name : target.kind;
}

/**
 * Yields candidates by strength of mechanism: a quoted error, then a dependency, then a name in the symptom's message.
 */
function* iterateCauseCandidates(
  { message = '', dependencies = [], objects, from, to, ongoing, diagnosis }: LinkedDiagnostic,
  byName: ReadonlyMap<string, CauseCandidate[]>,
  candidatesWithError: readonly CauseCandidate[],
): Generator<CauseCandidate> {
  const end = ongoing ? Infinity : to;
  // A status keeps quoting an error after it has ended, so this mechanism requires only that the fault started first.
  if (message !== '')
    yield* candidatesWithError.filter(({ fault }) => fault.from <= end && fault.error && message.includes(fault.error));
  for (const dependency of dependencies) yield* rankByOverlap(byName.get(getTargetName(dependency)) ?? [], dependency);
  for (const object of ongoing && diagnosis === undefined
    ? objects.filter(({ resource }) => resource === 'pods')
    : []) {
    const dependency = { kind: 'connectivity', object, from, to: end } as const;
    yield* rankByOverlap(byName.get(getTargetName(dependency)) ?? [], dependency);
  }
  for (const word of extractCandidateNames(message)) {
    yield* (byName.get(word) ?? []).filter(
      ({ fault }) => fault.from <= end && fault.to >= from && isNamedIn(message, objects[0]?.namespace ?? null, fault),
    );
  }
}

/** Of two faults that overlap the dependency, the one with the larger overlap is the more likely cause. */
function rankByOverlap(candidates: readonly CauseCandidate[], dependency: Dependency): CauseCandidate[] {
  const getOverlap = ({ fault }: CauseCandidate) =>
    Math.min(fault.to, dependency.to, Number.MAX_SAFE_INTEGER) - Math.max(fault.from, dependency.from, 0);
  return candidates
    .filter(({ fault }) => affectsDependency(fault, dependency))
    .sort((a, b) => getOverlap(b) - getOverlap(a));
}

function isNamedIn(message: string, namespace: string | null, fault: Fault): boolean {
  return (
    fault.kind === 'webhook' || (fault.kind === 'object' && mentionsObjectInNamespace(namespace, message, fault.object))
  );
}
