/** The command line of `juju-exec`. */
import { parseArguments, ToolError } from "../tools/arguments.ts";
import type { ExecRequest } from "./protocol.ts";

export const usage = `Usage: juju-exec [options] [-u] [<unit>] <commands>

Runs commands with bash in a unit's hook context, one at a time with the machine's hooks.
The unit may be left out if the machine has only one.

  --no-context           only wait for the machine's hooks, and give no hook tools
  -r, --relation <id>    behave as in a hook of this relation
  --remote-unit <unit>   and for this unit on its other side
  --remote-app <name>    or for the application there
  --force-remote-unit    do not check that the remote unit is in the relation
`;

const relationFlags = ["relation", "remote-unit", "remote-app", "force-remote-unit"];
const known = ["u=", "no-context", "relation=", "remote-unit=", "remote-app=", "force-remote-unit", "operator", "help"];

/** A unit is written as `db/0` or as its tag, `unit-db-0`. */
function unitIn(word = ""): string | undefined {
  const name = word.replace(/^unit-(.+)-(\d+)$/, "$1/$2");
  return /^[a-z][a-z0-9-]*\/\d+$/.test(name) ? name : undefined;
}

/** Juju quotes only words with spaces, and cron jobs rely on that when they begin a command with `NAME=value`. */
function asJujuQuotes(word: string): string {
  const escaped = word.replace(/["$\\]/g, "\\$&");
  return /\s/.test(word) ? `"${escaped}"` : escaped;
}

/** Returns the text for bash and what to ask of the agent, or nothing if help is wanted. */
export function parseExec(args: readonly string[]): { text: string; request: ExecRequest } | undefined {
  const { words, flags } = parseArguments(args, known);
  if (flags.has("help")) return;
  if (flags.has("operator")) throw new ToolError("--operator is only for Kubernetes charms", 2);
  const isOutside = flags.has("no-context");
  const misplaced = isOutside && ["u", ...relationFlags].find((flag) => flags.has(flag));
  if (misplaced)
    throw new ToolError(`--no-context cannot be passed with ${misplaced === "u" ? "-" : "--"}${misplaced}`, 2);
  const orphan = !flags.get("relation") && relationFlags.find((flag) => flags.get(flag));
  if (orphan) throw new ToolError(`--${orphan} provided without a relation`, 2);
  const named = flags.get("u");
  if (named && !unitIn(named)) throw new ToolError(`"${named}" is not a valid unit name`, 2);
  const first = isOutside || named !== undefined ? undefined : unitIn(words[0]);
  const commands = words.slice(first ? 1 : 0);
  if (commands.length === 0) throw new ToolError("missing commands", 2);
  const text = commands.length === 1 ? `${commands[0]}` : commands.map(asJujuQuotes).join(" ");
  const command = {
    text,
    relation: flags.get("relation") || undefined,
    remoteUnit: flags.get("remote-unit") || undefined,
    remoteApplication: flags.get("remote-app") || undefined,
    forcesRemoteUnit: flags.has("force-remote-unit"),
  };
  return { text, request: isOutside ? {} : { unit: first ?? unitIn(named), command } };
}
