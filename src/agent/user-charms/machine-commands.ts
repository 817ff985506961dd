import type { ShellCommand } from "../../model/state/entities.ts";
import type { ActionReport, ActionView } from "../../model/views/view.ts";
import { type CommandEnd, reportOf } from "../unit-runtime/commands.ts";

/** Runs the commands that users send to the machine itself. Each runs at most once, however often a view shows it. */
export class MachineCommands {
  private latest?: { readonly id: string; readonly outcome: Promise<ActionReport> };

  constructor(private readonly run: (command: ShellCommand) => Promise<CommandEnd>) {}

  /** If the connection is lost while a command runs, its outcome is reported over the next. */
  async take(action: ActionView, report: (action: ActionReport) => Promise<unknown>): Promise<void> {
    if (this.latest?.id !== action.id) this.latest = { id: action.id, outcome: this.begin(action, report) };
    const { latest } = this;
    const outcome = await latest.outcome.catch((error: unknown) => {
      if (this.latest === latest) this.latest = undefined;
      throw error;
    });
    await report(outcome);
  }

  private async begin(
    { id, state, command }: ActionView,
    report: (action: ActionReport) => Promise<unknown>,
  ): Promise<ActionReport> {
    if (state === "running" || !command) return { id, state: "failed", message: "it was cut short" };
    await report({ id, state: "running" });
    return reportOf(id, await this.run(command));
  }
}
