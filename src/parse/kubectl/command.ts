/** The arguments of the command that precedes some output. */
export interface KubectlCommand {
  /** As typed: `po`, `deploy`, `widgets.example.com`. */
  type?: string | undefined;
  name?: string | undefined;
  namespace?: string | undefined;
  /** True if a name, a selector or a pipe may have excluded some objects. */
  isFiltered?: boolean;
}

const COMMAND_PATTERN =
  /(?:^|[\s$#%>`])(?:kubectl|oc|kc?|flux)(?:\.exe)?((?: +-\S+(?: +[^\s-]\S*)??){0,6} +(?:get|describe|events)\b.*)/;
const NAMESPACE_FLAG_PATTERN = /\s(?:-n|--namespace)[ =]*([a-z\d-]+)/;
const FLAG_PATTERN = /\s(?:-[nolc]|--(?:namespace|context|kubeconfig|output|selector|sort-by))[ =]+\S+|\s-\S+/g;

/** Parses a line such as `$ kubectl -n shop describe rs cart | tail`. Returns null if `line` has no such command. */
export function parseKubectlCommand(line: string): KubectlCommand | null {
  const argumentText = COMMAND_PATTERN.exec(line)?.[1]?.split(/[|`>;]/)[0];
  if (argumentText === undefined) return null;
  const [, target = '', ...rest] = argumentText.replace(FLAG_PATTERN, '').trim().split(/\s+/);
  // Further words mean that the command is part of a sentence.
  const name = rest.length === 1 && /^[a-z\d][\w.-]*[a-z\d]$/.test(rest[0] ?? '') ? rest[0] : undefined;
  const [type, nameInTarget] = target.split('/');
  const isFiltered =
    (nameInTarget ?? name) !== undefined || /\s(?:-l|--(?:field-)?selector)|\|\s*(?:e?grep|head|tail)/.test(line);
  return { type, name: nameInTarget ?? name, namespace: NAMESPACE_FLAG_PATTERN.exec(argumentText)?.[1], isFiltered };
}

/** sosreport names each file after its command, with an underscore for each space. */
export function parseCommandFromFileName(file: string): KubectlCommand {
  return { namespace: /_(?:-n|--namespace)_([a-z\d-]+)(?:_[^/]*)?$/.exec(file)?.[1] };
}
