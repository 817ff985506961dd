/** The shells' scripts hand the words so far to `keelson __complete`, which answers from the commands' own definitions. */
import type { Command } from "commander";

export const completionScripts = {
  bash: `_keelson() {
  mapfile -t COMPREPLY < <("$1" __complete "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _keelson keelson
`,
  zsh: `_keelson() {
  local -a found=(\${(f)"$("$words[1]" __complete "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
(( $+functions[compdef] )) || { autoload -Uz compinit && compinit }
compdef _keelson keelson
`,
} as const;

/** Completion starts no controller. */
async function namesFor(argument: string, cluster: string | undefined): Promise<string[]> {
  if (!["name", "machine", "group", "application", "first", "second", "unit"].includes(argument)) return [];
  const link = await (await import("../connect.ts")).connectIfRunning();
  if (!link) return [];
  if (argument === "name") return (await link.client.call("Clusters.Overview", {})).clusters.map(({ name }) => name);
  const { machines = [], applications = [] } =
    (await link.client.call("Clusters.Status", { cluster: cluster ?? "" })).status ?? {};
  const things =
    argument === "machine" ? machines : argument === "unit" ? applications.flatMap(({ units }) => units) : applications;
  return things.map(({ name }) => name);
}

async function candidates(command: Command, before: readonly string[], current: string): Promise<readonly string[]> {
  const below = command.commands.find((each) => each.name() === before[0]);
  if (below) return candidates(below, before.slice(1), current);
  const options = command.createHelp().visibleOptions(command);
  const taking = (word: string | undefined): (typeof options)[number] | undefined =>
    options.find(({ long, short, required }) => required && word && [long, short].includes(word));
  const option = taking(before.at(-1));
  if (option) return option.argChoices ?? [];
  if (current.startsWith("-")) return options.flatMap(({ long }) => long ?? []);
  if (command.commands.length > 0) return before.length > 0 ? [] : command.commands.map((each) => each.name());
  const given = before.filter((word, index) => !word.startsWith("-") && !taking(before[index - 1]));
  const argument = command.registeredArguments[given.length];
  return argument ? (argument.argChoices ?? namesFor(argument.name(), given[0])) : [];
}

/** The last word is the one to complete. With no answer the shell offers files. */
export async function complete(program: Command, words: readonly string[]): Promise<string> {
  const current = words.at(-1) ?? "";
  const found = await candidates(program, words.slice(0, -1), current).catch(() => []);
  return found
    .filter((word) => word.startsWith(current) && /^[\w./-]+$/.test(word))
    .map((word) => `${word}\n`)
    .join("");
}
