/** The bridges that dockerd has made, as its API describes them and as the machine has them. */

import { type Docker, DockerError, filters } from "../../../clients/docker/client.ts";
import type { Network } from "../../../clients/docker/objects.ts";
import { addressIn, type Context, prefixOf } from "../../../sdk/index.ts";
import { lastingBridges, type Owners } from "./rules.ts";

export interface Bridge {
  readonly link: string;
  readonly network: Network;
}

interface Link {
  readonly ifname?: string;
  readonly flags?: readonly string[];
  readonly addr_info?: readonly { readonly family: string }[];
}

/** A manager asks Swarm's leader for any list of networks. While there is no leader, the last list must do. */
async function networkIds(api: Docker, memory: Context["memory"]): Promise<readonly string[] | undefined> {
  try {
    const listed = await api.call<Network[]>("GET", `/networks${filters({ driver: ["bridge"] })}`, undefined, 4000);
    memory.set(
      "networks",
      listed.map(({ Id }) => Id),
    );
  } catch (error) {
    if (!(error instanceof DockerError && error.status === 0)) throw error;
  }
  return memory.get("networks") as string[] | undefined;
}

/** Returns Docker's bridges, or nothing if it cannot list its networks just now. */
export async function bridgesOf(api: Docker, memory: Context["memory"]): Promise<Bridge[] | undefined> {
  const ids = await networkIds(api, memory);
  if (!ids) return;
  const inspect = async (Id: string): Promise<Bridge[]> => {
    try {
      const network = await api.call<Network>("GET", `/networks/${Id}`, undefined, 4000);
      return [{ link: network.Options?.["com.docker.network.bridge.name"] ?? `br-${Id.slice(0, 12)}`, network }];
    } catch (error) {
      // Docker looks for a network that it no longer has among Swarm's, and that search may get no answer.
      if (error instanceof DockerError && [0, 404].includes(error.status)) return [];
      throw error;
    }
  };
  const bridges = (await Promise.all(ids.map(inspect))).flat();
  return bridges.sort((a, b) => a.link.localeCompare(b.link));
}

export function ownersOf(bridges: readonly Bridge[]): Owners {
  const owners: Record<string, string> = {};
  for (const { link, network } of bridges) {
    owners[link] = network.Id;
    for (const { IPv4Address, EndpointID } of Object.values(network.Containers ?? {}))
      owners[IPv4Address.replace(/\/.*/, "")] = EndpointID;
  }
  return owners;
}

function addressOf({ IPAM }: Network): string | undefined {
  const { Subnet, Gateway } = IPAM?.Config?.find((each) => each.Subnet?.includes(".")) ?? {};
  return Subnet && `${Gateway ?? addressIn(Subnet, 1)}/${prefixOf(Subnet)}`;
}

/** Brings up bridges that are down. Returns those that are gone, since only dockerd knows what was attached to them. */
export async function keepBridges(
  { host, log }: Pick<Context, "host" | "log">,
  bridges: readonly Bridge[],
): Promise<string[]> {
  const links = JSON.parse((await host.run(["ip", "-json", "address", "show", "type", "bridge"])).stdout) as Link[];
  const gone: string[] = [];
  for (const { link: name, network } of bridges) {
    const link = links.find(({ ifname }) => ifname === name);
    if (!link) {
      gone.push(name);
      continue;
    }
    if (!link.flags?.includes("UP")) {
      await host.run(["ip", "link", "set", "dev", name, "up"]);
      log.event(`brought up ${name}, which was down`);
    }
    // A user's network may be meant to have no address on the machine.
    const address = lastingBridges.includes(name) ? addressOf(network) : undefined;
    if (address && !link.addr_info?.some(({ family }) => family === "inet")) {
      await host.run(["ip", "address", "add", address, "dev", name]);
      log.event(`put back the address ${address} of ${name}`);
    }
  }
  return gone;
}
