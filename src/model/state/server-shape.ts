import { gibibytes } from "../../basics/size.ts";
import type { NodeGroup, Spec } from "../../spec/spec.ts";
import type { Shape } from "./entities.ts";

/** What a new server of this group is made with, on a cloud. */
export function shapeOf(
  { provider }: Spec,
  { flavor = "", image = "", volumeSize, settings }: NodeGroup,
): Shape | undefined {
  if (provider.type !== "openstack") return;
  return {
    flavor,
    image,
    volumeSize: volumeSize === undefined ? undefined : gibibytes(volumeSize),
    volumeType: provider.settings.docker_volume_type,
    zone: settings?.availability_zone ?? provider.settings.availability_zone,
  };
}
