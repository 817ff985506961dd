/** Where a machine's cgroup goes, on either version of cgroups. */
import { readIfPresent } from "../../system/files.ts";

/** Returns the controllers of cgroup v2, or nothing if this machine has v1. */
export function unifiedControllers(): string[] | undefined {
  return readIfPresent("/sys/fs/cgroup/cgroup.controllers")?.trim().split(" ");
}

/**
 * On v1 the path is relative, so the machine stays within the limits of whoever started the controller. On v2 that would
 * put it in the user's slice, where systemd removes its empty cgroups when the user logs out. So it goes at the top, and
 * one level down, since systemd cannot take away a controller that the level between hands on.
 */
export function cgroupPathOf(id: string): string {
  return unifiedControllers() ? `/${id}/machine` : id;
}
