/** Whether an operator gets storage, and which. */

import { KeelsonError } from "../basics/errors.ts";
import { compareVersions } from "../basics/versions.ts";
import type { CharmMeta } from "../model/charm-meta/charm-meta.ts";
import { providerTraits } from "../providers/traits.ts";
import type { CharmStorage } from "../rpc/provisioner-methods.ts";
import { localStorageClass, storageProviders } from "../spec/operators.ts";
import type { Spec } from "../spec/spec.ts";

export function needsStorage({ kind, operatorStorage = false, bases = [], minJujuVersion = "0" }: CharmMeta): boolean {
  if (kind === "sdk") return operatorStorage;
  const [release = "", tag] = minJujuVersion.split("-");
  const order = compareVersions(release, "2.8.0");
  // A tagged version comes before its release.
  const isOlder = order < 0 || (order === 0 && tag !== undefined);
  return bases.length === 0 && isOlder;
}

function lookUp({ operators }: Spec, name: string): Pick<CharmStorage, "provider" | "attributes"> | undefined {
  const pool = new Map(Object.entries(operators?.storagePools ?? {})).get(name);
  if (pool) return pool;
  if (storageProviders.get(name) === false)
    throw new KeelsonError(
      "invalid",
      `getting operator storage parameters: storage provider "${name}" has no filesystems, so it is not valid`,
    );
  return storageProviders.has(name) ? { provider: name } : undefined;
}

export function storageFor(spec: Spec, requestedPool = "kubernetes"): CharmStorage {
  // The local class keeps its volumes on Keelson's own machines.
  const setting = spec.operators?.storage ?? (providerTraits(spec.provider.type).hasMachines ? localStorageClass : "");
  const isRequested = requestedPool !== "kubernetes";
  if (!setting && !isRequested) throw new KeelsonError("failed", "no operator storage defined");
  const found = lookUp(spec, isRequested ? requestedPool : setting);
  if (!found && isRequested)
    throw new KeelsonError("not-found", `getting operator storage parameters: pool "${requestedPool}" not found`);
  const { provider = "kubernetes", attributes } = found ?? {};
  const storageClass = provider === "kubernetes" && setting ? { "storage-class": setting } : undefined;
  return { storagename: "charm", size: 1024, provider, attributes: { ...storageClass, ...attributes } };
}
