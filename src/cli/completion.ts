/** Shell completion. kubectl and each shell's script run `__complete` with the words of the current line. */

import { type Command, defineCommand } from '../commands/command.ts';
import { defineCliFlag } from '../commands/options.ts';
import { defineOption, type ValueType } from '../filter/option-table.ts';
import { createChoiceType } from '../filter/value-types.ts';
import { type CommandLoaders, DEFAULT_COMMAND, getOptionTable, HELP_SUMMARY } from './adapter.ts';

/** Neither the bash-completion package nor a bash newer than 3.2, which macOS ships, is required. */
const BASH_SCRIPT = String.raw`# bash completion for inquest
_inquest() {
  local cur=$\{COMP_WORDS[COMP_CWORD]} line word words=() files=
  # bash splits --flag=value into three words.
  for word in "$\{COMP_WORDS[@]:1:COMP_CWORD-1}"; do [[ $word == = ]] || words+=("$word"); done
  [[ $cur == = ]] && cur=
  COMPREPLY=()
  while IFS= read -r line; do
    case $line in
      :0) files=-f ;;
      :16) files=-d ;;
      :*) ;;
      *) COMPREPLY+=("$\{line%%$'\t'*}") ;;
    esac
  done < <("$\{1/#\~/$HOME}" __complete "$\{words[@]}" "$cur" 2>/dev/null)
  if [[ -n $files ]]; then
    while IFS= read -r line; do COMPREPLY+=("$line"); done < <(compgen "$files" -- "$cur")
  else
    compopt +o filenames 2>/dev/null || true
  fi
}
complete -o filenames -F _inquest inquest kubectl-inquest
`;

/** Works both when it is sourced and as a file named `_inquest` on `$fpath`. */
const ZSH_SCRIPT = String.raw`#compdef inquest kubectl-inquest
_inquest() {
  local -a lines candidates
  local ret=1
  lines=("$\{(@f)$($\{~words[1]} __complete "$\{(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")
  candidates=("$\{(@)$\{(@)lines[1,-2]}/$'\t'/:}")
  compset -P 1 '-*='
  _describe inquest candidates && ret=0
  case $lines[-1] in
    :0) _files && ret=0 ;;
    :16) _files -/ && ret=0 ;;
  esac
  return ret
}
if [[ $funcstack[1] == _inquest ]]; then
  _inquest "$@"
else
  (($+functions[compdef])) || { autoload -Uz compinit && compinit; }
  compdef _inquest inquest kubectl-inquest
fi
`;

const FISH_SCRIPT = String.raw`# fish completion for inquest
function __inquest_complete
  set -l words (commandline -opc)
  set -l current (commandline -ct)
  set -l flag (string match -r -- '^-[^=]*=' "$current")
  set -l value (string replace -r -- '^-[^=]*=' '' "$current")
  set -l lines ($words[1] __complete $words[2..] "$current" 2>/dev/null)
  switch "$lines[-1]"
    case :0
      set -a lines (__fish_complete_path "$value")
    case :16
      set -a lines (__fish_complete_directories "$value")
  end
  printf '%s\n' "$flag"(string match -rv -- '^:\d+$' $lines)
end
complete -c inquest -f -a '(__inquest_complete)'
complete -c kubectl-inquest -f -a '(__inquest_complete)'
`;

const SCRIPTS = { bash: BASH_SCRIPT, zsh: ZSH_SCRIPT, fish: FISH_SCRIPT };

export const command = defineCommand({
  summary: 'print shell completions',
  description: 'Prints a script that completes commands, flags and their values.',
  examples: [
    ['source <(inquest completion bash)', 'In ~/.bashrc'],
    ['source <(inquest completion zsh)', 'In ~/.zshrc, after compinit'],
    ['inquest completion fish > ~/.config/fish/completions/inquest.fish', 'Once, for fish'],
  ],
  arguments: {
    shell: defineOption('<shell>', 'the shell to write it for', createChoiceType(['bash', 'zsh', 'fish']), {
      isRequired: true,
    }),
  },
  inputs: 'none',
  options: {},
  // The scripts escape the brace of a shell expansion, which would otherwise begin a template substitution.
  execute: async (_context, { shell }) => SCRIPTS[shell].replaceAll(String.raw`$\{`, '${'),
  skipsMasking: true,
  renderers: { text: async (script) => script },
  isStreamed: () => true,
});

/** Cobra's completion directives. With `files` or `directories`, the shell completes paths. */
const DIRECTIVES = { files: ':0', none: ':4', directories: ':16' };

const FILES: ValueType = { expected: 'a path', completion: 'files' };

/**
 * The last of `words` is the one being typed, and may be empty. Returns the candidates, each optionally followed by a tab
 * and a description, and then a directive. Loads only the command on the line, since it runs on every Tab key press.
 */
export async function completeWords(loaders: CommandLoaders, words: readonly string[]): Promise<string[]> {
  const [previousWords, currentWord = ''] = [words.slice(0, -1), words.at(-1)];
  const filterByPrefix = (candidates: string[]) => candidates.filter((word) => word.startsWith(currentWord));
  if (previousWords[0] === 'help') return [...filterByPrefix([...loaders.keys()]), DIRECTIVES.none];
  if (previousWords.length === 0 && !currentWord.startsWith('-')) {
    const names = filterByPrefix([...loaders.keys(), 'help']);
    const getSummary = async (name: string) => (await loaders.get(name)?.())?.command.summary ?? HELP_SUMMARY;
    return [...(await Promise.all(names.map(async (name) => `${name}\t${await getSummary(name)}`))), DIRECTIVES.files];
  }
  const definition = (await (loaders.get(previousWords[0] ?? '') ?? loaders.get(DEFAULT_COMMAND))?.())?.command;
  const flags = definition ? listFlags(definition) : [];
  const findValueType = (word?: string) => flags.find(({ name }) => name === word)?.valueType;
  const argument = Object.values(definition?.arguments ?? {}).find((type) => type.choices ?? type.completion) ?? FILES;
  if (previousWords.includes('--')) return completeValue(argument, currentWord);
  const pendingType = findValueType(previousWords.at(-1));
  if (pendingType || !currentWord.startsWith('-')) return completeValue(pendingType ?? argument, currentWord);
  // The shell scripts restore the `--flag=` prefix themselves.
  const [flag, value] = currentWord.split(/=(.*)/s);
  if (value !== undefined) return completeValue(findValueType(flag) ?? {}, value);
  return [...filterByPrefix(flags.map(({ name, description }) => `${name}\t${description}`)), DIRECTIVES.none];
}

/** `valueType` is undefined for a flag that takes no value. */
function listFlags(definition: Command): { name: string; description: string; valueType?: ValueType }[] {
  const help = defineCliFlag('-h, --help', 'print this help');
  return [...Object.values(getOptionTable(definition)), help].flatMap(({ flags = '', description = '', ...option }) => {
    const names = flags.match(/(?<=^| )--?[\w-]+/g) ?? [];
    const entries = names.map((name) => ({ name, description, valueType: flags.includes('<') ? option : undefined }));
    if (!('negation' in option)) return entries;
    return [...entries, { name: `--no${names.at(-1)?.slice(1)}`, description: option.negation ?? '' }];
  });
}

async function completeValue({ choices = [], completion }: Partial<ValueType>, currentWord: string): Promise<string[]> {
  if (completion === 'files' || completion === 'directories') return [DIRECTIVES[completion]];
  const values =
    completion === 'rules' ? (await import('../rules/registry.ts')).RULES.map(({ name }) => name) : choices;
  // List flags take comma-separated values.
  const prefix = currentWord.slice(0, currentWord.lastIndexOf(',') + 1);
  return [...values.map((value) => prefix + value).filter((word) => word.startsWith(currentWord)), DIRECTIVES.none];
}
