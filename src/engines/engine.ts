import type { Data } from "../model/entities.ts";
import type { Spec, SpecProblem } from "../model/spec.ts";
import type { Draft, State } from "../model/state.ts";
import type { Milestone } from "../model/summarize.ts";
import type { Topology } from "../model/topology.ts";
import type { Identity } from "../pki/certificates.ts";

/** Knows what a kind of cluster is made of, so that the controller need not. */
export interface Engine {
  /** The certificate authorities that each cluster gets. */
  readonly authorities: readonly string[];
  check(spec: Spec): SpecProblem[];
  /** The exact version to run. Refuses one that the running cluster cannot reach in one step. */
  resolveVersion(wanted: string | undefined, running?: State): string;
  expand(spec: Spec): Topology;
  milestones(spec: Spec): Milestone[];

  /** The options of an application that the user may set. */
  settableOptions(spec: Spec, application: string): string[];
  /** The spec with those options set. An undefined value goes back to its default. */
  configure(spec: Spec, application: string, options: ReadonlyMap<string, string | undefined>): Spec;

  /** What a user's own tools need. `application` is the one that serves the API. */
  clientAccess(
    spec: Spec,
    user: string,
  ): { authority: string; identity: Identity; application: string; port: number; endpoint?: string };
  /** Run on a machine of this application, the command imports the image archive on its standard input. */
  readonly imageImport: { readonly application: string; readonly command: readonly string[] };

  readonly backup: {
    /** Run on a machine of this application, the command writes a snapshot to its standard output. */
    readonly application: string;
    readonly command: readonly string[];
    /** What else the snapshot is useless without. */
    secrets(state: State): Data;
    /** Sets a newly planned cluster to start from a snapshot. Returns the artifact id under which it expects that. */
    seed(draft: Draft, secrets: Data): string;
  };
}
