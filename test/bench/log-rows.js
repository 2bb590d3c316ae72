/** Benchmarks pod logs and objects against a search that only counts the lines containing one of six words. */
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { generateMustGather, generateOperatorLog } from './generate-gather.js';
import { getCachedDirectory } from './inputs.js';
import { formatAnalyzeCommand, quoteShellWords } from './measure.js';

const SEARCH_PATTERN = 'error|fail|panic|leader|conflict|forbidden';

const scaleSize = (megabytes, scale) => Math.max(1, Math.round(megabytes * scale));
/** A run that reads nothing fails this check. */
const assertCountsLines = (stdout) => assert.match(stdout, /\d log lines/);

function createRipgrepBenchmark(name, target, description, generateInput, megabytes) {
  const prepare = async (scale) => {
    const directory = await generateInput(scaleSize(megabytes, scale));
    const [work, against] = [`${description}, ${scaleSize(megabytes, scale)} MB`, '`rg -ic` for six words'];
    return {
      work,
      against,
      command: formatAnalyzeCommand(directory),
      peer: quoteShellWords('rg', '-ic', SEARCH_PATTERN, directory),
      verify: assertCountsLines,
    };
  };
  return { name, needs: ['rg'], ...target, prepare };
}

/** Checks for known bugs, each identified by a log message pattern. */
function createFiftyChecks() {
  const subjects = [
    'volume',
    'certificate',
    'quota',
    'webhook',
    'finalizer',
    'token',
    'route',
    'image',
    'lease',
    'node',
  ];
  const createPatterns = (subject) => [
    `stale ${subject}`,
    `${subject} was rejected`,
    `cannot renew ${subject}`,
    `${subject} \\w+ is orphaned`,
    `lost ${subject}`,
  ];
  return subjects
    .flatMap(createPatterns)
    .map((grep, index) => ({ name: `bug-${index}`, title: 'a known bug', when: [{ logs: { grep } }] }));
}

export const LOG_ROWS = [
  createRipgrepBenchmark('gather', { atMost: 6 }, 'A must-gather without audit logs', generateMustGather, 570),
  createRipgrepBenchmark('log', { atMost: 8, mostMiB: 400 }, 'One pod log', generateOperatorLog, 500),
  {
    name: 'gather-tenfold',
    atMost: 12,
    rounds: 1,
    async prepare(scale) {
      const [large, small] = [
        await generateMustGather(scaleSize(570, scale)),
        await generateMustGather(scaleSize(57, scale)),
      ];
      return {
        work: 'The same must-gather',
        against: 'a tenth of it',
        command: formatAnalyzeCommand(large),
        peer: formatAnalyzeCommand(small),
      };
    },
  },
  {
    name: 'log-checks',
    atMost: 1.2,
    async prepare(scale) {
      const directory = await generateMustGather(scaleSize(57, scale));
      const checks = JSON.stringify({ checks: createFiftyChecks() });
      const file = await getCachedDirectory('log-checks', (outputDirectory) =>
        writeFileSync(join(outputDirectory, 'checks.yaml'), checks),
      );
      const work = `A must-gather of ${scaleSize(57, scale)} MB with fifty checks of log lines`;
      return {
        work,
        against: 'none',
        command: formatAnalyzeCommand(directory, '--checks', file),
        peer: formatAnalyzeCommand(directory),
      };
    },
  },
];
