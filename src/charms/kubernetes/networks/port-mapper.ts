/** Chooses how the portmap plug-in writes the rules for pods' hostPorts. */
import { portmapCanUseNftables } from "../../../releases/containerd-facts.ts";
import type { Context, Host } from "../../../sdk/index.ts";
import { type PortMapper, pluginsOn } from "./cni.ts";

const withIptables: PortMapper = { type: "portmap", capabilities: { portMappings: true } };
const withNftables: PortMapper = { ...withIptables, backend: "nftables" };

/** Some kernels run `iptables`, and lack the modules for its matches. The rule is tried in a namespace of its own. */
async function iptablesWorks(host: Host): Promise<boolean> {
  const matches = "-m comment --comment keelson -m addrtype --dst-type LOCAL -m multiport --dports 1";
  const rule = `-t nat -A OUTPUT -p tcp ${matches} -j DNAT --to-destination 127.0.0.1`;
  await host.package("iptables");
  return (await host.run(["unshare", "--net", "iptables", "--wait", ...rule.split(" ")], { mayFail: true })).code === 0;
}

async function portmapVersion(host: Host): Promise<string | undefined> {
  const { stderr } = await host.run(["env", `${pluginsOn(host)}/portmap`], { mayFail: true });
  return /plugin v(\d+\.\d+\.\d+)/.exec(stderr)?.[1];
}

/**
 * The plug-in removes a pod's rules only in the way in which it made them. So a node changes to nftables only where
 * iptables makes none, and it never changes back. `current` is the text of the network's configuration.
 */
export async function portMapperFor(
  { host, memory }: Pick<Context, "host" | "memory">,
  current: string | undefined,
): Promise<PortMapper> {
  if (current?.includes('"nftables"')) return withNftables;
  if (memory.has("iptables works") || (await iptablesWorks(host))) {
    memory.set("iptables works", true);
    return withIptables;
  }
  const version = await portmapVersion(host);
  return version && portmapCanUseNftables(version) ? withNftables : withIptables;
}
