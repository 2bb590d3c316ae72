import type { InputFile } from '../input/input-file.ts';
import { getFullPath, parseSourceLocation } from '../input/source-location.ts';
import { createSource, type Source, UNKNOWN_LOCATION, UNSELECTED } from '../kubernetes/source.ts';
import { CorruptInputError } from '../util/errors.ts';
import type { FormatReader, ParseContext } from './context.ts';
import { AuditYamlReader } from './documents/audit-yaml.ts';
import { CsvReader } from './documents/csv.ts';
import { readEtcdctl } from './etcdctl.ts';
import { ObjectYamlReader, readCollectionTime } from './objects/read.ts';
import { ParseErrorLog } from './parse-errors.ts';
import { joinMessages } from './pastes/messages.ts';
import { PasteReader, readQuotedErrors } from './pastes/reader.ts';
import { normalizePaste, splitPastedLines } from './pastes/repair.ts';
import { type ParseOptions, type Sink, TrackingSink } from './sink.ts';
import { detectFileFormat, type FileFormat, isLogUnavailableMessage } from './text/detect-format.ts';
import { closeText, type DecodedText, openText } from './text/encoding.ts';
import { TextReader } from './text/reader.ts';
import { SourceRegistry } from './wrappers/source-registry.ts';
import { startsWithSectionHeading } from './wrappers/unwrapper.ts';

/** Parses one file of any format into `sink`. A file that yields no records is reported as skipped or corrupt. */
export async function parseInputFile(inputFile: InputFile, sink: Sink, options: ParseOptions): Promise<void> {
  const { input, file } = inputFile;
  const path = getFullPath(inputFile);
  const bytes = inputFile.isGzipped
    ? (await import('../input/gzip.ts')).gunzipTransient(inputFile.bytes)
    : inputFile.bytes;
  const text = await openText(bytes);
  const format = detectFileFormat(text.head, path);
  // Most must-gather files are objects, which carry their own location. So do the sections of `minikube logs`, whose
  // usual file name matches that of a pod log in a dump.
  const location =
    format.kind === 'object-yaml' || startsWithSectionHeading(text.head) ? UNKNOWN_LOCATION : parseSourceLocation(path);
  const source = createSource(location, input, file);
  const context = {
    source,
    sources: new SourceRegistry(source),
    sink: new TrackingSink(sink),
    options,
    parseErrors: new ParseErrorLog(options.limits),
    hasObjects: false,
  };
  const { parseErrors } = context;
  let skipReason: string;
  try {
    skipReason = await readByFormat(format, text, context);
    if (!parseErrors.isTruncated && (inputFile.isGzipped || inputFile.isExtracted))
      await discardRemainder(text, parseErrors);
  } finally {
    await closeText(text);
  }
  // A file with only NUL byte runs and no records is corrupt only if it is named like a log.
  const isBinary = parseErrors.hasOnlyNulByteRuns && !/\.log\b/.test(file);
  if (context.sink.hasOutput || !(isBinary || parseErrors.isEmpty)) parseErrors.sendTo(sink, source);
  else sink.emit({ type: 'skippedFile', value: { input, file, reason: isBinary ? 'binary' : skipReason } });
}

/** An archive can be truncated inside a file that is not parsed, and only that file's stream throws the error. */
async function discardRemainder(text: DecodedText, parseErrors: ParseErrorLog): Promise<void> {
  try {
    for await (const _ of text.chunks);
  } catch (error) {
    if (!(error instanceof CorruptInputError)) throw error;
    parseErrors.reportUnparsedTruncation(error.message);
  }
}

const NOT_RECOGNISED_REASON = 'no records recognised';

/** Returns the skip reason to report if the file yields no records. */
async function readByFormat(format: FileFormat, text: DecodedText, context: ParseContext): Promise<string> {
  const { options } = context;
  const readWith = (reader: FormatReader) => readAllChunks(text, reader, context);
  switch (format.kind) {
    case 'other':
      return format.reason;
    case 'empty':
      // A file can be empty because its stream failed before the first byte.
      await readWith(new TextReader(context));
      return 'empty';
    case 'collection-time':
      readCollectionTime(text.head.toString(), context.sink);
      return NOT_RECOGNISED_REASON;
    case 'etcdctl':
      readEtcdctl(text.head.toString(), context);
      return NOT_RECOGNISED_REASON;
    case 'object-yaml': {
      if (!options.objects) return UNSELECTED.objects;
      await readWith(new ObjectYamlReader(context));
      if (context.sink.hasOutput && mayBePaste(context.source))
        readQuotedErrors(joinMessages(splitPastedLines(normalizePaste(text.head.toString()))), context);
      return 'YAML with no Kubernetes objects';
    }
    case 'audit-yaml':
      await readWith(new AuditYamlReader(context));
      return NOT_RECOGNISED_REASON;
    case 'csv':
      await readWith(await CsvReader.open(context, format.delimiter));
      return NOT_RECOGNISED_REASON;
    case 'lines':
      if (context.source.pod !== null && text.head.length < 2048 && isLogUnavailableMessage(text.head.toString()))
        return 'kubectl error: log unavailable';
      await readWith(mayBePaste(context.source) ? new PasteReader(context) : new TextReader(context));
      if (options.logs === 'none') return UNSELECTED.logs;
      if (!context.hasObjects) return NOT_RECOGNISED_REASON;
      return options.objects ? 'empty list' : UNSELECTED.objects;
  }
}

/** Files that a collector wrote into a bundle were never copied from a terminal, so they are not pastes. */
function mayBePaste({ input, file, container }: Source): boolean {
  return container === null && (file === input || /^(?:[^/]+\/)?[^/]+\.(?:txt|md)$/.test(file));
}

async function readAllChunks(text: DecodedText, reader: FormatReader, { sink, parseErrors }: ParseContext) {
  try {
    for await (const chunk of text.chunks) {
      await reader.write(chunk);
      await sink.drain();
    }
  } catch (error) {
    if (!(error instanceof CorruptInputError)) throw error;
    parseErrors.reportTruncation(error.message, reader.lineCount);
  }
  await reader.end();
}
