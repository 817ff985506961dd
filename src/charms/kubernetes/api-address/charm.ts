/** `network.apiAddress`: one address that is always on a control plane whose API server is ready. */
import { peers } from "../../../interfaces/peers.ts";
import {
  active,
  blocked,
  type Context,
  defineCharm,
  floatingLabel,
  type Host,
  isHostIn,
  lastHostOf,
  option,
  type Status,
  splitItems,
  terminated,
  waiting,
} from "../../../sdk/index.ts";
import { configPath, directory, keepalivedService, serviceName } from "./keepalived.ts";

const options = {
  "api-address": option.string("The address that floats, or `auto` for the last of the machines' subnet."),
};
/** A peer that has gone leaves nothing to clean up. */
const endpoints = { peers: { ...peers("api-address", (relation, name) => ({ name, relation })), cleansUp: false } };

type AddressContext = Context<typeof options, typeof endpoints>;

interface Link {
  readonly ifname: string;
  readonly addr_info?: readonly { readonly local?: string; readonly prefixlen?: number; readonly label?: string }[];
}

async function addressesOn(host: Host) {
  const links = JSON.parse((await host.run(["ip", "-json", "-4", "address", "show"])).stdout) as Link[];
  return links.flatMap(({ ifname, addr_info = [] }) =>
    addr_info.map(({ local, prefixlen, label }) => ({
      address: local,
      subnet: `${local}/${prefixlen}`,
      device: ifname,
      floats: label === floatingLabel,
    })),
  );
}

/**
 * Says whether exactly one machine has the address. What a peer has published may date from before it lost its power,
 * so two are taken to hold it only once each has named the other as its rival.
 */
function electionStatus({ endpoints, unit }: AddressContext, address: string, holds: boolean): Status {
  const { relation } = endpoints.peers;
  const holders = relation.members.filter(({ lost, data }) => !lost && data.holds === address);
  const rivals = holds ? holders : [];
  relation.publish({ holds: holds ? address : undefined, rivals: rivals.map(({ name }) => name).join(" ") });
  // The machine's own services work in either case, so neither wait holds up the others' turns.
  const meanwhile = { healthy: true, retryIn: 1000 } as const;
  const rival = rivals.find(({ data }) => splitItems(data.rivals ?? "").includes(unit.name));
  if (rival) {
    const hint = "Let VRRP (IP protocol 112) through between the control planes, in their firewalls and the network's.";
    return waiting(`${rival.nodeName} to hear this machine, since both hold ${address}`, { ...meanwhile, hint });
  }
  if (holds) return active(`holds ${address}`);
  if (holders.length > 0) return active();
  return waiting(`a control plane whose API server is ready to take ${address}`, meanwhile);
}

async function reconcile(context: AddressContext): Promise<Status> {
  const { config, endpoints, host } = context;
  const { members, goal } = endpoints.peers.relation;
  const present = await addressesOn(host);
  const own = present.find(({ address }) => address === host.address);
  if (!own) return waiting(`an interface to have this machine's address, ${host.address}`, { retryIn: 5000 });
  const address = config["api-address"] === "auto" ? lastHostOf(own.subnet) : config["api-address"];
  const others = members.map((member) => member.address);

  const hint = "Set network.apiAddress to a free address in the control planes' network.";
  if (others.includes(address) || present.some((each) => each.address === address && !each.floats))
    return blocked(`${address} is a control plane's own address`, { hint });
  if (!isHostIn(own.subnet, address)) return blocked(`${address} is not in the network of ${own.subnet}`, { hint });

  await host.package("keepalived");
  // A machine that knew of no other would take the address at once.
  if (others.length === 0 && Object.keys(goal).length > 0 && host.read(configPath) === undefined)
    return waiting("another control plane", { on: endpoints.peers });
  const placement = { address, own: host.address, device: own.device, peers: others };
  await host.service(keepalivedService(host.locate("keepalived"), placement));
  const holds = (await addressesOn(host)).some((each) => each.address === address);
  return electionStatus(context, address, holds);
}

export const apiAddress = defineCharm({
  name: "api-address",
  options,
  endpoints,
  reconcile,
  async remove({ endpoints, host }) {
    await host.removeService(serviceName);
    for (const name of host.list(directory)) await host.remove(`${directory}/${name}`);
    endpoints.peers.relation.publish({ holds: undefined, rivals: undefined });
    return terminated();
  },
});
