/** Commands on machines. They go through the provider, so they work when the agent is what is broken. */

import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { text } from "node:stream/consumers";
import { KeelsonError } from "../../basics/errors.ts";
import { refuseIfHalted } from "../../model/plan/pause.ts";
import type { State } from "../../model/state/state.ts";
import { isHealthy } from "../../model/status/status.ts";
import { providerNamed, type SpawnOptions } from "../../providers/provider.ts";
import type { Dependencies } from "../dependencies.ts";
import type { Statuses } from "../status/statuses.ts";
import { handleOf } from "./cluster-handle.ts";

/** What it takes to run a command on a machine, and to choose a machine that is fit for one. */
export interface RemoteNeeds {
  readonly deps: Pick<Dependencies, "store" | "providers">;
  readonly statuses: Pick<Statuses, "setActivity" | "awaitAgents" | "of">;
}

export async function spawnOn(
  { deps, statuses }: RemoteNeeds,
  state: State,
  machine: string,
  command: readonly string[],
  options?: SpawnOptions,
): Promise<ChildProcessWithoutNullStreams> {
  refuseIfHalted(state.cluster);
  const cluster = handleOf(deps, statuses, state, new AbortController().signal);
  const provider = providerNamed(deps.providers, cluster.spec.provider.type);
  const record = state.require("machine", machine);
  const power = record.node ? await provider.power(cluster, record) : "not made yet";
  if (power !== "running")
    throw new KeelsonError("failed", `${machine} is ${power}`, `See \`keelson why ${cluster.spec.name}\`.`);
  const child = await provider.spawn(cluster, record, command, options);
  if (!child.pid) await new Promise((_, reject) => child.once("error", reject));
  // A command need not read its input.
  child.stdin.on("error", () => undefined);
  return child;
}

/** Resolves when the command has ended well, and otherwise fails with the last that it said. */
export async function succeeded(child: ChildProcessWithoutNullStreams, doing: string): Promise<void> {
  const [code, said] = await Promise.all([new Promise((resolve) => child.once("close", resolve)), text(child.stderr)]);
  if (code !== 0)
    throw new KeelsonError("failed", `${doing} failed: ${said.trim().split("\n").at(-1) || `exit ${code}`}`);
}

/** A running machine on which this application is healthy. */
export async function healthyMachineOf(services: RemoteNeeds, state: State, application: string): Promise<string> {
  refuseIfHalted(state.cluster);
  await services.statuses.awaitAgents(state);
  const { name, machines, applications } = await services.statuses.of(state);
  const units = applications.find((each) => each.name === application)?.units ?? [];
  const unit = units.find(
    (each) =>
      isHealthy(each) && machines.some((machine) => machine.name === each.machine && machine.state === "running"),
  );
  if (!unit)
    throw new KeelsonError("failed", `${name} has no healthy ${application} unit`, `See \`keelson why ${name}\`.`);
  return unit.machine;
}
