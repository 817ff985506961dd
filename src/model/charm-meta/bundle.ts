/** A Juju bundle, with its overlays, as the `applications` and `relations` of a cluster file. */
import * as z from "zod";
import { KeelsonError } from "../../basics/errors.ts";
import { readYamlStream, type Source } from "../../basics/yaml/source.ts";
import { checked } from "./charm-meta.ts";

const applicationSchema = z.looseObject({
  charm: z.string().nullish(),
  num_units: z.string().nullish(),
  scale: z.string().nullish(),
  to: z.union([z.string().transform((place) => [place]), z.array(z.string())]).nullish(),
  options: z.record(z.string(), z.string().nullable()).nullish(),
});

const documentSchema = z.looseObject({
  applications: z.record(z.string(), applicationSchema.nullable()).nullish(),
  relations: z.array(z.array(z.string())).nullish(),
});

type Application = z.output<typeof applicationSchema>;
type BundleDocument = z.output<typeof documentSchema>;

/** These fields only describe the bundle, so ignoring them changes nothing. */
const remarks = ["name", "description", "annotations", "tags", "docs", "source", "issues", "website"];

export type BundleApplication = {
  readonly charm: string;
  readonly to?: string;
  readonly scale?: string;
  readonly options: Readonly<Record<string, string>>;
};

export interface Bundle {
  readonly applications: Readonly<Record<string, BundleApplication>>;
  readonly relations: string[][];
  /** The bundle has these fields, which have no effect here. */
  readonly ignored: string[];
}

function documentOf(source: Source, file: string, isOverlay: boolean): BundleDocument {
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
    if (application?.scale === undefined) continue;
    // `scale` is what bundles for Kubernetes say in place of `num_units`.
    if (Number(application.scale) > 0 && Number(application.num_units) > 0)
      throw new KeelsonError("invalid", `${place}: applications.${name} has both scale and num_units`, "Keep one.");
    if (!Number(application.num_units)) application.num_units = application.scale;
  }
  return document;
}

/** A field of the overlay replaces the base's, but options merge by name. A null unsets one option, or all of them. */
function overlaidApplication(base: Application | null | undefined, overlay: Application): Application {
  const merged = { ...base, ...overlay };
  return overlay.options ? { ...merged, options: { ...base?.options, ...overlay.options } } : merged;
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

const localCharm = z.looseObject({
  charm: z.string().regex(/^\.{0,2}\//, "must be a path that starts with ./ or /. Keelson does not use Charmhub"),
});

/** The first document is the bundle, and each further one is laid over what came before it. */
export function readBundle(text: string, file: string, groups: readonly string[]): Bundle {
  const documents = readYamlStream(text).map((source, index) => documentOf(source, file, index > 0));
  const { applications, relations, ...others } = documents.reduce(overlaid);
  if (!applications) throw new KeelsonError("invalid", `${file} is not a bundle: it has no \`applications\``);
  const ignored = Object.keys(others).filter((key) => !remarks.includes(key));
  const entries = Object.entries(applications).map(([name, application]): [string, BundleApplication] => {
    const { charm: _, scale: __, num_units: units, to: places, options, ...rest } = application ?? {};
    const { charm } = checked(localCharm, application, `${file}: applications.${name}`);
    const to = groups.find((group) => places?.length && places.every((place) => place === group));
    const unused = [...Object.keys(rest), ...(places?.length && !to ? ["to"] : [])];
    ignored.push(...unused.filter((key) => !remarks.includes(key)).map((key) => `${name}.${key}`));
    const set = Object.entries(options ?? {}).flatMap(([key, value]) => (value === null ? [] : [[key, value]]));
    // Bundles give subordinates no units.
    return [name, { charm, to, scale: units && units !== "0" ? units : undefined, options: Object.fromEntries(set) }];
  });
  return { applications: Object.fromEntries(entries), relations: relations ?? [], ignored };
}
