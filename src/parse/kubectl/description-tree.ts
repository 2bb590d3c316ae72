/** Parses `kubectl describe` output into a tree by indentation. */

const FIELD_PATTERN = /^([^:]{1,253}):(?:\s+(.*))?$/;
/** The fields that can follow a container's termination message, whose further lines are not indented. */
const AFTER_MESSAGE_PATTERN = /^\s+(?:Exit Code|Last State|Ready):\s/;

/** A line and the lines that are indented below it. */
export class DescriptionNode {
  readonly text: string;
  /** Empty if the line is not `key: value`. */
  readonly key: string;
  readonly value: string;
  readonly children: DescriptionNode[] = [];

  constructor(text: string) {
    const [, key = '', value = ''] = FIELD_PATTERN.exec(text) ?? [];
    this.text = text;
    this.key = key;
    this.value = value;
  }

  /** Returns the first child that has one of `keys`. */
  getChild(...keys: string[]): DescriptionNode | undefined {
    return this.children.find(({ key }) => keys.includes(key));
  }

  getValue(...keys: string[]): string | undefined {
    return this.getChild(...keys)?.value;
  }

  /** Returns the items of a field that has one per line. Empty for `<none>`. */
  listItems(): string[] {
    return [this.value, ...this.children.map(({ text }) => text)].filter((item) => !/^(?:<none>|<unset>|)$/.test(item));
  }

  /** Returns the cells of the children below the dashes that underline a table header. */
  listRows(): string[][] {
    const start = this.children.findIndex(({ text }) => /^-{3,}\s+-{3,}/.test(text));
    return start === -1 ? [] : this.children.slice(start + 1).map(({ text }) => text.split(/\s+/));
  }
}

export function parseDescriptionTree(lines: readonly string[]): DescriptionNode {
  const root = new DescriptionNode('');
  const ancestors: { node: DescriptionNode; indent: number }[] = [];
  let isInMessage = false;
  for (const line of lines) {
    if (isInMessage && !AFTER_MESSAGE_PATTERN.test(line)) continue;
    const indent = line.search(/\S/);
    while ((ancestors.at(-1)?.indent ?? -1) >= indent) ancestors.pop();
    const parent = ancestors.at(-1)?.node ?? root;
    const node = new DescriptionNode(line.trim());
    parent.children.push(node);
    ancestors.push({ node, indent });
    isInMessage = node.key === 'Message' && parent.key.endsWith('State');
  }
  return root;
}
