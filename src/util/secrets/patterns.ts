/** Finds credentials that are recognizable by their format. They may be truncated at either end. */
import { findMatchEnd } from '../regex.ts';
import type { Span } from './spans.ts';

/** Returns a pattern for the argument of `flag`, which is a password only for `programs`. */
function createPasswordFlagPattern(programs: string, flag: string): RegExp {
  const value = String.raw`\\{0,7}["']?((?<=["'])[^"'\\\n]+|(?:(?!&\w{1,20}=)[^\s"'])+)`;
  return new RegExp(String.raw`\b(?:${programs}) [^\n]{0,200}?(?<= )${flag}${value}`, 'g');
}

/** Matches a word that is piped or redirected to a program that reads a password. */
const PIPED_VALUE_PATTERN = String.raw`\\{0,7}["']?((?<=["'])[^"'\\\n]{1,256}|[^\s"'|$-][^\s"'|]{0,255})`;
const PASSWORD_COMMAND_PATTERN = String.raw`(?:--password-stdin|\bchpasswd|\bpasswd --stdin|\bkinit)`;

/** In each pattern, capture group 1 is the secret and ends at the end of the match. */
const SECRET_PATTERNS = [
  /(?<![kK])(eyJ[\w-]{8,}(?:\.[\w-]*){0,4})/g,
  /sha256(?:~|%7E)([\w-]+)/gi,
  /\bBearer(?: |%20)+(?![A-Z]?[a-z]{1,15}(?![\w~+/=-]|\.\w))([\w.~+/=-]+)/gi,
  /Authorization[\\"':=[ ]{1,12}(?:Basic|Bearer|Token|Negotiate) +([\w.~+/=-]+)/gi,
  /\bBasic ((?=[a-z+/]{0,40}[\d=]|[A-Za-z][a-z]{0,20}[A-Z])[A-Za-z\d+/]{8,}=*)/g,
  /:\/\/[^\s:/@"']{0,128}:([^\s/"]{1,256})(?=@(?!sha\d+:))/g,
  /:\/\/[^\s:/@"'[]{0,128}:(?!\d*\/)([^\s"@]{1,256})(?=@(?!sha\d+:))/g,
  // User information without a password is a token, unless it is a short lowercase user name.
  /:\/\/(?![a-z][a-z._-]{0,15}\d{0,2}@)([\w.~%+=-]{1,256})(?=@(?!sha\d+:))/g,
  /(?:[?&]|\\u0026)(?:key|auth|secret|signature|pass|pw|jwt|session(?:id)?|[\w-]{1,20}[_-]key)=([^\s&"'\\#]+)/gi,
  // A k3s or RKE2 join token.
  /\bK10[\da-f]{0,64}::(?:(?:server|node):)?([^\s"'\\]+)/g,
  /::(?:server|node):(?!:)([^\s"'\\]+)/g,
  // A kubeadm bootstrap token: a public ID, and the secret.
  /[Tt]oken\W{1,4}[a-z\d]{6}\.([a-z\d]{16})\b/g,
  /\w:([^\s:"]{1,128})(?=@(?:tcp|unix)\()/g,
  /:\/\/[^\s:/@"'[]{0,128}:(?!\d*…)([^\s/"@]{1,256})(?=…)/g,
  // Credentials without a URL scheme, as in a proxy address. An image reference with a tag and digest looks similar.
  /(?<![^\s="'(,])(?!mailto:|system:)[\w.-]{1,64}:(?!\/\/)([^\s:/@"']{1,128})(?=@(?!sha\d+:)[A-Za-z\d[][\w.-]{0,253}(?::\d|\/))/g,
  /(?:proxy|url|uri|dsn)["']?[=:] ?["']?[\w.-]{1,64}:(?!\/\/)([^\s/@"']{1,128})(?=@(?!sha\d+:))/gi,
  /\b(?:jdbc:oracle:\w{1,8}:|sqlplus (?:-\w+ )?)\w{1,64}\/([^\s@]{1,128})/g,
  // A line of .pgpass: host, port, database, user and password.
  /(?<![^\s="'])(?:[\w.-]{1,253}|\*):(?:\d{4,5}|\*):(?:[A-Za-z_][\w-]{0,62}|\*):(?:[A-Za-z_][\w.@-]{0,62}|\*):(?![\da-f]{0,4}:)([^\s"'\\]+)/g,
  /\bIDENTIFIED (?:WITH \w{1,40} )?BY (?:PASSWORD )?\\{0,7}["']?((?<=["'])[^"'\\]{1,256}|(?<=BY )[^\s"'\\;]{1,256})/g,
  /\bidentified (?:with \w{1,40} )?by \\{0,7}'([^'\\]{1,256})/g,
  /\bmachine \S{1,253}\s+login \S{1,128}\s+password (\S+)/g,
  /(?:\b(?:curl|wget|etcdctl) [^\n]{0,200}?(?<= )(?:-[uU]|--(?:proxy-)?user)|--(?:src-|dest-)?creds)[ =]?["']?[^\s:]{1,128}:((?:(?!&\w{1,20}=)[^\s"'])+)/g,
  createPasswordFlagPattern('login|mongo\\w{0,8}|sshpass', '-p[ =]?'),
  createPasswordFlagPattern('mysql\\w{0,8}|mariadb[\\w-]{0,8}', '-p'),
  createPasswordFlagPattern('redis-cli', '-a '),
  createPasswordFlagPattern('sqlcmd|ipmitool', '-P ?'),
  createPasswordFlagPattern('ldap[a-z]{3,8}', '-w ?'),
  createPasswordFlagPattern('keytool', '-(?:src|dest)?(?:store|key)pass '),
  createPasswordFlagPattern('openssl', '-pass(?:in|out|word)? pass:'),
  createPasswordFlagPattern(
    'htpasswd',
    String.raw`-[a-zA-Z]{0,4}b[a-zA-Z]{0,4} (?:-\w+ ){0,4}(?:\S+ \S+ |(?<=n\w{0,4} )\S+ )`,
  ),
  createPasswordFlagPattern('smbclient', String.raw`-U ?[^\s%]{1,128}%`),
  createPasswordFlagPattern('rabbitmqctl', String.raw`(?:add_user|change_password|authenticate_user) \S+ `),
  createPasswordFlagPattern('aws', 'aws_(?:secret_access_key|session_token) (?![=:])'),
  createPasswordFlagPattern('vault', 'login (?!-)'),
  createPasswordFlagPattern('mc', String.raw`alias set \S+ \S+ \S+ `),
  new RegExp(
    String.raw`\b(?:echo|printf) (?:-\w )?${PIPED_VALUE_PATTERN}(?=[\\"' ]{0,9}\|[^\n|]{0,200}${PASSWORD_COMMAND_PATTERN})`,
    'g',
  ),
  new RegExp(String.raw`${PASSWORD_COMMAND_PATTERN}[^\n<]{0,200}<<< ?${PIPED_VALUE_PATTERN}`, 'g'),
  // Every literal value of a Secret that a command creates or updates.
  /[ =]["']?[\w.-]{1,253}=(?<=(?:create secret [^\n]{0,400}--from-literal[ =]|set data secrets?[/ ][^\n]{0,400} )["']?\w[\w.-]{0,252}=)((?:(?!&\w{1,20}=)[^\s"'])+)/g,
  /\b(?:requirepass|masterauth) ["']?([^\s"']+)/g,
  /[?&]code=((?=[\w.~%-]*[A-Za-z])(?=[\w.~%-]*\d)[\w.~%-]{8,})/g,
  // A Ceph key.
  /\b(AQ[A-Za-z\d+/]{36,38}==)/g,
  /(?<![\w/.-])password (?:is )?\\{0,7}["']([^\s"'\\][^"'\\]{0,255})/gi,
  // In prose, only a word with both letters and digits is distinguishable from the rest of the sentence.
  /(?<![\w/.-])(?:[Pp]ass(?:word|phrase)|(?:api|API)[ _-]?[Kk]ey|AUTH(?: default)?):? (?:(?:is|was):? )?((?=[^\s"']{0,64}\d)(?=[^\s"']{0,64}[A-Za-z])[^\s"'\\/=<]{5,255}[^\s"'\\/=.,:;)])(?![\w/=])/g,
  /<[\w:.-]{0,40}(?:password|secret|token|apikey)>(?!<)([^<]{1,4096})(?=<\/|…)/gi,
  /\bCookie[\\"':[ ]{2,12}([\w.-]{1,64}=[^\s"'\\;\]]*(?:; [\w.-]{1,64}=[^\s"'\\;\]]*){0,64})/gi,
  /\b(?:(?:(?:stringD|binaryD|d)ata|args|command)\[[^\]]{1,253}\]|(?:env|httpHeaders)\[\d+\]\.value): Invalid value: \\{0,7}"(?!<)((?:[^"\\]|\\+[^"\\]|\\+"(?!:)){1,4096})/g,
  /hooks\.slack\.com\/services\/([\w/]+)/g,
  /[?&](?:sig|X-Amz-Signature|X-Goog-Signature)=([\w%+/=-]+)/g,
  /\b((?:AKIA|ASIA)[A-Z\d]{16}|AIza[\w-]{30,}|ya29\.[\w.-]{20,})/g,
  /\b((?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|hvs\.|[sr]k_(?:live|test)_)[\w-]{12,})/g,
];

/**
 * Each pattern is run only if the text matches the prefilter of its group. A pattern belongs to the first group whose
 * `source` matches its own source, and the last group takes the rest.
 */
const PREFILTERS = [
  { source: /\(\?=@/, keywords: /@(?!sha256:)/ },
  { source: /\(\?=…/, keywords: /…/ },
  {
    source: /\[\^\\n[|<]?\]\{0,[24]00\}/,
    keywords:
      /(?:curl|wget|etcdctl|login|sshpass|redis-cli|sqlcmd|ipmitool|keytool|openssl|htpasswd|smbclient|rabbitmqctl|aws|mc alias|create secret|set data) |mongo|mysql|mariadb|ldap|creds|-stdin|chpasswd|kinit/,
  },
  { source: /^\(?(?:\?:)?\[\?&\]/, keywords: /[?&]|\\u0026/ },
  { source: /\\d\{4,5\}/, keywords: /:(?:\d{4,5}|\*):[A-Za-z_*]/ },
  {
    source: /^/,
    keywords:
      /eyJ|sha256[~%]|bearer|authorization\W{1,12}[BTN]|basic |jdbc:|sqlplus|identified |pass(?:word|phrase)|requirepass|masterauth|api[ _-]?key|auth:? |(?:secret|token)>|cookie|Invalid value|hooks\.slack|==|K10|::(?:server|node):|token\W{1,4}\w{6}\.|a[ks]ia|aiza|ya29|gh._|_pat_|glpat|xox|hvs\.|k_(?:live|test)/i,
  },
];
const PATTERNS_BY_PREFILTER = Map.groupBy(SECRET_PATTERNS, (pattern) =>
  PREFILTERS.find(({ source }) => source.test(pattern.source)),
);

export function* findSecretsByPattern(text: string): Generator<Span> {
  for (const [prefilter, patterns] of PATTERNS_BY_PREFILTER) {
    if (prefilter?.keywords.test(text) === false) continue;
    for (const pattern of patterns) {
      pattern.lastIndex = 0;
      for (let match = pattern.exec(text); match !== null; match = pattern.exec(text))
        yield [pattern.lastIndex - (match[1]?.length ?? 0), pattern.lastIndex];
    }
  }
  if (text.includes('PRIVATE KEY')) yield* findPrivateKeys(text);
}

export function findBase64Secrets(text: string): Span[] {
  const spans: Span[] = [];
  if (!hasMixedBase64Run(text) && !text.includes('…')) return spans;
  for (const { 0: candidate, index } of text.matchAll(BASE64_RUN_PATTERN)) {
    // The first letter may belong to an escape, as in `\n`.
    const start = text[index - 1] === '\\' ? index + 1 : index;
    if (isRandomLooking(candidate)) spans.push([start, index + candidate.length]);
  }
  return spans;
}

const MIN_BASE64_LENGTH = 40;
const IS_BASE64_CODE = Uint8Array.from({ length: 128 }, (_, code) =>
  Number(/[A-Za-z\d+/]/.test(String.fromCharCode(code))),
);

/** Matches a run without an uppercase letter, such as a digest or a path. */
const LOWERCASE_RUN_PATTERN = /[a-z\d+/]*/y;

/** The prefilter for `BASE64_RUN_PATTERN`. It tests each window from its end, and so skips most characters. */
function hasMixedBase64Run(text: string): boolean {
  for (let start = 0; start + MIN_BASE64_LENGTH <= text.length;) {
    let offset = start + MIN_BASE64_LENGTH - 1;
    while (offset >= start && IS_BASE64_CODE[text.charCodeAt(offset)] === 1) offset--;
    if (offset < start) {
      offset = findMatchEnd(LOWERCASE_RUN_PATTERN, text, start);
      if (IS_BASE64_CODE[text.charCodeAt(offset)] === 1) return true;
    }
    start = offset + 1;
  }
  return false;
}

const PRIVATE_KEY_MARKER_PATTERN = /-----(BEGIN|END) [A-Z\d ]{0,20}PRIVATE KEY(?: BLOCK)?-----/g;

function* findPrivateKeys(text: string): Generator<Span> {
  let bodyStart: number | null = null;
  let previousEnd = 0;
  for (const { 0: marker, 1: markerType, index } of text.matchAll(PRIVATE_KEY_MARKER_PATTERN)) {
    if (markerType === 'BEGIN') {
      bodyStart ??= index + marker.length;
      continue;
    }
    yield [bodyStart ?? findKeyBodyStart(text, previousEnd, index), index];
    bodyStart = null;
    previousEnd = index + marker.length;
  }
  if (bodyStart !== null && bodyStart < text.length) yield [bodyStart, text.length];
}

const KEY_BODY_CHARACTER_PATTERN = /[A-Za-z\d+/=\s\\]/;

/** Finds the start of a key body whose BEGIN marker is missing. */
function findKeyBodyStart(text: string, minOffset: number, end: number): number {
  let start = end;
  while (start > minOffset && KEY_BODY_CHARACTER_PATTERN.test(text.charAt(start - 1))) start--;
  return findMatchEnd(/\s*/y, text, start);
}

/** Matches a long base64 sequence, or its remainder after a truncation marker. */
const BASE64_RUN_PATTERN = /(?<![A-Za-z\d+/])[A-Za-z\d+/]{40,}={0,2}|(?<=…)[\w+/.-]{12,}={0,2}/g;

/** Encoded bytes have many uppercase letters and frequent case changes; names, paths and hex digests do not. */
function isRandomLooking(candidate: string): boolean {
  const uppercaseCount = candidate.replace(/[^A-Z]/g, '').length;
  if (uppercaseCount < candidate.length / 4) return false;
  const runCount = candidate.match(/[A-Z]+|[a-z]+|\d+/g)?.length ?? 0;
  return runCount > candidate.length * 0.45 && candidate.replace(/[^a-z]/g, '').length > candidate.length / 6;
}
