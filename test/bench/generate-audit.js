/**
 * Scales up a recording's audit logs by replicating its tenants under new names (`wide`), and by repeating it with new
 * times, UUIDs and query strings (`long`).
 */
import { createWriteStream, readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createGzip, gunzipSync } from 'node:zlib';
import { extractRecording, getCachedDirectory, listFiles } from './inputs.js';

const UUID_PREFIX_PATTERN = /[\da-f]{8}(?=-[\da-f]{4}-[\da-f]{4}-)/g;
const MINUTE_PATTERN = /20\d\d-\d\d-\d\dT\d\d:\d\d/g;
const QUERY_VERSION_PATTERN = /(?<=resourceVersion=)0{9}/g;
const REPEAT_MINUTES = 7;
/** Matches the apiserver's `--audit-log-maxsize=100`. */
const ROTATE_BYTES = 100e6;

const deriveUuidPrefix = (start, copy) =>
  ((Number.parseInt(start, 16) + copy * 7919) >>> 0).toString(16).padStart(8, '0');

/** Returns each apiserver's lines, with tenant lines replicated `wide` times. */
function replicateTenants(directory, wide) {
  const tenants = readdirSync(join(directory, 'namespaces')).filter(
    (name) => !/^(?:kube-|openshift|default)/.test(name),
  );
  const tenantPattern = new RegExp(tenants.join('|'), 'g');
  const copyLine = (line, copy) =>
    line
      .replace(tenantPattern, `$&-t${copy}`)
      .replace(UUID_PREFIX_PATTERN, (start) => deriveUuidPrefix(start, copy << 16));
  const nodes = new Map();
  for (const file of listFiles(join(directory, 'audit_logs/kube-apiserver'))) {
    const node = basename(file).split('-audit')[0];
    const lines = nodes.get(node) ?? [];
    nodes.set(node, lines);
    for (const recorded of gunzipSync(readFileSync(file)).toString().trimEnd().split('\n')) {
      const query = String.raw`$1?limit=500\u0026resourceVersion=000000000"`;
      const line = recorded.includes('"verb":"list"') ? recorded.replace(/("requestURI":"[^"?]*)"/, query) : recorded;
      lines.push(line);
      if (line.search(tenantPattern) !== -1) for (let copy = 1; copy < wide; copy++) lines.push(copyLine(line, copy));
    }
  }
  return nodes;
}

/**
 * Yields `text` `repeatCount` times. Replacements preserve length, so each repetition is a copy with a few bytes
 * overwritten.
 */
function* repeatText(text, repeatCount) {
  const first = Buffer.from(text);
  const findMatches = (pattern) =>
    Array.from(first.toString('latin1').matchAll(pattern), (match) => [match.index, match[0]]);
  const [uuids, minutes, versions] = [UUID_PREFIX_PATTERN, MINUTE_PATTERN, QUERY_VERSION_PATTERN].map(findMatches);
  let version = 1e8;
  for (let repeat = 0; repeat < repeatCount; repeat++) {
    const bytes = Buffer.from(first);
    const rewrite = (matches, change) => {
      const cache = new Map();
      for (const [offset, old] of matches)
        bytes.write(cache.get(old) ?? cache.set(old, change(old)).get(old), offset, 'latin1');
    };
    rewrite(uuids, (start) => deriveUuidPrefix(start, repeat));
    rewrite(minutes, (old) =>
      new Date(Date.parse(`${old}Z`) + repeat * REPEAT_MINUTES * 6e4).toISOString().slice(0, 16),
    );
    for (const [offset] of versions) bytes.write(String(version++), offset, 'latin1');
    yield bytes;
  }
}

/** Returns a directory of JSON Lines files: one plain file per apiserver, or rotated gzipped files. */
export function generateAuditLogs(name, { wide, long, gzipped = false }) {
  return getCachedDirectory(`${name}-${wide}x${long}${gzipped ? '-gz' : ''}`, async (directory) => {
    for (const [node, lines] of replicateTenants(await extractRecording(name), wide)) {
      const text = `${lines.join('\n')}\n`;
      const repeats = repeatText(text, long);
      const perFile = gzipped ? Math.ceil(ROTATE_BYTES / text.length) : long;
      for (let writtenCount = 0; writtenCount < long; writtenCount += perFile) {
        const path = join(
          directory,
          `${node}-audit${gzipped ? `-${String(writtenCount).padStart(4, '0')}.log.gz` : '.log'}`,
        );
        const gzip = gzipped ? [createGzip({ chunkSize: 1 << 20 })] : [];
        await pipeline(takeItems(repeats, Math.min(perFile, long - writtenCount)), ...gzip, createWriteStream(path));
      }
    }
  });
}

function* takeItems(iterator, count) {
  for (let takenCount = 0; takenCount < count; takenCount++) yield iterator.next().value;
}

const GRPC_CODES = { 404: 5, 409: 10, 403: 7, 422: 3 };

function toCloudAuditEntry(line) {
  const event = JSON.parse(line);
  const { auditID, objectRef, responseStatus: { code = 200, message } = {} } = event;
  if (objectRef === undefined || event.stage !== 'ResponseComplete') return null;
  const { apiGroup = 'core', apiVersion, namespace, resource, name, subresource } = objectRef;
  const joinNonEmpty = (separator, ...parts) => parts.filter(Boolean).join(separator);
  return {
    insertId: auditID,
    labels: event.annotations,
    logName: 'projects/demo/logs/cloudaudit.googleapis.com%2Factivity',
    operation: { first: true, id: auditID, last: true, producer: 'k8s.io' },
    protoPayload: {
      '@type': 'type.googleapis.com/google.cloud.audit.AuditLog',
      authenticationInfo: { principalEmail: event.user.username },
      methodName: joinNonEmpty(
        '.',
        'io.k8s',
        apiGroup.replace('.k8s.io', ''),
        apiVersion,
        resource,
        subresource,
        event.verb,
      ),
      requestMetadata: { callerIp: event.sourceIPs?.[0], callerSuppliedUserAgent: event.userAgent },
      resourceName: joinNonEmpty(
        '/',
        apiGroup,
        apiVersion,
        namespace && `namespaces/${namespace}`,
        resource,
        name,
        subresource,
      ),
      serviceName: 'k8s.io',
      status: code < 300 ? {} : { code: GRPC_CODES[code] ?? 13, message },
    },
    receiveTimestamp: event.stageTimestamp,
    resource: { type: 'k8s_cluster' },
    timestamp: event.stageTimestamp,
  };
}

function toCloudWatchEvent(message, node, index) {
  const timestamp = Date.parse(JSON.parse(message).stageTimestamp);
  const logStreamName = `kube-apiserver-audit-${node}`;
  return { logStreamName, timestamp, message, ingestionTime: timestamp + 900, eventId: String(1e9 + index) };
}

/** The output formats of `gcloud logging read --format=json` and `aws logs filter-log-events`. */
const EXPORTS = {
  gke: { opening: '[\n', closing: '\n]\n', indent: 2, margin: 2, record: toCloudAuditEntry },
  eks: { opening: '{\n    "events": [\n', closing: '\n    ]\n}\n', indent: 4, margin: 8, record: toCloudWatchEvent },
};

/** Returns a directory that contains one file, `audit.json`. */
export function generateAuditExport(name, format, repeatCount) {
  const { opening, closing, indent, margin, record } = EXPORTS[format];
  return getCachedDirectory(`${name}-${format}-${repeatCount}`, async (directory) => {
    const records = [...replicateTenants(await extractRecording(name), 1)]
      .flatMap(([node, lines]) => lines.flatMap((line, index) => record(line, node, index) ?? []))
      .map((value) => JSON.stringify(value, null, indent).replace(/^/gm, ' '.repeat(margin)));
    function* generateChunks() {
      let separator = opening;
      for (const bytes of repeatText(records.join(',\n'), repeatCount)) {
        yield* [separator, bytes];
        separator = ',\n';
      }
      yield closing;
    }
    await pipeline(generateChunks(), createWriteStream(join(directory, 'audit.json')));
  });
}
