/** The plug-ins wire a pod once, as it starts. This puts back what they made, from the runtime's record of each call. */

import { decodeJson } from "../../../interfaces/encoding.ts";
import { addressIn, type Host, type NetworkParts, prefixOf } from "../../../sdk/index.ts";
import { addressDirectory, callPlugin, networkName, type PortMapper, podBridge, type Sandbox } from "./cni.ts";

export const resultDirectory = "/var/lib/cni/results";
const links = "/sys/class/net";

interface CachedCall {
  readonly containerId?: string;
  readonly cniArgs?: readonly (readonly [name: string, value: string])[];
  readonly capabilityArgs?: { readonly portMappings?: readonly object[] | null };
  readonly result?: {
    readonly interfaces?: readonly { readonly name: string; readonly mac?: string; readonly sandbox?: string }[];
    readonly ips?: readonly { readonly address: string }[];
  };
}

interface Attachment extends Sandbox {
  readonly address: string;
  /** The host's end of its link. */
  readonly port: string;
  readonly mac: string | undefined;
  readonly pod: { readonly namespace: string; readonly name: string; readonly uid: string } | undefined;
  readonly gatewayMac: string | undefined;
  readonly portMappings: readonly object[];
  readonly result: object;
}

type Disk = Pick<Host, "list" | "read">;

/** A record outlasts a reboot and its sandbox, and the hold on its address does not. */
const isLive = (host: Disk, { id, address }: Attachment): boolean =>
  host.read(`${addressDirectory}/${address}`)?.startsWith(id) ?? false;

function podOf({ cniArgs = [] }: CachedCall): Attachment["pod"] {
  const { K8S_POD_NAMESPACE: namespace, K8S_POD_NAME: name, K8S_POD_UID: uid } = Object.fromEntries(cniArgs);
  return namespace && name && uid ? { namespace, name, uid } : undefined;
}

export function attachmentsOn(host: Disk): Attachment[] {
  const records = host.list(resultDirectory).filter((name) => name.startsWith(`${networkName}-`));
  const attachments = records.flatMap((name): Attachment[] => {
    const call = decodeJson(host.read(`${resultDirectory}/${name}`)) as CachedCall | undefined;
    const [bridge, port, inside] = call?.result?.interfaces ?? [];
    const address = call?.result?.ips?.[0]?.address.split("/")[0];
    if (!call?.containerId || !call.result || !address || !port || !inside?.sandbox) return [];
    return [
      {
        id: call.containerId,
        namespace: inside.sandbox,
        address,
        port: port.name,
        mac: inside.mac,
        pod: podOf(call),
        gatewayMac: bridge?.mac,
        portMappings: call.capabilityArgs?.portMappings ?? [],
        result: call.result,
      },
    ];
  });
  return attachments.filter((attachment) => isLive(host, attachment));
}

async function keepBridge(host: Host, pods: readonly Attachment[], subnet: string, mtu: number): Promise<void> {
  const gateway = addressIn(subnet, 1);
  // In this order, a pod that ends meanwhile is not taken for one that has come loose.
  const ports = host.list(`${links}/${podBridge}/brif`);
  const present = host.list(links);
  const loose = pods.map(({ port }) => port).filter((port) => !ports.includes(port) && present.includes(port));
  const mac = pods[0]?.gatewayMac;
  await host.keep({
    what: "the pods' bridge",
    links: [{ name: podBridge, address: gateway }, ...loose.map((name) => ({ name, master: podBridge }))],
    restore() {
      const lines = [
        `link add ${podBridge} type bridge`,
        // The pods remember their gateway's address.
        `link set ${podBridge} ${mac ? `address ${mac} ` : ""}mtu ${mtu} up`,
        `address replace ${gateway}/${prefixOf(subnet)} dev ${podBridge}`,
        ...loose.flatMap((port) => [
          `link set ${port} master ${podBridge} up`,
          `link set ${port} type bridge_slave hairpin on`,
        ]),
      ];
      return host.run(["ip", "-force", "-batch", "-"], { input: `${lines.join("\n")}\n`, mayFail: true });
    },
  });
}

function hostPortRules({ backend }: PortMapper, pods: readonly Attachment[]): NetworkParts {
  const ids = pods.map(({ id }) => id);
  if (backend === "nftables") {
    const table = "ip cni_hostport";
    return {
      nftables: [
        { table, chains: ["prerouting"] },
        { table, chains: ["hostports"], rules: ids },
      ],
    };
  }
  return {
    iptables: [
      { table: "nat", chain: "PREROUTING", rules: ["-j CNI-HOSTPORT-DNAT"] },
      { table: "nat", chain: "CNI-HOSTPORT-DNAT", rules: ids },
    ],
  };
}

function keepHostPorts(host: Host, pods: readonly Attachment[], portMapper: PortMapper): Promise<void> {
  return host.keep({
    what: "the pods' hostPort rules",
    ...hostPortRules(portMapper, pods),
    async restore() {
      for (const pod of pods) {
        const plugin = { ...portMapper, runtimeConfig: { portMappings: pod.portMappings }, prevResult: pod.result };
        // With nftables, the plug-in would add a second copy of each rule that is still there.
        if (portMapper.backend === "nftables") await callPlugin(host, "DEL", plugin, pod);
        await callPlugin(host, "ADD", plugin, pod);
        // Rules for a pod that has just ended would take the port from the next one.
        if (!isLive(host, pod)) await callPlugin(host, "DEL", plugin, pod);
      }
    },
  });
}

export async function keepAttachments(host: Host, subnet: string, mtu: number, portMapper: PortMapper): Promise<void> {
  const pods = attachmentsOn(host);
  if (pods.length > 0) await keepBridge(host, pods, subnet, mtu);
  const published = pods.filter(({ portMappings }) => portMappings.length > 0);
  if (published.length > 0) {
    await host.package("iptables");
    await keepHostPorts(host, published, portMapper);
  }
}
