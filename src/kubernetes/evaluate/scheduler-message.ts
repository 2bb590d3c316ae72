/** The first pattern that matches a reason decides its type. Its capture groups are the reason's details. */
const REASON_PATTERNS = [
  ['unschedulable', /were unschedulable/],
  ['taint', /had (?:untolerated )?taint(?: \{(?<taintKey>[^:{}]{1,317}): ?(?<taintValue>[^{}]{0,63})\})?/],
  ['volume-node-affinity', /volume node affinity conflict|match PersistentVolume's node affinity/],
  // One message covers `nodeSelector` and node affinity. Only the pod's spec tells them apart.
  ['node-affinity-or-selector', /match (?:Pod's node affinity|node selector)|satisfy plugin\(s\) \[NodeAffinity\]/],
  ['node-affinity-or-selector', /pod affinity terms conflict/],
  ['node-name', /match the requested (?:node name|hostname)/],
  ['host-port', /have free ports/],
  ['insufficient-resource', /^Insufficient (?<resource>[\w./-]+)|^Too many (?<pods>pods)/],
  ['existing-pod-anti-affinity', /existing pods anti-affinity/],
  // Versions up to 1.21 print this in addition to one of the specific reasons, for the same nodes.
  ['pod-affinity-or-anti-affinity', /match pod affinity\/anti-affinity/],
  ['pod-anti-affinity', /match pod anti-affinity/],
  ['pod-affinity', /match pod affinity/],
  ['topology-spread', /topology spread constraints/],
  ['claim-unbound', /unbound (?:immediate )?PersistentVolumeClaims/],
  ['claim-not-found', /persistentvolumeclaim "(?<claimName>[^"]{1,253})" not found/],
  ['claim-terminating', /persistentvolumeclaim "(?<claimName>[^"]{1,253})" is being deleted/],
  ['claim-in-use', /ReadWriteOncePod/],
  ['volume-not-found', /bound to non-existent (?:pv|persistentvolume)/],
  ['no-volume-to-bind', /find available persistent volumes/],
  ['volume-zone', /no available volume zone/],
  ['volume-limit', /exceed max volume count/],
  ['storage-capacity', /enough free storage/],
  ['no-nodes', /^no nodes available to schedule pods/],
] as const;

export interface SchedulerMessageReason {
  type: (typeof REASON_PATTERNS)[number][0] | 'other';
  /** Null if the pod was rejected before any node was filtered. One node can count under several reasons. */
  nodeCount: number | null;
  text: string;
  resource?: string;
  /** Absent where the scheduler does not name the taint. */
  taint?: { key: string; value: string };
  claimName?: string;
}

export interface SchedulerMessage {
  totalNodeCount: number | null;
  reasons: SchedulerMessageReason[];
  /** The text after `preemption:`. Its counts are not reasons. */
  preemption: string | null;
}

function parseReason(part: string): SchedulerMessageReason {
  const count = /^(\d+) /.exec(part);
  const text = part.slice(count?.[0].length);
  const nodeCount = count ? Number(count[1]) : null;
  for (const [type, pattern] of REASON_PATTERNS) {
    const match = pattern.exec(text);
    if (!match) continue;
    const { taintKey, taintValue = '', pods, resource = pods, claimName } = match.groups ?? {};
    const taint = taintKey && { key: taintKey, value: taintValue };
    return {
      type,
      nodeCount,
      text,
      ...(resource && { resource }),
      ...(taint && { taint }),
      ...(claimName && { claimName }),
    };
  }
  return { type: 'other', nodeCount, text };
}

/** Parses a FailedScheduling Event or a PodScheduled condition. Undefined if `message` is neither. */
export function parseSchedulerMessage(message: string): SchedulerMessage | undefined {
  const normalized = message.replaceAll(/\s+/g, ' ').replaceAll('\\"', '"').trim();
  const [filtering = '', preemption = null] = normalized.split(' preemption: ');
  const header = /\b0\/(\d+) nodes are available:? ?/.exec(filtering);
  // A period ends the reasons. The messages of PostFilter plugins follow it.
  const [body = ''] = filtering.slice(header ? header.index + header[0].length : 0).split(/\.{1,2}(?: |"?$)/);
  const reasons = body ? body.split(/, (?=\d+ )/).map(parseReason) : [];
  if (!header && reasons.every(({ type }) => type === 'other')) return undefined;
  return { totalNodeCount: header ? Number(header[1]) : null, reasons, preemption };
}
