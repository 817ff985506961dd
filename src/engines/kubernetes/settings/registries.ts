/**
 * What `registries` means to containerd. It reads mirrors and authorities from a directory at each pull, so those restart
 * nothing. Logins are in its configuration, which is the only place where each is tied to its own host.
 */
import { type Logins, registriesDirectory } from "../../../charms/kubernetes/containerd/config.ts";
import { tomlString } from "../../../charms/kubernetes/containerd/tables.ts";
import type { FileSpec } from "../../../sdk/host.ts";
import { dockerHub } from "../../../spec/settings/registries.ts";
import type { Spec } from "../../../spec/spec.ts";
import { authorityFile, mirrorsOf, type Registry } from "../../registries.ts";
import { byKey } from "../../settings.ts";

const serverOf = (host: string): string => (host === dockerHub ? "registry-1.docker.io" : host);
const authorityPath = (host: string): string => `${registriesDirectory}/${host}/${authorityFile}`;

function hostsFile(host: string, all: ReadonlyMap<string, Registry>): string {
  const trust = (name: string): string[] => (all.get(name)?.ca ? [`ca = ${tomlString(authorityPath(name))}`] : []);
  const mirrors = mirrorsOf(all.get(host)).flatMap((mirror) => {
    const url = new URL(mirror);
    // containerd adds /v2 to a path, unless it is told that the path has that already, as a Harbor proxy's does.
    const path = url.pathname.includes("/v2/") ? ["override_path = true"] : [];
    return ["", `[host.${tomlString(mirror)}]`, 'capabilities = ["pull", "resolve"]', ...trust(url.host), ...path];
  });
  const server = all.get(host)?.ca ? [`server = ${tomlString(`https://${serverOf(host)}`)}`, ...trust(host)] : [];
  return ["# Written by Keelson, which undoes edits.", ...server, ...mirrors, ""].join("\n");
}

/** The authorities come first, so that no pull meets a `hosts.toml` that names one which is not there yet. */
export function registryFiles({ registries = {} }: Spec): FileSpec[] {
  const entries = Object.entries(registries).sort(byKey);
  const all = new Map(entries);
  return [
    ...entries.flatMap(([host, { ca }]) => (ca ? [{ path: authorityPath(host), content: ca }] : [])),
    ...entries
      .filter(([, { ca, mirrors = [] }]) => ca || mirrors.length > 0)
      .map(([host]) => ({ path: `${registriesDirectory}/${host}/hosts.toml`, content: hostsFile(host, all) })),
  ];
}

export function registryLogins({ registries = {} }: Spec): Logins {
  return Object.fromEntries(
    Object.entries(registries).flatMap(([host, { username, password }]) =>
      username && password ? [[serverOf(host), { username, password }]] : [],
    ),
  );
}
