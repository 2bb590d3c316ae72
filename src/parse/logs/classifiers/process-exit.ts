import { formatFullMessage } from '../payload.ts';
import type { LogClassifier } from './classifier.ts';

/** Messages about the shutdown of the whole process, which excludes "Shutting down <one controller>". */
const SHUTDOWN_PATTERNS = [
  /(?:Received|Got|Caught) (?:an? )?(?:SIGTERM|SIGINT|(?:shutdown|termination|interrupt) signal|signal:? "?(?:terminated|interrupt|SIGTERM|SIGINT|15\b|to terminate))/,
  /(?:SIGTERM|Shutdown signal|Termination signal) received/,
  /Restart triggered because of /,
  /Shutting down due to (?:terminated|interrupt|signal|SIG)/,
  /Stepping down as leader/,
  /Requested to terminate, exiting/,
  /Stopping and waiting for (?:(?:non )?leader election runnables|caches|webhooks|HTTP servers|warmup runnables)/,
  /Wait completed, proceeding to shutdown the manager/,
  /All workers finished/,
  // The kube-apiserver, which does not log the signal itself.
  /Shutting down kubernetes service endpoint reconciler|\[graceful-termination\] (?:shutdown event|RunPreShutdownHooks|apiserver is exiting)/,
];
const SHUTDOWN_PATTERN = new RegExp(`^(?:${SHUTDOWN_PATTERNS.map(({ source }) => source).join('|')})`, 'i');

export const shutdownClassifier: LogClassifier = {
  keywordPattern:
    /SIG[TI]|[Ss]ignal|Restart triggered|down due to|down as leader|to terminate|and waiting for|to shutdown|workers finished|service endpoint reconciler|\[graceful-termination/,
  classify: ({ message }) => (SHUTDOWN_PATTERN.test(message) ? { kind: 'shutdown' } : null),
};

/** apimachinery and controller-runtime log a panic before they rethrow it or recover from it. */
export const observedPanicClassifier: LogClassifier = {
  keywordPattern: /Observed a panic|panic: /,
  classify(payload) {
    const isPanic = /^Observed a panic|^Reconciler error: panic: .* \[recovered\]$/.test(formatFullMessage(payload));
    return isPanic ? { kind: 'observed-panic' } : null;
  },
};
