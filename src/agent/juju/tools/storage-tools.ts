/** The hook tools for storage and resources. */
import { errnoOf, KeelsonError, messageOf } from "../../../basics/errors.ts";
import { storageNameOf } from "../../../model/charm-meta/storage.ts";
import type { StoreView } from "../../../model/views/view.ts";
import { parseDirective } from "../../../spec/settings/storage-directive.ts";
import type { HookContext } from "../hook-context.ts";
import { visibleStores } from "../storage-hooks.ts";
import { ToolError } from "./arguments.ts";
import { pick, type Tools } from "./tool.ts";

const storesOf = ({ unit, now, hook }: HookContext): Map<string, StoreView> =>
  visibleStores(unit, now.record().seen.stores, hook?.store);

/** Reads `name` or `name=count`. */
function additionIn(word: string): [name: string, count: number] {
  const [name = "", text = "1", ...rest] = word.split("=");
  if (name === "" || rest.length > 0) throw new ToolError(`expected "name=count" or "name", got "${word}"`, 2);
  const directive = parseDirective(text);
  if (typeof directive === "string") throw new ToolError(`storage "${name}": ${directive}`, 2);
  const { count, ...others } = directive;
  if (Object.keys(others).length > 0) throw new ToolError(`only count can be specified for "${name}"`, 2);
  if (!count) throw new ToolError(`the count for "${name}" must be greater than zero`, 2);
  return [name, count];
}

export const storageTools: Tools = {
  "storage-list": {
    prints: "smart",
    mostWords: 1,
    run: (context, { words: [name] }) =>
      [...storesOf(context).keys()].filter((id) => !name || storageNameOf(id) === name),
  },
  "storage-get": {
    flags: ["s="],
    prints: "smart",
    mostWords: 1,
    run(context, { words: [key], flags }) {
      const id = flags.get("s") ?? context.hook?.store;
      if (id === undefined) throw new ToolError("no storage instance specified", 2);
      const store = storesOf(context).get(id);
      if (!store) throw new ToolError(`invalid value "${id}" for option -s: storage not found`, 2);
      const value = pick({ kind: "filesystem", location: store.location }, key || undefined);
      if (value === undefined) throw new ToolError(`invalid storage attribute "${key}"`);
      return value;
    },
  },
  // As in Juju, the stores are added when the hook has ended well, and a count past the charm's range fails it then.
  "storage-add": {
    run({ guest, storeTotals }, { words }) {
      if (words.length === 0) throw new ToolError("storage add requires a storage directive", 2);
      const additions = words.map(additionIn);
      const [repeated] =
        additions.find(([name], index) => additions.findIndex(([other]) => other === name) < index) ?? [];
      if (repeated) throw new ToolError(`storage "${repeated}" specified more than once`, 2);
      for (const [name, count] of additions) {
        const held = Object.keys(guest.stores ?? {}).filter((id) => storageNameOf(id) === name).length;
        storeTotals.set(name, (storeTotals.get(name) ?? held) + count);
      }
    },
  },
  "resource-get": {
    // charmhelpers takes all that it prints for the path.
    prints: "bare",
    mostWords: 1,
    async run(context, { words: [name] }) {
      const { guest, now, unit } = context;
      if (name === undefined) throw new ToolError("missing required resource name", 2);
      const { filename, blob } = new Map(Object.entries(guest.resources ?? {})).get(name) ?? {};
      if (!filename || !blob)
        throw new ToolError(`could not download resource: resource#${unit.application}/${name} not found`);
      try {
        return await now.fetchResource(name, filename, blob);
      } catch (error) {
        // A charm takes any failure to mean that there is no file, so a hook that lost the controller must run again.
        if (["unavailable", "ECONNRESET"].includes(errnoOf(error) ?? ""))
          context.interruption = new KeelsonError("unavailable", `could not download ${name}: ${messageOf(error)}`);
        throw new ToolError(`could not download resource: ${messageOf(error)}`);
      }
    },
  },
};
