/** An add-on's CustomResourceDefinitions, which come from a file of upstream's. */
import type { Kubernetes } from "../clients/kubernetes/client.ts";
import type { AnyObject } from "../clients/kubernetes/objects.ts";
import { isKeelsons, setOf } from "../clients/kubernetes/ownership.ts";
import { blocked, type Context, NotReady } from "../sdk/index.ts";

export interface DefinitionFile {
  /** Its artifact is `<name>@<version>`. */
  readonly name: string;
  /** Only the definitions in this API group are taken from the file, whatever else it holds. */
  readonly group: string;
  url(version: string): string;
}

type Definition = AnyObject & { readonly spec?: { readonly group?: string } };

/** Returns the definitions as manifests. Generators leave an empty status and timestamp, which are not Keelson's to set. */
export async function definitionsIn(text: string, group: string): Promise<AnyObject[]> {
  const { parseAllDocuments } = await import("yaml");
  const documents = [...parseAllDocuments(text)];
  if (documents.some(({ errors }) => errors.length > 0)) return [];
  return documents
    .map((document): Definition | null => document.toJS())
    .filter((object): object is Definition => object?.kind === "CustomResourceDefinition")
    .filter(({ spec }) => spec?.group === group)
    .map(({ apiVersion, kind, metadata: { name, labels, annotations }, spec }) => ({
      apiVersion,
      kind,
      metadata: { name, labels, annotations },
      spec,
    }));
}

async function read({ host }: Pick<Context, "host">, file: DefinitionFile, version: string): Promise<AnyObject[]> {
  const path = await host.artifact(`${file.name}@${version}`);
  const definitions = await definitionsIn(host.read(path) ?? "", file.group);
  if (definitions.length > 0) return definitions;
  const hint = `Check the mirror or proxy in between, or supply the file in KEELSON_ARTIFACTS as ${file.name}-${version}.`;
  throw new NotReady(blocked(`what came from ${file.url(version)} defines nothing in ${file.group}`, { hint }));
}

/** Returns the definitions that `set` is to keep. One that someone else has installed is theirs, and is left as it is. */
export async function ownDefinitions(
  context: Pick<Context, "afresh" | "host" | "memory">,
  api: Kubernetes,
  set: string,
  file: DefinitionFile,
  version: string,
): Promise<AnyObject[]> {
  const { afresh, memory } = context;
  const key = `definitions:${version}`;
  const known = memory.get(key) as { all: AnyObject[]; others: AnyObject[] } | undefined;
  const all = known?.all ?? (await read(context, file, version));
  const others: AnyObject[] = [];
  for (const definition of known && !afresh ? known.others : all) {
    const found = await api.get<AnyObject>(await api.locate(definition));
    if (found && !(isKeelsons(found) && setOf(found) === set)) others.push(definition);
  }
  memory.set(key, { all, others });
  return all.filter((definition) => !others.includes(definition));
}
