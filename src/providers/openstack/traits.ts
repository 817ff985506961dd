import { gibibytes } from "../../basics/size.ts";
import type { ProviderOf } from "../../spec/provider.ts";
import type { ProviderTraits } from "../provider-traits.ts";
import { mapLoginPaths } from "../ssh/traits.ts";

export const openStackTraits: ProviderTraits<ProviderOf<"openstack">> = {
  hasMachines: true,
  listsMachines: false,
  rootIsController: false,
  usesTunnels: true,
  pinsControllerPort: false,
  needsCloudLogin: true,
  canLeaveUnreachable: false,
  cloudLabel: "openstack",
  fitVerdict: "The cloud is ready for it.",
  removalWarning: () => "destroys every machine, with all the cluster's data",
  mapPaths: (section, rewrite) => ({ ...section, ssh: mapLoginPaths(section.ssh, rewrite) }),
  cloudUse: (section) => section,

  serverShape(section, { flavor = "", image = "", volumeSize, settings: own }) {
    const settings = { ...section.settings, ...own };
    return {
      flavor,
      image,
      volumeSize: volumeSize === undefined ? undefined : gibibytes(volumeSize),
      volumeType: settings.docker_volume_type,
      zone: settings.availability_zone,
      bootVolumeSize: Number(settings.boot_volume_size ?? 0) || undefined,
      bootVolumeType: settings.boot_volume_type,
      volumeZone: settings.volume_availability_zone,
    };
  },
};
