import { etcdInterface } from "../../../interfaces/etcd.ts";
import { peers } from "../../../interfaces/peers.ts";
import { type Context, option } from "../../../sdk/index.ts";
import { settingsOption } from "../../machine/settings.ts";

/** With this key in the peers' application data, the founder starts from this artifact. */
export const restoreKey = "restore";
export const snapshotArtifact = "etcd-snapshot";

export const options = {
  version: option.string("The etcd version."),
  snapshot: option.string("Each member saves and checks one snapshot with this label."),
  "etcd-settings": settingsOption("kubernetes.etcd"),
};

/**
 * The application data names the `founder`, once. A unit says `voting` while it is a full member, and `damage` while
 * its data is lost or unusable. It names the version that it is `prepared` to be restarted on, the `version` that it and
 * the cluster have reached, and the label of the last `snapshot` that it was asked for and has saved.
 */
export const endpoints = {
  cluster: peers("etcd-cluster", (relation, name) => ({ name, relation })),
  db: etcdInterface.provider,
};

export type EtcdContext = Context<typeof options, typeof endpoints>;
