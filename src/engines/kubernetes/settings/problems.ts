/** Refuses the settings that Keelson must own, and those that a program would accept and then ignore. */

import { quote, suggestion } from "../../../basics/suggest.ts";
import type { Path } from "../../../basics/yaml/source.ts";
import { extraFlagNames, extraListItems } from "../../../charms/machine/options.ts";
import { kubeletFields, kubeProxyFields } from "../../../releases/configuration-facts.ts";
import { configurationTypes } from "../../../releases/kubernetes-facts.ts";
import { isMap } from "../../../spec/policy/field-tree.ts";
import { controlGroupOf } from "../../../spec/rules.ts";
import type { Document } from "../../../spec/settings/documents.ts";
import type { Spec, SpecProblem } from "../../../spec/spec.ts";
import { registryProblems } from "../../registries.ts";
import { accessProblems } from "./access.ts";
import { readToml } from "./containerd-toml.ts";
import { podSecurityOf, programSettings } from "./options.ts";
import { type Owned, ownedFields, ownedFlags } from "./owned.ts";
import { registryFiles } from "./registries.ts";

type ComponentName = keyof typeof ownedFlags;

/** These options of the control plane's group give flags to the same programs. */
const extraArgsOptions: Partial<Record<ComponentName, string>> = {
  apiServer: "api-extra-args",
  controllerManager: "controller-manager-extra-args",
};

/** Beside a configuration file, these programs ignore flags such as these. */
const ignoredFlags = {
  kubeProxy: /^(?!(v|vmodule|logging-format|log-.*)$)/,
  scheduler: /^(profiling|contention-profiling|kube-api-.*)$/,
};

/** With something else than a map in the place of one of these, the fields of Keelson's in it would be lost. */
const sharedMaps = /^(authentication(\/webhook)?|authorization|clientConnection|leaderElection)$/;

const reasonFor = (owned: Owned, name: string): string | undefined =>
  owned.find(([pattern]) => new RegExp(`^(${pattern})$`).test(name))?.[1];

const extraArgsOf = (spec: Spec, component: ComponentName): string =>
  spec.nodeGroups[controlGroupOf(spec)]?.config[extraArgsOptions[component] ?? ""] ?? "";

/** The names of the flags that the user gives the API server, in either place. */
export const apiServerFlagNames = (spec: Spec): string[] => [
  ...Object.keys(spec.kubernetes?.apiServer?.args ?? {}),
  ...extraFlagNames(extraArgsOf(spec, "apiServer")),
];

function flagProblem(spec: Spec, component: ComponentName, flag: string): string | undefined {
  const reason = reasonFor(ownedFlags[component], flag);
  if (reason) return `${quote(flag)} cannot be set, since ${reason}`;
  if (extraFlagNames(extraArgsOf(spec, component)).has(flag))
    return `${quote(flag)} is also in the option ${extraArgsOptions[component]}. Keep one of them.`;
  const hasFile = component === "kubeProxy" || (component === "scheduler" && spec.kubernetes?.scheduler?.config);
  if (hasFile && ignoredFlags[component].test(flag))
    return `${quote(flag)} would be ignored beside a configuration file. Set it in kubernetes.${component}.config.`;
}

function* flagProblems(spec: Spec): Generator<SpecProblem> {
  for (const component of Object.keys(ownedFlags) as ComponentName[]) {
    for (const flag of Object.keys(spec.kubernetes?.[component]?.args ?? {})) {
      const message = flagProblem(spec, component, flag);
      if (message) yield { path: ["kubernetes", component, "args", flag], onKey: true, message };
    }
  }
}

function* apiServerProblems(spec: Spec): Generator<SpecProblem> {
  const { args = [] } = programSettings(spec.kubernetes?.apiServer);
  const modes = extraListItems(args, "authorization-mode");
  if (modes.length > 0 && (!modes.includes("Node") || !modes.includes("RBAC") || modes.includes("AlwaysAllow"))) {
    const message = "must have Node and RBAC, and not AlwaysAllow, since the nodes' and users' rights rest on those.";
    yield { path: ["kubernetes", "apiServer", "args", "authorization-mode"], message };
  }
  yield* accessProblems(spec, apiServerFlagNames(spec));
  if (!podSecurityOf(spec)) return;
  const path = ["kubernetes", "podSecurity"];
  for (const given of [args, extraArgsOf(spec, "apiServer")]) {
    if (extraFlagNames(given).has("admission-control-config-file"))
      yield { path, message: "would be ignored beside your admission-control-config-file. Set it in that file." };
    if (extraListItems(given, "disable-admission-plugins").includes("PodSecurity"))
      yield { path, message: "would be ignored, since your disable-admission-plugins names PodSecurity." };
  }
}

/** Yields the keys that lead to each field of a document that is Keelson's, with the sentence that refuses it. */
function* ownedIn(document: Document, owned: Owned, outer: readonly string[] = []): Generator<[string[], string]> {
  for (const [key, value] of Object.entries(document)) {
    const keys = [...outer, key];
    const reason = reasonFor(owned, keys.join("/"));
    const name = quote(keys.slice(keys[0] === "plugins" ? 2 : 0).join(".") || key);
    if (reason) yield [keys, `${name} cannot be set, since ${reason}`];
    else if (isMap(value)) yield* ownedIn(value, owned, keys);
    else if (sharedMaps.test(keys.join("/"))) yield [keys, `${name} must be a map, since Keelson has fields in it.`];
  }
}

function* configProblems(
  path: Path,
  name: keyof typeof configurationTypes,
  config: Document = {},
): Generator<SpecProblem> {
  const type = configurationTypes[name];
  const known = { kubelet: kubeletFields, kubeProxy: kubeProxyFields, scheduler: undefined }[name];
  for (const [key, value] of Object.entries(config)) {
    const at = { path: [...path, key], onKey: true };
    if (key === "apiVersion" || key === "kind") {
      if (value !== type[key]) yield { ...at, message: `"${key}" must be ${type[key]}, or be left out.` };
    } else if (known && !known.includes(key)) {
      yield { ...at, message: `unknown field ${quote(key)}. ${suggestion(key, known)}` };
    }
  }
  for (const [keys, message] of ownedIn(config, ownedFields[name]))
    yield { path: [...path, keys[0] ?? ""], onKey: true, message };
}

function* containerdProblems(path: Path, text = ""): Generator<SpecProblem> {
  const read = readToml(text);
  if ("problem" in read) yield { path, message: read.problem };
  else for (const [, message] of ownedIn(read.document, ownedFields.containerd)) yield { path, message };
}

export function* settingsProblems(spec: Spec): Generator<SpecProblem> {
  yield* flagProblems(spec);
  yield* apiServerProblems(spec);
  yield* registryProblems(spec, registryFiles(spec));
  for (const name of ["scheduler", "kubeProxy"] as const)
    yield* configProblems(["kubernetes", name, "config"], name, spec.kubernetes?.[name]?.config);
  for (const [name, { kubelet, containerd }] of Object.entries(spec.nodeGroups)) {
    yield* configProblems(["nodeGroups", name, "kubelet"], "kubelet", kubelet);
    yield* containerdProblems(["nodeGroups", name, "containerd"], containerd);
  }
}
