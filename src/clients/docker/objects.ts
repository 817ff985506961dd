/** The parts of Docker's objects that the charms read. */
export const swarmPort = 2377;
export const apiPort = 2375;

/** Swarm has no annotations, so Keelson keeps its records in labels. */
export const records = {
  labels: "keelson.io/labels",
  drained: "keelson.io/drained",
  keys: "keelson.io/keys",
  generation: "keelson.io/generation",
} as const;

type Labels = Readonly<Record<string, string>>;

export interface Membership {
  readonly NodeID: string;
  readonly LocalNodeState: "inactive" | "pending" | "active" | "error" | "locked" | "";
  readonly ControlAvailable: boolean;
  readonly Error: string;
  /** The address that the node gave the others when it joined. */
  readonly NodeAddr?: string;
  /** Only a manager knows the cluster, and its id is empty while there is no quorum. */
  readonly Cluster?: Pick<Swarm, "ID" | "CreatedAt">;
}

export interface SwarmNode {
  readonly ID: string;
  readonly CreatedAt: string;
  readonly Version: { readonly Index: number };
  readonly Spec: {
    readonly Labels?: Labels;
    readonly Role: "manager" | "worker";
    readonly Availability: "active" | "pause" | "drain";
  };
  readonly Description?: { readonly Hostname?: string };
  readonly Status: { readonly State: string; readonly Message?: string };
  readonly ManagerStatus?: { readonly Leader?: boolean; readonly Reachability: string; readonly Addr: string };
}

export interface Swarm {
  readonly ID: string;
  readonly CreatedAt: string;
  readonly Version: { readonly Index: number };
  readonly Spec: { readonly Labels?: Labels; readonly CAConfig?: { readonly ForceRotate?: number } };
  readonly JoinTokens: { readonly Worker: string; readonly Manager: string };
  readonly TLSInfo?: { readonly TrustRoot?: string };
  readonly RootRotationInProgress?: boolean;
}

export interface Task {
  readonly ID: string;
  readonly ServiceID?: string;
  readonly Slot?: number;
  readonly DesiredState?: string;
  /** The grace period is in nanoseconds. */
  readonly Spec?: { readonly ContainerSpec?: { readonly StopGracePeriod?: number } };
  readonly Status: { readonly State: string; readonly Err?: string };
}

export interface Container {
  readonly Id: string;
  readonly Names: readonly string[] | null;
  readonly State: string;
  readonly Labels: Labels | null;
  readonly Mounts: readonly { readonly Name?: string }[] | null;
}

export interface Volume {
  readonly Name: string;
  readonly Scope: string;
  readonly Options: Labels | null;
}

export interface Network {
  readonly Id: string;
  readonly Name: string;
  readonly Options: Labels | null;
  readonly IPAM?: { readonly Config: readonly { readonly Subnet?: string; readonly Gateway?: string }[] | null };
  /** Only a lookup by id lists the containers. An address looks like `172.17.0.2/16`. */
  readonly Containers?: Readonly<Record<string, { readonly EndpointID: string; readonly IPv4Address: string }>> | null;
}

/**
 * Tells one swarm from another. The id alone does not: it comes from the manager's certificate, so the empty swarm that
 * Docker founds on finding no log has the old one's.
 */
export const identityOf = ({ ID, CreatedAt }: Pick<Swarm, "ID" | "CreatedAt">): string =>
  `${ID} ${Date.parse(CreatedAt)}`;

export const hostnameOf = (node: SwarmNode): string => node.Description?.Hostname?.toLowerCase() ?? "";
export const isReachable = (node: SwarmNode): boolean => node.ManagerStatus?.Reachability === "reachable";
/** After an election every node is `unknown` for a while, so only `down` says that one has stopped answering. */
export const isDown = (node: SwarmNode): boolean => node.Status.State === "down";
