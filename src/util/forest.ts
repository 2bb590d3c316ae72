/** Trees of any depth, traversed without recursion. */

export interface Visit<Node> {
  node: Node;
  /** 0 for a root. */
  depth: number;
}

/** Returns the nodes in depth-first preorder, with siblings in the given order. */
export function listPreorder<T>(roots: readonly T[], getChildren: (node: T) => readonly T[]): Visit<T>[] {
  const visits: Visit<T>[] = [];
  const stack = roots.map((node) => ({ node, depth: 0 })).reverse();
  for (let visit = stack.pop(); visit !== undefined; visit = stack.pop()) {
    visits.push(visit);
    for (const node of getChildren(visit.node).toReversed()) stack.push({ node, depth: visit.depth + 1 });
  }
  return visits;
}
