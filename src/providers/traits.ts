/** Finds a provider's traits by its name. */
import type { ProviderSpec } from "../spec/provider.ts";
import type { Mount } from "../spec/sharing/mounts.ts";
import type { PublishedPort } from "../spec/sharing/ports.ts";
import type { NodeGroup, Spec } from "../spec/spec.ts";
import { existingTraits } from "./existing/traits.ts";
import { localTraits } from "./local/traits.ts";
import { openStackTraits } from "./openstack/traits.ts";
import type { CloudUse, ProviderTraits, ServerShape } from "./provider-traits.ts";
import { sshTraits } from "./ssh/traits.ts";

export type ProviderName = ProviderSpec["type"];

const traits: Readonly<Record<ProviderName, ProviderTraits>> = {
  local: localTraits,
  ssh: sshTraits,
  openstack: openStackTraits,
  existing: existingTraits,
};

export const providerTraits = (name: ProviderName): ProviderTraits => traits[name];

/** What a new server of this group is made with, where machines are a cloud's servers. */
export function shapeOf({ provider }: Spec, group: NodeGroup): ServerShape | undefined {
  return traits[provider.type].serverShape?.(provider, group);
}

export function cloudUseOf({ provider }: Spec): CloudUse | undefined {
  return traits[provider.type].cloudUse?.(provider);
}

export const mountsOf = ({ provider }: Spec): Mount[] => traits[provider.type].mounts?.(provider) ?? [];

export const publishedPortsOf = ({ provider }: Spec): PublishedPort[] =>
  traits[provider.type].publishedPorts?.(provider) ?? [];
