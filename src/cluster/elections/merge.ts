/** Merges the views of one election from audit logs, pod logs, Events and snapshots. */
import { getBoundingInterval, SECOND } from '../../util/time.ts';
import { TIMESTAMP_TOLERANCE } from '../clock.ts';
import type { Candidate, Term } from './election.ts';
import { areDistinctParticipants, mayBeSameParticipant, mergeParticipants } from './participant.ts';

/** A stalled leader logs its loss after its successor's acquisition, so a partial term may match an earlier one. */
const LOOKBACK_TERM_COUNT = 3;

/** Merges the partial terms from different input types that describe the same term. */
export function mergeTerms(partialTerms: readonly Term[]): Term[] {
  const terms: Term[] = [];
  for (const partial of partialTerms.toSorted((a, b) => a.from - b.from)) {
    const match = terms
      .slice(-LOOKBACK_TERM_COUNT)
      .findLast((term) => isSameTerm(term, partial, terms.at(-1) === term));
    if (match === undefined) terms.push({ ...partial });
    else mergeIntoTerm(match, partial);
  }
  return terms;
}

function isSameTerm(term: Term, later: Term, isLatest: boolean): boolean {
  if (term.renewals !== null && later.renewals !== null) return false;
  if (term.finalEntry !== null && (later.finalEntry !== null || term.finalEntry.time < later.from)) return false;
  if (later.from - term.from <= TIMESTAMP_TOLERANCE && !areDistinctParticipants(term.holder, later.holder)) return true;
  return !later.startSeen && mayBeSameParticipant(term.holder, later.holder) && (isLatest || later.finalEntry !== null);
}

/** The precedence of the sources that report how a term ended. */
const CERTAINTY_BY_SOURCE = { log: 3, write: 2, timing: 1 };

function mergeIntoTerm(term: Term, other: Term): void {
  const getCertainty = ({ endShownBy, ended }: Term) =>
    endShownBy === null ? Number(ended === 'held') : CERTAINTY_BY_SOURCE[endShownBy];
  if (getCertainty(other) > getCertainty(term)) {
    term.ended = other.ended;
    term.endShownBy = other.endShownBy;
  }
  // Events and ConfigMap locks have whole-second timestamps, so any other start time is more precise.
  if (other.startSeen && term.from % SECOND === 0) term.from = other.from;
  term.startSeen ||= other.startSeen;
  term.holder = mergeParticipants(term.holder, other.holder);
  term.renewals ??= other.renewals;
  term.announcement ??= other.announcement;
  term.finalEntry ??= other.finalEntry;
  term.errors = term.errors.concat(other.errors);
  term.to = Math.max(term.to, other.to);
}

export function mergeCandidates(fromLogs: readonly Candidate[], fromAudit: readonly Candidate[]): Candidate[] {
  const unmatched = new Set(fromAudit);
  const merged = fromLogs.map((logged) => {
    const isMatch = (other: Candidate) => other.isForLife === logged.isForLife && mayBeSameParticipant(logged, other);
    const audited = unmatched.values().find(isMatch);
    if (audited === undefined) return logged;
    unmatched.delete(audited);
    const span = getBoundingInterval([logged, audited]);
    return { ...logged, ...mergeParticipants(logged, audited), ...span, requests: audited.requests };
  });
  return [...merged, ...unmatched].sort((a, b) => a.from - b.from);
}
