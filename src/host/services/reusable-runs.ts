/** Keeps for a moment what a command that only looks has printed, since running a program costs more than the rest of a pass. */
import type { CommandResult, Host } from "../../sdk/host.ts";
import { isRecent } from "../../system/clock.ts";
import type { System } from "../system.ts";
import type { Supervision } from "./supervision.ts";

const lifetime = 5000;

export class ReusableRuns {
  private readonly results = new Map<string, { readonly at: number; readonly result: CommandResult }>();

  constructor(private readonly system: System) {}

  async run(
    pass: Pick<Supervision, "trustsRecentLooks">,
    ...[command, options]: Parameters<Host["run"]>
  ): Promise<CommandResult> {
    const { clock } = this.system;
    if (!options?.reusable) return this.system.run(command, options);
    for (const [key, { at }] of this.results) if (!isRecent(clock, at, lifetime)) this.results.delete(key);
    const key = JSON.stringify([command, options.input]);
    const known = pass.trustsRecentLooks && this.results.get(key);
    if (known) return known.result;
    this.results.delete(key);
    const result = await this.system.run(command, options);
    if (result.code === 0) this.results.set(key, { at: clock.now(), result });
    return result;
  }
}
