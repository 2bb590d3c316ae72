import { defineConfig } from 'vitest/config';

/** These run the program on whole recordings or on generated input, many times over. */
const THOROUGH = [
  'agreement',
  'library/queries',
  'store/index/equal',
  'cluster-model/skew',
  'cli/next',
  'cli/requests-recorded',
  'cli/timeline-agreement',
  'docs',
  'fuzz/*',
  'store/determinism',
  'store/large-logs',
  'store/file-ranges',
  'parse/audit/scanner',
  'parse/logs/prefilter',
  'partial-input',
  'policy/checks',
  'policy/diff',
  'privacy/planted',
  'report/html',
  'rules/recorded-writes',
].map((name) => `test/${name}.test.ts`);

/** These need the network or programs that npm does not install, and have scripts of their own. */
const ELSEWHERE = ['test/browser/**', 'test/cluster/**', 'test/install/**'];

// Loading the source again for each file would take longer than the tests do.
const shared = { isolate: false, maxWorkers: '100%', testTimeout: 120_000, hookTimeout: 120_000 };

export default defineConfig(({ mode }) => ({
  test: {
    globalSetup: 'scripts/before-tests.js',
    projects: [
      {
        mode,
        test: { ...shared, name: 'quick', include: ['test/**/*.test.ts'], exclude: [...ELSEWHERE, ...THOROUGH] },
      },
      { mode, test: { ...shared, name: 'thorough', include: THOROUGH } },
    ],
  },
}));
