/** What managers and workers do alike. */

import { Docker, DockerError, daemonAt } from "../../../clients/docker/client.ts";
import { type Membership, swarmPort } from "../../../clients/docker/objects.ts";
import type { DockerProvider } from "../../../interfaces/docker.ts";
import type { SwarmMembership } from "../../../interfaces/swarm.ts";
import {
  active,
  blocked,
  type Context,
  type Host,
  maintenance,
  NotReady,
  option,
  type Status,
  waiting,
} from "../../../sdk/index.ts";
import { vacate } from "../../machine/disruption.ts";
import { commonOptions, extraArgsProblem } from "../../machine/options.ts";
import { carryOutReboot } from "../../machine/reboot.ts";
import { warnOfRebootWish } from "../../machine/reboot-wish.ts";
import { clearState, discardState } from "./state.ts";

/** Docker gives up waiting for a join after 20 s, but goes on with it, even if its token or its manager has gone. */
const joinPatience = 60_000;

export const swarmNodeOptions = {
  ...commonOptions,
  "docker-extra-args": option.string("Further dockerd flags, as flag=value items.", "", extraArgsProblem),
};

export interface SwarmNodeContext extends Pick<Context, "cluster" | "host" | "log" | "memory" | "reboot" | "unit"> {
  readonly config: { readonly "drain-timeout": string };
  readonly endpoints: { readonly docker: DockerProvider };
}

export const addressesOf = (host: Host): { ListenAddr: string; AdvertiseAddr: string } => ({
  ListenAddr: `0.0.0.0:${swarmPort}`,
  AdvertiseAddr: `${host.address}:${swarmPort}`,
});

export function ownDocker({ endpoints: { docker }, host }: SwarmNodeContext): Docker {
  if (!docker.socket) throw new NotReady(waiting("Docker", { on: docker }));
  return new Docker(host, daemonAt(docker.socket));
}

/** Docker refuses calls while it starts, elects a leader or is overtaken by another change. All of that passes. */
export async function patiently<T>(
  what: string,
  on: { readonly name: string } | undefined,
  step: () => Promise<T>,
): Promise<T> {
  try {
    return await step();
  } catch (error) {
    if (!(error instanceof DockerError)) throw error;
    throw new NotReady(waiting(what, { on, detail: [error.message], retryIn: error.status === 0 ? 1000 : 300 }));
  }
}

export function membershipOf(context: SwarmNodeContext): Promise<Membership> {
  return patiently("Docker to answer", context.endpoints.docker, () => ownDocker(context).membership());
}

/** Asks for the node's state without throwing, since a pass has work to do even if Docker is silent. */
export async function askDocker(context: SwarmNodeContext): Promise<{ own?: Membership; silence?: NotReady }> {
  try {
    return { own: await membershipOf(context) };
  } catch (error) {
    if (!(error instanceof NotReady)) throw error;
    return { silence: error };
  }
}

export async function join(context: SwarmNodeContext, membership: SwarmMembership): Promise<void> {
  const { invitation } = membership;
  if (!invitation) throw new NotReady(waiting("a join token", { on: membership }));
  await clearState(context.host);
  const request = { ...addressesOf(context.host), RemoteAddrs: invitation.managers, JoinToken: invitation.token };
  await patiently(`the managers at ${invitation.managers.join(", ")} to let it join`, undefined, () =>
    ownDocker(context).call("POST", "/swarm/join", request, 30_000),
  );
  context.log.event("joined the swarm");
}

/** The swarm must no longer count this node as a manager, or the quorum would be left short. */
export async function leave(context: SwarmNodeContext): Promise<void> {
  await patiently("Docker to leave the swarm", undefined, () =>
    ownDocker(context)
      .call("POST", "/swarm/leave?force=true", undefined, 60_000)
      .catch((error: unknown) => {
        // With `force`, Docker answers 503 only when it is in no swarm.
        if (!(error instanceof DockerError && error.status === 503)) throw error;
      }),
  );
}

/** The swarm has removed the node that this machine was. It is invited again once it has given up that node's id. */
export async function startAfresh(
  context: SwarmNodeContext,
  membership: SwarmMembership,
  own: Membership | undefined,
): Promise<Status> {
  const { host, log } = context;
  if (membership.unfit && membership.nodeId) await discardState(host, membership.nodeId);
  // A manager that has no leader is too slow to say how it stands, and can still leave.
  if (own?.LocalNodeState !== "inactive") await leave(context);
  log.event(`gave up its old node, as ${membership.unfit ?? "the swarm no longer had it"}`);
  membership.announce(undefined);
  membership.declareUnfit(undefined);
  return maintenance("joining the swarm afresh", { retryIn: 0 });
}

/** The swarm has removed the node that this unit announced, and Docker has not become another since. */
export function wasRemoved(membership: SwarmMembership, own: Membership | undefined): boolean {
  const { nodeId, unfit } = membership;
  if (!nodeId || membership.stateOf(nodeId) !== "removed") return false;
  return unfit !== undefined || !own?.NodeID || own.NodeID === nodeId;
}

/** A join that has failed or hangs is never tried again by Docker, so it is undone. */
async function abandonFailedJoin(context: SwarmNodeContext, { LocalNodeState }: Membership): Promise<void> {
  const { host, memory } = context;
  const since = Number(memory.get("joining") ?? host.now());
  memory.set("joining", since);
  if (LocalNodeState === "inactive" || (LocalNodeState !== "error" && host.now() - since < joinPatience)) return;
  await leave(context);
  memory.delete("joining");
}

/** Returns the node's id, once Docker has settled on one. */
export async function announce(
  context: SwarmNodeContext,
  membership: SwarmMembership,
  own: Membership,
): Promise<string> {
  const { NodeID, LocalNodeState, Error: error } = own;
  if (NodeID) {
    context.memory.delete("joining");
    membership.announce(NodeID);
    return NodeID;
  }
  if (LocalNodeState === "locked") {
    const hint = `Run \`docker swarm unlock\` on ${context.host.nodeName}.`;
    throw new NotReady(blocked("the swarm has autolock on, and Docker needs its key", { hint, retryIn: 2000 }));
  }
  if (!membership.nodeId) await abandonFailedJoin(context, own);
  const detail = [error || `Docker says that the node is ${LocalNodeState}.`];
  throw new NotReady(waiting("Docker to take its place in the swarm", { detail, retryIn: 500 }));
}

/**
 * Empties the node for a reboot, or while its daemon wants that. Throws `NotReady` until either has finished. `check` may
 * throw it too, and is asked before the daemon's drain and again before the daemon is let go ahead.
 */
export async function makeWayForDocker(
  context: SwarmNodeContext,
  membership: SwarmMembership,
  check?: () => Promise<void>,
): Promise<void> {
  const { config, endpoints, host } = context;
  const { docker } = endpoints;
  await warnOfRebootWish(context);
  await carryOutReboot(context, membership);
  const purpose = docker.drainWanted;
  if (purpose && membership.nodeId) {
    if (!docker.isDrainConfirmed) await check?.();
    vacate(host, membership, purpose, config["drain-timeout"]);
  }
  docker.confirmDrain(purpose);
  if (purpose) throw new NotReady(waiting("Docker to restart", { on: docker }));
  membership.requestDrain(undefined);
}

export function nodeStatus({ host }: SwarmNodeContext, membership: SwarmMembership, nodeId: string): Status {
  const state = membership.stateOf(nodeId);
  if (state === "ready") return active();
  if (state === undefined || state === "drained")
    return waiting(`the managers to take ${host.nodeName} into service`, { on: membership });
  return waiting(`node ${host.nodeName} to be ready`, { detail: [`The managers see it as ${state}.`] });
}
