/**
 * Learns of this node's pods from the runtime's own records. Those are written before a pod's first container starts,
 * which is seconds before its status has its address.
 */
import { mkdirSync, readdirSync, watch } from "node:fs";
import { attachmentsOn, resultDirectory } from "../../../charms/kubernetes/networks/attachments.ts";
import { addressDirectory } from "../../../charms/kubernetes/networks/cni.ts";
import { probeId } from "../../../charms/kubernetes/node/probe.ts";
import { readIfPresent } from "../../../system/files.ts";
import type { Sandbox } from "../compiler/ruleset.ts";

export interface Occupants {
  readonly sandboxes: readonly Sandbox[];
  /** The address of the namespace from which the node proves the pods' path. */
  readonly probe: string | undefined;
}

const disk = {
  read: readIfPresent,
  list(directory: string): string[] {
    mkdirSync(directory, { recursive: true });
    return readdirSync(directory).sort();
  },
};

export function readOccupants(): Occupants {
  const sandboxes = attachmentsOn(disk).flatMap(({ id, address, port, mac, pod }) =>
    mac && pod ? [{ id, address, port, mac, pod }] : [],
  );
  const others = disk.list(addressDirectory).filter((name) => !sandboxes.some(({ address }) => address === name));
  return { sandboxes, probe: others.find((name) => disk.read(`${addressDirectory}/${name}`)?.startsWith(probeId)) };
}

export function watchOccupants(onChange: () => void, signal: AbortSignal): void {
  for (const directory of [resultDirectory, addressDirectory]) {
    mkdirSync(directory, { recursive: true });
    watch(directory, { signal }, onChange);
  }
}
