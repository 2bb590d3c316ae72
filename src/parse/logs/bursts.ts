/** A bounded summary of a log's timestamps, used to detect outliers without retaining its entries. */
import type { LogBurst, TimestampCompleteness } from '../../kubernetes/log-entry.ts';
import { MINUTE, type Micros } from '../../util/time.ts';

const MAX_GAP = 30 * MINUTE;
/** For each clock. Beyond it, the two earliest bursts are merged. */
const MAX_BURST_COUNT = 16;

/** Counts one entry in `bursts`, in place. */
export function addToBursts(bursts: LogBurst[], time: Micros, clock: TimestampCompleteness): void {
  if (clock === 'none') return;
  for (let index = bursts.length - 1; index >= 0; index--) {
    const burst = bursts[index];
    if (burst?.clock !== clock || time > burst.to + MAX_GAP || time < burst.from - MAX_GAP) continue;
    if (time > burst.to) burst.to = time;
    else if (time < burst.from) burst.from = time;
    burst.entryCount++;
    return;
  }
  bursts.push({ from: time, to: time, entryCount: 1, clock });
  const sameClock = bursts.filter((burst) => burst.clock === clock);
  if (sameClock.length <= MAX_BURST_COUNT) return;
  const [first, second] = sameClock.sort((a, b) => a.from - b.from);
  if (first === undefined || second === undefined) return;
  first.to = Math.max(first.to, second.to);
  first.entryCount += second.entryCount;
  bursts.splice(bursts.indexOf(second), 1);
}
