/** Runs a real etcd, kube-apiserver and kube-controller-manager on loopback, with audit logging. */
import { spawn, spawnSync } from 'node:child_process';
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { request } from 'node:https';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const POLICY = { apiVersion: 'audit.k8s.io/v1', kind: 'Policy', rules: [{ level: 'Metadata' }] };

const PROGRAMS = ['etcd', 'kube-apiserver', 'kube-controller-manager'];
const CONTROLLER_MANAGER = 'system:kube-controller-manager';
const CONTROLLERS = ['deployment', 'replicaset', 'disruption', 'serviceaccount'];

async function findFreePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

export class ControlPlane {
  readonly #directory: string;
  readonly #tokens: Map<string, string>;
  readonly #administrators: string[];
  readonly #processes = [];
  #port = 0;

  /** `administrators` are exempt from authorization and flow control; `regularUsers` are not. */
  constructor(administrators: string[], regularUsers: string[]) {
    const missing = PROGRAMS.filter((program) => spawnSync(program, ['--version']).error);
    if (missing.length > 0) {
      throw new Error(`${missing.join(' and ')} not found on PATH; conda-forge has them as etcd and kubernetes-server`);
    }
    this.#directory = mkdtempSync(join(tmpdir(), 'inquest-cluster-'));
    this.#administrators = administrators;
    this.#tokens = new Map(
      [...administrators, ...regularUsers, CONTROLLER_MANAGER].map((user) => [user, randomUUID()]),
    );
  }

  get auditLog(): string {
    return join(this.#directory, 'audit.log');
  }

  async start(): Promise<void> {
    const [clientUrl, peerUrl] = [
      `http://127.0.0.1:${await findFreePort()}`,
      `http://127.0.0.1:${await findFreePort()}`,
    ];
    this.#port = await findFreePort();
    this.#spawn('etcd', {
      'data-dir': join(this.#directory, 'etcd'),
      'listen-client-urls': clientUrl,
      'advertise-client-urls': clientUrl,
      'listen-peer-urls': peerUrl,
      'initial-advertise-peer-urls': peerUrl,
      'initial-cluster': `default=${peerUrl}`,
    });
    const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
    const key = this.#writeFile('signing.key', privateKey.export({ type: 'pkcs1', format: 'pem' }));
    const getGroup = (user: string) => (this.#administrators.includes(user) ? 'system:masters' : 'ordinary');
    const tokens = Array.from(this.#tokens, ([user, token]) => `${token},${user},${user},${getGroup(user)}\n`);
    this.#spawn('kube-apiserver', {
      'etcd-servers': clientUrl,
      'bind-address': '127.0.0.1',
      'advertise-address': '127.0.0.1',
      'secure-port': this.#port,
      'endpoint-reconciler-type': 'none',
      'cert-dir': this.#directory,
      'token-auth-file': this.#writeFile('tokens.csv', tokens.join('')),
      'authorization-mode': 'RBAC',
      'service-cluster-ip-range': '192.0.2.0/24',
      'service-account-issuer': 'https://127.0.0.1',
      'service-account-key-file': key,
      'service-account-signing-key-file': key,
      'audit-policy-file': this.#writeFile('policy.json', JSON.stringify(POLICY)),
      'audit-log-path': this.auditLog,
    });
    await this.#waitUntilReady();
    this.#spawn('kube-controller-manager', {
      kubeconfig: this.#writeFile('kubeconfig.json', JSON.stringify(this.#createKubeconfig(CONTROLLER_MANAGER))),
      controllers: CONTROLLERS.join(),
      'use-service-account-credentials': 'true',
      'leader-elect': 'false',
      'secure-port': 0,
    });
  }

  /** Suspends the etcd process until `action` settles. */
  async freezeEtcd(action: () => Promise<unknown>): Promise<void> {
    const [etcd] = this.#processes;
    etcd.kill('SIGSTOP');
    await action().finally(() => etcd.kill('SIGCONT'));
  }

  /** Sends one request as a user, and returns the status code and the parsed body. */
  async sendRequest(user: string, method: string, path: string, body?) {
    const headers = {
      authorization: `Bearer ${this.#tokens.get(user)}`,
      'content-type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json',
    };
    const ca = readFileSync(join(this.#directory, 'apiserver.crt'));
    const clientRequest = request({ host: '127.0.0.1', port: this.#port, method, path, headers, ca }).end(
      body && JSON.stringify(body),
    );
    const [response] = await once(clientRequest, 'response');
    const responseText = await text(response);
    return { code: response.statusCode, body: responseText.startsWith('{') ? JSON.parse(responseText) : responseText };
  }

  /** Stops the processes in reverse start order, since each blocks if its dependency has exited. */
  async stop(): Promise<void> {
    for (const child of this.#processes.splice(0).reverse()) {
      if (child.kill('SIGKILL')) await once(child, 'exit');
    }
  }

  removeFiles(): void {
    rmSync(this.#directory, { recursive: true, force: true });
  }

  #createKubeconfig(user: string) {
    const cluster = {
      server: `https://127.0.0.1:${this.#port}`,
      'certificate-authority': join(this.#directory, 'apiserver.crt'),
    };
    return {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name: 'test', cluster }],
      users: [{ name: 'test', user: { token: this.#tokens.get(user) } }],
      contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
      'current-context': 'test',
    };
  }

  async #waitUntilReady(): Promise<void> {
    const [user] = this.#tokens.keys();
    for (let attempt = 0; attempt < 480 && this.#processes.every(({ exitCode }) => exitCode === null); attempt++) {
      if ((await this.sendRequest(user, 'GET', '/readyz').catch(() => null))?.code === 200) return;
      await sleep(250);
    }
    const logTails = ['etcd', 'kube-apiserver'].map((program) =>
      readFileSync(join(this.#directory, `${program}.out`), 'utf8').slice(-2000),
    );
    throw new Error(`the apiserver did not become ready:\n${logTails.join('\n')}`);
  }

  #spawn(program: string, flags: Record<string, string | number>): void {
    const output = openSync(join(this.#directory, `${program}.out`), 'w');
    const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
    this.#processes.push(spawn(program, args, { stdio: ['ignore', output, output] }));
  }

  #writeFile(name: string, content): string {
    writeFileSync(join(this.#directory, name), content);
    return join(this.#directory, name);
  }
}
