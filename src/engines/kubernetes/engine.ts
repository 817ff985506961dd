import { countSubnets, nodeSubnetPrefix } from "../../basics/cidr.ts";
import { plural } from "../../basics/names.ts";
import { apiAddress } from "../../charms/kubernetes/api-address/charm.ts";
import { importCommand } from "../../charms/kubernetes/containerd/images.ts";
import { apiPort } from "../../clients/kubernetes/kubeconfig.ts";
import { bindingNames, writersNamespace } from "../../clients/kubernetes/user-bindings.ts";
import { commonNameOf, owner } from "../../model/state/access-list.ts";
import { controlGroupOf, groupsWithRole, machineCount, networksOf } from "../../spec/rules.ts";
import type { Spec, SpecProblem } from "../../spec/spec.ts";
import type { Engine } from "../engine.ts";
import { groupProblems, workerMilestones } from "../group-config.ts";
import {
  addonEntrance,
  addonMilestones,
  addonProblems,
  isOfAbsentAddon,
  rewordAddonChange,
  withAddonRequirements,
} from "./addons.ts";
import { kubernetesBackup } from "./backup.ts";
import { fieldBehind } from "./derived-options.ts";
import { hostRequirements } from "./host-requirements.ts";
import { kubernetesInPlace } from "./in-place.ts";
import { kubernetesKeys } from "./keys/rotation.ts";
import { authorities } from "./profiles.ts";
import { restartRules } from "./restarts.ts";
import { preload } from "./runtime.ts";
import { auditLogOf } from "./settings/audit-log.ts";
import { settingsProblems } from "./settings/problems.ts";
import { windDown } from "./stopping/wind-down.ts";
import { canOperate, expand, optionsOf, reservedNames } from "./topology.ts";
import { kubernetesVersioning } from "./versioning.ts";
import { versionProblem } from "./versions.ts";

/** Kubernetes is made for no more nodes than this, and the control plane's data has room for their tokens. */
const mostWorkers = 5000;

function* problemsOf(spec: Spec): Generator<SpecProblem> {
  const message = spec.version && versionProblem(spec.version);
  if (message) yield { path: ["version"], message };
  yield* groupProblems(spec, reservedNames(spec), optionsOf);
  yield* addonProblems(spec);
  yield* settingsProblems(spec);
  const { podCidr } = spec.network;
  const nodes = machineCount(Object.entries(spec.nodeGroups));
  const workers = machineCount(groupsWithRole(spec, "worker"));
  if (workers > mostWorkers) {
    const message = `the groups have ${workers} workers in all, and a cluster may have ${mostWorkers}. Make several clusters.`;
    yield { path: ["nodeGroups"], message };
  }
  const subnets = countSubnets(podCidr, nodeSubnetPrefix);
  if (nodes > subnets) {
    const message = `${podCidr} has ${plural(subnets, "subnet")} of /${nodeSubnetPrefix}, and ${nodes} nodes need one each. Use a larger range.`;
    yield { path: ["network", "podCidr"], message };
  }
}

export const kubernetesEngine: Engine = {
  authorities: Object.values(authorities),
  check: (spec) => [...problemsOf(spec)],
  checkAddresses: addonProblems,
  isUnused: isOfAbsentAddon,
  reword: rewordAddonChange,
  versioning: kubernetesVersioning,
  expand,
  canOperate,
  preload,
  hostRequirements: (spec, role) => withAddonRequirements(hostRequirements(spec, role), spec, role),
  optionsOf,
  fieldBehind,
  restartRules,
  auditLog: auditLogOf,
  imageImport: { application: "containerd", command: [...importCommand, "-"] },
  backup: kubernetesBackup,
  keys: kubernetesKeys,
  inPlace: kubernetesInPlace,
  entranceOf: addonEntrance,
  windDown,

  publicEndpoints: (spec) => [
    {
      application: controlGroupOf(spec),
      name: "kube-control",
      servedAs: "kube-clients",
      interface: "kube-control",
      role: "provider",
    },
  ],

  milestones(spec) {
    const networks = networksOf(spec);
    return [
      { label: "etcd", applications: ["etcd"] },
      { label: "control plane", applications: [controlGroupOf(spec)] },
      ...(spec.network.apiAddress ? [{ label: "API address", applications: [apiAddress.name] }] : []),
      ...workerMilestones(spec),
      ...(networks.length > 0 ? [{ label: "network", applications: networks }] : []),
      ...addonMilestones(spec),
    ];
  },

  clientAccess: (spec, user, level = "admin") => ({
    namespace: level === "write" ? writersNamespace : undefined,
    authority: authorities.kubernetes,
    identity: {
      commonName: commonNameOf(user),
      // Nothing is bound to this group, except by an agent that has yet to update itself. The owner must get in even then.
      organization: user === owner ? bindingNames.admin : undefined,
      usages: ["client"],
      names: [],
    },
    revokes: "token",
    application: controlGroupOf(spec),
    scheme: "https",
    port: apiPort,
  }),
};
