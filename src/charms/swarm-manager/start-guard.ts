/**
 * A manager's dockerd that finds its certificates and no log founds an empty swarm, and takes writes. So before each
 * start, also with no agent running, such a daemon's settings are put aside, and it comes up in no swarm.
 */
import type { Host } from "../../sdk/index.ts";
import { heldSettings, raftLog, settingsFile } from "../swarm-node/state.ts";

/** A drop-in, because a change to the unit itself would restart Docker, and its containers with it. */
export const guardDirectory = "/etc/systemd/system/docker.service.d";
export const guardDropIn = `${guardDirectory}/keelson-swarm.conf`;
export const guardScript = "/etc/keelson/docker/start-guard.sh";

const script = `grep -qs '"JoinInProgress":false' ${settingsFile} || exit 0
for log in ${raftLog}/*.wal; do [ -s "$log" ] && exit 0; done
echo "The swarm's log is gone, so Docker starts in no swarm." >&2
mv ${settingsFile} ${heldSettings}
`;

export async function guardStart(host: Host): Promise<void> {
  const changed = await host.file({ path: guardDropIn, content: `[Service]\nExecStartPre=-/bin/sh ${guardScript}\n` });
  // The script is written last, so its absence says that systemd has yet to read the drop-in.
  if (!changed && host.read(guardScript) === script) return;
  await host.run(["systemctl", "daemon-reload"]);
  await host.file({ path: guardScript, content: script });
}
