/** Commands that change a cluster that exists. */
import { KeelsonError } from "../../basics/errors.ts";
import { quote, suggestion } from "../../basics/suggest.ts";
import type { ClusterStatus } from "../../model/status/status.ts";
import { type ChangeOptions, commit, finish, secondsTaken, timeTaken } from "../confirm-plan.ts";
import { connectFor, connectIfRunning } from "../connect.ts";
import { print, table } from "../output/output.ts";
import { removed, waitFor } from "../wait.ts";
import { stopController } from "./controller.ts";

export async function down(cluster: string, options: ChangeOptions & { force?: boolean }): Promise<void> {
  const link = await connectFor(cluster);
  const { changes } = await commit(options, (terms) =>
    link.client.call("Clusters.Destroy", { cluster, force: options.force, ...terms }),
  );
  if (options.wait) {
    await waitFor(link, cluster, removed, options.timeout);
    const current = link.client.closed.aborted ? await connectIfRunning() : link;
    if (current) await stopController(current, true);
  }
  await print(
    options,
    { name: cluster, state: options.wait ? "removed" : "dying", changes, seconds: secondsTaken() },
    () => (options.wait ? `${cluster} was removed in ${timeTaken()}.` : `${cluster} is being removed.`),
  );
}

export async function scale(cluster: string, group: string, count: number, options: ChangeOptions): Promise<void> {
  const link = await connectFor(cluster);
  await finish(
    link,
    { ...options, about: [group] },
    await commit(options, (terms) => link.client.call("Clusters.Scale", { cluster, group, count, ...terms })),
  );
}

export async function removeMachine(
  cluster: string,
  machine: string,
  options: ChangeOptions & { force?: boolean; replace?: boolean },
): Promise<void> {
  const link = await connectFor(cluster);
  const removal = { cluster, machine, force: options.force, replace: options.replace };
  await finish(
    link,
    options,
    await commit(options, (terms) => link.client.call("Clusters.RemoveMachine", { ...removal, ...terms })),
  );
}

export async function rotate(cluster: string, options: ChangeOptions): Promise<void> {
  const link = await connectFor(cluster);
  await link.client.call("Clusters.Rotate", { cluster });
  await finish(link, options, { cluster, changes: [] });
}

export async function config(
  cluster: string,
  application: string,
  items: readonly string[],
  options: ChangeOptions & { reset?: string[] },
): Promise<void> {
  const { reset = [] } = options;
  const names = items.filter((item) => !item.includes("="));
  const sets = items.length > names.length || reset.length > 0;
  if (names.length > (sets ? 0 : 1))
    throw new KeelsonError(
      "invalid",
      `${quote(names.at(-1) ?? "")} is not key=value`,
      "Give one key to read, or key=value items to set. Quote a value that holds spaces.",
    );
  const link = await connectFor(cluster);
  if (sets) {
    const set = Object.fromEntries(
      items.map((item) => [item.slice(0, item.indexOf("=")), item.slice(item.indexOf("=") + 1)]),
    );
    const plan = await commit(options, (terms) =>
      link.client.call("Clusters.SetConfig", { cluster, application, set, reset, ...terms }),
    );
    return finish(link, { ...options, about: [application] }, plan);
  }
  const result = await link.client.call("Clusters.GetConfig", { cluster, application });
  const [name] = names;
  if (name !== undefined) {
    if (!Object.hasOwn(result.config, name) && !Object.hasOwn(result.options, name))
      throw new KeelsonError(
        "invalid",
        `${application} has no option ${quote(name)}`,
        suggestion(name, Object.keys(result.config)),
      );
    return print(options, result.config[name] ?? null, () => `${result.config[name] ?? ""}\n`);
  }
  const rows = Object.entries(result.options).map(([key, { description, settable }]) => [
    key,
    JSON.stringify(result.config[key]) ?? "(unset)",
    settable ? (description.split("\n")[0] ?? "") : `${description} (set by Keelson)`,
  ]);
  await print(options, result, () => table([["OPTION", "VALUE", "MEANING"], ...rows]));
}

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
