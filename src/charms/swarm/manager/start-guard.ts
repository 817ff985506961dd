/**
 * A manager's dockerd that finds its certificates and no log founds an empty swarm, and takes writes. So before each
 * start, also with no agent running, such a daemon's settings are put aside, and it comes up in no swarm.
 */
import type { Host } from "../../../sdk/index.ts";
import { setStartHook } from "../docker/start-hook.ts";
import { heldSettings, raftLog, settingsFile } from "../node/state.ts";

const script = `grep -qs '"JoinInProgress":false' ${settingsFile} || exit 0
for log in ${raftLog}/*.wal; do [ -s "$log" ] && exit 0; done
echo "The swarm's log is gone, so Docker starts in no swarm." >&2
mv ${settingsFile} ${heldSettings}
`;

export const guardStart = (host: Host): Promise<void> => setStartHook(host, script);
