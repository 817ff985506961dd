import type { ProviderOf } from "../../spec/provider.ts";
import type { ProviderTraits } from "../provider-traits.ts";

export const existingTraits: ProviderTraits<ProviderOf<"existing">> = {
  hasMachines: false,
  listsMachines: false,
  rootIsController: false,
  usesTunnels: false,
  pinsControllerPort: false,
  needsCloudLogin: false,
  canLeaveUnreachable: true,
  fitVerdict: "The cluster can run operators.",
  mapPaths: (section, rewrite) => ({ ...section, kubeconfig: rewrite(section.kubeconfig) }),
  prefersPublicAddresses: ({ controllerAddress }) => !controllerAddress,

  removalWarning(force) {
    const warning =
      "removes its applications with their data, and its namespace if Keelson made that and it holds no other claim";
    return force ? `${warning}. What cannot be reached is left` : warning;
  },
};
