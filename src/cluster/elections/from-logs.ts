/** Replays each process's election log entries in order. Failures after a shutdown entry are ignored. */

import type { ObjectKey, ObjectMention } from '../../kubernetes/object.ts';
import { getSourceId, memoizeBySource } from '../../kubernetes/source.ts';
import type { NonEmpty } from '../../util/collections.ts';
import { MINUTE, type Micros, SECOND } from '../../util/time.ts';
import {
  type ClassifiedLogEntry,
  type ClusterModel,
  findPodSnapshot,
  type ResolvedLogEntry,
} from '../cluster-model.ts';
import { getLockPath } from '../locks.ts';
import { type Candidate, createTerm, type ElectionParticipant, type ElectionView, type Term } from './election.ts';
import { findLeaderForLifeLock } from './leader-for-life.ts';
import { createParticipant } from './participant.ts';

/** A process that still logs this long after a shutdown entry stopped only one of its components. */
const MAX_SHUTDOWN_DURATION = 5 * MINUTE;

/** The state of one process in one election. */
class ParticipantState implements ElectionView {
  locks: ObjectKey[] = [];
  readonly terms: Term[] = [];
  waiting: Candidate[] = [];
  #term: Term | null = null;
  /** Its failed requests since it last started, acquired or lost the lock. */
  #errors: ClassifiedLogEntry<'election'>[] = [];
  #shutdown: ResolvedLogEntry | null = null;
  readonly #participant: ElectionParticipant;

  constructor(participant: ElectionParticipant, shutdown: ResolvedLogEntry | null) {
    this.#participant = participant;
    this.#shutdown = shutdown;
  }

  /** A new attempt indicates a new run of the process; journals and pasted logs have several runs in one file. */
  handleAttempt(line: ResolvedLogEntry): void {
    this.#term = null;
    this.#shutdown = null;
    this.#errors = [];
    this.waiting = [];
    this.handleWaiting(line);
  }

  handleWaiting(line: ResolvedLogEntry): void {
    if (this.#term !== null || this.#isShuttingDown(line.time)) return;
    const isForLife = line.classification?.kind === 'leader-for-life';
    const [candidate = { ...this.#participant, from: line.time, to: line.time, isForLife, requests: [], lines: [] }] =
      this.waiting;
    candidate.to = line.time;
    candidate.lines.push(line);
    this.waiting = [candidate];
  }

  handleAcquired(line: ResolvedLogEntry): void {
    this.#shutdown = null;
    this.#errors = [];
    this.#startTerm(line.time, { announcement: line });
  }

  handleLockError(line: ClassifiedLogEntry<'election'>): void {
    if (this.#isShuttingDown(line.time)) return;
    this.#errors.push(line);
    if (line.classification.step === 'renewal-error') this.#getOrStartTerm(line);
    this.handleWaiting(line);
  }

  /** An entry within `repeatWindow` of a loss is treated as a duplicate report of that loss. */
  handleLoss(line: ClassifiedLogEntry<'election'>, repeatWindow: Micros): void {
    const lastTerm = this.terms.at(-1);
    const isRepeat = this.#term === null && lastTerm?.finalEntry && line.time - lastTerm.to < repeatWindow;
    if (isRepeat || this.#isShuttingDown(line.time)) return;
    const outcome = line.classification.error?.endsWith('context canceled') ? 'released' : 'lost';
    endTerm(this.#getOrStartTerm(line), outcome, line);
    this.#term = null;
    this.#errors = [];
  }

  handleShutdown(line: ResolvedLogEntry): void {
    if (this.#isShuttingDown(line.time)) return;
    this.#shutdown = line;
    this.waiting = [];
    if (this.#term !== null) endTerm(this.#term, 'released', line);
  }

  handleStopped(): void {
    this.waiting = [];
  }

  finish(lastLineTime: Micros, isRunning: boolean): void {
    if (!isRunning) this.waiting = [];
    const term = this.#term;
    if (term === null || (term.finalEntry !== null && this.#isShuttingDown(lastLineTime))) return;
    term.to = Math.max(term.to, lastLineTime);
    term.ended = isRunning ? 'held' : 'unknown';
    term.endShownBy = null;
    term.finalEntry = null;
  }

  /** Called for entries that only a leader logs. The log may begin after the acquisition. */
  #getOrStartTerm({ time }: ResolvedLogEntry): Term {
    return this.#term ?? this.#startTerm(this.waiting[0]?.from ?? time, { startSeen: false });
  }

  #startTerm(from: Micros, overrides: Partial<Term>): Term {
    this.waiting = [];
    this.#term = createTerm(this.#participant, from, { ...overrides, errors: this.#errors });
    this.terms.push(this.#term);
    return this.#term;
  }

  #isShuttingDown(time: Micros): boolean {
    return this.#shutdown !== null && time - this.#shutdown.time <= MAX_SHUTDOWN_DURATION;
  }
}

function endTerm(term: Term, outcome: 'released' | 'lost', line: ResolvedLogEntry): void {
  term.to = line.time;
  term.ended = outcome;
  term.endShownBy = 'log';
  term.finalEntry = line;
}

const ELECTION_LOG_KINDS = new Set(['election', 'leader-for-life', 'shutdown']);

export function createLogViews(cluster: ClusterModel): ElectionView[] {
  const lines = cluster.logs.filter(({ classification }) => ELECTION_LOG_KINDS.has(classification?.kind ?? ''));
  const endTimeBySource = new Map(cluster.streams.map(({ source, span }) => [getSourceId(source), span.to]));
  const getCachedSourceId = memoizeBySource(getSourceId);
  return [...Map.groupBy(lines, ({ source }) => getCachedSourceId(source))].flatMap(([id, sourceLines]) => {
    const states = replayElectionLog(cluster, sourceLines);
    for (const state of states) state.finish(endTimeBySource.get(id) ?? 0, isRunning(cluster, sourceLines[0]));
    return states;
  });
}

function isRunning(cluster: ClusterModel, { source }: ResolvedLogEntry): boolean {
  const status = findPodSnapshot(cluster, source)?.podDetails?.containers.find(({ name }) => name === source.container);
  return !source.previous && status?.running !== false;
}

const LEADER_FOR_LIFE_KEY = 'for life';

function replayElectionLog(cluster: ClusterModel, lines: NonEmpty<ResolvedLogEntry>): ParticipantState[] {
  const participant = createParticipant(cluster, lines[0].actor);
  const states = new Map<string, ParticipantState>();
  let shutdown: ResolvedLogEntry | null = null;
  const getState = (key: string) => states.getOrInsertComputed(key, () => new ParticipantState(participant, shutdown));

  // Some messages do not name the lock, and a log may begin with one of them.
  const firstLock = lines.filter(isElection).find((line) => line.classification.lock !== null)?.classification.lock;

  for (const line of lines) {
    const { classification } = line;
    if (isElection(line)) {
      const { step } = line.classification;
      const lock = line.classification.lock ?? firstLock ?? null;
      const state = getState(lock === null ? '' : getLockPath(lock));
      if (lock !== null && !state.locks[0]?.resource) state.locks = [toLockKey(lock)];
      if (step === 'attempting') state.handleAttempt(line);
      else if (step === 'acquired') state.handleAcquired(line);
      else if (step === 'held-by-other') state.handleWaiting(line);
      else if (step === 'lock-error' || step === 'renewal-error') state.handleLockError(line);
      // Some programs write each entry through two loggers.
      else if (step === 'renewal-failed') state.handleLoss(line, SECOND);
      // Programs also log `leader election lost` at a routine shutdown.
      else if (step === 'stopped' && !cluster.ignoresRoutineErrors) state.handleLoss(line, MINUTE);
      else state.handleStopped();
    } else if (classification?.kind === 'leader-for-life') {
      if (classification.step === 'trying') getState(LEADER_FOR_LIFE_KEY).handleAttempt(line);
      else if (classification.step === 'acquired') getState(LEADER_FOR_LIFE_KEY).handleAcquired(line);
      else if (classification.step !== 'lock-deleted') getState(LEADER_FOR_LIFE_KEY).handleWaiting(line);
    } else {
      shutdown = line;
      for (const state of states.values()) state.handleShutdown(line);
    }
  }

  const forLifeState = states.get(LEADER_FOR_LIFE_KEY);
  if (forLifeState !== undefined) forLifeState.locks = findLeaderForLifeLock(cluster, lines);
  return [...states.values()];
}

function isElection(line: ResolvedLogEntry): line is ClassifiedLogEntry<'election'> {
  return line.classification?.kind === 'election';
}

function toLockKey({ type, group, namespace, name }: ObjectMention): ObjectKey {
  return { group, resource: type, namespace, name };
}
