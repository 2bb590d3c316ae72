/** Converts a user-defined check to a rule, so that its findings are handled like those of built-in rules. */
import semver from 'semver';
import { formatClientName, getRequesterKey } from '../../cluster/clients.ts';
import { getInputEndTime, isStillRepeating } from '../../cluster/clock.ts';
import type { ClusterModel } from '../../cluster/cluster-model.ts';
import { getObjectIdentity, getPodIdentity, getWorkloadIdentity } from '../../cluster/identity.ts';
import { summarizeCluster } from '../../cluster/state/cluster.ts';
import { formatObjectReference, getObjectId } from '../../kubernetes/object.ts';
import type { Diagnostic, Message, Rule } from '../../rules/rule.ts';
import { getItemAt, getLast, isNonEmpty, type NonEmpty, takeHeadAndTail, uniqueBy } from '../../util/collections.ts';
import { formatCount, formatDuration, pluralize } from '../../util/format-text.ts';
import { getBoundingInterval, type Micros, parseGoDuration } from '../../util/time.ts';
import type { CheckConfig, ClauseConfig } from '../config.ts';
import { CLAUSE_KINDS, MATCHERS, type Match, type Matcher } from './clause.ts';

export interface Check extends Rule<CheckDetails> {
  config: CheckConfig;
  clauses: Clause[];
}

interface CheckDetails {
  /** One per clause, starting with the primary clause. */
  matchGroups: NonEmpty<MatchGroup>;
  isVersionUnknown: boolean;
}

interface Clause extends Matcher {
  per: ClauseConfig['per'];
  atLeast: number;
  within: Micros;
}

/** A group of matches that satisfies a clause. `peak` is the maximum count within the clause's window. */
interface MatchGroup {
  clause: Clause;
  matches: NonEmpty<Match>;
  peak: number;
}

/** For each `per` value: the grouping key, its display name, and an identity that is stable across clusters. */
const GROUPINGS: Record<NonNullable<Clause['per']>, Record<'key' | 'name' | 'identity', (match: Match) => string>> = {
  object: {
    key: ({ object }) => (object?.name ? getObjectId(object) : ''),
    name: ({ object }) => (object === null ? '' : formatObjectReference(object)),
    identity: ({ object }) => (object === null ? '' : getObjectIdentity(object)),
  },
  user: {
    key: ({ actor, reporter }) => reporter ?? getRequesterKey(actor),
    name: ({ actor, reporter }) => reporter ?? formatClientName(actor),
    identity: ({ actor, reporter }) => reporter ?? getWorkloadIdentity(actor),
  },
  pod: {
    key: ({ actor }) => (actor.pod === null ? '' : `${actor.namespace}/${actor.pod}`),
    name: ({ actor }) => `the pod ${actor.pod}`,
    identity: ({ actor }) => getPodIdentity(actor.namespace, actor.pod ?? ''),
  },
};

export function createCheckRule(config: CheckConfig): Check {
  const clauses = config.when.flatMap(({ per, atLeast = 1, within, ...filtersByKind }) =>
    CLAUSE_KINDS.flatMap((kind): Clause | [] => {
      const filters = filtersByKind[kind];
      const window = parseGoDuration(within ?? '') ?? Infinity;
      return filters === undefined ? [] : { ...MATCHERS[kind](filters), per, atLeast, within: window };
    }),
  );
  const primaryClause = clauses.find(({ per }) => per !== undefined) ?? getItemAt(clauses, 0);
  return {
    name: config.name,
    title: config.title,
    needs: [...new Set(clauses.map(({ needs }) => needs))],
    needsAll: true,
    thresholds: {},
    chart: { rows: primaryClause.per === 'object' ? 'objects' : 'actors', counts: primaryClause.noun },
    config,
    clauses,
    detect(cluster) {
      const version = getClusterVersion(cluster);
      if (version !== null && !semver.satisfies(version, config.versions ?? '*')) return [];
      const others: MatchGroup[] = [];
      for (const clause of clauses.filter((candidate) => candidate !== primaryClause)) {
        const [largestGroup] = collectMatchGroups(cluster, clause, config.name);
        if (largestGroup === undefined) return [];
        others.push(largestGroup);
      }
      const isVersionUnknown = version === null && config.versions !== undefined;
      return collectMatchGroups(cluster, primaryClause, config.name).map((matchGroup) =>
        createCheckDiagnostic(cluster, config, [matchGroup, ...others], isVersionUnknown),
      );
    },
    formatMessage: (group) => formatMessage(config, group),
  };
}

/** A pre-release version is coerced to its release version. */
function getClusterVersion(cluster: ClusterModel): string | null {
  return semver.coerce(summarizeCluster(cluster.snapshots)?.version ?? cluster.getPlatform().version)?.version ?? null;
}

/** Returns the groups that reach `clause.atLeast`, sorted by descending peak. */
function collectMatchGroups(cluster: ClusterModel, clause: Clause, checkName: string): MatchGroup[] {
  const { per } = clause;
  // Many matches share an object or actor, so cache their keys.
  const keys = new Map<unknown, string>();
  const getKey = (match: Match) => {
    if (per === undefined) return 'all';
    return keys.getOrInsertComputed(per === 'object' ? match.object : (match.reporter ?? match.actor), () =>
      GROUPINGS[per].key(match),
    );
  };
  const groups = Map.groupBy(clause.findMatches(cluster, checkName), getKey);
  groups.delete('');
  return Array.from(groups.values(), (matches) => ({ clause, matches, peak: getPeakCount(matches, clause.within) }))
    .filter(({ peak }) => peak >= clause.atLeast)
    .sort((a, b) => b.peak - a.peak);
}

/**
 * Returns the maximum count within any `window`. An Event has only first and last timestamps, so one longer than
 * `window` contributes the minimum that some window must contain.
 */
function getPeakCount(matches: readonly Match[], window: Micros): number {
  const getWeight = ({ from, to, count }: Match) =>
    to - from <= window ? count : Math.ceil(count / Math.ceil((to - from) / window));
  let [peak, sum, start] = [0, 0, 0];
  for (const match of matches) {
    sum += getWeight(match);
    while (match.to - getItemAt(matches, start).to > window) sum -= getWeight(getItemAt(matches, start++));
    peak = Math.max(peak, sum);
  }
  return peak;
}

/** Formats a count, such as `7 matching requests for services shop/a within 20 min (the check needs 5)`. */
function describeCount({ noun, within, atLeast }: Clause, peak: number, subjectSuffix: string): string {
  const window = within === Infinity ? '' : ` within ${formatDuration(within)}`;
  const thresholdSuffix = atLeast > 1 ? ` (the check needs ${formatCount(atLeast)})` : '';
  return pluralize(peak, `matching ${noun}`) + subjectSuffix + window + thresholdSuffix;
}

function describeMatchGroup({ clause, matches, peak }: MatchGroup): string {
  const { per, needs, within } = clause;
  const name = per && GROUPINGS[per].name(matches[0]);
  if (needs === 'snapshots' && per === 'object') return `a match in ${name}`;
  const isEstimate = matches.some(({ from, to }) => to - from > within);
  const subjectSuffix = name === undefined ? '' : ` ${per === 'user' ? 'from' : 'for'} ${name}`;
  return (isEstimate ? 'about ' : '') + describeCount(clause, peak, subjectSuffix);
}

/** Only the diagnostics of `per: object` checks are grouped. */
function formatMessage(config: CheckConfig, group: NonEmpty<Diagnostic<CheckDetails>>): Message {
  const { matchGroups, isVersionUnknown } = group[0].details;
  const [matchGroup, ...others] = matchGroups;
  const { clause, matches, peak } = matchGroup;
  const title = config.title.replace(/\.$/, '');
  const fields = {
    facts: { peak, link: config.link ?? null },
    notes: [
      ...others.map((other) => `there ${other.peak === 1 ? 'is' : 'are'} also ${describeMatchGroup(other)}`),
      ...(isVersionUnknown
        ? [`the check is for versions ${config.versions}, and the evidence does not give the cluster's`]
        : []),
    ],
    help: [config.help, config.link && `see ${config.link}`].filter(Boolean).join('; '),
  };
  if (group.length === 1) {
    const headline = clause.per === undefined ? title : `${title}: ${GROUPINGS[clause.per].name(matches[0])}`;
    return { ...fields, headline, summary: `${title}: ${describeMatchGroup(matchGroup)}.` };
  }
  const objects = pluralize(group.length, 'object');
  const peaks = group.map(({ details }) => details.matchGroups[0].peak).sort((a, b) => a - b);
  const [minPeak, maxPeak] = [getItemAt(peaks, 0), getItemAt(peaks, peaks.length - 1)];
  const counts =
    (minPeak < maxPeak ? `${formatCount(minPeak)} to ` : '') +
    describeCount(clause, maxPeak, ` for each of ${objects}`);
  const summary = `${title}: ${clause.needs === 'snapshots' ? `${objects} match` : counts}.`;
  return { ...fields, headline: `${title}: ${objects}`, summary };
}

function createCheckDiagnostic(
  cluster: ClusterModel,
  config: CheckConfig,
  matchGroups: NonEmpty<MatchGroup>,
  isVersionUnknown: boolean,
): Diagnostic<CheckDetails> {
  const [matchGroup, ...others] = matchGroups;
  const { clause, matches } = matchGroup;
  const [first] = matches;
  const last = getLast(matches);
  const objects = uniqueBy(matches, ({ object }) => object).flatMap(({ object }) => object ?? []);
  const actors = [...new Set(matches.map(({ actor }) => actor))];
  const times = matches.slice(-4).map(({ to }) => to);
  return {
    ...(getBoundingInterval(matches) ?? first),
    severity: config.severity ?? 'warning',
    confidence: isVersionUnknown ? 'likely' : 'proven',
    objects: uniqueBy(objects, getObjectId),
    actors,
    count: matches.reduce((sum, { count }) => sum + count, 0),
    ongoing: clause.needs === 'snapshots' || isStillRepeating(times, getInputEndTime(cluster, last.record)),
    details: { matchGroups, isVersionUnknown },
    records: takeHeadAndTail(matches).map(({ record }) => record),
    keyRecords: others.map((other) => other.matches[0].record),
    identities: [clause.per === undefined ? '' : GROUPINGS[clause.per].identity(first)],
    ...(clause.per === 'object' && isNonEmpty(actors) && { group: actors.map(getRequesterKey).sort().join() }),
  };
}
