import { decodeRequest } from '../../src/parse/audit/decode.ts';

const SOURCE = { input: 'audit.log', file: 'audit.log', node: null };

/** Decodes audit events into `Request` objects, for tests of functions that take a list of requests. */
export const decodeRequests = (events) =>
  events.map((event, index) => decodeRequest(JSON.parse(JSON.stringify(event)), SOURCE, index + 1, null));
