import { describe, expect, test } from 'vitest';
import {
  createBackOffState,
  createLogFile,
  createRunningState,
  createWorkloadPod,
  listDiagnoses,
} from '../support/containers.ts';
import { analyzeObjects, createEvent } from '../support/objects.ts';

const ports = [{ containerPort: 8080 }];

function analyzeContainer(container, lines, { others = [], ...spec } = {}) {
  const pod = createWorkloadPod([{ name: 'main', ports, status: createBackOffState(), ...container }, ...others], spec);
  return analyzeObjects([pod], createLogFile(pod, 'main', lines));
}

describe('memory-limit-too-low', () => {
  const expectedDiagnoses = ['memory-limit-too-low memory deployments/api'];
  const container = { resources: { limits: { memory: '100Mi' } }, status: createBackOffState(137, 'OOMKilled') };

  test('reports a limit under which no sandbox can be created', async () => {
    const status = { state: { waiting: { reason: 'ContainerCreating' } } };
    const pod = createWorkloadPod([{ name: 'main', resources: { limits: { memory: '4Mi' } }, status }]);
    const message =
      'Failed to create pod sandbox: runc create failed: container init was OOM-killed (memory limit too low?)';
    const findings = await analyzeObjects([pod, createEvent(pod, 'FailedCreatePodSandBox', message, { first: 2 })]);
    expect(listDiagnoses(findings)).toEqual(expectedDiagnoses);
    expect(findings[0]).toMatchObject({
      confidence: 'proven',
      summary: expect.stringContaining('memory limit of 4Mi'),
    });
  });

  test('reports an OOM kill during start-up', async () => {
    expect(listDiagnoses(await analyzeContainer(container, [[1.4, 'INFO Starting Application']]))).toEqual(
      expectedDiagnoses,
    );
  });

  test('names the candidates for an OOM kill after start-up', async () => {
    expect(await analyzeContainer(container, [[1.4, 'starting server on :8080']])).toMatchObject([
      { diagnosis: null, notes: expect.arrayContaining([expect.stringContaining('leak')]) },
    ]);
  });
});

describe('port-in-use', () => {
  const sidecar = { name: 'proxy', ports, status: createRunningState(3, { ready: true }) };
  const lines = ['APPLICATION FAILED TO START', 'Web server failed to start. Port 8080 was already in use.', 'Action:'];

  test('names the container that declares the same port', async () => {
    const findings = await analyzeContainer({}, lines, { others: [sidecar] });
    expect(listDiagnoses(findings)).toEqual(['port-in-use ports deployments/api']);
    expect(findings[0].summary).toBe(
      'container main cannot bind port 8080, which is in use; container proxy of the same pod declares it too.',
    );
  });

  test('is reported after one restart, while the other container answers the readiness probe', async () => {
    const status = createRunningState(0.9, { ready: true, restartCount: 1, lastState: createBackOffState().lastState });
    const pod = createWorkloadPod([{ name: 'main', ports, status }, sidecar]);
    const findings = await analyzeObjects([pod], createLogFile(pod, 'main', lines, 'previous'));
    expect(listDiagnoses(findings)).toEqual(['port-in-use ports deployments/api']);
  });

  test('points to the node for a pod in the host network', async () => {
    const [finding] = await analyzeContainer({}, ['listen tcp :8080: bind: address already in use'], {
      hostNetwork: true,
    });
    expect(finding.help).toContain('on the node');
  });

  test('is likely from duplicate ports if the log shows no error', async () => {
    expect(await analyzeContainer({}, ['starting'], { others: [sidecar] })).toMatchObject([
      { confidence: 'likely', diagnosis: { code: 'port-in-use' } },
    ]);
  });

  test('ignores a failed attempt that a later one follows', async () => {
    const recovered = [
      'listen tcp :8080: bind: address already in use',
      'listening on :8080',
      'fatal: bad configuration',
    ];
    expect(listDiagnoses(await analyzeContainer({}, recovered))).toEqual([]);
  });
});

describe('volume-permission-denied', () => {
  const container = { volumeMounts: [{ name: 'data', mountPath: '/var/lib/app' }] };
  const spec = {
    securityContext: { runAsUser: 1001 },
    volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }],
  };

  test.each([
    ['Caused by: java.io.FileNotFoundException: /var/lib/app/db.lock (Permission denied)', 'proven'],
    ['cannot open file state.db: Permission denied', 'likely'],
  ])('reports %s', async (line, confidence) => {
    const findings = await analyzeContainer(container, [line], spec);
    expect(listDiagnoses(findings)).toEqual(['volume-permission-denied securityContext deployments/api']);
    expect(findings[0]).toMatchObject({
      confidence,
      summary: expect.stringContaining('user 1001'),
      help: expect.stringContaining('fsGroup'),
    });
  });

  test('gives no diagnosis for a path outside every mount', async () => {
    const findings = await analyzeContainer(container, ['mkdir /var/lib/application: permission denied'], spec);
    expect(findings).toMatchObject([{ rule: 'container-crash', diagnosis: null }]);
  });
});
