import { KLOG_PREFIX } from '../../kubernetes/klog.ts';
import { containsAuditYaml, hasAuditMarker, isYamlLine } from '../audit/forms/markers.ts';
import { isEtcdctlOutput } from '../etcdctl.ts';
import { parseObjectPath } from '../objects/object-path.ts';
import { normalizeSpaces } from './spaces.ts';

/** Determines which reader parses a file. JSON is read as `lines`, since it may start and end anywhere in a file. */
export type FileFormat =
  | { kind: 'empty' | 'lines' | 'audit-yaml' | 'object-yaml' | 'collection-time' | 'etcdctl' }
  | { kind: 'csv'; delimiter: string }
  | { kind: 'other'; reason: string };

const SAMPLE_BYTES = 4096;
// oxlint-disable-next-line no-control-regex -- all control characters but white space, the bell and colour codes
const CONTROL_CHARACTER_PATTERN = /[\0-\x06\x0e-\x1a\x1c-\x1f]/g;
// oxlint-disable-next-line no-control-regex -- NUL is a control character
const NUL_BYTE_RUN_PATTERN = /\0{8,}/g;
const HTML_PATTERN = /^\s*<(?:!doctype html|html|head|body)\b/i;
const AUDITD_PATTERN = /^(?:\S+ )?type=[A-Z_]+(?:\[\d+\])? msg=audit\(/;
const KLOG_LINE_PATTERN = new RegExp(String.raw`^(?:\S{20,35} )?${KLOG_PREFIX}\d\d\.\d{6} `, 'm');
const GO_TIME_PATTERN = /^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d[.\d]* [+-]\d{4}/;
/** The paths at which Rancher and sosreport save the output of `date`. */
const DATE_OUTPUT_PATH_PATTERN = /[/\\](?:systeminfo|sos_commands[/\\]date)[/\\]date(?:_--utc)?$/;
/** `kubectl -o kyaml`, which is YAML in braces. */
const KYAML_PATTERN = /^(?:---\r?\n)?\{\r?\n +(?:apiVersion|kind): /;
const CSV_COLUMN_NAME_PATTERN = /^"?[\w@.{}/[\] -]*"?$/;
const CSV_RECORD_COLUMN_PATTERN = /^"?(?:_raw|@?message|log_s|line|textPayload|LogMessage|LogEntry|auditID)"?$/i;
/** `flux get` output also has tabs and a MESSAGE column. */
const FLUX_HEADER_PATTERN = /^NAME(?:SPACE)? *\t.*\tREADY/;
/** Matches a line that is not blank, a comment or a document marker. */
const YAML_CONTENT_PATTERN = /^(?![ \t]*(?:#|$)|---[ \t]*$|%YAML).+/m;
const YAML_KEY_PATTERN = /^(?:- )?[\w"'@./-]+:(?: |$)/;
const YAML_OBJECT_KEY_PATTERN = /^(?:- )?(?:apiVersion|kind|items|metadata):/;

/** Detects a file's format from its first bytes. `path` only resolves ambiguous cases. */
export function detectFileFormat(head: Buffer, path: string): FileFormat {
  if (head.length === 0) return { kind: 'empty' };
  if (isMustGatherYaml(head, path)) return { kind: 'object-yaml' };
  const sample = normalizeSpaces(head.toString('utf8', 0, SAMPLE_BYTES));
  if (isReport(head, sample)) return { kind: 'other', reason: "inquest's own report" };
  const reason = detectUnsupportedFormat(sample);
  // A log can begin with binary data, and OpenShift Logging mixes auditd's records with the apiserver's.
  if (reason !== null) return containsRecords(head.toString('latin1')) ? { kind: 'lines' } : { kind: 'other', reason };
  if (/(?:^|[/\\])timestamp$/.test(path) && GO_TIME_PATTERN.test(sample)) return { kind: 'collection-time' };
  if (isEtcdctlOutput(path)) return { kind: 'etcdctl' };
  if (DATE_OUTPUT_PATH_PATTERN.test(path)) return { kind: 'collection-time' };
  if (KYAML_PATTERN.test(sample)) return { kind: 'object-yaml' };
  return detectCsvFormat(sample) ?? detectYamlFormat(head, sample, path) ?? { kind: 'lines' };
}

const MUST_GATHER_YAML_PREFIX = '---\napiVersion: ';

/** True for three quarters of a must-gather's files, regardless of their later content. */
function isMustGatherYaml(head: Buffer, path: string): boolean {
  return (
    head.toString('latin1', 0, MUST_GATHER_YAML_PREFIX.length) === MUST_GATHER_YAML_PREFIX &&
    parseObjectPath(path).isMustGatherLayout
  );
}

/**
 * A report quotes records, so one left in the input would duplicate them. Returns false for a ticket that contains both
 * a text report and raw records.
 */
function isReport(head: Buffer, sample: string): boolean {
  if (INQUEST_REPORT_PATTERN.test(sample)) return true;
  if (!head.includes('inquest ')) return false;
  const text = head.toString();
  return TEXT_REPORT_PATTERN.test(text) && !containsRecords(text);
}

function detectUnsupportedFormat(sample: string): string | null {
  const text = sample.replace(NUL_BYTE_RUN_PATTERN, '');
  if ((text.match(CONTROL_CHARACTER_PATTERN)?.length ?? 0) > 1 + text.length / 50) return 'binary';
  if (HTML_PATTERN.test(sample)) return 'HTML';
  return AUDITD_PATTERN.test(sample) ? 'Linux auditd log' : null;
}

function containsRecords(text: string): boolean {
  return hasAuditMarker(text) || KLOG_LINE_PATTERN.test(text);
}

function detectCsvFormat(sample: string): FileFormat | null {
  const [header = ''] = sample.split(/\r?\n/, 1);
  const delimiter = /[,;\t]/.exec(header)?.[0] ?? ',';
  const names = header.split(delimiter);
  const isTable = names.filter((name) => name !== '').length > 1 || header.includes('_raw');
  if (!isTable || FLUX_HEADER_PATTERN.test(header) || !names.every((name) => CSV_COLUMN_NAME_PATTERN.test(name)))
    return null;
  const hasRecordColumn = names.some((name) => CSV_RECORD_COLUMN_PATTERN.test(name)) || sample.includes('""auditID""');
  return hasRecordColumn ? { kind: 'csv', delimiter } : null;
}

function detectYamlFormat(head: Buffer, sample: string, path: string): FileFormat | null {
  const firstLine = YAML_CONTENT_PATTERN.exec(sample)?.[0] ?? '';
  if (!YAML_KEY_PATTERN.test(firstLine)) return null;
  const hasYamlExtension = /\.ya?ml(?:\.gz)?$/i.test(path);
  const readText = () => normalizeSpaces(head.toString());
  const isAudit =
    ['auditID:', 'protoPayload:', 'logName:'].some((key) => head.includes(key)) && containsAuditYaml(readText());
  if (!hasYamlExtension && !(isAudit || YAML_OBJECT_KEY_PATTERN.test(firstLine))) return null;
  // Without a YAML extension, the file may be a paste that continues with logs, and pastes are read as lines.
  if (!hasYamlExtension && !readText().split(/\r?\n/).slice(0, -1).every(isYamlLine)) return null;
  return { kind: isAudit ? 'audit-yaml' : 'object-yaml' };
}

/** Matches every output format of `inquest analyze` except text, which has no fixed prefix. */
const INQUEST_REPORT_PATTERN =
  /^(?:<\?xml[^>]*>\s*<testsuites name="inquest|\{\s*"schemaVersion": ?\d+,\s*"toolVersion"|#+ inquest\b)|· inquest<\/title>/;
const TEXT_REPORT_PATTERN = /^ +next: inquest [a-z]+ |^(?:Broken now|Ongoing|What changed)\n +\d/m;

/** Matches the kubectl errors that a collector saves in place of an unavailable log. */
const LOG_UNAVAILABLE_PATTERN =
  /^(?:(?:Error from server \((?:BadRequest|NotFound)\): (?:previous terminated container|container|pods|a container name)|error: a container name must|unable to retrieve container logs|Defaulted container ).*(?:\n|$))+$/;

export function isLogUnavailableMessage(sample: string): boolean {
  return LOG_UNAVAILABLE_PATTERN.test(sample);
}
