import { describe, expect, test } from 'vitest';
import {
  createBackOffState,
  createLogFile,
  createRunningState,
  createWorkloadPod,
  listDiagnoses,
} from '../support/containers.ts';
import { analyzeObjects, createObject } from '../support/objects.ts';

const READY = createRunningState(3.9, { ready: true });
const service = createObject('v1', 'Service', 'shop/db', {
  spec: { clusterIP: '10.96.0.20', selector: { app: 'db' }, ports: [{ port: 3306 }] },
});
const createServer = (status = READY) =>
  createWorkloadPod([{ name: 'mysql', ports: [{ containerPort: 3306 }], status }], { name: 'db' });
const createClient = (name, status, env = {}) =>
  createWorkloadPod(
    [{ name: 'main', env: Object.entries(env).map(([key, value]) => ({ name: key, value })), status }],
    { name },
  );

const FRAMES = Array.from({ length: 40 }, (_, index) => `\tat com.example.Pool.open(Pool.java:${index})`);
/** Spring Boot's output, without the kubelet's timestamps. */
const createTrace = (...errors) => [
  'ERROR 1 --- [main] com.zaxxer.hikari.pool.HikariPool : HikariPool-1 - Exception during pool initialization.',
  '',
  ...errors.flatMap((error) => [error, ...FRAMES]),
  'INFO 1 --- [main] o.apache.catalina.core.StandardService : Stopping service [Tomcat]',
];
const REFUSED_TRACE = createTrace(
  'com.mysql.cj.jdbc.exceptions.CommunicationsException: Communications link failure\n\nThe last packet sent successfully to the server was 0 milliseconds ago.',
  'Caused by: java.net.ConnectException: Connection refused (Connection refused)',
);
const ACCESS_DENIED = "java.sql.SQLException: Access denied for user 'shop'@'10.1.0.7' (using password: YES)";
const READ_ONLY =
  'ERROR java.sql.SQLException: The MySQL server is running with the --read-only option so it cannot execute this statement';
const repeatLine = (line) => [
  [0.9, line],
  [0.5, line],
  [0.1, line],
];
const listChain = (findings) => findings.map(({ rule, cause }) => `${rule} < ${cause}`);

function analyzeClients(clients, lines, server = createServer()) {
  return analyzeObjects(
    [service, server, ...clients],
    Object.assign({}, ...clients.map((pod) => createLogFile(pod, 'main', lines))),
  );
}

describe('a fault of the client', () => {
  test('puts the crash under the rejected credentials', async () => {
    const findings = await analyzeClients([createClient('api', createBackOffState())], createTrace(ACCESS_DENIED));
    expect(listDiagnoses(findings)).toEqual(['database-credentials-rejected null deployments/api']);
    expect(listChain(findings)).toEqual(['database-failure < null', 'container-crash < database-failure']);
  });

  test.each([
    [{ DB_HOST: 'db', DB_PORT: '3307' }, 'DB_PORT', 'proven'],
    [{ SPRING_DATASOURCE_URL: 'jdbc:mysql://db:3307/shop' }, 'SPRING_DATASOURCE_URL', 'proven'],
    [{ ORDER_MYSQL_PORT: '3307' }, 'ORDER_MYSQL_PORT', 'likely'],
  ])("compares the port in %j with the Service's", async (env, variable, confidence) => {
    const findings = await analyzeClients([createClient('api', createBackOffState(), env)], REFUSED_TRACE);
    expect(listDiagnoses(findings)).toEqual([`database-connection-refused ${variable} deployments/api`]);
    expect(listChain(findings)).toEqual(['database-failure < null', 'container-crash < database-failure']);
    expect(findings[0]).toMatchObject({
      confidence,
      count: 1,
      summary: expect.stringMatching(/on port 3307, but service\/db exposes only 3306/),
    });
  });

  test('reports a refusal by a ready database if the address is unknown', async () => {
    const findings = await analyzeClients([createClient('api', createBackOffState())], REFUSED_TRACE);
    expect(findings[0]).toMatchObject({ confidence: 'likely', diagnosis: { code: 'database-connection-refused' } });
  });

  test('puts the client under a database that crashes', async () => {
    const findings = await analyzeClients(
      [createClient('api', createBackOffState())],
      REFUSED_TRACE,
      createServer(createBackOffState()),
    );
    expect(listDiagnoses(findings)).toEqual([]);
    expect(listChain(findings)).toEqual([
      'container-crash < null',
      'database-failure < container-crash',
      'container-crash < database-failure',
    ]);
  });
});

describe('the side that is at fault', () => {
  const POOL_TIMEOUT = 'ERROR HikariPool-1 - Connection is not available, request timed out after 30000ms.';
  const TIMEOUT_TRACE = createTrace(
    'com.mysql.cj.jdbc.exceptions.CommunicationsException: Communications link failure',
    'Caused by: java.net.SocketTimeoutException: connect timed out',
  );
  const createClients = (status = READY) => [createClient('api', status), createClient('cart', status)];

  test.each([
    [READ_ONLY, 'database-read-only'],
    ['ERROR Error 1040: Too many connections', 'database-connections-exhausted'],
    [POOL_TIMEOUT, 'database-connections-exhausted'],
  ])('names the only client that logs %s', async (line, code) => {
    const findings = await analyzeClients([createClient('api', READY)], repeatLine(line));
    expect(listDiagnoses(findings)).toEqual([`${code} null deployments/api`]);
    expect(findings[0].confidence).toBe('likely');
  });

  test('names the database if its own log has the error too', async () => {
    const [client, server] = [createClient('api', READY), createServer()];
    const lines = repeatLine('ERROR Error 1040: Too many connections');
    const logs = { ...createLogFile(client, 'main', lines), ...createLogFile(server, 'mysql', lines) };
    expect(listDiagnoses(await analyzeObjects([service, server, client], logs))).toEqual([
      'database-connections-exhausted null deployments/db',
    ]);
  });

  test("names each client that reaches its account's limit", async () => {
    const line = "ERROR User 'shop' has exceeded the 'max_user_connections' resource (current value: 1)";
    const findings = await analyzeClients(createClients(), repeatLine(line));
    expect(listDiagnoses(findings).sort()).toEqual([
      'database-connections-exhausted null deployments/api',
      'database-connections-exhausted null deployments/cart',
    ]);
    expect(findings[0].help).toMatch(/account's connection limit/);
  });

  test('names the variable that has the address of a replica, and the Service of the primary', async () => {
    const replicas = createObject('v1', 'Service', 'shop/db-replicas', {
      spec: { ...service.spec, clusterIP: '10.96.0.21' },
    });
    const client = createClient('api', READY, { DB_HOST: 'db-replicas' });
    const findings = await analyzeObjects(
      [service, replicas, createServer(), client],
      createLogFile(client, 'main', repeatLine(READ_ONLY)),
    );
    expect(listDiagnoses(findings)).toEqual(['database-read-only DB_HOST deployments/api']);
    expect(findings[0].help).toBe('point `DB_HOST` in the pod template at service/db');
  });

  test.each([
    ['DATASOURCE_READ_ONLY', 'DATASOURCE_READ_ONLY'],
    ['CACHE_READ_ONLY', null],
  ])('gives read-only connections with the variable %s the field %s', async (variable, field) => {
    const findings = await analyzeClients(
      [createClient('api', READY, { [variable]: 'true' })],
      repeatLine('ERROR Connection is read-only. Queries leading to data modification are not allowed'),
    );
    expect(listDiagnoses(findings)).toEqual([`database-read-only ${field} deployments/api`]);
  });

  test('quotes the timeout of the only client that cannot start, and counts one failed start once', async () => {
    const findings = await analyzeClients(
      [createClient('api', createBackOffState())],
      [...TIMEOUT_TRACE, ...TIMEOUT_TRACE],
    );
    expect(listDiagnoses(findings)).toEqual(['database-connection-refused null deployments/api']);
    expect(findings[0]).toMatchObject({ count: 1, summary: expect.stringContaining('connect timed out') });
  });

  test.each([
    ['pools', READY, repeatLine(POOL_TIMEOUT)],
    ['connections', createBackOffState(), TIMEOUT_TRACE],
  ])('gives no diagnosis if the %s of several clients time out', async (_, status, lines) => {
    const findings = await analyzeClients(createClients(status), lines);
    expect(findings[0].rule).toBe('database-failure');
    expect(listDiagnoses(findings)).toEqual([]);
  });

  test('puts a pool timeout under a database that crashes', async () => {
    const server = createServer(createBackOffState());
    const findings = await analyzeClients([createClient('api', READY)], repeatLine(POOL_TIMEOUT), server);
    expect(listChain(findings)).toEqual(['container-crash < null', 'database-failure < container-crash']);
  });
});

describe('a fault of the server', () => {
  test.each([
    [READ_ONLY, 'database-read-only'],
    [
      '{"level":"error","msg":"query failed","error":"Error 1040: Too many connections"}',
      'database-connections-exhausted',
    ],
  ])('puts the running clients that log %s under the database', async (line, code) => {
    const findings = await analyzeClients(
      [createClient('api', READY, { DB_HOST: 'db' }), createClient('cart', READY)],
      repeatLine(line),
    );
    expect(listDiagnoses(findings)).toEqual([`${code} null deployments/db`]);
    expect(findings).toMatchObject([
      { severity: 'error', count: 6 },
      { cause: 'database-failure', objects: [{ name: 'api' }, { name: 'cart' }] },
    ]);
  });

  test('names the client of an external database', async () => {
    const findings = await analyzeClients(
      [createClient('api', READY, { DB_HOST: 'mysql.example.com' })],
      repeatLine(READ_ONLY),
    );
    expect(listDiagnoses(findings)).toEqual(['database-read-only null deployments/api']);
  });
});

test.each([
  [
    'start-up retries that ended',
    [...repeatLine('dial tcp 10.96.0.20:3306: connect: connection refused'), [0.05, 'listening on :8080']],
  ],
  [
    'errors that stopped',
    [
      [2.9, READ_ONLY],
      [2.8, READ_ONLY],
      [2.7, READ_ONLY],
      [0.1, 'INFO order saved'],
    ],
  ],
  ['a single error', [[0.1, READ_ONLY]]],
  [
    'errors relayed from another service',
    repeatLine('rpc error: code = Internal desc = Error 1040: Too many connections'),
  ],
])('ignores %s', async (_, lines) => {
  expect(await analyzeClients([createClient('api', READY)], lines)).toEqual([]);
});

test('ignores the crashes of a client that is ready since its database came up', async () => {
  const { lastState } = createBackOffState();
  const client = createClient('api', createRunningState(0.9, { ready: true, restartCount: 2, lastState }));
  expect(
    await analyzeObjects([service, createServer(), client], createLogFile(client, 'main', REFUSED_TRACE, 'previous')),
  ).toEqual([]);
});

test('gives no diagnosis for a refusal while the database was starting', async () => {
  const server = createServer(createRunningState(1.5, { ready: true }));
  expect(
    listDiagnoses(await analyzeClients([createClient('api', createBackOffState())], REFUSED_TRACE, server)),
  ).toEqual([]);
});
