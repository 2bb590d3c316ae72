import type { Crash } from '../../cluster/state/crashes.ts';
import { stripGeneratedSuffix } from '../../kubernetes/actor.ts';
import { getLast, isNonEmpty, type NonEmpty, uniqueBy } from '../../util/collections.ts';
import { formatDuration, pluralize, truncateText } from '../../util/format-text.ts';
import { hasDate } from '../../util/time.ts';

export const MAX_CRASH_QUOTE_LENGTH = 160;

const EXIT_CODE_DESCRIPTIONS = new Map([
  [0, 'although it is expected to keep running'],
  [126, "a shell's code for a command that is not executable"],
  [127, "a shell's code for command not found"],
  [132, 'SIGILL'],
  [134, 'SIGABRT'],
  [137, 'SIGKILL'],
  [139, 'SIGSEGV'],
  [143, 'SIGTERM'],
]);

/** `containers` has the first crash of each container, and `representative` is the first crash with a message. */
export function summarizeCrashes(crashes: NonEmpty<Crash>) {
  const containers = uniqueBy(crashes, ({ actor, container }) => `${actor.namespace}/${actor.pod}/${container}`);
  const statuses = containers.flatMap(({ status }) => status ?? []);
  return {
    containers,
    looping: containers.filter(({ loop }) => loop !== null && loop !== 'over'),
    restarts: isNonEmpty(statuses) ? statuses.reduce((sum, status) => sum + status.restarts, 0) : null,
    representative: crashes.find(({ message }) => message !== '') ?? crashes[0],
  };
}

export function formatCrashMessages(crashes: NonEmpty<Crash>) {
  const [first] = crashes;
  const { containers, looping, restarts, representative } = summarizeCrashes(crashes);
  const exitCode = representative.status?.lastExit?.code ?? null;
  return {
    headline: formatHeadline(first, containers, looping.length > 0, restarts),
    summary: formatSummary(crashes, representative, containers.length),
    facts: { container: first.container, message: representative.message, restarts, exitCode, how: first.how },
    notes: formatRestartNotes(containers, restarts),
  };
}

function formatHeadline(
  first: Crash,
  containers: readonly Crash[],
  isLooping: boolean,
  restarts: number | null,
): string {
  const programs = new Set(containers.map(({ actor }) => stripGeneratedSuffix(actor.pod ?? '')));
  const [program] = programs;
  const singularSubject = first.actor.pod === null ? formatSubject(first, 1) : `pod ${first.actor.pod}`;
  const pluralSubject = pluralize(
    containers.length,
    `${programs.size === 1 && program ? program : (first.container ?? '')} container`.trim(),
  );
  const subject = containers.length > 1 ? pluralSubject : singularSubject;
  if (!isLooping)
    return `${subject} ${{ oom: `${containers.length > 1 ? 'were' : 'was'} OOMKilled`, panic: 'panicked', fatal: 'exited with a fatal error', exit: restarts ? `restarted ${pluralize(restarts, 'time')}` : 'restarted repeatedly' }[first.how]}`;
  const isPlural = containers.length > 1;
  const restartText = restarts ? ` (${pluralize(restarts, 'restart')})` : '';
  if (first.how === 'oom') return `${subject} ${isPlural ? 'keep' : 'keeps'} being OOMKilled${restartText}`;
  return containers.every(({ status }) => status?.waiting === 'CrashLoopBackOff')
    ? `${subject} ${isPlural ? 'are' : 'is'} in CrashLoopBackOff${restartText}`
    : `${subject} ${isPlural ? 'keep' : 'keeps'} crashing${restartText}`;
}

function formatSummary(crashes: NonEmpty<Crash>, representative: Crash, containerCount: number): string {
  const [first] = crashes;
  const subject = formatSubject(first, containerCount);
  if (first.how === 'exit') return formatExitSummary(subject, representative, containerCount);
  const span = getLast(crashes).time - first.time;
  const countText = crashes.length > containerCount ? ` ${pluralize(crashes.length, 'time')}` : '';
  const timeText = span > 0 && hasDate(first) ? `${countText} within ${formatDuration(span)}` : countText;
  if (first.how === 'oom')
    return `${subject} ran out of memory and ${containerCount === 1 ? 'was' : 'were'} OOMKilled${timeText}.`;
  const qualifier = crashes.every((crash) => formatCrashQuote(crash) === formatCrashQuote(first)) ? '' : ', first with';
  return `${subject} ${first.how === 'panic' ? 'panicked' : 'exited with a fatal error'}${timeText}${qualifier}: ${formatCrashQuote(first)}`;
}

function formatExitSummary(subject: string, representative: Crash, containerCount: number): string {
  const { code = null, reason = null } = representative.status?.lastExit ?? {};
  const verb = representative.loop === 'over' ? 'kept' : containerCount === 1 ? 'keeps' : 'keep';
  if (reason === 'StartError' || reason === 'ContainerCannotRun')
    return `${subject} cannot be started${representative.message === '' ? '.' : `: ${formatCrashQuote(representative)}`}`;
  const codeDescription = code === null ? undefined : EXIT_CODE_DESCRIPTIONS.get(code);
  const codeText =
    code === null
      ? ''
      : ` with code ${code}${codeDescription ? (codeDescription.startsWith('SIG') ? ` (${codeDescription})` : `, ${codeDescription}`) : ''}`;
  const messageText =
    representative.message === ''
      ? '.'
      : `; ${representative.messageSource ?? 'termination message'}${containerCount === 1 ? '' : ' of one'}: ${formatCrashQuote(representative)}`;
  return `${subject} ${verb} exiting${codeText}${messageText}`;
}

function formatSubject({ actor, container, status, records }: Crash, containerCount: number): string {
  if (containerCount > 1) return pluralize(containerCount, container === null ? 'container' : `${container} container`);
  const { node, pod } = records[0].source;
  if (records[0].type === 'log' && node !== null && pod === null) return `${container ?? 'a process'} on ${node}`;
  if (container === null) {
    const isLogOnly = status === null && records[0].type === 'log';
    return isLogOnly ? (actor.pod ?? 'the process') : `a container${actor.pod === null ? '' : ` of ${actor.pod}`}`;
  }
  return `${status?.init ? 'init ' : ''}container ${container}`;
}

/** Long URLs are elided so that truncation does not remove the error after them. */
function formatCrashQuote({ message }: Crash): string {
  const text = message.replace(/^panic: /, '').replace(/"https?:\/\/[^"]{40,}"/g, '"…"');
  return truncateText(text.endsWith('.') ? text : `${text}.`, MAX_CRASH_QUOTE_LENGTH);
}

function formatRestartNotes(containers: readonly Crash[], restarts: number | null): string[] {
  // The headline has the restart count of a crash loop.
  if (!restarts || containers.every(({ status }) => status?.waiting === 'CrashLoopBackOff')) return [];
  const [pronoun, verb] = containers.length === 1 ? ['it', 'was'] : ['they', 'were'];
  const restartText = `${pronoun} had restarted ${restarts === 1 ? 'once' : pluralize(restarts, 'time')}`;
  const areRunning = containers.every(({ status }) => status?.running);
  return [areRunning ? `${restartText} and ${verb} running when collected` : restartText];
}
