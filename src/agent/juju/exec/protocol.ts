/** What `juju-exec` and the agent say to each other: one line of JSON each, over a socket that only root can reach. */
import type { Command } from "../../unit-runtime/commands.ts";

/** With no `command`, the caller gets the hook lock, and holds it until it hangs up. */
export interface ExecRequest {
  /** With none, the machine's only Juju unit is meant. */
  readonly unit?: string;
  readonly command?: Command;
}

/** The output is in base64. */
export interface ExecAnswer {
  readonly code: number;
  readonly stdout?: string;
  readonly stderr?: string;
  readonly failure?: string;
}

/** A command that holds the hook lock has this variable, as a hook does, so that a `juju-exec` within it fails and does not hang. */
export const outsideContext = { JUJU_CONTEXT_ID: "no-context" } as const;
