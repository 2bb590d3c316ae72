/** Distinguishes a pasted error from prose about one, in text outside any log. */
import type { LogClassification } from '../../kubernetes/log-classification.ts';

/** Programs join wrapped errors with colons and quote object names. */
const PROGRAM_OUTPUT_PATTERN = /\S: \S|\w=["'\w]|\w \\*"[\w.:/-]+\\*"|":\s*"/;
const ERROR_PREFIX_PATTERN = /^\W{0,4}(?:err(?:or)?|fatal|failed|failure|warning)\b/i;
const GO_TRACE_PATTERN =
  /\n(?:goroutine \d+ |\[signal |\s*\S+\.go:\d)|^panic: (?:runtime error|interface conversion|assignment to|send on|close of)/;

export function isPastedError(classification: LogClassification, text: string): boolean {
  switch (classification.kind) {
    case 'shutdown':
    case 'write':
      return false;
    case 'throttled':
      return true;
    case 'crash':
      return GO_TRACE_PATTERN.test(text);
    case 'election':
      return classification.step !== 'stopped' || ERROR_PREFIX_PATTERN.test(text);
    case 'api-failure':
      return classification.object !== null || 'webhook' in classification.error || PROGRAM_OUTPUT_PATTERN.test(text);
    default:
      return PROGRAM_OUTPUT_PATTERN.test(text);
  }
}
