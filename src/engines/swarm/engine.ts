import { parseEndpoint } from "../../basics/endpoints.ts";
import { plural } from "../../basics/names.ts";
import { docker, dockerCommand } from "../../charms/swarm/docker/charm.ts";
import { swarmManager as manager } from "../../charms/swarm/manager/charm.ts";
import { managerOptions } from "../../charms/swarm/manager/definition.ts";
import { swarmNodeOptions } from "../../charms/swarm/node/node.ts";
import { swarmWorker as worker } from "../../charms/swarm/worker/charm.ts";
import { apiPort } from "../../clients/docker/objects.ts";
import { agentArtifacts } from "../../host/paths.ts";
import { demand } from "../../model/access/access.ts";
import { limitOf } from "../../model/plan/permits.ts";
import type { Topology } from "../../model/plan/topology.ts";
import type { Application } from "../../model/state/entities.ts";
import type { Options } from "../../sdk/options.ts";
import { addonFieldsIn } from "../../spec/addon-fields.ts";
import { controlGroupOf, groupsWithRole, machineCount } from "../../spec/rules.ts";
import { defaultNetwork, networkDefaults } from "../../spec/sections/network.ts";
import type { NodeGroup, Spec, SpecProblem } from "../../spec/spec.ts";
import type { Engine } from "../engine.ts";
import { configOf, groupProblems, workerMilestones } from "../group-config.ts";
import { type CharmEndpoint, relate } from "../relate.ts";
import { groupOption, type RestartRule } from "../restarts.ts";
import { filesOf, settingsConfig } from "../settings.ts";
import { swarmBackup } from "./backup.ts";
import { hostRequirements } from "./host-requirements.ts";
import { swarmInPlace } from "./in-place.ts";
import { swarmKeys } from "./keys.ts";
import { dockerConfig, dockerRegistryProblems } from "./registries.ts";

const authority = "docker";

const optionsOf = ({ role }: NodeGroup): Options => (role === "control-plane" ? managerOptions : swarmNodeOptions);

function usesTls(spec: Spec): boolean {
  const group = spec.nodeGroups[controlGroupOf(spec)];
  return !group || configOf(spec, group, managerOptions).tls !== false;
}

function* problemsOf(spec: Spec): Generator<SpecProblem> {
  if (spec.version)
    yield { path: ["version"], message: "a swarm runs the Docker that its hosts' packages have. Remove it." };
  const unused = {
    ...networkDefaults,
    cni: defaultNetwork(spec.provider.type),
    defaultCni: undefined,
    nodePortAddresses: undefined,
  };
  const forKubernetes = "is for Kubernetes, and means nothing to a swarm. Remove it.";
  for (const [field, initial] of Object.entries(unused)) {
    if (Reflect.get(spec.network, field) !== initial) yield { path: ["network", field], message: forKubernetes };
  }
  for (const path of addonFieldsIn(spec)) yield { path, message: forKubernetes };
  for (const field of ["kubernetes", "charts", "manifests"] as const)
    if (spec[field]) yield { path: [field], message: forKubernetes };
  for (const [name, { taints, kubelet, containerd }] of Object.entries(spec.nodeGroups)) {
    for (const [field, value] of Object.entries({ kubelet, containerd }))
      if (value !== undefined) yield { path: ["nodeGroups", name, field], message: forKubernetes };
    const message = "a swarm has no taints. Use labels, and constraints on its services.";
    if (taints.length > 0) yield { path: ["nodeGroups", name, "taints"], message };
  }
  yield* dockerRegistryProblems(spec);
  yield* groupProblems(spec, [docker.name], optionsOf);
}

/** Workers get no certificate from Keelson: Swarm gives them its own, and they serve no API. */
function managerProfiles({ network: { apiEndpoint = "" } }: Spec): Application["certificates"] {
  const names = [
    "{node}",
    "{address}",
    "{outside}",
    "localhost",
    "127.0.0.1",
    parseEndpoint(apiEndpoint)?.host ?? [],
  ].flat();
  return {
    api: { authority, commonName: "{node}", usages: ["server"], names },
    admin: { authority, commonName: "keelson:manager:{node}", usages: ["client"] },
  };
}

function expand(spec: Spec): Topology {
  const control = controlGroupOf(spec);
  const groups = Object.entries(spec.nodeGroups).map(([name, group]) => {
    const config = {
      ...configOf(spec, group, optionsOf(group)),
      ...settingsConfig({ "file-settings": filesOf(group) }),
    };
    return name === control
      ? {
          name,
          group: name,
          charm: manager.name,
          config: { ...config, "address-pool": spec.network.podCidr },
          certificates: managerProfiles(spec),
        }
      : {
          name,
          group: name,
          charm: worker.name,
          config: { ...config, "max-unavailable": limitOf(group) },
          certificates: {},
        };
  });
  const node = (group: string, endpoint: string): CharmEndpoint => ({
    application: group,
    charm: group === control ? manager : worker,
    endpoint,
  });
  return {
    applications: [...groups, { name: docker.name, charm: docker.name, config: dockerConfig(spec), certificates: {} }],
    relations: [
      relate(node(control, "peers")),
      ...groupsWithRole(spec, "worker").map(([name]) => relate(node(control, "swarm"), node(name, "swarm"))),
      ...groups.map(({ name }) =>
        relate(node(name, "docker"), { application: docker.name, charm: docker, endpoint: "node" }),
      ),
    ],
    artifacts: Object.values(agentArtifacts),
  };
}

/** Docker stops its containers when it restarts, so every restart needs a drain. */
const restartRules: readonly RestartRule[] = [
  { setting: groupOption("docker-extra-args"), services: ["dockerd"], drains: () => true },
  { setting: ({ network }) => network.proxy, services: ["dockerd"], drains: () => true },
];

/** For the options that the engine works out, the field of the cluster file that each follows. */
const fieldsBehind: ReadonlyMap<string, string> = new Map([
  ["address-pool", "network.podCidr"],
  ["max-unavailable", "nodeGroups.*.maxUnavailable"],
  ["file-settings", "nodeGroups.*.files"],
  ["registry-file-settings", "registries"],
  ["registry-mirror-settings", "registries"],
]);

export const swarmEngine: Engine = {
  authorities: [authority],
  check: (spec) => [...problemsOf(spec)],
  expand,
  hostRequirements,
  optionsOf,
  fieldBehind: (option) => fieldsBehind.get(option),
  restartRules,
  imageImport: { application: docker.name, command: [...dockerCommand, "load"] },
  backup: swarmBackup,
  keys: swarmKeys,
  inPlace: swarmInPlace,

  milestones: (spec) => [
    { label: "Docker", applications: [docker.name] },
    {
      label: plural(machineCount(groupsWithRole(spec, "control-plane")), "manager"),
      applications: [controlGroupOf(spec)],
    },
    ...workerMilestones(spec),
  ],

  clientAccess(spec, user, level = "admin") {
    demand(level, { level: "admin", what: "Docker has no lesser identity than root, so its API" });
    return {
      authority,
      identity: { commonName: `keelson:user:${user}`, usages: ["client"], names: [] },
      revokes: usesTls(spec) ? "certificate" : undefined,
      application: controlGroupOf(spec),
      scheme: usesTls(spec) ? "https" : "http",
      port: apiPort,
    };
  },
};
