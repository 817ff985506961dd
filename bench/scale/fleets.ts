/** A fleet for each core. Each has a Kubernetes of its own, as a worker looks only at its own Node. */
import { once } from "node:events";
import { availableParallelism } from "node:os";
import { parentPort, Worker } from "node:worker_threads";
import type { Credentials } from "../../src/rpc/dial.ts";
import { Fleet, type Tally } from "./fleet.ts";

export function serveFleet(): Promise<never> {
  const fleet = new Fleet();
  parentPort?.on("message", (machine?: [string, Credentials]) =>
    machine ? fleet.start(...machine) : parentPort?.postMessage(fleet.takeTallies()),
  );
  return new Promise(() => undefined);
}

export class Fleets {
  private readonly threads = Array.from(
    { length: availableParallelism() },
    () => new Worker(process.argv[1] ?? "", { resourceLimits: { maxYoungGenerationSizeMb: 192 } }),
  );

  start(name: string, credentials: Credentials): void {
    this.threads[Number(credentials.tag.slice("machine-".length)) % this.threads.length]?.postMessage([
      name,
      credentials,
    ]);
  }

  async takeTallies(): Promise<Map<string, Tally>> {
    const replies = this.threads.map((thread) => once(thread, "message") as Promise<[Map<string, Tally>]>);
    for (const thread of this.threads) thread.postMessage(undefined);
    return new Map((await Promise.all(replies)).flatMap(([tallies]) => [...tallies]));
  }

  async stop(): Promise<void> {
    await Promise.all(this.threads.map((thread) => thread.terminate()));
  }
}
