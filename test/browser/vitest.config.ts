import { defineConfig } from 'vitest/config';

const createBrowserProject = (name: string) => ({
  test: {
    name,
    env: { BROWSER_UNDER_TEST: name },
    include: ['test/browser/*.test.ts'],
    testTimeout: 120_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 20_000 } },
  },
});

export default defineConfig({ test: { maxWorkers: 1, projects: ['chromium', 'firefox'].map(createBrowserProject) } });
