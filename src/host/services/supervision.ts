import type { Status } from "../../sdk/status.ts";

/** What a pass lets its services, and the other things that it keeps on the machine, do. */
export interface Supervision {
  readonly signal: AbortSignal;
  /** Throws unless the unit holds a permit. */
  permit(purpose: string, broken: boolean): void;
  progress(status: Status): Promise<void>;
  event(message: string): void;
}
