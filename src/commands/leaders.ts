import { buildClusterModel } from '../cluster/build.ts';
import type { ClusterModel } from '../cluster/cluster-model.ts';
import { getElections } from '../cluster/elections.ts';
import { createFilters, defineFilterOptions } from '../filter/options.ts';
import { formatCollectionHint, type PlatformName } from '../kubernetes/platform.ts';
import { type ElectionSummary, listLeaders, summarizeElection } from '../query/leaders.ts';
import type { ResultKey } from '../store/index/contents.ts';
import { ANALYSIS_SELECTION } from '../store/selection.ts';
import type { Store } from '../store/store.ts';
import type { Interval } from '../util/time.ts';
import { defineCommand, renderAsJson } from './command.ts';
import { createRecordLoader } from './record-loader.ts';
import { createScope } from './scope.ts';

interface Leadership extends Pick<Store, 'problems' | 'notes'> {
  elections: ElectionSummary[];
  platform: PlatformName;
  span: Interval | null;
}

export const LEADERSHIP_KEY: ResultKey<Leadership> = 'leadership';

export const command = defineCommand({
  summary: 'list the leader election terms of each lock',
  description:
    "Lists each election lock's terms, the gaps in which there was no leader, and the candidates left waiting.",
  examples: [
    ['inquest leaders must-gather.tar.gz', 'Every lock, those with a lost term first'],
    ['inquest leaders -n kube-system --name kube-scheduler audit_logs/', 'One of them'],
  ],
  options: defineFilterOptions({
    namespace: "the lock's namespace",
    resource: 'leases, configmaps or endpoints',
    name: "the lock's name",
    user: 'locks that this user held or waited for',
  }),
  async execute(context, options) {
    const filters = createFilters(options, context.zone);
    const loader = createRecordLoader(context.inputs, context.readOptions);
    // A redactor collects its names while the input is read.
    const cached = context.privacy.observer === undefined ? await loader.getCachedResult(LEADERSHIP_KEY) : null;
    // Read the same records as `analyze`, since other requests show whether a gap in renewals is real.
    const leadership = cached ?? computeLeadership(buildClusterModel(await loader.read(ANALYSIS_SELECTION)));
    const { elections, platform, span } = leadership;
    const scope = createScope(context, leadership.notes, span, filters.times);
    const leaders = listLeaders(elections, filters, scope.period);
    context.reportProblems(leadership.problems);
    if (leaders.locks.length === 0) context.reportNoMatch('locks', scope);
    if (elections.length === 0)
      context.note(
        `the input shows no election; audit logs show every renewal: ${formatCollectionHint('audit', platform)}`,
      );
    return leaders;
  },
  renderers: {
    text: async (leaders, view) => (await import('../report/leaders.ts')).renderLeaders(view.listingTerminal)(leaders),
    json: renderAsJson,
  },
});

export function computeLeadership(cluster: ClusterModel): Leadership {
  const { span, problems, notes } = cluster;
  const elections = getElections(cluster).map(summarizeElection);
  return { elections, platform: cluster.getPlatform().name, span, problems, notes };
}
