/** Determines from its name whether a field, flag or variable holds a credential. */

const PASSWORD_NAME_PATTERN =
  /(?:passw(?:or)?d(?:\d|\.txt)?|passphrase|passcode|(?:bind|root)pw|pgpass|netrc|(?:^|[_.-])(?:pass|pwd?|psk)|requirepass|masterauth)$/i;

/** Matches names such as `DB_PASSWORD_PROD`, unless the suffix denotes metadata, such as `_FILE`. */
const QUALIFIED_VARIABLE_PATTERN =
  /(?:PASSWORD|SECRET_KEY)_(?!FILE|PATH|DIR|NAME|REF|KEY|ID|LENGTH|POLICY)[A-Z\d]{1,8}$/;

const CREDENTIAL_NAME_PATTERN = new RegExp(
  `(?:${[
    'token',
    'credentials?',
    'dockercfg|dockerconfigjson',
    '(?:api|access|account|secret|private|signing|encryption|license|certificate|master|auth)[_-]?key',
    '_app_key|secret[_-]id|rediscli_auth',
    String.raw`key[_-]?data|tls\.key`,
    // Any other name with this suffix, such as `pullSecret`, holds the name of a Secret.
    '(?:client|app|api|http|cookie|shared|session|jwt|hmac|oauth|auth|_)-?secret',
  ].join('|')})$`,
  'i',
);

/** The patterns test only this many trailing characters, which bounds their cost. */
const MAX_SUFFIX_LENGTH = 20;

export function isPasswordName(name: string): boolean {
  const suffix = name.slice(-MAX_SUFFIX_LENGTH);
  return PASSWORD_NAME_PATTERN.test(suffix) || QUALIFIED_VARIABLE_PATTERN.test(suffix);
}

export function isSecretName(name: string): boolean {
  return isPasswordName(name) || CREDENTIAL_NAME_PATTERN.test(name.slice(-MAX_SUFFIX_LENGTH));
}

/** Broader than `isSecretName`: used only to decide whether a short word or a number under the name is harmless. */
const SECRET_WORD =
  /pass(?!ive|through)|secret|token|cred|cookie|salt|keys?(?![a-z])|(?<![a-z])(?:pwd?|psk|pat|pin|auth|seed|otp|dsn)(?![a-z])|pwd?$|auth$/;

export function suggestsSecret(name: string): boolean {
  return SECRET_WORD.test(name.replace(/(?<=[a-z])(?=[A-Z])/g, '_').toLowerCase());
}

export const isVariableName = (name: string): boolean => /^[A-Z][A-Z\d_]*$/.test(name);

/** True if `value` has a run of letters and digits that is longer than a pod template hash. */
const isTokenLike = (value: string): boolean => /(?=[a-z]{0,10}\d)(?=\d{0,10}[a-z])[a-z\d]{11}/i.test(value);

/** True if a `name` and `value` pair outside a list of variables can hold a credential. */
export const isSensitivePair = (name: string, value: string): boolean =>
  isVariableName(name) || suggestsSecret(name) || isTokenLike(value);

/** Names such as `vendor_key` and `routingKey`, which denote either a credential or a lookup key. */
export const isQualifiedKeyName = (name: string): boolean => /[A-Za-z\d][_.-][Kk]ey$|[a-z\d]Key$/.test(name);

/** True if `value` is a word, an object's name, a label key or a file path, and not a credential. */
export const isLookupKey = (value: string): boolean => /^[A-Z]?[a-z\d./:_-]*$/.test(value) && !isTokenLike(value);
