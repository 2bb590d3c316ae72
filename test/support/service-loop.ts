import { createAuditEvent, createSeries, createWorkload, getAuditPath, writeGather } from './gather.ts';

/** Writes an audit log of `durationSeconds`, in which each of `services` gets a no-op PUT every 200 s. */
export function writeServiceLoop(
  services: string[],
  durationSeconds = 3600,
  { by: writer = createWorkload('operator'), from = 0, reader = createWorkload('operator') } = {},
) {
  const reads = createSeries(
    durationSeconds / 20 + 1,
    20,
    (time) => createAuditEvent(time, reader, 'get', 'pods shop/web'),
    from,
  );
  const writes = services.flatMap((name) =>
    createSeries(
      durationSeconds / 200,
      200,
      (time) => createAuditEvent(time, writer, 'update', `services shop/${name}`, { resourceVersion: '7' }),
      from + 1,
    ),
  );
  return writeGather({ [getAuditPath()]: [...reads, ...writes] });
}
