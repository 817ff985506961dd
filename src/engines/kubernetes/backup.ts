import { etcd } from "../../charms/etcd/charm.ts";
import { restoreKey, snapshotArtifact } from "../../charms/etcd/definition.ts";
import { etcdctlPath } from "../../charms/etcd/service.ts";
import { keptInBackup } from "../../charms/kubernetes-control-plane/ledger.ts";
import { controlGroupOf } from "../../model/spec-rules.ts";
import type { Engine } from "../engine.ts";
import { peerDataOf, seedPeers } from "../peer-data.ts";

export const kubernetesBackup: Engine["backup"] = {
  application: () => etcd.name,
  command: [
    "sh",
    "-ec",
    `cd "$(mktemp -d /var/lib/etcd/backup.XXXXXX)"; trap 'rm -r "$PWD"' EXIT; ${etcdctlPath} snapshot save db >&2; cat db`,
  ],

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
