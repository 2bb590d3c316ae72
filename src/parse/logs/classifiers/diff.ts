const MAX_FIELD_COUNT = 100;

/** A line of go-cmp: sign, indentation (in some builds with no-break spaces), and a map's key or a struct's field. */
const CMP_LINE_PATTERN = /^([-+ \u00a0])([ \u00a0\t]*)(?:"([^"]*)":|(\w+):)?/;
/** A heading of apimachinery's older `ObjectReflectDiff`, such as `object.Spec.Ports[0].Name:`. */
const REFLECT_HEADING_PATTERN = /^object([.[]\S*):$/;

/**
 * Returns the paths of the fields that a logged `diff` changes, without list indexes. Skips the first line, which has
 * only the type.
 */
export function parseChangedFields(diff: string): string[] {
  const lines = diff.split('\n').slice(1);
  const paths = lines.some((line) => REFLECT_HEADING_PATTERN.test(line))
    ? lines.map(parseReflectPath)
    : parseCmpPaths(lines);
  // An unstructured object keeps its content in a field called `Object`.
  const fields = paths.map((keys) => keys.filter((key, depth) => key && (depth > 0 || key !== 'object')).join('.'));
  return [...new Set(fields)].filter((field) => field !== '').slice(0, MAX_FIELD_COUNT);
}

/** Converts a Go field name to its conventional JSON name: `ClusterIP` to `clusterIP`, `DNSPolicy` to `dnsPolicy`. */
function toJsonFieldName(goName: string): string {
  if (goName === 'ObjectMeta') return 'metadata';
  if (goName === 'TypeMeta') return '';
  return goName.replace(/^[A-Z]+(?=[A-Z][a-z]{2})|^[A-Z]+/, (capitals) => capitals.toLowerCase());
}

function parseReflectPath(line: string): string[] {
  const path = REFLECT_HEADING_PATTERN.exec(line)?.[1] ?? '';
  return Array.from(path.matchAll(/\.(\w+)|\[([^[\]]*)\]/g), ([, field, key = '']) =>
    field === undefined ? key.replace(/^\d+$/, '') : toJsonFieldName(field),
  );
}

const MAX_DEPTH = 64;

function parseCmpPaths(lines: string[]): string[][] {
  const paths: string[][] = [];
  const parents: { indent: number; key: string; changed: boolean }[] = [];
  for (const line of lines) {
    const [, sign, padding, mapKey, field] = CMP_LINE_PATTERN.exec(line) ?? [];
    if (padding === undefined) continue;
    while ((parents.at(-1)?.indent ?? -1) >= padding.length) parents.pop();
    if (parents.length === MAX_DEPTH || parents.at(-1)?.changed || /^[})]/.test(line.slice(padding.length + 1)))
      continue;
    const changed = sign === '+' || sign === '-';
    parents.push({ indent: padding.length, key: mapKey ?? toJsonFieldName(field ?? ''), changed });
    if (changed) paths.push(parents.map(({ key }) => key));
  }
  return paths;
}
