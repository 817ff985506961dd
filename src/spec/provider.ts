/** The cluster file's `provider`. Its fields need a superuser, as they are used with the controller's own files and keys. */

import type * as z from "zod";
import { parseCidr } from "../basics/cidr.ts";
import { sshUser } from "../basics/endpoints.ts";
import { quote } from "../basics/suggest.ts";
import { cloudName, clusterSettings } from "./cloud-settings.ts";
import { choice, deferred, flag, list, section, tagged, text } from "./fields.ts";
import { hints, policies } from "./policy/policy.ts";
import { parseMount } from "./sharing/mounts.ts";
import { parsePort } from "./sharing/ports.ts";

/** Reads text with a parser that returns a sentence for what it cannot read. */
const readableBy = (parse: (value: string) => object | string): z.ZodString =>
  text((value) => {
    const parsed = parse(value);
    return typeof parsed === "string" ? parsed : undefined;
  });

const local = section({
  type: choice(["local"]).default("local").register(policies, { access: "superuser", fixed: true, secret: false }),
  egress: flag()
    .default(true)
    .describe("Let machines reach the outside through NAT.")
    .register(policies, { access: "superuser", fixed: true, secret: false }),
  mounts: list(readableBy(parseMount))
    .optional()
    .describe("Folders of this machine that every machine sees, each as ./src:/src or ./src:/src:ro.")
    .register(policies, { access: "superuser", fixed: false, secret: false })
    .register(hints, { unordered: true }),
  ports: list(readableBy(parsePort))
    .optional()
    .describe("Ports of this machine that lead into the cluster, each as [address:]port:clusterPort[/udp].")
    .register(policies, { access: "superuser", fixed: false, secret: false })
    .register(hints, { unordered: true, realigns: true }),
});

/** OpenSSH expands `%` and `${}` in some paths and not in others. */
const path = text((value) =>
  value && !/[\p{Cc}%"]|\$\{/u.test(value) ? undefined : `${quote(value)} is not a path that ssh takes as it is.`,
);

const login = {
  user: text((value) => (sshUser.test(value) ? undefined : `${quote(value)} is not a user name.`))
    .optional()
    .describe("Who to log in as.")
    .register(policies, { access: "superuser", fixed: false, secret: false }),
  identityFile: path
    .optional()
    .describe("A private key to log in with.")
    .register(policies, { access: "superuser", fixed: false, secret: false }),
  configFile: path
    .optional()
    .describe("An SSH configuration to use in place of ~/.ssh/config.")
    .register(policies, { access: "superuser", fixed: false, secret: false }),
};

const ssh = deferred(() =>
  section({
    type: choice(["ssh"]).register(policies, { access: "superuser", fixed: true, secret: false }),
    ...login,
    subnet: text((value) =>
      parseCidr(value) ? undefined : `${quote(value)} is not an IPv4 range such as 10.0.0.0/24.`,
    )
      .optional()
      .describe("The range that the hosts' addresses for cluster traffic are in, where they have several.")
      .register(policies, { access: "superuser", fixed: true, secret: false }),
  }),
);

const openstack = deferred(() =>
  section({
    type: choice(["openstack"]).register(policies, { access: "superuser", fixed: true, secret: false }),
    cloud: cloudName
      .optional()
      .describe("An entry of clouds.yaml. Default: OS_CLOUD, or else the other OS_ variables.")
      .register(policies, { access: "superuser", fixed: false, secret: false }),
    externalNetwork: cloudName
      .describe("The network that the router and the floating IPs are on.")
      .register(policies, { access: "superuser", fixed: true, secret: false }),
    fixedNetwork: cloudName
      .optional()
      .describe("An existing network for the servers. Default: a new one.")
      .register(policies, { access: "superuser", fixed: true, secret: false }),
    fixedSubnet: cloudName
      .optional()
      .describe("The subnet of that network.")
      .register(policies, { access: "superuser", fixed: true, secret: false }),
    floatingIps: flag()
      .default(true)
      .describe("Give each server a floating IP.")
      .register(policies, { access: "superuser", fixed: true, secret: false }),
    loadBalancer: flag()
      .default(false)
      .describe("Put an Octavia balancer before the API.")
      .register(policies, { access: "superuser", fixed: true, secret: false }),
    keypair: cloudName
      .optional()
      .describe("A Nova key pair, for your own logins.")
      .register(policies, { access: "superuser", fixed: true, secret: false }),
    ssh: section(login).prefault({}),
    settings: clusterSettings.prefault({}),
  }),
);

const existing = deferred(() =>
  section({
    type: choice(["existing"]).register(policies, { access: "superuser", fixed: true, secret: false }),
    kubeconfig: text()
      .default("~/.kube/config")
      .describe("The kubeconfig of the Kubernetes cluster to run operators on.")
      .register(policies, { access: "superuser", fixed: false, secret: false }),
    context: text()
      .optional()
      .describe("A context of that file. Default: its current one.")
      .register(policies, { access: "superuser", fixed: false, secret: false }),
    controllerAddress: text((value) =>
      parseCidr(`${value}/32`) ? undefined : `${quote(value)} is not an IPv4 address.`,
    )
      .optional()
      .describe("This machine's address, as pods reach it. Default: the one that leads to the API server.")
      .register(policies, { access: "superuser", fixed: true, secret: false }),
  }),
);

export const providerSchema = tagged(
  choice(["local", "ssh", "openstack", "existing"]).register(policies, {
    access: "superuser",
    fixed: true,
    secret: false,
  }),
  { local, ssh, openstack, existing },
  "local",
);

export type ProviderSpec = z.output<typeof providerSchema>;
export type ProviderOf<T extends ProviderSpec["type"]> = Extract<ProviderSpec, { type: T }>;

export function providerOf<T extends ProviderSpec["type"]>(spec: { provider: ProviderSpec }, type: T): ProviderOf<T> {
  if (spec.provider.type !== type) throw new Error(`this cluster's provider is ${spec.provider.type}, not ${type}`);
  return spec.provider as ProviderOf<T>;
}

/** Returns how the provider logs in to machines, if it does. */
export function sshLoginOf(provider: ProviderSpec): ProviderOf<"openstack">["ssh"] | undefined {
  return provider.type === "ssh" ? provider : provider.type === "openstack" ? provider.ssh : undefined;
}
