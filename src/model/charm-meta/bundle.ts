/** A Juju bundle, with its overlays, as the `applications` and `relations` of a cluster file. */

import * as z from "zod";
import { KeelsonError } from "../../basics/errors.ts";
import { applicationName } from "../../basics/names.ts";
import { readYamlStream, type Source } from "../../basics/yaml/source.ts";
import { isRevision } from "../../spec/settings/charm-inputs.ts";
import { basesOfSeries } from "../../spec/settings/charmhub.ts";
import { onlyPool, parseDirective } from "../../spec/settings/storage-directive.ts";
import { type Layout, layOut, type Site, type Wish } from "./bundle-placement.ts";
import { checked } from "./charm-meta.ts";

const textMap = z.record(z.string(), z.string().nullable()).nullish();
const unitCount = z
  .string()
  .refine((text) => /^\d+$/.test(text) && Number(text) <= 5000, "must be a whole number from 0 to 5000")
  .nullish();

const applicationSchema = z.looseObject({
  charm: z.string().nullish(),
  channel: z.string().nullish(),
  revision: z.string().nullish(),
  base: z.string().nullish(),
  series: z.string().nullish(),
  num_units: unitCount,
  scale: unitCount,
  to: z.union([z.string().transform((place) => [place]), z.array(z.string())]).nullish(),
  options: textMap,
  resources: textMap,
  storage: textMap,
});

const documentSchema = z.looseObject({
  applications: z.record(z.string(), applicationSchema.nullable()).nullish(),
  machines: z.record(z.string(), z.union([z.looseObject({}), z.literal("")]).nullable()).nullish(),
  relations: z.array(z.array(z.string())).nullish(),
});

type TextMap = z.output<typeof textMap>;
type Application = z.output<typeof applicationSchema>;
type BundleDocument = z.output<typeof documentSchema>;

/** These fields only describe the bundle or hold its YAML anchors, so ignoring them changes nothing. */
const remarks = ["name", "description", "annotations", "tags", "docs", "source", "issues", "website", "variables"];
const unknownIn = (fields: object): string[] => Object.keys(fields).filter((key) => !remarks.includes(key));

export interface BundleFile {
  readonly name: string;
  readonly text: string;
  /** Turns a path in this file into an absolute one. */
  whole(path: string): string;
  /** Tells whether there is a file or a directory at a path in this file. */
  has?(path: string): boolean;
}

export type BundleApplication = {
  readonly charm: string;
  readonly channel?: string;
  readonly revision?: string;
  readonly base?: string;
  readonly to?: string;
  readonly machines?: readonly string[];
  readonly scale?: string;
  readonly storage?: Readonly<Record<string, string>>;
  readonly resources?: Readonly<Record<string, string>>;
  readonly options: Readonly<Record<string, string>>;
};

export interface Bundle {
  readonly applications: Readonly<Record<string, BundleApplication>>;
  readonly relations: string[][];
  /** The bundle has these fields, which have no effect here. */
  readonly ignored: string[];
  /** Each says how the bundle's units will stand otherwise than it asks. */
  readonly notes: readonly string[];
}

export const inclusion = /^include-(file|base64):\/\/(.*)$/s;
const localPath = /^\.{0,2}\//;

/** Paths are from the file that has them, which no longer shows once an overlay has been laid over the bundle. */
function makePathsWhole(application: Application, whole: BundleFile["whole"]): void {
  const { charm, options, resources } = application;
  if (charm && localPath.test(charm)) application.charm = whole(charm);
  for (const [name, value] of Object.entries(options ?? {})) {
    const [, form, path = ""] = inclusion.exec(value ?? "") ?? [];
    if (options && form) options[name] = `include-${form}://${whole(path)}`;
  }
  for (const [name, source] of Object.entries(resources ?? {}))
    if (resources && source && !isRevision(source)) resources[name] = whole(source);
}

/** In a bundle a bare name is Charmhub's, so one that is also a path may have lost its `./`. */
function refuseAmbiguous({ charm, channel, revision }: Application, has: BundleFile["has"], place: string): void {
  if (!charm || channel || revision || !applicationName.test(charm) || !has?.(charm)) return;
  const hint = `Write ./${charm} for that, or ch:${charm} for Charmhub's.`;
  throw new KeelsonError(
    "invalid",
    `${place}: charm: ${charm} is a name on Charmhub, and also a path beside the bundle`,
    hint,
  );
}

function documentOf(source: Source, { name: file, whole, has }: BundleFile, isOverlay: boolean): BundleDocument {
  const at = (offset: number): string => `${file}:${source.positionOf(offset).line}`;
  const [problem] = source.problems;
  if (problem) throw new KeelsonError("invalid", `${at(problem.offset)}  ${problem.message}`);
  const place = isOverlay ? `the overlay at ${at(source.offsetOf([], false))}` : file;
  const { services, ...fields } = checked(z.looseObject({}).nullable(), source.data, place) ?? {};
  if (services !== undefined && (isOverlay || "applications" in fields))
    throw new KeelsonError("invalid", `${place} cannot have \`services\``, "Put them under `applications`.");
  const document = checked(documentSchema, { applications: services, ...fields }, place);
  for (const [name, application] of Object.entries(document.applications ?? {})) {
    if (!application && !isOverlay) throw new KeelsonError("invalid", `${place}: applications.${name} is empty`);
    if (application) refuseAmbiguous(application, has, `${place}: applications.${name}`);
    if (application) makePathsWhole(application, whole);
    if (application?.scale === undefined) continue;
    // `scale` is what bundles for Kubernetes say in place of `num_units`.
    if (Number(application.scale) > 0 && Number(application.num_units) > 0)
      throw new KeelsonError("invalid", `${place}: applications.${name} has both scale and num_units`, "Keep one.");
    if (!Number(application.num_units)) application.num_units = application.scale;
  }
  return document;
}

/** A field of the overlay replaces the base's, but its maps merge by name. A null unsets one entry, or all of them. */
function overlaidApplication(base: Application | null | undefined, overlay: Application): Application {
  const merged = { ...base, ...overlay };
  for (const field of ["options", "resources", "storage"] as const)
    if (overlay[field]) merged[field] = { ...base?.[field], ...overlay[field] };
  return merged;
}

/** An application that the overlay leaves empty is taken out, with the relations that it had until then. */
function overlaid(base: BundleDocument, overlay: BundleDocument): BundleDocument {
  const applications = new Map(Object.entries(base.applications ?? {}));
  let relations = base.relations ?? [];
  for (const [name, application] of Object.entries(overlay.applications ?? {})) {
    if (application) {
      applications.set(name, overlaidApplication(applications.get(name), application));
    } else {
      applications.delete(name);
      relations = relations.filter((ends) => ends.every((end) => end.split(":")[0] !== name));
    }
  }
  return {
    ...base,
    ...overlay,
    applications: Object.fromEntries(applications),
    relations: [...relations, ...(overlay.relations ?? [])],
  };
}

const isOnStore = (charm: string): boolean => applicationName.test(charm.replace(/^ch:/, ""));

const namedCharm = z.looseObject({
  charm: z
    .string()
    .refine(
      (charm) => localPath.test(charm) || isOnStore(charm),
      "must be a name on Charmhub, or a path that starts with ./ or /",
    ),
});

/** Returns the fields that choose a release on Charmhub. `base` is the bundle's own. */
function releaseOf(charm: string, application: Application, base: string | undefined): Partial<BundleApplication> {
  const { channel, revision, base: own, series } = application;
  return {
    charm: `ch:${charm.replace(/^ch:/, "")}`,
    channel: channel ?? undefined,
    // Juju writes -1 for no revision.
    revision: revision && revision !== "-1" ? revision : undefined,
    base: baseOf(own, series) ?? base,
  };
}

/** A bundle's base may end in a risk, and an older one has a series. One that is not known is left for the spec to refuse. */
function baseOf(base: unknown, series: unknown): string | undefined {
  if (typeof base === "string") return base.split("/")[0];
  return typeof series === "string" ? (basesOfSeries.get(series) ?? series) : undefined;
}

/** A null in a bundle's map leaves its entry out. */
function withoutNulls(map: TextMap): Record<string, string> {
  return Object.fromEntries(
    Object.entries(map ?? {}).flatMap(([key, value]) => (value === null ? [] : [[key, value]])),
  );
}

const unlessEmpty = <T extends object>(map: T): T | undefined => (Object.keys(map).length > 0 ? map : undefined);

/** A bundle names the pools of the cloud that it was written for. Here every store is on its machine's own disk. */
function withoutPool(text: string): string {
  const directive = parseDirective(text);
  if (typeof directive === "string" || (directive.pool ?? onlyPool) === onlyPool) return text;
  return text
    .split(",")
    .map((word) => (word.trim() === directive.pool ? onlyPool : word))
    .join();
}

/** Returns the application as a cluster file has it, and the names of its fields that have no effect. */
function entryOf(
  application: Application | null,
  place: string,
  base: string | undefined,
): { entry: BundleApplication; ignored: string[] } {
  const { charm: _, scale: __, to: ___, num_units: units, options, resources, storage, ...rest } = application ?? {};
  const { charm } = checked(namedCharm, application, place);
  const release = application && isOnStore(charm) ? releaseOf(charm, application, base) : undefined;
  // A revision is one on Charmhub, where a charm from a file is not.
  const isUsable = (source: string): boolean => !!release || !isRevision(source);
  const files = Object.entries(withoutNulls(resources)).filter(([, source]) => isUsable(source));
  const revisions = Object.entries(withoutNulls(resources)).filter(([, source]) => !isUsable(source));
  const unknown = unknownIn(rest).filter((key) => !release || !["channel", "revision", "base", "series"].includes(key));
  const directives = Object.entries(withoutNulls(storage));
  const pooled = directives.filter(([, text]) => withoutPool(text) !== text);
  const entry = {
    charm,
    ...release,
    // Bundles give subordinates no units.
    scale: units && units !== "0" ? units : undefined,
    options: withoutNulls(options),
    resources: unlessEmpty(Object.fromEntries(files)),
    storage: unlessEmpty(Object.fromEntries(directives.map(([name, text]) => [name, withoutPool(text)]))),
  };
  const unused = [
    ...revisions.map(([name]) => `resources.${name}`),
    ...pooled.map(([name]) => `storage.${name}'s pool`),
  ];
  return { entry, ignored: [...unknown, ...unused] };
}

function layoutOf({ applications, machines }: BundleDocument, file: string, site: Site): Layout {
  const wishes = Object.entries(applications ?? {}).map(([name, application]): [string, Wish] => [
    name,
    { units: Number(application?.num_units ?? 0), to: application?.to ?? [] },
  ]);
  try {
    return layOut(new Map(wishes), Object.keys(machines ?? {}), site);
  } catch (error) {
    throw error instanceof KeelsonError ? new KeelsonError(error.code, `${file}: ${error.message}`, error.hint) : error;
  }
}

/** The first document of the first file is the bundle, and each further one is laid over what came before it. */
export function readBundle(files: readonly [BundleFile, ...BundleFile[]], site: Site): Bundle {
  const [base] = files;
  const documents = files.flatMap((file) =>
    readYamlStream(file.text).map((source, index) => documentOf(source, file, file !== base || index > 0)),
  );
  const bundle = documents.reduce(overlaid);
  const { applications, relations, machines, ...others } = bundle;
  if (!applications) throw new KeelsonError("invalid", `${base.name} is not a bundle: it has no \`applications\``);
  const layout = layoutOf(bundle, base.name, site);
  const ofMachines = Object.values(machines ?? {}).flatMap((machine) => unknownIn(Object(machine || {})));
  const usesStore = Object.values(applications).some((application) => isOnStore(application?.charm ?? ""));
  const unused = unknownIn(others).filter((key) => !usesStore || !["default-base", "series"].includes(key));
  const defaultBase = baseOf(bundle["default-base"], bundle.series);
  const ignored = [...unused, ...[...new Set(ofMachines)].map((key) => `machines.*.${key}`)];
  const entries = Object.entries(applications).map(([name, application]): [string, BundleApplication] => {
    const { entry, ignored: own } = entryOf(application, `${base.name}: applications.${name}`, defaultBase);
    ignored.push(...[...own, ...(layout.ignored.includes(name) ? ["to"] : [])].map((key) => `${name}.${key}`));
    return [name, { ...entry, ...layout.placements.get(name) }];
  });
  return { applications: Object.fromEntries(entries), relations: relations ?? [], ignored, notes: layout.notes };
}
