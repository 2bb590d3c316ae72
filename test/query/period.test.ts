import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { overlapsPeriod } from '../../src/filter/period.ts';
import { parsePartialTimestamp } from '../../src/filter/time-argument.ts';
import { estimatePeriod, resolvePeriod } from '../../src/filter/time-filter.ts';
import { createTimeFormatter } from '../../src/report/time-formatter.ts';
import { DAY, HOUR, parseTimestamp, SECOND, toIso } from '../../src/util/time.ts';

const parseSpan = (from, to) => ({ from: parseTimestamp(from), to: parseTimestamp(to) });
const MORNING = parseSpan('2025-03-04T08:00:00Z', '2025-03-04T10:00:00Z');

function resolveTime(text, span = MORNING, zone = null) {
  return toIso(resolvePeriod({ around: parsePartialTimestamp(text), window: 0, zone }, span).period.from);
}

describe('a time', () => {
  it.each([
    '2025-03-04T09:30:00.04Z',
    '2025-03-04T10:30:00.040+01:00',
    '2025-03-04 09:30:00,040',
    '2025/03/04 09:30:00.040',
    '2025-03-04 01:30:00.04 -0800 PST',
    '09:30:00.040',
    '9:30:00.040Z',
    '0304 09:30:00.040000',
    'E0304 09:30:00.040000',
    'Mar  4 09:30:00.04',
    '1741080600.04',
    '1741080600040',
    '1741080600040000',
    '1741080600040000000',
  ])('is parsed from %s', (text) => expect(resolveTime(text)).toBe('2025-03-04T09:30:00.040000Z'));

  it.each(['', 'yesterday', '25:00', '09:60', '2025-02-30', '2025-13-01 09:30', 'Foo 04 09:30', '12', '0230 09:30'])(
    'is not parsed from "%s"',
    (text) => expect(parsePartialTimestamp(text)).toBeNull(),
  );

  it('uses the given time zone, including daylight saving time, unless it specifies its own', async () => {
    const { getOffset } = await createTimeFormatter('Europe/Berlin');
    expect(resolveTime('10:30', MORNING, getOffset)).toBe('2025-03-04T09:30:00.000000Z');
    expect(resolveTime('2025-07-01 10:30', MORNING, getOffset)).toBe('2025-07-01T08:30:00.000000Z');
    expect(resolveTime('09:30Z', MORNING, getOffset)).toBe('2025-03-04T09:30:00.000000Z');
  });

  it('takes its date and year from the input, across midnight and the new year', () => {
    const night = parseSpan('2024-12-31T23:00:00Z', '2025-01-01T01:00:00Z');
    expect(resolveTime('23:30', night)).toBe('2024-12-31T23:30:00.000000Z');
    expect(resolveTime('00:30', night)).toBe('2025-01-01T00:30:00.000000Z');
    expect(resolveTime('22:00', night)).toBe('2024-12-31T22:00:00.000000Z');
    expect(resolveTime('1231 23:30:00', night)).toBe('2024-12-31T23:30:00.000000Z');
  });

  it('resolves to the last of several occurrences, with a note', () => {
    const days = parseSpan('2025-03-01T08:00:00Z', '2025-03-04T08:00:00Z');
    const { notes: getNotes } = resolvePeriod({ after: parsePartialTimestamp('09:30'), zone: null }, days);
    expect(getNotes).toEqual([expect.stringContaining('2025-03-03T09:30:00')]);
  });
});

describe('a period', () => {
  it('excludes both bounds, and can cross midnight', () => {
    const times = { after: parsePartialTimestamp('23:50'), before: parsePartialTimestamp('00:10'), zone: null };
    const { from, to } = resolvePeriod(times, parseSpan('2025-03-03T20:00:00Z', '2025-03-04T03:00:00Z')).period;
    expect([from, to].map(toIso)).toEqual(['2025-03-03T23:50:00.000001Z', '2025-03-04T00:09:59.999999Z']);
  });

  it('produces a note when its bounds may have been swapped', () => {
    const getNotes = (after, before) =>
      resolvePeriod(
        { after: parsePartialTimestamp(after), before: parsePartialTimestamp(before), zone: null },
        parseSpan('2025-03-04T04:00:00Z', '2025-03-04T05:00:00Z'),
      ).notes;
    expect(getNotes('04:10', '04:09')).toEqual([expect.stringContaining('04:09 is earlier in the day than 04:10')]);
    expect(getNotes('23:50', '04:09')).toEqual([]);
  });

  it('as estimated for the workers includes every time in the resolved period', async () => {
    const time = fc
      .integer({ min: -3 * 24 * 60, max: 3 * 24 * 60 })
      .map((minutes) => MORNING.from + minutes * 60 * SECOND);
    const formatters = [
      toIso,
      (instant) => toIso(instant).slice(11, 19),
      (instant) => `${toIso(instant + 2 * HOUR).slice(11, 19)}+02:00`,
      (instant) => toIso(instant).slice(5, 19).replace('-', '').replace('T', ' '),
    ];
    const timestampArbitrary = fc
      .tuple(time, fc.constantFrom(...formatters))
      .map(([instant, format]) => parsePartialTimestamp(format(instant)));
    const boundsArbitrary = fc.record({ after: timestampArbitrary, before: timestampArbitrary }, { requiredKeys: [] });
    const around = fc.record({ around: timestampArbitrary, window: fc.constantFrom(0, HOUR, DAY) });
    const zone = fc.constantFrom(null, () => -5 * HOUR);
    await fc.assert(
      fc.property(fc.oneof(boundsArbitrary, around), zone, time, (filter, getOffset, probe) => {
        const times = { ...filter, zone: getOffset };
        const { period } = resolvePeriod(times, MORNING);
        const matchingTimes = [probe, period.from, period.to].filter(
          (instant) => Number.isFinite(instant) && overlapsPeriod(period, instant, instant),
        );
        return matchingTimes.every((instant) => overlapsPeriod(estimatePeriod(times), instant, instant));
      }),
      { seed: 4, numRuns: 1000 },
    );
  });
});
