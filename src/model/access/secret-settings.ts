/**
 * The settings that may hold a secret. Those who may only read are told that such a setting is there, and no event
 * holds its value. Keelson cannot tell which of a charm's options or a program's flags are secret, so it takes all to be.
 */

import { parseRepository } from "../../spec/operator-images.ts";
import type { Spec, SpecProblem } from "../../spec/spec.ts";
import type { Config } from "../state/entities.ts";
import type { State } from "../state/state.ts";
import { type Level, reaches } from "./access.ts";

export const mask = "[redacted]";

const isExtraArgs = (option: string): boolean => option.endsWith("extra-args");

/** `field` is as in a plan, such as `applications.web.options.password`. */
export function isSecretField(field: string): boolean {
  const [section, name, part] = field.split(".");
  if (section === "applications") return part === "options";
  if (section === "nodeGroups") return part === "config" && isExtraArgs(field);
  return section === "network" && name === "proxy" && part !== "noProxy";
}

function masked<T>(
  values: Readonly<Record<string, T>>,
  isSecret: (key: string) => boolean,
): Record<string, T | string> {
  return Object.fromEntries(Object.entries(values).map(([key, value]) => [key, isSecret(key) ? mask : value]));
}

/** A login may be a token in the place of the user's name, with no password. */
function withoutLogin(url: string | undefined): string | undefined {
  return url?.replace(/^(\w+:\/\/)[^/]*@/, "$1***@");
}

/** The spec for those who may only read. */
export function withoutSecrets(spec: Spec): Spec {
  const { applications, network, nodeGroups, operators } = spec;
  const { proxy } = network;
  const groups = Object.entries(nodeGroups).map(([name, group]) => [
    name,
    { ...group, config: masked(group.config, isExtraArgs) },
  ]);
  const entries = Object.entries(applications ?? {}).map(([name, entry]) => [
    name,
    { ...entry, options: masked(entry.options, () => true) },
  ]);
  return {
    ...spec,
    nodeGroups: Object.fromEntries(groups),
    network: {
      ...network,
      proxy: proxy && { ...proxy, http: withoutLogin(proxy.http), https: withoutLogin(proxy.https) },
    },
    operators: operators && { ...operators, imageRepository: parseRepository(operators.imageRepository).repository },
    applications: applications && Object.fromEntries(entries),
  };
}

/** An application's options, as someone with this level may see them. A default is the charm's own, and no secret. */
export function configFor(state: State, application: string, level: Level | undefined): Config {
  const { config } = state.require("application", application);
  if (reaches(level, "write")) return config;
  const { applications = {} } = state.cluster.spec;
  if (state.isUserApplication(application)) {
    // One that is being removed has left the spec, which then no longer says what was set.
    const set = applications[application]?.options ?? config;
    return masked(config, (option) => Object.hasOwn(set, option));
  }
  return masked(config, (option) => isExtraArgs(option) && config[option] !== "");
}

function percentDecoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function secretOfProxy(url: string): string[] {
  const { username, password } = new URL(url);
  return [password || username, percentDecoded(password || username)];
}

/** The values that `withoutSecrets` leaves out. */
export function secretsOfSpec({ applications = {}, network: { proxy }, nodeGroups, operators }: Spec): string[] {
  const { repository: _, serveraddress: __, ...login } = parseRepository(operators?.imageRepository);
  const flags = Object.values(nodeGroups).flatMap(({ config }) => Object.entries(config));
  return [
    ...Object.values(applications).flatMap(({ options }) => Object.values(options)),
    ...flags.flatMap(([option, text]) => (isExtraArgs(option) ? text : [])),
    ...[proxy?.http, proxy?.https].flatMap((url) => (url ? secretOfProxy(url) : [])),
    ...Object.values(login),
  ].filter((value): value is string => typeof value === "string" && value !== "");
}

/** A reader's export, applied by someone else, would put the masks in the place of the real values. */
export function* maskProblems({ applications = {}, network: { proxy }, nodeGroups }: Spec): Generator<SpecProblem> {
  const message = "is masked, as in a reader's export. Put the real value here, or export with write access.";
  for (const [name, { options }] of Object.entries(applications))
    for (const [option, value] of Object.entries(options))
      if (value === mask) yield { path: ["applications", name, "options", option], message };
  for (const [name, { config }] of Object.entries(nodeGroups))
    for (const [option, value] of Object.entries(config))
      if (value === mask) yield { path: ["nodeGroups", name, "config", option], message };
  for (const scheme of ["http", "https"] as const)
    if (proxy?.[scheme]?.includes("://***@")) yield { path: ["network", "proxy", scheme], message };
}
