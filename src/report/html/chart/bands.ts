/** Rows of states over time: an object's lifetime, a lock's terms, an apiserver's log coverage. */

import { getCollectionTime } from '../../../cluster/clock.ts';
import type { ClusterModel } from '../../../cluster/cluster-model.ts';
import { type Apiserver, getApiserverGaps, KUBE_APISERVER } from '../../../cluster/coverage.ts';
import type { Election, ElectionParticipant, Term } from '../../../cluster/elections/election.ts';
import { getElections } from '../../../cluster/elections.ts';
import { isDeletion } from '../../../cluster/lifetimes/effects.ts';
import { getLifecycleSteps, getLifetimes, getStateChanges, type LifecycleState } from '../../../cluster/lifetimes.ts';
import { LOCK_RESOURCES } from '../../../cluster/locks.ts';
import { getInstanceName } from '../../../kubernetes/actor.ts';
import { formatObjectReference, mayBeSameObject, type ObjectKey } from '../../../kubernetes/object.ts';
import { findFirstIndex, getItemAt, getLast } from '../../../util/collections.ts';
import { formatDuration } from '../../../util/format-text.ts';
import type { Interval, Micros } from '../../../util/time.ts';
import { createRow, type Row, type Span } from '../data.ts';

/** Returns the `maxCount` items around `focus`. `items` must be in time order. */
export function sliceAround<T>(items: T[], getTime: (item: T) => Micros, focus: Micros, maxCount: number): T[] {
  const index = findFirstIndex(items.length, (position) => getTime(getItemAt(items, position)) >= focus);
  const start = Math.max(0, Math.min(index - Math.ceil(maxCount / 4), items.length - maxCount));
  return items.slice(start, start + maxCount);
}

interface StateChange {
  from: Micros;
  state: LifecycleState;
}

export function createLifecycleRow(cluster: ClusterModel, object: ObjectKey): Row {
  const lifetimes = getLifetimes(cluster, object);
  let from = -Infinity;
  const stateSteps = getStateChanges(getLifecycleSteps(object, lifetimes));
  const changes = stateSteps.map(({ request, time, state }) => {
    from = Math.max(from, request?.completed ?? time);
    return { from, state };
  });
  // If the first record is a delete, the object existed before it.
  const first = stateSteps[0]?.request;
  if (first && isDeletion(first)) changes.unshift({ from: first.received, state: 'exists' });
  const collectionTime = getLast(lifetimes).snapshot === null ? null : getCollectionTime(cluster);
  return createStatesRow(object, changes, Math.max(cluster.coverage.span?.to ?? 0, collectionTime ?? 0));
}

export function createStatesRow(object: ObjectKey, changes: readonly StateChange[], end: Micros): Row {
  const spans = changes.map(({ from, state }, index): Span => {
    const to = Math.max(from, changes[index + 1]?.from ?? end);
    const isEndSeen = (changes[index + 1]?.state ?? 'unknown') !== 'unknown';
    const label =
      state === 'terminating' ? `${state} for ${isEndSeen ? '' : 'at least '}${formatDuration(to - from)}` : state;
    return { from, to, state, label, text: `${formatObjectReference(object)}: ${STATE_DESCRIPTIONS[state]}` };
  });
  return createRow(object.name ?? object.resource, { detail: object.resource, spans });
}

const STATE_DESCRIPTIONS: Record<LifecycleState, string> = {
  exists: 'it exists',
  terminating: 'it was deleted, but is still there',
  gone: 'it does not exist',
  unknown: 'nothing shows whether it exists',
};

const TERM_END_DESCRIPTIONS: Record<Term['ended'], string> = {
  released: 'then released the lock',
  lost: 'then lost the lock',
  held: 'and still does when the evidence ends',
  unknown: 'and nothing shows how that ended',
};

function getCandidateName({ actor, identity, node }: ElectionParticipant): string {
  return actor.pod ?? node ?? getInstanceName(actor) ?? identity ?? 'unnamed process';
}

export function findLockElections(cluster: ClusterModel, objects: readonly ObjectKey[]): Election[] {
  const byName = Map.groupBy(
    objects.filter(({ resource }) => LOCK_RESOURCES.includes(resource)),
    ({ name }) => name,
  );
  const isIncludedLock = (lock: ObjectKey) => byName.get(lock.name)?.some((object) => mayBeSameObject(lock, object));
  return byName.size === 0 ? [] : getElections(cluster).filter(({ locks }) => locks.some(isIncludedLock));
}

export function createTermsRow({ locks: [lock], terms, gaps }: Election): Row {
  const termSpans = terms.map(({ from, to, holder, ended }): Span => {
    const label = getCandidateName(holder);
    return { from, to, state: 'term', label, text: `${label} leads, ${TERM_END_DESCRIPTIONS[ended]}` };
  });
  const gapSpans = gaps.map((gap) => createGapSpan(gap, 'no leader', 'no leader holds the lock'));
  const spans = [...termSpans, ...gapSpans].sort((a, b) => a.from - b.from);
  return createRow(lock?.name ?? 'Leader', { detail: lock?.namespace ?? '', spans });
}

export function createWaitingRows({ waiting }: Election): Row[] {
  return waiting.slice(0, 3).map((candidate) => {
    const { from, to } = candidate;
    const [name, label] = [getCandidateName(candidate), `waiting for ${formatDuration(to - from)}`];
    const text = `${name} waits for the lock`;
    return createRow(name, { detail: 'candidate', spans: [{ from, to, state: 'waiting', label, text }] });
  });
}

export function createApiserverRow(apiserver: Apiserver): Row {
  const { node, server, span } = apiserver;
  const name = node === null ? server : `${server} on ${node}`;
  const spans: Span[] = [];
  let from = span.from;
  const addCoveredSpan = (to: Micros) =>
    spans.push({ from, to, state: 'covered', label: '', text: `audit log of ${name}` });
  for (const gap of getApiserverGaps(apiserver)) {
    addCoveredSpan(gap.from);
    spans.push(createGapSpan(gap, 'no audit events', `${name} logged nothing`));
    from = gap.to;
  }
  addCoveredSpan(span.to);
  const detail = node === null || server === KUBE_APISERVER ? 'audit log' : server;
  return createRow(node ?? server, { detail, spans });
}

function createGapSpan({ from, to }: Interval, labelPrefix: string, text: string): Span {
  return { from, to, state: 'gap', label: `${labelPrefix} for ${formatDuration(to - from)}`, text };
}
