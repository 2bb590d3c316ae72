/**
 * Inputs that would expose a quadratic step or an unbounded report. Each has `count` requests with one extreme
 * distribution.
 */
import assert from 'node:assert/strict';
import { createWriteStream } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createPodClient, createRandom, formatAuditLine } from './audit-line.js';
import { getCachedDirectory } from './inputs.js';
import { formatAnalyzeCommand } from './measure.js';

const createConfigMapRef = (name) => ({ resource: 'configmaps', namespace: 'shop', name });

function* generateRequests(count, createRequest) {
  for (let index = 0; index < count; index++) yield { at: index / 200, took: 0.004, ...createRequest(index) };
}

function createBody(index) {
  const data = Object.fromEntries(
    Array.from({ length: 400 }, (_, key) => [`key-${key}`, `${key} `.repeat(80).slice(0, 240)]),
  );
  const metadata = { name: `settings-${index % 50}`, namespace: 'shop', resourceVersion: String(index + 1) };
  return JSON.stringify({ kind: 'ConfigMap', apiVersion: 'v1', metadata, data: { ...data, turn: String(index) } });
}

const SHAPES = [
  {
    name: 'one-object',
    what: 'writes to one object',
    count: 1_000_000,
    traffic: (random, count) => {
      const by = createPodClient(random, 'shop', 'syncer');
      return generateRequests(count, (index) => ({
        by,
        verb: 'update',
        object: createConfigMapRef('settings'),
        version: index + 1,
      }));
    },
  },
  {
    name: 'objects',
    what: 'objects',
    count: 1_000_000,
    traffic: (random, count) => {
      const by = createPodClient(random, 'shop', 'loader');
      return generateRequests(count, (index) => ({ by, verb: 'create', object: createConfigMapRef(`item-${index}`) }));
    },
  },
  {
    name: 'actors',
    what: 'actors',
    count: 100_000,
    traffic: (random, count) =>
      generateRequests(count, (index) => ({
        by: createPodClient(random, 'shop', `tenant-${index}`),
        verb: 'patch',
        object: createConfigMapRef(`shared-${index % 100}`),
      })),
  },
  {
    name: 'large-bodies',
    what: 'writes with 100 KB bodies',
    count: 4000,
    traffic: (random, count) => {
      const by = createPodClient(random, 'shop', 'syncer');
      return generateRequests(count, (index) => ({
        at: index / 10,
        by,
        verb: 'update',
        object: createConfigMapRef(`settings-${index % 50}`),
        version: index + 1,
        body: createBody(index),
      }));
    },
  },
];

function generateShapeInput({ name, traffic }, count) {
  function* generateBlocks() {
    const random = createRandom(1);
    let block = '';
    for (const request of traffic(random, count)) {
      block += formatAuditLine(random.uuid(), request);
      if (block.length < 1e6) continue;
      yield block;
      block = '';
    }
    yield block;
  }
  return getCachedDirectory(`${name}-${count}`, (directory) =>
    pipeline(generateBlocks(), createWriteStream(join(directory, 'audit.log'))),
  );
}

export const SHAPE_ROWS = SHAPES.map((shape) => ({
  name: shape.name,
  atMost: 12,
  rounds: 1,
  async prepare(scale) {
    const tenthCount = Math.ceil((shape.count * scale) / 10);
    return {
      work: `${(10 * tenthCount).toLocaleString('en')} ${shape.what}`,
      against: 'a tenth as many',
      command: formatAnalyzeCommand(await generateShapeInput(shape, 10 * tenthCount)),
      peer: formatAnalyzeCommand(await generateShapeInput(shape, tenthCount)),
      verify: (stdout) => assert(stdout.split('\n').length <= 200, 'the report grows with the input'),
    };
  },
}));
