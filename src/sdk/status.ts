import type { UnitStatus } from "../model/state/entities.ts";

export interface Status extends UnitStatus {
  /** Run again after this many milliseconds, for a wait that no event will end. */
  readonly retryIn?: number;
  /** The unit's own work is done and shown to work, and it waits only for others. It gives back its permit. */
  readonly healthy?: true;
}

export interface StatusOptions extends Pick<Status, "hint" | "detail" | "since" | "retryIn" | "healthy"> {
  /** The endpoint whose other side has to act. `why` follows it, and the unit does not count as broken. */
  readonly on?: { readonly name: string };
}

function status(kind: Status["kind"], message: string, { on, ...rest }: StatusOptions = {}): Status {
  return { kind, message, on: on?.name, ...rest };
}

export const active = (message = ""): Status => status("active", message);

/** Reads as "waiting for <what>". */
export const waiting = (what: string, options?: StatusOptions): Status =>
  status("waiting", `waiting for ${what}`, options);

/** The unit is busy with something that is no sign of ill health. */
export const maintenance = (message: string, options?: StatusOptions): Status =>
  status("maintenance", message, options);

/** The unit will not heal without the user. A command that is waiting for the cluster fails at once. */
export const blocked = (message: string, options?: StatusOptions): Status => status("blocked", message, options);

/** The unit has cleaned up and may go. */
export const terminated = (): Status => status("terminated", "");

/** Ends a pass from deep inside it, just as if the charm had returned this status. Its data is still committed. */
export class NotReady extends Error {
  constructor(public status: Status) {
    super(status.message);
  }

  /** Brings the next pass forward, for the sake of another wait in the same one. */
  soonerThan(retryIn: number | undefined): this {
    if (retryIn !== undefined)
      this.status = { ...this.status, retryIn: Math.min(retryIn, this.status.retryIn ?? retryIn) };
    return this;
  }
}

/** Runs a step and returns its `NotReady`, so that the pass can do other things before it throws that. */
export async function attempt(step: () => unknown): Promise<NotReady | undefined> {
  try {
    await step();
  } catch (error) {
    if (error instanceof NotReady) return error;
    throw error;
  }
}
