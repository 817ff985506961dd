import { containerRuntime } from "../../../interfaces/container-runtime.ts";
import { etcdInterface } from "../../../interfaces/etcd.ts";
import { kubeApi } from "../../../interfaces/kube-api.ts";
import { kubeClients } from "../../../interfaces/kube-clients.ts";
import { kubeControl } from "../../../interfaces/kube-control.ts";
import { kubeDns } from "../../../interfaces/kube-dns.ts";
import { kubernetesCni } from "../../../interfaces/kubernetes-cni.ts";
import { peers } from "../../../interfaces/peers.ts";
import { podNetwork } from "../../../interfaces/pod-network.ts";
import { type Context, option, splitItems } from "../../../sdk/index.ts";
import { extraArgsProblem } from "../../machine/options.ts";
import { settingsOption } from "../../machine/settings.ts";
import { nodeOptions, nodeSettings } from "../node/options.ts";
import { Ledger } from "./ledger.ts";

/** What a user may set on the control plane's group. */
export const controlPlaneOptions = {
  ...nodeOptions,
  "api-extra-args": option.string("Further API server flags, as flag=value items.", "", extraArgsProblem),
  "controller-manager-extra-args": option.string(
    "Further controller manager flags, as flag=value items.",
    "",
    extraArgsProblem,
  ),
  "signer-serial": option.int(
    "A new number ends every certificate that a CertificateSigningRequest has given.",
    1,
    1,
    1_000_000,
  ),
  clients: option.string(
    "The charms that get API credentials over kube-control, as application=group items.",
    "",
    (text) =>
      splitItems(text).every((item) => /^[a-z][a-z0-9-]*=[^=]+$/.test(item))
        ? undefined
        : "must be application=group items.",
  ),
};

export const options = {
  ...controlPlaneOptions,
  ...nodeSettings,
  "service-cidr": option.string("The range of service addresses."),
  "api-server-settings": settingsOption("kubernetes.apiServer"),
  "controller-manager-settings": settingsOption("kubernetes.controllerManager"),
  "scheduler-settings": settingsOption("kubernetes.scheduler"),
  "audit-settings": settingsOption("kubernetes.audit"),
  "oidc-settings": settingsOption("kubernetes.oidc"),
  "pod-security": option.string("The Pod Security Standard of namespaces that name none."),
  dedicated: option.boolean("There are workers, so the control plane's nodes are tainted."),
};

export const endpoints = {
  peers: peers("kube-control-plane", (relation, name) => new Ledger(relation, name)),
  etcd: etcdInterface.requirer,
  "kube-control": kubeControl.provider,
  "kube-clients": kubeClients,
  "kube-api": kubeApi.provider,
  "dns-provider": kubeDns.requirer,
  "pod-network": podNetwork.provider,
  cni: kubernetesCni.provider,
  "container-runtime": containerRuntime.provider,
};

export type ControlPlaneContext = Context<typeof options, typeof endpoints>;
