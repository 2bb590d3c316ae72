import { describe, expect, test } from 'vitest';
import { getFixturePath, runInquest } from '../support/cli.ts';
import {
  createAuditEvent,
  createSeries,
  createWorkload,
  getAuditPath,
  getLogPath,
  toIsoTime,
} from '../support/gather.ts';
import {
  analyzeObjects,
  createCrashLoopStatus,
  createEvent,
  createObject,
  createPod,
  createRunningStatus,
  createUnreachableNode,
  createWaitingStatus,
  NOW,
} from '../support/objects.ts';

const CART_IP = '10.96.4.17';
const REFUSED = `dial tcp ${CART_IP}:7070: connect: connection refused`;
const formatLookupError = (host) => `dial tcp: lookup ${host} on 10.96.0.10:53: no such host`;

function createService(path, { port = {}, ...spec } = {}) {
  const name = path.split('/')[1];
  const ports = [{ port: 7070, targetPort: 7070, ...port }];
  const clusterIP = name === 'cart' ? CART_IP : '10.96.9.9';
  return createObject('v1', 'Service', path, { spec: { clusterIP, selector: { app: name }, ports, ...spec } });
}

/** Returns a Deployment and its pod. */
function createApp(path, { container = {}, podSpec = {}, status = createRunningStatus(), labels, env = {} } = {}) {
  const podLabels = labels ?? { app: path.split('/')[1] };
  const variables = Object.entries(env).map(([name, value]) => ({ name, value }));
  const main = { name: 'main', image: 'app:1', ports: [{ containerPort: 7070 }], env: variables, ...container };
  const spec = { containers: [main], ...podSpec };
  const template = { metadata: { labels: podLabels }, spec };
  return [
    createObject('apps/v1', 'Deployment', path, {
      spec: { replicas: 1, selector: { matchLabels: podLabels }, template },
      status: { replicas: 1, readyReplicas: status.containerStatuses[0].ready ? 1 : 0 },
    }),
    createPod(path, status, { labels: podLabels, spec: { nodeName: 'worker-1', ...spec } }),
  ];
}

const createLog = (name, message, laterLines: string[] = []) => ({
  [getLogPath({ ...createWorkload(name), container: 'main' })]: [
    ...createSeries(5, 2, (time) => `${toIsoTime(time)} ${message}`, NOW - 20),
    ...laterLines.map((line) => `${toIsoTime(NOW - 5)} ${line}`),
  ],
});

const PROBED = { container: { readinessProbe: { tcpSocket: { port: 7070 } } } };
const cart = [createService('shop/cart'), ...createApp('shop/cart')];
const web = createApp('shop/web');

/** Returns `rule code object field` for each finding, prefixed with `>` for a symptom. */
async function summarize(items, files = {}) {
  return (await analyzeObjects(items, files)).map(({ rule, diagnosis, causedBy, objects }) => {
    const { code, object = objects[0], field } = diagnosis ?? {};
    return [causedBy && '>', code ?? rule, `${object.resource}/${object.name}`, field].filter(Boolean).join(' ');
  });
}

describe("a Service's selector", () => {
  test.each([
    ['a mistyped value', { app: 'carts' }],
    ['another key', { application: 'cart' }],
    ['an extra label', { app: 'cart', version: 'v2' }],
  ])('with %s', async (_, selector) => {
    expect(await summarize([createService('shop/cart', { selector }), ...createApp('shop/cart')])).toEqual([
      'service-selector-mismatch services/cart selector',
    ]);
  });

  test('that matches the pods of another workload', async () => {
    const other = createApp('shop/web', { container: { ports: [{ containerPort: 80 }] } });
    const items = [createService('shop/cart', { selector: { app: 'web' } }), ...createApp('shop/cart'), ...other];
    expect(await summarize(items, createLog('web', REFUSED))).toEqual([
      'service-selector-mismatch services/cart selector',
      '> service-unreachable deployments/web',
    ]);
  });

  test.each([
    [
      'a headless Service',
      [createService('shop/cart', { selector: { app: 'carts' }, clusterIP: 'None' }), ...createApp('shop/cart')],
    ],
    ['pods that were not collected', [createService('shop/cart', { selector: { app: 'carts' } })]],
    [
      'a removed workload beside a similar one',
      [createService('shop/cart'), createService('shop/cart-db'), ...createApp('shop/cart-db')],
    ],
    ['a shard without pods', [createService('shop/shard2'), createService('shop/shard1'), ...createApp('shop/shard1')]],
  ])('is not reported for %s', async (_, items) => {
    expect(await summarize(items)).toEqual([]);
  });
});

describe("a Service's port", () => {
  test.each([
    ['service-port-mismatch services/cart targetPort', { targetPort: 'grpc' }, {}],
    ['service-port-mismatch services/cart targetPort', { targetPort: 7071 }, PROBED],
    ['service-protocol-mismatch services/cart protocol', { protocol: 'UDP' }, PROBED],
  ])('gives %s for %j', async (expected, port, options) => {
    expect(await summarize([createService('shop/cart', { port }), ...createApp('shop/cart', options)])).toEqual([
      expected,
    ]);
  });

  test.each([{ targetPort: 7071 }, { protocol: 'UDP' }])('%j needs a probe or a failing client', async (port) => {
    const items = [createService('shop/cart', { port }), ...createApp('shop/cart'), ...web];
    expect(await summarize(items)).toEqual([]);
    expect(await summarize(items, createLog('web', REFUSED))).toEqual([
      expect.stringMatching(/^service-(?:port|protocol)-mismatch services\/cart/),
      '> service-unreachable deployments/web',
    ]);
  });

  test('is not reported if the log shows the undeclared port open', async () => {
    const items = [createService('shop/cart', { port: { targetPort: 7071 } }), ...createApp('shop/cart', PROBED)];
    expect(await summarize(items, createLog('cart', 'listening on :7071'))).toEqual([]);
  });
});

describe("a Service's port that differs from its targetPort", () => {
  const items = [createService('shop/cart', { port: { port: 7071 } }), ...createApp('shop/cart')];
  const env = { CART_ADDR: 'cart:7070' };
  const expected = 'service-port-mismatch services/cart port';

  test('is the cause if two callers are configured with the targetPort', async () => {
    const callers = ['web', 'orders'].flatMap((name) => createApp(`shop/${name}`, { env }));
    expect(await summarize([...items, ...callers])).toEqual([expected]);
    expect(
      await summarize([...items, ...callers, ...createApp('shop/admin', { env: { CART_ADDR: 'cart:7071' } })]),
    ).not.toContain(expected);
  });

  test('is the cause if two callers log failures for the targetPort', async () => {
    const logs = { ...createLog('web', REFUSED), ...createLog('orders', REFUSED) };
    expect(await summarize([...items, ...web, ...createApp('shop/orders')], logs)).toEqual([
      expected,
      expect.stringMatching(/^> service-unreachable/),
    ]);
  });

  test('is the cause of the failures of database clients', async () => {
    const database = [
      createService('shop/db', { port: { port: 3307, targetPort: 3306 } }),
      ...createApp('shop/db', { container: { ports: [{ containerPort: 3306 }] } }),
    ];
    const message = 'mysql: dial tcp 10.96.9.9:3306: connect: connection refused';
    const logs = { ...createLog('web', message), ...createLog('orders', message) };
    expect(await summarize([...database, ...web, ...createApp('shop/orders')], logs)).toEqual([
      'service-port-mismatch services/db port',
      '> database-failure deployments/orders',
      '> database-failure deployments/web',
    ]);
  });

  test('is not the cause if the second caller relays the error of the first', async () => {
    const callers = [
      createService('shop/orders'),
      ...createApp('shop/orders', { env }),
      ...createApp('shop/web', { env: { ORDERS_ADDR: 'orders:7070' } }),
    ];
    expect(await summarize([...items, ...callers], createLog('web', REFUSED))).toEqual([
      'env-address-mismatch deployments/orders CART_ADDR',
      '> service-unreachable deployments/web',
    ]);
  });
});

describe('a database Service that selects no pod', () => {
  const createDatabase = (role) => [
    ...['primary', 'replica'].map((name) =>
      createService(`shop/db-${name}`, {
        selector: { app: 'db', role: name === 'primary' ? 'master' : name },
        port: { port: 3306, targetPort: 3306 },
      }),
    ),
    ...[role, 'replica'].map((podRole, index) =>
      createPod(`shop/db${index}`, createRunningStatus(), { labels: { app: 'db', role: podRole } }),
    ),
    ...web,
    ...createApp('shop/orders'),
  ];
  const message = 'com.mysql.cj.jdbc.exceptions.CommunicationsException: Connection refused';
  const logs = { ...createLog('web', message), ...createLog('orders', message) };

  test.each([
    ['primary', 'service-selector-mismatch services/db-primary selector'],
    ['replica', 'service-unreachable services/db-primary'],
  ])('is the root of its failing clients if the first pod has role=%s', async (role, expected) => {
    const [root, ...symptoms] = await summarize(createDatabase(role), logs);
    expect(root).toBe(expected);
    expect(new Set(symptoms.map((symptom) => symptom.split(' deployments/')[0]))).toEqual(
      new Set(['> database-failure']),
    );
  });

  test('is not reported without a failing client', async () => {
    expect(await summarize(createDatabase('replica'))).toEqual([]);
  });
});

describe('a host that only the log shows', () => {
  test.each([
    ['carts', 'env-address-mismatch deployments/web'],
    ['inventory', 'dns-resolution-failure deployments/web'],
  ])('%s gives %s', async (host, expected) => {
    expect(await summarize([...cart, ...web], createLog('web', formatLookupError(host)))).toEqual([expected]);
  });

  test.each(['db.staging.svc.cluster.local', 'db.internal.example.com'])('%s needs a failing pod', async (host) => {
    const log = createLog('web', formatLookupError(host));
    expect(await summarize([...cart, ...web], log)).toEqual([]);
    const crashing = createApp('shop/web', { status: createCrashLoopStatus() });
    expect(await analyzeObjects([...cart, ...crashing], log)).toMatchObject([
      {
        diagnosis: { code: 'dns-resolution-failure', object: { name: 'web' } },
        summary: expect.stringContaining(host),
      },
      { rule: 'container-crash', cause: 'service-unreachable' },
    ]);
  });

  test('is not diagnosed on a client that logs an error response', async () => {
    const log = createLog('web', `HttpServerErrorException: 500 : ${formatLookupError('carts')}`);
    expect(await summarize([...cart, ...web], log)).toEqual(['service-unreachable deployments/web']);
  });
});

describe('a workload that an Event shows was scaled to zero', () => {
  const [deployment] = createApp('shop/cart');
  const stopped = { ...deployment, spec: { ...deployment.spec, replicas: 0 }, status: { replicas: 0 } };
  const createItems = (minutesAgo, change = 'from 1 to 0') => [
    createService('shop/cart'),
    stopped,
    createEvent(stopped, 'ScalingReplicaSet', `Scaled down replica set cart-7c9d5b6f8 ${change}`, {
      first: minutesAgo,
      last: minutesAgo,
      count: 1,
      type: 'Normal',
    }),
  ];

  test.each(['from 1 to 0', 'to 0 from 1'])('(%s) is a warning beside healthy workloads', async (change) => {
    expect(await analyzeObjects([...createItems(3, change), ...web])).toMatchObject([
      { severity: 'warning', diagnosis: { code: 'scaled-to-zero', object: { name: 'cart' } } },
    ]);
  });

  test('is a note without a diagnosis beside a failing workload', async () => {
    const items = [...createItems(3), ...createApp('shop/web', { status: createCrashLoopStatus() })];
    const finding = (await analyzeObjects(items)).find(({ rule }) => rule === 'resource-unhealthy');
    expect([finding.severity, finding.diagnosis ?? null]).toEqual(['info', null]);
  });

  test('is not reported if the Event is old or an autoscaler targets it', async () => {
    const autoscaler = createObject('autoscaling/v2', 'HorizontalPodAutoscaler', 'shop/cart', {
      spec: { scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'cart' } },
    });
    expect(await summarize([...createItems(50), ...web])).toEqual([]);
    expect(await summarize([...createItems(3), ...web, autoscaler])).toEqual([]);
  });
});

describe('an address in the environment', () => {
  test.each([
    [{ CART_ADDR: 'carts:7070' }, 'CART_ADDR'],
    [{ CART_ADDR: 'basket:7070' }, 'CART_ADDR'],
    [{ BACKEND_URL: 'http://cart.shop.svc.cluster.local:7071/v1' }, 'BACKEND_URL'],
    [{ CART_HOST: 'cart', CART_PORT: '7071' }, 'CART_PORT'],
  ])('%j almost matches a Service', async (env, field) => {
    expect(await summarize([...cart, ...createApp('shop/web', { env })])).toEqual([
      `env-address-mismatch deployments/web ${field}`,
    ]);
  });

  test('with the wrong namespace needs a failure', async () => {
    const items = [...cart, ...createApp('shop/web', { env: { CART_ADDR: 'cart.staging:7070' } })];
    expect(await summarize(items)).toEqual([]);
    expect(await summarize(items, createLog('web', formatLookupError('cart.staging')))).toEqual([
      'env-address-mismatch deployments/web CART_ADDR',
    ]);
  });

  test.each([
    { CART_ADDR: 'cart:7070' },
    { CART_ADDR: 'cart.example.com:443' },
    { SEARCH_ADDR: 'search:80' },
    { SHARD_ADDR: 'cart2:7070' },
    { OTEL_SERVICE_NAME: 'carts' },
  ])('%j is not reported', async (env) => {
    expect(await summarize([...cart, ...createApp('shop/web', { env })])).toEqual([]);
  });

  test('explains the crash loop of its workload, and the errors that a caller relays', async () => {
    const orders = createApp('shop/orders', { env: { CART_ADDR: 'carts:7070' }, status: createCrashLoopStatus() });
    const logs = {
      ...createLog('orders', formatLookupError('carts')),
      ...createLog('web', formatLookupError('carts')),
    };
    expect(await summarize([...cart, ...orders, ...web], logs)).toEqual([
      'env-address-mismatch deployments/orders CART_ADDR',
      expect.stringMatching(/^> container-crash pods\/orders/),
      '> service-unreachable deployments/web',
    ]);
  });
});

describe('name resolution', () => {
  const env = { CART_ADDR: 'cart:7070' };
  const createCustomResolver = (ip) => ({ dnsPolicy: 'None', dnsConfig: { nameservers: [ip] } });

  test.each([
    [{ dnsPolicy: 'Default' }, ['dns-resolution-failure deployments/web dnsPolicy']],
    [createCustomResolver('192.0.2.53'), ['dns-resolution-failure deployments/web dnsPolicy']],
    [createCustomResolver('169.254.20.10'), []],
    [{ dnsPolicy: 'ClusterFirstWithHostNet', hostNetwork: true }, []],
  ])('with %j and no log', async (podSpec, expected) => {
    expect(await summarize([...cart, ...createApp('shop/web', { env, podSpec })])).toEqual(expected);
  });

  test('fails for a Service that exists', async () => {
    expect(await summarize([...cart, ...web], createLog('web', 'java.net.UnknownHostException: cart'))).toEqual([
      'dns-resolution-failure deployments/web',
    ]);
  });

  test('that has recovered in a busy log is not reported', async () => {
    const log = createLog('web', formatLookupError('cart'), Array(100).fill('request served'));
    expect(await summarize([...cart, ...web], log)).toEqual([]);
  });

  test('is a symptom of the crashing DNS server', async () => {
    const dns = [
      createService('kube-system/kube-dns', { selector: { app: 'coredns' } }),
      ...createApp('kube-system/coredns', { status: createCrashLoopStatus() }),
    ];
    expect(await summarize([...cart, ...web, ...dns], createLog('web', formatLookupError('cart')))).toEqual([
      expect.stringMatching(/^container-crash pods\/coredns/),
      '> service-unreachable deployments/web',
    ]);
  });
});

describe('a backend', () => {
  const createIngress = (name, number) =>
    createObject('networking.k8s.io/v1', 'Ingress', 'shop/store', {
      spec: { defaultBackend: { service: { name, port: { number } } } },
    });

  test.each([
    ['cart', 7070, []],
    ['cart', 80, ['gateway-route-mismatch ingresses/store spec.defaultBackend.service.port']],
    ['carts', 7070, ['gateway-route-mismatch ingresses/store spec.defaultBackend.service.name']],
    ['search', 7070, ['service-unreachable ingresses/store']],
  ])('%s:%i of an Ingress', async (name, port, expected) => {
    expect(await summarize([...cart, createIngress(name, port)])).toEqual(expected);
  });

  test.each([
    ['warning', createCrashLoopStatus()],
    ['info', createWaitingStatus('ContainerCreating', 0.2)],
  ])('without endpoints has the severity %s, depending on its pod', async (severity, status) => {
    const items = [createService('shop/cart'), ...createApp('shop/cart', { status }), createIngress('cart', 7070)];
    expect(await analyzeObjects(items)).toContainEqual(
      expect.objectContaining({ rule: 'service-unreachable', severity }),
    );
  });

  test.each([
    [
      `connect() failed (111: Connection refused) while connecting to upstream, upstream: "http://${CART_IP}:7071/"`,
      true,
    ],
    ['carts could not be resolved (3: Host not found), client: 10.0.0.1', true],
    ['api.example.com could not be resolved (3: Host not found), client: 10.0.0.1', false],
  ])('in the log of a proxy: %s', async (message, isReported) => {
    expect(await summarize([...cart, ...web], createLog('web', message))).toEqual(
      isReported ? ['gateway-route-mismatch deployments/web upstream'] : [],
    );
  });

  test('leads from a failing webhook to its missing Service to the race that removed it', async () => {
    const [installer, client] = [createWorkload('installer'), createWorkload('client')];
    const message =
      'Internal error occurred: failed calling webhook "check.example.com": Post "https://check.shop.svc:443/": service "check" not found';
    const configuration = createObject('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', 'policy', {
      webhooks: [{ name: 'check.example.com', clientConfig: { service: { namespace: 'shop', name: 'check' } } }],
    });
    const findings = await analyzeObjects([...cart, configuration], {
      [getAuditPath()]: [
        createAuditEvent(NOW - 600, installer, 'delete', 'services shop/check'),
        createAuditEvent(NOW - 599.988, installer, 'create', 'services shop/check', { code: 409 }),
        ...createSeries(
          10,
          60,
          (time) => createAuditEvent(time, client, 'update', 'configmaps shop/a', { code: 500, message }),
          NOW - 550,
        ),
      ],
    });
    expect(findings.map(({ rule, cause }) => [rule, cause])).toEqual([
      ['delete-recreate-race', null],
      ['service-unreachable', 'delete-recreate-race'],
      ['webhook-failure', 'service-unreachable'],
    ]);
  });
});

describe('failing clients', () => {
  test('are beneath the crashing pod, and so are their own clients', async () => {
    const items = [
      ...['cart', 'orders'].flatMap((name) => [
        createService(`shop/${name}`),
        ...createApp(`shop/${name}`, { status: createCrashLoopStatus() }),
      ]),
      ...web,
    ];
    const logs = {
      ...createLog('orders', REFUSED),
      ...createLog('web', 'dial tcp 10.96.9.9:7070: connect: connection refused'),
    };
    expect(await summarize(items, logs)).toEqual([
      expect.stringMatching(/^container-crash pods\/cart/),
      '> service-unreachable deployments/orders',
      expect.stringMatching(/^> container-crash pods\/orders/),
      '> service-unreachable deployments/web',
    ]);
  });

  test('are beneath the failed node of the backend', async () => {
    const client = createApp('shop/web', { podSpec: { nodeName: 'worker-2' } });
    expect(await summarize([...cart, ...client, createUnreachableNode('worker-1')], createLog('web', REFUSED))).toEqual(
      ['node-unhealthy nodes/worker-1', '> service-unreachable deployments/web'],
    );
  });

  test('are named in the headline, and their error type is not quoted', async () => {
    const logs = { ...createLog('web', REFUSED), ...createLog('orders', REFUSED) };
    const [{ headline }] = await analyzeObjects([...cart, ...web, ...createApp('shop/orders')], logs);
    expect(headline).toMatch(
      /^deployment\/\w+ logs 5 failures to reach cart:7070 \(connection refused\); also affects deployment\/\w+$/,
    );
  });

  test('get no diagnosis if nothing is wrong with the Service', async () => {
    expect(await summarize([...cart, ...web], createLog('web', REFUSED))).toEqual([
      'service-unreachable deployments/web',
    ]);
  });
});

test("a diagnosed warning ranks above a workload's unexplained error, and below a failed node", async () => {
  const items = [
    createService('shop/cart', { selector: { app: 'carts' } }),
    ...createApp('shop/cart'),
    ...createApp('shop/batch', { status: createCrashLoopStatus() }),
  ];
  const getRules = async (objects) => (await analyzeObjects(objects)).map(({ rule }) => rule);
  expect(await getRules(items)).toEqual(['service-unreachable', 'container-crash']);
  expect((await getRules([...items, createUnreachableNode('worker-9')]))[0]).toBe('node-unhealthy');
});

test.each(['text', 'markdown', 'junit', 'html'])('the %s report shows the diagnosis', async (format) => {
  const { stdout } = await runInquest([getFixturePath('cases/service-selector'), '-o', format]);
  expect(stdout).toContain('service-selector-mismatch on service/cart in shop (selector)');
});
