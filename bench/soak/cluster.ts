import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { ClusterStatus } from "../../src/model/status/status.ts";
import { run } from "../../src/system/processes/run.ts";
import { directoryOf, type Keelson } from "../figures.ts";

/** The cluster of the soak, seen through the command. */
export class SoakedCluster {
  constructor(
    readonly name: string,
    readonly keelson: Keelson,
    private readonly file: string,
  ) {}

  /** Runs a command that takes the cluster's name, and agrees to its plan. */
  change(command: string, ...args: string[]): Promise<unknown> {
    return this.keelson(...command.split(" "), this.name, ...args, "--yes");
  }

  /** Runs a shell script on a machine, and returns its output. */
  async on(machine: string, script: string): Promise<string> {
    const env = { KEELSON_HOME: join(directoryOf(this.name), "home") };
    const command = ["bin/keelson", "exec", this.name, machine, "--", "sh", "-ec", script];
    return (await run(command, { env, timeout: 900_000 })).stdout;
  }

  status(): Promise<ClusterStatus> {
    return this.keelson("status", this.name);
  }

  async untilNoticed(): Promise<void> {
    while ((await this.status()).state === "ready") await sleep(1000);
  }

  /** `up` undoes the edits that commands have made, has every agent check its machine, and waits until all works. */
  async settle(): Promise<void> {
    await this.keelson("up", this.file, "--yes");
  }
}
