/** SVG neither wraps nor truncates text, so labels are measured before they are positioned. */

/** Must match the chart fonts in the style sheet. */
const FONTS = { label: '400 11.5px', title: '600 12px' };
type Font = keyof typeof FONTS;

const MAX_TEXT_LENGTH = 160;
const NAME_SUFFIX_LENGTH = 8;

const widthCache = new Map<string, number>();
const context = document.createElement('canvas').getContext('2d');

export function measureTextWidth(text: string, font: Font = 'label'): number {
  if (context === null) return text.length * 7;
  const key = `${font} ${text}`;
  let width = widthCache.get(key);
  if (width === undefined) {
    context.font = `${FONTS[font]} ${getComputedStyle(document.body).fontFamily}`;
    width = context.measureText(text).width;
    widthCache.set(key, width);
  }
  return width;
}

/** Returns `''` if too little of `text` fits in `maxWidth`. A name keeps its suffix, which tells replicas apart. */
export function truncateToFit(text: string, maxWidth: number, font: Font = 'label', isName = font === 'title'): string {
  const suffixLength = isName ? NAME_SUFFIX_LENGTH : 0;
  let [result, length] = [text, Math.min(text.length, MAX_TEXT_LENGTH)];
  const truncateAtLength = () =>
    `${text.slice(0, length - suffixLength).trimEnd()}…${text.slice(text.length - suffixLength)}`;
  if (length < text.length) result = truncateAtLength();
  while (measureTextWidth(result, font) > maxWidth) {
    length = Math.min(length - 1, Math.floor((length * maxWidth) / measureTextWidth(result, font)));
    if (length < suffixLength + 4) return '';
    result = truncateAtLength();
  }
  return result;
}
