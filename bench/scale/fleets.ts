/**
 * A fleet of workers for each core, and one more for the control plane, which would have a machine to itself. Each has a
 * Kubernetes of its own, as a worker looks only at its own Node. The control plane's is told of every kubelet that starts.
 */
import { EventEmitter, once } from "node:events";
import { availableParallelism } from "node:os";
import { parentPort, Worker, workerData } from "node:worker_threads";
import type { Credentials } from "../../src/rpc/dial.ts";
import { Fleet, type Tally } from "./fleet.ts";
import { beginProfile } from "./profile.ts";

type Order =
  | { readonly kind: "start"; readonly name: string; readonly credentials: Credentials }
  | { readonly kind: "registered"; readonly name: string }
  | { readonly kind: "tally" | "end profile" };

export async function serveFleet(): Promise<never> {
  const endProfile = await beginProfile(workerData);
  const fleet = new Fleet((name) => parentPort?.postMessage({ registered: name }));
  parentPort?.on("message", async (order: Order) => {
    if (order.kind === "start") fleet.start(order.name, order.credentials);
    else if (order.kind === "registered") fleet.kubernetes.register(order.name);
    else parentPort?.postMessage({ answer: order.kind === "tally" ? fleet.takeTallies() : await endProfile() });
  });
  return new Promise(() => undefined);
}

const resourceLimits = { maxYoungGenerationSizeMb: 192, maxOldGenerationSizeMb: 8192 };

class Thread {
  private readonly worker: Worker;
  private readonly answers = new EventEmitter();

  constructor(name: string, onRegistered?: (node: string) => void) {
    this.worker = new Worker(process.argv[1] ?? "", { resourceLimits, workerData: name });
    this.worker.on("message", ({ registered, answer }: { registered?: string; answer?: unknown }) =>
      registered ? onRegistered?.(registered) : this.answers.emit("answer", answer),
    );
  }

  tell(order: Order): void {
    this.worker.postMessage(order);
  }

  async ask<T>(order: Order): Promise<T> {
    this.tell(order);
    return (await once(this.answers, "answer"))[0];
  }

  stop(): Promise<unknown> {
    return this.worker.terminate();
  }
}

export class Fleets {
  private readonly control: Thread;
  private readonly workers: Thread[];
  private readonly all: Thread[];

  /** The label goes into the names of profiles. */
  constructor(label: string) {
    this.control = new Thread(`${label}-control-plane`);
    this.workers = Array.from(
      { length: availableParallelism() },
      (_, index) => new Thread(`${label}-workers-${index}`, (name) => this.control.tell({ kind: "registered", name })),
    );
    this.all = [this.control, ...this.workers];
  }

  start(name: string, credentials: Credentials): void {
    const number = Number(credentials.tag.slice("machine-".length));
    const thread = name.startsWith("control") ? this.control : this.workers[number % this.workers.length];
    thread?.tell({ kind: "start", name, credentials });
  }

  async takeTallies(): Promise<Map<string, Tally>> {
    const tallies = await Promise.all(this.all.map((thread) => thread.ask<Map<string, Tally>>({ kind: "tally" })));
    return new Map(tallies.flatMap((each) => [...each]));
  }

  async endProfiles(): Promise<void> {
    await Promise.all(this.all.map((thread) => thread.ask({ kind: "end profile" })));
  }

  async stop(): Promise<void> {
    await Promise.all(this.all.map((thread) => thread.stop()));
  }
}
