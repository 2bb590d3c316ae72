/** An error in the user's options or input, as opposed to a bug. The message is one sentence that names the cause. */
export class InquestError extends Error {
  override name = 'InquestError';
}

/** An input stream is corrupt or truncated. Earlier data is valid, and the run continues with the next file. */
export class CorruptInputError extends Error {
  override name = 'CorruptInputError';
}

export function getErrorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
