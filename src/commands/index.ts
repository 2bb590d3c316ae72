import type { KeptIndex } from '../query/results.ts';
import { defineCommand, renderAsJson } from './command.ts';
import { defineCliFlag } from './options.ts';
import { getIndexDirectory } from './record-loader.ts';

export const command = defineCommand({
  summary: 'index a bundle, so that later commands on it are fast',
  description: 'Stores the parsed inputs, readable only by you. Every later command on the same inputs uses it.',
  examples: [
    ['inquest index must-gather.tar.gz', 'Make the other commands fast on this bundle'],
    ['inquest index --remove must-gather.tar.gz', 'Delete its index'],
  ],
  options: {
    list: defineCliFlag('--list', 'list the stored indexes', ['remove']),
    remove: defineCliFlag('--remove', "delete the inputs' index; without inputs, all indexes"),
  },
  allowsNoInputs: ({ list = false, remove = false }) => list || remove,
  async execute(context, { list, remove }): Promise<{ indexes: KeptIndex[] }> {
    const { inputs, readOptions } = context;
    const { createIndex, deleteIndexes, findIndexes } = await import('./indexes.ts');
    if (!list && !remove) {
      const { index, problems } = await createIndex(inputs, readOptions);
      context.reportProblems(problems);
      return { indexes: [index] };
    }
    const indexes = (remove ? deleteIndexes : findIndexes)(inputs, readOptions);
    if (indexes.length === 0)
      context.note(`there is no index${inputs.length > 0 ? ' of the input' : ''} in ${getIndexDirectory(readOptions)}`);
    return { indexes };
  },
  renderers: {
    async text({ indexes }, { listingTerminal }, { list, remove }) {
      const { renderIndexLines, renderIndexTable } = await import('../report/indexes.ts');
      if (list) return renderIndexTable(indexes, listingTerminal);
      return renderIndexLines(indexes, remove ? 'removed' : 'wrote');
    },
    json: renderAsJson,
  },
});
