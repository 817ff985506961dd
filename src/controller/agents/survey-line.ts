import { KeelsonError } from "../../basics/errors.ts";
import type { Survey } from "../../model/safety.ts";
import type { Clock } from "../../system/clock.ts";

/** Charms finish a survey within about five seconds, even when what they ask does not answer. */
const patience = 8000;

/**
 * The controller's requests for a survey, over one agent's connection. They are numbered, so an answer counts only for
 * those who asked before it was begun.
 */
export class SurveyLine {
  private asked = 0;
  private readonly askers = new Set<{ readonly serial: number; finish(survey?: Survey): void }>();
  private listeners: (() => void)[] = [];

  constructor(
    private readonly clock: Clock,
    private readonly closed: AbortSignal,
  ) {
    closed.addEventListener("abort", () => {
      for (const asker of this.askers) asker.finish();
      this.wakeListeners();
    });
  }

  /** Gives nothing if the agent does not answer in time. */
  ask(): Promise<Survey | undefined> {
    return new Promise((resolve) => {
      const asker = {
        serial: ++this.asked,
        finish: (survey?: Survey): void => {
          cancel();
          this.askers.delete(asker);
          resolve(survey);
        },
      };
      const cancel = this.clock.after(patience, () => asker.finish());
      this.askers.add(asker);
      this.wakeListeners();
    });
  }

  /** Takes the agent's answer to the request numbered `serial`, and returns the number of the next request. */
  async exchange(serial: number, survey: Survey | undefined): Promise<number> {
    for (const asker of this.askers) if (survey && asker.serial <= serial) asker.finish(survey);
    while (this.asked <= serial) {
      if (this.closed.aborted) throw new KeelsonError("stopped", "watcher has been stopped");
      await new Promise<void>((resolve) => this.listeners.push(resolve));
    }
    return this.asked;
  }

  private wakeListeners(): void {
    for (const wake of this.listeners.splice(0)) wake();
  }
}
