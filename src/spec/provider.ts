/** The cluster file's `provider`. */

import type * as z from "zod";
import { parseCidr } from "../basics/cidr.ts";
import { sshUser } from "../basics/endpoints.ts";
import { quote } from "../basics/suggest.ts";
import { cloudName, clusterSettings } from "./cloud-settings.ts";
import { choice, deferred, flag, section, tagged, text } from "./fields.ts";

const local = section({
  type: choice(["local"]).default("local"),
  egress: flag().default(true).describe("Let machines reach the outside through NAT."),
});

/** OpenSSH expands `%` and `${}` in some paths and not in others. */
const path = text((value) =>
  value && !/[\p{Cc}%"]|\$\{/u.test(value) ? undefined : `${quote(value)} is not a path that ssh takes as it is.`,
);

const login = {
  user: text((value) => (sshUser.test(value) ? undefined : `${quote(value)} is not a user name.`))
    .optional()
    .describe("Who to log in as."),
  identityFile: path.optional().describe("A private key to log in with."),
  configFile: path.optional().describe("An SSH configuration to use in place of ~/.ssh/config."),
};

const ssh = deferred(() =>
  section({
    type: choice(["ssh"]),
    ...login,
    subnet: text((value) =>
      parseCidr(value) ? undefined : `${quote(value)} is not an IPv4 range such as 10.0.0.0/24.`,
    )
      .optional()
      .describe("The range that the hosts' addresses for cluster traffic are in, where they have several."),
  }),
);

const openstack = deferred(() =>
  section({
    type: choice(["openstack"]),
    cloud: cloudName
      .optional()
      .describe("An entry of clouds.yaml. Default: OS_CLOUD, or else the other OS_ variables."),
    externalNetwork: cloudName.describe("The network that the router and the floating IPs are on."),
    fixedNetwork: cloudName.optional().describe("An existing network for the servers. Default: a new one."),
    fixedSubnet: cloudName.optional().describe("The subnet of that network."),
    floatingIps: flag().default(true).describe("Give each server a floating IP."),
    loadBalancer: flag().default(false).describe("Put an Octavia balancer before the API."),
    keypair: cloudName.optional().describe("A Nova key pair, for your own logins."),
    ssh: section(login).prefault({}),
    settings: clusterSettings.prefault({}),
  }),
);

const existing = deferred(() =>
  section({
    type: choice(["existing"]),
    kubeconfig: text()
      .default("~/.kube/config")
      .describe("The kubeconfig of the Kubernetes cluster to run operators on."),
    context: text().optional().describe("A context of that file. Default: its current one."),
    controllerAddress: text((value) =>
      parseCidr(`${value}/32`) ? undefined : `${quote(value)} is not an IPv4 address.`,
    )
      .optional()
      .describe("This machine's address, as pods reach it. Default: the one that leads to the API server."),
  }),
);

export const providerSchema = tagged(
  choice(["local", "ssh", "openstack", "existing"]),
  { local, ssh, openstack, existing },
  "local",
);

export type ProviderSpec = z.output<typeof providerSchema>;
export type ProviderOf<T extends ProviderSpec["type"]> = Extract<ProviderSpec, { type: T }>;

export function providerOf<T extends ProviderSpec["type"]>(spec: { provider: ProviderSpec }, type: T): ProviderOf<T> {
  if (spec.provider.type !== type) throw new Error(`this cluster's provider is ${spec.provider.type}, not ${type}`);
  return spec.provider as ProviderOf<T>;
}

/** How the provider logs in to machines, if it does. */
export function sshLoginOf(provider: ProviderSpec): ProviderOf<"openstack">["ssh"] | undefined {
  return provider.type === "ssh" ? provider : provider.type === "openstack" ? provider.ssh : undefined;
}
