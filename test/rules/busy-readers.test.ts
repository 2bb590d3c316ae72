import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { findBusyReadSeries } from '../../src/rules/read-storm/busy-readers.ts';
import { ingestInputs } from '../../src/store/ingest.ts';
import { ANALYSIS_SELECTION } from '../../src/store/selection.ts';
import { SECOND } from '../../src/util/time.ts';
import { findBusiestWindow } from '../../src/util/time-windows.ts';
import { createAuditEvent, createWorkload, getAuditPath, writeGather } from '../support/gather.ts';

const arbitraryRead = fc.tuple(
  fc.constantFrom('alpha', 'beta'),
  fc.constantFrom('list', 'watch', 'get', 'patch'),
  fc.constantFrom('pods shop/a', 'pods shop/b', 'pods.metrics.k8s.io shop/a', 'secrets shop/a'),
);

it('finds the same busy series as grouping all requests', async () => {
  const events = (await fc.sample(arbitraryRead, { numRuns: 2000, seed: 1 })).map(([name, verb, object], time) =>
    createAuditEvent(time, createWorkload(name), verb, object),
  );
  const { requests } = await ingestInputs([writeGather({ [getAuditPath()]: events })], ANALYSIS_SELECTION, { jobs: 1 });
  const referenceGroups = Map.groupBy(
    [...requests].filter(({ call }) => call.verb !== 'patch'),
    ({ actor, call, object }) =>
      [actor.pod, call.verb, object.group, object.resource, call.verb === 'get' && object.name].join(),
  );
  await fc.assert(
    fc.property(fc.integer({ min: 1, max: 300 }), fc.integer({ min: 1, max: 20 }), (seconds, limit) => {
      const filterBusySeries = (seriesList) =>
        new Set(
          seriesList
            .filter(
              (rows) => findBusiestWindow(rows, (row) => requests.at(row).received, seconds * SECOND).length >= limit,
            )
            .map(String),
        );
      const actualSeries = findBusyReadSeries(requests, seconds * SECOND, { list: limit, watch: limit, get: limit });
      expect(filterBusySeries(actualSeries.map(({ rows }) => rows))).toEqual(
        filterBusySeries(Array.from(referenceGroups.values(), (groupRequests) => groupRequests.map(({ row }) => row))),
      );
    }),
    { seed: 1, numRuns: 50 },
  );
});
