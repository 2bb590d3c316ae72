/** Notes on coverage limits that a reader needs before trusting the absence of findings. */

import { getCollectionTime } from '../../cluster/clock.ts';
import type { ClusterModel } from '../../cluster/cluster-model.ts';
import type { Apiserver } from '../../cluster/coverage.ts';
import { isApiserverLogMissing } from '../../cluster/elections.ts';
import { formatCollectionHint, type PlatformName } from '../../kubernetes/platform.ts';
import {
  type Coverage,
  EVIDENCE_NAMES,
  EVIDENCE_TYPES,
  type EvidenceType,
  type Finding,
  type RuleStatus,
} from '../../kubernetes/report.ts';
import { formatDuration, formatList } from '../../util/format-text.ts';
import { formatDateTime, MINUTE } from '../../util/time.ts';

/** The effect of each missing evidence type on the rules that can still run. */
const MISSING_EVIDENCE_EFFECTS: Partial<Record<EvidenceType, string>> = {
  audit: 'races and loops are found only if a pod logged them',
  logs: 'findings quote no log messages',
};

const MAX_NAMED_RULE_COUNT = 3;

/**
 * Returns one note per collection method for the missing evidence. An unchecked rule is listed under its primary
 * evidence type. If there are warnings or errors, only evidence that could confirm a `likely` one is mentioned.
 */
export function formatMissingEvidenceNotes(
  present: Coverage['evidence'],
  rules: readonly RuleStatus[],
  findings: readonly Finding[],
  platform: PlatformName,
): string[] {
  const problems = findings.filter(({ severity }) => severity !== 'info');
  const unprovenRules = new Set(problems.flatMap(({ rule, confidence }) => (confidence === 'likely' ? rule : [])));
  const unproven = rules.filter(({ name }) => unprovenRules.has(name));
  const isNeeded = (type: EvidenceType) => problems.length === 0 || unproven.some(({ needs }) => needs.includes(type));
  const missingTypes = EVIDENCE_TYPES.filter((type) => present[type] === null && isNeeded(type));
  return [...Map.groupBy(missingTypes, (type) => formatCollectionHint(type, platform))].flatMap(
    ([collectionAdvice, types]) => {
      const names = formatList(types.map((type) => EVIDENCE_NAMES[type])).replace(' and ', ' or ');
      const likelyRules = unproven.flatMap(({ name, needs }) => (types.some((x) => needs.includes(x)) ? name : []));
      if (problems.length > 0)
        return `${names} could confirm the likely ${formatList(likelyRules)} finding: ${collectionAdvice}`;
      const uncheckedRules = rules.filter(({ checked, needs }) => !checked && types.some((type) => type === needs[0]));
      const uncheckedText =
        uncheckedRules.length > MAX_NAMED_RULE_COUNT
          ? `${uncheckedRules.length} rules`
          : formatList(uncheckedRules.map(({ name }) => name));
      const effects = [
        ...(uncheckedRules.length > 0 ? [`${uncheckedText} could not be checked`] : []),
        ...types.flatMap((type) => MISSING_EVIDENCE_EFFECTS[type] ?? []),
      ];
      return effects.length === 0 ? [] : `the input has no ${names}, so ${effects.join(', and ')}: ${collectionAdvice}`;
    },
  );
}

/** Manually saved files may be from different days, which is indistinguishable from a long outage. */
export function formatAgeNotes(cluster: ClusterModel): string[] {
  const now = getCollectionTime(cluster);
  const { outliers } = cluster.clock;
  if (outliers !== null && cluster.span !== null) {
    return [
      `timestamps up to ${formatDuration(outliers.to - cluster.span.to)} after the rest of the evidence do not count ` +
        'towards the collection time: a clock is wrong, or a log is in local time, whose zone --log-tz sets',
    ];
  }
  const files = new Set(cluster.snapshots.map(({ source }) => source.file));
  if (cluster.collected !== null || cluster.span !== null || now === null || files.size < 2) return [];
  return [
    `nothing says when these files were collected, so ages count back from the latest time in any of them, ${formatDateTime(now)}`,
  ];
}

const MISSING_APISERVER_NOTE =
  "an apiserver's audit log seems to be missing, since leaders keep their locks through renewals that no log has: " +
  'counts are too low, and lost leases show only in pod logs';

/** Logs rotate by size, so their start times always differ slightly. */
const START_DELAY_THRESHOLD = { fraction: 0.25, minDuration: 10 * MINUTE };

export function formatAuditNotes(cluster: ClusterModel): string[] {
  const { kubeApiservers } = cluster.coverage;
  if (kubeApiservers.length === 0) return [];
  return [
    ...(isApiserverLogMissing(cluster) ? [MISSING_APISERVER_NOTE] : []),
    ...formatLateStartNotes(kubeApiservers),
    ...formatSkewNotes(cluster),
  ];
}

function formatSkewNotes(cluster: ClusterModel): string[] {
  const { reference, offsets } = cluster.getSkew();
  return Array.from(
    offsets,
    ([clock, offset]) =>
      `the clock of ${clock} is about ${formatDuration(Math.abs(offset))} ${offset < 0 ? 'behind' : 'ahead of'} that of ` +
      `${reference}: the order of their requests allows for it, and times are shown as they were logged`,
  );
}

function formatLateStartNotes(apiservers: readonly Apiserver[]): string[] {
  const longest = apiservers.reduce((a, b) => (b.span.from < a.span.from ? b : a));
  const shortest = apiservers.reduce((a, b) => (b.span.from > a.span.from ? b : a));
  const startDelay = shortest.span.from - longest.span.from;
  const { fraction, minDuration } = START_DELAY_THRESHOLD;
  if (startDelay < Math.max(minDuration, fraction * (longest.span.to - longest.span.from))) return [];
  return [
    `the audit log of ${formatApiserverName(shortest)} begins ${formatDuration(startDelay)} after that of ${formatApiserverName(longest)}, ` +
      `so requests before ${formatDateTime(shortest.span.from)} may be missing`,
  ];
}

const formatApiserverName = ({ node }: Apiserver) => node ?? 'an unnamed apiserver';
