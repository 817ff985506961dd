/** The parts of Kubernetes' objects that the charms read. */
import type { ObjectMeta } from "kubernetes-types/meta/v1.js";

/** An object that the server has given back, and which therefore has a name. */
export type Stored<T> = T & { readonly metadata: ObjectMeta & { readonly name: string } };

export interface ObjectKind {
  readonly apiVersion: string;
  readonly kind: string;
}

/** As much of an object as it takes to find it. */
export interface ObjectName extends ObjectKind {
  readonly metadata: { readonly name: string; readonly namespace?: string };
}

/** An object of whatever kind, such as one of a user's manifests. */
export type AnyObject = Stored<ObjectKind>;

export interface Metadata {
  readonly name: string;
  readonly namespace?: string;
  readonly uid?: string;
  readonly finalizers?: readonly string[];
  readonly resourceVersion?: string;
  readonly generation?: number;
  readonly creationTimestamp?: string;
  readonly deletionTimestamp?: string;
  readonly labels?: Readonly<Record<string, string>>;
  readonly annotations?: Readonly<Record<string, string>>;
  readonly ownerReferences?: readonly { readonly kind: string; readonly controller?: boolean }[];
}

export interface Condition {
  readonly type: string;
  readonly status: string;
  readonly reason?: string;
  readonly message?: string;
}

export interface NodeTaint {
  readonly key: string;
  readonly value?: string;
  readonly effect: string;
}

export interface Node {
  readonly metadata: Metadata;
  readonly spec?: {
    readonly podCIDR?: string;
    readonly unschedulable?: boolean;
    readonly taints?: readonly NodeTaint[];
  };
  readonly status?: {
    readonly conditions?: readonly Condition[];
    readonly nodeInfo?: { readonly kubeletVersion?: string };
  };
}

export interface Pod {
  readonly metadata: Metadata;
  readonly spec?: {
    readonly nodeName?: string;
    readonly volumes?: readonly {
      readonly emptyDir?: object;
      readonly persistentVolumeClaim?: { readonly claimName: string };
    }[];
  };
  readonly status?: {
    readonly phase?: string;
    readonly conditions?: readonly Condition[];
    readonly containerStatuses?: readonly {
      readonly name: string;
      readonly restartCount?: number;
      readonly state?: { readonly waiting?: { readonly reason?: string; readonly message?: string } };
    }[];
  };
}

export interface Deployment {
  readonly metadata: Metadata;
  readonly status?: Readonly<
    Partial<Record<"observedGeneration" | "replicas" | "updatedReplicas" | "readyReplicas", number>>
  > & { readonly conditions?: readonly Condition[] };
}

export interface Claim {
  readonly metadata: Metadata;
  readonly spec: {
    readonly volumeName?: string;
    readonly volumeMode?: string;
    readonly storageClassName?: string;
    readonly accessModes: readonly string[];
    readonly resources: { readonly requests: { readonly storage: string } };
    readonly dataSourceRef?: object;
  };
  readonly status?: { readonly phase?: string };
}

export interface Event {
  readonly type?: string;
  readonly involvedObject?: { readonly kind?: string; readonly uid?: string };
  readonly reason?: string;
  readonly message?: string;
  readonly metadata: Metadata;
}

export interface Manifest {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: Pick<Metadata, "name" | "namespace" | "labels" | "annotations">;
  readonly [field: string]: unknown;
}

export function readiness({ status }: Node | Pod): Condition | undefined {
  return status?.conditions?.find(({ type }) => type === "Ready");
}

export const isReady = (object: Node | Pod): boolean => readiness(object)?.status === "True";
export const podName = ({ metadata }: Pod): string => `${metadata.namespace}/${metadata.name}`;
export const podPath = ({ metadata }: Pod): string => `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;

export const hasFinished = ({ status }: Pod): boolean => status?.phase === "Succeeded" || status?.phase === "Failed";

export const claimsUsedBy = ({ spec }: Pod): string[] =>
  spec?.volumes?.flatMap(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName ?? []) ?? [];

/** What Keelson records on a Node. */
export const annotations = {
  /** The cluster that made the Node. One that came in a backup names another. */
  cluster: "keelson.io/cluster",
  labels: "keelson.io/labels",
  taints: "keelson.io/taints",
  /** Keelson cordoned it, and so may uncordon it. */
  cordoned: "keelson.io/cordoned",
  /** What it is being drained for, and the pods that were there when that began. */
  draining: "keelson.io/draining",
} as const;
