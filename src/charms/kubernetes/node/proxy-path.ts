/** As it starts, kube-proxy runs iptables fifty times to clear away rules of its other modes. A node that had none is spared that. */
import { proxyModeOf, proxyRunsOnlyNft } from "../../../releases/kubernetes-facts.ts";
import { type Host, type ServiceSpec, shellWord } from "../../../sdk/index.ts";

const directory = "/opt/keelson/kube-proxy";
const marker = "/var/lib/keelson/had-iptables-proxy";

/** Returns what gives the proxy a `PATH` with nothing but `nft`, if it needs nothing else. */
export async function narrowPathFor(host: Host, version: string): Promise<Pick<ServiceSpec, "files" | "settings">> {
  if (proxyModeOf(version) === "iptables") await host.file({ path: marker, content: "" });
  if (!proxyRunsOnlyNft(version) || host.read(marker) !== undefined) return {};
  const content = `#!/bin/sh\nexec ${shellWord(host.locate("nftables"))} "$@"\n`;
  return {
    files: [{ path: `${directory}/nft`, content, mode: 0o755 }],
    settings: { Environment: `PATH=${directory}` },
  };
}
