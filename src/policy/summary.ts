/** What a configuration changed, so that no report hides that a rule was turned off or weakened. */
import type { ConfigurationSummary } from '../kubernetes/report.ts';
import { formatList, pluralize } from '../util/format-text.ts';
import type { Config } from './config.ts';

/** `file` is null for a configuration that was passed as an object. `selectedRules` are the rules that run. */
export function summarizeConfig(
  file: string | null,
  { rules = {}, exceptions = [] }: Config,
  selectedRules: readonly string[],
): ConfigurationSummary {
  const entries = Object.entries(rules);
  const selected = entries.filter(([name]) => selectedRules.includes(name));
  return {
    file,
    disabledRules: entries.flatMap(([name, { severity }]) =>
      severity === 'off' && !selectedRules.includes(name) ? name : [],
    ),
    severities: selected.flatMap(([rule, { severity }]) =>
      severity === undefined || severity === 'off' ? [] : { rule, severity },
    ),
    thresholds: selected.flatMap(([rule, { thresholds = {} }]) =>
      Object.entries(thresholds).map(([name, value]) => ({ rule, name, value })),
    ),
    exceptionCount: exceptions.length,
  };
}

/** Returns one sentence for each kind of change, or none if no configuration was used. */
export function describeConfig(summary: ConfigurationSummary | null): string[] {
  if (summary === null) return [];
  const { file, disabledRules, severities, thresholds, exceptionCount } = summary;
  const subject = file === null ? 'the configuration' : `the configuration ${file}`;
  const clauses = [
    ['turns off', disabledRules],
    ['sets the severity of', severities.map(({ rule, severity }) => `${rule} to ${severity}`)],
    ['sets', thresholds.map(({ rule, name, value }) => `${rule}.${name} to ${value}`)],
    ['has', exceptionCount === 0 ? [] : [pluralize(exceptionCount, 'exception')]],
  ] as const;
  const sentences = clauses.flatMap(([verb, items]) =>
    items.length === 0 ? [] : `${subject} ${verb} ${formatList(items)}`,
  );
  return sentences.length > 0 ? sentences : [`${subject} changes no built-in rule`];
}
