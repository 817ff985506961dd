/** The leader's part for users' charms that relate over `kube-control`. The stored config says who they may be. */
import { splitItems } from "../../../../sdk/index.ts";
import type { ControlPlaneContext } from "../definition.ts";
import { newToken } from "../tokens.ts";

export async function serveClients(context: ControlPlaneContext): Promise<void> {
  const { cluster, config, endpoints, host, log, secrets } = context;
  const { peers: ledger, "kube-clients": endpoint } = endpoints;
  const groups = new Map(splitItems(config.clients).map((item) => item.split("=") as [string, string]));
  const allowed = endpoint.clients.filter(({ relation }) => groups.has(relation.application));
  for (const unit of ledger.clients.keys())
    if (!allowed.some((each) => each.unit === unit)) ledger.setClient(unit, undefined);
  for (const client of endpoint.clients) {
    const { unit, relation } = client;
    const group = groups.get(relation.application);
    const held = ledger.clients.get(unit);
    if (group === undefined) {
      log.warn(
        `${relation.application} gets no credentials until the control plane's option clients has ${relation.application}=GROUP`,
      );
      endpoint.answer(client);
    } else if (held?.group !== group || held.epoch < cluster.epoch) {
      const username = `keelson:charm:${relation.application}`;
      ledger.setClient(unit, { username, group, token: newToken(), epoch: cluster.epoch, serial: ledger.serial + 1 });
    } else if (ledger.hasSpread(held.serial)) {
      const authority = secrets.keep("ca-certificate", { "ca-certificate": (await host.certificate("admin")).ca });
      secrets.grant(authority, relation);
      endpoint.answer(client, { token: held.token, authority });
    }
  }
}
