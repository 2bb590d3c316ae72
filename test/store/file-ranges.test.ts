import { closeSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { DEFAULT_LIMITS } from '../../src/kubernetes/limits.ts';
import { createCheckSelection } from '../../src/policy/checks/selection.ts';
import { ingestInputs } from '../../src/store/ingest.ts';
import { ANALYSIS_SELECTION } from '../../src/store/selection.ts';
import { hasOnlyAuditEvents, splitIntoRanges } from '../../src/store/threads/file-ranges.ts';
import { readFileRange } from '../../src/store/threads/read-range.ts';
import { createTempDirectory } from '../support/archives.ts';
import { createAuditEvent, createSeries, createWorkload } from '../support/gather.ts';
import { toPlainRequest } from '../support/plain-request.ts';

const events = createSeries(600, 0.2, (seconds) =>
  createAuditEvent(seconds, createWorkload('web'), 'update', `configmaps shop/web-${seconds % 7}`, {
    requestObject: { data: { at: seconds } },
    annotations: { note: 'x'.repeat(8000) },
  }),
);
const lines = events.map((event) => `${JSON.stringify(event)}\n`).join('');
const array = `${JSON.stringify(events, null, 2)}\n`;
const envelopes = events.map((event) => ({ logStreamName: 'kube-apiserver-audit-1', message: JSON.stringify(event) }));
const insertLine = (text, line) => text.slice(0, 100_000) + text.slice(100_000).replace('\n', `\n${line}\n`);

test.each([
  ['lines', lines, true],
  ['an array', array.replaceAll('\n', '\r\n'), true],
  ['an array in an object', `${JSON.stringify({ events: envelopes, searchedLogStreams: [] }, null, 4)}\n`, true],
  ['lines with a heading', insertLine(lines, '==> master-1-audit.log <=='), false],
  [
    'arrays with a heading',
    `${JSON.stringify(events.slice(0, 50), null, 2)}\n==> master-1-audit.log <==\n${array}`,
    false,
  ],
  ['an array with a break', insertLine(array, '"oops'), false],
  ['an array that is cut short', array.slice(0, -5000), false],
])(
  'one large file yields the same result whether or not it is split across threads: %s',
  async (_, text, isSplitValid) => {
    const path = join(createTempDirectory({ 'audit.log': text }), 'audit.log');
    const ingestWithJobs = async (jobs) => {
      const { requests, auditLogs, problems } = await ingestInputs([path], ANALYSIS_SELECTION, { jobs });
      return { requests: Array.from(requests, toPlainRequest), auditLogs, problems };
    };
    expect(await ingestWithJobs(3)).toEqual(await ingestWithJobs(1));

    const fd = openSync(path);
    const ranges = splitIntoRanges(fd, text.length, 3);
    const setup = { selection: ANALYSIS_SELECTION, limits: DEFAULT_LIMITS };
    const validFlags = [];
    for (const range of ranges)
      validFlags.push(
        hasOnlyAuditEvents(
          range,
          await readFileRange({ input: path, file: path, isGzipped: false }, fd, range, setup, () => {}),
        ),
      );
    closeSync(fd);
    expect([validFlags.length, !validFlags.includes(false)]).toEqual([3, isSplitValid]);
  },
);

test('an analysis without checks retains no original events, which would prevent splitting a file across threads', () => {
  expect(createCheckSelection([]).originals).toBe(false);
});
