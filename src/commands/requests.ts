import { defineOption, type OptionValues, type ValueType } from '../filter/option-table.ts';
import { createRequestQuery, FILTER_OPTIONS } from '../filter/options.ts';
import { createChoiceListType, createChoiceType } from '../filter/value-types.ts';
import type { Request } from '../kubernetes/request.ts';
import { maskOriginal } from '../privacy/mask.ts';
import {
  createRequestMapper,
  type OriginalEvent,
  sortAndLimitRows,
  toOriginalEvent,
  toRequestRecord,
} from '../query/requests.ts';
import type { Top } from '../query/results.ts';
import { computeLatencyStats, type LayerStats } from '../query/stats.ts';
import { DIMENSIONS } from '../query/top-options.ts';
import { InquestError } from '../util/errors.ts';
import { pluralize } from '../util/format-text.ts';
import { type Context, defineCommand, paginateRows, type View } from './command.ts';
import { findRequests, streamRequests } from './find-requests.ts';
import { defineCliFlag, defineRowLimitOption, SHOW_SECRETS_OPTION } from './options.ts';
import { rankRequests } from './top.ts';

/** The same default as `kubectl-dev_tool audit`. */
const DEFAULT_TOP_ROW_COUNT = 10;

const FORMATS = ['text', 'wide', 'csv', 'json', 'top', 'stats'];
const FORMAT: ValueType<string> = {
  expected: `one of ${FORMATS.join(', ')}, or top=5 for five rows`,
  choices: FORMATS,
  parse: (text) => (FORMATS.includes(text) || /^top=[1-9]\d*$/.test(text) ? text : null),
};

const OPTIONS = {
  output: defineOption('-o, --output <format>', 'json is the audit events, one a line; top=N gives N rows', FORMAT, {
    isCliOnly: true,
  }),
  showSecrets: { ...SHOW_SECRETS_OPTION, isCliOnly: true as const },
  by: defineOption('--by <columns>', 'what -o top groups by; the default is user', createChoiceListType(DIMENSIONS), {
    isCliOnly: true,
  }),
  unordered: defineCliFlag('--unordered', 'print while reading, in little memory', ['sort', 'limit']),
  sort: defineOption('--sort <column>', 'duration lists the slowest first', createChoiceType(['time', 'duration'])),
  limit: defineRowLimitOption('maximum number of requests; 0 for all'),
  ...FILTER_OPTIONS.requests,
};

type Options = OptionValues<typeof OPTIONS>;

/** The format determines which field is set. `pages` is not masked. */
interface RequestsResult {
  pages?: IteratorObject<Request[]>;
  top?: Top;
  layers?: LayerStats[];
}

export const command = defineCommand({
  summary: 'list API requests from audit logs',
  description: 'Lists the matching requests in time order. It takes the flags of kubectl-dev_tool audit.',
  examples: [
    ['inquest requests --sort duration --limit 10 audit_logs/', 'The ten slowest'],
    ['inquest requests --verb delete -n shop must-gather.tar.gz', 'What was deleted in a namespace'],
    ["inquest requests --http-status-code 5xx --user='-system:*' audit_logs/", 'Server errors returned to human users'],
    ['inquest requests --around 09:30:00 --window 2s -o json audit_logs/ | jq .', 'The audit events around one time'],
  ],
  options: OPTIONS,
  execute: listRequests,
  skipsMasking: true,
  toJson({ pages }, { maskSecrets }) {
    const toMaskedRequest = createRequestMapper(maskSecrets);
    const toRecord = (row: Request) => toRequestRecord(toMaskedRequest(row));
    return { requests: pages?.flatMap((page) => page.map(toRecord)).toArray() ?? [] };
  },
  renderers: {
    text: renderPages,
    wide: renderPages,
    csv: renderPages,
    json: renderPages,
    top: async ({ top }, view) => (top ? (await import('../report/top.ts')).renderTop(view.listingTerminal)(top) : []),
    stats: async ({ layers }, view) =>
      layers ? (await import('../report/requests.ts')).renderStats(view.listingTerminal)(layers) : [],
  },
  isStreamed: ({ output = '' }) => !/^(?:top|stats)/.test(output),
});

async function listRequests(context: Context, options: Options): Promise<RequestsResult> {
  const { printer, privacy } = context;
  const [format, rowCount = options.limit ?? DEFAULT_TOP_ROW_COUNT] = options.output?.split('=') ?? [];
  if (options.showSecrets && format !== 'json')
    throw new InquestError(`--show-secrets requires -o json, which prints the audit events; -o is "${format}"`);
  if (format === 'top') {
    const top = await rankRequests(context, { ...options, sort: 'count', limit: Number(rowCount) });
    return { top: privacy.maskSecrets(top) };
  }
  if (options.by)
    throw new InquestError(`--by cannot be used with -o ${format}; use -o top --by ${options.by.join(',')}`);
  const query = createRequestQuery(options, context.zone, format === 'json');
  if (format === 'stats') {
    const { requests, rows } = await findRequests(context, query);
    const layers = computeLatencyStats(requests, rows);
    if (layers.length > 0) return { layers: privacy.maskSecrets(layers) };
    if (rows.length > 0)
      context.note(
        'no matching request has latency annotations; servers from 1.24 add them to those that take over 500 ms',
      );
    return {};
  }
  if (options.unordered && printer) {
    const { toRow, render } = await createRowFormat(printer.view, options);
    await streamRequests(context, query, toRow, (rows) => printer.printLines(render(rows)));
    return {};
  }
  const advice = printer && 'add --unordered to print it as it is read, or narrow it with a filter';
  const { requests, rows: matchingRows } = await findRequests(context, query, advice);
  const rows = sortAndLimitRows(requests, matchingRows, options);
  if (rows.length < matchingRows.length)
    context.noteAfterOutput(`--limit left out ${pluralize(matchingRows.length - rows.length, 'request')}`);
  return { pages: paginateRows(rows.length, (index) => requests.at(rows[index] ?? 0)) };
}

async function renderPages({ pages }: RequestsResult, view: View, options: Options): Promise<Iterable<string>> {
  const format = await createRowFormat(view, options);
  return pages?.flatMap((page) => format.render(page.map((request) => format.toRow(request)))) ?? [];
}

/** Either `toRow` or `render` masks secrets. */
interface RowFormat<Row = unknown> {
  toRow(this: void, request: Request): Row;
  render(this: void, rows: Row[]): Iterable<string>;
}

async function createRowFormat({ listingTerminal, privacy }: View, options: Options): Promise<RowFormat> {
  const { output, showSecrets } = options;
  const renderers = await import('../report/requests.ts');
  if (output === 'json') {
    const maskEvents = (events: OriginalEvent[]) =>
      privacy.observer
        ? privacy.maskSecrets(events)
        : events.map(({ original }) => ({ original: maskOriginal(original) }));
    const render = (events: OriginalEvent[]) =>
      renderers.renderOriginalEvents(showSecrets ? events : maskEvents(events));
    return { toRow: toOriginalEvent, render };
  }
  const createTableRenderer =
    output === 'wide' ? renderers.createWideRequestTableRenderer : renderers.createRequestTableRenderer;
  return {
    toRow: createRequestMapper(privacy.maskSecrets, output !== 'text'),
    render: output === 'csv' ? renderers.createRequestCsvRenderer() : createTableRenderer(listingTerminal),
  };
}
