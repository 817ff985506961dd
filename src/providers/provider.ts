import type { ChildProcessWithoutNullStreams } from "node:child_process";
import type { Progress } from "../artifacts/download.ts";
import type { Access } from "../clients/kubernetes/client.ts";
import type { Architecture, Blob, Cluster, Machine, Node } from "../model/state/entities.ts";
import type { Power } from "../model/status/machine-condition.ts";
import type { Components } from "../releases/components.ts";
import type { Credentials } from "../rpc/dial.ts";
import type { CloudLogin } from "../spec/cloud-login.ts";
import type { PortRoute } from "../spec/sharing/ports.ts";
import type { Spec } from "../spec/spec.ts";
import type { ProviderName } from "./traits.ts";

/** The result of one check. `invalid` means that it is the file, not the machine, that must change. */
export interface Finding {
  readonly check: string;
  readonly result: "ok" | "warning" | "error" | "invalid";
  readonly message: string;
  readonly hint: string;
  /** The host that it is about, as the file lists it. */
  readonly host?: string;
}

export type ClusterRef = Pick<Cluster, "uuid" | "spec">;
export type MachineRef = Pick<Machine, "name" | "group" | "host" | "node">;

/** A cluster, as a provider may use it. All of it is read from the store as that is now. */
export interface ClusterHandle extends ClusterRef {
  /** Aborts when the work in hand is no longer wanted. */
  readonly signal: AbortSignal;
  /** The machines of a Kubernetes cluster run these. */
  readonly components?: Components;
  machines(): readonly Machine[];
  recall(key: string): string | undefined;
  remember(key: string, value: string | undefined): Promise<void>;
  /** Says what is going on, in one line for each task. An empty one ends it. */
  report(task: string, activity: string): void;
  /** Adds to the cluster's events. */
  record(message: string, level?: "warning"): Promise<void>;
}

export type MadeMachine = Omit<Node, "name"> & { readonly hostname: string };

/** The address that a node has now, or why the cluster cannot follow it there. */
export type AddressChange = { readonly address: string } | { readonly obstacle: string };

/** A cluster that is to be made or changed. */
export interface Proposal {
  readonly spec: Spec;
  /** Only a plan is wanted, so no other machine is contacted, unless to judge a new `apiAddress` or a cloud's quotas. */
  readonly dryRun?: boolean;
  /** A machine that joins a Kubernetes cluster will run these. */
  readonly components?: Components;
  readonly cloud?: CloudLogin;
  /** Each group gets this many machines beyond its count, until those that they replace have been drained. */
  readonly replacements?: Readonly<Record<string, number>>;
  /** The cluster as it stands, if it exists. */
  readonly standing?: {
    readonly spec: Spec;
    recall(key: string): string | undefined;
    readonly machines: readonly (MachineRef & Pick<Machine, "life"> & { readonly connected: boolean })[];
  };
}

export interface CheckOptions {
  /** The user has asked for a check, so it may take its time, and may advise on what does not stand in the way. */
  readonly thorough?: boolean;
}

/** What a machine needs to run its agent. */
export interface AgentInstall {
  readonly credentials: Credentials;
  readonly runtime: Blob;
  readonly bundle: Blob;
  /** The cluster's other artifacts, for a provider that can put them in place ahead of the agent. */
  blobOf?(id: string): Blob | undefined;
}

export type AgentPrograms = Pick<AgentInstall, "runtime" | "bundle">;

export interface SpawnOptions {
  /** The command gets a terminal on the machine. All that it prints then comes on standard output. */
  readonly terminal?: boolean;
}

/**
 * Makes and destroys machines. Every call may be repeated after a crash: it adopts what an earlier one left. A call
 * about one machine fails as `unavailable` if that cannot be reached, and as `refused` if only the user can mend it.
 */
export interface Provider {
  /** Checks that the provider can work here, and leaves nothing changed. With a proposal, it also checks that such a cluster could be made. */
  check(proposal?: Proposal, options?: CheckOptions): Promise<Finding[]>;
  /** Fills the cache with what `prepare` needs. */
  fetch(progress: Progress): Promise<void>;
  /** Adds to the cache what it can make from the cluster's artifacts. */
  preload?(spec: Spec, components: Components | undefined, blobOf: (id: string) => Blob | undefined): Promise<unknown>;
  /** Makes what the cluster's machines share. Returns the address at which the controller must listen for them. */
  prepare(cluster: ClusterHandle): Promise<string>;
  /** Applies a change of the provider's settings to what it has already made. */
  align?(cluster: ClusterHandle): Promise<void>;
  /** Which builds the machine needs. It is asked before `start`, and does not wait for `prepare`. */
  architectureOf(cluster: ClusterHandle, machine: MachineRef): Promise<Architecture>;
  /** Makes the machine if it does not exist, and powers it on if it is off. */
  start(cluster: ClusterHandle, machine: MachineRef, agent: AgentInstall): Promise<MadeMachine>;
  power(cluster: ClusterHandle, machine: MachineRef): Promise<Power>;
  /** Returns nothing while a node has the address on its record. A provider that gives out addresses has no need of this. */
  addressChange?(cluster: ClusterHandle, machine: MachineRef): Promise<AddressChange | undefined>;
  /** Cuts the machine's power, where a provider can. */
  stop?(cluster: ClusterHandle, machine: MachineRef): Promise<void>;
  /** Lets the machine's services end first, and then powers it off. A provider whose clusters can be stopped has this. */
  shutDown?(cluster: ClusterHandle, machine: MachineRef): Promise<void>;
  /** Takes all processor time from a machine that is on, or gives it back. The machine counts as running meanwhile. */
  freeze?(cluster: ClusterHandle, machine: MachineRef, isFrozen: boolean): Promise<void>;
  /** Has these ports of the controller's machine lead to their targets, with or without the controller, and no others. */
  publish?(cluster: ClusterHandle, routes: readonly PortRoute[], programs: AgentPrograms): Promise<void>;
  /** Restores the agent's way to the controller at `url`, where that does not come back by itself. */
  tunnel?(cluster: ClusterHandle, machine: MachineRef, url: string): Promise<void>;
  /** A Unix socket here that leads to a port on the machine's loopback, where there may be no direct way. */
  reach?(cluster: ClusterHandle, machine: MachineRef, port: number): Promise<string>;
  /** How to use a Kubernetes cluster that is not Keelson's own. */
  kubernetes?(cluster: ClusterRef): Promise<Access>;
  /** Runs a command on the machine as root. It does not need the agent. */
  spawn(
    cluster: ClusterHandle,
    machine: MachineRef,
    command: readonly string[],
    options?: SpawnOptions,
  ): Promise<ChildProcessWithoutNullStreams>;
  destroy(cluster: ClusterHandle, machine: MachineRef): Promise<void>;
  /** Removes these machines, any other of the cluster's that it can find, and all that `prepare` made. */
  tearDown(cluster: ClusterHandle, machines: readonly MachineRef[]): Promise<void>;
  /** Closes the connections that it keeps for the cluster. The machines carry on. */
  release?(uuid: string): Promise<void>;
}

export function providerNamed(providers: Readonly<Record<ProviderName, Provider>>, name: ProviderName): Provider {
  return providers[name];
}
