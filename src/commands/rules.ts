import { defineOption } from '../filter/option-table.ts';
import { STRING } from '../filter/value-types.ts';
import type { Check } from '../policy/checks/rule.ts';
import { sanitize } from '../report/sanitize.ts';
import type { Rule } from '../rules/rule.ts';
import { readPackageFile } from '../util/package.ts';
import { defineCommand, renderAsJson } from './command.ts';
import { CONFIG_OPTIONS, DISPLAY_OPTIONS } from './options.ts';
import { getRuleByName, loadPolicy } from './policy.ts';

type RulesResult = { rules: Rule[] } | { rule: Rule; page: string };

export const command = defineCommand({
  summary: 'list the rules, or explain one',
  description: 'Lists the rules, or explains one: what it means, how to fix it, and when it is harmless.',
  examples: [
    ['inquest rules', 'List the rules'],
    ['inquest rules hotloop', 'Explain one'],
  ],
  arguments: { name: defineOption('[rule]', 'the rule to explain', { ...STRING, completion: 'rules' }) },
  inputs: 'none',
  options: { ...CONFIG_OPTIONS, ...DISPLAY_OPTIONS },
  async execute(_context, { name, config, checks }): Promise<RulesResult> {
    const { availableRules } = await loadPolicy({ config, checks });
    if (name === undefined) return { rules: availableRules };
    const rule = getRuleByName(name, availableRules);
    const page = 'config' in rule ? await renderCheckPage(rule) : readPackageFile(`docs/rules/${name}.md`).toString();
    return { rule, page };
  },
  skipsMasking: true,
  toJson,
  renderers: {
    text: async (result, { programName, terminal }) =>
      'page' in result
        ? (await import('../report/text/manual-page.ts')).renderManualPage(result.page, terminal)
        : (await import('../report/text/rules.ts')).renderRuleList(result.rules, programName, terminal),
    json: (result) => renderAsJson(toJson(result)),
  },
});

function toJson(result: RulesResult) {
  const getMetadata = ({ name, title, needs, thresholds }: Rule) => ({ name, title, needs, thresholds });
  if ('page' in result) return { ...getMetadata(result.rule), page: result.page };
  return { rules: result.rules.map(getMetadata) };
}

/** A user-defined check's page shows its YAML definition. */
async function renderCheckPage({ config }: Check): Promise<string> {
  const { dump } = await import('js-yaml');
  const yaml = dump(config, { skipInvalid: true, lineWidth: -1 }).trimEnd().split('\n').map(sanitize).join('\n');
  return `# ${config.name}\n\nThis is one of your own checks.\n\n\`\`\`yaml\n${yaml}\n\`\`\`\n`;
}
