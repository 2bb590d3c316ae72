/** Builds reports directly, to test renderers on data that no small input produces. */

import { PLAIN_STYLE } from '../../src/report/terminal/style.ts';
import { UTC } from '../../src/report/time-formatter.ts';
import { toIsoTime } from './gather.ts';

export const createServiceKey = (name: string) => ({ group: '', resource: 'services', namespace: 'shop', name });

export const createAuditRow = (seconds: number, verb: string, code: number, overrides = {}) => ({
  kind: 'audit',
  time: toIsoTime(seconds),
  completed: toIsoTime(seconds + 0.012),
  input: 'case.tar.gz',
  file: 'must-gather/audit_logs/kube-apiserver/master-0-audit.log.gz',
  line: 81,
  auditID: '0a1b2c3d-0000-4000-8000-000000000001',
  text: `${verb} services shop/checkout by installer-7c9d5b6f8-x2k4q: ${code}`,
  actor: 'installer-7c9d5b6f8-x2k4q',
  object: createServiceKey('checkout'),
  request: { verb, subresource: '', code, reason: code === 409 ? 'AlreadyExists' : null },
  ...overrides,
});

const createLogRow = (seconds: number, text: string, overrides = {}) =>
  createAuditRow(seconds, '', 0, {
    kind: 'log',
    completed: null,
    file: 'must-gather/namespaces/shop/pods/installer-7c9d5b6f8-x2k4q/installer/installer/logs/current.log',
    line: 310,
    auditID: null,
    text,
    request: null,
    ...overrides,
  });

export const createFinding = (overrides = {}) => ({
  id: '3f9c01ab',
  fingerprints: ['9d41c07e55aa'],
  rule: 'delete-recreate-race',
  severity: 'error',
  confidence: 'proven',
  headline: 'installer created services shop/checkout while it was terminating',
  summary: 'installer created it 2.0 ms after its delete returned, while it was still terminating.',
  objects: [createServiceKey('checkout')],
  actors: [],
  firstSeen: toIsoTime(0.04),
  lastSeen: toIsoTime(0.21),
  count: 1,
  counts: null,
  facts: { ongoing: false },
  diagnosis: null,
  causedBy: null,
  during: null,
  evidence: [
    createAuditRow(0.04, 'delete', 200),
    createAuditRow(0.054, 'create', 409, { line: 84 }),
    createLogRow(0.21, 'install failed: object is being deleted: services "checkout" already exists'),
  ],
  notes: ['no create succeeded in the 41 min that the audit log goes on'],
  help: 'update the object in place, or wait until the delete has finished',
  next: 'inquest timeline services/checkout -n shop case.tar.gz',
  known: false,
  exception: null,
  ...overrides,
});

const SPAN = { from: toIsoTime(-600), to: toIsoTime(2460) };

export const createReport = (findings = [], { coverage = {}, ...overrides } = {}) => ({
  schemaVersion: 1,
  toolVersion: '0.1.0',
  cluster: null,
  health: { platform: null, collected: null, nodes: 0, nodesNotReady: [], alerts: [] },
  findings,
  changes: [],
  availableRules: ['delete-recreate-race', 'hotloop', 'stuck-deletion'],
  rules: [
    { name: 'delete-recreate-race', checked: true, needs: ['audit', 'logs'] },
    { name: 'hotloop', checked: true, needs: ['audit', 'logs'] },
    { name: 'stuck-deletion', checked: false, needs: ['snapshots'] },
  ],
  coverage: {
    requests: 912_004,
    logLines: 173_458,
    pods: 212,
    events: 0,
    snapshots: 0,
    ...SPAN,
    evidence: { audit: SPAN, logs: SPAN, events: null, snapshots: null },
    apiservers: [{ node: 'master-0', server: 'kube-apiserver', ...SPAN, requests: 912_004, gaps: [] }],
    workloads: [],
    clients: [],
    problems: [],
    notes: [],
    ...coverage,
  },
  ...overrides,
});

export const createRenderOptions = ({ width = 120, style = PLAIN_STYLE, clock = UTC, ...overrides } = {}) => ({
  terminal: { width, style, clock },
  failOn: 'error',
  all: false,
  elapsed: null,
  ...overrides,
});

/** Returns a report with `text` in every field that the input or a configuration can set. */
export function createReportWithText(text: string) {
  const object = { group: text, resource: text, namespace: text, name: text };
  const textFields = { input: text, file: text, text, actor: text, object };
  const request = { verb: text, subresource: text, code: 409, reason: text };
  const evidence = [
    createAuditRow(0, text, 409, { ...textFields, auditID: text, request }),
    createLogRow(1, text, textFields),
  ];
  const findingFields = { headline: text, summary: text, objects: [object], evidence, notes: [text], help: text };
  const operatorIssues = [{ name: text, since: toIsoTime(0), message: text }];
  const findings = [
    createFinding(findingFields),
    createFinding({ ...findingFields, id: 'b', objects: [object, createServiceKey(text)], causedBy: '3f9c01ab' }),
    createFinding({ ...findingFields, id: 'c', exception: { reason: text, link: text, expires: null } }),
    createFinding({ ...findingFields, id: 'd', severity: 'info' }),
  ];
  const change = {
    id: 'c',
    kind: 'config',
    from: toIsoTime(0),
    to: null,
    summary: text,
    objects: [object],
    actor: text,
    evidence,
  };
  return createReport(findings, {
    changes: [change],
    health: { platform: text, collected: toIsoTime(0), nodes: 1, nodesNotReady: [text], alerts: [text] },
    cluster: {
      version: text,
      install: null,
      upgrade: null,
      operators: 1,
      degraded: operatorIssues,
      unavailable: [],
      progressing: operatorIssues,
    },
    coverage: { problems: [{ input: text, file: text, line: 1, message: text }], notes: [text] },
  });
}

/** Sequences with a special meaning in a terminal, XML, HTML or Markdown. */
export const SPECIAL_SEQUENCES = [
  ['\x1b[2J', '\x1b]0;title\x07', '\0', '\r', '\n', '\t', '\x7f', '\x9b', '\u202e', '\u2066', '\u2028'],
  ['\ud800', '\udc00', '\ufffe', '\uffff', '日本語', '🙂', 'e\u0301', ' ', 'word', 'x'.repeat(90)],
  ['<script>', '</failure>', ']]>', '&amp;', '"', "'", '|', '\\', '`', ' `', '```', '**', '# ', '- ', '1. '],
  ['@team', '[a](http://example.com)', '![a](b)', 'www.example.com', '#12'],
].flat();

/** Matches any control character except newline. */
export const CONTROL_CHARACTER_PATTERN = /(?!\n)[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/u;
