/**
 * What the rest of Keelson may know of an engine without loading its charms. Traits are pure, and import next to
 * nothing, so that the model and the smallest commands can read them.
 */
import type { Spec } from "../spec/spec.ts";

/** The commands of Keelson's that give a user's own tools their credentials. */
export type CredentialsCommand = "kubeconfig" | "docker-env";

/** An engine in the words of Magnum's API. */
interface MagnumTerms {
  /** Its name as a container orchestration engine. */
  readonly coe: string;
  takesNetworkDriver(driver: string): boolean;
  /** What to answer a client that asks for something which the engine cannot do. */
  readonly refusals: { readonly upgrade?: string; readonly tlsDisabled?: string; readonly insecureRegistry?: string };
}

export interface EngineTraits {
  /** It can run the operator pods of Kubernetes charms. */
  readonly runsOperators: boolean;
  /** Its control plane can list all that runs on any node, so the node itself need not answer. */
  readonly listsEveryWorkload: boolean;
  /** It drains a node even if there is no other to take the workloads. */
  readonly drainsOnlyNode: boolean;
  /** Its machines can be frozen for any length of time, and their workloads then carry on where they were. */
  readonly bearsFreezing: boolean;
  /** The file chooses a pod network. */
  readonly hasPodNetworks: boolean;
  /** The file can turn on metrics, a load balancer and an ingress. */
  readonly hasAddons: boolean;
  readonly hasTaints: boolean;
  /** The name and role that its own users would give the control plane's group. */
  readonly controlGroup: { readonly name: string; readonly role: string };
  readonly magnum: MagnumTerms;
  /** The scheme by which its own clients address its API, with TLS or without. */
  readonly clientScheme: string;
  readonly credentialsCommand: CredentialsCommand;

  /** The shell line with which a user points their own tools at the cluster. */
  connectLine(cluster: string): string;
  /** The suffixes of the names that only the cluster's own DNS knows. */
  innerDomains(spec: Spec): string[];
}
