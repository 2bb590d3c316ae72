import type { ReadObserver } from '../store/read.ts';
import { maskResult } from './mask.ts';

/** Masks and redacts results before they are output. */
export interface Privacy {
  /** Returns a copy of a JSON-like result with secrets masked, and also redacted if requested. */
  maskSecrets: <Result>(result: Result) => Result;
  /** Set when redacting. Pass it to `ingestInputs`, so that the redactor collects the input's host and user names. */
  observer?: ReadObserver;
}

/** The same input files yield the same pseudonyms in every command. */
export async function createPrivacy(inputs: readonly string[], redact = false): Promise<Privacy> {
  if (!redact) return { maskSecrets: maskResult };
  const { Redactor } = await import('./redact/redactor.ts');
  const redactor = new Redactor(inputs);
  return { maskSecrets: (result) => redactor.redact(result), observer: redactor.names };
}
