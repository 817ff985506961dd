import type { Certificate } from "../../../sdk/index.ts";
import { clientUrl, healthCheck, loopback, peerUrl } from "./client.ts";
import { bootstrapPath, dataDirectory, etcdDirectory } from "./data.ts";
import type { EtcdContext } from "./definition.ts";

export const etcdctlPath = "/opt/keelson/bin/etcdctl";
export const localUrl = clientUrl(loopback);

const trialSeconds = 5;
/** What `timeout` exits with when it had to end its command. */
const outlived = 124;

async function commandFor({ config, host }: EtcdContext, directory: string): Promise<string[]> {
  return [
    await host.artifact(`etcd@${config.version}`),
    `--name=${host.nodeName}`,
    `--data-dir=${directory}`,
    `--listen-client-urls=${localUrl},${clientUrl(host.address)}`,
    `--advertise-client-urls=${clientUrl(host.address)}`,
    `--listen-peer-urls=${peerUrl(host.address)}`,
    `--initial-advertise-peer-urls=${peerUrl(host.address)}`,
    "--snapshot-count=10000",
    // With a pre-vote, a member that returns does not force an election.
    "--pre-vote",
    "--logger=zap",
  ];
}

/** etcd 3.4 starts on arm64 only when told so, and ignores the variable elsewhere. */
const anyArchitecture = "ETCD_UNSUPPORTED_ARCH=arm64";

/** A learner answers no health check, so until it votes it only has to run. */
export async function runEtcd(
  context: EtcdContext,
  tls: Certificate,
  voting: boolean,
  beforeRestart?: () => Promise<void>,
): Promise<void> {
  const { config, host } = context;
  const etcdctl = await host.artifact(`etcdctl@${config.version}`);
  const access = `--endpoints=${localUrl} --cacert=${tls.caPath} --cert=${tls.path} --key=${tls.path}`;
  await host.file({ path: etcdctlPath, content: `#!/bin/sh\nexec ${etcdctl} ${access} "$@"\n`, mode: 0o755 });
  const tlsFlags = ["", "peer-"].flatMap((kind) => [
    `--${kind}cert-file=${tls.path}`,
    `--${kind}key-file=${tls.path}`,
    `--${kind}trusted-ca-file=${tls.caPath}`,
    `--${kind}client-cert-auth`,
  ]);
  // etcd reads its certificate again for each connection, so the service need not restart for a renewal.
  await host.service({
    name: "etcd",
    description: "etcd, the store of Kubernetes",
    command: [...(await commandFor(context, dataDirectory)), ...tlsFlags],
    environmentFiles: [bootstrapPath],
    settings: {
      // The bootstrap file overrides this state. Should that file be lost, etcd's own default would be to found.
      Environment: `${anyArchitecture} ETCD_INITIAL_CLUSTER_STATE=existing`,
      LimitNOFILE: "65536",
    },
    health: voting ? healthCheck(loopback, tls) : undefined,
    beforeRestart,
  });
}

/**
 * Tries the program of a service that keeps crashing, on the same ports and disk but with no data. If it runs, the data
 * is the cause. etcd has no check of its files, and fails on bad ones with many different messages and panics.
 * The trial signs its own certificates, so that no member and no API server takes it for the real one.
 */
export async function runsWithoutData(context: EtcdContext): Promise<boolean> {
  const { host } = context;
  const directory = `${etcdDirectory}/trial`;
  const command = [...(await commandFor(context, directory)), "--auto-tls", "--peer-auto-tls"];
  await host.run(["systemctl", "stop", "etcd.service"]);
  try {
    await host.remove(directory);
    const trial = ["env", anyArchitecture, "timeout", `${trialSeconds}`, ...command];
    return (await host.run(trial, { mayFail: true, timeout: 60_000 })).code === outlived;
  } finally {
    await host.remove(directory);
    await host.run(["systemctl", "start", "etcd.service"], { mayFail: true });
  }
}
