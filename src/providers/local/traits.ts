import type { ProviderOf } from "../../spec/provider.ts";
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
  spareAddresses,
  diskFolder,
  machineSystem: { name: "debian", version: "13" },
  fitVerdict: "This machine can run local clusters.",
  removalWarning: () => "destroys every machine, with all the cluster's data",
};
