import { formatBytes } from '../util/format-text.ts';
import { getTerminalWidth, type Io, isInteractive } from './io.ts';

/** A run that finishes within this delay shows no progress bar. */
const DELAY_MS = 500;
const REDRAW_INTERVAL_MS = 100;
const MAX_BAR_WIDTH = 30;
const ERASE_LINE = '\r\x1b[K';

/** A one-line progress bar on a terminal's stderr. It never hides the cursor, so erasing it is the only cleanup. */
export class ProgressBar {
  readonly #io: Io;
  #nextDrawTime: number;
  #isShown = false;

  constructor(io: Io) {
    this.#io = io;
    this.#nextDrawTime = isInteractive(io.stderr, io.env) ? Date.now() + DELAY_MS : Infinity;
    io.signal.addEventListener('abort', () => this.stop());
  }

  update(bytesRead: number, bytesTotal: number | null): void {
    const now = Date.now();
    if (now < this.#nextDrawTime) return;
    this.#nextDrawTime = now + REDRAW_INTERVAL_MS;
    this.#isShown = true;
    const { stderr, env } = this.#io;
    stderr.write(ERASE_LINE + formatProgressLine(bytesRead, bytesTotal, getTerminalWidth(stderr, env) - 1));
  }

  /** Clears the line for other output. The next update redraws it. */
  erase(): void {
    if (this.#isShown) this.#io.stderr.write(ERASE_LINE);
    this.#isShown = false;
  }

  stop(): void {
    this.erase();
    this.#nextDrawTime = Infinity;
  }
}

function formatProgressLine(bytesRead: number, bytesTotal: number | null, width: number): string {
  if (!bytesTotal) return `reading ${formatBytes(bytesRead)}`;
  const fraction = Math.min(bytesRead / bytesTotal, 1);
  const progressText = `${String(Math.floor(fraction * 100)).padStart(3)}% of ${formatBytes(bytesTotal)}`;
  const barWidth = Math.min(MAX_BAR_WIDTH, width - `reading  ${progressText}`.length);
  return `reading ${'█'.repeat(Math.round(fraction * barWidth)).padEnd(barWidth, '░')} ${progressText}`;
}
