/** The commands that hints give. */
import { etcdDirectory, memberDirectory } from "./data.ts";
import type { EtcdContext } from "./definition.ts";

/** The commands that save etcd as it is, or one of its snapshots, and make the cluster anew from that. */
export function rebuild({ cluster: { name } }: EtcdContext, snapshot?: string): string {
  const backup = `keelson backup ${name} ${name}.backup${snapshot ? ` --snapshot ${snapshot}` : ""}`;
  return `set KEELSON_PASSPHRASE and run \`${backup}\`, \`keelson down ${name}\` and \`keelson restore ${name}.backup\``;
}

export const restoreBackup = ({ cluster }: EtcdContext): string =>
  `run \`keelson down ${cluster.name}\`, and \`keelson restore\` with your newest backup`;

/** A member on which this is run joins afresh. */
export const giveUpCorruptData = `systemctl stop etcd && mv ${memberDirectory} ${etcdDirectory}/corrupt`;
