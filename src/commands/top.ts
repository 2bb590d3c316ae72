import { defineOption, type OptionValues } from '../filter/option-table.ts';
import { createRequestQuery, FILTER_OPTIONS } from '../filter/options.ts';
import { createChoiceListType, createChoiceType } from '../filter/value-types.ts';
import type { Top } from '../query/results.ts';
import { computeTop } from '../query/top.ts';
import { DIMENSIONS, TOP_SORTS } from '../query/top-options.ts';
import { type Context, defineCommand } from './command.ts';
import { findRequests } from './find-requests.ts';
import { defineRowLimitOption } from './options.ts';

const DEFAULT_TEXT_ROW_COUNT = 20;

const OPTIONS = {
  by: defineOption('--by <columns>', 'what to group by; the default is user', createChoiceListType(DIMENSIONS)),
  sort: defineOption('--sort <column>', 'what ranks the rows', createChoiceType(TOP_SORTS), { default: 'count' }),
  limit: defineRowLimitOption(
    `maximum number of rows; 0 for all (default: ${DEFAULT_TEXT_ROW_COUNT} as text, else all)`,
  ),
  ...FILTER_OPTIONS.requests,
};

export const command = defineCommand({
  summary: 'count API requests in audit logs by user or resource',
  description: 'Counts the matching requests by user, resource or other columns, with their errors and latency.',
  examples: [
    ['inquest top must-gather.tar.gz', 'The busiest users'],
    ['inquest top --by verb,resource --user system:kube-scheduler audit_logs/', 'What one of them does'],
    ['inquest top --by user,httpstatus --failed-only audit_logs/', 'Whose requests fail, and how'],
  ],
  options: OPTIONS,
  execute: (context, { limit, ...options }) =>
    rankRequests(context, { ...options, limit: limit ?? (options.output === 'text' ? DEFAULT_TEXT_ROW_COUNT : 0) }),
  renderers: {
    text: async (top, view) => (await import('../report/top.ts')).renderTop(view.listingTerminal)(top),
    json: async (top) => (await import('../report/top.ts')).renderTopJson(top),
    csv: async (top) => (await import('../report/top.ts')).renderTopCsv(top),
  },
});

export async function rankRequests(context: Context, options: OptionValues<typeof OPTIONS>): Promise<Top> {
  const { by = ['user'], sort, limit } = options;
  const { requests, rows, scope } = await findRequests(context, createRequestQuery(options, context.zone));
  return computeTop(requests, rows, scope, { by: [...new Set(by)], sort, limit: limit || Infinity });
}
