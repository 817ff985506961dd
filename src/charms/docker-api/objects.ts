/** The parts of Docker's objects that the charms read. */
export const swarmPort = 2377;
export const apiPort = 2375;

/** Swarm has no annotations, so Keelson keeps its records in labels. */
export const records = { labels: "keelson.io/labels", drained: "keelson.io/drained", keys: "keelson.io/keys" } as const;

type Labels = Readonly<Record<string, string>>;

export interface Membership {
  readonly NodeID: string;
  readonly LocalNodeState: "inactive" | "pending" | "active" | "error" | "locked" | "";
  readonly ControlAvailable: boolean;
  readonly Error: string;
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
  readonly Version: { readonly Index: number };
  readonly Spec: { readonly Labels?: Labels; readonly CAConfig?: { readonly ForceRotate?: number } };
  readonly JoinTokens: { readonly Worker: string; readonly Manager: string };
  readonly RootRotationInProgress?: boolean;
}

export interface Task {
  readonly ID: string;
  readonly ServiceID?: string;
  readonly Status: { readonly State: string };
}

export const hostnameOf = (node: SwarmNode): string => node.Description?.Hostname?.toLowerCase() ?? "";
export const isReachable = (node: SwarmNode): boolean => node.ManagerStatus?.Reachability === "reachable";
