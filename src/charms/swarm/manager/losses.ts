/** What a manager says when it, or the quorum, is gone, and the way out. */

import { swarmPort } from "../../../clients/docker/objects.ts";
import { replacedByRestore } from "../../../interfaces/swarm.ts";
import { blocked, type Member, type Status, waiting } from "../../../sdk/index.ts";
import { type Fault, settingsFile, swarmState } from "../node/state.ts";
import type { ManagerContext } from "./definition.ts";
import { fellowsOf, surveySwarm } from "./quorum.ts";

type Place = Pick<Member, "nodeName" | "address">;

const retryIn = 3000;
const namesOf = (members: readonly Place[]): string => members.map(({ nodeName }) => nodeName).join(" and ");

/** Keelson leaves this to the user, as a snapshot is behind, and so may a manager's copy be. */
const restoring = ({ cluster }: ManagerContext, snapshot: string): string =>
  `run \`keelson restore ${cluster.name} --in-place --snapshot ${snapshot}\``;

/** Docker's own way to go on from a manager's log. */
const revival = ({ address }: Place): string =>
  `docker swarm init --force-new-cluster --advertise-addr ${address}:${swarmPort}`;

/** Gives a status if a manager gets no answer because most of the others are gone. */
export function lostQuorum(context: ManagerContext): Status | undefined {
  const { endpoints, host } = context;
  if (!endpoints.peers.relation.ownApplicationData.founded) return;
  const others = fellowsOf(context);
  const isSound = endpoints.peers.nodeId !== undefined && !endpoints.peers.unfit;
  const away = others.filter(({ lost, data }) => lost || data.unfit);
  const left: Place[] = [...others.filter((other) => !away.includes(other)), ...(isSound ? [host] : [])];
  const all = others.length + Number(endpoints.peers.nodeId !== undefined);
  if (left.length > all / 2) return;
  const gone = [...away, ...(endpoints.peers.unfit ? [host] : [])];
  const cause = gone.length > 0 ? `without ${namesOf(gone)}` : "as no manager is left";
  // Every unit names the same survivor, or two users could each start a swarm.
  const [survivor] = left.sort((a, b) => a.nodeName.localeCompare(b.nodeName));
  const remedy = survivor
    ? `${restoring(context, survivor.nodeName)}, to go on from that manager's copy`
    : restoring(context, "latest");
  const hint = away.some(({ data }) => !data.unfit)
    ? `Bring the managers back. If they are gone for good, ${remedy}.`
    : `To recover, ${remedy}.`;
  return blocked(`the swarm has lost its quorum, ${cause}`, { hint, retryIn });
}

/** Adds a hint if the others have a quorum without this manager. From here a partition and a bad log look alike. */
export async function withCutOffHint(context: ManagerContext, status: Status): Promise<Status> {
  const { nodeName } = context.host;
  const { quorum = [], nodes } = await surveySwarm(context);
  if (!nodes || quorum.find(({ node }) => node === nodeName)?.healthy !== false) return status;
  const command = `systemctl stop docker; rm -r ${swarmState}; systemctl start docker`;
  const hint = `The other managers have a quorum without it. If Docker runs there and port ${swarmPort} is open both ways, its log is damaged: run \`${command}\` on ${nodeName}, and it joins afresh.`;
  return { ...status, hint };
}

/** The status of a manager that can no longer be the node that it was. */
export function statusOfUnfit(context: ManagerContext, { kind, reason, detail, cache, hasLog }: Fault): Status {
  const { nodeName } = context.host;
  const isAlone = fellowsOf(context).every(({ data }) => data.unfit);
  const noQuorum = lostQuorum(context);
  if (reason === replacedByRestore || (!isAlone && !noQuorum))
    return waiting(`the other managers to remove its old node, as ${reason}`, { detail, retryIn: 1000 });
  if (cache) {
    const hint = `The swarm's data is not in that file. Run \`rm ${cache}; systemctl restart docker\` on ${nodeName}.`;
    return blocked(`${nodeName} cannot manage the swarm, as ${reason}`, { detail, hint, retryIn });
  }
  if (kind === "moved") {
    const hint = "Swarm knows a manager by its address. Give the machine its old one again.";
    return blocked(`${nodeName} cannot manage the swarm, as ${reason}`, { hint, retryIn });
  }
  if (!isAlone && noQuorum) return { ...noQuorum, detail: [`${nodeName} is out, as ${reason}.`, ...(detail ?? [])] };
  if (hasLog) {
    const command = `rm -f ${settingsFile}; systemctl restart docker; ${revival(context.host)}`;
    const hint = `It still has the swarm's log. Run \`${command}\` on ${nodeName}, and on no other manager.`;
    return blocked(`${nodeName} cannot manage the swarm, as ${reason}`, { hint, retryIn });
  }
  const hint = `Keelson founds no empty swarm in its place. To go back to the newest snapshot, ${restoring(context, "latest")}.`;
  return blocked(`the swarm's data is gone from ${nodeName}, as ${reason}, and no other manager has it`, {
    detail,
    hint,
    retryIn,
  });
}
