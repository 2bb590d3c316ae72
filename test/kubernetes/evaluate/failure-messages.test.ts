import { expect, test } from 'vitest';
import { formatAddress } from '../../../src/kubernetes/evaluate/addresses.ts';
import { classifyLogLine, FAILURE_KEYWORDS } from '../../../src/kubernetes/failure-messages.ts';
import { classifyImagePullFailure, classifyProbeFailure } from '../../../src/kubernetes/kubelet-messages.ts';

const summarize = ({ type, address, port, path, statusCode, isDatabase }) =>
  [type, address && formatAddress(address), port, path, statusCode, isDatabase && 'database'].filter(Boolean).join(' ');

test.each([
  ['12:00:01 main.go:42: dial tcp 10.0.0.1:7000: connect: connection refused', 'connection-refused 10.0.0.1:7000'],
  ['Get "http://ledger/v1": dial tcp 10.0.0.1:80: connect: connection refused', 'connection-refused http://ledger:80'],
  ['Error: connect ECONNREFUSED 10.0.0.1:6379', 'connection-refused 10.0.0.1:6379 database'],
  ['AnnotatedConnectException: Connection refused: ledger/10.0.0.1:7000', 'connection-refused ledger:7000'],
  ["HTTPConnectionPool(host='ledger', port=80): [Errno 111] Connection refused", 'connection-refused ledger:80'],
  [
    'connection to server at "db" (10.0.0.1), port 5433 failed: Connection refused',
    'connection-refused db:5433 database',
  ],
  [
    'PSQLException: Connection to db:5433 refused. Check that the hostname and port are correct',
    'connection-refused db:5433 database',
  ],
  ["ERROR 2003 (HY000): Can't connect to MySQL server on 'db:3307' (111)", 'connection-refused db:3307 database'],
  ['HttpRequestException: Connection refused (ledger:80)', 'connection-refused ledger:80'],
  [
    'connect() failed (111: Connection refused), client: 10.0.0.9, upstream: "http://10.0.0.1:80/"',
    'connection-refused 10.0.0.1:80',
  ],
  [
    'UNKNOWN: ipv4:10.0.0.1:7000: Failed to connect to remote host: Connection refused',
    'connection-refused 10.0.0.1:7000',
  ],
  ['at Client.java:88 Connection refused status:500', 'connection-refused'],
  ['dial tcp [fd00::1]:80: i/o timeout', 'connection-timeout [fd00::1]:80'],
  ['dial tcp: lookup ledgr on 10.96.0.10:53: no such host', 'name-not-found ledgr'],
  [
    'lookup ledger on 10.96.0.10:53: read udp 10.0.0.2:4000->10.96.0.10:53: read: connection refused',
    'resolver-unreachable ledger',
  ],
  ['SQL Error: 1040, SQLState: 08004', 'database-connections-exhausted database'],
  ['{"pid":17,"msg":"starting to listen on","addr":":7000"}', 'listening 7000'],
  ['getaddrinfo ENOTFOUND ledgr', 'name-not-found ledgr'],
  ['getaddrinfo EAI_AGAIN ledger', 'name-resolution-failed ledger'],
  ['java.net.UnknownHostException: ledgr: Name or service not known', 'name-not-found ledgr'],
  ['java.net.UnknownHostException: ledgr', 'name-resolution-failed ledgr'],
  ["Access denied for user 'app'@'10.0.0.2' (using password: YES)", 'credentials-rejected database'],
  ['FATAL (SQLSTATE 28P01)', 'credentials-rejected database'],
  ['FATAL: sorry, too many clients already', 'database-connections-exhausted database'],
  ['Error 1040: Too many connections', 'database-connections-exhausted database'],
  ['HikariPool-1 - Connection is not available, request timed out after 30000ms.', 'connection-pool-timeout database'],
  ['CommunicationsException: Communications link failure', 'database-connection-failed database'],
  ['The MySQL server is running with the --super-read-only option', 'database-read-only database'],
  ["READONLY You can't write against a read only replica.", 'database-read-only database'],
  ['/src/main.go:12 open /data/a.db: permission denied', 'file-permission-denied /data/a.db'],
  ["OSError: [Errno 30] Read-only file system: '/var/Run'", 'read-only-file-system /var/Run'],
  ['2025/01/01 10:00:00 bind() to 0.0.0.0:80 failed (98: Address in use)', 'port-in-use 80'],
  ['listen tcp :8080: bind: address already in use', 'port-in-use 8080'],
  ['listen EADDRINUSE: address already in use :::3000', 'port-in-use 3000'],
  ['Web server failed to start. Port 8080 was already in use.', 'port-in-use 8080'],
  ['java.lang.OutOfMemoryError: Java heap space', 'out-of-memory'],
  ['Tomcat started on port(s): 8081 (http)', 'listening 8081'],
  ['Now listening on: http://[::]:5000', 'listening 5000'],
  ['{"time":"10:00:01","pid":17,"msg":"listening on 7000"}', 'listening 7000'],
])('%s is %s', (line, expected) => {
  expect(summarize(classifyLogLine(line))).toBe(expected);
  expect(FAILURE_KEYWORDS.some((keyword) => line.toLowerCase().includes(keyword))).toBe(true);
});

test.each([
  'processed 28000 rows in 53300 ms',
  'JAVA_OPTS=-XX:+ExitOnOutOfMemoryError',
  'java.io.FileNotFoundException: a.txt',
  'rpc error: code = PermissionDenied desc = permission denied for /v1/a',
  'listen tcp :80: bind: permission denied',
  'failed to listen on :80',
  'email address already in use',
  'stopped listening on port 80',
  '{"msg":"listening for events","pid":17}',
  'read tcp 10.0.0.1:1->10.0.0.2:2: i/o timeout',
  "Access denied for user 'a'@'%' to database 'b'",
  'Error: Cannot find module, code: ServiceNotFound',
])('does not classify %s', (line) => expect(classifyLogLine(line)).toBeUndefined());

test('no failure keyword is a prefix of another', () => {
  const isPrefix = (keyword) => FAILURE_KEYWORDS.some((other) => other !== keyword && other.startsWith(keyword));
  expect(FAILURE_KEYWORDS.filter(isPrefix)).toEqual([]);
});

test.each([
  ['dial tcp: lookup mirror.example on 10.0.0.2:53: no such host', 'registry-unresolvable mirror.example'],
  ['registry.example:5000/unauthorized:1: not found', 'not-found registry.example:5000'],
  ['reading manifest 1: manifest unknown', 'not-found registry.example:5000'],
  ['failed to authorize: 401 Unauthorized', 'unauthorized registry.example:5000'],
  [
    "pull access denied, repository does not exist or may require 'docker login'",
    'not-found-or-unauthorized registry.example:5000',
  ],
  ['toomanyrequests: retry later', 'rate-limited registry.example:5000'],
  ['x509: certificate signed by unknown authority', 'tls registry.example:5000'],
  ['net/http: TLS handshake timeout', 'timeout registry.example:5000'],
])('pull error %s is %s', (cause, expected) => {
  expect(
    summarize(classifyImagePullFailure(`Failed to pull image "registry.example:5000/unauthorized:1": ${cause}`)),
  ).toBe(expected);
});

test.each([
  ['dial tcp 10.0.0.1:81: connect: connection refused', 'connection-refused 10.0.0.1:81'],
  ['Get "http://10.0.0.1:80/": context deadline exceeded', 'timeout http://10.0.0.1:80'],
  ['Get "http://10.0.0.1:80/timeout": EOF', 'connection-closed http://10.0.0.1:80'],
  ['HTTP probe failed with statuscode: 503', 'http-status 503'],
  ['Get "https://10.0.0.1:80/": http: server gave HTTP response to HTTPS client', 'https-to-http https://10.0.0.1:80'],
  ['Get "http://10.0.0.1:80/": malformed HTTP response "\\x00"', 'http-to-other-protocol http://10.0.0.1:80'],
  ['error reading server preface: http2: frame too large', 'grpc-to-other-protocol'],
  ['timeout: failed to connect service "10.0.0.1:81" within 1s', 'grpc-connect-failed 10.0.0.1:81'],
  ['cat: no such file', 'other'],
])('probe error %s is %s', (cause, expected) => {
  const failure = classifyProbeFailure(`Startup probe failed: ${cause}`);
  expect([failure.probe, summarize(failure)]).toEqual(['startupProbe', expected]);
});
