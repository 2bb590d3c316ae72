import { stripVTControlCharacters } from 'node:util';
import { describe, expect, it } from 'vitest';
import { getFixturePath, runInquest } from '../support/cli.ts';
import { createEventFile, createObjectFile } from '../support/elections.ts';
import {
  createAuditEvent,
  createSeries,
  createWorkload,
  formatKlogLine,
  getAuditPath,
  getLogPath,
  toIsoTime,
  writeGather,
} from '../support/gather.ts';

const web = createWorkload('web');
const competitor = createWorkload('rival');
const admin = { user: 'admin@example.com' };
const createControllerActor = (name) => ({ user: `system:serviceaccount:kube-system:${name}` });
const collector = createControllerActor('generic-garbage-collector');
const CART = 'services shop/cart';
const SETTINGS = 'configmaps shop/settings';

const runTimeline = (commandLine, events, files = {}, options = {}) =>
  runInquest(
    ['timeline', ...commandLine.split(' '), '-j', '1', writeGather({ [getAuditPath()]: events, ...files })],
    options,
  );

async function getObjectTimeline(commandLine, events, files = {}) {
  const { stories: timelines } = JSON.parse((await runTimeline(`${commandLine} -o json`, events, files)).stdout);
  expect(timelines).toHaveLength(1);
  return timelines[0];
}

const summarizeEntries = ({ entries }) =>
  entries.map(({ kind, request, count }) => `${request?.verb ?? kind} ${count}`);

describe('a timeline', () => {
  const race = [
    createAuditEvent(0, { ...admin, as: 'deployer' }, 'create', CART, { query: 'fieldManager=kubectl' }),
    createAuditEvent(5, web, 'get', CART),
    createAuditEvent(10, web, 'delete', CART),
    createAuditEvent(10.012, web, 'create', CART, { code: 409 }),
    createAuditEvent(11, web, 'update', 'configmaps shop/cart'),
  ];
  const files = {
    [getLogPath(web)]: [
      formatKlogLine(9, 'I', 'Replacing Service shop/cart'),
      formatKlogLine(9.1, 'I', 'Replacing Service shop/cart-2'),
      formatKlogLine(9.2, 'I', 'Updated ConfigMap shop/cart'),
    ],
  };

  it('joins requests, log lines and findings, with gaps, durations, actors and states', async () => {
    const objectTimeline = await getObjectTimeline('svc/cart', race, files);
    expect(objectTimeline.entries).toMatchObject([
      {
        state: 'exists',
        durationMs: 10,
        actor: { user: admin.user, impersonatedUser: 'deployer', fieldManager: 'kubectl' },
      },
      { kind: 'log', text: 'Replacing Service shop/cart' },
      { state: 'terminating', actor: { pod: web.pod } },
      { time: toIsoTime(10.012), gapMs: 2, request: { code: 409, reason: 'AlreadyExists' } },
    ]);
    expect(objectTimeline.findings).toMatchObject([{ rule: 'delete-recreate-race', severity: 'error' }]);
  });

  it('includes reads only with --reads, and only records that match the filters', async () => {
    expect(summarizeEntries(await getObjectTimeline('svc/cart', race))).toEqual(['create 1', 'delete 1', 'create 1']);
    expect(summarizeEntries(await getObjectTimeline('svc/cart --reads --before 09:30:10', race))).toEqual([
      'create 1',
      'get 1',
    ]);
    expect(summarizeEntries(await getObjectTimeline(`svc/cart --user ${admin.user}`, race))).toEqual(['create 1']);
  });

  it('can be built from only an Event and a snapshot', async () => {
    const metadata = {
      namespace: 'shop',
      name: 'cart',
      creationTimestamp: toIsoTime(0),
      deletionTimestamp: toIsoTime(20),
      finalizers: ['example.com/x'],
    };
    const involved = { apiVersion: 'v1', kind: 'Service', namespace: 'shop', name: 'cart' };
    const objectTimeline = await getObjectTimeline('svc/cart', [], {
      ...createObjectFile('v1', 'Service', metadata),
      ...createEventFile(12, 'Failed', involved, 'no'),
    });
    expect(summarizeEntries(objectTimeline)).toEqual(['snapshot 1', 'event 1', 'snapshot 1']);
    expect(objectTimeline).toMatchObject({ state: 'terminating', snapshot: { finalizers: ['example.com/x'] } });
  });

  it('includes lines that its findings cite, even if they do not name the object', async () => {
    const { stdout } = await runInquest(['timeline', 'cm/disk-operator-lock', getFixturePath('cases/lock-rival-logs')]);
    expect(stdout).toMatch(/Not the leader\. Waiting\.\n +\d+ times, every/);
  });

  it('shows what each write changed', async () => {
    const createWrite = (time, verb, level) =>
      createAuditEvent(time, web, verb, SETTINGS, { responseObject: { metadata: {}, data: { level } } });
    const { stdout } = await runTimeline('cm/settings', [
      createWrite(0, 'create', 'info'),
      createWrite(1, 'update', 'debug'),
      createWrite(2, 'update', 'debug'),
    ]);
    expect(stdout).toMatch(/data\.level: "info" → "debug"\n[^]*changed nothing/);
  });

  it.each([80, 160])('fits %i columns, and has the same text with colour', async (columns) => {
    const plain = await runTimeline('svc/cart --color never', race, files, { columns });
    const coloured = await runTimeline('svc/cart --color always', race, files, { columns });
    expect(plain.stdout.split('\n').filter((line) => line.length > columns)).toEqual([]);
    expect(stripVTControlCharacters(coloured.stdout)).toBe(plain.stdout);
  });
});

describe('a name', () => {
  const events = [
    'deployments.apps shop/web',
    'deployments.apps shop/web-2',
    'deployments.apps store/db',
    'deployments.apps shop/db',
  ].map((object, time) => createAuditEvent(time, web, 'patch', object));

  it.each([
    'deploy/web',
    'Deployment/web',
    'deployments.apps/web',
    'deployment.v1.apps/web -n shop',
    'deploy/shop/web',
  ])('can be written as %s', async (commandLine) =>
    expect((await getObjectTimeline(commandLine, events)).object.name).toBe('web'),
  );

  it('can contain a wildcard', async () => {
    const { stories: timelines } = JSON.parse((await runTimeline('deploy/w*b* -o json', events)).stdout);
    expect(timelines.map(({ object }) => object.name)).toEqual(['web', 'web-2']);
  });

  it.each([
    ['deploy/db', ['deployments.apps/db -n shop', 'deployments.apps/db -n store']],
    ['deploy/wob-2', ['deployments.apps/web-2 -n shop']],
    ['svc/web', ['deployments.apps/web -n shop']],
  ])('%s is rejected with the closest matches', async (commandLine, matches) => {
    const { code, stderr } = await runTimeline(commandLine, events);
    expect([code, ...stderr.trimEnd().split('\n  ').slice(1)]).toEqual([2, ...matches]);
  });
});

describe('repeats', () => {
  const createUpdates = (actor, count, from) =>
    createSeries(count, 2, (time) => createAuditEvent(time, actor, 'update', SETTINGS), from);

  it('are aggregated with their count and period, even if two actors alternate', async () => {
    const events = [...createUpdates(web, 50, 0), ...createUpdates(competitor, 50, 1)];
    expect((await getObjectTimeline('cm/settings', events)).entries).toMatchObject([
      { count: 50, periodSeconds: 2, last: toIsoTime(98), actor: { pod: web.pod } },
      { count: 50, periodSeconds: 2, last: toIsoTime(99), actor: { pod: competitor.pod } },
    ]);
    expect((await getObjectTimeline('cm/settings --all', events)).entries).toHaveLength(100);
  });

  it("are split by a gap and by another actor's write", async () => {
    const events = [
      ...createUpdates(web, 20, 0),
      createAuditEvent(9, admin, 'patch', SETTINGS),
      ...createUpdates(web, 4, 500),
    ];
    expect(summarizeEntries(await getObjectTimeline('cm/settings', events))).toEqual([
      'update 5',
      'patch 1',
      'update 15',
      'update 4',
    ]);
  });

  it('yield a bounded number of rows that count every write, however varied', async () => {
    const byReplicas = createSeries(3000, 1, (time) =>
      createAuditEvent(time, createWorkload('web', 'shop', `n${time}`), 'update', SETTINGS),
    );
    expect((await getObjectTimeline('cm/settings', byReplicas)).entries).toMatchObject([{ count: 3000, varies: true }]);
    const byUsers = createSeries(3000, 1, (time) =>
      createAuditEvent(time, { user: `user-${time}` }, 'update', SETTINGS),
    );
    const { entries, omitted } = await getObjectTimeline('cm/settings', byUsers);
    expect([entries.length, omitted.rows, entries.at(-1).time]).toEqual([120, 2880, toIsoTime(2999)]);
  });
});

describe('the deleting actor', () => {
  const created = createAuditEvent(0, web, 'create', SETTINGS);
  const createDeleteCollection = (time, actor, collection = 'configmaps shop/') =>
    createAuditEvent(time, actor, 'deletecollection', collection);
  const getDeletions = async (events, name = 'cm/settings') => (await getObjectTimeline(name, events)).deletions;

  it('is not inferred from a failed delete, a dry run, or a deletecollection that did not affect the object', async () => {
    const attempts = [
      createAuditEvent(1, competitor, 'delete', SETTINGS, { code: 403 }),
      createAuditEvent(2, competitor, 'delete', SETTINGS, { query: 'dryRun=All' }),
      createDeleteCollection(3, competitor),
      createAuditEvent(4, web, 'get', SETTINGS),
      createDeleteCollection(5, competitor, 'configmaps store/'),
      createDeleteCollection(6, competitor, 'secrets shop/'),
    ];
    expect(await getDeletions([createDeleteCollection(-1, competitor), created, ...attempts])).toEqual([]);
  });

  it('is the sender of a deletecollection', async () => {
    const events = [
      created,
      createDeleteCollection(5, admin),
      createDeleteCollection(6, competitor),
      createAuditEvent(7, web, 'get', SETTINGS, { code: 404 }),
    ];
    expect(await getDeletions(events)).toMatchObject([{ how: 'deletecollection', confidence: 'likely', actor: admin }]);
    expect((await runTimeline('cm/unnamed -n shop', events)).stderr).toContain(`${admin.user} sent a deletecollection`);
  });

  it('is the user who deleted its namespace, whether or not the deletecollection was logged', async () => {
    const events = [created, createAuditEvent(5, admin, 'delete', 'namespaces shop')];
    expect(await getDeletions(events)).toMatchObject([{ how: 'namespace', actor: admin }]);
    expect(
      await getDeletions([...events, createDeleteCollection(10, createControllerActor('namespace-controller'))]),
    ).toMatchObject([
      { how: 'deletecollection', confidence: 'proven', causes: [{ actor: admin, object: { name: 'shop' } }] },
    ]);
  });

  it('is the user who deleted the owner named in a request body', async () => {
    const requestObject = { metadata: { ownerReferences: [{ kind: 'Widget', name: 'main' }] } };
    const events = [
      createAuditEvent(0, web, 'create', SETTINGS, { requestObject }),
      createAuditEvent(5, admin, 'delete', 'widgets.example.com shop/main'),
      createAuditEvent(5.5, competitor, 'delete', 'secrets shop/other'),
      createAuditEvent(6, collector, 'delete', SETTINGS),
    ];
    expect(await getDeletions(events)).toMatchObject([
      { how: 'garbage-collection', causes: [{ actor: admin, confidence: 'proven' }] },
    ]);
  });

  it('is traced through the owners by their names when there are no bodies', async () => {
    const events = [
      createAuditEvent(0, createControllerActor('replicaset-controller'), 'create', 'pods shop/'),
      createAuditEvent(0.1, { user: 'system:kube-scheduler' }, 'create', `pods shop/${web.pod}`, {
        subresource: 'binding',
      }),
      createAuditEvent(5, admin, 'delete', 'deployments.apps shop/web'),
      createAuditEvent(5.05, competitor, 'delete', 'secrets shop/other'),
      createAuditEvent(5.1, collector, 'delete', 'replicasets.apps shop/web-7c9d5b6f8'),
      createAuditEvent(5.2, collector, 'delete', `pods shop/${web.pod}`),
      createAuditEvent(6, { user: 'system:node:worker-0' }, 'delete', `pods shop/${web.pod}`),
    ];
    const objectTimeline = await getObjectTimeline(`po/${web.pod}`, events);
    expect(objectTimeline.entries[0].actor.name).toBe('replicaset-controller');
    expect(objectTimeline.deletions).toMatchObject([
      { causes: [{ actor: collector }, { actor: admin, confidence: 'likely' }] },
    ]);
    const { stdout } = await runTimeline(`po/${web.pod}`, events);
    expect(stdout.replace(/\s+/g, ' ')).toContain(
      `probably because ${admin.user} deleted its owner deployment/web in shop`,
    );
  });

  it("is not inferred when the owner's deletion is missing", async () => {
    const events = [
      created,
      createAuditEvent(5, admin, 'delete', 'secrets shop/other'),
      createAuditEvent(60, collector, 'delete', SETTINGS),
    ];
    expect(await getDeletions(events)).toMatchObject([{ how: 'garbage-collection', causes: [] }]);
  });
});
