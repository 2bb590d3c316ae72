import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { zstdCompressSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { BIN, getFixturePath, runInquest } from '../support/cli.ts';
import { createAuditEvent, createSeries, createWorkload, formatKlogLine, writeGather } from '../support/gather.ts';

/** Node reserves no guard regions for WebAssembly memories under this limit, so any number of them fit. */
const NO_GUARD_REGION_KIB = 6_000_000;
/** Node reserves 8 GiB for each WebAssembly memory under this limit, so the third allocation fails. */
const TWO_MEMORIES_KIB = 20_000_000;
const TWO_WORKERS_KIB = 96 * 2 ** 20;

const AUDIT_LOG = getFixturePath('forms/audit/plain.log');

const runWithLimit = (argv, limitKib) =>
  spawnSync('sh', ['-c', `ulimit -v ${limitKib}; exec "$@"`, 'sh', process.execPath, BIN, ...argv], {
    encoding: 'utf8',
    env: { PATH: process.env.PATH },
  });

const createReads = () =>
  createSeries(3000, 1, (time) => createAuditEvent(time, createWorkload('web'), 'get', 'pods shop/web'));

describe.runIf(process.platform === 'linux')('with limited virtual memory', () => {
  it.each([NO_GUARD_REGION_KIB, TWO_MEMORIES_KIB, TWO_WORKERS_KIB])(
    'gives the same report with 4 jobs under %d KiB',
    async (limitKib) => {
      const lines = createSeries(3000, 1, (time) => formatKlogLine(time, 'I', 'synced'));
      const files = [1, 2, 3].flatMap((number) => [
        [`audit-${number}.log`, createReads()],
        [`pod-${number}.log`, lines],
      ]);
      const argv = ['-j', '4', '-o', 'json', writeGather(Object.fromEntries(files))];
      const { code, stdout } = await runInquest(argv);
      expect(runWithLimit(argv, limitKib)).toMatchObject({ status: code, stdout });
    },
  );

  it('creates an index and queries it', async () => {
    const argv = [AUDIT_LOG, '--index-dir', writeGather()];
    expect(runWithLimit(['index', ...argv], NO_GUARD_REGION_KIB).status).toBe(0);
    const { stdout } = await runInquest(['top', '--no-index', ...argv]);
    expect(runWithLimit(['top', ...argv], NO_GUARD_REGION_KIB)).toMatchObject({ status: 0, stdout, stderr: '' });
  });

  it('starts no more workers than the address space allows', () => {
    const argv = ['top', '-j', '8', writeGather({ 'audit.log': createReads() })];
    expect(runWithLimit(argv, 2_000_000).stdout).toContain('3,000');
  });

  it('decompresses zstd', async () => {
    const directory = writeGather({ 'audit.log.zst': zstdCompressSync(readFileSync(AUDIT_LOG)) });
    const { stdout } = await runInquest(['top', AUDIT_LOG]);
    const argv = ['top', join(directory, 'audit.log.zst')];
    expect(runWithLimit(argv, NO_GUARD_REGION_KIB)).toMatchObject({ status: 0, stdout });
  });

  it('decompresses xz', async () => {
    const argv = ['sources', '-o', 'json', AUDIT_LOG, getFixturePath('containers/lines.xz')];
    const { stdout } = await runInquest(argv);
    expect(runWithLimit(argv, NO_GUARD_REGION_KIB)).toMatchObject({ status: 0, stdout });
  });
});
