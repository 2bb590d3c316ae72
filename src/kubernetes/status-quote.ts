const STATUS_QUOTE_PATTERN = new RegExp(
  [
    // An operator's conditions, and the Events and lines that announce a change to them.
    /Status(?:Changed|Updated?)\b|Degraded(?:[: ]|$)|(?:message|Available|Progressing) changed from/,
    /Status for clusteroperator|clusteroperator\/\S{1,253} diff /,
    /^(?:Updat|Sett|Patch|Sync)(?:ing|ed) [\w ]{0,40}(?:[Ss]tatus|[Cc]ondition)(?!.*(?:[Ff]ail|[Ee]rror))/,
    // A dumped condition. A dumped Status, whose message follows "Failure", is the error itself.
    /(?<!"Failure")[,{]Message:|(?<!"Failure", )\bMessage: +["`(]|[Ll]astTransitionTime/,
    // Summaries of errors that are also logged individually.
    /^Result of work|^Update error \d|^unable to synchronize image|^Trace\[/,
    // Output of another pod, a probed container or a network plugin.
    /is terminated: |installer pod failed|[Pp]robe (?:failed|status=)|HTTP probe|CreatePodSandbox|pod network sandbox/,
  ]
    .map(({ source }) => source)
    .join('|'),
);

/** True if an error is only quoted, and no new failure. `prefix` is an Event's reason or the text before the error. */
export function isStatusQuote(prefix: string): boolean {
  return STATUS_QUOTE_PATTERN.test(prefix);
}
