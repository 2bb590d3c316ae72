import { describe, expect, test } from 'vitest';
import {
  createBackOffState,
  createLogFile,
  createRunningState,
  createWorkloadPod,
  listDiagnoses,
} from '../support/containers.ts';
import { analyzeObjects, createEvent, createObject, createTerminatedState } from '../support/objects.ts';

const createTcpProbe = (port, settings = {}) => ({ tcpSocket: { port }, ...settings });
const createHttpProbe = (port, scheme = 'HTTP') => ({ httpGet: { port, path: '/health', scheme } });
const formatRefusal = (probe, port) => `${probe} probe failed: dial tcp 10.1.0.7:${port}: connect: connection refused`;
const KILL_MESSAGE = 'Container main failed liveness probe, will be restarted';
const TOMCAT_LINE =
  "INFO 1 --- [main] o.s.b.w.e.tomcat.TomcatWebServer : Tomcat started on port(s): 8080 (http) with context path ''";
const service = createObject('v1', 'Service', 'shop/api', {
  spec: { selector: { app: 'api' }, ports: [{ port: 80, targetPort: 8080 }] },
});

function analyzeProbes(container, messages, lines = [], objects = []) {
  const pod = createWorkloadPod([
    { name: 'main', ports: [{ containerPort: 8080 }], status: createRunningState(), ...container },
  ]);
  const events = messages.map((message) => {
    const event = createEvent(pod, message === KILL_MESSAGE ? 'Killing' : 'Unhealthy', message, {
      first: 3,
      last: 0.1,
      count: 4,
    });
    return { ...event, metadata: { ...event.metadata, name: `api.${messages.indexOf(message)}` } };
  });
  return analyzeObjects([pod, ...events, ...objects], lines.length > 0 ? createLogFile(pod, 'main', lines) : {});
}

describe('probe-port-mismatch', () => {
  test('names the logged port for a pod that is never ready', async () => {
    const findings = await analyzeProbes(
      { readinessProbe: createTcpProbe(8081) },
      [formatRefusal('Readiness', 8081)],
      [[2, TOMCAT_LINE]],
    );
    expect(findings).toMatchObject([
      { rule: 'pod-stuck', confidence: 'proven', help: 'set the port of readinessProbe to 8080' },
    ]);
    expect(findings[0].severity).not.toBe('info');
    expect(listDiagnoses(findings)).toEqual(['probe-port-mismatch readinessProbe deployments/api']);
  });

  test("uses the Service's targetPort if there is no log", async () => {
    const findings = await analyzeProbes(
      { readinessProbe: createTcpProbe(8081) },
      [formatRefusal('Readiness', 8081)],
      [],
      [service],
    );
    expect(findings[0]).toMatchObject({
      confidence: 'likely',
      summary: expect.stringContaining('Service api targets 8080'),
    });
  });

  test('uses the other probe for a container that is killed, also without Events', async () => {
    const container = {
      livenessProbe: createTcpProbe(9090),
      readinessProbe: createTcpProbe(8080),
      status: createBackOffState(137),
    };
    for (const messages of [[formatRefusal('Liveness', 9090), KILL_MESSAGE], []])
      expect(listDiagnoses(await analyzeProbes(container, messages))).toEqual([
        'probe-port-mismatch livenessProbe deployments/api',
      ]);
  });

  test('reports a container that is ready between two kills, however late the other files were collected', async () => {
    const status = createRunningState(240, {
      ready: true,
      restartCount: 2,
      lastState: createTerminatedState(240, 137),
    });
    const container = { livenessProbe: createTcpProbe(9090), readinessProbe: createTcpProbe(8080), status };
    expect(listDiagnoses(await analyzeProbes(container, [formatRefusal('Liveness', 9090), KILL_MESSAGE]))).toEqual([
      'probe-port-mismatch livenessProbe deployments/api',
    ]);
  });

  test('reports a port name that the container does not have', async () => {
    expect(listDiagnoses(await analyzeProbes({ readinessProbe: createTcpProbe('web') }, []))).toEqual([
      'probe-port-mismatch readinessProbe deployments/api',
    ]);
  });

  test.each([
    [
      'the port answers',
      { readinessProbe: createHttpProbe(8081) },
      ['Readiness probe failed: HTTP probe failed with statuscode: 503'],
    ],
    [
      'both probes use an undeclared health port',
      { readinessProbe: createHttpProbe(8081), livenessProbe: createHttpProbe(8081) },
      [formatRefusal('Readiness', 8081), formatRefusal('Liveness', 8081)],
    ],
    ['the declared port is not open yet', { readinessProbe: createTcpProbe(8080) }, [formatRefusal('Readiness', 8080)]],
    [
      'the container exits by itself',
      { livenessProbe: createTcpProbe(8081), status: createBackOffState(1) },
      [formatRefusal('Liveness', 8081)],
    ],
  ])('gives no diagnosis if %s', async (_, container, messages) => {
    expect(listDiagnoses(await analyzeProbes(container, messages, [], [service]))).toEqual([]);
  });
});

describe('probe-protocol-mismatch', () => {
  test.each([
    [
      createHttpProbe(8080, 'HTTPS'),
      'Get "https://10.1.0.7:8080/health": http: server gave HTTP response to HTTPS client',
      'proven',
    ],
    [createHttpProbe(8080), 'Get "http://10.1.0.7:8080/health": malformed HTTP response "\\x00\\x00"', 'proven'],
    [
      { grpc: { port: 8080 } },
      'timeout: failed to connect service "10.1.0.7:8080" within 1s: context deadline exceeded',
      'likely',
    ],
  ])('reports %j', async (readinessProbe, error, confidence) => {
    const findings = await analyzeProbes({ readinessProbe }, [`Readiness probe failed: ${error}`], [[2, TOMCAT_LINE]]);
    expect(listDiagnoses(findings)).toEqual(['probe-protocol-mismatch readinessProbe deployments/api']);
    expect(findings[0].confidence).toBe(confidence);
  });

  test('reports a gRPC liveness probe on the port of an HTTP server', async () => {
    const findings = await analyzeProbes(
      { livenessProbe: { grpc: { port: 8080 } }, status: createBackOffState(143) },
      ['Liveness probe failed: timeout: failed to connect service "10.1.0.7:8080" within 1s', KILL_MESSAGE],
      [[2, TOMCAT_LINE]],
    );
    expect(listDiagnoses(findings)).toEqual(['probe-protocol-mismatch livenessProbe deployments/api']);
  });

  test('gives no diagnosis for a status 404, which shows that the protocol is right', async () => {
    const container = { readinessProbe: createHttpProbe(8080), livenessProbe: createTcpProbe(8080) };
    expect(
      listDiagnoses(await analyzeProbes(container, ['Readiness probe failed: HTTP probe failed with statuscode: 404'])),
    ).toEqual([]);
  });
});

describe('probe-timing-too-strict', () => {
  const messages = [formatRefusal('Liveness', 8080), KILL_MESSAGE];
  const container = {
    livenessProbe: createTcpProbe(8080, { initialDelaySeconds: 5 }),
    readinessProbe: createTcpProbe(8080, { initialDelaySeconds: 60 }),
    status: createBackOffState(143),
  };

  test('compares the deadline with the delay of the readiness probe', async () => {
    const findings = await analyzeProbes(container, messages);
    expect(listDiagnoses(findings)).toEqual(['probe-timing-too-strict livenessProbe deployments/api']);
    expect(findings[0].summary).toMatch(/as early as 25 s after it starts, whereas readinessProbe waits 60 s/);
  });

  test.each([
    [
      'the container waits for a dependency',
      container,
      [[1.1, 'dial tcp 10.96.3.4:9000: connect: connection refused']],
    ],
    ['the port was open in time', container, [[1.45, TOMCAT_LINE]]],
    ['nothing shows how long a start takes', { ...container, readinessProbe: undefined }, []],
  ])('gives only the symptom if %s', async (_, spec, lines) => {
    expect(await analyzeProbes(spec, messages, lines)).toMatchObject([{ rule: 'container-crash', diagnosis: null }]);
  });
});
