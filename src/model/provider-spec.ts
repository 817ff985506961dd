/** The cluster file's `provider`. */
import type * as z from "zod";
import { parseCidr } from "./cidr.ts";
import { sshUser } from "./endpoints.ts";
import { choice, flag, section, tagged, text } from "./fields.ts";
import { quote } from "./suggest.ts";

const local = section({
  type: choice(["local"]).default("local"),
  egress: flag().default(true).describe("Let machines reach the outside through NAT."),
});

/** OpenSSH expands `%` and `${}` in some paths and not in others. */
const path = text((value) =>
  value && !/[\p{Cc}%"]|\$\{/u.test(value) ? undefined : `${quote(value)} is not a path that ssh takes as it is.`,
);

const ssh = section({
  type: choice(["ssh"]),
  user: text((value) => (sshUser.test(value) ? undefined : `${quote(value)} is not a user name.`))
    .optional()
    .describe("Who to log in as, where a host names nobody. Default: as ssh would."),
  identityFile: path.optional().describe("The private key. Default: as ssh would, with its agent."),
  configFile: path.optional().describe("An SSH configuration to use in place of ~/.ssh/config."),
  subnet: text((value) => (parseCidr(value) ? undefined : `${quote(value)} is not an IPv4 range such as 10.0.0.0/24.`))
    .optional()
    .describe("The range that the hosts' addresses for cluster traffic are in, where they have several."),
});

export const providerSchema = tagged(
  choice(["local", "ssh"], { unsupported: ["openstack", "existing"] }),
  { local, ssh },
  "local",
);

export type ProviderSpec = z.output<typeof providerSchema>;
export type ProviderOf<T extends ProviderSpec["type"]> = Extract<ProviderSpec, { type: T }>;

export function providerOf<T extends ProviderSpec["type"]>(spec: { provider: ProviderSpec }, type: T): ProviderOf<T> {
  if (spec.provider.type !== type) throw new Error(`this cluster's provider is ${spec.provider.type}, not ${type}`);
  return spec.provider as ProviderOf<T>;
}
