/** What a control plane runs besides its API server: the controller manager, the scheduler, and a node. */
import { type Access, Kubernetes, KubernetesError } from "../../../../clients/kubernetes/client.ts";
import { configDirectory, localApiServer } from "../../../../clients/kubernetes/kubeconfig.ts";
import { encodeResolvers } from "../../../../interfaces/kube-resolvers.ts";
import type { OrderChannel } from "../../../../interfaces/node-orders.ts";
import { allDone, type Host, lowestVersion, NotReady, type Status, waiting } from "../../../../sdk/index.ts";
import type { Leader } from "../../../machine/disruption.ts";
import { decodeFiles, decodeSettings, flagsOf } from "../../../machine/settings.ts";
import type { Duty } from "../../node/duty.ts";
import { runNode } from "../../node/node.ts";
import { resolversOf } from "../../node/resolvers.ts";
import type { ControlPlaneContext } from "../definition.ts";
import { idleManager } from "../leases.ts";
import { runManagers } from "../services/managers.ts";
import { accessAs, dropCertificate } from "./access.ts";
import { awaitMarkedNodes, isFirstStart, isUsable, onlyAwaitsServer } from "./new-cluster.ts";

export function leaderOf({ endpoints: { peers }, unit }: ControlPlaneContext): Leader & OrderChannel {
  return {
    name: peers.name,
    requestDrain: (drain) => peers.relation.publish({ drain }),
    drainAnswer: () => peers.drainAnswerFor(unit.name),
    ordersUnder: (key) => peers.ordersFor(unit.name, key),
    lastReport: () => peers.relation.ownData,
    report: (changes) => peers.relation.publish(changes),
  };
}

/** Nodes are Ready before the controllers run, and until they do no pod can be made. */
async function controllersStatus(
  { endpoints, memory }: ControlPlaneContext,
  api: Kubernetes,
  occasion: string,
): Promise<Status | undefined> {
  const on = endpoints.peers;
  try {
    const idle = await idleManager(memory, api, "start", occasion);
    if (idle) return waiting(`${idle.name} to take its lease`, { on, detail: [idle.reason], retryIn: 300 });
    if (await api.get("/api/v1/namespaces/default/serviceaccounts/default")) return;
    return waiting("the controller manager to make the default service account", { on, retryIn: 300 });
  } catch (error) {
    if (!(error instanceof KubernetesError)) throw error;
    return waiting("the API server", { detail: [error.message], retryIn: 1000 });
  }
}

async function installKubectl(host: Host, version: string): Promise<void> {
  const kubectl = await host.artifact(`kubectl@${version}`);
  const content = `#!/bin/sh\nKUBECONFIG=\${KUBECONFIG:-${configDirectory}/client.kubeconfig} exec ${kubectl} "$@"\n`;
  await host.file({ path: "/opt/keelson/bin/kubectl", content, mode: 0o755 });
}

/** Each tier follows the slowest of the tier before it: API servers, then managers, then kubelets. */
function slowest({ endpoints }: ControlPlaneContext, key: string, own: string): string {
  return lowestVersion(own, ...endpoints.peers.peers.map(({ data }) => data[key]));
}

async function manage(context: ControlPlaneContext, version: string): Promise<void> {
  const { cluster, config, endpoints, host } = context;
  const { relation } = endpoints.peers;
  const signer = endpoints.peers.signer(config["signer-serial"]);
  if (!signer) throw new NotReady(waiting("the cluster's keys", { on: endpoints.peers }));
  // A control plane that is new has nothing older for a worker to outrun.
  if (!relation.ownData["manager-version"]) endpoints["kube-control"].sendVersion(version);
  await context.flush();
  await runManagers(host, {
    version,
    cluster: cluster.name,
    signer,
    extraArgs: flagsOf(config["controller-manager-extra-args"], config["controller-manager-settings"]),
    scheduler: decodeSettings(config["scheduler-settings"]),
    groupFiles: decodeFiles(config["file-settings"]),
  });
  relation.publish({ "manager-version": version });
  endpoints["kube-control"].sendVersion(version);
}

/** It returns a wait only if the node is healthy all the same, since any other wait says more. */
export async function serveNode(
  context: ControlPlaneContext,
  duties: readonly Duty[],
  version: string,
  client: Access,
  hasRoles: boolean,
): Promise<Status> {
  const { endpoints, host } = context;
  const { dns } = endpoints["dns-provider"];
  if (!dns) throw new NotReady(waiting("the DNS settings", { on: endpoints["dns-provider"] }));
  const { relation } = endpoints.peers;
  await installKubectl(host, version);
  const [kubelet, proxy] = await allDone([accessAs(host, "kubelet-client"), accessAs(host, "kube-proxy")]);
  const status = await runNode(context, {
    isMaster: true,
    hasRoles,
    version,
    dns,
    kubelet,
    proxy,
    client,
    accessAs: (identity) => accessAs(host, identity),
    dropAccess: (identity) => dropCertificate(host, identity),
    leader: leaderOf(context),
    duties,
    onRunning: () => relation.publish(encodeResolvers(resolversOf(host), relation.ownData)),
    dnsProvider: endpoints["dns-provider"],
  });
  if (status.kind !== "active" && !status.healthy) throw new NotReady(status);
  return status;
}

/** Workers start their proxies when they hear of a version, and DNS is deployed when it hears of a server. */
async function announceEarly(context: ControlPlaneContext, client: Access, version: string): Promise<void> {
  if (!isFirstStart(context) || !(await isUsable(context, client))) return;
  context.endpoints["kube-control"].sendVersion(version);
  context.endpoints["dns-provider"].sendApiServer(localApiServer);
  await context.flush();
}

/** All that needs the API server. The kubelet waits for `leading`, so that it finds its Node made, with its taints. */
export async function serveRest(
  context: ControlPlaneContext,
  duties: readonly Duty[],
  client: Access,
  leading: Promise<unknown>,
  finishStart: (() => Promise<void>) | undefined,
): Promise<void> {
  const { cluster, config, endpoints, host } = context;
  const { relation, peers } = endpoints.peers;
  const managerVersion = slowest(context, "api-version", config.version);
  const nodeVersion = slowest(context, "manager-version", relation.ownData["manager-version"] ?? managerVersion);
  // Whatever may have restarted the managers here, or taken away the ones that led elsewhere.
  const occasion = JSON.stringify([
    config.version,
    managerVersion,
    cluster.epoch,
    client.ca,
    endpoints.peers.signer(config["signer-serial"])?.certificate,
    config["api-extra-args"],
    config["controller-manager-extra-args"],
    config["api-server-settings"],
    config["controller-manager-settings"],
    config["scheduler-settings"],
    config["pod-security"],
    config["audit-settings"],
    config["oidc-settings"],
    config["file-settings"],
    peers.length,
  ]);
  const announced = allDone([announceEarly(context, client, managerVersion), leading]);
  const api = finishStart ? announced.then(finishStart) : Promise.resolve();
  // Starting the proxy keeps a pass busy for a second, which is too long for the nodes that still need the leader.
  const mayProxy = (): boolean => !!relation.ownData["api-version"] || onlyAwaitsServer(context);
  const startManagers = async (): Promise<void> => {
    if (!relation.ownData["manager-version"]) await leading.then(() => awaitMarkedNodes(context));
    await manage(context, managerVersion);
  };
  // The managers take half a second to start, which they can spend while the first API server sleeps.
  const managers = finishStart
    ? announced.then(() => (onlyAwaitsServer(context) ? undefined : api)).then(startManagers)
    : startManagers();
  const [controllers, node] = await allDone([
    allDone([api, managers]).then(() => controllersStatus(context, new Kubernetes(host, client), occasion)),
    announced.then(() => serveNode(context, duties, nodeVersion, client, mayProxy())),
  ]);
  if (controllers) throw new NotReady(controllers).soonerThan(node.retryIn);
  if (node.kind !== "active") throw new NotReady(node);
}
