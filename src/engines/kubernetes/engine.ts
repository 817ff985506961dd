import { importCommand } from "../../charms/containerd/images.ts";
import { apiPort } from "../../charms/kubernetes-api/kubeconfig.ts";
import { adminGroup } from "../../charms/kubernetes-control-plane/leader.ts";
import { countSubnets, nodeSubnetPrefix } from "../../model/cidr.ts";
import { plural } from "../../model/names.ts";
import { parseEndpoint, type Spec, type SpecProblem } from "../../model/spec.ts";
import { groupsWithRole, machineCount, networksOf } from "../../model/spec-rules.ts";
import type { Engine } from "../engine.ts";
import { kubernetesBackup } from "./backup.ts";
import { configProblems, optionsOf, withOptions } from "./group-config.ts";
import { authorities } from "./profiles.ts";
import { controlGroupOf, expand, reservedNames } from "./topology.ts";
import { resolveVersion, versionProblem } from "./versions.ts";

function* problemsOf(spec: Spec): Generator<SpecProblem> {
  const message = spec.version && versionProblem(spec.version);
  if (message) yield { path: ["version"], message };
  for (const [name, group] of Object.entries(spec.nodeGroups)) {
    if (reservedNames.includes(name)) {
      yield {
        path: ["nodeGroups", name],
        onKey: true,
        message: `"${name}" is a built-in application. Choose another name.`,
      };
    }
    yield* configProblems(name, group);
  }
  const { podCidr } = spec.network;
  const [nodes, subnets] = [machineCount(Object.entries(spec.nodeGroups)), countSubnets(podCidr, nodeSubnetPrefix)];
  if (nodes > subnets) {
    const message = `${podCidr} has ${plural(subnets, "subnet")} of /${nodeSubnetPrefix}, and ${nodes} nodes need one each. Use a larger range.`;
    yield { path: ["network", "podCidr"], message };
  }
}

export const kubernetesEngine: Engine = {
  authorities: Object.values(authorities),
  check: (spec) => [...problemsOf(spec)],
  expand,
  imageImport: { application: "containerd", command: [...importCommand, "-"] },
  backup: kubernetesBackup,

  resolveVersion(wanted, running) {
    if (!running) return resolveVersion(wanted);
    const { spec, readyVersion: settled } = running.cluster;
    // No machine can be running a version that was never fetched.
    const reached = running.get("artifact", `kube-apiserver@${spec.version}`)?.blob ? spec.version : settled;
    return resolveVersion(wanted, { reached, settled });
  },

  milestones(spec) {
    const workers = groupsWithRole(spec, "worker");
    const networks = networksOf(spec);
    return [
      { label: "etcd", applications: ["etcd"] },
      { label: "control plane", applications: [controlGroupOf(spec)] },
      ...(machineCount(workers) > 0
        ? [{ label: plural(machineCount(workers), "worker"), applications: workers.map(([name]) => name) }]
        : []),
      ...(networks.length > 0
        ? [
            { label: "network", applications: networks },
            { label: "DNS", applications: ["coredns"] },
          ]
        : []),
    ];
  },

  settableOptions(spec, application) {
    const group = Object.hasOwn(spec.nodeGroups, application) ? spec.nodeGroups[application] : undefined;
    return group ? Object.keys(optionsOf(group)) : [];
  },

  configure(spec, application, options) {
    const group = spec.nodeGroups[application];
    return group ? { ...spec, nodeGroups: { ...spec.nodeGroups, [application]: withOptions(group, options) } } : spec;
  },

  clientAccess(spec, user) {
    const endpoint = parseEndpoint(spec.network.apiEndpoint ?? "");
    return {
      authority: authorities.kubernetes,
      identity: { commonName: `keelson:user:${user}`, organization: adminGroup, usages: ["client"], names: [] },
      application: controlGroupOf(spec),
      port: apiPort,
      endpoint: endpoint && `https://${endpoint.host}:${endpoint.port}`,
    };
  },
};
