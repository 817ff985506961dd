import { keptInBackup } from "../../charms/kubernetes/control-plane/ledger.ts";
import { etcd } from "../../charms/kubernetes/etcd/charm.ts";
import { restoreKey, snapshotArtifact } from "../../charms/kubernetes/etcd/definition.ts";
import {
  backupCommand,
  databaseCommand,
  databasePath,
  listCommand,
  routineCommand,
} from "../../charms/kubernetes/etcd/snapshots.ts";
import { controlGroupOf } from "../../spec/rules.ts";
import type { Engine } from "../engine.ts";
import { peerDataOf, seedPeers } from "../peer-data.ts";

/** etcd ends a snapshot with its SHA-256. The cluster may be taken down on the strength of this file, so it is checked. */
const readScript = `[ -f "$1" ] || { echo "there is no file $1" >&2; exit 1; }
[ "$(head -c -32 "$1" | sha256sum | cut -c-64)" = "$(tail -c 32 "$1" | od -An -v -tx1 | tr -d ' \\n')" ] ||
  { echo "$1 is not a whole snapshot of etcd" >&2; exit 1; }
cat "$1"`;

export const kubernetesBackup: Engine["backup"] = {
  application: () => etcd.name,
  command: backupCommand,
  routineCommand,
  listCommand,
  readCommand: (path) => (path === databasePath ? databaseCommand : ["sh", "-ec", readScript, "sh", path]),

  secrets(state) {
    const ledger = peerDataOf(state, controlGroupOf(state.cluster.spec));
    return Object.fromEntries(keptInBackup.map((key) => [key, ledger[key] ?? ""]));
  },

  seed(draft, secrets) {
    seedPeers(draft, controlGroupOf(draft.cluster.spec), secrets);
    seedPeers(draft, etcd.name, { [restoreKey]: "True" });
    return snapshotArtifact;
  },
};
