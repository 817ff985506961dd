import type { ProxyView } from "../model/views/view.ts";
import type { FileSpec, Host, ServiceSpec } from "../sdk/host.ts";
import { maintenance, NotReady } from "../sdk/status.ts";

/** Gives each variable in both letter cases, as programs disagree on which they read. */
function variables(values: Readonly<Record<string, string | undefined>>): Record<string, string> {
  const set = Object.entries(values).flatMap(([name, value]) => (value ? [[name, value] as const] : []));
  return Object.fromEntries([...set, ...set.map(([name, value]) => [name.toUpperCase(), value] as const)]);
}

export function proxyEnvironment(proxy: ProxyView | undefined): Record<string, string> {
  if (!proxy) return {};
  const nodes = Object.entries(proxy.nodes).flat().sort();
  return variables({ http_proxy: proxy.http, https_proxy: proxy.https, no_proxy: [...proxy.direct, ...nodes].join() });
}

/** The cluster file allows no quote, backslash or white space in these values. A URL may hold a password. */
function environmentFile(path: string, environment: Readonly<Record<string, string>>): FileSpec {
  const lines = Object.entries(environment).map(([name, value]) => `${name}='${value}'\n`);
  return { path, content: lines.join(""), mode: 0o600 };
}

/** A change of proxy restarts the service. A change of nodes must not, so it learns of those at its next start. */
export async function withProxy(host: Host, spec: ServiceSpec, proxy: ProxyView | undefined): Promise<ServiceSpec> {
  if (!spec.proxied) return spec;
  const directory = `/etc/keelson/proxy/${spec.name}`;
  if (!proxy) {
    if (host.list(directory).length > 0) await host.remove(directory);
    return spec;
  }
  if (proxy.forming) throw new NotReady(maintenance("waiting for every node's address, to keep it from the proxy"));
  const settings = environmentFile(`${directory}/settings.env`, proxyEnvironment({ ...proxy, nodes: {} }));
  const nodes = environmentFile(`${directory}/nodes.env`, proxyEnvironment(proxy));
  await host.file(nodes);
  return {
    ...spec,
    files: [...(spec.files ?? []), settings],
    environmentFiles: [...(spec.environmentFiles ?? []), settings.path, nodes.path],
  };
}
