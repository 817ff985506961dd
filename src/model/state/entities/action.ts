/** These are the actions and commands that users ask units and machines to run. */

export const actionStates = ["pending", "running", "completed", "failed"] as const;

/** A shell command that a user has asked for, as the action `juju-exec`. */
export interface ShellCommand {
  readonly text: string;
  /** This is in milliseconds. */
  readonly timeout?: number;
}

export interface Action {
  readonly id: string;
  /** A command may also be for a machine, whose name is then here. */
  readonly unit: string;
  readonly command?: ShellCommand;
  /** The command runs on this machine, outside any unit's context. */
  readonly machine?: string;
  readonly name: string;
  readonly askedAt: number;
  readonly startedAt?: number;
  readonly endedAt?: number;
  /** The actions that one request of a Juju client asked for have the id of the first of them here. */
  readonly operation?: string;
  readonly state: (typeof actionStates)[number];
  /** Both are JSON. */
  readonly params: string;
  readonly results?: string;
  readonly message?: string;
  readonly log?: readonly string[];
  /** This says when each line of the log arrived. */
  readonly loggedAt?: readonly number[];
}
