/** Whether a new server can look names up. By default, Neutron's own name server forwards no queries. */
import { providerOf } from "../../spec/provider.ts";
import type { Spec } from "../../spec/spec.ts";
import { shellLine } from "../../system/processes/shell.ts";
import type { SshConnection } from "../ssh/transport/connection.ts";

const repositoryLists = ["/etc/apt/sources.list", "/etc/apt/sources.list.d", "/etc/apt/mirrors", "/etc/yum.repos.d"];
const packageSettings = ["/etc/apt/apt.conf", "/etc/apt/apt.conf.d", "/etc/dnf/dnf.conf"];

/**
 * Prints the first of the server's package repositories, if it has some with names and can find none of them. These are
 * the first names that it will need, and asking for them tells nobody anything new. Behind a proxy it needs none.
 */
export function lookUpScript(lists = repositoryLists, settings = packageSettings): string {
  return String.raw`exec 2>/dev/null
if grep -rqiE '^ *(Acquire::https?::Proxy +"|proxy *= *)[a-z0-9]+://' ${shellLine(settings)}; then exit 0; fi
names=$(grep -rhv '^ *#' ${shellLine(lists)} | sed -nE 's,.*https?://([^/@ ]*@)?([A-Za-z0-9][A-Za-z0-9.-]*).*,\2,p' |
  grep '[A-Za-z]' | sort -u | head -n 3)
for name in $names; do
  if timeout 10 getent ahosts "$name" >/dev/null; then exit 0; fi
done
echo "$names" | head -n 1`;
}

/** It is only a warning, since an image that has all its packages needs no repository. */
export async function lookUpWarning(
  connection: Pick<SshConnection, "attempt">,
  spec: Spec,
  machine: string,
): Promise<string | undefined> {
  if (spec.network.proxy?.http) return;
  const script = { purpose: "look a name up", text: lookUpScript(), unprivileged: true, deadline: 60_000 };
  const name = (await connection.attempt(script)).stdout.trim();
  if (!/^[\w.-]{1,253}$/.test(name)) return;
  const { fixedNetwork, settings } = providerOf(spec, "openstack");
  const remedy = fixedNetwork
    ? "Give its subnet a name server, since dns_nameserver is only for a network that Keelson makes."
    : settings.dns_nameserver
      ? `Check that it can reach ${settings.dns_nameserver}, which is \`provider.settings.dns_nameserver\`.`
      : "Name a server as `provider.settings.dns_nameserver`, and run `keelson up` again.";
  return `${machine} cannot look up ${name}, so it can fetch no packages. ${remedy} A server learns of a new one when it reboots.`;
}
