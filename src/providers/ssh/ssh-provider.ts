import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { isIP } from "node:net";
import { describeError, KeelsonError } from "../../basics/errors.ts";
import type { Architecture } from "../../model/state/entities.ts";
import type { Power } from "../../model/status/machine-condition.ts";
import { providerOf } from "../../spec/provider.ts";
import type { Home } from "../../system/home.ts";
import type {
  AddressChange,
  AgentInstall,
  ClusterHandle,
  ClusterRef,
  Finding,
  MachineRef,
  Proposal,
  Provider,
  SpawnOptions,
} from "../provider.ts";
import { isFollowed, redirection, strandedBy } from "./address.ts";
import { apiAddressField, bringsApiAddress } from "./api-address.ts";
import { SshHosts, type SshTarget, sshTargetAt } from "./hosts/hosts.ts";
import type { Owner } from "./hosts/ownership.ts";
import { survey, targetOf } from "./survey.ts";
import { clientProblems } from "./transport/client-checks.ts";

const sshTargetOf = (cluster: ClusterRef, machine: MachineRef): SshTarget =>
  sshTargetAt(cluster, machine, targetOf(cluster.spec, machine.host ?? ""));

/** The user's own hosts. It neither makes nor destroys them: it puts the agent on, and takes Keelson off. */
export class SshProvider implements Provider {
  private readonly hosts: SshHosts;

  constructor(
    private readonly home: Home,
    cache: string,
  ) {
    this.hosts = new SshHosts(home, cache);
  }

  async check(proposal?: Proposal): Promise<Finding[]> {
    const problems = clientProblems(proposal && providerOf(proposal.spec, "ssh"));
    if (problems.length > 0 || !proposal) return problems;
    if (proposal.dryRun && !bringsApiAddress(proposal)) return [];
    const isOwn = ({ uuid, cluster }: Owner): boolean =>
      cluster === proposal.spec.name && existsSync(this.home.clusterDirectory(uuid));
    const findings = await survey({ hosts: this.hosts, isOwn }, proposal);
    return proposal.dryRun ? findings.filter(({ check }) => check === apiAddressField) : findings;
  }

  async fetch(): Promise<void> {
    // The hosts have their own systems.
  }

  /** By this directory, a check that has no controller can tell that a host belongs to this home. */
  async prepare({ uuid }: ClusterRef): Promise<string> {
    await mkdir(this.home.clusterDirectory(uuid), { recursive: true });
    return "127.0.0.1";
  }

  async architectureOf(cluster: ClusterHandle, machine: MachineRef): Promise<Architecture> {
    return (await this.admit(cluster, machine)).architecture;
  }

  async start(
    cluster: ClusterHandle,
    machine: MachineRef,
    agent: AgentInstall,
  ): Promise<{ hostname: string; address: string }> {
    const { hostname, address } = await this.admit(cluster, machine);
    await this.hosts.install(sshTargetOf(cluster, machine), agent);
    return { hostname, address };
  }

  async power(cluster: ClusterRef, machine: MachineRef): Promise<Power> {
    const sshTarget = sshTargetOf(cluster, machine);
    const { host } = sshTarget.target;
    try {
      return (await this.hosts.isInstalled(sshTarget)) ? "running" : "missing";
    } catch (error) {
      // A name follows its host by itself, and an address does not.
      if (!(error instanceof KeelsonError && error.code === "unavailable" && isIP(host))) throw error;
      const ifMoved = `If it has another address now, ${redirection(host, "<that address>")}.`;
      throw new KeelsonError(error.code, error.message, `${error.hint} ${ifMoved}`.trim());
    }
  }

  async addressChange(cluster: ClusterRef, machine: MachineRef): Promise<AddressChange | undefined> {
    const { spec } = cluster;
    const loss = await this.hosts.addressLoss(sshTargetOf(cluster, machine), providerOf(spec, "ssh").subnet);
    if (!loss) return;
    const role = spec.nodeGroups[machine.group]?.role ?? "worker";
    return isFollowed(role, loss)
      ? { address: loss.successor.address }
      : { obstacle: describeError(strandedBy(spec, loss)) };
  }

  tunnel(cluster: ClusterRef, machine: MachineRef, url: string): Promise<void> {
    return this.hosts.tunnel(sshTargetOf(cluster, machine), url);
  }

  spawn(
    cluster: ClusterRef,
    machine: MachineRef,
    command: readonly string[],
    options?: SpawnOptions,
  ): Promise<ChildProcessWithoutNullStreams> {
    return this.hosts.spawn(sshTargetOf(cluster, machine), command, options?.terminal);
  }

  async reach(cluster: ClusterRef, machine: MachineRef, port: number): Promise<string> {
    return (await this.hosts.connect(sshTargetOf(cluster, machine))).reach(port);
  }

  destroy(cluster: ClusterRef, machine: MachineRef): Promise<void> {
    return this.hosts.uninstall(sshTargetOf(cluster, machine));
  }

  async tearDown(cluster: ClusterRef, machines: readonly MachineRef[]): Promise<void> {
    const results = await Promise.allSettled(machines.map((machine) => this.destroy(cluster, machine)));
    const failures = results.flatMap((result) => (result.status === "rejected" ? [describeError(result.reason)] : []));
    if (failures.length > 0) throw new KeelsonError("unavailable", failures.join("\n"));
  }

  async release(uuid: string): Promise<void> {
    this.hosts.disconnect(uuid);
  }

  private admit(cluster: ClusterHandle, machine: MachineRef): ReturnType<SshHosts["admit"]> {
    return this.hosts.admit(sshTargetOf(cluster, machine), cluster, providerOf(cluster.spec, "ssh").subnet);
  }
}
