/** Prunes every request and response body that is shown or stored to what shows the fields that a write changed. */

import type { Bodies, Call, Target } from '../../kubernetes/request.ts';
import { memoize } from '../../util/collections.ts';
import { computeDigest } from '../../util/digest.ts';
import { asObject, isObject, type JsonObject } from '../../util/json.ts';
import { maskText } from '../../util/secrets/mask.ts';
import { StructureMasker } from '../../util/secrets/structure.ts';

const MAX_VALUE_LENGTH = 256;

/** The digest differs when the value does. It would confirm a guess, so every output replaces it with a counter. */
const maskValue = (value: string) => `<secret #${computeDigest(value, 4)}>`;
const maskShortString = memoize((text: string) => maskText(text, maskValue), 10_000);

const masker = new StructureMasker({
  maskValue,
  maskString: (text) =>
    text.length > MAX_VALUE_LENGTH ? `<${text.length} characters #${computeDigest(text, 8)}>` : maskShortString(text),
  omittedField: 'managedFields',
});

/** Their bodies contain tokens and describe no stored object. */
const CREDENTIAL_RESOURCES = new Set(['tokenreviews', 'oauthaccesstokens', 'oauthauthorizetokens', 'oauthclients']);

/** True if the request's bodies must not be retained unpruned, even in memory. */
export function isConfidential(object: Target | null, call: Call): boolean {
  return object === null || object.resource === 'secrets' || isTokenRequest(object, call);
}

function isTokenRequest(object: Target, call: Call): boolean {
  return CREDENTIAL_RESOURCES.has(object.resource) || call.subresource === 'token';
}

export function pruneBodies(event: JsonObject, object: Target | null, call: Call): Bodies | null {
  const { requestObject, responseObject } = event;
  const hasResponse = isObject(responseObject) && responseObject.kind !== 'Status' && !('items' in responseObject);
  if (object === null || (requestObject === undefined && !hasResponse)) return null;
  if (isTokenRequest(object, call)) return null;
  const pruneBody = (body: unknown) => masker.maskBody(body, object.resource);
  const request = call.verb.startsWith('delete')
    ? masker.maskBody(requestObject ?? null, null)
    : pruneBody(requestObject ?? null);
  return { request, response: hasResponse ? asObject(pruneBody(responseObject)) : null };
}
