/** Folds the list of add-ons into what the engine says about a cluster. */
import type { Addon, AddonCluster, AddonHostRequirements, Entrance, MachineAddress } from "../../addons/addon.ts";
import "../../addons/fields.ts";
import { addons } from "../../addons/index.ts";
import { parseDestination } from "../../basics/endpoints.ts";
import { type SuppliedImage, suppliedImage, versionOption } from "../../charms/kubernetes/containerd/images.ts";
import { dutyGroup, dutyUser, identitiesOf } from "../../charms/kubernetes/node/duty.ts";
import type { HostRequirements } from "../../host/requirements.ts";
import type { Change } from "../../model/plan/plan.ts";
import type { Topology } from "../../model/plan/topology.ts";
import type { CertificateProfile, Config } from "../../model/state/entities.ts";
import type { State } from "../../model/state/state.ts";
import { installationsOf } from "../../model/status/installations.ts";
import type { Milestone } from "../../model/status/summarize.ts";
import { addonVersion, type Components } from "../../releases/components.ts";
import { imageArtifact } from "../../releases/images.ts";
import { describeComponents } from "../../releases/wording.ts";
import { valueOfField } from "../../spec/addon-fields.ts";
import { controlGroupOf, machineCount, networksOf } from "../../spec/rules.ts";
import type { NodeGroup, Spec, SpecProblem } from "../../spec/spec.ts";
import { relate } from "../relate.ts";
import { controlPlane } from "./charms.ts";
import { authorities } from "./profiles.ts";

function clusterFor({ field }: Addon, spec: Spec, machines: readonly MachineAddress[] = []): AddonCluster<unknown> {
  return {
    spec,
    value: field && valueOfField(spec, field),
    nodeCount: machineCount(Object.entries(spec.nodeGroups)),
    hasExternalNetwork: networksOf(spec).length === 0,
    machines,
    has: (name) => addons.some((addon) => addon.field?.name === name && isEnabled(addon, spec)),
  };
}

const isEnabled = (addon: Addon, spec: Spec): boolean => addon.isEnabled?.(clusterFor(addon, spec)) ?? true;

const absentAddons = (spec: Spec): Addon[] => addons.filter((addon) => !isEnabled(addon, spec));
export const enabledAddons = (spec: Spec): Addon[] => addons.filter((addon) => isEnabled(addon, spec));

/** Gathers what `partsOf` finds in each add-on that this cluster has. */
function gather<T>(spec: Spec, partsOf: (addon: Addon, cluster: AddonCluster<unknown>) => readonly T[]): T[] {
  return enabledAddons(spec).flatMap((addon) => partsOf(addon, clusterFor(addon, spec)));
}

/** Without the machines, it goes by the hosts that the file lists, some of which it may give by their addresses. */
export function addonProblems(spec: Spec, machines = hostsIn(spec)): SpecProblem[] {
  return enabledAddons(spec).flatMap((addon) => addon.check?.(clusterFor(addon, spec, machines)) ?? []);
}

function hostsIn({ nodeGroups }: Spec): readonly MachineAddress[] {
  return Object.entries(nodeGroups).flatMap(([group, { hosts = [] }]) =>
    hosts.map((host) => ({ name: `a host of ${group}`, address: parseDestination(host)?.host ?? "" })),
  );
}

/** Returns the names of the applications of add-ons that this cluster does not have. Users may take those. */
export function unusedAddonNames(spec: Spec): string[] {
  return absentAddons(spec).flatMap(({ applications = [] }) => applications.map(({ charm }) => charm.name));
}

export function isOfAbsentAddon(spec: Spec, artifact: string): boolean {
  const prefixes = absentAddons(spec).flatMap(({ images = [], definitions = [] }) => [
    ...images.map(({ name }) => imageArtifact(name, "")),
    ...definitions.map(({ name }) => `${name}@`),
  ]);
  return prefixes.some((prefix) => artifact.startsWith(prefix));
}

/** A plan gives the version of an add-on that comes, and says what follows from one that goes. */
export function rewordAddonChange(change: Change, running: Components): Change {
  for (const { components, applications = [] } of addons) {
    const application = applications.find(({ charm }) => charm.name === change.detail);
    if (!application || !components) continue;
    if (change.action === "add") return { ...change, detail: describeComponents(running, [...components]) };
    return { ...change, detail: "with all that it made", confirm: application.removal ?? change.confirm };
  }
  return change;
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

export function addonArtifacts(spec: Spec, components: Components): string[] {
  return gather(spec, ({ definitions = [], programs = [], bundles = [] }) => [
    ...definitions.map(({ name, component }) => `${name}@${addonVersion(components, component)}`),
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

export function addonEntrance(state: State, port: number): Entrance | undefined {
  const [entrance] = gather(state.cluster.spec, ({ entrance, applications = [] }, cluster) => {
    const installations = applications.flatMap(({ charm }) => installationsOf(state, charm.name));
    const addresses = installations.flatMap((installation) => installation.addresses);
    return [entrance?.(cluster, port, addresses) ?? []].flat();
  });
  return entrance;
}

export function addonMilestones(spec: Spec): Milestone[] {
  return gather(spec, (addon, cluster) => {
    const label = addon.milestone?.(cluster);
    const applications = (addon.applications ?? []).map(({ charm }) => charm.name);
    return label ? [{ label, applications }] : [];
  });
}

/** Returns the field of the cluster file that an option of an add-on's application, or of its duty, follows. */
export function addonFieldBehind(option: string, application?: string): string | undefined {
  const parts = addons.flatMap(({ applications = [], duty }) => [
    ...applications.filter(({ charm }) => charm.name === application),
    duty,
  ]);
  return parts.flatMap((part) => Object.entries(part?.fieldsBehind ?? {})).find(([name]) => name === option)?.[1];
}
