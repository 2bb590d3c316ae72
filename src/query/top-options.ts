/** The dimensions and sort keys of `top`. */

export const DIMENSIONS = [
  'user',
  'pod',
  'useragent',
  'verb',
  'resource',
  'subresource',
  'namespace',
  'object',
  'httpstatus',
  'node',
  'sourceip',
  'group',
  'minute',
] as const;
export type Dimension = (typeof DIMENSIONS)[number];

export const TOP_SORTS = ['count', 'errors', 'error-rate', 'p50', 'p99', 'name'] as const;
export type TopSort = (typeof TOP_SORTS)[number];
