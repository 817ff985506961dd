import { etcdEnvironment, etcdFlags, hasEtcdutl } from "../../../releases/etcd-facts.ts";
import { controlPlaneNiceness, systemOomScore } from "../../../releases/kubernetes-facts.ts";
import { type Certificate, shellLine } from "../../../sdk/index.ts";
import { isContainer } from "../../machine/machine-facts.ts";
import { withExtraArgs } from "../../machine/options.ts";
import { decodeSettings } from "../../machine/settings.ts";
import { clientUrl, healthCheck, loopback, peerUrl } from "./client.ts";
import { bootstrapPath, dataDirectory, dataVersionOf, etcdDirectory, noteGeneration, noteVersion } from "./data.ts";
import type { EtcdContext } from "./definition.ts";
import { guardPath, keepGuard } from "./restore/start-guard.ts";
import { asEtcdUser, etcdUser, handOver } from "./user.ts";

export const etcdctlPath = "/opt/keelson/bin/etcdctl";
export const etcdutlPath = "/opt/keelson/bin/etcdutl";
export const localUrl = clientUrl(loopback);

const trialSeconds = 5;
/** What `timeout` exits with when it had to end its command. */
const outlived = 124;

export const programOf = ({ config, host }: EtcdContext): Promise<string> =>
  host.artifact(`etcd@${config.version}`, { isPublic: true });

/** The trial without data has the user's flags too, so that a bad flag is never taken for damaged data. */
function flagsFor({ config, host }: EtcdContext, directory: string): string[] {
  const own = [
    `--name=${host.nodeName}`,
    `--data-dir=${directory}`,
    `--listen-client-urls=${localUrl},${clientUrl(host.address)}`,
    `--advertise-client-urls=${clientUrl(host.address)}`,
    `--listen-peer-urls=${peerUrl(host.address)}`,
    `--initial-advertise-peer-urls=${peerUrl(host.address)}`,
    ...etcdFlags(config.version),
  ];
  const { args = [] } = decodeSettings(config["etcd-settings"]);
  return withExtraArgs(own, args, ["feature-gates"]);
}

async function installTools({ config: { version }, host }: EtcdContext, tls: Certificate): Promise<void> {
  const install = (path: string, command: string): Promise<boolean> =>
    host.file({ path, content: `#!/bin/sh\nexec ${command} "$@"\n`, mode: 0o755 });
  const access = `--endpoints=${localUrl} --cacert=${tls.caPath} --cert=${tls.path} --key=${tls.path}`;
  await install(etcdctlPath, `${await host.artifact(`etcdctl@${version}`)} ${access}`);
  if (hasEtcdutl(version)) await install(etcdutlPath, await host.artifact(`etcdutl@${version}`));
}

/** A learner answers no health check, so until it votes it only has to run. */
export async function runEtcd(
  context: EtcdContext,
  tls: Certificate,
  voting: boolean,
  beforeRestart?: () => Promise<void>,
): Promise<void> {
  const { config, host } = context;
  const data = dataVersionOf(context);
  await noteVersion(host, data?.version === config.version ? data : { version: config.version });
  if (!data) await noteGeneration(host, context.cluster.generation);
  await installTools(context, tls);
  await keepGuard(context, tls);
  const program = await programOf(context);
  const tlsFlags = ["", "peer-"].flatMap((kind) => [
    `--${kind}cert-file=${tls.path}`,
    `--${kind}key-file=${tls.path}`,
    `--${kind}trusted-ca-file=${tls.caPath}`,
    `--${kind}client-cert-auth`,
  ]);
  // It is not `downgradable`, so it never goes back to a unit that starts another etcd.
  // etcd reads its certificate again for each connection, so only new authorities need a restart.
  await host.service({
    name: "etcd",
    description: "etcd, the store of Kubernetes",
    user: etcdUser.name,
    // systemd spends longer on starting a command than these take, so they share one shell.
    prepare: [["/bin/sh", "-c", handOver(dataDirectory, [program, tls.path]).map(shellLine).join("; ")]],
    command: [program, ...flagsFor(context, dataDirectory), ...tlsFlags],
    certificates: [{ ...tls, identity: "" }],
    environmentFiles: [bootstrapPath],
    settings: {
      // The bootstrap file overrides this state. Should that file be lost, etcd's own default would be to found.
      Environment: [...etcdEnvironment(config.version), "ETCD_INITIAL_CLUSTER_STATE=existing"].join(" "),
      // Unlike the commands that prepare it, this one keeps etcd from starting if it fails.
      ExecStartPre: `+/bin/sh ${guardPath}`,
      LimitNOFILE: "65536",
      OOMScoreAdjust: `${systemOomScore}`,
      NoNewPrivileges: "yes",
      UMask: "0077",
      ...(isContainer(host) && { Nice: `${controlPlaneNiceness}` }),
    },
    health: voting ? healthCheck(loopback, tls) : undefined,
    beforeRestart,
  });
}

/**
 * Tries the program of a service that keeps crashing, as the same user, on the same ports and disk, but with no data.
 * If it runs, the data is the cause. etcd has no check of its files, and fails on bad ones with many different messages and panics.
 * The trial signs its own certificates, so that no member and no API server takes it for the real one.
 */
export async function runsWithoutData(context: EtcdContext, tls: Certificate): Promise<boolean> {
  const { config, host } = context;
  const directory = `${etcdDirectory}/trial`;
  const program = await programOf(context);
  const command = [program, ...flagsFor(context, directory), "--auto-tls", "--peer-auto-tls"];
  for (const path of [tls.path, tls.caPath])
    if ((await host.run([...asEtcdUser, "test", "-r", path], { mayFail: true })).code !== 0) return false;
  await host.run(["systemctl", "stop", "etcd.service"]);
  try {
    await host.remove(directory);
    for (const step of handOver(directory, [program])) await host.run(step, { mayFail: true });
    const trial = [...asEtcdUser, "env", ...etcdEnvironment(config.version), "timeout", `${trialSeconds}`, ...command];
    return (await host.run(trial, { mayFail: true, timeout: 60_000 })).code === outlived;
  } finally {
    await host.remove(directory);
    await host.run(["systemctl", "start", "etcd.service"], { mayFail: true });
  }
}
