/**
 * Members that were off during a restore still have the former data, and two of them would have a quorum as soon as they
 * boot. So a restored cluster holds its generation in a key, and before each start, also with no agent running, a member
 * asks the others for it. Data that is once found to be of an earlier generation is never started again.
 */
import type { Certificate } from "../../../../sdk/index.ts";
import { anyIsLater } from "../../../machine/restore.ts";
import { clientUrl, Etcd, EtcdError, loopback } from "../client.ts";
import { generationNote, generationOfData, memberDirectory, noteGeneration } from "../data.ts";
import type { EtcdContext } from "../definition.ts";

export const guardPath = "/etc/keelson/etcd/before-start.sh";

/** A cluster that is made from a backup has the former one's keys, and starts its own generations. */
const generationKey = ({ cluster }: EtcdContext): string => `/keelson/generation/${cluster.uuid}`;

async function guardScript(context: EtcdContext, tls: Certificate): Promise<string> {
  const { config, endpoints, host } = context;
  const etcdctl = await host.artifact(`etcdctl@${config.version}`);
  const access = [`--cacert=${tls.caPath}`, `--cert=${tls.path}`, `--key=${tls.path}`];
  const read = ["get", "--consistency=s", "--print-value-only", generationKey(context)];
  const questions = endpoints.cluster.relation.members.map(({ address }) => [
    etcdctl,
    `--endpoints=${clientUrl(address)}`,
    ...access,
    "--command-timeout=2s",
    ...read,
  ]);
  const own = `"$(cat ${memberDirectory}/${generationNote} 2>/dev/null || echo 0)"`;
  return `[ -d ${memberDirectory}/wal ] || exit 0
if [ -e ${memberDirectory}/replaced ] || ${anyIsLater(questions, own)}; then
  touch ${memberDirectory}/replaced
  echo "The cluster has been restored since this member's data was written, so etcd does not start on it." >&2
  exit 1
fi
`;
}

export async function keepGuard(context: EtcdContext, tls: Certificate): Promise<void> {
  await context.host.file({ path: guardPath, content: await guardScript(context, tls), mode: 0o600 });
}

/**
 * Makes the key and this member's note agree. The key is the later one if the controller's own store has been put back
 * to before a restore. What etcd refuses now, as it does at its quota, is left for the next pass.
 */
export async function shareGeneration(context: EtcdContext, tls: Certificate): Promise<void> {
  const { endpoints, host } = context;
  if (endpoints.cluster.relation.members.length === 0) return;
  const local = new Etcd(host, tls, [loopback]);
  const own = generationOfData(host);
  try {
    const shared = Number(await local.get(generationKey(context))) || 0;
    if (shared < own) await local.put(generationKey(context), `${own}`);
    else await noteGeneration(host, shared);
  } catch (error) {
    if (!(error instanceof EtcdError)) throw error;
  }
}
