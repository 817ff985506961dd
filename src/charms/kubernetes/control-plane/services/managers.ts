import {
  configDirectory,
  configFile,
  kubeconfigFile,
  localApiServer,
} from "../../../../clients/kubernetes/kubeconfig.ts";
import { configurationTypes } from "../../../../releases/kubernetes-facts.ts";
import { allDone, applyPatch, type FileSpec, type Host, type ServiceSpec } from "../../../../sdk/index.ts";
import { type ExtraArgs, extraFlagNames, withExtraArgs } from "../../../machine/options.ts";
import { type ProgramSettings, runWithFiles, settingsDirectory } from "../../../machine/settings.ts";
import type { Signer } from "../keys/cluster-keys.ts";
import { containerSettings, flags, oomProtection, serviceAccountKeyPath } from "./service-parts.ts";

interface Manager {
  readonly name: string;
  readonly port: number;
  readonly ownFlags?: Parameters<typeof flags>[0];
  readonly credentials?: readonly FileSpec[];
  readonly extraArgs?: ExtraArgs;
  /** Returns its configuration, if it is to have a file for that. */
  configure?(kubeconfig: string): object;
}

/** With a configuration file, the scheduler ignores the flags for its kubeconfig and for profiling. */
function schedulerConfiguration(kubeconfig: string, given: NonNullable<ProgramSettings["config"]>): object {
  return applyPatch(
    { ...configurationTypes.scheduler, clientConnection: { kubeconfig }, enableProfiling: false },
    given,
  );
}

async function runManager(
  host: Host,
  { version, groupFiles = [] }: ManagerInputs,
  { name, port, ownFlags = {}, credentials = [], extraArgs = "", configure }: Manager,
): Promise<void> {
  const [client, loopback] = await allDone([host.certificate(name), host.certificate("loopback")]);
  const kubeconfig = kubeconfigFile(name, { server: localApiServer, ...client });
  const common = {
    kubeconfig: kubeconfig.path,
    "authentication-kubeconfig": kubeconfig.path,
    "authorization-kubeconfig": kubeconfig.path,
    "bind-address": "127.0.0.1",
    "tls-cert-file": loopback.path,
    "tls-private-key-file": loopback.path,
    profiling: false,
  };
  const files = [kubeconfig, ...credentials];
  const configuration = configure && {
    ...configFile(name, configure(kubeconfig.path)),
    path: `${settingsDirectory(name)}/config.yaml`,
  };
  const service: ServiceSpec = {
    name,
    description: `Kubernetes ${name.slice("kube-".length).replace("-", " ")}`,
    command: [
      await host.artifact(`${name}@${version}`),
      ...withExtraArgs(
        flags({ ...common, ...ownFlags, ...(configuration && { config: configuration.path }) }),
        extraArgs,
      ),
    ],
    after: ["kube-apiserver"],
    files: configuration ? [...files, configuration] : files,
    credentials: files.map(({ path }) => path),
    settings: { ...oomProtection, ...containerSettings(host) },
    downgradable: true,
    certificates: [loopback],
    health: { url: `https://127.0.0.1:${port}/healthz`, tls: { ca: loopback.ca } },
  };
  await runWithFiles(host, service, groupFiles);
}

export interface ManagerInputs {
  readonly version: string;
  readonly cluster: string;
  readonly signer: Signer;
  /** These are for the controller manager. */
  readonly extraArgs: ExtraArgs;
  readonly scheduler?: ProgramSettings;
  readonly groupFiles?: readonly FileSpec[];
}

/** The controller manager and the scheduler. */
export async function runManagers(host: Host, inputs: ManagerInputs): Promise<void> {
  const { cluster, signer, extraArgs, scheduler: { args, config } = {} } = inputs;
  const { caPath } = await host.certificate("kube-controller-manager");
  const signerFile = { path: `${configDirectory}/signer.pem`, content: signer.certificate + signer.key, mode: 0o600 };
  // The controller manager refuses an authority for every signer name beside one for a single name.
  const signing = !extraFlagNames(extraArgs).has("cluster-signing-cert-file") && {
    "cluster-signing-kube-apiserver-client-cert-file": signerFile.path,
    "cluster-signing-kube-apiserver-client-key-file": signerFile.path,
    "cluster-signing-kubelet-client-cert-file": signerFile.path,
    "cluster-signing-kubelet-client-key-file": signerFile.path,
  };
  await allDone([
    runManager(host, inputs, {
      name: "kube-controller-manager",
      port: 10257,
      ownFlags: {
        "cluster-name": cluster,
        "root-ca-file": caPath,
        "service-account-private-key-file": serviceAccountKeyPath,
        "use-service-account-credentials": true,
        // This is upstream's number. A lower one would delete finished pods, and their logs, that nobody has named.
        "terminated-pod-gc-threshold": 12_500,
        // At the default rate its controllers take five seconds to start.
        "kube-api-qps": 500,
        "kube-api-burst": 1000,
        ...signing,
      },
      credentials: [signerFile],
      extraArgs,
    }),
    runManager(host, inputs, {
      name: "kube-scheduler",
      port: 10259,
      extraArgs: args,
      configure: config && ((kubeconfig) => schedulerConfiguration(kubeconfig, config)),
    }),
  ]);
}
