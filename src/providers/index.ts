import type { Home } from "../system/home.ts";
import { ExistingProvider } from "./existing/existing-provider.ts";
import { LocalProvider } from "./local/local-provider.ts";
import { OpenStackProvider } from "./openstack/openstack-provider.ts";
import type { Provider } from "./provider.ts";
import { SshProvider } from "./ssh/ssh-provider.ts";
import type { ProviderName } from "./traits.ts";

export type Providers = Readonly<Record<ProviderName, Provider>>;

export function createProviders(home: Home, cache: string, publicUrl?: string): Providers {
  return {
    local: new LocalProvider(home, cache),
    ssh: new SshProvider(home, cache),
    openstack: new OpenStackProvider(home, cache),
    existing: new ExistingProvider(home, publicUrl),
  };
}
