export const EXIT_CODE = { done: 0, findings: 1, unusable: 2, bug: 3, interrupted: 130 } as const;

/** The current exit code. It is set before output is written, so that it is preserved if the pipe closes. */
export class ExitStatus {
  code: number = EXIT_CODE.done;

  /** Keeps the higher of the current code and `code`. */
  raise(code: number): void {
    this.code = Math.max(this.code, code);
  }
}
