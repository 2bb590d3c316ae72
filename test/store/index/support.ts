import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { RACE_EVENTS, runInquest } from '../../support/cli.ts';
import {
  createAuditEvent,
  createSeries,
  createWorkload,
  formatKlogLine,
  getAuditPath,
  getLogPath,
  getRotatedAuditPath,
  serializeFile,
  toIsoTime,
  writeGather,
} from '../../support/gather.ts';

const [INSTALLER, WEB, CACHE] = [createWorkload('installer'), createWorkload('web'), createWorkload('cache', 'infra')];

export { INSTALLER, WEB };

/** A twenty-minute log with multi-line entries at minute boundaries, where the block index would split it. */
function createLongLog(name: string) {
  const filler = 'x'.repeat(300);
  return createSeries(240, 5, (time, index) => [
    formatKlogLine(
      time,
      index % 7 === 0 ? 'E' : 'I',
      `synced service shop/${index % 40 === 0 ? name : 'cart'} for 10.0.0.7 ${filler}`,
    ),
    ...(index % 36 === 11
      ? [
          formatKlogLine(time + 4.995, 'E', 'the diff is:'),
          `${toIsoTime(time + 4.999)} \tone`,
          `${toIsoTime(time + 5)} \ttwo`,
        ]
      : []),
  ]);
}

const createReads = (from: number) =>
  createSeries(
    1500,
    0.4,
    (time, index) => createAuditEvent(time, index % 3 ? WEB : CACHE, 'get', `configmaps shop/c${index % 9}`),
    from,
  );

/** Logs with and without a block index, and rotated, compressed audit logs. */
export const BUNDLE = {
  [`${getRotatedAuditPath()}.gz`]: gzipSync(serializeFile([...RACE_EVENTS, ...createReads(1)])),
  [getAuditPath()]: [
    ...createReads(601),
    createAuditEvent(1201, { user: 'jdoe' }, 'delete', 'pods shop/web-1', { code: 403 }),
  ],
  [getLogPath(INSTALLER)]: createLongLog('checkout'),
  [getLogPath(INSTALLER, 'previous')]: createLongLog('checkout').slice(0, 100),
  [getLogPath(WEB)]: createLongLog('front'),
  [getLogPath(CACHE)]: createLongLog('checkout').map((line) => line.slice(line.indexOf(' ') + 1)),
  'nodes/worker-1/worker-1_logs_kubelet.gz': gzipSync(
    serializeFile(
      createSeries(
        50,
        1,
        (time) =>
          `Mar 04 09:${String(time).padStart(2, '0')}:00.000001 worker-1 kubenswrapper[7]: service shop/checkout ${time}`,
      ),
    ),
  ),
};

export function createIndexDirectory() {
  const directory = join(writeGather(), 'indexes');
  const run = (argv: string[], options = {}) => runInquest(argv, { env: { INQUEST_INDEX_DIR: directory }, ...options });
  return { directory, run };
}
