/** Writes small must-gathers for tests, in the formats that a cluster produces. Times are seconds after `START`. */
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { analyze } from '../../src/index.ts';
import { computeDigest } from '../../src/util/digest.ts';
import { toIso } from '../../src/util/time.ts';

export const START = Date.UTC(2025, 2, 4, 9, 30) * 1000;

export const toMicros = (seconds: number) => START + Math.round(seconds * 1e6);
export const toIsoTime = (seconds: number) => toIso(toMicros(seconds));

/** Returns `count` items, `intervalSeconds` apart. */
export const createSeries = (
  count: number,
  intervalSeconds: number,
  createItem: (seconds: number, index: number) => unknown,
  from = 0,
) => Array.from({ length: count }, (_, index) => createItem(from + index * intervalSeconds, index)).flat();

/** Returns an actor with a service account and a pod. */
export const createWorkload = (name: string, namespace = 'shop', suffix = '7c9d5b6f8-x2k4q') => ({
  user: `system:serviceaccount:${namespace}:${name}`,
  namespace,
  pod: `${name}-${suffix}`,
  container: name,
  userAgent: `${name}/v0.0.0 (linux/amd64) kubernetes/$Format`,
});

const REASON_BY_CODE = { 403: 'Forbidden', 404: 'NotFound', 422: 'Invalid', 500: 'InternalError', 504: 'Timeout' };

/**
 * One audit event, in the apiserver's key order. `object` is `resource[.group] [namespace/][name]`, as in
 * `deployments.apps shop/web`, `nodes master-0`, `pods shop/` or `pods`.
 */
export function createAuditEvent(seconds: number, actor, verb: string, object: string, options = {}) {
  const { code = verb === 'create' ? 201 : 200, took = 0.01, subresource, query, message, status, details } = options;
  const [type, path = ''] = object.split(' ');
  const [resource, ...groupParts] = type.split('.');
  const apiGroup = groupParts.join('.') || undefined;
  const [namespace, name] = path.includes('/') ? path.split('/') : [undefined, path];
  const nameInUrl = verb === 'create' && !subresource ? '' : name;
  const url = [
    apiGroup ? `/apis/${apiGroup}/v1` : '/api/v1',
    namespace && `namespaces/${namespace}`,
    resource,
    nameInUrl,
    subresource,
  ];
  const reason =
    options.reason ?? (code === 409 ? (verb === 'create' ? 'AlreadyExists' : 'Conflict') : REASON_BY_CODE[code]);
  const id = computeDigest(JSON.stringify([seconds, actor, verb, object]), 16).repeat(2);
  const { requestObject, responseObject, resourceVersion } = options;
  return {
    kind: 'Event',
    apiVersion: 'audit.k8s.io/v1',
    level: responseObject ? 'RequestResponse' : requestObject ? 'Request' : 'Metadata',
    auditID: options.auditID ?? id.replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-'),
    stage: options.stage ?? 'ResponseComplete',
    requestURI: url.filter(Boolean).join('/') + (query ? `?${query}` : ''),
    verb,
    user: { username: actor.user, extra: actor.pod && { 'authentication.kubernetes.io/pod-name': [actor.pod] } },
    impersonatedUser: actor.as && { username: actor.as },
    sourceIPs: [actor.ip ?? '192.0.2.7'],
    userAgent: actor.userAgent,
    objectRef: {
      resource,
      namespace,
      name: name || undefined,
      apiGroup,
      apiVersion: 'v1',
      resourceVersion,
      subresource,
    },
    responseStatus: { metadata: {}, status: status ?? (reason && 'Failure'), message, reason, details, code },
    requestObject,
    responseObject,
    requestReceivedTimestamp: toIsoTime(seconds),
    stageTimestamp: toIsoTime(seconds + took),
    annotations: { 'authorization.k8s.io/decision': 'allow', ...options.annotations },
  };
}

/** Returns a klog line prefixed with the kubelet's timestamp. */
export function formatKlogLine(
  seconds: number,
  level: 'I' | 'W' | 'E' | 'F',
  message: string,
  caller = 'controller.go:42',
) {
  const time = toIsoTime(seconds);
  return `${time} ${level}${time.slice(5, 7)}${time.slice(8, 10)} ${time.slice(11, 26)}       1 ${caller}] ${message}`;
}

export const getAuditPath = (node = 'master-0') => `audit_logs/kube-apiserver/${node}-audit.log`;

export const getRotatedAuditPath = (node = 'master-0') =>
  `audit_logs/kube-apiserver/${node}-audit-2025-03-04T09-31-00.000.log`;

export const getLogPath = ({ namespace, pod, container }, run = 'current') =>
  `namespaces/${namespace}/pods/${pod}/${container}/${container}/logs/${run}.log`;

/** `file` is a string, bytes, or an array of lines and of objects to serialize as JSON lines. */
export function serializeFile(file) {
  if (!Array.isArray(file)) return file;
  return file.map((line) => `${typeof line === 'string' ? line : JSON.stringify(line)}\n`).join('');
}

/** Writes `files` into a temporary directory that is removed after the current test. */
export function writeGather(files = {}): string {
  const root = mkdtempSync(join(tmpdir(), 'inquest-test-'));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  writeFiles(root, files);
  return root;
}

export function writeFiles(root: string, files): void {
  for (const [path, file] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), serializeFile(file));
  }
}

export const analyzeGather = (files, options = {}) => analyze([writeGather(files)], { jobs: 1, ...options });

/** Runs all rules and returns the findings of `rule`. */
export async function getRuleFindings(rule: string, files) {
  return (await analyzeGather(files)).findings.filter((finding) => finding.rule === rule);
}
