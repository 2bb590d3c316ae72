/** Regular expression sources for klog's header: `I0609 18:04:18.966703       1 event.go:282]`. */

/** The header up to the seconds, which is enough to recognize the start of an entry. */
export const KLOG_PREFIX = String.raw`[IWEF]\d{4} \d\d:\d\d:`;
export const KLOG_HEADER = String.raw`${KLOG_PREFIX}\d\d\.\d{6}[ \u00a0]+\d+ [^\s\]]+\]`;
export const KLOG_TIMESTAMP_END = 'I0609 18:04:18.966703'.length;
