import { createHash } from 'node:crypto';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { maskResult } from '../../src/privacy/mask.ts';
import { truncateMiddle, truncateText } from '../../src/util/format-text.ts';
import { findSecretArguments, maskText } from '../../src/util/secrets/mask.ts';
import { formatShellCommand, parseShellCommand } from '../../src/util/shell.ts';

const createRandomString = (seed: string) => createHash('sha512').update(seed).digest('base64').slice(0, 64);
const JWT = `eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJ0ZXN0In0.${createRandomString('jwt').replace(/[+/]/g, '_')}`;
const formatPemBoundary = (edge: string) => `-----${edge} RSA PRIVATE KEY-----`;

// `@@` is a placeholder for the secret.
test.each([
  'password=@@ user=app',
  'DB_PASSWORD=@@',
  'the admin password is @@.',
  'sent AUTH @@ to redis',
  'using apikey @@, retrying',
  'login failed with password: @@',
  'password = "@@"',
  "{'passphrase': '@@'}",
  '{"password":"@@","user":"app"}',
  String.raw`body="{\"clientSecret\":\"@@\"}"`,
  String.raw`"{\\\"api_key\\\":\\\"@@\\\"}"`,
  'Config{User:app Password:@@ Port:5432}',
  'Config{Password:"@@", Port:5432}',
  '"password": string("@@"),',
  '--password @@ --verbose',
  '--token=@@',
  'oc login -u app -p @@ --insecure',
  'curl -u app:@@ -k',
  'postgres://app:@@@db:5432/shop',
  'GET /callback?access_token=@@&state=1',
  'Authorization: Bearer @@',
  'sent Bearer @@ to it',
  'headers map[Accept:[*/*] X-Api-Key:[@@]]',
  '"Authorization":["Basic @@"]',
  'oauthaccesstokens/sha256~@@',
  '{"auths":{"quay.io":{"auth":"@@"}}}',
  'client-key-data: @@',
  'aws_secret_access_key = @@',
  'AccountKey=@@;EndpointSuffix=core',
  '{"name":"DB_PASSWORD","value":"@@"}',
  'EnvVar{Name:API_TOKEN,Value:@@,ValueFrom:nil,}',
  'core.EnvVar{Name:"DB_PASSWORD", Value:"@@", ValueFrom:nil}',
  '- name: DB_PASSWORD\n  value: @@\n- name: MODE',
  'Name: "DB_PASSWORD", - Value: "@@", + Value: "@@",',
  'spec.password: Invalid value: "@@": too short',
  'data[dsn]: Invalid value: "@@": too short',
  'DB_PASSWORD_PROD=@@ SECRET_KEY_BASE=@@',
  'Server=db;Pwd=@@;',
  'bindPW: @@',
  String.raw`password\u003d@@`,
  '["--password","@@","--verbose"]',
  'cannot log in with password "@@"',
  '<password>@@</password>',
  'app:@@@tcp(db:3306)/shop',
  'mysql -u app -p@@ shop',
  'sshpass -p @@ ssh',
  'echo @@ | podman login -u app --password-stdin quay.io',
  'echo -n "@@"|docker login --password-stdin',
  'docker login --password-stdin quay.io <<< @@',
  'echo @@ | chpasswd',
  'kubectl create secret generic db --from-literal=dsn=@@ --from-literal url=@@ -n shop',
  'oc set data secret/db dsn=@@ url=@@',
  'aws configure set aws_secret_access_key @@',
  'vault login @@',
  'smbclient //files/share -U app%@@',
  'rabbitmqctl add_user app @@',
  'mc alias set store http://minio app @@',
  'influx -password @@',
  'passcode=@@ psk=@@',
  'https://hooks.slack.com/services/@@',
  'podman pull --creds bob:@@ registry/app',
  'skopeo copy --dest-creds=bob:@@ a b',
  'etcdctl --user root:@@ get /',
  'redis-cli -h cache -a @@ ping',
  'mongosh -u app -p @@ shop',
  'sqlcmd -U sa -P "@@" -Q x',
  'ldapsearch -D cn=admin -w @@ -b x',
  'keytool -list -storepass @@',
  'openssl rsa -passin pass:@@ -in x',
  'htpasswd -c -B -b users bob @@',
  'https_proxy=bob:@@@proxy',
  'dial bob:@@@proxy:3128 refused',
  'jdbc:oracle:thin:scott/@@@db:1521/orcl',
  "ALTER USER app IDENTIFIED BY '@@';",
  'CREATE USER app IDENTIFIED BY @@;',
  'db:5432:shop:app:@@',
  'machine git.example.com login bob password @@',
  'DD_APP_KEY=@@ secret_id=@@ --certificate-key @@',
  'GET /callback?code=@@&state=1',
  '/exec?command=mysql&command=-uroot&command=-p@@&stdout=true',
  '/exec?command=curl&command=-u&command=bob%3A@@&command=x',
  '/exec?command=curl&command=-H&command=Authorization%3A+Bearer+@@&stdout=true',
  '/exec?command=psql&command=postgres%3A%2F%2Fapp%3A@@%40db%2Fx',
  '/exec?command=sh&command=-c&command=PGPASSWORD%3D@@&stdout=true',
  String.raw`/exec?command=app\u0026command=--password\u0026command=@@\u0026stdout=true`,
  '["redis-cli","-a","@@","ping"]',
  '[]string{"mysql", "-u", "app", "-p@@"}',
])('masks %j', (template) => {
  expect(maskText(template.replaceAll('@@', 'Hunter2x9Q'))).toBe(template.replaceAll('@@', '<masked>'));
});

test.each([
  [`token ${JWT} expired`, 'token <masked> expired'],
  [
    `${formatPemBoundary('BEGIN')}\nabc\ndef\n${formatPemBoundary('END')} ok`,
    `${formatPemBoundary('BEGIN')}<masked>${formatPemBoundary('END')} ok`,
  ],
  [`${createRandomString('one line of a key')}`, '<masked>'],
  [`key ${'AKIA'}IOSFODNN7EXAMPLE`, 'key <masked>'],
  ['password="two \\"odd\\" words" x=1', 'password="<masked>" x=1'],
  ['Cookie: a=x1; b=x2 sent', 'Cookie: <masked> sent'],
  ['postgres://app:a/b+c@db/shop', 'postgres://app:<masked>@db/shop'],
  [`https://${'3f9c'.repeat(10)}@git.example.com`, 'https://<masked>@git.example.com'],
  ['patch: Invalid value: "map[data:map[a:YQ==]]": bad', 'patch: Invalid value: "map[data:map[<masked>]]": bad'],
  ['password=a&b;c,d! next', 'password=<masked> next'],
  ['{User:bob Password:two words Host:db}', '{User:bob Password:<masked> Host:db}'],
  [
    '?command=app&command=--password&command=two+words%26more&tty=1',
    '?command=app&command=--password&command=<masked>&tty=1',
  ],
  ['password: swordfish user: app', 'password: <masked> user: app'],
  ['{"data":{"a":"YQ==","b":"Yg=="},"kind":"Secret"}', '{"data":{<masked>},"kind":"Secret"}'],
  [
    '&Secret{Data:map[string][]byte{a: [104 105],},Type:Opaque}',
    '&Secret{Data:map[string][]byte{<masked>},Type:Opaque}',
  ],
  ['data:\n  a: YQ==\n  b: Yg==\nkind: Secret', 'data:<masked>\nkind: Secret'],
  ['kind: Secret stringData: a: one b: two type: Opaque', 'kind: Secret stringData: <masked> type: Opaque'],
])('masks %j', (text, expected) => {
  expect(maskText(text)).toBe(expected);
});

test.each([
  [`saw ${JWT.slice(0, 30)}…`, 'saw <masked>…'],
  [`saw…${JWT.slice(-30)} there`, 'saw…<masked> there'],
  [`${formatPemBoundary('BEGIN')} abc de…`, `${formatPemBoundary('BEGIN')}<masked>`],
  [`said…bc\ndef\n${formatPemBoundary('END')}`, `said…<masked>${formatPemBoundary('END')}`],
  ['{"password":"two wor…', '{"password":"<masked>'],
  ['https://app:hunt…', 'https://app:<masked>…'],
])('masks the remainder of the truncated secret in %j', (text, expected) => {
  expect(maskText(text)).toBe(expected);
});

test.each([
  'secrets "db-password" not found',
  'create serviceaccounts/token by kubelet: 403',
  'cannot create resource "serviceaccounts/token" in API group ""',
  'failed to get token: context canceled',
  'invalid bearer token, Token has been invalidated',
  'Basic authentication is disabled',
  'the password is required, and AUTH failed',
  'read the password /etc/db1/pass from disk',
  'open /etc/passwd: permission denied',
  'Post "https://oauth.example.com:443/token": dial tcp: i/o timeout',
  'system:serviceaccount:db-password:default',
  'secret="shop/db-creds" pullSecret=registry secretName=db',
  '--token-auth-file=/etc/tokens.csv --use-service-account-credentials=true',
  'AutomountServiceAccountToken:*false,Tolerations:nil',
  'object-"shop"/"cookie-secret": Failed to watch *v1.Secret',
  '{"kind":"ConfigMap","data":{"mode":"fast"}}',
  `quay.io/shop/web@sha256:${'3f9c01ab'.repeat(8)}`,
  'OptionalCertSecretNamePrefixesForTheKubeAPIServerOperand',
  'password: <secret #3f9c>',
  'DB_PASSWORD_FILE=/etc/db PWD=/srv',
  'https://registry.example.com:5000/shop/web@sha256:3f9c',
  'web:v1.2@sha256:3f9c and system:serviceaccount:shop:web and oidc:jane@example.com',
  'fd00:1234:ab:cd:ef:1:2:3 at 10:20:30',
  'the pod is identified by its name; mkdir -p /data; ?code=404',
  '/exec?command=ls&command=-a&command=%2Fdata',
  'failed for volume "cookie-secret" : secret "cookie-secret" not found',
  'failed for volume "db-password" : object "shop"/"db" not registered',
  'ContainerID:cri-o://3f9c,},LastState:nil,Image:quay.io/shop/web@sha256:3f9c',
  'keys "password" and "user" are missing',
])('leaves %j unchanged', (text) => {
  expect(maskText(text)).toBe(text);
});

test('an argument is identified as a secret by the preceding arguments', () => {
  expect([...findSecretArguments(['redis-cli', '-a', 'x1', 'ping', '--password', 'x2', '--v=2'])]).toEqual([2, 5]);
  expect([...findSecretArguments(['ls', '-a', 'x1'])]).toEqual([]);
});

test('a text is masked before it is truncated, at any length', () => {
  const text = `${'so '.repeat(9)}{"data":{"dsn":"Hunter2x9Q"},"kind":"Secret"} and password: Hunter2x9Q ${'on '.repeat(9)}`;
  for (let maxLength = 2; maxLength < text.length; maxLength++)
    for (const truncate of [truncateText, truncateMiddle]) expect(truncate(text, maxLength)).not.toMatch(/Hun|x9Q/);
});

test('truncation never splits a name', () => {
  const names = ['rack7.example.net', '10.20.30.40', 'fd00:7::9', 'jane@example.com', 'https://bastion'];
  const text = `from ${names.join(', "')} and back`;
  for (let maxLength = 2; maxLength < text.length; maxLength++)
    for (const truncate of [truncateText, truncateMiddle])
      expect(['from', 'and', 'back', ...names]).toEqual(
        expect.arrayContaining(truncate(text, maxLength).match(/[^\s,"…]+/g) ?? []),
      );
});

test('masks every string in a result, and a field with a password-like name', () => {
  const result = { notes: ['password=x1'], facts: { dbPassword: 'x2', count: 2, none: null } };
  expect(maskResult(result)).toEqual({
    notes: ['password=<masked>'],
    facts: { dbPassword: '<masked>', count: 2, none: null },
  });
  expect(result.notes).toEqual(['password=x1']);
});

test('secrets in changed fields are distinguished by a sequence number that cannot confirm a guess', () => {
  expect(maskResult(['<secret #3f9c> to <secret #01ab>', 'back to <secret #3f9c>'])).toEqual([
    '<secret #1> to <secret #2>',
    'back to <secret #1>',
  ]);
});

test('a masked command keeps its quoting', () => {
  const next = formatShellCommand([
    'inquest',
    'timeline',
    'tokens/sha256~abc',
    '--user',
    `password="it's; rm x`,
    'a b',
  ]);
  expect(parseShellCommand(maskResult({ next }).next)).toEqual([
    'inquest',
    'timeline',
    'tokens/sha256~<masked>',
    '--user',
    'password="<masked>',
    'a b',
  ]);
});

test('shell quoting and splitting round-trip', async () => {
  const word = fc.string({ unit: fc.constantFrom("'", '\\', '$', ' ', '\n', 'x', '1', 'é', '\u202e') });
  await fc.assert(
    fc.property(fc.array(word), (words) => {
      expect(parseShellCommand(formatShellCommand(words))).toEqual(words);
    }),
    { seed: 1 },
  );
});

test("MySQL's note on whether a password was sent stays readable", () => {
  const message = "Access denied for user 'shop'@'10.1.0.7' (using password: YES)";
  expect(maskText(message)).toBe(message);
});
