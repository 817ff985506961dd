/**
 * Swarm keeps a manager's address in its state, and has no way to change it. So a backup is brought up by a second
 * daemon, in a network namespace in which it has its old address. The machine's own daemon joins that one as a manager,
 * and the leader then demotes and removes it like any node that no unit claims.
 */

import { Docker, daemonAt } from "../../../clients/docker/client.ts";
import { records, type Swarm, type SwarmNode, swarmPort } from "../../../clients/docker/objects.ts";
import { type Host, maintenance, NotReady, runtimeData } from "../../../sdk/index.ts";
import { addressesOf, ownDocker, patiently } from "../node/node.ts";
import { swarmState } from "../node/state.ts";
import { type ManagerContext, snapshotArtifact } from "./definition.ts";

const service = "keelson-swarm-restore";
const link = "keelson-restore";
const directory = `${runtimeData}/restore`;
const runtime = "/run/keelson/restore";
const daemon = daemonAt(`${runtime}/docker.sock`);
/** This file is written after the backup has been unpacked, so it shows that the unpacking is complete. */
const addressFile = `${directory}/address`;

async function unpack(host: Host, archive: string, target: string): Promise<void> {
  await host.remove(target);
  await host.run(["mkdir", "--parents", "--mode=700", target]);
  await host.run(["tar", "--extract", "--gzip", `--file=${archive}`, `--directory=${target}`, "certificates", "raft"]);
}

export async function addressInBackup(host: Host, archive: string): Promise<string> {
  const { stdout } = await host.run([
    "tar",
    "--extract",
    "--gzip",
    "--to-stdout",
    `--file=${archive}`,
    "docker-state.json",
  ]);
  const [, address] = /"AdvertiseAddr":"([\d.]+):/.exec(stdout) ?? [];
  if (!address) throw new Error("the backup does not say which address its manager had");
  return address;
}

/** Runs the backup's manager at its old address. The link to it goes by itself with the daemon's namespace. */
async function runOldManager(host: Host, address: string): Promise<Docker> {
  const settings = {
    "data-root": directory,
    "exec-root": runtime,
    pidfile: `${runtime}/pid`,
    hosts: [`unix://${daemon.socket}`],
    bridge: "none",
    iptables: false,
  };
  const config = { path: "/etc/keelson/docker/restore.json", content: JSON.stringify(settings) };
  await host.service({
    name: service,
    description: "The manager that a backup was made of",
    type: "notify",
    command: ["/usr/bin/unshare", "--net", "--mount", host.locate("docker.io"), `--config-file=${config.path}`],
    prepare: [["/bin/mkdir", "--parents", runtime]],
    files: [config],
  });
  const pid = host.read(settings.pidfile)?.trim() ?? "";
  const inside = ["nsenter", `--target=${pid}`, "--net", "ip"];
  if (!host.list("/sys/class/net").includes(link))
    await host.run(["ip", "link", "add", link, "type", "veth", "peer", "name", "eth0", "netns", pid]);
  for (const command of [
    ["ip", "link", "set", link, "up"],
    ...["lo", "eth0"].map((name) => [...inside, "link", "set", name, "up"]),
    [...inside, "address", "replace", `${address}/32`, "dev", "eth0"],
    [...inside, "route", "replace", host.address, "dev", "eth0"],
    ["ip", "route", "replace", address, "dev", link, "src", host.address],
  ])
    await host.run(command);
  return new Docker(host, daemon);
}

function revive(api: Docker, address: string): Promise<unknown> {
  const request = {
    ListenAddr: `0.0.0.0:${swarmPort}`,
    AdvertiseAddr: `${address}:${swarmPort}`,
    ForceNewCluster: true,
  };
  return api.call("POST", "/swarm/init", request, 120_000);
}

/** Starts the backup's swarm on a founder whose own daemon is in no swarm yet. */
export function restore(context: ManagerContext, artifact = snapshotArtifact): Promise<void> {
  const { host, log } = context;
  return patiently("the swarm in the backup to start", undefined, async () => {
    const archive = await host.artifact(artifact);
    const address = await addressInBackup(host, archive);
    if (address === host.address) {
      await unpack(host, archive, swarmState);
      await revive(ownDocker(context), address);
    } else {
      if (host.read(addressFile) === undefined) await unpack(host, archive, `${directory}/swarm`);
      await host.file({ path: addressFile, content: address });
      const old = await runOldManager(host, address);
      if ((await old.membership()).LocalNodeState === "inactive") await revive(old, address);
      const node = await old.call<SwarmNode>("GET", `/nodes/${(await old.membership()).NodeID}`);
      // Its machine may come back and inherit this node's labels, and is then put back as it was before the drain.
      const Labels = { [records.drained]: node.Spec.Availability, ...node.Spec.Labels };
      await old.updateNode(node, { Availability: "drain", Labels });
      const { JoinTokens } = await old.call<Swarm>("GET", "/swarm");
      const request = { ...addressesOf(host), RemoteAddrs: [`${address}:${swarmPort}`], JoinToken: JoinTokens.Manager };
      await ownDocker(context).call("POST", "/swarm/join", request, 30_000);
    }
    log.event("restored the swarm");
  });
}

export async function removeOldManager(host: Host): Promise<void> {
  await host.removeService(service);
  for (const path of [runtime, "/etc/keelson/docker/restore.json", directory]) await host.remove(path);
}

/** Keeps the second daemon running while the quorum counts it, and then removes it. Throws `NotReady` until then. */
export async function retireOldManager(context: ManagerContext): Promise<void> {
  const { host } = context;
  const address = host.read(addressFile);
  if (address === undefined || !context.endpoints.peers.nodeId) return;
  const nodes = await ownDocker(context)
    .nodes()
    .catch(() => undefined);
  if (!nodes || nodes.some(({ ManagerStatus }) => ManagerStatus?.Addr === `${address}:${swarmPort}`)) {
    await runOldManager(host, address);
    throw new NotReady(maintenance("taking over from the manager in the backup", { retryIn: 300 }));
  }
  await removeOldManager(host);
}
