/** What managers and workers do alike. */
import type { DockerProvider } from "../../interfaces/docker.ts";
import type { SwarmSeat } from "../../interfaces/swarm.ts";
import { active, type Host, type Log, NotReady, option, type Status, waiting } from "../../sdk/index.ts";
import { Docker, DockerError, daemonAt } from "../docker-api/client.ts";
import { type Membership, swarmPort } from "../docker-api/objects.ts";
import { vacate } from "../node/disruption.ts";
import { commonOptions, extraArgsProblem } from "../node/options.ts";

export const swarmNodeOptions = {
  ...commonOptions,
  "docker-extra-args": option.string("Further dockerd flags, as flag=value items.", "", extraArgsProblem),
};

export interface SwarmNodeContext {
  readonly host: Host;
  readonly log: Log;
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

export async function join(context: SwarmNodeContext, seat: SwarmSeat): Promise<void> {
  const { invitation } = seat;
  // One that has left by hand is invited again once it has given up its old id.
  seat.announce(undefined);
  if (!invitation) throw new NotReady(waiting("a join token", { on: seat }));
  const request = { ...addressesOf(context.host), RemoteAddrs: invitation.managers, JoinToken: invitation.token };
  await patiently(`the managers at ${invitation.managers.join(", ")} to let it join`, undefined, () =>
    ownDocker(context).call("POST", "/swarm/join", request, 30_000),
  );
  context.log.event("joined the swarm");
}

/** Only for a node that the swarm no longer counts as a manager, or the quorum would be left short. */
export async function leave(context: SwarmNodeContext): Promise<void> {
  await patiently("Docker to leave the swarm", undefined, () =>
    ownDocker(context).call("POST", "/swarm/leave?force=true", undefined, 30_000),
  );
}

/** Returns the node's id, once Docker has settled on one. */
export function announce(seat: SwarmSeat, { NodeID, LocalNodeState, Error: error }: Membership): string {
  if (!NodeID) {
    const detail = [error || `Docker says that the node is ${LocalNodeState}.`];
    throw new NotReady(waiting("Docker to take its place in the swarm", { detail, retryIn: 500 }));
  }
  seat.announce(NodeID);
  return NodeID;
}

/** Empties the node while its daemon wants that. Throws `NotReady` until the daemon has finished. */
export function makeWayForDocker({ config, endpoints: { docker }, host }: SwarmNodeContext, seat: SwarmSeat): void {
  const purpose = docker.drainWanted;
  if (purpose && seat.nodeId) vacate(host, seat, purpose, config["drain-timeout"]);
  docker.confirmDrain(purpose);
  if (purpose) throw new NotReady(waiting("Docker to restart", { on: docker }));
  seat.requestDrain(undefined);
}

export function nodeStatus({ host }: SwarmNodeContext, seat: SwarmSeat, nodeId: string): Status {
  const state = seat.stateOf(nodeId);
  if (state === "ready") return active();
  if (state === undefined || state === "drained")
    return waiting(`the managers to take ${host.nodeName} into service`, { on: seat });
  return waiting(`node ${host.nodeName} to be ready`, { detail: [`The managers see it as ${state}.`] });
}
