import { parseDuration } from "../../../basics/duration.ts";
import { messageOf } from "../../../basics/errors.ts";
import { contentOf, valueIn } from "../../../model/secrets/content.ts";
import { rotationAfter, withoutRevisions } from "../../../model/secrets/revisions.ts";
import { type Data, rotationPolicies } from "../../../model/state/entities.ts";
import type { SecretView } from "../../../model/views/view.ts";
import type { HookContext } from "../hook-context.ts";
import { manages } from "../secret-hooks.ts";
import { keyValues, ToolError, yamlMap } from "./arguments.ts";
import { claimLabel, idByLabel, idOf, notFound, readContent } from "./secret-reading.ts";
import { type Call, refuseBoth, type Tools } from "./tool.ts";

/** A commit holds no longer label or description. */
const longestDetail = 4096;

/** As in Juju, what `--file` says overrides the other words. */
function contentIn(words: readonly string[], { flags, read, readBytes }: Call): Data {
  const file = flags.get("file");
  const given = keyValues(words).map(([key, value]): [string, string] =>
    key.endsWith("#file") ? [key.replace(/#file$/, "#base64"), readBytes(value).toString("base64")] : [key, value],
  );
  const inFile = file ? Object.entries(yamlMap(read(file))) : [];
  try {
    return contentOf([...given, ...inFile]);
  } catch (error) {
    throw new ToolError(messageOf(error), 2);
  }
}

/** Reads a duration, or a time in RFC 3339. A time with no zone is in UTC. */
function expiryOf(text: string, now: number): number {
  const [, date, zone = "Z"] = /^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?)(Z|[+-]\d\d:\d\d)?$/.exec(text) ?? [];
  const time = date ? Date.parse(date + zone) : now + (parseDuration(text) || Number.NaN);
  if (!(time < Date.UTC(10_000, 0))) throw new ToolError(`expire time or duration "${text}" not valid`, 2);
  return Math.round(time / 1000) * 1000;
}

/** Checks the flags, and returns the change that they make. A flag with an empty value changes nothing. */
function detailsIn(context: HookContext, { flags }: Call, id: string): (secret: SecretView) => Partial<SecretView> {
  const now = context.now.time();
  const [label, description, expire, rotate] = ["label", "description", "expire", "rotate"].map((name) =>
    flags.get(name),
  );
  const expiry = expire ? expiryOf(expire, now) : undefined;
  const rotation = rotationPolicies.find((policy) => policy === rotate);
  if (rotate && !rotation) throw new ToolError(`rotate policy "${rotate}" not valid`, 2);
  if ([label, description].some((text) => text && text.length > longestDetail))
    throw new ToolError(`a label or a description may have at most ${longestDetail} characters`, 2);
  if (label) claimLabel(context, id, label);
  const due = rotationAfter(rotation, Math.floor(now / 1000) * 1000);
  return ({ expiries, revision, rotatesAt }) => ({
    ...(label && { label }),
    ...(description && { description }),
    ...(expiry !== undefined && { expiries: { ...expiries, [revision]: expiry } }),
    // A charm that names its policy in every hook must not put the rotation off for ever.
    ...(rotation && { rotation, rotatesAt: due && Math.min(due, rotatesAt ?? due) }),
  });
}

function ownerIn({ flags }: Call): "application" | "unit" {
  const owner = flags.get("owner") ?? "application";
  if (owner !== "application" && owner !== "unit") throw new ToolError(`secret owner "${owner}" not valid`, 2);
  return owner;
}

function find(context: HookContext, uri: string | undefined): [id: string, secret: SecretView] {
  const id = idOf(uri);
  const secret = context.secrets.get(id);
  if (!secret) throw notFound(id);
  return [id, secret];
}

function add(context: HookContext, call: Call): string {
  const content = contentIn(call.words, call);
  if (Object.keys(content).length === 0) throw new ToolError("missing secret value or filename", 2);
  const details = detailsIn(context, call, "");
  const id = context.secrets.add(ownerIn(call), content);
  context.secrets.edit(id, details);
  return `secret://${context.turn.surroundings.clusterUuid}/${id}`;
}

/** No secret changes its owner. ops names `--owner application` in every call, whoever the owner is, so that cannot be refused. */
function set(context: HookContext, call: Call): void {
  const [id, { owner }] = find(context, call.words[0]);
  if (ownerIn(call) === "unit" && !owner.includes("/")) throw new ToolError("--owner cannot change a secret's owner");
  const content = contentIn(call.words.slice(1), call);
  const details = detailsIn(context, call, id);
  if (Object.keys(content).length > 0) context.secrets.revise(id, content);
  context.secrets.edit(id, details);
}

function get(context: HookContext, call: Call): unknown {
  const [uri, key] = call.words;
  const label = call.flags.get("label") || undefined;
  refuseBoth(call, "peek", "refresh");
  if (uri === undefined && !label) throw new ToolError("require either a secret URI or label", 2);
  const id = uri === undefined ? idByLabel(context, label ?? "") : idOf(uri);
  const content = readContent(context, id, {
    label,
    peeks: call.flags.has("peek"),
    refreshes: call.flags.has("refresh"),
  });
  return key ? valueIn(content, key) : content;
}

const managedBy = ({ secrets, unit }: HookContext): [id: string, secret: SecretView][] =>
  secrets.owned().filter(([, secret]) => manages(unit, secret));

const inRfc3339 = (time: number | undefined): string | undefined =>
  time === undefined ? undefined : new Date(time).toISOString().replace(/\.\d+/, "");

function describe(context: HookContext, { words: [uri], flags }: Call): unknown {
  const label = flags.get("label");
  if (uri === undefined && !label) throw new ToolError("require either a secret URI or label", 2);
  if (uri !== undefined && label) throw new ToolError("specify either a secret URI or label but not both", 2);
  const wanted = label || idOf(uri);
  const [id, secret] = managedBy(context).find(([each, held]) => (label ? held.label : each) === wanted) ?? [];
  if (!id || !secret) throw notFound(wanted);
  const access = Object.entries(secret.grants)
    .filter(([, relation]) => context.unit.relations[relation])
    .map(([reader, relation]) => ({
      target: reader.includes("/") ? `unit-${reader.replace("/", "-")}` : `application-${reader}`,
      scope: `relation-${relation}`,
      role: "view",
    }));
  const info = {
    // As in Juju, a revision that this hook has made gets its number when the hook ends.
    revision: context.unit.secrets?.[id]?.revision ?? secret.revision,
    label: secret.label ?? "",
    owner: secret.owner.includes("/") ? "unit" : "application",
    description: secret.description,
    rotation: secret.rotation,
    expiry: inRfc3339(secret.expiries?.[secret.revision]),
    rotates: inRfc3339(secret.rotatesAt),
    access: access.length > 0 ? access : undefined,
  };
  return { [id]: info };
}

function unitIn({ flags }: Call, application?: string): string | undefined {
  const unit = flags.get("unit");
  if (!unit) return;
  if (!/^[a-z][a-z0-9-]*\/\d+$/.test(unit)) throw new ToolError(`unit "${unit}" not valid`, 2);
  if (application && !unit.startsWith(`${application}/`))
    throw new ToolError(`cannot specify unit "${unit}" in relation to application "${application}"`, 2);
  return unit;
}

function grant(context: HookContext, call: Call): void {
  const [id, { grants }] = find(context, call.words[0]);
  const relation = context.relation(call.flags.get("relation"));
  const unit = unitIn(call, relation.application);
  // A unit needs no grant beside its application's, and one would outlast the revocation of that.
  context.secrets.grant(id, relation, grants[relation.application] === relation.id ? undefined : unit);
}

function revoke(context: HookContext, call: Call): void {
  const { flags } = call;
  const [id] = find(context, call.words[0]);
  const application = flags.get("app") || flags.get("application");
  if (application && flags.get("unit")) throw new ToolError("specify only one of application or unit", 2);
  if (application && flags.has("relation")) throw new ToolError("do not specify both relation and app", 2);
  const related = flags.has("relation") ? context.relation(flags.get("relation")) : context.place?.relation;
  const reader =
    application || unitIn(call, flags.has("relation") ? related?.application : undefined) || related?.application;
  if (!reader) throw new ToolError("missing relation or application or unit", 2);
  context.secrets.revoke(id, reader);
}

/** A secret goes with its last revision. */
function remove(context: HookContext, { words, flags }: Call): void {
  const [id, secret] = find(context, words[0]);
  const revision = flags.get("revision") ?? "0";
  if (!/^\d{1,9}$/.test(revision)) throw new ToolError(`invalid value "${revision}" for option --revision`, 2);
  const rest = withoutRevisions(secret, [Number(revision)]);
  if (Number(revision) === 0 || Object.keys(rest.contents).length === 0) context.secrets.remove(id);
  else context.secrets.edit(id, () => rest);
}

const writing = ["label=", "description=", "expire=", "rotate=", "owner=", "file="];

export const secretTools: Tools = {
  "secret-add": { flags: writing, prints: "smart", run: add },
  "secret-set": { flags: writing, run: set },
  "secret-get": { flags: ["label=", "peek", "refresh"], mostWords: 2, prints: "yaml", run: get },
  "secret-ids": { mostWords: 0, prints: "smart", run: (context) => managedBy(context).map(([id]) => id) },
  "secret-info-get": { flags: ["label="], mostWords: 1, prints: "yaml", run: describe },
  "secret-grant": { flags: ["relation=", "unit="], mostWords: 1, run: grant },
  "secret-revoke": { flags: ["relation=", "unit=", "app=", "application="], mostWords: 1, run: revoke },
  "secret-remove": { flags: ["revision="], mostWords: 1, run: remove },
};
