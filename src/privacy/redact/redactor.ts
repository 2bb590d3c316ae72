import { maskAuditEvent, maskResult, parseAuditEvent } from '../mask.ts';
import { rewriteStrings } from '../rewrite.ts';
import { redactEmails, redactIps } from './addresses.ts';
import { redactDomains } from './domains.ts';
import { type KnownName, NameCollector } from './names.ts';
import { Pseudonyms } from './pseudonyms.ts';

/** These fields hold inquest's or Kubernetes' fixed terms, even if a host or user has the same name. */
const VOCABULARY_FIELDS = new Set(
  'rule code severity confidence kind level verb stage status needs by resource subresource server'.split(' '),
);
const GENERATED_FIELDS = new Set(['id', 'causedBy', 'fingerprints', 'time', 'completed', 'firstSeen', 'lastSeen']);

/** Replaces addresses, host names and user names. Keeps state, so that a listing can be redacted page by page. */
export class Redactor {
  readonly names = new NameCollector();
  readonly #pseudonyms: Pseudonyms;

  constructor(inputs: readonly string[]) {
    this.#pseudonyms = new Pseudonyms(inputs);
  }

  redact<Result>(result: Result): Result {
    // Redact an audit event as a parsed value, so that it remains valid JSON.
    const events = new Map<string, unknown>();
    const maskedResult = maskResult(
      rewriteStrings(result, (text, field) => {
        const event = field === 'original' ? parseAuditEvent(text) : null;
        if (event === null) return text;
        const placeholder = `\0${events.size}`;
        events.set(placeholder, maskAuditEvent(event));
        return placeholder;
      }),
    );
    this.names.collectNames([maskedResult, [...events.values()]]);

    const redactedCache = new Map<string, string>();
    const rewriteString = (text: string, field: string): string => {
      if (field === 'original' && events.has(text))
        return JSON.stringify(rewriteStrings(events.get(text), rewriteString));
      if (GENERATED_FIELDS.has(field) && /^[\da-fTZ:.-]{8,}$/.test(text) && !/^[\d.]+$/.test(text)) return text;
      if (VOCABULARY_FIELDS.has(field) && /^[A-Za-z-]+$/.test(text)) return text;
      return redactedCache.getOrInsertComputed(text, () => this.#redactText(text));
    };
    return rewriteStrings(maskedResult, rewriteString);
  }

  #redactText(text: string): string {
    const pseudonyms = this.#pseudonyms;
    const emailsRedacted = redactEmails(text, (address) => pseudonyms.getPseudonym('email', address.toLowerCase()));
    const namesRedacted = this.names.knownNames.replace(emailsRedacted, (knownName, before, after) =>
      isNameOccurrence(knownName, before, after) ? pseudonyms.getPseudonym(knownName.kind, knownName.name) : null,
    );
    const hostsRedacted = redactDomains(redactIps(namesRedacted, pseudonyms), this.names, pseudonyms);
    return this.names.fragments.replace(hostsRedacted, (kind, fragment) => pseudonyms.getPseudonym(kind, fragment));
  }
}

/** A user `admin` does not match in `cluster-admin` or `system:admin`, but a node does match after `system:node:`. */
function isNameOccurrence({ kind, isCommon }: KnownName, before: string, after: string): boolean {
  if (!isCommon) return true;
  return !(kind === 'user' ? /^[-_.:]$/ : /^[-_.]$/).test(before) && !/^[-_.:]\w/.test(after);
}
