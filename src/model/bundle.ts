/** A Juju bundle, as the `applications` and `relations` of a cluster file. */
import * as z from "zod";
import { checked } from "./charm-meta.ts";
import { KeelsonError } from "./errors.ts";
import { readYaml } from "./yaml-source.ts";

const blankAs = <T>(empty: unknown, schema: z.ZodType<T>): z.ZodType<T> =>
  z.preprocess((input) => (input === undefined || input === "" ? empty : input), schema);

const application = z.looseObject({
  charm: z.string().regex(/^\.{0,2}\//, "must be a path that starts with ./ or /. Keelson does not use Charmhub"),
  num_units: z.string().optional(),
  to: blankAs([], z.union([z.string().transform((place) => [place]), z.array(z.string())])),
  options: blankAs({}, z.record(z.string(), z.string())),
});

const bundleSchema = z.looseObject({
  applications: z.record(z.string(), application),
  relations: blankAs([], z.array(z.array(z.string()))),
});

/** These only describe. */
const remarks = ["name", "description", "annotations", "tags", "docs", "source", "issues", "website"];

export interface Bundle {
  readonly applications: Record<
    string,
    { charm: string; to?: string; scale?: string; options: Record<string, string> }
  >;
  readonly relations: string[][];
  /** The fields that have no effect here. */
  readonly ignored: string[];
}

export function readBundle(text: string, file: string, groups: readonly string[]): Bundle {
  const { data, problems, positionOf } = readYaml(text);
  const [problem] = problems;
  if (problem) throw new KeelsonError("invalid", `${file}:${positionOf(problem.offset).line}  ${problem.message}`);
  const { services, ...fields } = Object(data);
  const { applications, relations, ...others } = checked(bundleSchema, { applications: services, ...fields }, file);
  const ignored = Object.keys(others).filter((key) => !remarks.includes(key));
  const entries = Object.entries(applications).map(
    ([name, { charm, num_units: units, to: places, options, ...rest }]) => {
      const to = groups.find((group) => places.length > 0 && places.every((place) => place === group));
      const unused = [...Object.keys(rest), ...(places.length > 0 && !to ? ["to"] : [])];
      ignored.push(...unused.filter((key) => !remarks.includes(key)).map((key) => `${name}.${key}`));
      // Bundles give subordinates no units.
      return [name, { charm, to, scale: units === "0" ? undefined : units, options }];
    },
  );
  return { applications: Object.fromEntries(entries), relations, ignored };
}
