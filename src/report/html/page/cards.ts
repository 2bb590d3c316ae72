/** A list of cards with filters and a navigation index. Navigates to the card named by the URL fragment. */

import { compareStrings, formatCount } from '../../../util/format-text.ts';
import { type Child, createButton, createFootnote, createHtml, setChildren } from './dom.ts';

interface CardList {
  /** Singular noun for a card. */
  noun: string;
  contents: CardContent[];
  choices: SelectFilter[];
  truncationNote: string | null;
}

export const capitalize = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

export function showCards(main: HTMLElement, { noun, contents, choices, truncationNote }: CardList): void {
  const cards = contents.map((content) => new Card(content));
  const countElement = createHtml('span', { class: 'muted', role: 'status' });
  const clearFilters = () => {
    filters.element.reset();
    applyFilters();
  };
  const clearButton = createButton('Clear the filters', clearFilters);
  const emptyMessage = createHtml('p', { class: 'empty-state' }, `No ${noun} matches. `, clearButton);
  const applyFilters = () => {
    for (const card of cards) card.isShown = filters.matchesCard(card.content);
    const visibleCount = cards.filter((card) => card.isShown).length;
    countElement.textContent = `${visibleCount < cards.length ? `${formatCount(visibleCount)} of ` : ''}${formatCount(cards.length)}`;
    emptyMessage.hidden = visibleCount > 0;
  };
  const title = `${capitalize(noun)}s`;
  const filters = new CardFilterForm(`Search ${noun}s`, choices, contents, applyFilters);
  if (cards.length > 0) {
    const heading = createHtml('h2', {}, `${title} `, countElement);
    const header = createHtml('div', { class: 'cards-header' }, heading, filters.element);
    const elements = cards.map(({ element }) => element);
    main.append(createHtml('section', {}, header, createFootnote(truncationNote), emptyMessage, ...elements));
    const topLink = createHtml('a', { href: '#top', class: 'top' }, 'Top');
    main.after(createHtml('nav', { class: 'index', 'aria-label': title }, topLink, ...cards.map(({ link }) => link)));
  }
  applyFilters();
  const notice = createHtml('p', { class: 'notice', role: 'alert', hidden: '' });
  main.querySelector('h1')?.before(notice);
  handleHashNavigation((id) => {
    const card = cards.find(({ element }) => element.id === id);
    notice.hidden = card !== undefined || id === '' || id === 'top';
    if (!notice.hidden) {
      const reason = truncationNote ?? 'It may be from another report.';
      setChildren(notice, `The link leads to “${id}”, but this page has no such ${noun}. ${reason}`);
      scrollTo(0, 0);
    }
    if (card === undefined) return;
    // A reload clears the filters and card bodies, so a restored scroll position would show a different card.
    history.scrollRestoration = 'manual';
    if (!card.isShown) clearFilters();
    card.reveal();
  });
}

function handleHashNavigation(navigate: (id: string) => void): void {
  const navigateToHash = () => navigate(location.hash.slice(1));
  addEventListener('hashchange', navigateToHash);
  // Clicking a link to the current fragment fires no `hashchange` event.
  addEventListener('click', ({ target }) => {
    if (target instanceof Element && target.closest('a')?.hash === location.hash) navigateToHash();
  });
  navigateToHash();
}

interface SelectFilter {
  /** The filter's label, and the key into each card's `values`. */
  name: string;
  /** The label of the option that matches every card. */
  allLabel: string;
  /** The order of the options. The default is alphabetical. */
  order?: readonly string[];
}

/** The form that filters the cards. A card matches if it contains every search word. */
class CardFilterForm {
  readonly element: HTMLFormElement;
  readonly #search: HTMLInputElement;
  readonly #selects: [name: string, select: HTMLSelectElement][];
  readonly #texts = new Map<CardContent, string>();

  constructor(prompt: string, choices: SelectFilter[], allCards: CardContent[], onChange: () => void) {
    this.#search = createHtml('input', { type: 'search', placeholder: prompt, 'aria-label': prompt });
    this.#selects = choices.map((choice) => [choice.name, createSelect(choice, allCards)]);
    const selects = this.#selects.map(([, select]) => select.length > 1 && select);
    this.element = createHtml('form', { class: 'filters', role: 'search' }, this.#search, ...selects);
    this.element.addEventListener('input', onChange);
    this.element.addEventListener('submit', (event) => event.preventDefault());
  }

  matchesCard(card: CardContent): boolean {
    const words = this.#search.value.toLowerCase().split(/\s+/).filter(Boolean);
    return (
      this.#selects.every(([name, { value }]) => value === '' || card.values[name]?.includes(value)) &&
      words.every((word) => this.#getSearchText(card).includes(word))
    );
  }

  #getSearchText(card: CardContent): string {
    const text =
      this.#texts.get(card) ??
      [...card.getSearchTexts(), ...Object.values(card.values).flat()].join('\n').toLowerCase();
    this.#texts.set(card, text);
    return text;
  }
}

function createSelect({ name, allLabel, order = [] }: SelectFilter, cards: CardContent[]): HTMLSelectElement {
  const values = cards.flatMap((card) => card.values[name] ?? []);
  const options = [...Map.groupBy(values, (value) => value)]
    .sort(([a], [b]) => order.indexOf(a) - order.indexOf(b) || compareStrings(a, b))
    .map(([value, { length }]) => createHtml('option', { value }, `${value} (${formatCount(length)})`));
  return createHtml('select', { 'aria-label': name }, createHtml('option', { value: '' }, allLabel), ...options);
}

export interface CardContent {
  id: string;
  /** The number of causes above the card. */
  depth: number;
  isOpen: boolean;
  heading: Child[];
  /** The card's entry in the navigation index. */
  entry: Child[];
  /** The card's values for each filter, keyed by filter name. */
  values: Record<string, string[]>;
  /** Returns the strings that a search matches against. */
  getSearchTexts(): (string | null)[];
  fillBody(body: HTMLElement): void;
}

const MAX_INDENT_DEPTH = 3;

/** Displays a finding or an object's timeline. The body is built once the card is open and near the viewport. */
class Card {
  readonly content: CardContent;
  readonly element: HTMLDetailsElement;
  readonly link: HTMLElement;
  readonly #body = createHtml('div', { class: 'body' });

  constructor(content: CardContent) {
    const { id, isOpen, heading, entry } = content;
    const depth = { 'data-depth': Math.min(content.depth, MAX_INDENT_DEPTH) || null };
    this.content = content;
    const attributes = { id, class: 'card', tabindex: -1, open: isOpen ? '' : null, ...depth };
    this.element = createHtml('details', attributes, createHtml('summary', {}, ...heading), this.#body);
    this.link = createHtml('a', { href: `#${id}`, ...depth }, ...entry);
    this.#observeVisibility();
  }

  get isShown(): boolean {
    return !this.element.hidden;
  }

  set isShown(isShown: boolean) {
    this.element.hidden = this.link.hidden = !isShown;
  }

  reveal(): void {
    this.element.open = true;
    this.#buildBody();
    this.element.scrollIntoView();
    this.element.focus({ preventScroll: true });
  }

  #observeVisibility(): void {
    const { element, link } = this;
    const observeIntersection = (rootMargin: string, onChange: (isIntersecting: boolean) => void) =>
      new IntersectionObserver((entries) => onChange(entries.at(-1)?.isIntersecting === true), { rootMargin }).observe(
        element,
      );
    let isNear = false;
    observeIntersection('600px', (isIntersecting) => (isNear = isIntersecting) && this.#buildBody());
    observeIntersection('-25% 0px -74%', (isIntersecting) => link.setAttribute('aria-current', String(isIntersecting)));
    element.addEventListener('toggle', () => isNear && this.#buildBody());
    addEventListener('beforeprint', () => this.#buildBody());
  }

  #buildBody(): void {
    if (!this.element.open || !this.isShown || this.#body.hasChildNodes()) return;
    this.content.fillBody(this.#body);
  }
}
