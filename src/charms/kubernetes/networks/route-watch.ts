/** When systemd-networkd configures a link again, it removes the routes that others have put there. */
import type { Host } from "../../../sdk/index.ts";
import type { Underlay } from "../../machine/machine-facts.ts";

const serviceOf = (network: string): string => `keelson-${network}-watch`;

/**
 * This applies the routes again when one of them is deleted. The kernel reports no deletions for a link that goes
 * down, so the return of the link's own route counts too. One run serves a whole burst of changes.
 */
const watchScript = `ip -4 -oneline monitor route |
grep --line-buffered -e "^Deleted .* proto \\($1\\) " -e " dev $2 proto kernel " |
while read -r change; do timeout 0.2 cat >/dev/null; sh "$3" </dev/null; done`;

/** It is a service, since pods must keep their routes while no agent runs. */
export async function keepRouteWatch(
  host: Host,
  network: string,
  protocols: readonly number[],
  { device }: Underlay,
): Promise<void> {
  if (host.read("/run/systemd/netif/state") === undefined) return;
  await host.service({
    name: serviceOf(network),
    description: `Pod network routes (${network}), after a link has changed`,
    command: ["/bin/sh", "-c", watchScript, "sh", protocols.join("\\|"), device, `/etc/keelson/${network}/apply.sh`],
    after: [`keelson-${network}`],
    settlingTime: 0,
  });
}

export const removeRouteWatch = (host: Host, network: string): Promise<void> => host.removeService(serviceOf(network));
