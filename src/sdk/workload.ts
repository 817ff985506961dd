import type { Data } from "../model/state/entities.ts";
import type { Status } from "./status.ts";

export interface ContainerSpec {
  readonly image: string;
  /** This command runs in place of the image's own. No variable in it is expanded. */
  readonly command?: readonly string[];
  /**
   * `env` and `files` are kept in a Secret, and the pods are replaced when either changes. The keys of `files` are
   * paths.
   */
  readonly env?: Data;
  readonly files?: Data;
  /** TCP ports, by name. The application's Service has them all. */
  readonly ports?: Readonly<Record<string, number>>;
  /** A path that answers 200 on the first port once it is ready. By default it is ready when that port is open. */
  readonly readyPath?: string;
  /** Where it has each of the workload's stores, by the store's name. */
  readonly mounts?: Data;
}

export interface WorkloadSpec {
  /** The containers of each pod, by name. */
  readonly containers: Readonly<Record<string, ContainerSpec>>;
  /** A claim for each pod, by a name of letters and digits. It cannot change later, and goes with the application. */
  readonly storage?: Readonly<Record<string, { readonly size: string; readonly class?: string }>>;
  /** The number of pods, for a charm that decides that itself and does not leave it to the user. */
  readonly scale?: number;
}

/** The pods of a Kubernetes charm. */
export interface Workload {
  /** The number of pods that the user wants. */
  readonly scale: number;
  /** An image with Node.js and a shell, which needs no registry. */
  readonly baseImage: string;
  /** Makes Kubernetes match, and says how the pods stand. The charm runs again when that changes. */
  apply(spec: WorkloadSpec): Promise<Status>;
}

/** Where an operator's own files last, if its charm has `operatorStorage`. */
export const operatorData = "/var/lib/charm";
