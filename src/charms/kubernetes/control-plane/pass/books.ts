/** The control plane's keys, tokens and subnets. */
import { encodeBoolean } from "../../../../interfaces/encoding.ts";
import { hasGpu } from "../../../machine/machine-facts.ts";
import { decodeSettings } from "../../../machine/settings.ts";
import type { Duty } from "../../node/duty.ts";
import { auditOpenings, decodeAudit } from "../access/audit.ts";
import type { ControlPlaneContext } from "../definition.ts";
import { serveClients } from "../leader/clients.ts";
import { allocateSubnets, publishRoutes, rosterOf } from "../leader/roster.ts";
import { openingsIn } from "../openings.ts";
import { answerRequest, reviseGrants, tokenHashesFor, tokenTermsFile } from "../tokens.ts";
import { hasNeverScheduled, isFirstStart } from "./new-cluster.ts";

/** Needs no API server, so tokens are revoked and routes sent even while that is down. */
export async function keepBooks(
  context: ControlPlaneContext,
  duties: readonly Duty[],
): Promise<{ hashesPath: string; isBatching: boolean }> {
  const { cluster, config, endpoints, host, unit } = context;
  const ledger = endpoints.peers;
  let isBatching = false;
  if (unit.leader) {
    if (!ledger.keys) ledger.createKeys();
    const roster = rosterOf(context);
    allocateSubnets(context, roster);
    isBatching = publishRoutes(context, roster);
    reviseGrants(ledger, endpoints["kube-control"].workers, cluster.epoch);
    if (isFirstStart(context) && hasNeverScheduled(context))
      for (const worker of endpoints["kube-control"].workers) answerRequest(ledger, worker);
    await serveClients(context);
    for (const opening of openingsIn(config["api-extra-args"])) context.log.warn(opening);
    const { args = [] } = decodeSettings(config["api-server-settings"]);
    for (const opening of openingsIn(args, "kubernetes.apiServer.args")) context.log.warn(opening);
    for (const opening of auditOpenings(decodeAudit(config["audit-settings"]))) context.log.warn(opening);
  }
  const hashes = tokenHashesFor(duties)(ledger.relation.ownApplicationData);
  await host.file(hashes);
  await host.file(tokenTermsFile(cluster));
  ledger.relation.publish({ "token-serial": `${ledger.serial}`, gpu: encodeBoolean(hasGpu(host, config.gpu)) });
  return { hashesPath: hashes.path, isBatching };
}
