import { dockerCommand } from "../../charms/swarm/docker/charm.ts";
import { restoreKey, snapshotArtifact } from "../../charms/swarm/manager/definition.ts";
import { swarmState } from "../../charms/swarm/node/state.ts";
import { controlGroupOf } from "../../spec/rules.ts";
import type { Engine } from "../engine.ts";
import { seedPeers } from "../peer-data.ts";

const docker = dockerCommand.join(" ");
/** This file says how the log stood after the last updates that a snapshot made. */
const flushed = "/run/keelson-swarm-flushed";

/**
 * Docker has no snapshot command, and stopping it would stop its containers. Its log only grows, so a copy of it is
 * what a power cut would leave. The copy counts only if no file came or went, and no key changed, while it was made.
 * That an entry is committed reaches the disk only with the next one, so updates that change nothing come first. A routine
 * snapshot leaves those out if nothing has been written since the last ones.
 */
const snapshot = `if [ "$(${docker} info --format {{.Swarm.Cluster.Spec.EncryptionConfig.AutoLockManagers}})" = true ]; then
  echo 'the swarm has autolock on, so a backup could not be restored. Turn it off with "docker swarm update --autolock=false"' >&2; exit 1
fi
work=$(mktemp -d ${swarmState}.backup.XXXXXX); trap 'rm -r "$work"' EXIT
cd ${swarmState}
log() { stat --format='%n %y' raft/wal*/*.wal; }
if [ "$0" != routine ] || [ "$(log)" != "$(cat ${flushed} 2>/dev/null)" ]; then
  for write in 1 2; do ${docker} node update --role manager "$(${docker} info --format {{.Swarm.NodeID}})" >/dev/null; sleep 0.5; done
  log > ${flushed}
fi
contents() { find certificates raft -type f | sort; cat certificates/* | sha256sum; }
for try in 1 2 3 4 5; do
  before=$(contents)
  if cp -a --sparse=always docker-state.json certificates raft "$work" && [ "$before" = "$(contents)" ]; then
    tar --create --gzip --sparse --directory="$work" docker-state.json certificates raft
    exit
  fi
  rm -rf "$work"/*
done
echo "the swarm's state kept changing" >&2; exit 1`;

export const swarmBackup: Engine["backup"] = {
  application: controlGroupOf,
  command: ["sh", "-ec", snapshot],
  routineCommand: ["sh", "-ec", snapshot, "routine"],
  secrets: () => ({}),

  seed(draft) {
    seedPeers(draft, controlGroupOf(draft.cluster.spec), { [restoreKey]: "True" });
    return snapshotArtifact;
  },
};
