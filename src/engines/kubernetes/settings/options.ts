/** The options in which `kubernetes` and a node group's settings reach the charms. */

import type { ProgramSettings } from "../../../charms/machine/settings.ts";
import type { Config } from "../../../model/state/entities.ts";
import type { Component } from "../../../spec/settings/kubernetes.ts";
import type { NodeGroup, Spec } from "../../../spec/spec.ts";
import { byKey, filesOf, settingsConfig } from "../../settings.ts";
import { auditSettings, oidcSettings } from "./access.ts";
import { tablesOf } from "./containerd-toml.ts";
import { registryFiles, registryLogins } from "./registries.ts";

export function programSettings({ args = {}, config = {} }: Component = {}): ProgramSettings {
  const flags = Object.entries(args)
    .sort(byKey)
    .flatMap(([name, values]) => [values].flat().map((value) => `--${name}=${value}`));
  return { ...(flags.length > 0 && { args: flags }), ...(Object.keys(config).length > 0 && { config }) };
}

/** The level `privileged` is the API server's own default, so it needs no setting. */
export const podSecurityOf = ({ kubernetes }: Spec): string | undefined =>
  kubernetes?.podSecurity === "privileged" ? undefined : kubernetes?.podSecurity;

function controlPlaneConfig(spec: Spec): Config {
  const { apiServer, controllerManager, scheduler } = spec.kubernetes ?? {};
  const podSecurity = podSecurityOf(spec);
  return {
    ...(podSecurity && { "pod-security": podSecurity }),
    ...settingsConfig({
      "api-server-settings": programSettings(apiServer),
      "controller-manager-settings": programSettings(controllerManager),
      "scheduler-settings": programSettings(scheduler),
      "audit-settings": auditSettings(spec),
      "oidc-settings": oidcSettings(spec),
    }),
  };
}

/** A group is told only what its own machines run. */
export function groupSettingsConfig(spec: Spec, group: NodeGroup): Config {
  return {
    ...(group.role === "control-plane" && controlPlaneConfig(spec)),
    ...settingsConfig({
      "kubelet-settings": programSettings({ config: group.kubelet }),
      "kube-proxy-settings": programSettings(spec.kubernetes?.kubeProxy),
      "containerd-settings": tablesOf(group.containerd),
      "file-settings": filesOf(group),
    }),
  };
}

export const etcdSettingsConfig = ({ kubernetes }: Spec): Config =>
  settingsConfig({ "etcd-settings": programSettings(kubernetes?.etcd) });

export const registriesConfig = (spec: Spec): Config =>
  settingsConfig({ "registry-file-settings": registryFiles(spec), "registry-login-settings": registryLogins(spec) });
