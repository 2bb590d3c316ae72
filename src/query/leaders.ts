import {
  type Candidate,
  type Election,
  type ElectionParticipant,
  getParticipantName,
  type Term,
} from '../cluster/elections.ts';
import { createObjectPredicate, createUserPredicate, type Filters } from '../filter/findings.ts';
import { overlapsPeriod, type Period } from '../filter/period.ts';
import { type Interval, SECOND, toIsoOrNull } from '../util/time.ts';
import type { Leaders, ListedInterval, ListedLock, ListedTerm, Process } from './results.ts';

type TermSummary = Omit<Term, 'announcement' | 'finalEntry' | 'errors' | 'renewals'> & {
  renewals: Pick<NonNullable<Term['renewals']>, 'count' | 'period'> | null;
};

/** An election without its source records, as plain data. */
export interface ElectionSummary extends Pick<Election, 'locks' | 'gaps'> {
  terms: TermSummary[];
  waiting: Omit<Candidate, 'requests' | 'lines'>[];
}

export function summarizeElection({ locks, gaps, terms, waiting }: Election): ElectionSummary {
  return {
    locks,
    gaps,
    terms: terms.map(({ announcement: _first, finalEntry: _last, errors: _errors, renewals, ...term }) => ({
      ...term,
      renewals: renewals && { count: renewals.count, period: renewals.period },
    })),
    waiting: waiting.map(({ requests: _requests, lines: _lines, ...candidate }) => candidate),
  };
}

/** Includes a lock if it and one of its candidates match `filters`. `period` selects its terms, gaps and waits. */
export function listLeaders(elections: readonly ElectionSummary[], filters: Filters, period: Period): Leaders {
  const matchesObject = createObjectPredicate(filters);
  const matchesUser = createUserPredicate(filters);
  const isIncluded = ({ locks, terms, waiting }: ElectionSummary) => {
    const actors = [...terms.map(({ holder }) => holder), ...waiting].map(({ actor }) => actor);
    const unnamedLock = { group: '', resource: 'configmaps', namespace: actors[0]?.namespace ?? null, name: null };
    return (locks.length > 0 ? locks : [unnamedLock]).some(matchesObject) && actors.some(matchesUser);
  };
  const filterByPeriod = <Item extends Interval>(items: Item[]) =>
    items.filter(({ from, to }) => overlapsPeriod(period, from, to));
  const locks = elections.filter(isIncluded).map(
    (election): ListedLock => ({
      objects: election.locks,
      terms: filterByPeriod(election.terms).map(toListedTerm),
      gaps: filterByPeriod(election.gaps).map(toListedInterval),
      waiting: filterByPeriod(election.waiting).map((candidate) => ({
        candidate: getParticipantName(candidate),
        ...toListedInterval(candidate),
        leaderForLife: candidate.isForLife,
        ...toListedProcess(candidate),
      })),
    }),
  );
  const getLostTermRank = ({ terms }: ListedLock) => Number(terms.some(({ ended }) => ended === 'lost'));
  return {
    locks: locks
      .filter(({ terms, gaps, waiting }) => terms.length + gaps.length + waiting.length > 0)
      .sort((a, b) => getLostTermRank(b) - getLostTermRank(a)),
  };
}

function toListedTerm(term: TermSummary): ListedTerm {
  const { holder, startSeen, ended, endShownBy, renewals } = term;
  return {
    holder: getParticipantName(holder),
    ...toListedInterval(term),
    startSeen,
    ended,
    endShownBy,
    renewals: renewals?.count ?? null,
    beatSeconds: renewals?.period ? renewals.period / SECOND : null,
    ...toListedProcess(holder),
  };
}

function toListedInterval({ from, to }: Interval): ListedInterval {
  return { from: toIsoOrNull(from), to: toIsoOrNull(to), seconds: (to - from) / SECOND };
}

function toListedProcess({ actor, node, identity }: ElectionParticipant): Process {
  return { user: actor.user, pod: actor.pod, node, identity };
}
