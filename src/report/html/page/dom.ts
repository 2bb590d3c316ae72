/** All page elements are created here. Strings become text nodes, so input text is never parsed as markup. */
import { sanitize } from '../../sanitize.ts';

export type Child = Node | string | null | false | undefined;
export type Attributes = Record<string, string | number | null>;

type HtmlTag = keyof HTMLElementTagNameMap;
type SvgTag = keyof SVGElementTagNameMap;

export function createHtml<Tag extends HtmlTag>(tag: Tag, attributes: Attributes, ...children: Child[]) {
  return populateElement(document.createElement(tag), attributes, children);
}

export function createSvg<Tag extends SvgTag>(tag: Tag, attributes: Attributes, ...children: Child[]) {
  return populateElement(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

export const createMutedText = (text: Child): HTMLElement => createHtml('span', { class: 'muted' }, text);

export const createFootnote = (text: string | null): Child => text && createList([text], 'footnote');

function populateElement<T extends Element>(element: T, attributes: Attributes, children: readonly Child[]): T {
  for (const [name, value] of Object.entries(attributes)) if (value !== null) element.setAttribute(name, String(value));
  setChildren(element, ...children);
  return element;
}

export function setChildren(element: Element, ...children: Child[]): void {
  element.replaceChildren(...children.flatMap((child) => (typeof child === 'string' ? sanitize(child) : child || [])));
}

export function createButton(label: string, onClick: () => void, attributes: Attributes = {}): HTMLButtonElement {
  const element = createHtml('button', { type: 'button', ...attributes }, label);
  element.addEventListener('click', onClick);
  return element;
}

/** Renders text in which backticks delimit code. */
export function renderProse(text: string): Child[] {
  const parts = text.split('`');
  if (parts.length % 2 === 0) return wrapDurations(text);
  return parts.flatMap((part, index) => (index % 2 ? createHtml('code', {}, part) : wrapDurations(part)));
}

/** Prevents a line break between a number and its unit. */
function wrapDurations(text: string): Child[] {
  return text
    .split(/(\d (?:µs|ms|s|min|h))\b/)
    .map((part, index) => (index % 2 ? createHtml('span', { class: 'nowrap' }, part) : part));
}

export function createList(items: readonly string[], className: string): HTMLElement | null {
  const elements = items.map((item) => createHtml('li', {}, ...renderProse(item)));
  return elements.length === 0 ? null : createHtml('ul', { class: className }, ...elements);
}

/** Creates a description list, omitting entries without a value. */
export function createFieldList(className: string, entries: [label: string, ...value: Child[]][]): HTMLElement {
  const pairs = entries
    .filter(([, first]) => first)
    .map(([label, ...value], index, allEntries) => {
      const term = createHtml('dt', { class: label === allEntries[index - 1]?.[0] ? 'repeated' : null }, label);
      return createHtml('div', {}, term, createHtml('dd', {}, ...value));
    });
  return createHtml('dl', { class: className }, ...pairs);
}

export function createTable(className: string, headings: readonly string[], rows: readonly Child[][]): HTMLElement {
  const head = createHtml('tr', {}, ...headings.map((heading) => createHtml('th', { scope: 'col' }, heading)));
  const body = rows.map((cells) => createHtml('tr', {}, ...cells.map((cell) => createHtml('td', {}, cell))));
  return createHtml('table', { class: className }, createHtml('thead', {}, head), createHtml('tbody', {}, ...body));
}
