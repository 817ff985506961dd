/** What a change of `kubernetes`, or of a node group's settings, restarts. */

import { extraArgs } from "../../../charms/machine/options.ts";
import { fileNamedBy } from "../../../charms/machine/settings.ts";
import type { Component } from "../../../spec/settings/kubernetes.ts";
import type { NodeGroup, Spec } from "../../../spec/spec.ts";
import type { RestartRule } from "../../restarts.ts";
import { filesOf } from "../../settings.ts";
import { auditSettings, oidcSettings } from "./access.ts";
import { tablesOf } from "./containerd-toml.ts";
import { podSecurityOf, programSettings } from "./options.ts";
import { registryLogins } from "./registries.ts";

/** A program's inputs include the group's files that its flags name. `option` gives it further flags. */
function inputsOf(
  component: (spec: Spec, group: NodeGroup) => Component | undefined,
  option = "",
): RestartRule["setting"] {
  return (spec, group) => {
    const settings = programSettings(component(spec, group));
    const flags = [...(settings.args ?? []), ...extraArgs(group.config[option] ?? "")];
    const files = filesOf(group);
    return [settings, flags.flatMap((flag) => fileNamedBy(flag, files)?.content ?? [])];
  };
}

const role = "control-plane";

export const settingsRestartRules: readonly RestartRule[] = [
  { setting: ({ kubernetes }) => programSettings(kubernetes?.etcd), role, services: ["etcd"] },
  {
    setting: inputsOf(({ kubernetes }) => kubernetes?.apiServer, "api-extra-args"),
    role,
    services: ["kube-apiserver"],
  },
  { setting: podSecurityOf, role, services: ["kube-apiserver"] },
  { setting: auditSettings, role, services: ["kube-apiserver"] },
  // The groups' access is kept in role bindings.
  { setting: (spec) => ({ ...oidcSettings(spec), access: undefined }), role, services: ["kube-apiserver"] },
  {
    setting: inputsOf(({ kubernetes }) => kubernetes?.controllerManager, "controller-manager-extra-args"),
    role,
    services: ["kube-controller-manager"],
  },
  { setting: inputsOf(({ kubernetes }) => kubernetes?.scheduler), role, services: ["kube-scheduler"] },
  { setting: registryLogins, services: ["containerd"] },
  { setting: (_, { containerd }) => tablesOf(containerd), services: ["containerd"] },
  { setting: inputsOf((_, { kubelet }) => ({ config: kubelet }), "kubelet-extra-args"), services: ["kubelet"] },
  { setting: ({ kubernetes }) => programSettings(kubernetes?.kubeProxy), services: ["kube-proxy"] },
];
