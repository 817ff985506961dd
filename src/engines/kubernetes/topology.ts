import { apiAddress } from "../../charms/kubernetes/api-address/charm.ts";
import { controlPlaneOptions } from "../../charms/kubernetes/control-plane/definition.ts";
import { tokenWebhookArtifact } from "../../charms/kubernetes/control-plane/services/api-server.ts";
import { etcd } from "../../charms/kubernetes/etcd/charm.ts";
import { nodeOptions } from "../../charms/kubernetes/node/options.ts";
import { agentArtifacts, artifactPath } from "../../host/paths.ts";
import { limitOf } from "../../model/plan/permits.ts";
import type { Topology } from "../../model/plan/topology.ts";
import { buildOf } from "../../model/state/builds.ts";
import type { ComponentRecord } from "../../model/state/entities.ts";
import type { State } from "../../model/state/state.ts";
import { etcdPrograms } from "../../releases/etcd-facts.ts";
import { kubernetesPrograms } from "../../releases/kubernetes-facts.ts";
import type { Charm } from "../../sdk/charm.ts";
import type { Options } from "../../sdk/options.ts";
import { baseImage, operatorImage } from "../../spec/operator-images.ts";
import { controlGroupOf, groupsWithRole, machineCount, networksOf } from "../../spec/rules.ts";
import type { NodeGroup, Spec } from "../../spec/spec.ts";
import { version } from "../../system/version.ts";
import { configOf } from "../group-config.ts";
import { type CharmEndpoint, relate } from "../relate.ts";
import {
  addonApplications,
  addonArtifacts,
  addonDutyConfig,
  addonRelations,
  dutyProfiles,
  unusedAddonNames,
} from "./addons.ts";
import { containerd, controlPlane, namedCharms, networkCharms, worker } from "./charms.ts";
import { controlPlaneProfiles, etcdProfiles, workerProfiles } from "./profiles.ts";
import { runtimeConfig, suppliedArtifacts } from "./runtime.ts";
import { etcdSettingsConfig, groupSettingsConfig, registriesConfig } from "./settings/options.ts";

export function reservedNames(spec: Spec): string[] {
  const unused = unusedAddonNames(spec);
  return namedCharms.map(({ name }) => name).filter((name) => !unused.includes(name));
}

export const optionsOf = ({ role }: NodeGroup): Options =>
  role === "control-plane" ? controlPlaneOptions : nodeOptions;

const pluginsOf = (spec: Spec): Charm[] => networkCharms.filter(({ name }) => networksOf(spec).includes(name));

function applicationsOf(spec: Spec, record: ComponentRecord, hasOperators: boolean): Topology["applications"] {
  const { running, snapshot } = record;
  const { podCidr, serviceCidr, defaultCni = "", nodePortAddresses } = spec.network;
  const control = controlGroupOf(spec);
  const network = { "external-network": networksOf(spec).length === 0 };
  const node = {
    ...network,
    version: running.kubernetes,
    "pod-cidr": podCidr,
    "service-cidr": serviceCidr,
    "default-cni": defaultCni,
    ...(nodePortAddresses && { "node-port-addresses": nodePortAddresses.toSorted().join(" ") }),
    ...addonDutyConfig(spec),
  };
  const controlSettings = { dedicated: machineCount(groupsWithRole(spec, "worker")) > 0 };
  const images = hasOperators &&
    !spec.operators?.imageRepository && { "operator-image": operatorImage({}, version), "base-image": baseImage({}) };
  const builtIn = ({ name }: Charm): { name: string; charm: string; certificates: Record<string, never> } => ({
    name,
    charm: name,
    certificates: {},
  });
  return [
    {
      ...builtIn(etcd),
      group: control,
      config: { version: running.etcd, ...(snapshot && { snapshot }), ...etcdSettingsConfig(spec) },
      certificates: etcdProfiles,
    },
    ...Object.entries(spec.nodeGroups).map(([name, group]) => {
      const config = {
        ...configOf(spec, group, optionsOf(group)),
        ...groupSettingsConfig(spec, group),
        ...node,
        "max-unavailable": limitOf(group),
      };
      return name === control
        ? {
            name,
            group: name,
            charm: controlPlane.name,
            config: { ...config, ...controlSettings },
            certificates: { ...controlPlaneProfiles(spec), ...dutyProfiles() },
          }
        : { name, group: name, charm: worker.name, config, certificates: workerProfiles };
    }),
    ...(spec.network.apiAddress
      ? [{ ...builtIn(apiAddress), group: control, config: { "api-address": spec.network.apiAddress } }]
      : []),
    ...addonApplications(spec, running),
    {
      ...builtIn(containerd),
      config: { ...network, ...images, ...runtimeConfig(spec, record), ...registriesConfig(spec) },
    },
    ...pluginsOf(spec).map((plugin) => ({
      ...builtIn(plugin),
      config: { cidr: podCidr, "service-cidr": serviceCidr },
    })),
  ];
}

function relationsOf(spec: Spec): Topology["relations"] {
  const control = controlGroupOf(spec);
  const of = (charm: Charm, endpoint: string): CharmEndpoint => ({ application: charm.name, charm, endpoint });
  const node = (group: string, endpoint: string): CharmEndpoint => ({
    application: group,
    charm: group === control ? controlPlane : worker,
    endpoint,
  });
  const groups = Object.keys(spec.nodeGroups);
  return [
    relate(of(etcd, "cluster")),
    relate(node(control, "peers")),
    relate(of(etcd, "db"), node(control, "etcd")),
    ...(spec.network.apiAddress ? [relate(of(apiAddress, "peers"))] : []),
    ...addonRelations(spec),
    ...groups
      .filter((group) => group !== control)
      .map((group) => relate(node(control, "kube-control"), node(group, "kube-control"))),
    ...groups.map((group) => relate(node(group, "container-runtime"), of(containerd, "node"))),
    ...pluginsOf(spec).flatMap((plugin) => [
      relate(node(control, "pod-network"), of(plugin, "pod-network")),
      ...groups.map((group) => relate(node(group, "cni"), of(plugin, "cni"))),
    ]),
  ];
}

/** A pod that came before its image would be left to back off. A node that is new builds it before its kubelet starts. */
export function canOperate(state: State): boolean {
  if (!state.get("application", containerd.name)?.config["operator-image"]) return true;
  return state.unitsOf(containerd.name).every((unit) => {
    const machine = state.get("machine", unit.machine);
    const data = state.bagsOf(unit.name).find((bag) => bag.data.socket)?.data;
    const agent = buildOf(state.get("artifact", agentArtifacts.bundle), machine?.architecture);
    if (!data || !agent || machine?.lostAt !== undefined || unit.life !== "alive") return true;
    return data["operator-agent"] === artifactPath(agentArtifacts.bundle, agent);
  });
}

export function expand(spec: Spec, record: ComponentRecord | undefined, hasOperators = false): Topology {
  if (!record) throw new Error(`${spec.name} has no record of its components`);
  const { running } = record;
  return {
    applications: applicationsOf(spec, record, hasOperators),
    relations: relationsOf(spec),
    artifacts: [
      ...Object.values(agentArtifacts),
      tokenWebhookArtifact,
      ...kubernetesPrograms.map((name) => `${name}@${running.kubernetes}`),
      ...etcdPrograms(running.etcd).map((name) => `${name}@${running.etcd}`),
      ...suppliedArtifacts(spec, record),
      ...addonArtifacts(spec, running),
    ],
  };
}
