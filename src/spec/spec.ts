/** The schema of the whole cluster file, put together from its sections. */
import type * as z from "zod";
import { quote } from "../basics/suggest.ts";
import type { Path } from "../basics/yaml/source.ts";
import { type AddonField, addonFields, addonShape, addonsSection } from "./addon-fields.ts";
import type { WithContents } from "./contents.ts";
import { choice, map, section, text } from "./fields.ts";
import type { WithOrigins } from "./policy/origins.ts";
import { hints, inExistingCluster, policies } from "./policy/policy.ts";
import { providerSchema } from "./provider.ts";
import { charmFields } from "./sections/applications.ts";
import { applicationKey, clusterNameField } from "./sections/names.ts";
import { defaultNetwork, networkFields } from "./sections/network.ts";
import { nodeGroup } from "./sections/node-group.ts";
import { backupsSchema } from "./settings/backups.ts";
import { chartFields } from "./settings/charts.ts";
import { kubernetesSchema } from "./settings/kubernetes.ts";
import { registriesSchema } from "./settings/registries.ts";

const clusterFields = {
  apiVersion: choice(["keelson/v1"])
    .default("keelson/v1")
    .register(policies, { access: "admin", fixed: false, secret: false }),
  name: clusterNameField
    .describe("The cluster's name.")
    .register(policies, { access: "admin", fixed: false, secret: false }),
  engine: choice(["kubernetes", "swarm"])
    .default("kubernetes")
    .register(policies, { access: "admin", fixed: true, secret: false }),
  version: text((value) =>
    /^v?(0|[1-9]\d*)(\.(0|[1-9]\d*)){1,2}$/.test(value) ? undefined : `${quote(value)} is not like 1.34 or 1.34.3.`,
  )
    .overwrite((value) => value.replace(/^v/, ""))
    .optional()
    .describe("The Kubernetes version, as 1.34 or 1.34.3.")
    .register(policies, { access: "write", fixed: false, secret: false }),
  provider: providerSchema.prefault("local").describe("Where machines come from."),
  nodeGroups: map(applicationKey, nodeGroup)
    .default({})
    .describe("Machines of one role and shape, by name.")
    .register(policies, { add: "write", remove: "write" })
    .register(hints, { inPlan: "name", omitted: inExistingCluster }),
};

const hasEntries = (value: unknown): boolean => Object.keys(value ?? {}).length > 0;

function schemaWith(added: readonly AddonField[]) {
  const network = section({ ...networkFields, ...addonShape(added, "network") });
  return section({
    ...clusterFields,
    network: network.prefault({}).register(hints, { omitted: inExistingCluster }),
    registries: registriesSchema,
    kubernetes: kubernetesSchema
      .optional()
      .describe("Settings of Kubernetes' own programs.")
      .register(hints, { itemized: true }),
    ...addonsSection(added),
    ...addonShape(added, undefined),
    ...chartFields,
    backups: backupsSchema,
    ...charmFields,
  }).transform(
    ({
      network: { cni, ...rest },
      addons,
      charts,
      manifests,
      operators,
      applications,
      relations,
      secrets,
      ...spec
    }) => ({
      ...spec,
      network: { cni: cni ?? defaultNetwork(spec.provider.type), ...rest },
      ...(hasEntries(addons) && { addons }),
      ...(hasEntries(charts) && { charts }),
      ...(hasEntries(manifests) && { manifests }),
      ...(hasEntries(operators) && { operators }),
      ...(hasEntries(applications) && { applications }),
      ...(hasEntries(relations) && { relations }),
      ...(hasEntries(secrets) && { secrets }),
    }),
  );
}

type SpecSchema = ReturnType<typeof schemaWith>;

let built: { readonly added: readonly AddonField[]; readonly schema: SpecSchema } | undefined;

/** Returns the schema of the whole file, which includes the add-ons' fields. */
export function specSchema(): SpecSchema {
  const added = addonFields();
  if (built?.added !== added) built = { added, schema: schemaWith(added) };
  return built.schema;
}

/** A cluster file with its defaults filled in, and its references read. */
export type Spec = z.output<SpecSchema> & WithOrigins & WithContents;
export type NodeGroup = Spec["nodeGroups"][string];

/** Something wrong in a spec. With `onKey` it is the field's name that is wrong, not its value. */
export interface SpecProblem {
  readonly path: Path;
  readonly message: string;
  readonly onKey?: boolean;
  /** Another field that the problem may only follow from. */
  readonly given?: Path;
}

/** What `readyVersion` records. An engine whose programs are system packages has no version in the spec. */
export const releaseOf = ({ version }: Spec): string => version ?? "packaged";
