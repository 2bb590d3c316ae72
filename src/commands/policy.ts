import type { RuleSettings } from '../engine/diagnose.ts';
import type { ConfigurationSummary, Finding, FindingPart, FindingParts, Report } from '../kubernetes/report.ts';
import { applyBaseline } from '../policy/baseline.ts';
import type { Check } from '../policy/checks/rule.ts';
import { createCheckSelection } from '../policy/checks/selection.ts';
import type { Config } from '../policy/config.ts';
import { applyExceptions, createExceptionPredicate, formatExpiryNotes } from '../policy/exceptions.ts';
import { describeConfig, summarizeConfig } from '../policy/summary.ts';
import { RULES } from '../rules/registry.ts';
import type { Rule } from '../rules/rule.ts';
import type { Selection } from '../store/selection.ts';
import { InquestError } from '../util/errors.ts';
import { formatList } from '../util/format-text.ts';
import { formatSuggestion } from '../util/suggest.ts';
import type { AnalyzeOptions } from './options.ts';

/** The user's configuration of rules and findings. */
export interface Policy {
  /** The built-in rules and user-defined checks. `rules` is the subset to run. */
  availableRules: (Rule | Check)[];
  rules: Rule[];
  /** The records that `rules` need. */
  selection: Selection;
  config: Config;
  /** Null when no configuration was given. */
  configuration: ConfigurationSummary | null;
  settings: Record<string, RuleSettings>;
  /** True if exactly the built-in rules run, with their default thresholds and severities. */
  hasDefaultRules: boolean;
  /** Null if there are no exceptions. */
  isExcepted: ((part: FindingPart) => boolean) | null;
  /** Marks the findings that are excepted or known. */
  applyPolicy: (report: Report, parts: FindingParts) => Finding[];
  /** Warnings about the policy itself. */
  notes: string[];
}

/** Imports the configuration reader only if needed, since loading it takes as long as a small run. */
async function loadConfig({ config, checks = [] }: AnalyzeOptions): Promise<{ config: Config; checks: Check[] }> {
  if (config === undefined && checks.length === 0) return { config: {}, checks: [] };
  const { createCheckRule } = await import('../policy/checks/rule.ts');
  const loadedConfig = (await import('../policy/read-config.ts')).readConfig(config ?? {}, checks, RULES);
  return { config: loadedConfig, checks: (loadedConfig.checks ?? []).map(createCheckRule) };
}

export const getCurrentDate = () => new Date().toISOString().slice(0, 10);

/** Throws `InquestError` for an invalid configuration or baseline, so call it before reading the input. */
export async function loadPolicy(options: AnalyzeOptions): Promise<Policy> {
  const { rules = [], skipRules = [], baseline, failOnWorse = true } = options;
  const { config, checks } = await loadConfig(options);
  const { rules: ruleConfigs = {}, exceptions = [] } = config;
  const baselineReport =
    baseline === undefined ? null : (await import('../policy/stored-report.ts')).readBaseline(baseline);
  const disabledRules = Object.keys(ruleConfigs).filter(
    (name) => ruleConfigs[name]?.severity === 'off' && !rules.includes(name),
  );
  const availableRules: (Rule | Check)[] = [...RULES, ...checks];
  const selectedRules = selectRules(availableRules, rules, [...skipRules, ...disabledRules]);
  const settings = availableRules.map((rule): [string, RuleSettings] => {
    const { severity, thresholds } = ruleConfigs[rule.name] ?? {};
    // A check keeps its configured severity even after the problem has ended.
    const checkSeverity = 'config' in rule ? (rule.config.severity ?? 'warning') : undefined;
    return [rule.name, { severity: (severity === 'off' ? undefined : severity) ?? checkSeverity, thresholds }];
  });
  const date = getCurrentDate();
  const file = typeof options.config === 'string' ? options.config : null;
  const selectedNames = selectedRules.map(({ name }) => name);
  const configuration = options.config === undefined ? null : summarizeConfig(file, config, selectedNames);
  const isConfigured = ({ name }: Rule) => ruleConfigs[name]?.severity ?? ruleConfigs[name]?.thresholds;
  return {
    availableRules,
    rules: selectedRules,
    selection: createCheckSelection(checks.filter((check) => selectedRules.includes(check))),
    config,
    configuration,
    settings: Object.fromEntries(settings),
    hasDefaultRules:
      selectedRules.length === RULES.length &&
      RULES.every((rule) => selectedRules.includes(rule) && !isConfigured(rule)),
    isExcepted: exceptions.length === 0 ? null : createExceptionPredicate(exceptions, date),
    applyPolicy(report, parts) {
      const withExceptions = applyExceptions(report.findings, exceptions, date, ({ id }) => parts.get(id));
      if (baselineReport === null) return withExceptions;
      return applyBaseline({ ...report, findings: withExceptions }, baselineReport, failOnWorse);
    },
    notes: [...describeConfig(configuration), ...formatExpiryNotes(exceptions, date)],
  };
}

export function getRuleByName<RuleType extends Rule>(name: string, available: readonly RuleType[]): RuleType {
  const rule = available.find((candidate) => candidate.name === name);
  if (rule !== undefined) return rule;
  const hint = formatSuggestion(
    name,
    available.map((candidate) => candidate.name),
  );
  throw new InquestError(`there is no rule named "${name}"; ${hint ?? '`inquest rules` lists them'}`);
}

/** Returns the rules in `includedNames` (all if it is empty), excluding those in `skippedNames`. */
function selectRules(available: readonly Rule[], includedNames: readonly string[], skippedNames: readonly string[]) {
  const included = includedNames.map((name) => getRuleByName(name, available));
  const skipped = skippedNames.map((name) => getRuleByName(name, available));
  const rules = available.filter(
    (rule) => (included.length === 0 || included.includes(rule)) && !skipped.includes(rule),
  );
  if (rules.length === 0 && skippedNames.length > 0)
    throw new InquestError(
      `no rule is left to run: --skip-rule or the severity "off" disables ${formatList(skippedNames)}`,
    );
  return rules;
}
