import type { DrainChannel } from "../../interfaces/drain.ts";
import {
  blocked,
  type Config,
  formatDuration,
  type Host,
  NotReady,
  option,
  parseDuration,
  waiting,
} from "../../sdk/index.ts";

export interface Leader extends DrainChannel {
  readonly name: string;
}

/** The engine sets this as a node group's `max-unavailable`. */
export const drainLimitOption = option.int("The most nodes of the group that are drained at once.", 1, 1, 5000);

/** Reads that option from the config that a group shares with its leader. */
export const drainLimitIn = (config: Config): number => Number(config["max-unavailable"]) || 1;

const forcedRemoval = "`keelson remove-machine --force` removes a machine without one.";

/** Takes the machine's permit and has the node drained. Throws `NotReady` until it is empty. */
export function vacate(host: Host, leader: Leader, purpose: string, timeout: string, wayOut = forcedRemoval): void {
  host.permit(purpose);
  leader.requestDrain(purpose);
  const answer = leader.drainAnswer();
  if (answer?.purpose !== purpose)
    throw new NotReady(waiting(`the drain of ${host.nodeName} to begin`, { on: leader }));
  const { obstacle, since } = answer;
  if (!obstacle) return;
  const limit = parseDuration(timeout) ?? 0;
  const left = since + limit - host.now();
  if (left > 0)
    throw new NotReady(waiting(`the drain of ${host.nodeName}: ${obstacle}`, { on: leader, since, retryIn: left }));
  const hint = `The drain goes on once that is out of the way. ${wayOut}`;
  throw new NotReady(
    blocked(`${host.nodeName} was not drained in ${formatDuration(limit)}: ${obstacle}`, { on: leader, since, hint }),
  );
}
