import type { Certificate, Host } from "../../sdk/index.ts";
import { clientUrl, peerUrl } from "./client.ts";
import { type EtcdContext, snapshotArtifact } from "./definition.ts";

const dataDirectory = "/var/lib/etcd/data";
const snapshotDirectory = "/var/lib/etcd/snapshots";
const snapshotsKept = 3;
/** How this member first met the cluster. etcd ignores it once it has data, so it is no input of the service. */
const bootstrapPath = "/etc/keelson/etcd/bootstrap.env";
export const etcdctlPath = "/opt/keelson/bin/etcdctl";
export const localUrl = clientUrl("127.0.0.1");

export const isBootstrapped = (host: Host): boolean => host.read(bootstrapPath) !== undefined;

export async function bootstrap(
  { cluster, host }: EtcdContext,
  members: readonly string[],
  state: "new" | "existing",
): Promise<void> {
  const lines = [
    `ETCD_INITIAL_CLUSTER=${members.join(",")}`,
    `ETCD_INITIAL_CLUSTER_STATE=${state}`,
    `ETCD_INITIAL_CLUSTER_TOKEN=${cluster.uuid}`,
  ];
  await host.file({ path: bootstrapPath, content: `${lines.join("\n")}\n` });
}

/** Only for a member that has never started. */
export async function restoreSnapshot({ cluster, config, host }: EtcdContext): Promise<void> {
  const [etcdctl, snapshot] = [await host.artifact(`etcdctl@${config.version}`), await host.artifact(snapshotArtifact)];
  const peer = peerUrl(host.address);
  await host.remove(dataDirectory);
  const identity = [
    `--name=${host.nodeName}`,
    `--initial-cluster=${host.nodeName}=${peer}`,
    `--initial-advertise-peer-urls=${peer}`,
  ];
  await host.run(
    [
      etcdctl,
      "snapshot",
      "restore",
      snapshot,
      `--data-dir=${dataDirectory}`,
      ...identity,
      `--initial-cluster-token=${cluster.uuid}`,
    ],
    { timeout: 1_800_000 },
  );
}

export async function takeSnapshot(host: Host, label: string): Promise<string> {
  const path = `${snapshotDirectory}/${new Date(host.now()).toISOString().replace(/\D/g, "").slice(0, 14)}-${label.replace(/[^\w.-]/g, "_")}.db`;
  await host.run(["mkdir", "--parents", "--mode=700", snapshotDirectory]);
  await host.run([etcdctlPath, "snapshot", "save", path], { timeout: 1_800_000 });
  for (const old of host.list(snapshotDirectory).sort().slice(0, -snapshotsKept))
    await host.remove(`${snapshotDirectory}/${old}`);
  return path;
}

/** A learner answers no health check, so until it votes it only has to run. */
export async function runEtcd(
  { config, host }: EtcdContext,
  tls: Certificate,
  voting: boolean,
  beforeRestart?: () => Promise<void>,
): Promise<void> {
  const etcdctl = await host.artifact(`etcdctl@${config.version}`);
  const access = `--endpoints=${localUrl} --cacert=${tls.caPath} --cert=${tls.path} --key=${tls.path}`;
  await host.file({ path: etcdctlPath, content: `#!/bin/sh\nexec ${etcdctl} ${access} "$@"\n`, mode: 0o755 });
  const tlsFlags = ["", "peer-"].flatMap((kind) => [
    `--${kind}cert-file=${tls.path}`,
    `--${kind}key-file=${tls.path}`,
    `--${kind}trusted-ca-file=${tls.caPath}`,
    `--${kind}client-cert-auth`,
  ]);
  await host.service({
    name: "etcd",
    description: "etcd, the store of Kubernetes",
    command: [
      await host.artifact(`etcd@${config.version}`),
      `--name=${host.nodeName}`,
      `--data-dir=${dataDirectory}`,
      `--listen-client-urls=${localUrl},${clientUrl(host.address)}`,
      `--advertise-client-urls=${clientUrl(host.address)}`,
      `--listen-peer-urls=${peerUrl(host.address)}`,
      `--initial-advertise-peer-urls=${peerUrl(host.address)}`,
      "--snapshot-count=10000",
      // A member that returns does not then unseat the leader.
      "--pre-vote",
      "--logger=zap",
      ...tlsFlags,
    ],
    environmentFiles: [bootstrapPath],
    // Its certificate is no input: etcd reads it again for each connection, so a renewal needs no restart.
    // etcd 3.4 starts on arm64 only when told so, and ignores the variable elsewhere.
    settings: {
      Environment: "ETCD_UNSUPPORTED_ARCH=arm64",
      LimitNOFILE: "65536",
    },
    health: voting ? { url: `${localUrl}/health`, tls } : undefined,
    beforeRestart,
  });
}
