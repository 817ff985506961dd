/** Juju's `CAASOperatorProvisioner` facade, version 1, and the watchers that it hands out. */

import * as z from "zod";
import type { Data, Life } from "../model/state/entities.ts";
import type { CharmInfo } from "../model/views/charm-info.ts";
import type { ImageDetails } from "../spec/operator-images.ts";
import { method, modelMethod, orElse } from "./method.ts";

export interface ItemError {
  readonly message: string;
  /** The code is empty if the error has no class. */
  readonly code: string;
}

/** A bulk call has one result for each item, in order. */
export interface Results<T> {
  readonly results: readonly ((T & { readonly error?: undefined }) | { readonly error: ItemError })[];
}

export interface HostPort {
  readonly value: string;
  readonly port: number;
  readonly type: "ipv4" | "hostname";
  readonly scope: string;
}

export interface CharmStorage {
  readonly storagename: string;
  /** The size is in MiB. */
  readonly size: number;
  readonly provider: string;
  readonly attributes?: Data;
  readonly tags?: Data;
}

export interface ProvisioningInfo {
  readonly "image-details": ImageDetails;
  readonly "base-image-details": ImageDetails;
  readonly version: string;
  readonly "api-addresses": readonly string[];
  readonly tags: Data;
  readonly "charm-storage"?: CharmStorage;
}

export interface OperatorCertificate {
  readonly "ca-cert": string;
  /** The leaf's certificate comes first, and then the authority's. */
  readonly cert: string;
  readonly "private-key": string;
}

export const listOf = <T>(item: z.ZodType<T>): z.ZodType<T[]> => orElse(z.array(item), []);
export const text = orElse(z.string(), "");
export const entities = { entities: listOf(z.object({ tag: text })) };

export const provisionerMethods = {
  "CAASOperatorProvisioner.WatchApplications": modelMethod("superuser", {}).returns<{
    "watcher-id": string;
    changes?: string[];
  }>(),
  "CAASOperatorProvisioner.OperatorProvisioningInfo": modelMethod("superuser", entities).returns<
    Results<ProvisioningInfo>
  >(),
  "CAASOperatorProvisioner.IssueOperatorCertificate": modelMethod("superuser", entities).returns<
    Results<OperatorCertificate>
  >(),
  "CAASOperatorProvisioner.SetPasswords": modelMethod("superuser", {
    changes: listOf(z.object({ tag: text, password: text })),
  }).returns<Results<object>>(),
  "CAASOperatorProvisioner.Life": modelMethod("superuser", entities).returns<Results<{ life: Life }>>(),
  "CAASOperatorProvisioner.APIAddresses": modelMethod("superuser", {}).returns<{ result: string[] }>(),
  "CAASOperatorProvisioner.APIHostPorts": modelMethod("superuser", {}).returns<{ servers: HostPort[][] }>(),
  "CAASOperatorProvisioner.WatchAPIHostPorts": modelMethod("superuser", {}).returns<{ NotifyWatcherId: string }>(),
  "CAASOperatorProvisioner.ModelUUID": modelMethod("superuser", {}).returns<{ result: string }>(),
  "CAASOperatorProvisioner.CharmInfo": modelMethod("superuser", { url: text }).returns<CharmInfo>(),
  "CAASOperatorProvisioner.ApplicationCharmInfo": modelMethod("superuser", { tag: text }).returns<CharmInfo>(),

  /** The watcher is the envelope's `id`. */
  "StringsWatcher.Next": method("user", {}).returns<object>(),
  "StringsWatcher.Stop": method("user", {}).returns(),
  "NotifyWatcher.Next": method("user", {}).returns<object>(),
  "NotifyWatcher.Stop": method("user", {}).returns(),
} as const;
