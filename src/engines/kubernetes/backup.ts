import { etcd } from "../../charms/etcd/charm.ts";
import { restoreKey, snapshotArtifact } from "../../charms/etcd/definition.ts";
import { etcdctlPath } from "../../charms/etcd/service.ts";
import { keptInBackup } from "../../charms/kubernetes-control-plane/ledger.ts";
import { bagId, type Data } from "../../model/entities.ts";
import type { Draft, State } from "../../model/state.ts";
import type { Engine } from "../engine.ts";
import { controlGroupOf } from "./topology.ts";

const peersOf = (state: State, application: string): string =>
  state.relationsOf(application).find(({ ends }) => ends.length === 1)?.id ?? "";

function seedPeers(draft: Draft, owner: string, data: Data): void {
  const relation = peersOf(draft, owner);
  draft.put("bag", bagId(relation, owner), { relation, owner, data });
}

export const kubernetesBackup: Engine["backup"] = {
  application: etcd.name,
  command: [
    "sh",
    "-ec",
    `cd "$(mktemp -d /var/lib/etcd/backup.XXXXXX)"; trap 'rm -r "$PWD"' EXIT; ${etcdctlPath} snapshot save db >&2; cat db`,
  ],

  secrets(state) {
    const control = controlGroupOf(state.cluster.spec);
    const ledger = state.get("bag", bagId(peersOf(state, control), control))?.data ?? {};
    return Object.fromEntries(keptInBackup.map((key) => [key, ledger[key] ?? ""]));
  },

  seed(draft, secrets) {
    seedPeers(draft, controlGroupOf(draft.cluster.spec), secrets);
    seedPeers(draft, etcd.name, { [restoreKey]: "True" });
    return snapshotArtifact;
  },
};
