import type { Rule } from '../../rules/rule.ts';
import { pluralize } from '../../util/format-text.ts';
import { type Column, renderTable } from '../terminal/table.ts';
import { type Terminal, wrapProse } from '../terminal/terminal.ts';

export function renderRuleList(rules: readonly Rule[], programName: string, terminal: Terminal): string[] {
  const { style } = terminal;
  const columns: Column<Rule>[] = [
    { heading: 'RULE', text: ({ name }) => name, getColorizer: () => style.bold },
    { heading: 'FINDS', text: ({ title }) => title, overflow: 'wrap' },
    { heading: 'WORKS FROM', text: ({ needs }) => needs.join(', '), getColorizer: () => style.dim, overflow: 'wrap' },
  ];
  // Drop the last column on a narrow terminal, where it would make every row wrap.
  const table = renderTable(terminal.width < 110 ? columns.slice(0, -1) : columns, rules, terminal);
  const footer = `${pluralize(rules.length, 'rule')}; \`${programName} rules <rule>\` explains one`;
  return [...table, '', ...wrapProse('', footer, terminal)];
}
