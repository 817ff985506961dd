import type { AddonVolumes, Entrance, MachineAddress } from "../addons/addon.ts";
import type { Kubernetes } from "../clients/kubernetes/client.ts";
import type { HostRequirements } from "../host/requirements.ts";
import type { Level } from "../model/access/access.ts";
import type { BackupHeader } from "../model/backup/header.ts";
import type { Change } from "../model/plan/plan.ts";
import type { Topology } from "../model/plan/topology.ts";
import type { ResolvedEndpoint } from "../model/plan/user-applications.ts";
import type { RotationPhase } from "../model/state/authorities.ts";
import type { SavedVolume } from "../model/state/backups.ts";
import type { Credential } from "../model/state/credential-list.ts";
import type { ComponentRecord, Data } from "../model/state/entities.ts";
import type { Draft, State } from "../model/state/state.ts";
import type { Milestone } from "../model/status/summarize.ts";
import type { Identity, Pki } from "../pki/certificates.ts";
import type { Components, SourceChoice } from "../releases/components.ts";
import type { Options } from "../sdk/options.ts";
import type { NodeGroup, Spec, SpecProblem } from "../spec/spec.ts";
import type { RestartRule } from "./restarts.ts";

export interface ClientAccess {
  readonly authority: string;
  readonly identity: Identity;
  /** The API can refuse one credential of this kind. With none, it asks for no credential at all. */
  readonly revokes?: Credential["kind"];
  /** The application that serves the API. */
  readonly application: string;
  readonly scheme: "https" | "http";
  readonly port: number;
  /** The only namespace in which the user may make things, if there is such a limit. */
  readonly namespace?: string;
}

/** Chooses the versions of a cluster's components, and tells how far its machines have got with a step. */
export interface Versioning {
  /** With no version, this gives the newest release that the source has. */
  forNew(version: string | undefined, choice: SourceChoice): Components;
  /** `etcd` is the version that made the backup's snapshot, if the backup says. */
  forRestore(version: string, etcd: string | undefined, choice: SourceChoice): Components;
  /** Adds the components of the add-ons that a new cluster's spec turns on. It refuses one that cannot be had. */
  withAddons(spec: Spec, components: Components, choice: SourceChoice): Components;
  warningForNew(asked: string | undefined, given: Components, choice: SourceChoice, now: number): string | undefined;
  /** Returns the record with the steps that `up` would take. It refuses a version that the cluster cannot reach. */
  revise(state: State, record: ComponentRecord, wanted: Spec, choice: SourceChoice): ComponentRecord;
  /** Tells whether a machine waits for the record's `joining` to be chosen. */
  lacksRuntime(state: State): boolean;
  forJoining(record: ComponentRecord, choice: SourceChoice): Components;
  /** Tells whether every member of the cluster's store has saved the snapshot with this label. */
  hasSnapshot(state: State, label: string): boolean;
  /** Tells whether every machine has said that it has made this step. */
  hasTaken(state: State, from: Components, to: Components): boolean;
}

/** What an engine has besides its authorities, and how all of them are replaced. */
export interface EngineKeys {
  /** The first is `trust`, and `issue` and `drop` are among the rest. */
  readonly phases: readonly RotationPhase[];
  /** When one of these phases is done, the next begins this many milliseconds later. */
  readonly restAfter?: Readonly<Partial<Record<RotationPhase, number>>>;
  /** Returns the plan of a replacement, with all that will stop working. */
  changes(draft: Draft): Change[];
  /** Makes new keys, and returns the edit that has them accepted beside the old. */
  prepare?(pki: Pki, now: number): Promise<(draft: Draft) => void>;
  /** Does the engine's part as a later phase begins. */
  enter?(draft: Draft, phase: RotationPhase): void;
  /** Tells whether the machines have said that they have done all that this phase asks. */
  areInUse?(state: State): boolean;
  /** If the cluster lacks a key that only the controller can make, this makes it and returns the edit that adds it. */
  supply?(state: State, pki: Pki, now: number): Promise<((draft: Draft) => void) | undefined>;
}

/** What the controller needs to know of an engine to restore its state in place. */
export interface InPlace {
  /** A plan says that this goes back, and that this follows on the control plane's machines. */
  readonly subject: string;
  readonly disruption: string;
  /** The command that writes a member's data as a snapshot. It needs neither a quorum nor a member that runs. */
  readonly copyCommand: readonly string[];
  /** Throws unless the cluster, at the versions that it runs, can take the snapshot that has this header. */
  assureFits?(state: State, header: BackupHeader | undefined): void;
  /** Returns a text that every snapshot of this cluster holds. */
  markOf?(state: State): string;
  /** Tells from its peer data whether a unit of the backup's application is a full member. */
  isMember(data: Data): boolean;
  /** Returns the changes to one bag of a unit that was away, after which nobody takes it for part of the cluster. */
  leftOut(data: Data): Data;
}

/** Saves the contents of volumes, and puts them back. */
export interface VolumeBackup extends Omit<AddonVolumes, "heldBy"> {
  /** Lists the volumes that are on their machines, and that the cluster knows to be there. */
  held(state: State): SavedVolume[];
  /** A machine's disk for volumes is there once its unit of this application is active. The root disk needs none. */
  readonly runtime?: string;
}

/** A cluster that is about to be powered off or frozen. Its agents have stopped already. */
export interface StoppingCluster {
  /** Runs a command on every machine that is on, or on those with this role. Returns whether it worked on them all. */
  run(command: readonly string[], role?: NodeGroup["role"]): Promise<boolean>;
  /** This is left out if no API server was healthy. */
  readonly api?: Kubernetes;
  /** Its machines will be frozen. As they thaw, each enabled service that has been stopped is started again. */
  readonly isFrozen: boolean;
}

/** What it takes to check and plan a cluster, whether Keelson builds it or not. */
export interface ClusterKind {
  /** The certificate authorities that each cluster gets. */
  readonly authorities: readonly string[];
  check(spec: Spec): SpecProblem[];
  /** Returns the problems that show only once the machines' addresses are known. */
  checkAddresses?(spec: Spec, machines: readonly MachineAddress[]): SpecProblem[];
  /** Tells whether an artifact is only for an add-on that the spec does not have, so that machines need not keep it. */
  isUnused?(spec: Spec, artifact: string): boolean;
  /** Rewords a change to one of its own applications for those who know that only as an add-on. */
  reword?(change: Change, components: Components): Change;
  /** A kind of cluster has this only if Keelson supplies its programs. Each such cluster then has a record. */
  readonly versioning?: Versioning;
  /** `hasOperators` says that some of the user's applications run in pods. */
  expand(spec: Spec, record: ComponentRecord | undefined, hasOperators?: boolean): Topology;
  /** The endpoints of its own applications that users' charms may relate to. */
  publicEndpoints?(spec: Spec): ResolvedEndpoint[];
  /** Whether the nodes have all that an operator pod needs. */
  canOperate?(state: State): boolean;
  milestones(spec: Spec): Milestone[];
  /** The options of a group's charm that the user may set. */
  optionsOf(group: NodeGroup): Options;
  /** The field of the cluster file that a built-in application's option follows, if any does. */
  fieldBehind(option: string, isNodeGroup: boolean, application?: string): string | undefined;
  readonly restartRules: readonly RestartRule[];
}

/** A kind of cluster that Keelson builds on machines. It knows the parts, so that the controller need not. */
export interface Engine extends ClusterKind {
  hostRequirements(spec: Spec, role: NodeGroup["role"]): HostRequirements;
  /** Returns a script that fills a runtime's data with what every node would import. `pathOf` finds an artifact. */
  preload?(spec: Spec, components: Components, pathOf: (id: string) => string): string | undefined;

  /** What a user's own tools need, by default with every right. It refuses a level that it cannot keep to. */
  clientAccess(spec: Spec, user: string, level?: Level): ClientAccess;
  /** Returns the path of the API's audit log on each control plane. It throws if Keelson keeps none for this cluster. */
  auditLog?(spec: Spec): string;
  readonly keys: EngineKeys;
  /** When it is run on a machine of this application, the command imports the image archive on its standard input. */
  readonly imageImport: { readonly application: string; readonly command: readonly string[] };

  /** Says where a published TCP port leads, if not to the same port of the nodes. */
  entranceOf?(state: State, port: number): Entrance | undefined;
  /** Leaves a cluster so that it starts quickly. The cluster must also start, if more slowly, when this has failed. */
  windDown?(cluster: StoppingCluster): Promise<void>;

  readonly inPlace: InPlace;

  readonly backup: {
    /** The application whose machines can give a snapshot. */
    application(spec: Spec): string;
    /** The command that writes a snapshot to its standard output. */
    readonly command: readonly string[];
    /** This does the same for a snapshot that nobody has asked for, and leaves a settled cluster just as it was. */
    readonly routineCommand: readonly string[];
    /** The command that lists the snapshots on a machine, each as a line with its time in seconds, its size and its path. */
    readonly listCommand?: readonly string[];
    /** The command that writes out a snapshot which was saved at this path, provided that it is whole. */
    readCommand?(path: string): readonly string[];
    /** An engine has this if backups can hold the contents of its volumes. */
    readonly volumes?: VolumeBackup;
    /** What else the snapshot is useless without. */
    secrets(state: State): Data;
    /** Lets a running cluster read an older snapshot of its own. `secrets` are those of its time, if they are known. */
    admitKeys?(draft: Draft, secrets?: Data): void;
    /** Sets a newly planned cluster to start from a snapshot. Returns the artifact id under which it expects that. */
    seed(draft: Draft, secrets: Data): string;
  };
}
