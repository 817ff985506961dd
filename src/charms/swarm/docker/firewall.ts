/**
 * dockerd writes its firewall rules when it starts, and never looks at them again. A restart would stop its containers,
 * so each pass keeps a copy of the rules, from which a later one puts them back.
 */
import { decodeJson } from "../../../interfaces/encoding.ts";
import type { Context, Host } from "../../../sdk/index.ts";
import { type Bridge, ownersOf } from "./bridges.ts";
import { hasDockersRules, parseTables, type Ruleset, repairOf, rulesetOf, type Table } from "./rules.ts";

const copyPath = "/run/keelson/docker-rules.json";
const repairPath = "/run/keelson/docker-rules.repair";

interface Copy extends Ruleset {
  /** A copy holds only for the run of the daemon that wrote those rules. */
  readonly daemon: string;
}

const readTables = async (host: Host): Promise<Table[]> => parseTables((await host.run(["iptables-save"])).stdout);

/** Puts back Docker's rules and keeps a copy of them. Returns false if they are gone and there is no copy. */
export async function keepFirewall(
  { host, log }: Pick<Context, "host" | "log">,
  daemon: string,
  bridges: readonly Bridge[],
): Promise<boolean> {
  const owners = ownersOf(bridges);
  const copy = decodeJson(host.read(copyPath)) as Copy | undefined;
  let tables = await readTables(host);
  if (copy?.daemon === daemon && repairOf(copy, tables, owners)) {
    // Docker moves a rule by deleting it and adding it again, so one look is not enough.
    const repair = repairOf(copy, await readTables(host), owners);
    if (repair) {
      await host.file({ path: repairPath, content: repair, mode: 0o600 });
      await host.run(["iptables-restore", "--wait", "--noflush", repairPath]);
      log.event("put back Docker's firewall rules, which had been removed");
    }
    tables = await readTables(host);
    // If the rules were removed again meanwhile, the old copy must stay for the next pass.
    if (repairOf(copy, tables, owners)) return true;
  }
  if (!hasDockersRules(tables)) return false;
  const content = JSON.stringify({ daemon, ...rulesetOf(tables, owners) });
  await host.file({ path: copyPath, content, mode: 0o600 });
  return true;
}
