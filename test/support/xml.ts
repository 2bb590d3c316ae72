import { SaxesParser } from 'saxes';

/** Returns every element in document order. Throws if `xml` is not well formed. */
export function parseXmlElements(xml: string) {
  const elements = [];
  const parser = new SaxesParser();
  parser.on('opentag', ({ name, attributes }) => elements.push({ name, attributes, text: '' }));
  parser.on('text', (text) => {
    if (elements.length > 0) elements.at(-1).text += text;
  });
  parser.write(xml).close();
  return elements;
}
