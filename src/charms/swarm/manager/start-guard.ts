/**
 * Before each start of a manager's dockerd, also with no agent running, a script puts its settings aside if it must come
 * up in no swarm. One that finds its certificates and no log would found an empty swarm, and take writes. And managers
 * that were off during a restore in place would have a quorum of the former swarm among themselves.
 */
import { apiPort, records } from "../../../clients/docker/objects.ts";
import { anyIsLater } from "../../machine/restore.ts";
import { setStartHook } from "../docker/start-hook.ts";
import { heldSettings, raftLog, settingsFile } from "../node/state.ts";
import type { ManagerContext } from "./definition.ts";

/** Returns a command for each other manager, which prints the generation of its swarm. */
async function questionsToOthers({ config, endpoints, host }: ManagerContext): Promise<string[][]> {
  const { members } = endpoints.peers.relation;
  const tls = config.tls && members.length > 0 ? await host.certificate("admin") : undefined;
  const access = tls
    ? ["--tlsverify", `--tlscacert=${tls.caPath}`, `--tlscert=${tls.path}`, `--tlskey=${tls.path}`]
    : [];
  const format = `--format={{index .Swarm.Cluster.Spec.Labels "${records.generation}"}}`;
  return members.map(({ address }) => [
    "timeout",
    "3",
    "docker",
    `--host=tcp://${address}:${apiPort}`,
    ...access,
    "info",
    format,
  ]);
}

export async function guardStart(context: ManagerContext): Promise<void> {
  const script = `grep -qs '"JoinInProgress":false' ${settingsFile} || exit 0
hold() { echo "$1, so Docker starts in no swarm." >&2; mv ${settingsFile} ${heldSettings}; exit; }
if ${anyIsLater(await questionsToOthers(context), `${context.cluster.generation}`)}; then
  hold "The swarm has been restored since this manager joined"
fi
for log in ${raftLog}/*.wal; do [ -s "$log" ] && exit 0; done
hold "The swarm's log is gone"
`;
  await setStartHook(context.host, script);
}
