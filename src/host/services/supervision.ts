import type { Status } from "../../sdk/status.ts";

/** What a pass lets its services, and the other things that it keeps on the machine, do. */
export interface Supervision {
  readonly signal: AbortSignal;
  /** What was seen to be well a moment ago need not be looked at again. A burst of passes then costs one look. */
  readonly trustsRecentLooks?: boolean;
  /** Throws unless the unit holds a permit. */
  permit(purpose: string, broken: boolean): void;
  progress(status: Status): Promise<void>;
  event(message: string): void;
}
