import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { Blobs } from "../../artifacts/blobs.ts";
import { engineOf } from "../../engines/index.ts";
import type { Architecture } from "../../model/entities.ts";
import { describeError, KeelsonError } from "../../model/errors.ts";
import { providerOf } from "../../model/provider-spec.ts";
import type { Power } from "../../model/summarize.ts";
import { findProgram, readIfPresent } from "../../system/files.ts";
import type { Home } from "../../system/home.ts";
import { isFatal, ok, problem } from "../preflight.ts";
import type { AgentInstall, ClusterRef, Finding, MachineRef, Proposal, Provider } from "../provider.ts";
import { addressOf, architectureOf, problemsOf } from "./fitness.ts";
import { type Seat, SshHosts } from "./hosts.ts";
import { formatOwner, type Owner } from "./ownership.ts";
import { survey, targetOf } from "./survey.ts";

function seatOf({ uuid, spec }: ClusterRef, { name, group, host = "" }: MachineRef): Seat {
  return {
    owner: { uuid, cluster: spec.name, machine: name },
    target: targetOf(spec, host),
    footprint: engineOf(spec).footprint(spec, spec.nodeGroups[group]?.role ?? "worker"),
  };
}

/** The user's own hosts. It neither makes nor destroys them: it puts the agent on, and takes Keelson off. */
export class SshProvider implements Provider {
  private readonly hosts: SshHosts;

  constructor(
    private readonly home: Home,
    cache: string,
  ) {
    const agentSocket = (): string | undefined =>
      [readIfPresent(home.sshAgent), process.env.SSH_AUTH_SOCK].find((path) => path && existsSync(path));
    this.hosts = new SshHosts(new Blobs(join(cache, "blobs")), agentSocket);
  }

  async check(proposal?: Proposal): Promise<Finding[]> {
    if (!findProgram("ssh"))
      return [problem("ssh", "error", "ssh is not installed", "Install the OpenSSH client (openssh-client).")];
    if (!proposal) return [ok("ssh", "found ssh")];
    const { identityFile, configFile } = providerOf(proposal.spec, "ssh");
    const absent = Object.entries({ identityFile, configFile })
      .filter(([, path]) => path && !existsSync(path))
      .map(([field, path]) => problem(field, "invalid", `provider.${field}: there is no ${path}`, "Correct the path."));
    if (absent.length > 0 || proposal.dryRun) return absent;
    const isOwn = ({ uuid, cluster }: Owner): boolean =>
      cluster === proposal.spec.name && existsSync(this.home.clusterDirectory(uuid));
    return survey({ hosts: this.hosts, isOwn }, proposal);
  }

  async fetch(): Promise<void> {
    // The hosts have their own systems.
  }

  /** The directory is how a check with no controller knows the hosts for this home's. */
  async prepare({ uuid }: ClusterRef): Promise<string> {
    await mkdir(this.home.clusterDirectory(uuid), { recursive: true });
    return "127.0.0.1";
  }

  async architectureOf(cluster: ClusterRef, machine: MachineRef): Promise<Architecture> {
    return (await this.admit(cluster, machine)).architecture;
  }

  async start(
    cluster: ClusterRef,
    machine: MachineRef,
    agent: AgentInstall,
  ): Promise<{ hostname: string; address: string }> {
    const { hostname, address } = await this.admit(cluster, machine);
    await this.hosts.install(seatOf(cluster, machine), agent);
    return { hostname, address };
  }

  async power(cluster: ClusterRef, machine: MachineRef): Promise<Power> {
    return (await this.hosts.isInstalled(seatOf(cluster, machine))) ? "running" : "missing";
  }

  tunnel(cluster: ClusterRef, machine: MachineRef, url: string): Promise<void> {
    return this.hosts.tunnel(seatOf(cluster, machine), url);
  }

  spawn(cluster: ClusterRef, machine: MachineRef, command: readonly string[]): Promise<ChildProcessWithoutNullStreams> {
    return this.hosts.spawn(seatOf(cluster, machine), command);
  }

  destroy(cluster: ClusterRef, machine: MachineRef): Promise<void> {
    return this.hosts.uninstall(seatOf(cluster, machine));
  }

  async tearDown(cluster: ClusterRef, machines: readonly MachineRef[]): Promise<void> {
    const results = await Promise.allSettled(machines.map((machine) => this.destroy(cluster, machine)));
    const failures = results.flatMap((result) => (result.status === "rejected" ? [describeError(result.reason)] : []));
    if (failures.length > 0) throw new KeelsonError("unavailable", failures.join("\n"));
  }

  async release({ uuid }: ClusterRef): Promise<void> {
    this.hosts.hangUp(uuid);
  }

  /** Checked again just before it is changed, as the preflight may be long past. */
  private async admit(
    cluster: ClusterRef,
    machine: MachineRef,
  ): Promise<{ hostname: string; address: string; architecture: Architecture }> {
    const [seat, { spec }] = [seatOf(cluster, machine), cluster];
    const [facts, { subnet }] = [await this.hosts.inspect(seat), providerOf(spec, "ssh")];
    const isOwn = !!facts.owner && formatOwner(facts.owner) === formatOwner(seat.owner);
    const problems = [...problemsOf(facts, { spec, footprint: seat.footprint, subnet, isOwn })].filter(isFatal);
    const [address, architecture] = [addressOf(facts, subnet), architectureOf(facts)];
    if (problems.length === 0 && address && architecture) return { hostname: facts.hostname, address, architecture };
    const lines = problems.map(({ message, hint }) => `${seat.target.label}: ${message}. ${hint}`);
    throw new KeelsonError("refused", lines.join("\n"));
  }
}
