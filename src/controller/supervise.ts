import { describeError } from "../basics/errors.ts";
import type { State } from "../model/state/state.ts";
import { backoff, pause } from "../system/clock.ts";
import type { Dependencies } from "./dependencies.ts";

/** Starts a cluster's worker again whenever it throws, so that its trouble never ends the controller. */
export async function supervise(
  { clock, logger }: Pick<Dependencies, "clock" | "logger">,
  state: State,
  signal: AbortSignal,
  name: string,
  work: () => Promise<unknown>,
): Promise<void> {
  const cluster = state.get("cluster", "")?.uuid;
  for (let failures = 1; !signal.aborted && state.exists; failures++) {
    try {
      await work();
      return;
    } catch (error) {
      logger.error({ cluster, worker: name }, describeError(error));
    }
    await pause(clock, backoff(failures, 500, 30_000), signal);
  }
}
