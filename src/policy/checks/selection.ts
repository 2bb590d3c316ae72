import { createAuditEventPredicate } from '../../filter/event.ts';
import { getRequiredLiterals } from '../../filter/logs.ts';
import { ANALYSIS_SELECTION, type Selection } from '../../store/selection.ts';
import type { Check } from './rule.ts';

/**
 * Selects the records that the built-in rules need, plus any that `checks` could match. The parsers search only for a
 * pattern's literal substrings, since they cannot be interrupted if the pattern backtracks catastrophically.
 */
export function createCheckSelection(checks: readonly Check[]): Selection {
  const clauses = checks.flatMap((check) => check.clauses);
  const originals = clauses.flatMap((clause) =>
    clause.originals && createAuditEventPredicate(clause.originals) ? clause.originals : [],
  );
  const filters = clauses.flatMap(({ logs }) => logs ?? []);
  const literals = filters.map(getRequiredLiterals);
  const ignoresCase = filters.some(({ expressions = [] }) => expressions.some(({ ignoreCase }) => ignoreCase));
  const extraLogs = filters.map((filter, index) => {
    const escapedLiterals = literals[index]?.map((text) => RegExp.escape(text));
    return { ...filter, expressions: escapedLiterals ? [new RegExp(escapedLiterals.join('|'), 'i')] : [] };
  });
  const canSearch = !ignoresCase && !literals.includes(null);
  const logSelection = canSearch
    ? { mentions: [...new Set(literals.flatMap((filterLiterals) => filterLiterals ?? []))] }
    : { logs: 'all' as const };
  return { ...ANALYSIS_SELECTION, ...logSelection, originals: originals.length > 0 && originals, extraLogs };
}
