import { existsSync } from 'node:fs';
import type { ClusterModel } from '../cluster/cluster-model.ts';
import { defineOption } from '../filter/option-table.ts';
import { createObjectQuery, FILTER_OPTIONS } from '../filter/options.ts';
import { createTypePredicate } from '../filter/resources.ts';
import { STRING } from '../filter/value-types.ts';
import { applyObjectSelector, filterSnapshots, type ObjectQuery, toListedObject } from '../query/objects.ts';
import type { ListedObject } from '../query/results.ts';
import { describeUnknownObjects, describeUnknownValues } from '../query/suggestions.ts';
import { InquestError } from '../util/errors.ts';
import { defineCommand, renderAsJson, type View } from './command.ts';
import { ALL_NAMESPACES_OPTION } from './options.ts';
import { loadCluster } from './record-loader.ts';
import { createScope } from './scope.ts';

/** Matches `web` or `shop/web`. */
const OBJECT_NAME_PATTERN = /^(?:[a-z\d][a-z\d-]*\/)?[^/]+$/;
const INPUT_FILE_PATTERN = /^-$|\.(?:t?gz|xz|zip|tar|ya?ml|json)$|\/.*\.(?:log|txt)$/;

export const command = defineCommand({
  summary: 'list objects and their status',
  description: 'Lists the objects of a type as they were collected, with their health and the file that has each.',
  usage: '[options] <resource> [name] [input...]',
  examples: [
    ['inquest get pods --unhealthy must-gather.tar.gz', 'The unhealthy pods, with reasons'],
    ['inquest get co ingress must-gather.tar.gz', 'One ClusterOperator'],
    ["inquest get '*' --unhealthy must-gather.tar.gz", 'Every object whose status is unhealthy'],
  ],
  arguments: {
    selector: defineOption(
      '<resource>',
      "as in kubectl: po, co, deployments.apps, pods/web-1, nodes,mcp; '*' is every type",
      STRING,
      { isRequired: true },
    ),
  },
  options: { allNamespaces: ALL_NAMESPACES_OPTION, ...FILTER_OPTIONS.objects },
  // As in kubectl, `pods web-1` means `pods/web-1`.
  rewriteWords(words, { hasImplicitInput, programName }) {
    const [type = '', first = '-', ...rest] = words;
    if (words.length === 1 && !hasImplicitInput && existsSync(type))
      throw new InquestError(
        `<resource> "${type}" is a path; specify a resource type before the input, as in \`${programName} get pods ${type}\``,
      );
    const isName = OBJECT_NAME_PATTERN.test(first) && !INPUT_FILE_PATTERN.test(first) && !existsSync(first);
    return isName && (rest.length > 0 || hasImplicitInput) ? [`${type}/${first}`, ...rest] : words;
  },
  async execute(context, options) {
    const { selector } = options;
    const query = applyObjectSelector(createObjectQuery(options, context.zone), selector);
    const cluster = await loadCluster(context, { requests: 'none' });
    const scope = createScope(context, cluster.notes, cluster.span, query.times);
    const objects = filterSnapshots(cluster, query, scope.period).map((snapshot) => toListedObject(cluster, snapshot));
    const [first, ...otherInputs] = context.inputs;
    if (!selector.includes('/') && otherInputs.length > 0 && objects.some(({ object }) => object.name === first))
      context.note(
        `${first} is also a path here, and was read as an input; for the object, write ${selector}/${first}`,
      );
    const noun = options.unhealthy ? 'unhealthy objects' : 'objects';
    if (objects.length === 0) context.reportNoMatch(noun, scope, explainNoObjects(cluster, query));
    return { objects };
  },
  renderers: {
    text: (result, view) => renderTable(result, view, false),
    wide: (result, view) => renderTable(result, view, true),
    json: renderAsJson,
  },
});

async function renderTable(result: { objects: ListedObject[] }, { listingTerminal }: View, isWide: boolean) {
  return (await import('../report/objects.ts')).renderObjects(listingTerminal, isWide)(result);
}

function explainNoObjects({ snapshots }: ClusterModel, query: ObjectQuery): string[] {
  const { types = [], nodes, conditions } = query;
  if (types.some((type) => type !== '*' && createTypePredicate(type)({ group: '', resource: 'events' })))
    return ['`inquest events` lists Events'];
  const objects = snapshots.map(({ object }) => object);
  const conditionTypes = conditions.map(({ type }) => type);
  return [
    ...describeUnknownObjects({ ...query, resources: types }, objects, 'collected object with the '),
    ...describeUnknownValues(
      snapshots,
      ['pod on a node named', nodes, ({ podDetails }) => podDetails?.node],
      ['condition', conditionTypes, (snapshot) => snapshot.conditions.map(({ type }) => type.toLowerCase())],
    ),
  ];
}
