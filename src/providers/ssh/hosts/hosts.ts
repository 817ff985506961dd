import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { createReadStream, existsSync } from "node:fs";
import { join } from "node:path";
import { Blobs } from "../../../artifacts/blobs.ts";
import { KeelsonError } from "../../../basics/errors.ts";
import { requireEngine } from "../../../engines/index.ts";
import { agentArtifacts, artifactPath } from "../../../host/paths.ts";
import type { HostRequirements } from "../../../host/requirements.ts";
import type { Architecture, Blob } from "../../../model/state/entities.ts";
import { Limit, Mutex } from "../../../system/concurrency.ts";
import { readIfPresent } from "../../../system/files.ts";
import type { Home } from "../../../system/home.ts";
import { isFatal } from "../../preflight.ts";
import type { AgentInstall, ClusterHandle, ClusterRef, MachineRef } from "../../provider.ts";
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

/** This is below the ten unauthenticated connections at which a jump host's sshd starts to drop them. */
const hostsAtOnce = 8;
/** Some scripts wait for systemd, which gives a service 90 s to stop. The uninstall script also deletes the data. */
const serviceDeadline = 180_000;
const uninstallDeadline = 900_000;

/** A machine, and how to log in to it. */
export interface SshTarget {
  readonly owner: Owner;
  readonly target: Target;
  readonly requirements: HostRequirements;
  /** The address of the machine's node, once it has one. */
  readonly address?: string;
}

export function sshTargetAt({ uuid, spec }: ClusterRef, { name, group, node }: MachineRef, target: Target): SshTarget {
  const requirements = requireEngine(spec).hostRequirements(spec, spec.nodeGroups[group]?.role ?? "worker");
  return { owner: { uuid, cluster: spec.name, machine: name }, target, requirements, address: node?.address };
}

/** The connection to one machine, and what has been done over it. */
interface Session {
  readonly connecting: Mutex;
  connection?: SshConnection;
  /** The script that last renewed the notes on the host. */
  renewal?: string;
  /** The agent's tunnel, and when the host was last told of it. */
  tunnel?: { readonly connection: SshConnection; readonly url: string; readonly toldAt: number };
}

/** A host whose agent is silent is asked about often, and each command would be a line in its security log. */
const isFresh = ({ tunnel }: Session, connection: SshConnection): boolean =>
  tunnel?.connection === connection && Date.now() - tunnel.toldAt < 30_000;

/** Machines that are reached over SSH, whoever made them. Each has one connection, made again when it is next needed. */
export class SshHosts {
  private readonly sessions = new Map<string, Map<string, Session>>();
  private readonly logins = new Limit(hostsAtOnce);
  private readonly installs = new Limit(hostsAtOnce);

  private readonly blobs: Blobs;

  constructor(
    private readonly home: Home,
    cache: string,
  ) {
    this.blobs = new Blobs(join(cache, "blobs"));
  }

  /** Opens a connection that lasts only for `task`. Only the login takes a turn, so a slow task holds up no other host. */
  async visit<T>(target: Target, task: (connection: SshConnection) => Promise<T>): Promise<T> {
    const connection = await this.logins.run(() => new SshConnection(target, this.agentSocket()).opened);
    return task(connection).finally(() => connection.close());
  }

  /** Checks a host just before it is changed. Its address is the likeliest of those in `subnet`. */
  async admit(
    sshTarget: SshTarget,
    { spec, components }: Pick<ClusterHandle, "spec" | "components">,
    subnet?: string,
  ): Promise<{ hostname: string; address: string; architecture: Architecture }> {
    const { owner, requirements, target } = sshTarget;
    const facts = await inspect(await this.connect(sshTarget), requirements);
    const isOwn = !!facts.owner && formatOwner(facts.owner) === formatOwner(owner);
    const problems = [...problemsOf(facts, { spec, requirements, components, subnet, isOwn })].filter(isFatal);
    const address = addressOf(facts, subnet);
    const architecture = architectureOf(facts);
    if (problems.length === 0 && address && architecture) return { hostname: facts.hostname, address, architecture };
    throw new KeelsonError(
      "refused",
      problems.map(({ message, hint }) => `${target.label}: ${message}. ${hint}`).join("\n"),
    );
  }

  install(sshTarget: SshTarget, { credentials, runtime, bundle }: AgentInstall): Promise<void> {
    return this.installs.run(async () => {
      const connection = await this.connect(sshTarget);
      const upload = async (id: string, blob: Blob): Promise<string> => {
        const path = artifactPath(id, blob);
        const purpose = "copy the agent there";
        if (!(await connection.run({ purpose, text: holdsScript(path) }))) {
          const input = createReadStream(this.blobs.pathOf(blob.sha256));
          await connection.run({ purpose, text: uploadScript(blob, path), input });
        }
        return path;
      };
      const claim = claimScript(sshTarget.owner, sshTarget.requirements);
      await connection.run({ purpose: "claim it", text: claim, deadline: serviceDeadline });
      const text = activateScript(
        await upload(agentArtifacts.runtime, runtime),
        await upload(agentArtifacts.bundle, bundle),
      );
      await this.tunnel(sshTarget, credentials.url);
      // The controller's own address would mean the host itself there.
      const input = JSON.stringify({ ...credentials, url: "" });
      await connection.run({ purpose: "start the agent", text, input, deadline: serviceDeadline });
    });
  }

  /** Whether the host is still this machine. */
  async isInstalled(sshTarget: SshTarget): Promise<boolean> {
    const connection = await this.connect(sshTarget);
    if (isFresh(this.sessionOf(sshTarget.owner), connection)) return true;
    return (await connection.run({ purpose: "inspect it", text: ownsScript(sshTarget.owner) })) !== "";
  }

  async tunnel(sshTarget: SshTarget, controllerUrl: string): Promise<void> {
    const session = this.sessionOf(sshTarget.owner);
    const connection = await this.connect(sshTarget);
    if (isFresh(session, connection)) return;
    // Through the tunnel an agent gets this release's charms, which may use paths that the host's notes lack.
    await this.renewNotes(sshTarget, connection);
    const open = session.tunnel?.connection === connection ? session.tunnel.url : undefined;
    const url = open ?? `https://127.0.0.1:${await connection.forward(new URL(controllerUrl).port)}`;
    session.tunnel = { connection, url, toldAt: 0 };
    if (await connection.run({ purpose: "tell the agent of its tunnel", text: announceScript(sshTarget.owner, url) }))
      session.tunnel = { connection, url, toldAt: Date.now() };
  }

  /** Returns nothing while the host has its node's address or is not this machine any more. */
  async addressLoss(sshTarget: SshTarget, subnet?: string): Promise<AddressLoss | undefined> {
    const { address, requirements, owner } = sshTarget;
    const connection = await this.connect(sshTarget);
    await this.renewNotes(sshTarget, connection);
    if (!address || (await hasAddress(connection, address))) return;
    const facts = await inspect(connection, requirements);
    const isOwn = !!facts.owner && formatOwner(facts.owner) === formatOwner(owner);
    if (!isOwn || facts.addresses.some((each) => each.address === address)) return;
    return { machine: owner.machine, lost: address, successor: successorOf(facts, requirements, subnet) };
  }

  async spawn(
    sshTarget: SshTarget,
    command: readonly string[],
    terminal = false,
  ): Promise<ChildProcessWithoutNullStreams> {
    return (await this.connect(sshTarget)).spawn(command, false, terminal);
  }

  /** A host that is not this machine, or not any more, is left alone. */
  async uninstall(sshTarget: SshTarget): Promise<void> {
    const connection = await this.connect(sshTarget);
    const text = uninstallScript(sshTarget.owner, sshTarget.requirements);
    await connection.run({ purpose: "take Keelson off it", text, deadline: uninstallDeadline });
    this.disconnect(sshTarget.owner.uuid, sshTarget.owner.machine);
  }

  /** Closes a machine's connection. With no machine named, it closes all of the cluster's. */
  disconnect(uuid: string, machine?: string): void {
    const sessions = this.sessions.get(uuid) ?? new Map<string, Session>();
    for (const [name, { connection }] of sessions) {
      if (machine !== undefined && name !== machine) continue;
      connection?.close();
      sessions.delete(name);
    }
    if (sessions.size === 0) this.sessions.delete(uuid);
  }

  /** A failure, as on a full disk, must not keep the agent away. It is safe, since a path with no note is left alone. */
  private async renewNotes(sshTarget: SshTarget, connection: SshConnection): Promise<void> {
    // A machine with no node yet has only just been claimed.
    if (!sshTarget.address) return;
    const session = this.sessionOf(sshTarget.owner);
    const text = renewalScript(sshTarget.owner, sshTarget.requirements, sshTarget.address);
    if (session.renewal === text) return;
    const { code } = await connection.attempt({ purpose: "note what it has", text });
    if (code === 0) session.renewal = text;
  }

  private agentSocket(): string | undefined {
    return [readIfPresent(this.home.sshAgent), process.env.SSH_AUTH_SOCK].find((path) => path && existsSync(path));
  }

  private sessionOf({ uuid, machine }: Owner): Session {
    const sessions = this.sessions.get(uuid) ?? new Map<string, Session>();
    const session = sessions.get(machine) ?? { connecting: new Mutex() };
    this.sessions.set(uuid, sessions.set(machine, session));
    return session;
  }

  connect({ owner, target }: SshTarget): Promise<SshConnection> {
    const session = this.sessionOf(owner);
    return session.connecting.run(async () => {
      if (session.connection && !session.connection.isClosed) return session.connection;
      return this.logins.run(() => {
        if (this.sessions.get(owner.uuid)?.get(owner.machine) !== session)
          throw new KeelsonError("unavailable", `${target.label}: the connection was closed`);
        session.connection = new SshConnection(target, this.agentSocket());
        return session.connection.opened;
      });
    });
  }
}
