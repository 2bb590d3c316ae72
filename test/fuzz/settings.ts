import * as fc from 'fast-check';

const isLongRun = import.meta.env.MODE === 'fuzz';
export const settings = { seed: Number(process.env.FUZZ_SEED ?? 1), numRuns: isLongRun ? 10_000 : 300 };
export const FUZZ_TIMEOUT_MS = isLongRun ? 3_600_000 : 120_000;

/** A uniformly distributed fraction of a file's length. fast-check's default numbers are biased towards the bounds. */
export const fractionArbitrary = fc.noBias(fc.integer({ min: 0, max: 99_999 })).map((value) => value / 100_000);
