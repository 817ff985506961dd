import {
  apiPort,
  configDirectory,
  configFile,
  kubeconfigFile,
  localApiServer,
} from "../../../../clients/kubernetes/kubeconfig.ts";
import { etcdAnswersProgressRequests } from "../../../../releases/etcd-facts.ts";
import { gatesThatNeedEtcdProgress, strongCiphers } from "../../../../releases/kubernetes-facts.ts";
import { allDone, type FileSpec, type Host, type ServiceSpec } from "../../../../sdk/index.ts";
import { type ExtraArgs, extraListItems, withExtraArgs } from "../../../machine/options.ts";
import { runWithFiles } from "../../../machine/settings.ts";
import { admissionFile, admissionPlugins } from "../admission.ts";
import type { ClusterKeys, Signer } from "../keys/cluster-keys.ts";
import { tokenTermsPath } from "../tokens.ts";
import { type Addition, containerSettings, flags, oomProtection, serviceAccountKeyPath } from "./service-parts.ts";

/** The names that the API server gives in its client certificates. */
export const apiServerUser = "kube-apiserver";
export const frontProxyUser = "front-proxy-client";
export const tokenWebhookArtifact = "keelson-token-webhook";

const webhookPort = 10260;
/** A balancer that has no credentials asks here whether the API server is ready. */
export const readinessPort = 10261;

export interface ApiServerInputs {
  readonly version: string;
  readonly keys: ClusterKeys;
  readonly signer: Signer;
  readonly etcdUrl: string;
  readonly etcdVersion: string;
  readonly refusesAnonymous: boolean;
  readonly hashesPath: string;
  readonly serviceCidr: string;
  readonly dnsDomain: string;
  readonly extraArgs: ExtraArgs;
  readonly podSecurity?: string;
  readonly additions?: readonly Addition[];
  /** The flags may name these files of the group's. */
  readonly groupFiles?: readonly FileSpec[];
}

/** A user's value adds to these lists. In place of Keelson's it would turn off a guard, or void every pod's token. */
const listFlags = ["enable-admission-plugins", "feature-gates", "service-account-key-file"];

function featureGates({ version, etcdVersion }: ApiServerInputs): string[] {
  const unusable = etcdAnswersProgressRequests(etcdVersion) ? [] : gatesThatNeedEtcdProgress(version);
  return unusable.length > 0 ? flags({ "feature-gates": unusable.map((gate) => `${gate}=false`).join() }) : [];
}

/** The server refuses this flag beside an authentication file that says whom to let in anonymously. */
function anonymousAccess(host: Host, { refusesAnonymous, extraArgs, groupFiles }: ApiServerInputs): string[] {
  const files = extraListItems(extraArgs, "authentication-config");
  const read = (path: string): string =>
    groupFiles?.find((file) => file.path === path)?.content ?? host.read(path) ?? "";
  const isUpToUser = files.some((path) => /(^|[{,])\s*["']?anonymous["']?\s*:/m.test(read(path)));
  return refusesAnonymous && !isUpToUser ? flags({ "anonymous-auth": false }) : [];
}

/** The first issuer signs, so a user's takes the place of this one. It is still accepted, since running pods' tokens name it. */
function ownIssuer({ dnsDomain, extraArgs }: ApiServerInputs): string[] {
  const issuer = `https://kubernetes.default.svc.${dnsDomain}`;
  return extraListItems(extraArgs, "service-account-issuer").includes(issuer)
    ? []
    : flags({ "service-account-issuer": issuer });
}

export const apiServerProfiles = [
  "apiserver",
  "apiserver-client",
  "etcd-client",
  "front-proxy-client",
  "loopback",
  "admin",
];

/** How far a server must have come. One that is `serving` knows its nodes, a second or two before it is `ready`. */
type Stage = "running" | "serving" | "ready";

export async function runApiServer(host: Host, inputs: ApiServerInputs, until: Stage): Promise<void> {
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
        providers: [{ secretbox: { keys: inputs.keys.encryption } }],
      },
    ],
  });
  const admission = admissionFile(inputs.podSecurity);
  // The kubelets and the token webhook trust the cluster's CA alone, so what the signer signs does not open them.
  const clientAuthorities = {
    path: `${configDirectory}/client-ca.pem`,
    content: serving.ca + inputs.signer.trusted,
    mode: 0o600,
  };
  const serviceAccountKey = { path: serviceAccountKeyPath, content: inputs.keys.serviceAccount, mode: 0o600 };
  const [node, webhookProgram, apiServer] = await allDone([
    host.artifact("node"),
    host.artifact(tokenWebhookArtifact),
    host.artifact(`kube-apiserver@${inputs.version}`),
  ]);

  const runWebhook = (): Promise<void> =>
    host.service({
      name: "keelson-token-webhook",
      description: "Checks tokens for the Kubernetes API server",
      command: [
        node,
        "--max-semi-space-size=1",
        webhookProgram,
        `${webhookPort}`,
        inputs.hashesPath,
        loopback.path,
        loopback.caPath,
        apiServerUser,
        `${readinessPort}`,
        `${localApiServer}/readyz`,
        client.path,
        tokenTermsPath,
      ],
      certificates: [loopback, client],
      settings: oomProtection,
      health: until === "running" ? undefined : { url: webhookAccess.server, tls: client },
    });
  const { additions = [] } = inputs;
  const ownFlags = [
    ...flags({
      "advertise-address": host.address,
      "secure-port": apiPort,
      "tls-cert-file": serving.path,
      "tls-private-key-file": serving.path,
      "tls-cipher-suites": strongCiphers.join(),
      "client-ca-file": clientAuthorities.path,
      "etcd-servers": inputs.etcdUrl,
      "etcd-cafile": etcd.caPath,
      "etcd-certfile": etcd.path,
      "etcd-keyfile": etcd.path,
      "authorization-mode": "Node,RBAC",
      "enable-admission-plugins": admissionPlugins(inputs.extraArgs).join(),
      "admission-control-config-file": admission.path,
      "authentication-token-webhook-config-file": webhook.path,
      "authentication-token-webhook-version": "v1",
      "authentication-token-webhook-cache-ttl": "5s",
      "encryption-provider-config": encryption.path,
      "service-account-key-file": serviceAccountKeyPath,
      "service-account-signing-key-file": serviceAccountKeyPath,
      // Otherwise a pod's token, which claims to last an hour, would work for a year.
      "service-account-extend-token-expiration": false,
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
    ...anonymousAccess(host, inputs),
    ...featureGates(inputs),
    ...additions.flatMap((addition) => addition.flags),
  ];
  const checks = {
    running: undefined,
    serving: { url: `${localApiServer}/readyz/informer-sync`, tls: admin },
    ready: { url: `${localApiServer}/readyz`, tls: client },
  };
  const server: ServiceSpec = {
    name: "kube-apiserver",
    description: "Kubernetes API server",
    command: [apiServer, ...withExtraArgs(ownFlags, inputs.extraArgs, listFlags), ...ownIssuer(inputs)],
    after: ["etcd", "keelson-token-webhook"],
    files: [
      webhook,
      encryption,
      serviceAccountKey,
      clientAuthorities,
      admission,
      ...additions.flatMap(({ files }) => files),
    ],
    credentials: [webhook.path, encryption.path, serviceAccountKey.path, clientAuthorities.path],
    certificates: [serving, client, etcd, frontProxy],
    downgradable: true,
    startTimeout: 120_000,
    settings: { LimitNOFILE: "65536", TimeoutStopSec: "15", ...oomProtection, ...containerSettings(host) },
    health: checks[until],
  };
  const runServer = (): Promise<void> => runWithFiles(host, server, inputs.groupFiles ?? []);
  // A server without its webhook refuses the nodes' tokens. A cluster's first need not wait, as the webhook is far quicker.
  await (until === "ready" ? runWebhook().finally(runServer) : allDone([runServer(), runWebhook()]));
}
