import { describe, expect, it } from 'vitest';
import { analyzePastedLines, createObjectFile, createPodFile } from '../support/elections.ts';
import { createEventList, createHeartbeats, EVENTS_PATH, findAuditFindings } from '../support/failures.ts';
import {
  analyzeGather,
  createAuditEvent,
  createSeries,
  createWorkload,
  formatKlogLine,
  getAuditPath,
  getLogPath,
  getRuleFindings,
  toIsoTime,
} from '../support/gather.ts';

const RULE = 'apiserver-disruption';
const clients = ['alpha', 'beta', 'gamma'].map((name) => createWorkload(name));
const createClientRequests = (
  options,
  verb = 'get',
  object = 'pods shop/web',
  intervalSeconds = 10,
  actors = clients,
) => actors.map((client, index) => createAuditEvent(100 + index * intervalSeconds, client, verb, object, options));
const ETCD_TIMEOUT = { code: 500, message: 'etcdserver: request timed out' };
const setRequestPath = (requestURI, event) => ({ ...event, requestURI, objectRef: undefined });

const SERVER = { namespace: 'kube-system', pod: 'kube-apiserver-master-0', container: 'kube-apiserver' };

const findFindingsWithGap = (extra = [], files = {}) =>
  getRuleFindings(RULE, {
    [getAuditPath('master-0')]: [...createHeartbeats(0, 200), ...extra, ...createHeartbeats(320, 400)],
    [getAuditPath('master-1')]: createHeartbeats(0, 400, 'master-1'),
    ...files,
  });
const createEndedWatch = (time) =>
  createAuditEvent(1, createWorkload(`watcher-${time}`), 'watch', 'pods', { took: time - 1 });
const startupRequests = createSeries(
  6,
  0.1,
  (time, index) => createAuditEvent(time, { user: 'system:apiserver' }, 'list', `kind${index}s`),
  320,
);

describe('apiserver-disruption', () => {
  it('reports 5xx responses to three actors', async () => {
    const [finding] = await findAuditFindings(RULE, createClientRequests(ETCD_TIMEOUT));
    expect(finding).toMatchObject({
      severity: 'warning',
      confidence: 'proven',
      count: 3,
      facts: { nodes: ['master-0'], slowestLayer: null },
    });
    expect(finding.help).toContain('etcd');
  });

  it('identifies the slowest layer of slow requests', async () => {
    const latency = { total: '7s', etcd: '6.5s', authorization: '400ms' };
    const annotations = Object.fromEntries(
      Object.entries(latency).map(([layer, time]) => [`apiserver.latency.k8s.io/${layer}`, time]),
    );
    expect(await findAuditFindings(RULE, createClientRequests({ took: 7, annotations }))).toMatchObject([
      { facts: { slowestLayer: 'etcd' } },
    ]);
  });

  it("uses the clients' own logs when there is no audit log", async () => {
    const logs = Object.fromEntries(
      clients.map((client, index) => [
        getLogPath(client),
        [formatKlogLine(index, 'E', `sync failed: ${ETCD_TIMEOUT.message}`)],
      ]),
    );
    expect(await getRuleFindings(RULE, logs)).toMatchObject([{ confidence: 'likely', count: 3 }]);
  });

  it.each([
    [
      'two actors',
      createClientRequests(ETCD_TIMEOUT, 'get', 'pods shop/web', 1, [...clients.slice(1), ...clients.slice(1)]),
    ],
    ['three actors minutes apart', createClientRequests(ETCD_TIMEOUT, 'get', 'pods shop/web', 40)],
    ['watches', createClientRequests({ took: 300 }, 'watch')],
    [
      'exec and log streams',
      ['exec', 'log'].flatMap((subresource) => createClientRequests({ took: 300, subresource })),
    ],
    ['slow deletes of whole collections', createClientRequests({ took: 20 }, 'deletecollection', 'pods shop/')],
    [
      "one webhook's 500s",
      createClientRequests(
        { code: 500, took: 10, message: 'Internal error occurred: failed calling webhook "w": timed out' },
        'update',
      ),
    ],
    ["one webhook's 500s on an old server", createClientRequests({ code: 500 }, 'update')],
    [
      'a webhook that times out and fails open',
      createClientRequests(
        { took: 10, annotations: { 'failed-open.mutation.webhook.admission.k8s.io/round_0_index_0': 'w' } },
        'update',
      ),
    ],
    [
      "one webhook's 500s on an old server, beside a slow list",
      [
        ...createClientRequests({ code: 500 }, 'update'),
        createAuditEvent(105, createWorkload('backup'), 'list', 'secrets', { took: 6 }),
      ],
    ],
    [
      'clients that hung up',
      createClientRequests({
        code: 504,
        message: 'Timeout: request did not complete within requested timeout - context canceled',
      }),
    ],
    ['an aggregated API that is down', createClientRequests({ code: 503 }, 'list', 'pods.metrics.k8s.io')],
    [
      "an aggregated API's discovery",
      createClientRequests({ code: 503 }).map((event) => setRequestPath('/apis/metrics.k8s.io/v1beta1', event)),
    ],
    ['failing health checks', createClientRequests({ code: 500 }).map((event) => setRequestPath('/readyz', event))],
    [
      "a client's own mistake",
      createClientRequests(
        {
          code: 500,
          message:
            'failed to create typed patch object (shop/etcd; apps/v1, Kind=Deployment): .spec.timeout: field not declared in schema',
        },
        'patch',
      ),
    ],
    [
      'a proxied stream that was cut',
      createClientRequests(
        { code: 500, stage: 'Panic', message: "APIServer panic'd: net/http: abort Handler" },
        'list',
        'racks.example.com',
      ),
    ],
    [
      'a cache that is behind',
      createClientRequests({ code: 504, message: 'Timeout: Too large resource version: 9, current: 8' }),
    ],
  ])('reports nothing for %s', async (_, events) => {
    expect(await findAuditFindings(RULE, events)).toEqual([]);
  });

  it("reports a gap in one apiserver's log", async () => {
    const [finding] = await findFindingsWithGap();
    expect(finding).toMatchObject({ severity: 'warning', confidence: 'likely', facts: { nodes: ['master-0'] } });
    expect(finding.summary).toBe('the apiserver on master-0 logged nothing for 120 s while others served requests.');
  });

  it('reports a gap in a log with slow but steady traffic', async () => {
    const heartbeats = [0, 260].flatMap((from) => createSeries(6, 20, (time) => createHeartbeats(time, time), from));
    expect(await findFindingsWithGap([], { [getAuditPath('master-0')]: heartbeats })).toMatchObject([
      { facts: { nodes: ['master-0'] } },
    ]);
  });

  it("does not attribute an old server's 500s on leases to a webhook", async () => {
    expect(
      await findAuditFindings(
        RULE,
        createClientRequests({ code: 500 }, 'update', 'leases.coordination.k8s.io shop/lock'),
      ),
    ).toHaveLength(1);
  });

  it('detects a crash from watches that were never closed', async () => {
    const [finding] = await findFindingsWithGap([...[40, 90, 130, 170].map(createEndedWatch), ...startupRequests]);
    expect(finding.summary).toContain('no sign of a graceful shutdown');
  });

  it('detects a crash of the only apiserver from its restart', async () => {
    const events = [
      ...createHeartbeats(0, 200),
      ...[40, 90, 130, 170].map(createEndedWatch),
      ...startupRequests,
      ...createHeartbeats(320, 400),
    ];
    expect(await findAuditFindings(RULE, events)).toMatchObject([
      { summary: expect.stringContaining('120 s, then restarted') },
    ]);
  });

  const shutdownEvent = createEventList({
    about: 'Pod shop/kube-apiserver-master-0',
    type: 'Normal',
    reason: 'ShutdownInitiated',
    message: 'Received signal',
    from: 130,
  });
  it.each([
    ['closed its watches', [199, 199.1, 199.2].map(createEndedWatch), {}],
    [
      'failed its readiness check',
      [setRequestPath('/readyz', createAuditEvent(190, clients[0], 'get', 'pods', { code: 500 }))],
      {},
    ],
    [
      'marked late requests',
      [
        createAuditEvent(190, clients[0], 'get', 'pods shop/web', {
          annotations: { 'openshift.io/during-graceful': 'loopback=false' },
        }),
      ],
      {},
    ],
    [
      'lived on until its watches ended',
      [...[90, 205, 206, 207, 208, 209, 210, 211, 230, 245, 250].map(createEndedWatch), ...startupRequests],
      {},
    ],
    [
      'logged its shutdown',
      [],
      {
        [getLogPath(SERVER, 'previous')]: [
          formatKlogLine(199, 'I', 'Shutting down kubernetes service endpoint reconciler'),
        ],
      },
    ],
    ['recorded its shutdown', [], { [EVENTS_PATH]: shutdownEvent }],
    ['restarted, in a log without watches', startupRequests, {}],
  ])('reports nothing for a log gap of an apiserver that %s', async (_, extra, files) => {
    expect(await findFindingsWithGap(extra, files)).toEqual([]);
  });

  it.each([
    [
      'a missing rotated file',
      {
        [getAuditPath('master-0')]: createHeartbeats(320, 400),
        'audit_logs/kube-apiserver/master-0-audit-2025-03-04T09-33-20.000.log': createHeartbeats(0, 200),
      },
    ],
    ['a log that starts late and ends early', { [getAuditPath('master-0')]: createHeartbeats(120, 240) }],
    [
      'a gap in every log',
      {
        [getAuditPath('master-1')]: [
          ...createHeartbeats(0, 200, 'master-1'),
          ...createHeartbeats(320, 400, 'master-1'),
        ],
      },
    ],
    [
      'a filtered log of short bursts',
      {
        [getAuditPath('master-0')]: createSeries(3, 150, (from) =>
          createSeries(6, 0.1, (time) => createHeartbeats(time, time), from),
        ),
      },
    ],
    ['a sparse log', { [getAuditPath('master-0')]: [0, 100, 200].flatMap((time) => createHeartbeats(time, time)) }],
  ])('reports nothing for %s', async (_, files) => {
    expect(await findFindingsWithGap([], files)).toEqual([]);
  });

  it('reports two outages a minute apart separately', async () => {
    const events = [100, 161].flatMap((time) =>
      clients.map((client) => createAuditEvent(time, client, 'get', 'pods shop/web', ETCD_TIMEOUT)),
    );
    expect(await findAuditFindings(RULE, events)).toMatchObject([{ count: 3 }, { count: 3 }]);
  });
});

describe("from the apiserver's own log", () => {
  const createTimeoutLines = (time) => [
    formatKlogLine(time, 'E', 'apiserver was unable to write a JSON response: http: Handler timeout'),
    formatKlogLine(time, 'E', 'post-timeout activity - time-elapsed: 3ms, GET "/api/v1/nodes" result: <nil>'),
  ];
  const createEtcdError = (time) => ({
    level: 'warn',
    ts: toIsoTime(time),
    msg: 'retrying unary invoker failed',
    error: 'rpc error: code = DeadlineExceeded desc = context deadline exceeded',
  });

  it('counts each timeout once, and identifies etcd when calls to it fail', async () => {
    const lines = createSeries(10, 2, (time) => [createEtcdError(time), ...createTimeoutLines(time)]);
    expect(await getRuleFindings(RULE, { [getLogPath(SERVER)]: lines })).toMatchObject([
      { count: 10, headline: 'the API timed out for 18 s because of etcd', facts: { nodes: ['master-0'] } },
    ]);
  });

  it.each([
    ['a few timeouts', SERVER, 9],
    ["another server's timeouts", createWorkload('metrics-server'), 20],
  ])('reports nothing for %s', async (_, writer, count) => {
    expect(await getRuleFindings(RULE, { [getLogPath(writer)]: createSeries(count, 2, createTimeoutLines) })).toEqual(
      [],
    );
  });

  it('distinguishes a kill from a graceful shutdown', async () => {
    const containerStatuses = [
      { name: SERVER.container, restartCount: 1, lastState: { terminated: { exitCode: 137 } } },
    ];
    const analyzeWithLastLine = (message) =>
      getRuleFindings(RULE, {
        ...createObjectFile(
          'v1',
          'Pod',
          { namespace: SERVER.namespace, name: SERVER.pod },
          { status: { containerStatuses } },
        ),
        [getLogPath(SERVER, 'previous')]: [formatKlogLine(100, 'I', message)],
        [getLogPath(SERVER)]: [formatKlogLine(170, 'I', 'Serving securely')],
      });
    expect(await analyzeWithLastLine('quota admission added evaluator')).toMatchObject([
      { headline: 'the apiserver on master-0 exited with code 137 and was silent for 70 s' },
    ]);
    expect(await analyzeWithLastLine('Shutting down kubernetes service endpoint reconciler')).toEqual([]);
  });

  const analyzeJournal = (...lines) =>
    getRuleFindings(RULE, {
      'journal.log': lines.map(([time, text]) => `${toIsoTime(time)} master-0 systemd[1]: ${text}`),
    });
  const createStartedEntry = (time) => [time, 'Started Kubernetes API Server.'];

  it('reports a systemd restart as info, and an exit as a warning', async () => {
    expect(
      await analyzeJournal(createStartedEntry(0), [100, 'Stopping Kubernetes API Server...'], createStartedEntry(112)),
    ).toMatchObject([
      { severity: 'info', summary: 'systemd stopped the apiserver on master-0; it restarted after 12 s.' },
    ]);
    const createExitEntry = (time) => [
      time,
      'kube-apiserver.service: Main process exited, code=exited, status=1/FAILURE',
    ];
    expect(await analyzeJournal(createExitEntry(100), createStartedEntry(105), createExitEntry(106))).toMatchObject([
      { severity: 'warning', facts: { ongoing: true } },
    ]);
  });
});

it.each([
  ['The connection to the server 192.0.2.1:6443 was refused - did you specify the right host or port?', 1],
  ['Failed to list *v1.Pod: Get "https://192.0.2.1:443/api/v1/pods?limit=500": dial tcp 192.0.2.1:443: i/o timeout', 1],
  ['Error: UPGRADE FAILED: etcdserver: leader changed', 1],
  ['The connection to the server localhost:8080 was refused - did you specify the right host or port?', 0],
  ['Get "https://prices.example.com/v1/prices": dial tcp 192.0.2.9:443: connect: connection refused', 0],
])('pasted `%s` produces %i note', async (line, noteCount) => {
  expect(await analyzePastedLines(formatKlogLine(0, 'I', 'started'), formatKlogLine(1, 'E', line))).toMatchObject(
    Array.from({ length: noteCount }, () => ({ rule: RULE, severity: 'info' })),
  );
});

describe('as the cause of a lost lease', () => {
  const createLossLog = (time, name, error = 'context deadline exceeded') => ({
    [getLogPath(createWorkload(name), 'previous')]: [
      formatKlogLine(time - 5, 'E', `error retrieving resource lock shop/${name}: ${error}`),
      formatKlogLine(time, 'I', `failed to renew lease shop/${name}: context deadline exceeded`),
    ],
  });
  const getCauseTimesByLock = async (files) => {
    const { findings } = await analyzeGather(files);
    const lostLeases = findings.filter(({ rule }) => rule === 'leader-lost');
    const getCauseTime = ({ causedBy }) => findings.find(({ id }) => id === causedBy)?.firstSeen ?? null;
    return Object.fromEntries(
      lostLeases.flatMap((finding) => finding.objects.map(({ name }) => [name, getCauseTime(finding)])),
    );
  };

  it('links each loss of a burst to the outage that overlaps it, if any', async () => {
    const events = [100, 200].flatMap((time) =>
      clients.map((client) => createAuditEvent(time, client, 'get', 'pods shop/web', { ...ETCD_TIMEOUT, took: 7 })),
    );
    const throttledError = 'client rate limiter Wait returned an error: context deadline exceeded';
    expect(
      await getCauseTimesByLock({
        [getAuditPath()]: events,
        ...createLossLog(110, 'cart'),
        ...createLossLog(111, 'mail', throttledError),
        ...createLossLog(160, 'tax'),
        ...createLossLog(210, 'search'),
      }),
    ).toEqual({ cart: toIsoTime(100), mail: null, tax: null, search: toIsoTime(200) });
  });

  it('links a holder on loopback only to the apiserver on its own node', async () => {
    const refusedError = 'Get "https://localhost:6443/api": dial tcp [::1]:6443: connect: connection refused';
    expect(
      await getCauseTimesByLock({
        [getAuditPath('master-0')]: [...createHeartbeats(0, 200), ...createHeartbeats(320, 400)],
        [getAuditPath('master-1')]: createHeartbeats(0, 400, 'master-1'),
        ...createLossLog(215, 'near', refusedError),
        ...createLossLog(216, 'far', refusedError),
        ...createPodFile(createWorkload('near'), {}, 'master-0'),
        ...createPodFile(createWorkload('far'), {}, 'master-1'),
      }),
    ).toEqual({ near: toIsoTime(200.01), far: null });
  });
});

it.each([
  ['objects that are too big for etcd', { code: 500, message: 'etcdserver: request is too large' }],
  ['requests that wait in a queue and are turned away', { code: 429, took: 15 }],
])('%s are not an outage', async (_, options) => {
  expect(await findAuditFindings(RULE, createClientRequests(options, 'update'))).toEqual([]);
});

it("reports the Pod's exit code for a log gap", async () => {
  const containerStatuses = [{ name: SERVER.container, restartCount: 1, lastState: { terminated: { exitCode: 137 } } }];
  const findings = await findFindingsWithGap([], {
    ...createObjectFile(
      'v1',
      'Pod',
      { namespace: SERVER.namespace, name: SERVER.pod },
      { status: { containerStatuses } },
    ),
    [getLogPath(SERVER, 'previous')]: [formatKlogLine(199, 'I', 'quota admission added evaluator')],
    [getLogPath(SERVER)]: [formatKlogLine(318, 'I', 'Serving securely')],
  });
  expect(findings).toMatchObject([{ summary: expect.stringContaining('exited with code 137') }]);
});

describe.each([
  ['throttling', (time, index) => createAuditEvent(time, clients[index % 2], 'get', 'pods shop/web', { code: 429 })],
  ['read-storm', (time) => createAuditEvent(time, clients[0], 'list', 'secrets')],
])('%s that begins during an outage', (rule, createRequest) => {
  it.each([
    [60, true],
    [400, false],
  ])('and lasts %i s is attributed to the outage: %s', async (seconds, isCaused) => {
    const events = [
      ...createClientRequests(ETCD_TIMEOUT),
      ...createSeries(2 * seconds, 0.5, createRequest, 110),
      ...createHeartbeats(0, 700),
    ];
    const [finding] = await getRuleFindings(rule, { [getAuditPath()]: events });
    expect(Boolean(finding.causedBy)).toBe(isCaused);
  });
});
