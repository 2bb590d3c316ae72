import type { ClusterModel } from '../cluster/cluster-model.ts';
import { isApiserverSource } from '../cluster/coverage.ts';
import { summarizeCluster } from '../cluster/state/cluster.ts';
import type { ApiserverCoverage, Coverage } from '../kubernetes/report.ts';
import type { Call } from '../kubernetes/request.ts';
import { compareStrings } from '../util/format-text.ts';
import { toIsoOrNull } from '../util/time.ts';
import type { ApiserverSource, Sources } from './results.ts';

export function summarizeSources(cluster: ClusterModel, coverage: Coverage, matching: Sources['matching']): Sources {
  const getLevelCounts = createAuditLevelCounter(cluster);
  const apiservers = coverage.apiservers.map((apiserver) => {
    const files = cluster.auditLogs.flatMap(({ source }) => (isApiserverSource(apiserver, source) ? source.file : []));
    return { ...apiserver, levels: getLevelCounts(apiserver), files: [...new Set(files)] };
  });
  const streamsByNamespace = Map.groupBy(cluster.streams, ({ source }) => source.namespace);
  const logs = Array.from(streamsByNamespace, ([namespace, streams]) => ({
    namespace,
    pods: new Set(streams.flatMap(({ source }) => source.pod ?? [])).size,
    lines: streams.reduce((sum, { lines }) => sum + lines, 0),
  })).sort((a, b) => b.lines - a.lines || compareStrings(a.namespace ?? '', b.namespace ?? ''));
  const { name, version } = cluster.getPlatform();
  return {
    cluster: summarizeCluster(cluster.snapshots),
    platform: { name, version },
    collected: toIsoOrNull(cluster.collected?.from),
    ...coverage,
    apiservers,
    logs,
    withoutLogs: listContainersWithoutLogs(cluster),
    alerts: cluster.alerts.length,
    skipped: cluster.skipped,
    matching,
  };
}

function listContainersWithoutLogs({ streams, snapshots }: ClusterModel): Sources['withoutLogs'] {
  const podStreams = streams.filter(({ source }) => source.pod !== null);
  const streamsByPod = Map.groupBy(podStreams, ({ source }) => `${source.namespace}/${source.pod}`);
  if (streamsByPod.size === 0) return [];
  const missing = snapshots.flatMap(({ object: { namespace, name: pod }, podDetails: details }) => {
    const loggedContainers = (streamsByPod.get(`${namespace}/${pod}`) ?? []).map(({ source }) => source.container);
    // A log without a container name may be any container's, and a kubectl table row (empty `name`) represents all.
    const hasLog = (name: string) =>
      loggedContainers.some((container) => container === null || name === '' || container === name);
    return (details?.containers ?? [])
      .filter(({ name, running, lastExit }) => (running || lastExit !== null) && !hasLog(name))
      .map(({ name, restarts }) => ({ namespace, pod, container: name || null, restarts }));
  });
  return missing.sort((a, b) => b.restarts - a.restarts);
}

function createAuditLevelCounter({ requests }: ClusterModel) {
  const levelIds = new Map<string, number>();
  const getLevelId = ({ level }: Call) => levelIds.getOrInsertComputed(level, () => levelIds.size);
  const levelIdByCall = requests.getDistinctValues('call').map(getLevelId);
  const sources = requests.getDistinctValues('source');
  const counts = new Uint32Array(sources.length * levelIds.size);
  const { source, call } = requests.columns;
  for (let row = 0; row < requests.length; row++) {
    const cell = (source[row] ?? 0) * levelIds.size + (levelIdByCall[call[row] ?? 0] ?? 0);
    counts[cell] = (counts[cell] ?? 0) + 1;
  }
  return (apiserver: ApiserverCoverage): ApiserverSource['levels'] => {
    const sourceIds = sources.flatMap((candidate, id) => (isApiserverSource(apiserver, candidate) ? id : []));
    return Array.from(levelIds, ([level, levelId]) => ({
      level,
      requests: sourceIds.reduce((sum, id) => sum + (counts[id * levelIds.size + levelId] ?? 0), 0),
    }))
      .filter((levelCount) => levelCount.requests > 0)
      .sort((a, b) => b.requests - a.requests || compareStrings(a.level, b.level));
  };
}
