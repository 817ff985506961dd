import type { Machine } from "../host/host.ts";
import { type PassInputs, runPass, runSurvey } from "../host/pass.ts";
import { Watches } from "../host/watches.ts";
import type { Survey } from "../model/safety.ts";
import type { Commit, UnitStatuses } from "../model/views/view.ts";
import type { Charm } from "../sdk/charm.ts";

export type Turn = Pick<PassInputs, "unit" | "surroundings" | "afresh" | "signal" | "commit" | "sign"> & {
  /** Asks the controller for the statuses of the unit's fellows, and of those that it is related to. */
  statuses?(): Promise<UnitStatuses>;
};

export interface TurnResult {
  readonly commit: Commit;
  readonly retryIn?: number;
  /** The charm has more to do about this view. */
  readonly busy?: boolean;
}

/** Runs one unit's charm, however that was written. */
export interface Driver {
  pass(turn: Turn): Promise<TurnResult>;
  survey?(turn: Turn): Promise<Survey>;
  close(): void;
}

/** Drives a built-in charm, which runs inside the agent. */
export function builtInDriver(charm: Charm | undefined, machine: Machine, wake: () => void): Driver {
  const watches = new Watches(machine.system, wake);
  const memory = new Map<string, unknown>();
  return {
    async pass(turn) {
      if (!charm) throw new Error(`this agent has no charm "${turn.unit.charm}"`);
      return runPass({ trustsRecentLooks: !turn.afresh, charm, machine, watches, memory, ...turn });
    },
    survey: async (turn) => (charm ? runSurvey({ ...turn, charm, machine, watches, memory }) : {}),
    close: () => watches.close(),
  };
}
