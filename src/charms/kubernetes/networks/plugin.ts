/** What the two network charms share. They differ only in how a packet gets from one node to another. */

import { kubernetesCni, pluginDirectory } from "../../../interfaces/kubernetes-cni.ts";
import { type NodeRoute, podNetwork } from "../../../interfaces/pod-network.ts";
import {
  active,
  type Charm,
  type ConfigOf,
  defineCharm,
  type FileSpec,
  type Host,
  option,
  shellLine,
  terminated,
  waiting,
} from "../../../sdk/index.ts";
import { type Underlay, underlayOf } from "../../machine/machine-facts.ts";
import { keepAttachments } from "./attachments.ts";
import { conflist } from "./cni.ts";
import { type Paths, type PeerRoutes, peerRoutes } from "./peer-routes.ts";
import { portMapperFor } from "./port-mapper.ts";
import { keepRouteWatch, removeRouteWatch } from "./route-watch.ts";

export interface Fabric extends Paths {
  readonly name: string;
  /** What each packet grows by between nodes. */
  readonly overhead: number;
  /** Shell lines that prepare its device, if it has one. */
  setUp(own: NodeRoute, underlay: Underlay): string[];
  /** The device as those leave it. */
  links(own: NodeRoute): readonly { readonly name: string; readonly address: string }[];
  readonly tearDown: readonly (readonly string[])[];
}

const options = {
  cidr: option.string("The range of pod addresses."),
  "service-cidr": option.string("The range of service addresses."),
};
/** Of the route for service addresses, which both networks share. */
const serviceProtocol = 200;
const endpoints = { cni: kubernetesCni.requirer, "pod-network": podNetwork.requirer };

/** A script that systemd runs at boot, so that the routes come back with no agent. */
function routeFiles(
  fabric: Fabric,
  { cidr, "service-cidr": services }: ConfigOf<typeof options>,
  own: NodeRoute,
  peers: PeerRoutes,
  underlay: Underlay,
): FileSpec[] {
  const directory = `/etc/keelson/${fabric.name}`;
  const script = [
    "set -e",
    `cd ${directory}`,
    ...fabric.setUp(own, underlay),
    "nft --file masquerade.nft",
    "bridge -batch bridge.batch",
    "ip -batch ip.batch",
    `ip -oneline route show proto ${fabric.protocol} | cut -d' ' -f1 | grep -vxFf subnets | sed 's/^/route del /' | ip -batch -`,
    // The kernel wants a route before it rewrites a service's address, and an air-gapped host may have no default one.
    `ip route get ${services} >/dev/null 2>&1 || ip route add ${shellLine([services, "dev", underlay.device, "src", own.address])} proto ${serviceProtocol}`,
  ];
  const files = {
    "apply.sh": script,
    // Between pods the source address is kept.
    "masquerade.nft": [
      `table ip keelson-${fabric.name}`,
      `flush table ip keelson-${fabric.name}`,
      `table ip keelson-${fabric.name} {`,
      "  chain postrouting {",
      "    type nat hook postrouting priority srcnat + 10;",
      `    ip saddr ${own.subnet} ip daddr != ${cidr} masquerade`,
      "  }",
      "}",
    ],
  };
  const lists = { subnets: peers.subnets, "ip.batch": peers.ip, "bridge.batch": peers.bridge };
  return [
    ...Object.entries(files).map(([name, lines]) => ({
      path: `${directory}/${name}`,
      content: [...lines, ""].join("\n"),
    })),
    ...Object.entries(lists).map(([name, content]) => ({ path: `${directory}/${name}`, content, stamp: peers.stamp })),
  ];
}

async function withdraw(host: Host, fabric: Fabric): Promise<void> {
  const directory = `/etc/keelson/${fabric.name}`;
  if (host.list(directory).length === 0) return;
  await removeRouteWatch(host, fabric.name);
  await host.removeService(`keelson-${fabric.name}`);
  const steps = [
    ["ip", "route", "flush", "proto", `${fabric.protocol}`],
    ["nft", "delete", "table", "ip", `keelson-${fabric.name}`],
    ...fabric.tearDown,
  ];
  for (const step of steps) await host.run(step, { mayFail: true });
  await host.remove(directory);
}

export function defineNetwork(fabric: Fabric): Charm<typeof options, typeof endpoints> {
  const file = `10-${fabric.name}.conflist`;
  const path = `${pluginDirectory}/${file}`;
  return defineCharm({
    name: fabric.name,
    options,
    endpoints,

    async reconcile(context) {
      const { config, host } = context;
      const { cni, "pod-network": network } = context.endpoints;
      const own = network.routes.routeTo(host.nodeName);
      if (!own) return waiting("a pod subnet", { on: network });
      if (own.address !== host.address) return waiting("the routes to have its new address", { on: network });
      await host.package("iproute2", "nftables");
      const underlay = await underlayOf(host);
      const mtu = underlay.mtu - fabric.overhead;
      const portMapper = await portMapperFor(context, host.read(path));
      const content = conflist(own.subnet, mtu, portMapper);
      await host.file({ path, content, mode: 0o600 });
      cni.announce({ cidr: config.cidr, file, content });
      if (cni.inForce === undefined) return waiting("the node to choose its network", { on: cni });
      if (!cni.inForce) {
        await withdraw(host, fabric);
        return active("standing by");
      }

      const peers = peerRoutes(fabric, network.routes, host.nodeName, context.memory);
      const command = ["/bin/sh", `/etc/keelson/${fabric.name}/apply.sh`];
      await host.service({
        name: `keelson-${fabric.name}`,
        description: `Pod network routes (${fabric.name})`,
        type: "oneshot",
        command,
        reload: { command, files: routeFiles(fabric, config, own, peers, underlay), stamp: cni.kubeconfigHash },
      });
      await keepRouteWatch(host, fabric.name, [serviceProtocol, fabric.protocol], underlay);
      const restore = (): Promise<unknown> => host.run(command);
      await host.keep({
        what: "the routes to pods and Services",
        links: fabric.links(own),
        routes: { protocol: fabric.protocol, destinations: peers.destinations },
        routable: [config["service-cidr"]],
        restore,
      });
      await host.keep({
        what: "the pods' NAT rules",
        nftables: [{ table: `ip keelson-${fabric.name}`, chains: ["postrouting"] }],
        restore,
      });
      await keepAttachments(host, own.subnet, mtu, portMapper);
      return active();
    },

    async remove({ host }) {
      await withdraw(host, fabric);
      await host.remove(path);
      return terminated();
    },
  });
}
