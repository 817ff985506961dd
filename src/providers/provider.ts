import type { ChildProcessWithoutNullStreams } from "node:child_process";
import type { Effort } from "../artifacts/download.ts";
import type { Blob, Cluster } from "../model/entities.ts";
import type { Spec } from "../model/spec.ts";
import type { Power } from "../model/summarize.ts";
import type { Credentials } from "../rpc/dial.ts";

/** The result of one check. `invalid` means that it is the file, not the machine, that must change. */
export interface Finding {
  readonly check: string;
  readonly result: "ok" | "warning" | "error" | "invalid";
  readonly message: string;
  readonly hint: string;
}

export type ClusterRef = Pick<Cluster, "uuid" | "spec">;

/** What a machine needs to run its agent. */
export interface AgentInstall {
  readonly credentials: Credentials;
  readonly runtime: Blob;
  readonly bundle: Blob;
}

export interface Preparation extends Effort {
  /** Tells the user of a change to their own machine. */
  notify(message: string): Promise<void>;
}

/** Makes and destroys machines. Every call may be repeated after a crash: it adopts what an earlier one left. */
export interface Provider {
  /** Changes nothing. With a spec, it also checks that such a cluster could be made. */
  check(spec?: Spec): Promise<Finding[]>;
  /** Fills the cache with what `prepare` needs. */
  fetch(effort: Effort): Promise<void>;
  /** Makes what the cluster's machines share. Returns the address at which they reach the controller. */
  prepare(cluster: ClusterRef, preparation: Preparation): Promise<string>;
  /** Makes the machine if it does not exist, and powers it on if it is off. */
  start(cluster: ClusterRef, machine: string, agent: AgentInstall): Promise<{ hostname: string; address: string }>;
  power(cluster: ClusterRef, machine: string): Promise<Power>;
  /** Cuts its power. */
  stop(cluster: ClusterRef, machine: string): Promise<void>;
  /** Runs a command there as root. It does not need the agent. */
  spawn(cluster: ClusterRef, machine: string, command: readonly string[]): ChildProcessWithoutNullStreams;
  destroy(cluster: ClusterRef, machine: string): Promise<void>;
  /** Removes every machine of the cluster's that it can find, and all that `prepare` made. */
  tearDown(cluster: ClusterRef): Promise<void>;
}
