import { findCallerPortMismatch } from '../cluster/causes/callers.ts';
import { type DatabaseCode, type DatabaseFailure, getDatabaseFailures } from '../cluster/causes/databases.ts';
import { citeServicePorts, formatName, formatPorts } from '../cluster/causes/mismatch.ts';
import type { ClusterModel } from '../cluster/cluster-model.ts';
import { ALL_TIME, type Fault } from '../cluster/dependency.ts';
import type { Workload } from '../cluster/services.ts';
import { formatAddress } from '../kubernetes/evaluate/addresses.ts';
import { citeSnapshot, type Snapshot } from '../kubernetes/snapshot.ts';
import { findMax, findMin, type NonEmpty } from '../util/collections.ts';
import { formatList, pluralize } from '../util/format-text.ts';
import { type Diagnostic, defineRule } from './rule.ts';
import { listBackendObjects, listClientNodeObjects } from './service-unreachable/dependencies.ts';
import { createCurrentDependencies } from './state-diagnostic.ts';
import { listNotes, summarizeMessage } from './state-messages.ts';

const MAX_QUOTE_LENGTH = 240;

const SERVER_STATES: Partial<Record<DatabaseCode, string>> = {
  'database-read-only': 'rejects writes as read-only',
  'database-connections-exhausted': 'has no free connections',
};

const HELP: Record<DatabaseCode, string> = {
  'database-credentials-rejected':
    "correct the user name and password in the client's environment or Secret, or reset that account in the database",
  'database-connection-refused':
    "check the host and port in the client's configuration, and that the database listens there",
  'database-read-only':
    'make the primary writable (in MySQL, turn off read_only and super_read_only), or point the clients at the primary if they use a replica',
  'database-connections-exhausted':
    "close the sessions that hold the connections, shrink the clients' pools, or raise max_connections",
};

interface DatabaseDetails {
  failures: NonEmpty<DatabaseFailure>;
  /** Set on the diagnostic about the database itself, whose symptoms are its clients. */
  server?: Workload;
}

export const databaseFailure = defineRule<DatabaseDetails, never>({
  name: 'database-failure',
  title: 'a database that rejects its clients, is read-only or has no free connections',
  needs: ['logs', 'snapshots'],
  needsAll: true,
  thresholds: {},
  chart: { rows: 'conditions' },
  detect(cluster) {
    const failures = getDatabaseFailures(cluster);
    const byServer = Map.groupBy(failures, ({ faultyServer }) => faultyServer);
    return [...byServer].flatMap(([server, serverFailures]) => {
      const clients = serverFailures.filter(({ client }) => client !== server);
      return [
        ...(server ? [diagnoseServer(server, serverFailures)] : []),
        ...clients.map((failure) => diagnoseClient(cluster, failure)),
      ];
    });
  },
  formatMessage(group) {
    const failures = group.flatMap(({ details }) => details.failures);
    const {
      server,
      failures: [failure],
    } = group[0].details;
    const { code, client, signals, wrongPort, clientCause } = failure;
    const names = failures.map((each) => each.client.object.name ?? '');
    const subject = failures.length === 1 ? formatName(client.object) : pluralize(failures.length, 'workload');
    const count = group.reduce((sum, member) => sum + member.count, 0);
    const quote = summarizeMessage(signals[0].last.message, MAX_QUOTE_LENGTH).replace(/\.$/, '');
    const logText = `${subject} logged ${count === 1 ? '' : `${pluralize(count, 'error')} such as `}"${quote}"`;
    const headline = server ? formatServerHeadline(server, code) : `${subject} ${formatClientPredicate(failure)}`;
    return {
      headline,
      summary: wrongPort
        ? `${subject} connects to its database on port ${wrongPort.port}, but ${formatName(wrongPort.service.object)} exposes only ${formatPorts(wrongPort.service.spec.service?.ports ?? [])}.`
        : `${headline}: ${server || failures.length > 1 ? logText : logText.replace(subject, 'it')}.`,
      notes: listNotes(
        wrongPort && logText,
        failures.length > 1 && `the errors are in the logs of ${formatList(names, 4)}`,
        server &&
          failures.every(({ confidence }) => confidence === 'likely') &&
          'the errors name no address; the database was identified by its engine',
        code === 'database-credentials-rejected' && formatCredentialSource(client),
        clientCause?.variable && `its template sets ${clientCause.variable}`,
        formatScopeNote(failure),
      ),
      help: formatHelp(failure),
      facts: { clients: names, message: signals[0].last.message },
      next: getNextCommand(failure),
    };
  },
});

function formatServerHeadline({ object }: Workload, code: DatabaseCode): string {
  return `database ${formatName(object)} ${SERVER_STATES[code]}`;
}

function formatHelp({ code, wrongPort, isServerDown, clientCause, faultyServer }: DatabaseFailure): string {
  const formatSetting = (variable: string | null, fallback: string) =>
    variable ? `\`${variable}\` in the pod template` : `the client's database ${fallback}`;
  if (wrongPort) return `set ${formatSetting(wrongPort.variable, 'port')} to the Service's port`;
  if (isServerDown) return 'restore the database, which has no ready pod';
  switch (clientCause?.type) {
    case 'account-limit':
      return "raise the account's connection limit (in MySQL, MAX_USER_CONNECTIONS; in PostgreSQL, CONNECTION LIMIT), or shrink the client's pool";
    case 'pool-timeout':
      return "find the slow queries or leaked connections that occupy the client's pool, or raise its maximum size";
    case 'read-only-setting':
      return `check \`${clientCause.variable}\` in the pod template, and turn it off if it is on`;
    case 'replica-address':
      return `point ${formatSetting(clientCause.variable, 'host')} at ${clientCause.primary ? formatName(clientCause.primary.object) : 'the primary'}`;
    default:
      return code === 'database-read-only' && !faultyServer
        ? 'check that the client connects to the primary, and not in read-only mode; if so, make the primary writable'
        : HELP[code];
  }
}

/** Says what the evidence leaves open about the side that is at fault. */
function formatScopeNote(failure: DatabaseFailure): string | undefined {
  const { code, server, signals, clientCause, faultyServer, wrongPort, isServerDown, isUndecided } = failure;
  if (faultyServer || wrongPort || isServerDown) return undefined;
  if (isUndecided) return 'other clients fail too, so the database or the network may be at fault';
  if (code === 'database-connection-refused')
    return signals.some(({ type }) => type === 'connection-refused')
      ? undefined
      : 'a wrong host or port, a NetworkPolicy or a firewall can each cause such a timeout';
  return server && !clientCause && code !== 'database-credentials-rejected'
    ? `the collected logs show no other client of ${formatName(server.object)} that keeps failing this way`
    : undefined;
}

function formatClientPredicate({ code, address, wrongPort, clientCause }: DatabaseFailure): string {
  const database = `the database${address ? ` at ${formatAddress({ ...address, scheme: null })}` : ''}`;
  if (wrongPort) return `uses database port ${wrongPort.port}, which the Service does not have`;
  if (clientCause?.type === 'account-limit') return `has reached its account's connection limit in ${database}`;
  if (clientCause?.type === 'pool-timeout') return 'times out waiting for a database connection from its own pool';
  if (clientCause?.type === 'read-only-setting') return 'cannot write through its read-only database connections';
  if (clientCause?.type === 'replica-address') return `sends writes to a read-only replica, ${address?.host}`;
  if (code === 'database-credentials-rejected') return `cannot log in to ${database}`;
  if (code === 'database-connection-refused') return `cannot connect to ${database}`;
  return code === 'database-read-only' ? `cannot write to ${database}` : `finds no free connection in ${database}`;
}

function formatCredentialSource({ snapshot }: Workload): string | undefined {
  const variables = (snapshot.spec.pod?.containers ?? []).flatMap(({ env = [] }) => env);
  const [variable, otherVariable] = variables.filter(({ name }) => /PASS(?:WORD|WD)?$|PWD$/i.test(name));
  if (variable === undefined || otherVariable !== undefined) return undefined;
  const { name, valueFrom } = variable;
  return `its template sets ${name}${valueFrom ? ` from ${valueFrom.resource === 'secrets' ? 'Secret' : 'ConfigMap'} ${valueFrom.name}` : ''}`;
}

function getNextCommand({ signals: [{ source }] }: DatabaseFailure): string[] | undefined {
  return source.pod === null ? undefined : ['logs', '--summary', '--pod', source.pod];
}

function createDiagnostic(details: DatabaseDetails, workload: Workload) {
  const { failures } = details;
  const signals = failures.flatMap((failure) => failure.signals);
  return {
    severity: failures.some(({ client }) => client.readyCount === 0) ? 'error' : 'warning',
    confidence: failures.some(({ confidence }) => confidence === 'proven') ? 'proven' : 'likely',
    objects: [workload.object],
    actors: [],
    from: findMin(signals.map(({ first }) => first.time)),
    to: findMax(signals.map(({ last }) => last.time)),
    count: failures.reduce((sum, { count }) => sum + count, 0),
    ongoing: true,
    details,
    records: signals.flatMap(({ first, last, count }) => (count > 1 ? [first, last] : [last])),
    identities: [`${workload.object.namespace}/${workload.object.name} ${failures[0].code}`],
  } satisfies Diagnostic<DatabaseDetails>;
}

function createPodFaults(pods: readonly Snapshot[], note: string): Fault[] {
  return pods.map(({ object }) => ({ kind: 'connectivity', object, ...ALL_TIME, note }));
}

function diagnoseServer(server: Workload, failures: NonEmpty<DatabaseFailure>): Diagnostic<DatabaseDetails> {
  const [{ code }] = failures;
  const note = formatServerHeadline(server, code);
  // A server without free connections also rejects its own probes.
  const pods = code === 'database-connections-exhausted' ? server.pods : [];
  return {
    ...createDiagnostic({ failures, server }, server),
    severity: 'error',
    diagnosis: { code, object: server.object, field: null },
    faults: [{ kind: 'database', object: server.object, ...ALL_TIME, note }, ...createPodFaults(pods, note)],
  };
}

function diagnoseClient(cluster: ClusterModel, failure: DatabaseFailure): Diagnostic<DatabaseDetails> {
  const { code, client, services, wrongPort, faultyServer, isServerDown, blockedPods, clientCause } = failure;
  const diagnostic = {
    ...createDiagnostic({ failures: [failure] }, client),
    faults: createPodFaults(blockedPods, `${formatName(client.object)} ${formatClientPredicate(failure)}`),
  };
  if (faultyServer)
    return {
      ...diagnostic,
      group: code,
      dependencies: [{ kind: 'database', object: faultyServer.object, ...ALL_TIME }],
    };
  const field = wrongPort?.variable ?? clientCause?.variable ?? null;
  const diagnosis = failure.isUndecided ? undefined : { code, object: client.object, field };
  if (clientCause?.variable) {
    const keyRecords = [citeSnapshot(client.snapshot, null, `sets ${clientCause.variable}`)];
    return { ...diagnostic, diagnosis, keyRecords, records: [...keyRecords, ...diagnostic.records] };
  }
  if (wrongPort) {
    const { port, variable, service } = wrongPort;
    if (findCallerPortMismatch(cluster, service)?.callerPort === port)
      return { ...diagnostic, dependencies: createCurrentDependencies([service.object]) };
    const keyRecords = [
      citeServicePorts(service),
      ...(variable ? [citeSnapshot(client.snapshot, null, `${variable} has port ${port}`)] : []),
    ];
    return { ...diagnostic, diagnosis, keyRecords, records: [...keyRecords, ...diagnostic.records] };
  }
  if (code !== 'database-connection-refused') return { ...diagnostic, diagnosis };
  const dependencies = createCurrentDependencies([
    ...services.flatMap((service) => listBackendObjects(cluster, service)),
    ...listClientNodeObjects(cluster, failure),
  ]);
  return isServerDown
    ? { ...diagnostic, dependencies, group: `${services[0]?.object.namespace}/${services[0]?.object.name}` }
    : { ...diagnostic, dependencies, diagnosis, isDiagnosisFallback: true };
}
