import {
  apiPort,
  configDirectory,
  configFile,
  kubeconfigFile,
  localApiServer,
} from "../../../clients/kubernetes/kubeconfig.ts";
import { allDone, type Host } from "../../../sdk/index.ts";
import { extraListItems, withExtraArgs } from "../../machine/options.ts";
import type { ClusterKeys } from "./ledger.ts";

/** The names that the API server gives in its client certificates. */
export const apiServerUser = "kube-apiserver";
export const frontProxyUser = "front-proxy-client";
export const tokenWebhookArtifact = "keelson-token-webhook";

const webhookPort = 10260;
const serviceAccountKeyPath = `${configDirectory}/service-account.key`;

export interface ApiServerInputs {
  readonly version: string;
  readonly keys: ClusterKeys;
  readonly etcdUrl: string;
  readonly hashesPath: string;
  readonly serviceCidr: string;
  readonly dnsDomain: string;
  readonly extraArgs: string;
}

const flags = (values: Readonly<Record<string, string | number | boolean>>): string[] =>
  Object.entries(values).map(([name, value]) => `--${name}=${value}`);

/** A user's value adds to these lists. In place of Keelson's it would turn off a guard, or void every pod's token. */
const listFlags = ["enable-admission-plugins", "feature-gates", "service-account-key-file"];

/** Whoever may set a Service's `externalIPs` can take others' traffic. The server refuses a plug-in that is both on and off. */
function admissionPlugins(extraArgs: string): string {
  const disabled = extraListItems(extraArgs, "disable-admission-plugins");
  return ["NodeRestriction", "DenyServiceExternalIPs"].filter((name) => !disabled.includes(name)).join();
}

/** The first issuer signs, so a user's takes the place of this one. It is still accepted, since running pods' tokens name it. */
function ownIssuer({ dnsDomain, extraArgs }: ApiServerInputs): string[] {
  const issuer = `https://kubernetes.default.svc.${dnsDomain}`;
  return extraListItems(extraArgs, "service-account-issuer").includes(issuer)
    ? []
    : flags({ "service-account-issuer": issuer });
}

/** With `early` it returns once the server knows its nodes, which is a second or two before it has made its default roles. */
export async function runApiServer(host: Host, inputs: ApiServerInputs, early: boolean): Promise<void> {
  const [serving, client, etcd, frontProxy, loopback, admin] = await allDone([
    host.certificate("apiserver"),
    host.certificate("apiserver-client"),
    host.certificate("etcd-client"),
    host.certificate("front-proxy-client"),
    host.certificate("loopback"),
    host.certificate("admin"),
  ]);
  const webhookAccess = { server: `https://127.0.0.1:${webhookPort}`, ca: client.ca, identity: client.identity };
  const webhook = kubeconfigFile("token-webhook", webhookAccess);
  const encryption = configFile("encryption.yaml", {
    apiVersion: "apiserver.config.k8s.io/v1",
    kind: "EncryptionConfiguration",
    resources: [
      {
        resources: ["secrets"],
        providers: [{ secretbox: { keys: [{ name: "key1", secret: inputs.keys.encryption }] } }],
      },
    ],
  });
  const [node, webhookProgram, apiServer] = await allDone([
    host.artifact("node"),
    host.artifact(tokenWebhookArtifact),
    host.artifact(`kube-apiserver@${inputs.version}`),
  ]);

  const runWebhook = (): Promise<void> =>
    host.service({
      name: "keelson-token-webhook",
      description: "Checks node tokens for the Kubernetes API server",
      command: [
        node,
        "--max-semi-space-size=1",
        webhookProgram,
        `${webhookPort}`,
        inputs.hashesPath,
        loopback.path,
        loopback.caPath,
        apiServerUser,
      ],
      certificates: [loopback],
      health: { url: webhookAccess.server, tls: client },
    });
  const ownFlags = [
    ...flags({
      "advertise-address": host.address,
      "secure-port": apiPort,
      "tls-cert-file": serving.path,
      "tls-private-key-file": serving.path,
      "client-ca-file": serving.caPath,
      "etcd-servers": inputs.etcdUrl,
      "etcd-cafile": etcd.caPath,
      "etcd-certfile": etcd.path,
      "etcd-keyfile": etcd.path,
      "authorization-mode": "Node,RBAC",
      "enable-admission-plugins": admissionPlugins(inputs.extraArgs),
      "authentication-token-webhook-config-file": webhook.path,
      "authentication-token-webhook-version": "v1",
      "authentication-token-webhook-cache-ttl": "5s",
      "encryption-provider-config": encryption.path,
      "service-account-key-file": serviceAccountKeyPath,
      "service-account-signing-key-file": serviceAccountKeyPath,
      "service-cluster-ip-range": inputs.serviceCidr,
      "kubelet-certificate-authority": client.caPath,
      "kubelet-client-certificate": client.path,
      "kubelet-client-key": client.path,
      "kubelet-preferred-address-types": "InternalIP",
      "proxy-client-cert-file": frontProxy.path,
      "proxy-client-key-file": frontProxy.path,
      "requestheader-client-ca-file": frontProxy.caPath,
      "requestheader-allowed-names": frontProxyUser,
      "requestheader-username-headers": "X-Remote-User",
      "requestheader-group-headers": "X-Remote-Group",
      "requestheader-extra-headers-prefix": "X-Remote-Extra-",
      "allow-privileged": true,
      profiling: false,
      // Without this a restart waits a minute for watches to end.
      "shutdown-watch-termination-grace-period": "1s",
    }),
    // Its estimate waits for news of progress that etcd 3.4.16 never sends, and logs a failure every second.
    ...(inputs.version.startsWith("1.34.") ? ["--feature-gates=SizeBasedListCostEstimate=false"] : []),
  ];
  const runServer = (): Promise<void> =>
    host.service({
      name: "kube-apiserver",
      description: "Kubernetes API server",
      command: [apiServer, ...withExtraArgs(ownFlags, inputs.extraArgs, listFlags), ...ownIssuer(inputs)],
      after: ["etcd", "keelson-token-webhook"],
      files: [webhook, encryption, { path: serviceAccountKeyPath, content: inputs.keys.serviceAccount, mode: 0o600 }],
      credentials: [webhook.path, encryption.path, serviceAccountKeyPath],
      certificates: [serving, client, etcd, frontProxy],
      downgradable: true,
      startTimeout: 120_000,
      settings: { LimitNOFILE: "65536", TimeoutStopSec: "15" },
      health: early
        ? { url: `${localApiServer}/readyz/informer-sync`, tls: admin }
        : { url: `${localApiServer}/readyz`, tls: client },
    });
  // A server without its webhook refuses the nodes' tokens. A cluster's first need not wait, as no node has one yet.
  await (early ? allDone([runWebhook(), runServer()]) : runWebhook().finally(runServer));
}

async function runManager(
  host: Host,
  name: string,
  port: number,
  version: string,
  more: Parameters<typeof flags>[0],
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
  await host.service({
    name,
    description: `Kubernetes ${name.slice("kube-".length).replace("-", " ")}`,
    command: [await host.artifact(`${name}@${version}`), ...flags({ ...common, ...more })],
    after: ["kube-apiserver"],
    files: [kubeconfig],
    credentials: [kubeconfig.path],
    downgradable: true,
    certificates: [loopback],
    health: { url: `https://127.0.0.1:${port}/healthz`, tls: { ca: loopback.ca } },
  });
}

/** The controller manager and the scheduler. */
export async function runManagers(host: Host, version: string, cluster: string): Promise<void> {
  const { caPath } = await host.certificate("kube-controller-manager");
  await allDone([
    runManager(host, "kube-controller-manager", 10257, version, {
      "cluster-name": cluster,
      "root-ca-file": caPath,
      "service-account-private-key-file": serviceAccountKeyPath,
      "use-service-account-credentials": true,
      // At the default rate its controllers take five seconds to start.
      "kube-api-qps": 500,
      "kube-api-burst": 1000,
    }),
    runManager(host, "kube-scheduler", 10259, version, {}),
  ]);
}
