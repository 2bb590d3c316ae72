import { expect, test } from 'vitest';
import {
  listServiceCandidates,
  parseAddresses,
  sanitizeEnvironmentValue,
} from '../../../src/kubernetes/evaluate/addresses.ts';

test.each([
  ['LEDGER_ADDR', 'ledger:7000', 'ledger:7000'],
  ['dbHost', 'db', 'db'],
  ['PGHOST', 'db.bank', 'db.bank'],
  ['DB_PORT', '3306', '3306'],
  ['REDIS', 'redis-main:6379', 'redis-main:6379'],
  ['KAFKA_BROKERS', 'a:9092,b:9092', 'a:9092,b:9092'],
  ['X', '[fd00::1]:80', '[fd00::1]:80'],
  ['TOKEN_SERVICE_ADDR', 'issuer:80', 'issuer:80'],
  ['X', 'postgres://user:p@ss@db:5432/app?sslmode=off', 'postgres://db:5432'],
  ['X', 'jdbc:mysql://db:3306/app?password=a@b', 'jdbc:mysql://db:3306'],
  ['X', 'jdbc:sqlserver://db:1433;password=a@b', 'jdbc:sqlserver://db:1433'],
  ['X', 'jdbc:oracle:thin:user/secret@//db:1521/app', 'jdbc:oracle://db:1521'],
  ['X', 'mongodb://user:secret@a:1,b:2/app', 'mongodb://a:1,b:2'],
  ['X', 'user:secret@tcp(db:3306)/app', 'db:3306'],
  ['X', 'dns:///ledger:7000', 'dns:///ledger:7000'],
  ['X', "host=db port=5432 password='a host=b'", 'db:5432'],
  ['X', 'Server=tcp:db,1433;Password=secret', 'db:1433'],
  ['REDIS_ADDR', 'cache:6379,password=secret', 'cache:6379'],
])('retains %s=%s as %s', (name, value, expected) => {
  expect(sanitizeEnvironmentValue(name, value)).toBe(expected);
  expect(parseAddresses(expected)).toEqual(parseAddresses(value));
});

test.each([
  ['MODE', 'fast'],
  ['DB_PASSWORD', 'db:3306'],
  ['PASSWORD_FOR_SERVER', 'hunter2'],
  ['LOGIN', 'admin:1234'],
  ['ADMIN', 'admin:1234'],
  ['PIN', '1234'],
  ['PASSPORT', '1234'],
  ['DB_PORT', '99999'],
  ['DB_HOST', '$(OTHER)'],
  ['DB_HOST', ''],
  ['SERVICE_ACCOUNT', 'abc'],
  ['API_ENDPOINT', 'sk_Live4eC39Hq'],
  ['DB_URL', 'postgres://user:12/34@db/app'],
  ['DB_URL', 'postgres://user:12#34@db'],
  ['DB_URL', 'redis://:secret'],
  ['DB_URL', 'user:secret@db'],
  ['X', 'password=a host=b;c'],
  ['NOTE', 'secret server=word'],
])('discards %s=%s', (name, value) => expect(sanitizeEnvironmentValue(name, value)).toBeNull());

test.each([
  ['db', ['bank/db']],
  ['db.prod', ['bank/prod/db', 'prod/db']],
  ['db.prod.svc', ['prod/db']],
  ['DB.prod.svc.corp.example.', ['prod/db']],
  ['db-0.db.prod.svc.cluster.local', ['prod/db/db-0']],
  ['db.', []],
  ['10.0.0.1', []],
  ['localhost', []],
  ['a.b.example.com', []],
])('%s denotes %j', (host, expected) => {
  expect(
    listServiceCandidates(host, 'bank').map((candidate) => Object.values(candidate).filter(Boolean).join('/')),
  ).toEqual(expected);
});
