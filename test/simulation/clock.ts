import { FakeClock } from "../../src/testing/fake-clock.ts";

/** The event loop is given one turn in this many steps, so that the process still hears from whoever runs it. */
const stepsPerTurn = 1000;

export class WorldClock extends FakeClock {
  /** A world that does no real I/O need not go round the event loop at each step, which is much of a step's cost. */
  waitsForIo = true;
  private steps = 0;

  protected override async quiesce() {
    if (this.waitsForIo || ++this.steps % stepsPerTurn === 0) return super.quiesce();
    // A tick that is asked for from within a microtask comes only when no microtask is left.
    await undefined;
    await new Promise((resolve) => process.nextTick(resolve));
  }
}
