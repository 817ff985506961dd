/** What the cluster file can say of any add-on that runs pods, and how that reaches its charm. */
import { type Config, option } from "../sdk/index.ts";
import type { SchemaKit } from "../spec/addon-fields.ts";
import type { AddonCluster } from "./addon.ts";

/** Flags by name. A list repeats a flag. */
export type Args = Readonly<Record<string, string | readonly string[]>>;

export const isTurnedOn = ({ value }: AddonCluster<unknown>): boolean => value !== undefined && value !== false;

/** An add-on's field is `true`, or a section of settings. */
export const settingsOf = <Section extends object>(value: boolean | Section | undefined): Partial<Section> =>
  typeof value === "object" ? value : {};

const flagNameProblem = (name: string): string | undefined =>
  /^[a-zA-Z][\w.[\]-]*$/.test(name) ? undefined : "is not a flag's name. Write it with no leading dashes.";

export function argsField({ map, text, either, list, policies, hints }: SchemaKit, program: string) {
  const value = () => text((each) => (each.includes("\0") ? "cannot hold a NUL character." : undefined));
  // Keelson cannot tell which of a program's flags are secret, so it takes them all to be.
  return map(text(flagNameProblem), either(value(), list(value()), Array.isArray))
    .optional()
    .describe(`Flags of ${program} that replace or add to Keelson's, by name. A list repeats a flag.`)
    .register(policies, { access: "admin", fixed: false, secret: true })
    .register(hints, { itemized: true });
}

export function replicasField({ integer, policies }: SchemaKit, initial: string) {
  return integer(1, 100)
    .optional()
    .describe(`How many pods. Default: ${initial}.`)
    .register(policies, { access: "write", fixed: false, secret: false });
}

/** Returns an option for `decodeSettings`. The flags are sorted, so that another order in the file replaces no pod. */
export function argsConfig(name: `${string}-settings`, given: Args = {}): Config {
  const args = Object.keys(given)
    .sort()
    .flatMap((flag) => [given[flag]].flat().map((value) => `--${flag}=${value}`));
  return args.length > 0 ? { [name]: JSON.stringify({ args }) } : {};
}

export const workloadOptions = {
  version: option.string("The version of the add-on's program."),
  replicas: option.int("How many pods.", 1, 1, 100),
  "first-nodes": option.int("How many nodes must be Ready before its pods are first placed.", 1, 1, 1000),
  "external-network": option.boolean("The user brings the pod network, and until then no pod can start."),
};

export function workloadConfig(cluster: AddonCluster<unknown>, version: string, replicas: number): Config {
  const controlPlanes = Object.values(cluster.spec.nodeGroups).find(({ role }) => role === "control-plane")?.count ?? 0;
  return {
    version,
    replicas,
    "first-nodes": Math.min(cluster.nodeCount, controlPlanes + replicas),
    "external-network": cluster.hasExternalNetwork,
  };
}
