import type { AnyCluster } from "../support/any-cluster.ts";

/** Has containerd on every local machine of the cluster pull from the mirror whatever it would ask of these registries. */
export async function pullThroughMirror(cluster: AnyCluster, registries, mirror = process.env.KEELSON_MIRROR) {
  for (const { name } of (await cluster.status()).machines) {
    const [{ gateway }] = JSON.parse(await cluster.on(name, "ip", "--json", "route", "show", "default"));
    for (const registry of registries) {
      const hosts = `server = "http://${gateway}:${new URL(mirror).port}/${registry}"\n`;
      const script = 'mkdir -p "$1" && printf %s "$2" > "$1/hosts.toml"';
      await cluster.on(name, "sh", "-c", script, "sh", `/etc/containerd/certs.d/${registry}`, hosts);
    }
  }
}
