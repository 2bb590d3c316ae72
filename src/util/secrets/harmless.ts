/** The allowlist for environment variables, arguments and ConfigMap data: every other value there is masked. */
import { isLookupKey, isSecretName, suggestsSecret } from './names.ts';

const EMPTY_OR_BOOLEAN = /^(?:|true|false|<masked>|<secret #[\da-f]+>)$/i;
/** Includes quantities, durations, versions and IPv4 addresses. */
const NUMBER =
  /^(?:[-+]?\d{1,10}(?:\.\d{1,6})?(?:[kKMGTP]i?B?|m|%)?|(?:\d{1,6}(?:[num]?s|[mhd])){1,3}|v?\d{1,4}(?:\.\d{1,4}){0,3}(?:\/\d\d?)?)$/;
const SHORT_WORD = /^(?=.{1,12}$)(?:[A-Z]?[a-z]+(?:[-_][a-z]+)?|[A-Z]{1,8})$/;
const VARIABLE_REFERENCE = /^\$(?:\([A-Z]\w*\)|\{[A-Z]\w*\}?|[A-Z][A-Z_]*)$/;

const HOST = String.raw`[a-z\d][a-z\d.-]*`;
const PATH = String.raw`(?:/(?:[a-z]{1,12}(?:[-_.][a-z]{1,12}){0,5}|v\d))*/?`;
/** None of these forms has user information, a query or a path segment that could be a token. */
const SERVICE_ADDRESS = new RegExp(
  String.raw`^(?:[a-z]+://${HOST}(?::\d{1,5})?${PATH}|(?:${HOST})?:\d{2,5}|${HOST}\.svc(?:\.cluster\.local)?)$`,
);
const IMAGE_DIGEST = /^[a-z\d][a-z\d./:_-]*@sha256:[\da-f]{64}$/;
const FILE_PATH = new RegExp(`^(?=/)${PATH}$`);

/** Feature gates, TLS versions, cipher suites, API versions and iptables chains. */
const KUBERNETES_CONSTANT =
  /^(?:\w+=(?:true|false)|VersionTLS1\d|TLS_[A-Z\d_]+|[a-z.\d]+\/v\d(?:(?:alpha|beta)\d)?|KUBE(?:-[A-Z]+)+)$/;
/** Flags and variables whose value is the name of an object or of a program. */
const REFERENCE_NAME = /(?:^|[-_])(?:namespaces?|pod|configmaps?|command)$/i;

const MAX_HARMLESS_LENGTH = 200;

/** `name` is the variable, key or flag that has `value`. If it is null (unknown), a word could be a password. */
export function isHarmlessValue(value: string, name: string | null): boolean {
  if (value.length > MAX_HARMLESS_LENGTH) return false;
  if (EMPTY_OR_BOOLEAN.test(value) || VARIABLE_REFERENCE.test(value)) return true;
  if (name !== null && isSecretName(name)) return false;
  if (IMAGE_DIGEST.test(value) || FILE_PATH.test(value)) return true;
  if (value.split(',').every((item) => SERVICE_ADDRESS.test(item) || KUBERNETES_CONSTANT.test(item))) return true;
  if (name === null) return NUMBER.test(value);
  if (suggestsSecret(name)) return false;
  if (name === 'kind' && /^[A-Za-z]+$/.test(value)) return true;
  return NUMBER.test(value) || SHORT_WORD.test(value) || (REFERENCE_NAME.test(name) && isLookupKey(value));
}

const FLAG = /^(?:--[a-z]+\d?(?:[-_.][a-z]+\d?)*|-[A-Za-z]|--?)$/;
const ASSIGNMENT = /^(?:--?[A-Za-z][\w.-]{0,63}|[A-Z][A-Z\d_]{0,63})=/;
/** Many programs take a password after one of these, as `-p word` or `-pword`. */
const PASSWORD_FLAG = /^-[pPaw]/;

/**
 * Returns the offset at which the masked suffix of `argument` starts, or null if all of it is harmless.
 * `previous` is the preceding argument: `''` for the first one, and null if it is unknown.
 */
export function findArgumentSecret(argument: string, previous: string | null): number | null {
  const flag = previous?.includes('=') ? '' : previous;
  const assignment = ASSIGNMENT.exec(argument)?.[0];
  if (assignment !== undefined && !PASSWORD_FLAG.test(argument) && !isSecretName(flag ?? ''))
    return isHarmlessValue(argument.slice(assignment.length), assignment.slice(0, -1)) ? null : assignment.length;
  if (FLAG.test(argument)) return null;
  if (/^-[A-Za-z]/.test(argument) && !(flag?.startsWith('-') && suggestsSecret(flag)))
    return !PASSWORD_FLAG.test(argument) && isHarmlessValue(argument.slice(1), '') ? null : 2;
  const followsPasswordFlag = flag?.length === 2 && PASSWORD_FLAG.test(flag);
  return isHarmlessValue(argument, followsPasswordFlag ? null : flag) ? null : 0;
}
