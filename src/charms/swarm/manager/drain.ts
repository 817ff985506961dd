/** The leader's answer to a node that asks to be drained. */

import { type Docker, filters } from "../../../clients/docker/client.ts";
import { isDown, records, type SwarmNode, type Task } from "../../../clients/docker/objects.ts";
import type { DrainAnswer } from "../../../interfaces/drain.ts";
import type { SwarmMember } from "../../../interfaces/swarm.ts";
import { byName, formatDuration, plural } from "../../../sdk/index.ts";
import { drainLimitIn } from "../../machine/disruption.ts";
import type { ManagerContext } from "./definition.ts";
import { claimOf, nodeOf } from "./roster.ts";

const liveStates = ["assigned", "accepted", "preparing", "ready", "starting", "running"];
/** The time that Docker gives a task to stop by default, in nanoseconds. */
const usualGracePeriod = 10e9;

/** What Swarm says of a task that has not ended. */
function reasonOf({ Status, DesiredState, Spec }: Task, node: SwarmNode): string {
  if (node.Status.State !== "ready")
    return `whose node is ${node.Status.State}${node.Status.Message ? ` (${node.Status.Message})` : ""}`;
  if (Status.Err) return `which is ${Status.State}: ${Status.Err}`;
  const grace = Spec?.ContainerSpec?.StopGracePeriod ?? usualGracePeriod;
  if (Status.State === "running" && DesiredState !== "running" && grace > usualGracePeriod)
    return `which was told to stop, and has a stop grace period of ${formatDuration(grace / 1e6)}`;
  return `which is ${Status.State}`;
}

/**
 * Returns the members whose requests for a drain must wait. An unhealthy unit gets its permit out of turn, though its
 * tasks may be serving, and one fault can make all units unhealthy. So a node that is up and is to stay is drained only
 * while its group has room for that.
 */
export function queuedAmong(members: readonly SwarmMember[], nodes: readonly SwarmNode[]): Set<SwarmMember> {
  const asking = members.flatMap((member) => {
    const node = member.drainRequest ? nodeOf(nodes, claimOf(member)) : undefined;
    return node && !isDown(node) ? [{ member, hasBegun: node.Spec.Labels?.[records.drained] !== undefined }] : [];
  });
  const mayGoOn = ({ member, hasBegun }: (typeof asking)[number]): boolean => hasBegun || member.unit.life !== "alive";
  const draining = asking.filter(mayGoOn).map(({ member }) => member);
  const queued = new Set<SwarmMember>();
  for (const { member } of asking.filter((each) => !mayGoOn(each))) {
    const others = draining.filter(({ application }) => application === member.application);
    if (others.length < drainLimitIn(member.config)) draining.push(member);
    else queued.add(member);
  }
  return queued;
}

export async function drainOf(
  { host }: ManagerContext,
  api: Docker,
  member: SwarmMember,
  node?: SwarmNode,
): Promise<DrainAnswer | undefined> {
  const purpose = member.drainRequest;
  if (!purpose) return;
  const earlier = member.drainAnswer();
  const since = earlier?.purpose === purpose ? earlier.since : host.now();
  // The tasks of a node that is down are already being run elsewhere, and it will never report their end.
  if (!node || isDown(node)) return { purpose, since };
  const tasks = await api.call<Task[]>("GET", `/tasks${filters({ node: [node.ID] })}`);
  const live = tasks.filter(({ ServiceID, Status }) => ServiceID && liveStates.includes(Status.State));
  // The same task is always named, so that a drain that is stuck writes nothing.
  const [task] = live.sort((a, b) => byName(a.ID, b.ID));
  if (!task) return { purpose, since };
  const service = await api
    .call<{ Spec: { Name: string } }>("GET", `/services/${task.ServiceID}`)
    .catch(() => undefined);
  const example = `one of ${service?.Spec.Name ?? "a removed service"}, ${reasonOf(task, node)}`;
  return { purpose, since, obstacle: `${plural(live.length, "task")} to stop, such as ${example}` };
}
