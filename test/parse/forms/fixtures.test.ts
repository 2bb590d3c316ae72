import { describe, expect, test } from 'vitest';
import { ingestInputs } from '../../../src/store/ingest.ts';
import { ANALYSIS_SELECTION } from '../../../src/store/selection.ts';
import { parseTimestamp } from '../../../src/util/time.ts';
import { listFormatFixtures, PLAIN_EVENTS } from '../../support/read-file.ts';

const ingestFixture = (name) => ingestInputs([`fixtures/forms/${name}`], ANALYSIS_SELECTION, { jobs: 1, year: 2025 });

const summarizeRequests = ({ requests }) =>
  Array.from(requests, ({ auditID, call, outcome, actor, object }) => [
    auditID,
    call.verb,
    outcome.code,
    actor.user,
    object?.name,
  ]);

const EXPECTED_REQUESTS = PLAIN_EVENTS.map(({ auditID, verb, responseStatus, user, objectRef }) => [
  auditID,
  verb,
  responseStatus.code,
  user.username,
  objectRef.name,
]);

describe('one incident in every input format', () => {
  test.each(listFormatFixtures('audit'))('%s', async (name) => {
    const store = await ingestFixture(name);
    expect(summarizeRequests(store)).toEqual(EXPECTED_REQUESTS);
    expect(store.problems).toEqual([]);
  });

  test.each(listFormatFixtures('logs'))('%s', async (name) => {
    const store = await ingestFixture(name);
    const firstEntry = store.logs.find(({ message }) => /acquire/.test(message));
    expect(firstEntry.time).toBe(parseTimestamp('2025-03-04T09:30:00Z'));
    expect(store.logs.some(({ message }) => /failed to renew lease/i.test(message))).toBe(true);
    expect(store.problems).toEqual([]);
  });
});

describe('corruption loses only the affected part and is reported once', () => {
  const EXPECTED_PROBLEMS = {
    'damaged/broken-line.log': [3, /record is truncated/],
    'damaged/corrupt-member.tar': [null, /gzip stream is corrupt/],
    'damaged/cut-gather.tar.gz': [expect.anything(), /is truncated/],
    'damaged/cut-gzip.log.gz': [7, /^gzip stream is truncated; 6 lines were read$/],
    'damaged/cut-last-line.log': [7, /record is truncated/],
    'damaged/nul-hole.log': [3, /NUL bytes/],
  };

  test.each(listFormatFixtures('damaged'))('%s', async (name) => {
    const store = await ingestFixture(name);
    const [line, message] = EXPECTED_PROBLEMS[name];
    expect(summarizeRequests(store)).toEqual(EXPECTED_REQUESTS);
    expect(store.problems).toMatchObject([{ line, message: expect.stringMatching(message) }]);
  });
});
