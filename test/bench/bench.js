/**
 * Times each row's command against its baseline command, prints the table for docs/performance.md, and exits 1 if a
 * target is missed.
 * Usage: bench.js [ROW...] [--scale FACTOR] [--rounds N] [--list] [--prepare]
 *
 * A row has a `name`, the programs that it `needs`, optional `rounds`, a maximum time ratio (`atMost`), a maximum peak
 * memory (`mostMiB`), and `prepare(scale)`. `prepare` generates the inputs and returns the shell commands `command` and
 * `peer` (the baseline), their descriptions `work` and `against`, and optionally `verify(stdout, peerStdout)`.
 */
import assert from 'node:assert/strict';
import { availableParallelism, cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { AUDIT_ROWS } from './audit-rows.js';
import { INDEX_ROWS } from './index-rows.js';
import { inputsDirectory } from './inputs.js';
import { LOG_ROWS } from './log-rows.js';
import { isOnPath, measureCommands } from './measure.js';
import { SHAPE_ROWS } from './shape-rows.js';

const ROWS = [...AUDIT_ROWS, ...LOG_ROWS, ...SHAPE_ROWS, ...INDEX_ROWS];

const DEFAULT_ROUND_COUNT = 3;
const HEADINGS = ['Row', 'Work', 'Against', 'Seconds', 'Ratio', 'Target', 'Peak MiB'];

// This variable makes Node read a certificate file at every startup, which would distort the startup ratios.
delete process.env.NODE_EXTRA_CA_CERTS;

const formatNumber = (value) => value.toFixed(value < 10 ? 2 : 1);

/** A value that misses its target is printed in bold and fails the run. */
function formatAgainstTarget(text, meetsTarget) {
  if (!meetsTarget) process.exitCode = 1;
  return meetsTarget ? text : `**${text}**`;
}

function measureRow({ name, atMost = Infinity, mostMiB = Infinity }, { work, against, command, peer, verify }, rounds) {
  const [commandResult, peerResult] = measureCommands([command, peer], rounds);
  verify?.(commandResult.stdout, peerResult.stdout);
  const ratio = commandResult.seconds / peerResult.seconds;
  const targets = [`≤ ${atMost}`, `≤ ${mostMiB} MiB`].filter((target) => !target.includes('Infinity'));
  return [
    `\`${name}\``,
    work,
    against,
    `${formatNumber(commandResult.seconds)} / ${formatNumber(peerResult.seconds)}`,
    formatAgainstTarget(formatNumber(ratio), ratio <= atMost),
    targets.join(', '),
    formatAgainstTarget(commandResult.mebibytes.toFixed(0), commandResult.mebibytes <= mostMiB),
  ].map((cell) => cell.replaceAll('|', String.raw`\|`));
}

function formatMarkdownTable(rows) {
  const widths = HEADINGS.map((_, column) => Math.max(...[HEADINGS, ...rows].map((cells) => cells[column].length)));
  const formatRow = (cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column])).join(' | ')} |`;
  return [HEADINGS, widths.map((width) => '-'.repeat(width)), ...rows].map(formatRow).join('\n');
}

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    scale: { type: 'string', default: '1' },
    rounds: { type: 'string' },
    list: { type: 'boolean' },
    prepare: { type: 'boolean' },
  },
});
const names = ROWS.map(({ name }) => name);
for (const name of positionals) assert(names.includes(name), `no row is named ${name}; there are ${names.join(', ')}`);
const scale = Number(values.scale);
assert(scale > 0, '--scale takes a positive number, such as 0.1');
assert(/^[1-9]\d*$/.test(values.rounds ?? '1'), '--rounds takes a whole number');

const table = [];
for (const row of ROWS.filter(({ name }) => positionals.length === 0 || positionals.includes(name))) {
  const missingProgram = row.needs?.find((program) => !isOnPath(program));
  if (values.list) console.log(row.name);
  else if (values.prepare) await row.prepare(scale);
  else if (missingProgram !== undefined) console.error(`skipped ${row.name}: ${missingProgram} is not on the PATH`);
  else {
    table.push(measureRow(row, await row.prepare(scale), Number(values.rounds ?? row.rounds ?? DEFAULT_ROUND_COUNT)));
    console.error(table.at(-1).join('  '));
  }
}
if (table.length > 0) {
  console.error(`\nNode ${process.version} on ${availableParallelism()} cores of ${cpus()[0].model}`);
  console.error(`Inputs are kept in ${inputsDirectory}\n`);
  console.log(formatMarkdownTable(table));
}
