import type { Data, Secret } from "../../../model/state/entities.ts";
import { bareId } from "../../../sdk/secrets.ts";
import type { HookContext } from "../hook-context.ts";
import { exactText, keyValues, ToolError, yamlMap } from "./arguments.ts";
import { type Call, needed, pick, type Tools } from "./tool.ts";

export const uriOf = (model: string, id: string): string => `secret://${model}/${id}`;

function contentOf(words: readonly string[], { flags, read }: Call): Data {
  const file = flags.get("file");
  const entries = keyValues(words).map(([key, value]) => {
    const [name = "", how] = key.split("#");
    if (how === "base64") return [name, exactText(Buffer.from(value, "base64"), `the decoded value of ${name}`)];
    return [name, how === "file" ? read(value) : value];
  });
  const content: Data = { ...(file === undefined ? {} : yamlMap(read(file))), ...Object.fromEntries(entries) };
  const bad = Object.keys(content).find((key) => !/^[a-z](-?[a-z0-9]){2,}$/.test(key));
  if (bad !== undefined) throw new ToolError(`key "${bad}" not valid`, 2);
  if (JSON.stringify(content).length > 64 * 1024) throw new ToolError("secret content too large: the limit is 64 KiB");
  return content;
}

function detailsOf({ secrets, now }: HookContext, { flags }: Call, id?: string): Pick<Secret, "label" | "description"> {
  if (flags.has("expire") || (flags.get("rotate") ?? "never") !== "never")
    now.log("Keelson does not run secret-rotate or secret-expired hooks");
  const label = flags.get("label");
  const description = flags.get("description");
  if (label && secrets.owned().some(([other, secret]) => secret.label === label && other !== id))
    throw new ToolError(`secret with label "${label}" already exists`);
  return { ...(label && { label }), ...(description && { description }) };
}

/** Finds a secret by its id, or else by the owner's label or the one that this reader gave it. */
function idOf({ secrets, tracked }: HookContext, uri: string | undefined, label?: string): string {
  const labelled = [...secrets.owned(), ...tracked].find(([, each]) => label !== undefined && each.label === label);
  return uri ? bareId(uri) : (labelled?.[0] ?? "");
}

function find(context: HookContext, uri: string | undefined, label?: string): [id: string, secret: Secret] {
  const id = idOf(context, uri, label);
  const secret = context.secrets.get(id);
  if (!secret) throw new ToolError(`secret "${needed(uri ?? label, "secret id or label")}" not found`);
  return [id, secret];
}

/** A reader stays on the revision that it first saw until it refreshes. An owner sees the latest. */
function get(context: HookContext, { words: [uri, key], flags }: Call): unknown {
  const wanted = idOf(context, uri, flags.get("label"));
  const last = context.tracked.get(wanted);
  if (last?.content && !context.secrets.get(wanted)) return pick(last.content, key);
  const [id, { revision, contents }] = find(context, uri, flags.get("label"));
  // A reader may have stayed on a revision for longer than the controller keeps one.
  const contentAt = (at: number): Data => contents[at] ?? last?.content ?? Object.values(contents)[0] ?? {};
  if (context.secrets.owned().some(([own]) => own === id)) return pick(contentAt(revision), key);
  const now = last && !flags.has("refresh") ? last : { revision, told: revision };
  context.tracked.set(id, { ...now, label: flags.get("label") ?? last?.label, content: contentAt(now.revision) });
  return pick(contentAt(flags.has("peek") ? revision : now.revision), key);
}

const writing = ["label=", "description=", "expire=", "rotate=", "owner=", "file="];

export const secretTools: Tools = {
  "secret-add": {
    flags: writing,
    prints: "smart",
    run(context, call) {
      const content = contentOf(call.words, call);
      const owner = call.flags.get("owner") ?? "application";
      if (owner !== "application" && owner !== "unit") throw new ToolError(`secret owner "${owner}" not valid`, 2);
      if (Object.keys(content).length === 0) throw new ToolError("missing secret value", 2);
      return uriOf(
        context.turn.surroundings.clusterUuid,
        context.secrets.add(owner, content, detailsOf(context, call)),
      );
    },
  },
  "secret-set": {
    flags: writing,
    run(context, call) {
      const [id] = find(context, call.words[0]);
      const content = contentOf(call.words.slice(1), call);
      context.secrets.edit(id, () => detailsOf(context, call, id));
      if (Object.keys(content).length > 0) context.secrets.revise(id, content);
    },
  },
  "secret-get": { flags: ["label=", "peek", "refresh"], prints: "yaml", run: get },
  "secret-ids": { prints: "smart", run: ({ secrets }) => secrets.owned().map(([id]) => id) },
  "secret-info-get": {
    flags: ["label="],
    prints: "yaml",
    run(context, { words, flags }) {
      const [id, { revision, label = "", description, owner }] = find(context, words[0], flags.get("label"));
      if (!context.secrets.owned().some(([own]) => own === id)) throw new ToolError(`secret "${id}" not found`);
      return { [id]: { revision, label, description, owner: owner.includes("/") ? "unit" : "application" } };
    },
  },
  "secret-grant": {
    flags: ["relation=", "unit="],
    run: (context, { words, flags }) =>
      context.secrets.grant(find(context, words[0])[0], context.relation(flags.get("relation")), flags.get("unit")),
  },
  "secret-revoke": {
    flags: ["relation=", "unit=", "app=", "application="],
    run(context, { words, flags }) {
      const reader = flags.get("unit") ?? flags.get("app") ?? flags.get("application");
      context.secrets.revoke(find(context, words[0])[0], reader ?? context.relation(flags.get("relation")).application);
    },
  },
  "secret-remove": {
    flags: ["revision="],
    run(context, { words, flags }) {
      const [id, { revision }] = find(context, words[0]);
      const unwanted = flags.get("revision");
      if (unwanted === undefined) return context.secrets.remove(id);
      if (unwanted === `${revision}`) throw new ToolError("the latest revision cannot be removed alone");
      context.secrets.edit(id, ({ contents: { [unwanted]: _, ...contents } }) => ({ contents }));
    },
  },
};
