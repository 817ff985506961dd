import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { KeelsonError } from "../../basics/errors.ts";
import type { Architecture } from "../../model/state/entities.ts";
import type { Power } from "../../model/status/machine-condition.ts";
import { providerOf } from "../../spec/provider.ts";
import { controlGroupOf } from "../../spec/rules.ts";
import { systemClock as clock, pause } from "../../system/clock.ts";
import { type Home, readLogin } from "../../system/home.ts";
import type {
  AgentInstall,
  CheckOptions,
  ClusterHandle,
  Finding,
  MachineRef,
  MadeMachine,
  Proposal,
  Provider,
} from "../provider.ts";
import { SshHosts, type SshTarget, sshTargetAt } from "../ssh/hosts/hosts.ts";
import { clientProblems } from "../ssh/transport/client-checks.ts";
import { checkCloud } from "./checks.ts";
import { lookUpWarning } from "./name-lookup.ts";
import { type Server, serverOf, stackRecordOf } from "./provider-state.ts";
import { serverTarget } from "./server-login.ts";
import { Stacks } from "./stacks/stacks.ts";

/** How long a new server may take to answer on SSH, and then to take the key, which cloud-init adds after sshd is up. */
const bootPatience = { unavailable: 600_000, refused: 120_000 } as const;

/** Makes servers through Heat. Once one is up, it is reached and set up like any SSH host. */
export class OpenStackProvider implements Provider {
  private readonly hosts: SshHosts;
  private readonly clusters = new Map<string, Stacks>();

  constructor(
    private readonly home: Home,
    cache: string,
  ) {
    this.hosts = new SshHosts(home, cache);
  }

  async check(proposal?: Proposal, options?: CheckOptions): Promise<Finding[]> {
    const problems = clientProblems(proposal && providerOf(proposal.spec, "openstack").ssh);
    return problems.length > 0 || !proposal ? problems : checkCloud(proposal, options);
  }

  async fetch(): Promise<void> {
    // The cloud has the images.
  }

  /** What the machines share is made with the first of them. Their tunnels wait for this, so it waits for no cloud. */
  async prepare(cluster: ClusterHandle): Promise<string> {
    // It can fail only in recording its warning, and the next controller tries again.
    this.stacksOf(cluster)
      .catchUp(cluster)
      .catch(() => undefined);
    return "127.0.0.1";
  }

  async align(cluster: ClusterHandle): Promise<void> {
    await this.stacksOf(cluster).align(cluster);
  }

  async architectureOf(cluster: ClusterHandle, machine: MachineRef): Promise<Architecture> {
    const server = await this.stacksOf(cluster).makeServer(cluster, machine);
    const sshTarget = await this.sshTargetOf(cluster, machine, server);
    await this.awaitBoot(cluster, machine, sshTarget);
    return (await this.hosts.admit(sshTarget, cluster, `${server.address}/32`)).architecture;
  }

  async start(cluster: ClusterHandle, machine: MachineRef, agent: AgentInstall): Promise<MadeMachine> {
    const server = serverOf(cluster, machine) ?? (await this.stacksOf(cluster).makeServer(cluster, machine));
    const sshTarget = await this.sshTargetOf(cluster, machine, server);
    const { hostname, address } = await this.hosts.admit(sshTarget, cluster, `${server.address}/32`);
    // The look-up comes before the agent, so that its warning is there by the time that a package is missed.
    const warning = await lookUpWarning(await this.hosts.connect(sshTarget), cluster.spec, machine.name);
    if (warning) await cluster.record(warning, "warning");
    await this.hosts.install(sshTarget, agent);
    const balancer = stackRecordOf(cluster, "")?.shared?.balancer?.flatMap((each) => each || []) ?? [];
    return {
      hostname,
      address,
      id: server.id,
      ...(server.floating_ip && { publicAddress: server.floating_ip }),
      ...(server.volume && { volume: server.volume }),
      ...(balancer.length > 0 && machine.group === controlGroupOf(cluster.spec) && { balancer }),
    };
  }

  /** Heat would not know of a server that is off, or that was deleted behind its back, so it is not asked. */
  async power(cluster: ClusterHandle, machine: MachineRef): Promise<Power> {
    const server = serverOf(cluster, machine);
    return server && (await this.hosts.isInstalled(await this.sshTargetOf(cluster, machine, server)))
      ? "running"
      : "missing";
  }

  async tunnel(cluster: ClusterHandle, machine: MachineRef, url: string): Promise<void> {
    await this.hosts.tunnel(await this.sshTargetOf(cluster, machine), url);
  }

  async spawn(
    cluster: ClusterHandle,
    machine: MachineRef,
    command: readonly string[],
    options?: { readonly terminal?: boolean },
  ): Promise<ChildProcessWithoutNullStreams> {
    return this.hosts.spawn(await this.sshTargetOf(cluster, machine), command, options?.terminal);
  }

  async reach(cluster: ClusterHandle, machine: MachineRef, port: number): Promise<string> {
    return (await this.hosts.connect(await this.sshTargetOf(cluster, machine))).reach(port);
  }

  async destroy(cluster: ClusterHandle, machine: MachineRef): Promise<void> {
    this.hosts.disconnect(cluster.uuid, machine.name);
    await this.stacksOf(cluster).removeServer(cluster, machine);
  }

  async tearDown(cluster: ClusterHandle): Promise<void> {
    this.hosts.disconnect(cluster.uuid);
    await this.stacksOf(cluster).removeAll(cluster);
  }

  async release(uuid: string): Promise<void> {
    this.hosts.disconnect(uuid);
    this.clusters.delete(uuid);
  }

  private stacksOf({ uuid }: ClusterHandle): Stacks {
    const stacks = this.clusters.get(uuid) ?? new Stacks(`${readLogin(this.home)?.url ?? ""}/v1`, clock);
    this.clusters.set(uuid, stacks);
    return stacks;
  }

  private async sshTargetOf(cluster: ClusterHandle, machine: MachineRef, known?: Server): Promise<SshTarget> {
    const server = known ?? serverOf(cluster, machine);
    if (!server) throw new KeelsonError("unavailable", `${machine.name} has no server`);
    const directory = this.home.clusterDirectory(cluster.uuid);
    return sshTargetAt(
      cluster,
      machine,
      await serverTarget(cluster, directory, server.id, server.floating_ip || server.address),
    );
  }

  private async awaitBoot(cluster: ClusterHandle, { name }: MachineRef, sshTarget: SshTarget): Promise<void> {
    const firstSeen = new Map<string, number>();
    for (let tries = 1; ; tries++) {
      cluster.signal.throwIfAborted();
      try {
        return void (await this.hosts.connect(sshTarget));
      } catch (error) {
        if (!(error instanceof KeelsonError) || (error.code !== "unavailable" && error.code !== "refused")) throw error;
        const since = firstSeen.get(error.code) ?? clock.now();
        firstSeen.set(error.code, since);
        const isWanted = cluster.machines().some((machine) => machine.name === name && machine.life === "alive");
        const hint =
          "Check the image's cloud-init, `provider.ssh`, `allowed_cidrs`, and that this machine can reach that address.";
        if (!isWanted || clock.now() - since > bootPatience[error.code])
          throw new KeelsonError("refused", error.message, hint);
        if (tries > 2) cluster.report(`machine ${name}`, `waiting for ${name} to answer on SSH: ${error.message}`);
        await pause(clock, Math.min(5000, 250 * tries), cluster.signal);
      }
    }
  }
}
