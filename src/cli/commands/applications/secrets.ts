/** Commands about the secrets that users give to charms. */
import { decodeText, maxFileBytes } from "../../../basics/decode.ts";
import { KeelsonError } from "../../../basics/errors.ts";
import { readForeignYaml } from "../../../basics/yaml/foreign.ts";
import { toYaml } from "../../../basics/yaml/to-yaml.ts";
import type { Plan } from "../../../model/plan/plan.ts";
import { contentOf } from "../../../model/secrets/content.ts";
import type { Data } from "../../../model/state/entities.ts";
import { type ChangeOptions, commit } from "../../confirm-plan.ts";
import { connectFor } from "../../connect.ts";
import { readInput } from "../../input/file.ts";
import { referenceReader } from "../../input/references.ts";
import { type Formatted, note, print, printable, table } from "../../output/output.ts";

interface WriteOptions extends Formatted {
  readonly file?: string;
  readonly description?: string;
  readonly autoPrune?: boolean;
}

type Entry = [key: string, value: string];

async function bytesIn(file: string): Promise<Buffer> {
  let bytes = Buffer.alloc(0);
  for await (const chunk of readInput(file)) {
    bytes = Buffer.concat([bytes, chunk]);
    if (bytes.length > maxFileBytes) throw new KeelsonError("invalid", `${file} is larger than 1 MiB`);
  }
  return bytes;
}

async function entriesIn(file: string): Promise<Entry[]> {
  const map = readForeignYaml(decodeText(await bytesIn(file), file), file);
  const entries = typeof map === "object" && map !== null && !Array.isArray(map) ? Object.entries(map) : [];
  if (entries.length > 0 && entries.every(([, value]) => typeof value === "string")) return entries;
  throw new KeelsonError("invalid", `${file} is not a map of keys and texts`, "Write each line as key: value.");
}

/** An item that is not `key=value` may be a password, so the error does not quote it. */
async function entryOf(item: string, index: number): Promise<Entry> {
  const [, key, source, value = ""] = /^([^=]+?)(?:#(file|env))?=(.*)$/s.exec(item) ?? [];
  if (key === undefined) throw new KeelsonError("invalid", `value number ${index + 1} is not key=value`);
  if (source === "file") return [`${key}#base64`, (await bytesIn(value)).toString("base64")];
  return [key, source === "env" ? referenceReader(String)({ env: value }) : value];
}

async function contentFrom(items: readonly string[], { file }: WriteOptions): Promise<Data> {
  return contentOf([...(file === undefined ? [] : await entriesIn(file)), ...(await Promise.all(items.map(entryOf)))]);
}

async function report(options: Formatted, plan: Plan, done: string, extra: object = {}): Promise<void> {
  const { cluster, changes, warnings = [] } = plan;
  for (const warning of warnings) note(printable(`! ${warning}`));
  await print(options, { name: cluster, changes, ...extra }, () => (changes.length > 0 ? done : "Nothing changed."));
}

export async function add(
  cluster: string,
  name: string,
  items: readonly string[],
  options: WriteOptions & { readonly grant?: readonly string[] },
): Promise<void> {
  const { description, autoPrune, grant: grants } = options;
  const content = await contentFrom(items, options);
  const { client } = await connectFor(cluster);
  const plan = await client.call("UserSecrets.Add", { cluster, name, content, description, autoPrune, grants });
  await report(options, plan, plan.uri, { uri: plan.uri });
}

export async function update(
  cluster: string,
  secret: string,
  items: readonly string[],
  options: WriteOptions & { readonly rename?: string },
): Promise<void> {
  const { description, autoPrune, rename: name } = options;
  const content = await contentFrom(items, options);
  if (Object.keys(content).length === 0 && [description, autoPrune, name].every((each) => each === undefined))
    throw new KeelsonError("invalid", "there is nothing to update", "Give its new content as key=value.");
  const { client } = await connectFor(cluster);
  const plan = await client.call("UserSecrets.Update", { cluster, secret, name, content, description, autoPrune });
  await report(options, plan, `Updated ${secret}.`);
}

export async function grant(
  cluster: string,
  secret: string,
  applications: string[],
  options: Formatted,
): Promise<void> {
  const { client } = await connectFor(cluster);
  const plan = await client.call("UserSecrets.Grant", { cluster, secret, applications });
  await report(options, plan, `${applications.join(", ")} may read ${secret}.`);
}

export async function revoke(
  cluster: string,
  secret: string,
  applications: string[],
  options: Formatted,
): Promise<void> {
  const { client } = await connectFor(cluster);
  const plan = await client.call("UserSecrets.Revoke", { cluster, secret, applications });
  await report(options, plan, `${applications.join(", ")} may no longer read ${secret}.`);
}

export async function remove(
  cluster: string,
  secret: string,
  options: ChangeOptions & { readonly revision?: number },
): Promise<void> {
  const { revision } = options;
  const { client } = await connectFor(cluster);
  const plan = await commit(options, (terms) =>
    client.call("UserSecrets.Remove", { cluster, secret, revision, ...terms }),
  );
  await report(options, plan, `Removed ${revision === undefined ? "" : `revision ${revision} of `}${secret}.`);
}

const toMinute = (time: string | null): string => (time ? `${time.slice(0, 10)} ${time.slice(11, 16)}` : "");

export async function list(cluster: string, options: Formatted): Promise<void> {
  const { client } = await connectFor(cluster);
  const { secrets } = await client.call("UserSecrets.List", { cluster });
  const rows = secrets.map(({ uri, name, owner, inFile, revision, rotation, expiresAt, grants }) => [
    uri,
    printable(name ?? ""),
    owner ?? (inFile ? "(cluster file)" : "(user)"),
    `${revision}`,
    rotation ?? "",
    toMinute(expiresAt),
    grants.map(({ reader }) => reader).join(", "),
  ]);
  await print(options, secrets, () =>
    rows.length > 0
      ? table([["URI", "NAME", "OWNER", "REVISION", "ROTATION", "EXPIRES (UTC)", "GRANTED TO"], ...rows])
      : `There are no secrets in ${cluster}.`,
  );
}

export async function show(
  cluster: string,
  secret: string,
  options: Formatted & { readonly reveal?: boolean; readonly revision?: number },
): Promise<void> {
  const { reveal, revision } = options;
  if (revision !== undefined && !reveal) throw new KeelsonError("invalid", "--revision needs --reveal");
  const { client } = await connectFor(cluster);
  const { secret: summary } = await client.call("UserSecrets.Show", { cluster, secret });
  const shown = { ...summary, ...(reveal && (await client.call("UserSecrets.Reveal", { cluster, secret, revision }))) };
  await print(options, shown, () => printable(toYaml(shown).trimEnd()));
}
