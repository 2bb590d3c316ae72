import type { Diagnostic, Message, Rule } from '../rules/rule.ts';
import type { NonEmpty } from '../util/collections.ts';
import type { Micros } from '../util/time.ts';

/** A diagnostic with its rule and cause, before conversion to a finding. */
export interface LinkedDiagnostic extends Diagnostic {
  rule: Rule;
  /** The notes about merged duplicates and concurrent Events. They follow the rule's notes. */
  notes: string[];
  /** True if the diagnostic ended during the install. */
  duringInstall?: true;
  /** True if the diagnostic meets only the thresholds for excerpts. */
  isTentative?: boolean;
  /** The collection time, if the severity was lowered because the diagnostic ended long before it. */
  staleAt?: Micros | undefined;
  /** The diagnostics that were merged into this one. */
  members?: NonEmpty<LinkedDiagnostic>;
  /** `note` describes the cause's fault. */
  cause?: { diagnostic: LinkedDiagnostic; note: string };
}

/** A merged diagnostic, with the result of the rule's `formatMessage`. */
export interface FormattedDiagnostic extends LinkedDiagnostic {
  text: Message;
}

/**
 * Returns a function that finds the first cause of a diagnostic, or the diagnostic itself if it has none. It compresses the paths
 * that it follows, so a `cause` may be added between calls but not changed.
 */
export function createRootFinder(): (diagnostic: LinkedDiagnostic) => LinkedDiagnostic {
  const ancestors = new Map<LinkedDiagnostic, LinkedDiagnostic>();
  return (diagnostic) => {
    const path: LinkedDiagnostic[] = [];
    let root = diagnostic;
    while (root.cause !== undefined) {
      path.push(root);
      root = ancestors.get(root) ?? root.cause.diagnostic;
    }
    for (const descendant of path) ancestors.set(descendant, root);
    return root;
  };
}

/** Returns a function that counts the direct and indirect causes of a diagnostic, and visits each link once. */
export function createDepthCounter(): (diagnostic: LinkedDiagnostic) => number {
  const depths = new Map<LinkedDiagnostic, number>();
  return (diagnostic) => {
    const path: LinkedDiagnostic[] = [];
    let known = diagnostic;
    for (; known.cause !== undefined && !depths.has(known); known = known.cause.diagnostic) path.push(known);
    let depth = depths.get(known) ?? 0;
    for (const descendant of path.reverse()) depths.set(descendant, ++depth);
    return depth;
  };
}
