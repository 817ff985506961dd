import { raftLog, settingsFile, swarmState } from "../../charms/swarm/node/state.ts";
import { replacedByRestore } from "../../interfaces/swarm.ts";
import type { InPlace } from "../engine.ts";

/** With no quorum nothing is written to the log, so it is copied as it lies. */
const copy = `set -- ${raftLog}/*.wal
[ -s "$1" ] && [ -s ${settingsFile} ] || { echo "it has no whole copy of the swarm's state" >&2; exit 1; }
work=$(mktemp -d ${swarmState}.backup.XXXXXX); trap 'rm -r "$work"' EXIT
cd ${swarmState}
cp -a --sparse=always docker-state.json certificates raft "$work"
tar --create --gzip --sparse --directory="$work" docker-state.json certificates raft`;

export const swarmInPlace: InPlace = {
  subject: "the swarm",
  disruption: "the managers leave and join again, which stops their tasks, and the workers keep theirs",
  copyCommand: ["sh", "-ec", copy],
  isMember: (data) => !!data["node-id"] && !data.unfit,
  leftOut: (data) => ({ api: "", ...(data["node-id"] && { unfit: replacedByRestore }) }),
};
