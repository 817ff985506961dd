import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { existsSync } from "node:fs";
import { readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { hostArchitecture } from "../../artifacts/catalog.ts";
import type { Progress } from "../../artifacts/download.ts";
import { addressIn } from "../../basics/cidr.ts";
import { KeelsonError } from "../../basics/errors.ts";
import { machinePaths } from "../../host/paths.ts";
import type { Architecture, Blob } from "../../model/state/entities.ts";
import type { Power } from "../../model/status/machine-condition.ts";
import type { Components } from "../../releases/components.ts";
import { providerOf } from "../../spec/provider.ts";
import type { PortRoute } from "../../spec/sharing/ports.ts";
import type { Spec } from "../../spec/spec.ts";
import { allDone, Mutex } from "../../system/concurrency.ts";
import { readIfPresent, writeAtomically } from "../../system/files.ts";
import type { Home } from "../../system/home.ts";
import { run } from "../../system/processes/run.ts";
import { shellLine } from "../../system/processes/shell.ts";
import { isFatal } from "../preflight.ts";
import type {
  AgentInstall,
  AgentPrograms,
  CheckOptions,
  ClusterHandle,
  ClusterRef,
  Finding,
  MachineRef,
  Proposal,
  Provider,
  SpawnOptions,
} from "../provider.ts";
import { mountsOf } from "../traits.ts";
import { checkMachine } from "./checks/checks.ts";
import { checkMounts } from "./checks/mounts.ts";
import { attachImage, prepareDisk } from "./disk.ts";
import { bridgeFilterIsLoaded, closeFirewall, openFirewall } from "./firewall.ts";
import { Forwarder } from "./forwarder.ts";
import { ensureImage, imagePath } from "./image.ts";
import {
  type ClusterId,
  chooseSubnet,
  connect,
  createBridge,
  deleteBridge,
  disconnect,
  hostNumbers,
  routedRanges,
  withNetworkLock,
} from "./network.ts";
import { copyPreload, ensurePreload } from "./preload.ts";
import type { Recipe } from "./recipe.ts";
import { hostResolvers, isLinkLocal, isLoopback, resolvConfOf } from "./resolvers.ts";
import { Runc, sweepCgroups } from "./runc.ts";
import { runtimeConfig } from "./runtime-config.ts";
import { diskFolder } from "./traits.ts";

type Named = Pick<MachineRef, "name">;

/** A machine's systemd gives its services ten seconds to end, and then its pods ten more. Docker takes longer. */
const shutdownPatience = 45_000;

/** No machine can have this name, since each machine's ends with a number. */
const forwarderName = "ports";

const containerOf = ({ uuid }: ClusterId, machine: string): string => `keelson-${uuid.slice(0, 8)}-${machine}`;

const resolversOf = async ({ spec }: ClusterRef): Promise<string[]> =>
  providerOf(spec, "local").egress ? hostResolvers() : [];

/** Machines cannot load a module, and nothing else loads this one after a reboot. */
async function loadBridgeFilter(cluster: ClusterHandle): Promise<void> {
  if (bridgeFilterIsLoaded()) return;
  await run(["modprobe", "br_netfilter"]);
  await cluster.record("loaded the kernel module br_netfilter, which Services need");
}

/**
 * Machines as containers with systemd inside. Everything that it makes is named after the cluster's UUID, and a
 * machine's directory is written before anything else of it exists, so nothing can be lost track of.
 */
export class LocalProvider implements Provider {
  private readonly preloading = new Mutex();
  private readonly addressing = new Mutex();

  constructor(
    private readonly home: Home,
    private readonly cache: string,
  ) {}

  check(proposal?: Proposal, options?: CheckOptions): Promise<Finding[]> {
    return checkMachine({ home: this.home.directory, cache: this.cache }, proposal, options);
  }

  fetch(progress: Progress): Promise<void> {
    return ensureImage(this.cache, progress);
  }

  preload(
    spec: Spec,
    components: Components | undefined,
    blobOf: (id: string) => Blob | undefined,
  ): Promise<string | undefined> {
    return this.preloading.run(() => ensurePreload(this.cache, spec, components, blobOf));
  }

  async prepare(cluster: ClusterHandle): Promise<string> {
    await this.fetch({ signal: cluster.signal, report: (activity) => cluster.report("prepare", activity) });
    await loadBridgeFilter(cluster);
    return withNetworkLock(async () => {
      let subnet = readIfPresent(this.path(cluster, "subnet"));
      if (!subnet) {
        subnet = chooseSubnet(
          cluster,
          (await routedRanges()).map(({ range }) => range),
        );
        await writeAtomically(this.path(cluster, "subnet"), subnet);
      }
      const [resolvers] = await allDone([resolversOf(cluster), createBridge(cluster, subnet)]);
      if (await openFirewall(cluster, subnet, resolvers)) {
        await cluster.record(
          "turned on IP forwarding for the machines' NAT; it is turned off again when the last cluster is down",
          "warning",
        );
      }
      return addressIn(subnet, 1);
    });
  }

  async architectureOf(): Promise<Architecture> {
    return hostArchitecture();
  }

  async start(
    cluster: ClusterHandle,
    { name: machine, group = "" }: Named & Partial<MachineRef>,
    agent: AgentInstall,
  ): Promise<{ hostname: string; address: string }> {
    const subnet = readIfPresent(this.path(cluster, "subnet")) ?? "";
    const host = await this.addressing.run(() => this.claimHostNumber(cluster, machine));
    const result = { hostname: machine, address: addressIn(subnet, host) };
    const id = containerOf(cluster, machine);
    const directory = this.path(cluster, "machines", machine);
    const runc = this.runc(cluster);
    if ((await this.power(cluster, { name: machine })) === "running") {
      // A store that has lost its last commits gives a name out again, and perhaps with another login.
      await runc.replaceFile(id, machinePaths.agentConfig, JSON.stringify(agent.credentials));
      return result;
    }

    const mounts = mountsOf(cluster.spec);
    const unfit = checkMounts(mounts, { home: this.home.directory, cache: this.cache }).find(isFatal);
    if (unfit) throw new KeelsonError("failed", unfit.message, unfit.hint);
    if (existsSync(join(directory, "config.json"))) await this.stop(cluster, { name: machine });
    const [resolvers] = await allDone([resolversOf(cluster), this.giveRuntimeData(cluster, directory, agent)]);
    await attachImage(directory, (recipe) => this.imageFrom(recipe, cluster));
    // These need rules of their own, and this machine may have had other resolvers when the cluster was prepared.
    if (resolvers.some((address) => isLoopback(address) || isLinkLocal(address)))
      await withNetworkLock(() => openFirewall(cluster, subnet, resolvers));
    await prepareDisk(directory, {
      ...result,
      agent,
      resolvConf: resolvConfOf(resolvers, subnet),
    });
    const isWorker = cluster.spec.nodeGroups[group]?.role === "worker";
    await writeAtomically(
      join(directory, "config.json"),
      JSON.stringify(runtimeConfig(id, { hostname: machine, blobs: join(this.cache, "blobs"), mounts, isWorker })),
    );
    await connect(cluster, subnet, host, await runc.create(id, directory));
    await runc.start(id);
    return result;
  }

  async power(cluster: ClusterRef, { name: machine }: Named): Promise<Power> {
    if (this.hostNumberOf(cluster, machine) === undefined) return "missing";
    const state = await this.runc(cluster).state(containerOf(cluster, machine));
    return state?.status === "running" || state?.status === "paused" ? "running" : "stopped";
  }

  async stop(cluster: ClusterId, { name: machine }: Named): Promise<void> {
    const id = containerOf(cluster, machine);
    const host = this.hostNumberOf(cluster, machine);
    await this.runc(cluster).delete(id);
    await sweepCgroups((name) => name === id);
    if (host !== undefined) await disconnect(cluster, host);
  }

  async shutDown(cluster: ClusterId, { name: machine }: Named): Promise<void> {
    await this.runc(cluster).powerOff(containerOf(cluster, machine), shutdownPatience);
    await this.stop(cluster, { name: machine });
    // Without this file, the next start knows that there is nothing to clear away.
    await rm(this.path(cluster, "machines", machine, "config.json"), { force: true });
  }

  freeze(cluster: ClusterId, { name: machine }: Named, isFrozen: boolean): Promise<void> {
    return this.runc(cluster).freeze(containerOf(cluster, machine), isFrozen);
  }

  publish(cluster: ClusterHandle, routes: readonly PortRoute[], programs: AgentPrograms): Promise<void> {
    return new Forwarder({
      id: containerOf(cluster, forwarderName),
      directory: this.path(cluster, forwarderName),
      runc: this.runc(cluster),
      blobs: join(this.cache, "blobs"),
      imageFrom: (recipe) => this.imageFrom(recipe, cluster),
    }).keep(routes, programs);
  }

  async spawn(
    cluster: ClusterRef,
    { name: machine }: Named,
    command: readonly string[],
    { terminal }: SpawnOptions = {},
  ): Promise<ChildProcessWithoutNullStreams> {
    // runc gives a terminal only to a caller that has one. util-linux's `script` makes one from inside.
    const inTerminal = ["script", "--quiet", "--return", "--command", `exec ${shellLine(command)}`, "/dev/null"];
    return this.runc(cluster).exec(containerOf(cluster, machine), terminal ? inTerminal : command);
  }

  async destroy(cluster: ClusterId, { name: machine }: Named): Promise<void> {
    await this.stop(cluster, { name: machine });
    await rm(this.path(cluster, "machines", machine), { recursive: true, force: true });
  }

  async tearDown(cluster: ClusterId): Promise<void> {
    // With no subnet nothing was ever made, and the programs below may not even be installed.
    if (existsSync(this.path(cluster, "subnet"))) {
      await allDone((await this.machinesOf(cluster)).map((name) => this.destroy(cluster, { name })));
      await sweepCgroups((name) => name.startsWith(containerOf(cluster, "")));
      await withNetworkLock(async () => {
        await deleteBridge(cluster);
        await closeFirewall(cluster);
      });
    }
    await rm(this.path(cluster), { recursive: true, force: true });
  }

  private async giveRuntimeData(cluster: ClusterHandle, directory: string, { blobOf }: AgentInstall): Promise<void> {
    const runtime = join(directory, "runtime");
    const preload = !existsSync(runtime) && blobOf && (await this.preload(cluster.spec, cluster.components, blobOf));
    if (preload) await copyPreload(preload, runtime);
  }

  private async imageFrom(recipe: Recipe, cluster: ClusterHandle): Promise<string> {
    const report = (activity: string): void => cluster.report("image", activity);
    await ensureImage(this.cache, { signal: cluster.signal, report }, recipe).finally(() => report(""));
    return imagePath(this.cache, recipe);
  }

  private path({ uuid }: ClusterId, ...parts: string[]): string {
    return join(this.home.clusterDirectory(uuid), diskFolder, ...parts);
  }

  private runc(cluster: ClusterId): Runc {
    return new Runc(this.path(cluster, "runc"));
  }

  private machinesOf(cluster: ClusterId): Promise<string[]> {
    return readdir(this.path(cluster, "machines")).catch(() => []);
  }

  private hostNumberOf(cluster: ClusterId, machine: string): number | undefined {
    const text = readIfPresent(this.path(cluster, "machines", machine, "host"));
    return text ? Number(text) : undefined;
  }

  /** Goes round the subnet, so that a machine that has just gone does not pass its address straight on. The API's is passed over. */
  private async claimHostNumber(cluster: ClusterRef, machine: string): Promise<number> {
    const own = this.hostNumberOf(cluster, machine);
    if (own !== undefined) return own;
    const taken = new Set((await this.machinesOf(cluster)).map((other) => this.hostNumberOf(cluster, other)));
    taken.add(Number(cluster.spec.network.apiAddress?.split(".")[3]));
    const last = Number(readIfPresent(this.path(cluster, "last-host")) ?? 0);
    const free = Array.from(
      { length: hostNumbers.last - hostNumbers.first + 1 },
      (_, index) => hostNumbers.first + index,
    ).filter((host) => !taken.has(host));
    const host = free.find((number) => number > last) ?? free[0];
    if (host === undefined) throw new KeelsonError("failed", "the cluster's subnet has no address left");
    await writeAtomically(this.path(cluster, "machines", machine, "host"), `${host}`);
    await writeAtomically(this.path(cluster, "last-host"), `${host}`);
    return host;
  }
}
