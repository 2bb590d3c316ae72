import type { PageData } from '../data.ts';
import { type Child, createButton, createHtml } from './dom.ts';

/** Appends the page's layout and header to the document, and returns its `main` element. */
export function showPageLayout({ inputs, toolVersion }: PageData, ...heading: Child[]): HTMLElement {
  const names = inputs.map((input) => (input === '-' ? 'standard input' : input));
  const source = createHtml('span', { class: 'source' }, names.join(', '));
  const brand = createHtml('span', { class: 'brand' }, 'inquest', createHtml('span', {}, ` ${toolVersion}`));
  const topBar = createHtml('div', { class: 'top-bar' }, brand, source, createThemeButton());
  const main = createHtml('main', {}, createHtml('header', {}, topBar, ...heading));
  document.body.append(createHtml('div', { class: 'layout' }, main));
  return main;
}

function createThemeButton(): HTMLElement {
  let isDark = matchMedia('(prefers-color-scheme: dark)').matches;
  const getLabel = () => (isDark ? 'Light theme' : 'Dark theme');
  const element = createButton(getLabel(), () => {
    isDark = !isDark;
    document.documentElement.dataset.theme = isDark ? 'dark' : 'light';
    element.textContent = getLabel();
  });
  return element;
}
