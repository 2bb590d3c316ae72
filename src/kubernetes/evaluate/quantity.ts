import type { ResourceList } from '../spec.ts';

/** A count of 10⁻⁹ units, the API's own precision, so that sums and comparisons are exact. */
export type Quantity = bigint;

export const ONE_UNIT: Quantity = 10n ** 9n;

const DECIMAL_SUFFIXES = ['n', 'u', 'm', '', 'k', 'M', 'G', 'T', 'P', 'E'];
const BINARY_SUFFIXES = ['', 'Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei'];
const QUANTITY = /^([+-]?)(?=\.?\d)(\d{0,40})(?:\.(\d{0,40}))?(?:([KMGTPE]i)|([numkMGTPE])|[eE]([+-]?\d{1,2}))?$/;

/** Rounds away from zero, like the API. Undefined if `text` is absent or is not a quantity. */
export function parseQuantity(text: string | undefined): Quantity | undefined {
  const match = QUANTITY.exec(text?.trim() ?? '');
  if (!match) return undefined;
  const [, sign, whole = '', fraction = '', binary = '', decimal = '', exponent = '0'] = match;
  const digits = BigInt(whole + fraction) * 1024n ** BigInt(BINARY_SUFFIXES.indexOf(binary));
  const scale = 3 * DECIMAL_SUFFIXES.indexOf(decimal) + Number(exponent) - fraction.length;
  const factor = 10n ** BigInt(Math.abs(scale));
  const magnitude = scale >= 0 ? digits * factor : (digits + factor - 1n) / factor;
  return sign === '-' ? -magnitude : magnitude;
}

/** Uses the largest exact suffix, and prefers binary suffixes if `resource` is measured in bytes. */
export function formatQuantity(quantity: Quantity, resource = ''): string {
  if (quantity === 0n) return '0';
  const isBytes = /(?:memory|storage)$|hugepages-/.test(resource);
  const isMultipleOf = (units: bigint) => quantity % (units * ONE_UNIT) === 0n;
  const isBinary = isBytes && (isMultipleOf(1024n ** 2n) || (isMultipleOf(1024n) && !isMultipleOf(1000n ** 2n)));
  const [base, suffixes] = isBinary ? [1024n, BINARY_SUFFIXES] : [1000n, DECIMAL_SUFFIXES];
  let value = isBinary ? quantity / ONE_UNIT : quantity;
  let index = 0;
  for (; index < suffixes.length - 1 && value % base === 0n; index++) value /= base;
  return `${value}${suffixes[index]}`;
}

/** Omits the entries that are not quantities. */
export function parseResourceList(list: ResourceList): Map<string, Quantity> {
  const quantities = new Map<string, Quantity>();
  for (const [resource, text] of Object.entries(list)) {
    const quantity = parseQuantity(text);
    if (quantity !== undefined) quantities.set(resource, quantity);
  }
  return quantities;
}
