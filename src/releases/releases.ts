/** The releases that Keelson runs: each minor of Kubernetes, with the components that go with it. */
import type { AddonVersions, Components } from "./components.ts";

export interface Release {
  readonly minor: string;
  /** Upstream makes no more fixes after this day. */
  readonly endOfLife: string;
  /** These are the versions that the projects' own downloads give. */
  readonly upstream: Components;
  /** These are the versions that conda-forge and Debian 13 give, if they have this minor. */
  readonly packages?: Components;
  /** These are the versions of the optional add-ons, if those run on this minor. Only upstream has them. */
  readonly addons?: AddonVersions;
}

/** The newest patch of each minor of etcd. An upgrade passes through every one of them. */
export const etcdPatches = { "3.5": "3.5.36", "3.6": "3.6.17", "3.7": "3.7.4" } as const;

/** An earlier etcd can lose writes that it has acknowledged, so no new cluster starts on one. */
export const etcdFloor = "3.5.16";

/** Every machine's agent runs on this version of Node.js. */
export const pinnedNode = "24.24.0";

/** Charts are installed with this version of Helm, which every source has. A cluster records the one that it was given. */
export const pinnedHelm = "4.2.0";

/** No package holds upstream's pause image, so version 1 is one that Keelson builds from catatonit. */
export const packagedVersions = {
  etcd: "3.5.16",
  coredns: "1.8.4",
  containerd: "1.7.24",
  runc: "1.1.15",
  cni: "1.1.1",
  pause: "1",
} as const;

/** This metrics-server needs Kubernetes 1.31, and so do the rules in these definitions of the Gateway API. */
const addons: AddonVersions = { metricsServer: "0.8.1", metallb: "0.16.2", traefik: "3.7.1", gatewayApi: "1.6.3" };

/** The minors before 1.34 differ little, and each is here mainly as a step on the way up. */
function earlyRelease(kubernetes: string, endOfLife: string, coredns: string): Release {
  const minor = kubernetes.split(".").slice(0, 2).join(".");
  const etcd = etcdPatches["3.5"];
  return {
    minor,
    endOfLife,
    upstream: { kubernetes, etcd, coredns, containerd: "1.7.32", runc: "1.4.4", cni: "1.7.1", pause: "3.10" },
    packages: { kubernetes, ...packagedVersions },
  };
}

/** The oldest is first. */
export const releases: readonly Release[] = [
  earlyRelease("1.30.3", "2025-07-15", "1.11.1"),
  { ...earlyRelease("1.31.4", "2025-11-11", "1.11.3"), addons },
  { ...earlyRelease("1.32.3", "2026-02-28", "1.11.3"), addons },
  { ...earlyRelease("1.33.4", "2026-06-28", "1.12.0"), addons },
  {
    minor: "1.34",
    endOfLife: "2026-10-27",
    addons,
    upstream: {
      kubernetes: "1.34.3",
      etcd: etcdPatches["3.6"],
      coredns: "1.12.1",
      containerd: "2.2.10",
      runc: "1.4.4",
      cni: "1.7.1",
      pause: "3.10.1",
    },
    packages: { kubernetes: "1.34.3", ...packagedVersions },
  },
  {
    minor: "1.35",
    endOfLife: "2027-02-28",
    addons,
    upstream: {
      kubernetes: "1.35.4",
      etcd: etcdPatches["3.6"],
      coredns: "1.13.1",
      containerd: "2.2.10",
      runc: "1.4.4",
      cni: "1.8.0",
      pause: "3.10.1",
    },
  },
  {
    minor: "1.36",
    endOfLife: "2027-06-28",
    addons,
    upstream: {
      kubernetes: "1.36.3",
      etcd: etcdPatches["3.6"],
      coredns: "1.14.2",
      containerd: "2.3.7",
      runc: "1.4.4",
      cni: "1.9.1",
      pause: "3.10.2",
    },
  },
  {
    minor: "1.37",
    endOfLife: "2027-10-28",
    addons,
    upstream: {
      kubernetes: "1.37.2",
      etcd: etcdPatches["3.7"],
      coredns: "1.14.6",
      containerd: "2.4.2",
      runc: "1.5.3",
      cni: "1.9.1",
      pause: "3.10.2",
    },
  },
];
