import { addressIn } from "../../../sdk/index.ts";
import { defineNetwork } from "./plugin.ts";
import { tunnel } from "./tunnel.ts";

const device = "keelson-vxlan";
const overhead = 50;

/** A node's end of the tunnel has its subnet's first address, and a MAC made from that, so nothing has to be learnt. */
function tunnelEnd(subnet: string): { ip: string; mac: string } {
  const ip = addressIn(subnet, 0);
  return {
    ip,
    mac: ["0e", "4b", ...ip.split(".").map((part) => Number(part).toString(16).padStart(2, "0"))].join(":"),
  };
}

/** An overlay on UDP port 4789, for nodes with routers or address filters between them. */
export const vxlan = defineNetwork({
  name: "vxlan",
  protocol: 202,
  overhead,
  setUp({ subnet, address }, { mtu }) {
    const { ip, mac } = tunnelEnd(subnet);
    return [
      // The address that it sends from is fixed when it is made, and the machine's may have changed since.
      `ip -details link show ${device} 2>/dev/null | grep -qF ' local ${address} ' || ip link delete ${device} 2>/dev/null || true`,
      `[ -e /sys/class/net/${device} ] || ip link add ${device} address ${mac} type vxlan id ${tunnel.id} local ${address} dstport ${tunnel.port} nolearning`,
      `ip link set ${device} mtu ${mtu - overhead} up`,
      `ip address replace ${ip}/32 dev ${device}`,
    ];
  },
  links: ({ subnet }) => [{ name: device, address: tunnelEnd(subnet).ip }],
  pathTo({ subnet, address }) {
    const { ip, mac } = tunnelEnd(subnet);
    return {
      route: `via ${ip} dev ${device} onlink`,
      ip: [`neighbour replace ${ip} lladdr ${mac} dev ${device} nud permanent`],
      bridge: [`fdb replace ${mac} dev ${device} dst ${address} self permanent`],
    };
  },
  tearDown: [["ip", "link", "delete", device]],
});
