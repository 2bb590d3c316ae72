/** Scales up the recordings' pod logs and objects into a must-gather of any size, or into one long log. */
import { appendFileSync, mkdirSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { extractRecording, getCachedDirectory } from './inputs.js';

const RECORDINGS = ['busy-healthy', 'second-shared', 'incidents-new'];
/** Longer than any recording. */
const REPEAT_MINUTES = 61;
/** The recordings are short. Repeating each log three times makes logs 60% of the bytes, as in a real must-gather. */
const LOG_HOURS = [-2, -1, 0];

/** Matches a kubelet timestamp and the klog timestamp after it, if any, or any other timestamp. */
const MINUTE_PATTERN = /(20\d\d-\d\d-\d\dT\d\d:\d\d)(?:(\S+ [IWEF])\d{4} \d\d:\d\d)?/g;

function shiftTimestamps(text, repeat) {
  const cache = new Map();
  return text.replace(MINUTE_PATTERN, (_, minute, between) => {
    if (!cache.has(minute))
      cache.set(minute, new Date(Date.parse(`${minute}Z`) + repeat * REPEAT_MINUTES * 60_000).toISOString());
    const time = cache.get(minute);
    const klog = between === undefined ? '' : `${between}${time.slice(5, 7)}${time.slice(8, 10)} ${time.slice(11, 16)}`;
    return time.slice(0, 16) + klog;
  });
}

/** Returns every file below `namespaces` in the recordings. */
async function readRecordedFiles() {
  const files = [];
  for (const [index, name] of RECORDINGS.entries()) {
    const root = join(await extractRecording(name), 'namespaces');
    for (const path of readdirSync(root, { recursive: true, encoding: 'utf8' }).sort()) {
      if (statSync(join(root, path)).isFile())
        files.push({ index, path, text: readFileSync(join(root, path), 'latin1') });
    }
  }
  return files;
}

function appendText(file, text) {
  mkdirSync(dirname(file), { recursive: true });
  appendFileSync(file, text, 'latin1');
  return text.length;
}

/** Repeats every namespace with a new name, new UIDs and shifted times. */
export function generateMustGather(megabytes) {
  return getCachedDirectory(`gather-${megabytes}`, async (directory) => {
    const files = await readRecordedFiles();
    for (let repeat = 0, size = 0; size < megabytes * 1e6; repeat++) {
      for (const { index, path, text } of files) {
        const [namespace] = path.split('/');
        const newNamespace = `${namespace}-${index}-${repeat}`;
        const hours = path.endsWith('.log') ? LOG_HOURS : [0];
        const copy = hours
          .map((hour) => shiftTimestamps(text, repeat + hour))
          .join('')
          .replaceAll(`namespace: ${namespace}\n`, `namespace: ${newNamespace}\n`)
          .replace(/uid: [\da-f]{4}/g, `uid: ${repeat.toString(16).padStart(4, '0')}`);
        size += appendText(join(directory, 'namespaces', path.replace(namespace, newNamespace)), copy);
        if (size >= megabytes * 1e6) break;
      }
    }
  });
}

/** Generates one container log that repeats a recorded controller manager log every hour. */
export function generateOperatorLog(megabytes) {
  return getCachedDirectory(`operator-log-${megabytes}`, async (directory) => {
    const [{ text }] = (await readRecordedFiles())
      .filter(({ path }) => /kube-controller-manager.*\.log$/.test(path))
      .sort((a, b) => b.text.length - a.text.length);
    const file = join(directory, 'namespaces/shop/pods/operator-0/operator/operator/logs/current.log');
    for (let repeat = 0, size = 0; size < megabytes * 1e6; repeat++)
      size += appendText(file, shiftTimestamps(text, repeat));
  });
}
