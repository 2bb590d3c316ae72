import type { Source, SourceLocation } from '../../kubernetes/source.ts';
import type { ParseContext } from '../context.ts';
import { isPrefixedRecordStart, isRecordStart, type LinePart, stripPrefixes } from './prefixes.ts';

// oxlint-disable-next-line no-control-regex -- a colour code starts with the escape character
const COLOUR_CODE_PATTERN = /\x1b\[[\d;?]{0,64}[A-Za-z]/g;

export function stripColourCodes(text: string): string {
  return text.includes('\x1b') ? text.replace(COLOUR_CODE_PATTERN, '') : text;
}

/** Strips the prefixes and markers that tools and people add to a file's lines. */
export class Unwrapper {
  readonly #context: ParseContext;
  readonly #indentStripper = new PasteIndentStripper();
  readonly #sections: SectionTracker;

  constructor(context: ParseContext) {
    this.#context = context;
    this.#sections = new SectionTracker(context);
  }

  /** The source of a line that has no prefix. */
  get source(): Source {
    return this.#sections.source;
  }

  unwrap(raw: string, lineNumber: number): LinePart {
    const { source } = this;
    let text = stripColourCodes(raw);
    // Files that were saved on Windows and then joined have a byte order mark in the middle.
    if (text.charCodeAt(0) === 0xfeff) text = text.slice(1);
    text = this.#sections.processLine(text);
    // A container's own log is never a paste, so its indentation is preserved.
    if (source.container === null) text = this.#indentStripper.strip(text);
    const part = { text, source, lineNumber, timestamp: null, stream: null, isPartial: false };
    stripPrefixes(part, this.#context.sources);
    return part;
  }
}

const LEADING_INDENT_PATTERN = /^[ \t>]{1,256}/;

/** Strips the indentation or quote marks added by a paste, and keeps those of the original lines. */
class PasteIndentStripper {
  #indent = '';
  /** The last line with no indentation beyond `#indent`. */
  #lastUnindentedLine = '';

  strip(line: string): string {
    if (line === '') this.#lastUnindentedLine = '';
    else if (this.#indent !== '' && !line.startsWith(this.#indent)) this.#indent = '';
    let text = this.#indent === '' ? line : line.slice(this.#indent.length);
    const leadingText =
      text.charCodeAt(0) > 0x20 && text[0] !== '>' ? undefined : LEADING_INDENT_PATTERN.exec(text)?.[0];
    if (leadingText !== undefined) {
      const width = this.#measureIndent(leadingText, text.slice(leadingText.length));
      if (width === 0 && leadingText.length < text.length) return text;
      this.#indent += leadingText.slice(0, width);
      text = text.slice(width);
    }
    this.#lastUnindentedLine = text;
    return text;
  }

  #measureIndent(leadingText: string, rest: string): number {
    // klog indents the lines of a long value with a tab and closes it with ` >`, whatever the value quotes.
    if ((leadingText.startsWith('\t') || leadingText.startsWith(' >')) && isRecordStart(this.#lastUnindentedLine))
      return 0;
    if (isPrefixedRecordStart(rest)) return leadingText.length;
    const quotePrefixLength = leadingText.lastIndexOf('>') + 1;
    return quotePrefixLength > 0 && leadingText[quotePrefixLength] === ' ' ? quotePrefixLength + 1 : quotePrefixLength;
  }
}

/** `kubectl cluster-info dump`, which in older versions names no container. */
const DUMP_MARKER_PATTERN = /==== (START|END) logs for (?:container (\S+) of pod )?([^\s/]+)\/(\S+) ====$/;
/** `minikube logs` and `tail`. */
const HEADING_PATTERN = /^(?:\* )?==> (.{1,1024}) <==$/;
const CONTAINER_HEADING_PATTERN = /^([a-z][\w.-]*) \["?([\da-f]{12})[\da-f]*"?\]$/;
const UNIT_HEADING_PATTERN = /^(?:kubelet|Docker|containerd|CRI-O)$/;
/** A row of `crictl ps`: the container's ID first, and last the sandbox's ID, the pod and perhaps its namespace. */
const CRICTL_ROW_PATTERN = /^([\da-f]{12})[\da-f]* .* [\da-f]{12,13} +([a-z\d][a-z\d.-]*)(?: +([a-z\d-]+))?$/;
/** A row of `docker ps`, which ends in the name that the kubelet gave the container. */
const DOCKER_ROW_PATTERN = /^([\da-f]{12}) .* k8s_[^_]+_([^_]+)_([^_]+)_\S+$/;

export function startsWithSectionHeading(head: Buffer): boolean {
  return /^[\s*]*==> (?:Audit|Docker|container status|[\w.-]+ \[[\w"]+\]) <==/.test(head.toString('latin1', 0, 256));
}

/** Tracks the section markers in a file that concatenates the logs of several sources. */
class SectionTracker {
  /** The source of the current section. */
  source: Source;
  readonly #context: ParseContext;
  readonly #podsByContainerId = new Map<string, Partial<SourceLocation>>();
  #heading: string | null = null;
  /** Older versions of minikube put a bullet in front of every line. */
  #hasBullets = false;

  constructor(context: ParseContext) {
    this.#context = context;
    this.source = context.source;
  }

  /** Updates the current section, and returns `line` without its marker. */
  processLine(line: string): string {
    if (line.endsWith('====')) return this.#processDumpMarker(line);
    if (line.endsWith(' <==') && this.#processHeading(line)) return '';
    const text = this.#hasBullets && line.startsWith('* ') ? line.slice(2) : line;
    if (this.#heading === 'container status' && text.length < 1024) {
      const [, id, pod, namespace] =
        CRICTL_ROW_PATTERN.exec(text.trimEnd()) ?? DOCKER_ROW_PATTERN.exec(text.trimEnd()) ?? [];
      if (id !== undefined) this.#podsByContainerId.set(id, { pod, namespace });
    }
    return text;
  }

  /** If a log has no final newline, the marker is on the same line as its last entry. */
  #processDumpMarker(text: string): string {
    const match = DUMP_MARKER_PATTERN.exec(text.slice(-1024));
    if (match === null) return text;
    const [marker, markerType, container, namespace, pod] = match;
    const { source, sources } = this.#context;
    this.source = markerType === 'START' ? sources.refine(source, { namespace, pod, container }) : source;
    return text.slice(0, -marker.length);
  }

  #processHeading(line: string): boolean {
    const { source, sources } = this.#context;
    const heading = HEADING_PATTERN.exec(line)?.[1];
    // In a container's own log, a heading is that container's output.
    if (heading === undefined || source.pod !== null) return false;
    this.#heading = heading;
    this.#hasBullets = line.startsWith('* ');
    const [, container, id = ''] = CONTAINER_HEADING_PATTERN.exec(heading) ?? [];
    if (container !== undefined)
      this.source = sources.refine(source, { ...this.#podsByContainerId.get(id), container });
    else if (UNIT_HEADING_PATTERN.test(heading))
      this.source = sources.refine(source, { container: heading.toLowerCase() });
    else this.source = sources.resolvePath(source, heading);
    return true;
  }
}
