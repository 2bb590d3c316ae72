import type { Target } from './request.ts';

/** Subresources of the Namespace itself, as opposed to resources inside the namespace. */
const NAMESPACE_SUBRESOURCES = new Set(['status', 'finalize']);

/** Parses a URL `path` without its query. Returns null for a non-resource path such as `/readyz`. */
export function parseApiPath(path: string): { object: Target; subresource: string } | null {
  const [root, ...rest] = path.split('/').filter((segment) => segment !== '');
  if (root !== 'api' && root !== 'apis') return null;
  const group = root === 'api' ? '' : decodeSegment(rest.shift() ?? '');
  const segments = rest.slice(1).map(decodeSegment);
  if (segments[0] === 'watch') segments.shift();
  const isProxied = segments[0] === 'proxy';
  if (isProxied) segments.shift();

  const [first, namespace = '', third] = segments;
  const isNamespaced = first === 'namespaces' && third !== undefined && !NAMESPACE_SUBRESOURCES.has(third);
  const [resource, name = '', subresource = ''] = isNamespaced ? segments.slice(2) : segments;
  if (resource === undefined) return null;
  return {
    object: { group, resource, namespace: isNamespaced ? namespace : '', name },
    // In the legacy `proxy/` form, the segments after the name are the path on the proxy target.
    subresource: isProxied ? '' : subresource,
  };
}

/** Returns `segment` unchanged if it is not valid percent-encoding. */
function decodeSegment(segment: string): string {
  if (!segment.includes('%')) return segment;
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}
