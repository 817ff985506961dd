import type { ProviderOf } from "../../spec/provider.ts";
import { formatMount, mountsIn } from "../../spec/sharing/mounts.ts";
import { portsIn } from "../../spec/sharing/ports.ts";
import type { ProviderTraits } from "../provider-traits.ts";

export const diskFolder = "local";
export const spareAddresses = { first: 230, last: 253 } as const;

export const localTraits: ProviderTraits<ProviderOf<"local">> = {
  hasMachines: true,
  listsMachines: false,
  rootIsController: true,
  usesTunnels: false,
  pinsControllerPort: true,
  needsCloudLogin: false,
  canLeaveUnreachable: false,
  answersForAnyAddress: true,
  canStop: true,
  spareAddresses,
  diskFolder,
  machineSystem: { name: "debian", version: "13" },
  fitVerdict: "This machine can run local clusters.",
  removalWarning: () => "destroys every machine, with all the cluster's data",
  mapPaths(section, rewrite) {
    if (!section.mounts) return section;
    const mounts = mountsIn(section.mounts).map((mount) => formatMount({ ...mount, source: rewrite(mount.source) }));
    return { ...section, mounts };
  },
  mounts: ({ mounts }) => mountsIn(mounts),
  publishedPorts: ({ ports }) => portsIn(ports),
};
