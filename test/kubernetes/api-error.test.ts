import { describe, expect, test } from 'vitest';
import { extractErrorSignature, parseApiError } from '../../src/kubernetes/api-error.ts';

const createMention = (type, group, name, namespace = null) => ({ type, group, namespace, name });

describe('409', () => {
  test.each([
    ['could not create: services "web" already exists', false],
    ['object is being deleted: services "web" already exists', true],
    [String.raw`err="object is being deleted: services \\\"web\\\" already exists"`, true],
  ])('%s', (text, beingDeleted) => {
    expect(parseApiError(text)).toEqual({
      error: { reason: 'AlreadyExists', beingDeleted },
      object: createMention('services', '', 'web'),
    });
  });

  test.each([
    [
      'Operation cannot be fulfilled on jobs.batch "a": the object has been modified',
      createMention('jobs', 'batch', 'a'),
    ],
    [
      'Operation cannot be fulfilled on Pod "a": the UID in the precondition (1) does not',
      createMention('Pod', '', 'a'),
    ],
    ['Operation cannot be fulfilled on pods/binding "a": pod a is already assigned', createMention('pods', '', 'a')],
  ])('%s', (text, expected) => {
    expect(parseApiError(text)).toEqual({ error: { reason: 'Conflict' }, object: expected });
  });
});

describe('422', () => {
  test('lists each field path once, regardless of the quoted values', () => {
    const text =
      'Job.batch "a" is invalid: [spec.selector: Required value, spec.template.metadata.labels: Invalid value: ' +
      'map[string]string{"a":"b", "c":"d"}: no match, spec.selector: Invalid value: "null": field is immutable]';
    expect(parseApiError(text)).toMatchObject({
      error: { reason: 'Invalid', fields: ['spec.selector', 'spec.template.metadata.labels'], immutable: true },
      object: createMention('Job', 'batch', 'a'),
    });
  });

  test.each([
    ['spec.clusterIPs[0]: Invalid value: []string{"None"}: may not change once set', true],
    ['spec: Forbidden: pod updates may not change fields other than `spec.containers[*].image`', true],
    ["spec: Forbidden: updates to statefulset spec for fields other than 'replicas' are forbidden", true],
    ['roleRef: Invalid value: rbac.RoleRef{Kind:"Role"}: cannot change roleRef', true],
    ['parameters: Forbidden: updates to parameters are forbidden.', true],
    ['spec.size: Invalid value: "string": size cannot be modified', true],
    ['data: Invalid value: {"immutable":true}: too odd', false],
  ])('%s', (causes, immutable) => {
    const fields = [causes.slice(0, causes.indexOf(':'))];
    expect(parseApiError(`Thing "a" is invalid: ${causes}`).error).toMatchObject({
      reason: 'Invalid',
      fields,
      immutable,
    });
  });
});

test('finds the explanation after a value of any size, and keeps each cause', () => {
  const value = `core.Spec{${'Reason:"x", Env:{}, '.repeat(2000)}}`;
  const { error } = parseApiError(
    `Job.batch "a" is invalid: [a: Invalid value: ${value}: odd, b: Invalid value: ${value}: field is immutable]`,
  );
  expect(error).toMatchObject({
    immutable: true,
    causes: 'a: Invalid value: core.Spec{…}: odd, b: Invalid value: core.Spec{…}: field is immutable',
  });
});

describe('RBAC', () => {
  test.each([
    [
      'pods is forbidden: User "u" cannot list resource "pods" in API group "" in the namespace "shop"',
      ['list', '', createMention('pods', '', '', 'shop')],
    ],
    [
      'nodes.example.com "a" is forbidden: User "u" cannot patch resource "nodes/status" in API group "example.com" at the cluster scope',
      ['patch', 'status', createMention('nodes', 'example.com', 'a', '')],
    ],
    [
      'deployments.apps "a" is forbidden: User "u" cannot get deployments.apps/scale in the namespace "shop"',
      ['get', 'scale', createMention('deployments', 'apps', 'a', 'shop')],
    ],
    ['User "u" cannot list all nodes in the cluster', ['list', '', createMention('nodes', '', '', '')]],
    ['forbidden: User "u" cannot get path "/metrics"', ['get', '', null]],
  ])('%s', (text, [verb, subresource, expected]) => {
    expect(parseApiError(text)).toMatchObject({
      error: { reason: 'Forbidden', user: 'u', verb, subresource },
      object: expected,
    });
  });
});

describe('admission', () => {
  test.each([
    ['violates PodSecurity "restricted:latest": privileged', 'pod-security'],
    ['unable to validate against any security context constraint: []', 'scc'],
    ['exceeded quota: compute, requested: pods=1', 'quota'],
    ['failed quota: compute: must specify cpu', 'quota'],
    ['maximum cpu usage per Container is 1, but limit is 2', 'limit-range'],
    ['error looking up service account shop/web: serviceaccount "web" not found', 'service-account'],
    ['no PriorityClass with name urgent was found', null],
  ])('%s', (message, deniedBy) => {
    expect(parseApiError(`Error creating: pods "web-" is forbidden: ${message}`)).toEqual({
      error: { reason: 'Denied', deniedBy, message },
      object: createMention('pods', '', 'web-'),
    });
  });

  test.each(['is forbidden:', 'is invalid: :'])('parses a policy denial after "%s"', (prefix) => {
    expect(
      parseApiError(`pods "a" ${prefix} ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no`),
    ).toEqual({
      error: { reason: 'Denied', deniedBy: 'policy p', message: 'no' },
      object: createMention('pods', '', 'a'),
    });
  });

  test('a webhook denial takes precedence over the error that it quotes', () => {
    const message = 'Job.batch "a" is invalid: spec: Required value';
    expect(parseApiError(`admission webhook "w.example.com" denied the request: ${message}`).error).toEqual({
      reason: 'Denied',
      deniedBy: 'webhook w.example.com',
      message,
    });
  });

  test.each([
    ['no endpoints available for service "w"', 'no endpoints'],
    ['service "w" not found', 'service not found'],
    ['context deadline exceeded', 'timeout'],
    ['dial tcp 10.0.0.1:443: connect: connection refused', 'refused'],
    ['x509: certificate signed by unknown authority', 'certificate'],
    ['teapot', 'other'],
  ])('classifies a webhook call that failed with %s', (detail, cause) => {
    const text = `failed calling webhook "w.example.com": Post "https://w.shop.svc/?timeout=10s": ${detail}`;
    const error = {
      reason: 'WebhookFailed',
      webhook: 'w.example.com',
      failsOpen: false,
      cause,
      service: { namespace: 'shop', name: 'w' },
    };
    expect(parseApiError(`Internal error occurred: ${text}`).error).toEqual(error);
    expect(parseApiError(`Failed calling webhook, failing closed w.example.com: ${text}`).error).toEqual(error);
    expect(parseApiError(`Failed calling webhook, failing open w.example.com: ${text}`).error.failsOpen).toBe(true);
  });
});

test('a 429 error has an object if the client names one', () => {
  const text = 'the server has received too many requests and has asked us to try again later (get jobs.batch a)';
  expect(parseApiError(text)).toEqual({
    error: { reason: 'TooManyRequests' },
    object: createMention('jobs', 'batch', 'a'),
  });
  expect(parseApiError('Too many requests, please try again later.').error.reason).toBe('TooManyRequests');
});

test.each([
  'secrets "a" is forbidden: User "system:node:n" cannot get resource "secrets" in API group "" in the namespace "shop": no relationship found between node \'n\' and this object',
  'would violate PodSecurity "restricted:latest": privileged',
  'file "a" already exists',
  'address "a" already exists',
  'value "a" is invalid: not a number',
  'pods "a" not found',
  'com.example.billing.ApiException: Forbidden',
  'ListOptions.meta.k8s.io "" is invalid: sendInitialEvents: Forbidden: sendInitialEvents is forbidden for watch',
  'The deployment is invalid: its selector is immutable, and this is forbidden: we get a 403 Forbidden.',
  'Result: Unauthorized users cannot list pods, and the webhook denied the request.',
  'failed to pull image "registry.example.com/a": Unauthorized',
  'Get "https://git.example.com/repos": Unauthorized',
  'the server could not find the requested resource (get pods web)',
  'Error from server (InternalError): etcdserver: request timed out',
])('returns null for %s', (text) => expect(parseApiError(text)).toBeNull());

describe('wrapped errors', () => {
  const MESSAGE = 'Deployment.apps "web" is invalid: spec.selector: Invalid value: "a": field is immutable';
  const status = JSON.stringify({ status: 'Failure', message: MESSAGE, reason: 'Invalid', code: 422 });
  const URL = 'https://192.0.2.1/apis/apps/v1/namespaces/shop/deployments/web';

  test.each([
    ['Helm', `Error: UPGRADE FAILED: cannot patch "web" with kind Deployment: ${MESSAGE} && cannot patch "b"`, null],
    ['Flux', `Deployment/shop/web dry-run failed (Invalid): ${MESSAGE}`, 'shop'],
    ['Python', `ApiException: (422)\nReason: Unprocessable Entity\nHTTP response body: ${status}`, null],
    ['Ansible', `FAILED! => ${JSON.stringify({ msg: `b'${status.replaceAll('\\', '\\\\')}'` })}`, null],
    ['Java', `Failure executing: PATCH at: ${URL}. Message: ${MESSAGE}. Received status: Status(code=422)`, 'shop'],
    ['Rust', `Api(ErrorResponse { status: "Failure", message: ${JSON.stringify(MESSAGE)}, reason: "Invalid" })`, null],
    [
      'folded YAML',
      `message: '${MESSAGE.replace(' is ', '\n    is ').replace('d is', 'd\n    is')}'\n  reason: Failed`,
      null,
    ],
    ['HTML', MESSAGE.replaceAll('"', '&quot;'), null],
    ['a word processor', MESSAGE.replace(/"(\w+)"/g, '“$1”'), null],
    ['single quotes', MESSAGE.replaceAll('"', "'"), null],
  ])('%s', (_, text, namespace) => {
    expect(parseApiError(text)).toEqual({
      error: { reason: 'Invalid', fields: ['spec.selector'], immutable: true, causes: MESSAGE.split('invalid: ')[1] },
      object: createMention('Deployment', 'apps', 'web', namespace),
    });
  });

  test.each([
    [`Failure executing: PUT at: ${URL}. Message: `, 'deployments'],
    ['Deployment/shop/web dry-run failed: ', 'Deployment'],
    ['apply failed for object shop/web apps/v1, Kind=Deployment: ', 'Deployment'],
    [
      'Resource: "apps/v1, Resource=deployments", GroupVersionKind: "x"\nName: "web", Namespace: "shop"\nfor: "a": ',
      'deployments',
    ],
  ])('takes the object from the prefix %s if the error names none', (prefix, type) => {
    const { object } = parseApiError(`${prefix}admission webhook "w" denied the request: no`);
    expect(object).toMatchObject({ type, namespace: 'shop', name: 'web' });
  });

  test('does not assume the core group for a Kind printed by kubectl', () => {
    expect(parseApiError('The Job "a" is invalid: spec: Required value').object).toEqual(
      createMention('Job', null, 'a'),
    );
  });
});

test.each([
  [
    'Apply failed with 2 conflicts: conflicts with "helm" using apps/v1:\n- .spec.replicas\n- .data[k="a b"].c',
    { reason: 'Conflict', apply: { managers: ['helm'], fields: ['spec.replicas', 'data[k="a b"].c'] } },
  ],
  [
    'failed to create typed patch object (shop/web; apps/v1, Kind=Deployment): .spec.replica: field not declared in schema',
    { reason: 'Invalid', fields: ['spec.replica'] },
  ],
  [
    'Job in version "v1" cannot be handled as a Job: strict decoding error: unknown field "spec.x"',
    { reason: 'Invalid', fields: ['spec.x'] },
  ],
  [`configmaps "a" is forbidden: policy 'p' with binding 'b' denied request: no`, { deniedBy: 'policy p' }],
  [
    'conversion webhook for example.com/v1, Kind=Widget failed: Post "https://w.shop.svc/convert": EOF',
    { webhook: 'Widget.example.com', conversion: true, cause: 'connection lost' },
  ],
  [
    'pods "a" is forbidden: unable to create new content in namespace shop because it is being terminated',
    { reason: 'NamespaceTerminating', namespace: 'shop' },
  ],
  ['admission webhook "w" does not support dry run', { deniedBy: 'webhook w', message: 'does not support dry run' }],
  ['io.kubernetes.client.openapi.ApiException: Conflict', { reason: 'Conflict' }],
  [
    'Failure executing: GET at: https://192.0.2.1/api/v1/pods. Message: Forbidden!No access.',
    { reason: 'Forbidden', verb: 'list' },
  ],
  ['Error from server: etcdserver: request is too large', { reason: 'Other', code: 500 }],
  ['failed to list *v1.Pod: Unauthorized', { reason: 'Unauthorized' }],
  ['error: You must be logged in to the server (Unauthorized)', { reason: 'Unauthorized' }],
  ['no matches for kind "Widget" in version "example.com/v1"', { reason: 'UnknownType' }],
  [
    "403, message='Forbidden', url=URL('https://192.0.2.1/apis/example.com/v1/widgets')",
    { reason: 'Forbidden', user: null },
  ],
  ['PUT https://192.0.2.1/api/v1/namespaces/shop/pods/a 409 Conflict in 5 milliseconds', { reason: 'Conflict' }],
  ['Error from server (BadRequest): something new', { reason: 'Other', code: 400, message: 'something new' }],
  [
    '{"status":"Failure","message":"something new","reason":"MethodNotAllowed"}',
    { code: 405, message: 'something new' },
  ],
])('parses %s', (text, error) => expect(parseApiError(text).error).toMatchObject(error));

test('the error signature matches all pods of one ReplicaSet and no others', () => {
  const formatRejection = (pod) => `pods "${pod}" is forbidden: exceeded quota: compute`;
  const signature = extractErrorSignature(`sync failed with ${formatRejection('web-7c9d5b6f8-x2k4q')}`);
  expect(formatRejection('web-7c9d5b6f8-bbbbb')).toContain(signature);
  expect(formatRejection('web-5d8f7c6b9-x2k4q')).not.toContain(signature);
});
