/** Folds the list of add-ons into what the engine says about a cluster. */
import type { Addon, AddonCluster, AddonHostRequirements } from "../../addons/addon.ts";
import "../../addons/fields.ts";
import { addons } from "../../addons/index.ts";
import { type SuppliedImage, suppliedImage, versionOption } from "../../charms/kubernetes/containerd/images.ts";
import { dutyGroup, dutyUser, identitiesOf } from "../../charms/kubernetes/node/duty.ts";
import type { HostRequirements } from "../../host/requirements.ts";
import type { Topology } from "../../model/plan/topology.ts";
import type { CertificateProfile, Config } from "../../model/state/entities.ts";
import type { Milestone } from "../../model/status/summarize.ts";
import type { Components } from "../../releases/components.ts";
import { valueOfField } from "../../spec/addon-fields.ts";
import { controlGroupOf, machineCount, networksOf } from "../../spec/rules.ts";
import type { NodeGroup, Spec, SpecProblem } from "../../spec/spec.ts";
import { relate } from "../relate.ts";
import { controlPlane } from "./charms.ts";
import { authorities } from "./profiles.ts";

function clusterFor({ field }: Addon, spec: Spec): AddonCluster<unknown> {
  return {
    spec,
    value: field && valueOfField(spec, field),
    nodeCount: machineCount(Object.entries(spec.nodeGroups)),
    hasExternalNetwork: networksOf(spec).length === 0,
  };
}

/** Gathers what `partsOf` finds in each add-on that this cluster has. */
function gather<T>(spec: Spec, partsOf: (addon: Addon, cluster: AddonCluster<unknown>) => readonly T[]): T[] {
  return addons.flatMap((addon) => {
    const cluster = clusterFor(addon, spec);
    return (addon.isEnabled?.(cluster) ?? true) ? partsOf(addon, cluster) : [];
  });
}

export function addonProblems(spec: Spec): SpecProblem[] {
  return gather(spec, (addon, cluster) => addon.check?.(cluster) ?? []);
}

export function addonApplications(spec: Spec, components: Components): Topology["applications"] {
  return gather(spec, ({ applications = [] }, cluster) =>
    applications.map((application) => ({
      name: application.charm.name,
      charm: application.charm.name,
      certificates: Object.fromEntries(
        Object.entries(application.certificates ?? {}).map(([name, profile]) => [
          name,
          { authority: authorities.kubernetes, ...profile },
        ]),
      ),
      group: controlGroupOf(spec),
      config: application.config(cluster, components),
    })),
  );
}

/** The certificates with which the duties' services on a control plane reach the API server. */
export function dutyProfiles(): Record<string, CertificateProfile> {
  return Object.fromEntries(
    identitiesOf(addons.flatMap(({ duty }) => duty ?? [])).map((identity) => [
      identity,
      {
        authority: authorities.kubernetes,
        commonName: dutyUser(identity, "{node}"),
        organization: dutyGroup(identity),
        usages: ["client"],
      },
    ]),
  );
}

export function addonRelations(spec: Spec): Topology["relations"] {
  return gather(spec, ({ applications = [] }) =>
    applications.flatMap(({ charm, relations = [] }) =>
      relations.map(({ endpoint, controlPlaneEndpoint }) =>
        relate(
          { application: charm.name, charm, endpoint },
          { application: controlGroupOf(spec), charm: controlPlane, endpoint: controlPlaneEndpoint },
        ),
      ),
    ),
  );
}

export function addonArtifacts(spec: Spec): string[] {
  return gather(spec, ({ programs = [], bundles = [] }) => [
    ...programs.flatMap(({ name, version }) => {
      const chosen = typeof version === "string" ? version : version(spec);
      return chosen ? [`${name}@${chosen}`] : [];
    }),
    ...bundles,
  ]);
}

export function addonImages(spec: Spec, components: Components): SuppliedImage[] {
  return gather(spec, ({ images = [] }) => images.map((image) => suppliedImage(image, image.version(components))));
}

/** The runtime's options that have each node import the add-ons' images. */
export function addonImageConfig(spec: Spec, components: Components): Config {
  const all = gather(spec, ({ images = [] }) => images);
  return Object.fromEntries(all.map((image) => [versionOption(image), image.version(components)]));
}

/** The node charms' options for the add-ons' duties. A duty must also hear that its add-on is turned off. */
export function addonDutyConfig(spec: Spec): Config {
  return Object.fromEntries(
    addons.flatMap((addon) => Object.entries(addon.duty?.config?.(clusterFor(addon, spec)) ?? {})),
  );
}

export function withAddonRequirements(own: HostRequirements, spec: Spec, role: NodeGroup["role"]): HostRequirements {
  const added = gather(spec, (addon, cluster) => [addon.hostRequirements?.(cluster, role) ?? {}]);
  const all: readonly AddonHostRequirements[] = [own, ...added];
  return {
    ...own,
    ports: all.flatMap(({ ports = [] }) => ports),
    services: all.flatMap(({ services = [] }) => services),
    displaces: all.flatMap(({ displaces = [] }) => displaces),
    data: all.flatMap(({ data = [] }) => data),
    scratch: all.flatMap(({ scratch = [] }) => scratch),
    links: all.flatMap(({ links = [] }) => links),
    shared: all.flatMap(({ shared = [] }) => shared),
    tables: all.flatMap(({ tables = [] }) => tables),
    routeProtocols: all.flatMap(({ routeProtocols = [] }) => routeProtocols),
    sysctls: all.flatMap(({ sysctls = [] }) => sysctls),
    stop: all.flatMap(({ stop = [] }) => stop),
  };
}

export function addonMilestones(spec: Spec): Milestone[] {
  return gather(spec, (addon, cluster) => {
    const label = addon.milestone?.(cluster);
    const applications = (addon.applications ?? []).map(({ charm }) => charm.name);
    return label ? [{ label, applications }] : [];
  });
}

/** For the options of add-ons' charms, the field of the cluster file that each follows. */
export const addonFieldsBehind: ReadonlyMap<string, string> = new Map(
  addons
    .flatMap(({ applications = [], duty }) => [...applications, duty])
    .flatMap((part) => Object.entries(part?.fieldsBehind ?? {})),
);
