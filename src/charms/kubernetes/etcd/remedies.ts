/** The commands that hints give. */
import { hasEtcdutl } from "../../../releases/etcd-facts.ts";
import { etcdDirectory, memberDirectory } from "./data.ts";
import type { EtcdContext } from "./definition.ts";
import { databasePath } from "./snapshots.ts";

/** The commands that save etcd as it is, or one of its snapshots, and make the cluster anew from that. */
export function rebuild({ cluster: { name } }: EtcdContext, snapshot?: string): string {
  const backup = `keelson backup ${name} ${name}.backup${snapshot ? ` --snapshot ${snapshot}` : ""}`;
  return `set KEELSON_PASSPHRASE and run \`${backup}\`, \`keelson down ${name}\` and \`keelson restore ${name}.backup\``;
}

/** The commands that go on from a snapshot on this machine, or with none from its data. etcd 3.4 cannot do so in place. */
export function restoreFromHere(context: EtcdContext, snapshot?: string): string {
  const { cluster, config, unit } = context;
  if (!hasEtcdutl(config.version)) return rebuild(context, `${unit.machine}:${snapshot ?? databasePath}`);
  const source = snapshot ? `${unit.machine}:${snapshot}` : unit.machine;
  return `run \`keelson restore ${cluster.name} --in-place --snapshot ${source}\``;
}

export function restoreNewest({ cluster: { name }, config }: EtcdContext): string {
  if (!hasEtcdutl(config.version))
    return `run \`keelson down ${name}\`, and \`keelson restore\` with your newest backup`;
  return `run \`keelson restore ${name} --in-place --snapshot latest\``;
}

/** A member on which this is run joins afresh. */
export const giveUpCorruptData = `systemctl stop etcd && mv ${memberDirectory} ${etcdDirectory}/corrupt`;
