/**
 * Docker's swarm directory, which makes a machine the node that it is: what can be wrong with it, and its
 * discarding.
 */

import { identityOf, type Membership } from "../../../clients/docker/objects.ts";
import { decodeJson } from "../../../interfaces/encoding.ts";
import type { SwarmMembership } from "../../../interfaces/swarm.ts";
import { type Host, sha256 } from "../../../sdk/index.ts";
import { dockerData } from "../docker/charm.ts";

export const swarmState = `${dockerData}/swarm`;
/** Without this file Docker takes the machine to be in no swarm, whatever else the directory has. */
export const settingsFile = `${swarmState}/docker-state.json`;
/** Where the settings are put to keep Docker from starting on a log that is empty. */
export const heldSettings = `${settingsFile}.held`;
export const raftLog = `${swarmState}/raft/wal-v3-encrypted`;
const raftSnapshots = `${swarmState}/raft/snap-v3-encrypted`;
/** A whole log has more bytes than this, since the swarm's own authority is among its first entries. */
const smallestLog = 1024;
/** These two hold nothing that the log does not, so a manager loses nothing with them. */
const peersFile = `${swarmState}/state.json`;
const tasksFile = `${swarmState}/worker/tasks.db`;
const discarded = `${dockerData}/swarm.discarded`;

/** Why a machine can no longer be the node that it has been. */
export interface Fault {
  readonly kind: "lost" | "foreign" | "moved";
  /** A clause about the machine, such as "its swarm directory is empty". */
  readonly reason: string;
  readonly detail?: string[];
  /** The damage is to this file alone, which a manager makes again if it is deleted. */
  readonly cache?: string;
  /** Only the settings have gone, so Docker can still start a swarm from the log. */
  readonly hasLog?: boolean;
}

/**
 * Docker gives no codes. These are its words for files that it cannot read, as opposed to a full disk or a busy
 * port.
 */
const unreadable = /\bwal(pb)?\b|\bsnap:|decrypt|unmarshal|loading TLS certificate|root CA/i;
const unreadableDatabase = /invalid database|checksum error/;
const passing = /no space left|read-only file system|too many open files/i;
/** A log that was cut short makes dockerd panic, with these packages on the stack. */
const raftFrame = /^\S*(etcd|swarmkit)\S*\/(raft|wal)\b/m;

const damaged = (evidence: string, cache?: string): Fault => ({
  kind: "lost",
  reason: "its swarm directory is damaged",
  detail: [evidence.slice(0, 300)],
  cache,
});

function withoutSettings(host: Host, how: "missing" | "damaged"): Fault {
  const hasLog = host.list(raftLog).some((name) => name.endsWith(".wal")) && host.read(heldSettings) === undefined;
  if (hasLog) return { kind: "lost", reason: `${settingsFile} is ${how}`, hasLog };
  return { kind: "lost", reason: `its swarm directory ${how === "missing" ? "has lost its contents" : "is damaged"}` };
}

/** A log that is cut off before it names any manager does not crash dockerd, which then waits for a leader for good. */
async function faultOfStuntedLog(host: Host): Promise<Fault | undefined> {
  const logs = host.list(raftLog).filter((name) => name.endsWith(".wal"));
  if (logs.length !== 1 || host.list(raftSnapshots).length > 0) return;
  const path = `${raftLog}/${logs[0]}`;
  const size = Number.parseInt((await host.run(["stat", "--format=%s", path], { mayFail: true })).stdout, 10);
  return size < smallestLog ? damaged(`${path} has only ${size} bytes.`) : undefined;
}

/** Files that are missing prove nothing here, since the volume that holds them may not be mounted yet. */
async function faultOfSilentDaemon(host: Host): Promise<Fault | undefined> {
  const settings = host.read(settingsFile);
  if (settings === undefined) return;
  if (decodeJson(settings) === undefined) return withoutSettings(host, "damaged");
  if (decodeJson(host.read(peersFile) ?? "[]") === undefined) return damaged(`${peersFile} is not JSON.`, peersFile);
  const command = ["journalctl", "--no-pager", "--quiet", "--output=cat", "--since=-10s", "--unit=docker.service"];
  const { stdout } = await host.run(command, { mayFail: true });
  const panic = /^panic: .*/m.exec(stdout);
  return panic && raftFrame.test(stdout) ? damaged(panic[0]) : faultOfStuntedLog(host);
}

/**
 * Examines a machine that has joined. `own` is missing if Docker does not answer, and `swarm` is the swarm's
 * identity.
 */
export async function faultOf(host: Host, own: Membership | undefined, swarm?: string): Promise<Fault | undefined> {
  if (!own) return faultOfSilentDaemon(host);
  const { LocalNodeState: state, Cluster, NodeAddr, Error: error } = own;
  // A daemon that is running carries on from memory, so a loss shows in its files before it does in its answers.
  if (host.read(settingsFile) === undefined) return withoutSettings(host, "missing");
  if (state === "error" && unreadableDatabase.test(error)) return damaged(`${tasksFile}: ${error}`, tasksFile);
  if (state === "error" && unreadable.test(error) && !passing.test(error)) return damaged(error);
  if (Cluster?.ID && swarm && identityOf(Cluster) !== swarm)
    return { kind: "foreign", reason: "its Docker manages another swarm", detail: [`That one is ${Cluster.ID}.`] };
  if (Cluster?.ID && host.list(raftLog).length === 0)
    return { kind: "lost", reason: "its copy of the swarm's log has been deleted" };
  if (NodeAddr && NodeAddr !== host.address)
    return { kind: "moved", reason: `its address has changed from ${NodeAddr} to ${host.address}` };
  if (own.ControlAvailable && !Cluster?.ID) return faultOfStuntedLog(host);
}

export const digestOfAuthority = (certificate: string): string => sha256(certificate.trim());

/** A swarm that is restored from before a rotation has its former authority, and cannot hear the nodes of the later one. */
export function faultOfAuthority(host: Host, membership: SwarmMembership): Fault | undefined {
  const { authority, nodeId = "" } = membership;
  const own = host.read(`${swarmState}/certificates/swarm-root-ca.crt`);
  const isUnheard = ["unknown", "down"].includes(membership.stateOf(nodeId) ?? "");
  if (isUnheard && authority && own && digestOfAuthority(own) !== authority)
    return { kind: "foreign", reason: "the restored swarm does not know its certificate" };
}

/** Empties the directory, so that the next join makes a new node. What the last such node had is kept beside it. */
export async function discardState(host: Host, nodeId: string): Promise<void> {
  const paths = host.list(swarmState).map((name) => `${swarmState}/${name}`);
  if (paths.length === 0) return;
  if (host.list(`${discarded}/${nodeId}`).length > 0) return clearState(host);
  await host.remove(discarded);
  await host.run(["mkdir", "--parents", "--mode=700", `${discarded}/${nodeId}`]);
  await host.run(["mv", `--target-directory=${discarded}/${nodeId}`, ...paths]);
}

/** Docker would join with a certificate that it finds there, and so as a node that the swarm has removed. */
export async function clearState(host: Host): Promise<void> {
  for (const name of host.list(swarmState)) await host.remove(`${swarmState}/${name}`);
}
