import { defineConfig } from 'vitest/config';

export default defineConfig({ test: { include: ['test/cluster/*.test.ts'], hookTimeout: 300_000 } });
