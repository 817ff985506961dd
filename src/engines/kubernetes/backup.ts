import { formerKeysField, keptInBackup } from "../../charms/kubernetes/control-plane/keys/cluster-keys.ts";
import { etcd } from "../../charms/kubernetes/etcd/charm.ts";
import { restoreKey, snapshotArtifact } from "../../charms/kubernetes/etcd/definition.ts";
import { backupCommand, databaseCommand, listCommand, routineCommand } from "../../charms/kubernetes/etcd/snapshots.ts";
import { controlGroupOf } from "../../spec/rules.ts";
import type { Engine } from "../engine.ts";
import { seedPeers } from "../peer-data.ts";
import { admitKeys, ledgerOf, spareKeysOf } from "./keys/retired-keys.ts";
import { kubernetesVolumes } from "./storage/volumes.ts";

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
  volumes: kubernetesVolumes(),
  readCommand: (path) => [...(path.endsWith("/snap/db") ? databaseCommand : ["sh", "-ec", readScript]), "sh", path],

  secrets(state) {
    const ledger = ledgerOf(state);
    const kept = Object.fromEntries(keptInBackup.flatMap((key) => (ledger[key] ? [[key, ledger[key]]] : [])));
    // The snapshot may be from before the key for Secrets was replaced.
    const spare = spareKeysOf(state);
    return spare.length > 0 ? { ...kept, [formerKeysField]: JSON.stringify(spare) } : kept;
  },

  admitKeys,

  seed(draft, secrets) {
    seedPeers(draft, controlGroupOf(draft.cluster.spec), secrets);
    // The snapshot may be older than the keys that came with it.
    admitKeys(draft);
    seedPeers(draft, etcd.name, { [restoreKey]: "True" });
    return snapshotArtifact;
  },
};
