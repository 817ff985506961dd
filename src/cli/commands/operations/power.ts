import type { ClusterStatus } from "../../../model/status/status.ts";
import type { ChangeOptions } from "../../confirm-plan.ts";
import { connectFor } from "../../connect.ts";
import { print } from "../../output/output.ts";
import { waitFor } from "../../wait.ts";

async function power(cluster: string, machine: string, on: boolean, options: ChangeOptions): Promise<void> {
  const link = await connectFor(cluster);
  await link.client.call("Machines.Power", { cluster, machine, on });
  const stateOf = (status: ClusterStatus | null): string | undefined =>
    status?.machines.find(({ name }) => name === machine)?.state;
  const isUp = (status: ClusterStatus | null): boolean =>
    ["running", "removing"].includes(stateOf(status) ?? "") &&
    // With no other machine away the whole cluster can settle. Otherwise this one's agent is all that can be asked for.
    (status?.platformReady || (status?.machines.some(({ state }) => state !== "running") ?? false));
  const isReached = on ? isUp : (status: ClusterStatus | null): boolean => stateOf(status) === "stopped";
  const words = `${on ? "back" : "left"} with ${machine} ${on ? "on" : "off"}`;
  if (options.wait) await waitFor(link, cluster, { words, isReached, despiteFaults: true }, options.timeout);
  await print(
    options,
    { name: cluster, machine, power: on ? "on" : "off" },
    () => `${machine} is ${options.wait ? "" : "being "}powered ${on ? "on" : "off"}.`,
  );
}

export const powerOn = (cluster: string, machine: string, options: ChangeOptions): Promise<void> =>
  power(cluster, machine, true, options);

export const powerOff = (cluster: string, machine: string, options: ChangeOptions): Promise<void> =>
  power(cluster, machine, false, options);
