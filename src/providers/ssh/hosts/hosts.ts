import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { createReadStream, existsSync } from "node:fs";
import { join } from "node:path";
import { Blobs } from "../../../artifacts/blobs.ts";
import { KeelsonError } from "../../../basics/errors.ts";
import { requireEngine } from "../../../engines/index.ts";
import { agentArtifacts, artifactPath } from "../../../host/paths.ts";
import type { HostRequirements } from "../../../host/requirements.ts";
import type { Architecture, Blob } from "../../../model/state/entities.ts";
import type { Spec } from "../../../spec/spec.ts";
import { Limit, Mutex } from "../../../system/concurrency.ts";
import { readIfPresent } from "../../../system/files.ts";
import type { Home } from "../../../system/home.ts";
import { isFatal } from "../../preflight.ts";
import type { AgentInstall, ClusterRef, MachineRef } from "../../provider.ts";
import { type AddressLoss, successorOf } from "../address.ts";
import { SshConnection } from "../transport/connection.ts";
import type { Target } from "../transport/failures.ts";
import { hasAddress, inspect } from "./facts.ts";
import { addressOf, architectureOf, problemsOf } from "./fitness.ts";
import {
  activateScript,
  announceScript,
  claimScript,
  holdsScript,
  ownsScript,
  renewalScript,
  uploadScript,
} from "./install.ts";
import { formatOwner, type Owner } from "./ownership.ts";
import { uninstallScript } from "./uninstall.ts";

/** Below the ten unauthenticated connections at which a jump host's sshd starts to drop them. */
const hostsAtOnce = 8;
/** For scripts that wait for systemd, which gives a service 90 s to stop, and for the one that also deletes the data. */
const serviceDeadline = 180_000;
const uninstallDeadline = 900_000;

/** A machine, and how to log in to it. */
export interface SshTarget {
  readonly owner: Owner;
  readonly target: Target;
  readonly requirements: HostRequirements;
  /** Its node's, once it has one. */
  readonly address?: string;
}

export function sshTargetAt({ uuid, spec }: ClusterRef, { name, group, node }: MachineRef, target: Target): SshTarget {
  const requirements = requireEngine(spec).hostRequirements(spec, spec.nodeGroups[group]?.role ?? "worker");
  return { owner: { uuid, cluster: spec.name, machine: name }, target, requirements, address: node?.address };
}

interface Line {
  readonly dialling: Mutex;
  connection?: SshConnection;
  /** The script that last renewed the notes on the host. */
  renewal?: string;
  /** The agent's tunnel, and when the host was last told of it. */
  tunnel?: { readonly connection: SshConnection; readonly url: string; readonly toldAt: number };
}

/** A host whose agent is silent is asked about often, and each command would be a line in its security log. */
const isFresh = ({ tunnel }: Line, connection: SshConnection): boolean =>
  tunnel?.connection === connection && Date.now() - tunnel.toldAt < 30_000;

/** Machines that are reached over SSH, whoever made them. Each has one connection, made again when it is next needed. */
export class SshHosts {
  private readonly lines = new Map<string, Map<string, Line>>();
  private readonly logins = new Limit(hostsAtOnce);
  private readonly installs = new Limit(hostsAtOnce);

  private readonly blobs: Blobs;

  constructor(
    private readonly home: Home,
    cache: string,
  ) {
    this.blobs = new Blobs(join(cache, "blobs"));
  }

  /** A connection of its own, for the length of `task`. Only the login takes a turn, so a slow task holds up no other host. */
  async visit<T>(target: Target, task: (connection: SshConnection) => Promise<T>): Promise<T> {
    const connection = await this.logins.run(() => new SshConnection(target, this.agentSocket()).opened);
    return task(connection).finally(() => connection.close());
  }

  /** Checks a host just before it is changed. Its address is the likeliest of those in `subnet`. */
  async admit(
    seat: SshTarget,
    spec: Spec,
    subnet?: string,
  ): Promise<{ hostname: string; address: string; architecture: Architecture }> {
    const { owner, requirements, target } = seat;
    const facts = await inspect(await this.connect(seat), requirements);
    const isOwn = !!facts.owner && formatOwner(facts.owner) === formatOwner(owner);
    const problems = [...problemsOf(facts, { spec, requirements, subnet, isOwn })].filter(isFatal);
    const address = addressOf(facts, subnet);
    const architecture = architectureOf(facts);
    if (problems.length === 0 && address && architecture) return { hostname: facts.hostname, address, architecture };
    throw new KeelsonError(
      "refused",
      problems.map(({ message, hint }) => `${target.label}: ${message}. ${hint}`).join("\n"),
    );
  }

  install(seat: SshTarget, { credentials, runtime, bundle }: AgentInstall): Promise<void> {
    return this.installs.run(async () => {
      const connection = await this.connect(seat);
      const upload = async (id: string, blob: Blob): Promise<string> => {
        const path = artifactPath(id, blob);
        const purpose = "copy the agent there";
        if (!(await connection.run({ purpose, text: holdsScript(path) }))) {
          const input = createReadStream(this.blobs.pathOf(blob.sha256));
          await connection.run({ purpose, text: uploadScript(blob, path), input });
        }
        return path;
      };
      const claim = claimScript(seat.owner, seat.requirements);
      await connection.run({ purpose: "claim it", text: claim, deadline: serviceDeadline });
      const text = activateScript(
        await upload(agentArtifacts.runtime, runtime),
        await upload(agentArtifacts.bundle, bundle),
      );
      await this.tunnel(seat, credentials.url);
      // The controller's own address would mean the host itself there.
      const input = JSON.stringify({ ...credentials, url: "" });
      await connection.run({ purpose: "start the agent", text, input, deadline: serviceDeadline });
    });
  }

  /** Whether the host is still this machine. */
  async isInstalled(seat: SshTarget): Promise<boolean> {
    const connection = await this.connect(seat);
    if (isFresh(this.lineOf(seat.owner), connection)) return true;
    return (await connection.run({ purpose: "inspect it", text: ownsScript(seat.owner) })) !== "";
  }

  async tunnel(seat: SshTarget, controllerUrl: string): Promise<void> {
    const line = this.lineOf(seat.owner);
    const connection = await this.connect(seat);
    if (isFresh(line, connection)) return;
    // Through the tunnel an agent gets this release's charms, which may use paths that the host's notes lack.
    await this.renewNotes(seat, connection);
    const open = line.tunnel?.connection === connection ? line.tunnel.url : undefined;
    const url = open ?? `https://127.0.0.1:${await connection.forward(new URL(controllerUrl).port)}`;
    line.tunnel = { connection, url, toldAt: 0 };
    if (await connection.run({ purpose: "tell the agent of its tunnel", text: announceScript(seat.owner, url) }))
      line.tunnel = { connection, url, toldAt: Date.now() };
  }

  /** Nothing, while the host has its node's address or is not this machine any more. */
  async addressLoss(seat: SshTarget, subnet?: string): Promise<AddressLoss | undefined> {
    const { address, requirements, owner } = seat;
    const connection = await this.connect(seat);
    await this.renewNotes(seat, connection);
    if (!address || (await hasAddress(connection, address))) return;
    const facts = await inspect(connection, requirements);
    const isOwn = !!facts.owner && formatOwner(facts.owner) === formatOwner(owner);
    if (!isOwn || facts.addresses.some((each) => each.address === address)) return;
    return { machine: owner.machine, lost: address, successor: successorOf(facts, requirements, subnet) };
  }

  async spawn(seat: SshTarget, command: readonly string[]): Promise<ChildProcessWithoutNullStreams> {
    return (await this.connect(seat)).spawn(command);
  }

  /** A host that is not this machine, or not any more, is left alone. */
  async uninstall(seat: SshTarget): Promise<void> {
    const connection = await this.connect(seat);
    const text = uninstallScript(seat.owner, seat.requirements);
    await connection.run({ purpose: "take Keelson off it", text, deadline: uninstallDeadline });
    this.hangUp(seat.owner.uuid, seat.owner.machine);
  }

  /** With no machine, every connection of the cluster's. */
  hangUp(uuid: string, machine?: string): void {
    const lines = this.lines.get(uuid) ?? new Map<string, Line>();
    for (const [name, { connection }] of lines) {
      if (machine !== undefined && name !== machine) continue;
      connection?.close();
      lines.delete(name);
    }
    if (lines.size === 0) this.lines.delete(uuid);
  }

  /** A failure, as on a full disk, must not keep the agent away. It is safe, since a path with no note is left alone. */
  private async renewNotes(seat: SshTarget, connection: SshConnection): Promise<void> {
    // A machine with no node yet has only just been claimed.
    if (!seat.address) return;
    const line = this.lineOf(seat.owner);
    const text = renewalScript(seat.owner, seat.requirements, seat.address);
    if (line.renewal === text) return;
    const { code } = await connection.attempt({ purpose: "note what it has", text });
    if (code === 0) line.renewal = text;
  }

  private agentSocket(): string | undefined {
    return [readIfPresent(this.home.sshAgent), process.env.SSH_AUTH_SOCK].find((path) => path && existsSync(path));
  }

  private lineOf({ uuid, machine }: Owner): Line {
    const lines = this.lines.get(uuid) ?? new Map<string, Line>();
    const line = lines.get(machine) ?? { dialling: new Mutex() };
    this.lines.set(uuid, lines.set(machine, line));
    return line;
  }

  connect({ owner, target }: SshTarget): Promise<SshConnection> {
    const line = this.lineOf(owner);
    return line.dialling.run(async () => {
      if (line.connection && !line.connection.isClosed) return line.connection;
      return this.logins.run(() => {
        if (this.lines.get(owner.uuid)?.get(owner.machine) !== line)
          throw new KeelsonError("unavailable", `${target.label}: the connection was closed`);
        line.connection = new SshConnection(target, this.agentSocket());
        return line.connection.opened;
      });
    });
  }
}
