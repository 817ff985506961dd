import { type Access, Kubernetes, KubernetesError } from "../../../clients/kubernetes/client.ts";
import { apiPort, configDirectory, localApiServer } from "../../../clients/kubernetes/kubeconfig.ts";
import { encodeBoolean } from "../../../interfaces/encoding.ts";
import { encodeResolvers } from "../../../interfaces/kube-resolvers.ts";
import type { OrderChannel } from "../../../interfaces/node-orders.ts";
import { firstEtcd } from "../../../releases/etcd-facts.ts";
import {
  active,
  allDone,
  attempt,
  type Charm,
  defineCharm,
  type Host,
  lowestVersion,
  maintenance,
  NotReady,
  type Status,
  terminated,
  waiting,
} from "../../../sdk/index.ts";
import { type Leader, vacate } from "../../machine/disruption.ts";
import { hasGpu } from "../../machine/machine-facts.ts";
import { carryOutReboot } from "../../machine/reboot.ts";
import { hasStoodDown } from "../../machine/restore.ts";
import { decodeFiles, decodeSettings, flagsOf } from "../../machine/settings.ts";
import { type Duty, dutyGroup, identitiesOf, optionsOfDuties } from "../node/duty.ts";
import { runNode } from "../node/node.ts";
import { resolversOf } from "../node/resolvers.ts";
import { auditing, auditOpenings, decodeAudit } from "./access/audit.ts";
import type { AddonCallers } from "./access/audit-policy.ts";
import { decodeOidc, oidcLogins, watchProvider } from "./access/oidc.ts";
import { mayRefuseAnonymous } from "./anonymous.ts";
import { type ControlPlaneContext, endpoints, options } from "./definition.ts";
import { digestOfKeys, digestReport } from "./keys/cluster-keys.ts";
import { serveClients } from "./leader/clients.ts";
import { lead } from "./leader/lead.ts";
import { allocateSubnets, publishRoutes, rosterOf } from "./leader/roster.ts";
import { idleManager } from "./leases.ts";
import { openingsIn } from "./openings.ts";
import { followRestore } from "./restore.ts";
import { runApiServer } from "./services/api-server.ts";
import { runManagers } from "./services/managers.ts";
import { surveyCluster } from "./survey.ts";
import { reviseGrants, tokenHashesFor, tokenTermsFile } from "./tokens.ts";
import { sendUpstreams } from "./upstreams.ts";

async function accessAs(host: Host, profile: string): Promise<Access> {
  const { ca, identity } = await host.certificate(profile);
  return { server: localApiServer, ca, identity };
}

async function dropCertificate(host: Host, profile: string): Promise<void> {
  const { path, caPath } = await host.certificate(profile);
  await allDone([host.remove(path), host.remove(caPath)]);
}

function leaderOf({ endpoints: { peers }, unit }: ControlPlaneContext): Leader & OrderChannel {
  return {
    name: peers.name,
    requestDrain: (drain) => peers.relation.publish({ drain }),
    drainAnswer: () => peers.drainAnswerFor(unit.name),
    ordersUnder: (key) => peers.ordersFor(unit.name, key),
    lastReport: () => peers.relation.ownData,
    report: (changes) => peers.relation.publish(changes),
  };
}

/** Needs no API server, so tokens are revoked and routes sent even while that is down. */
async function keepBooks(
  context: ControlPlaneContext,
  duties: readonly Duty[],
): Promise<{ hashesPath: string; isBatching: boolean }> {
  const { cluster, config, endpoints, host, unit } = context;
  const ledger = endpoints.peers;
  let isBatching = false;
  if (unit.leader) {
    if (!ledger.keys) ledger.createKeys();
    const roster = rosterOf(context);
    allocateSubnets(context, roster);
    isBatching = publishRoutes(context, roster);
    reviseGrants(ledger, endpoints["kube-control"].workers, cluster.epoch);
    await serveClients(context);
    for (const opening of openingsIn(config["api-extra-args"])) context.log.warn(opening);
    const { args = [] } = decodeSettings(config["api-server-settings"]);
    for (const opening of openingsIn(args, "kubernetes.apiServer.args")) context.log.warn(opening);
    for (const opening of auditOpenings(decodeAudit(config["audit-settings"]))) context.log.warn(opening);
  }
  const hashes = tokenHashesFor(duties)(ledger.relation.ownApplicationData);
  await host.file(hashes);
  await host.file(tokenTermsFile(cluster));
  ledger.relation.publish({ "token-serial": `${ledger.serial}`, gpu: encodeBoolean(hasGpu(host, config.gpu)) });
  return { hashesPath: hashes.path, isBatching };
}

async function serveApi(
  context: ControlPlaneContext,
  callers: AddonCallers,
  hashesPath: string,
  early: boolean,
): Promise<void> {
  const { config, endpoints, host } = context;
  const { peers: ledger, etcd, "dns-provider": dnsProvider } = endpoints;
  const { keys } = ledger;
  const signer = ledger.signer(config["signer-serial"]);
  if (!keys || !signer) throw new NotReady(waiting("the cluster's keys", { on: ledger }));
  if (!dnsProvider.dns) throw new NotReady(waiting("the DNS settings", { on: dnsProvider }));
  if (!etcd.url) throw new NotReady(waiting("etcd", { on: etcd }));
  const { version } = config;
  const refusesAnonymous = mayRefuseAnonymous(context);
  const url = `https://${host.address}:${apiPort}`;
  // The first workers get their credentials just before it is ready, and can then start at once.
  if (ledger.peers.length === 0) endpoints["kube-control"].sendApiEndpoint(url);
  await context.flush();
  const extraArgs = flagsOf(config["api-extra-args"], config["api-server-settings"]);
  const oidc = decodeOidc(config["oidc-settings"]);
  const audit = auditing(decodeAudit(config["audit-settings"]), extraArgs, callers);
  const inputs = {
    version,
    keys,
    signer,
    etcdUrl: etcd.url,
    etcdVersion: etcd.version ?? firstEtcd,
    hashesPath,
    refusesAnonymous,
    serviceCidr: config["service-cidr"],
    dnsDomain: dnsProvider.dns.domain,
    extraArgs,
    additions: [audit, oidcLogins(oidc)],
    podSecurity: config["pod-security"],
    groupFiles: decodeFiles(config["file-settings"]),
  };
  await runApiServer(host, inputs, early);
  if (early) return;
  ledger.relation.publish({ "api-version": version, [digestReport]: digestOfKeys(ledger.relation.ownApplicationData) });
  endpoints["kube-control"].sendApiEndpoint(url);
  endpoints["kube-clients"].describe(context.cluster.name, url, dnsProvider.dns);
  dnsProvider.sendApiServer(localApiServer);
  endpoints["kube-api"].sendApiServer(localApiServer);
  await watchProvider(context, oidc);
}

/** It does not wait, since a pass that waits cannot serve the nodes. */
async function finishStart(
  context: ControlPlaneContext,
  callers: AddonCallers,
  hashesPath: string,
  { server, ...tls }: Access,
): Promise<void> {
  const { status, body } = await context.host.request({ url: `${server}/readyz`, tls });
  const detail = body.split("\n").filter((line) => line.startsWith("[-]"));
  if (status !== 200) throw new NotReady(waiting("kube-apiserver to become healthy", { detail, retryIn: 100 }));
  await serveApi(context, callers, hashesPath, false);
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
async function serveNode(
  context: ControlPlaneContext,
  duties: readonly Duty[],
  version: string,
  client: Access,
): Promise<Status> {
  const { endpoints, host } = context;
  const { dns } = endpoints["dns-provider"];
  if (!dns) throw new NotReady(waiting("the DNS settings", { on: endpoints["dns-provider"] }));
  const { relation } = endpoints.peers;
  await installKubectl(host, version);
  const [kubelet, proxy] = await allDone([accessAs(host, "kubelet-client"), accessAs(host, "kube-proxy")]);
  const status = await runNode(context, {
    isMaster: true,
    hasRoles: !!relation.ownData["api-version"],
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

/** All that needs the API server. The kubelet waits for `leading`, so that it finds its Node made, with its taints. */
async function serveRest(
  context: ControlPlaneContext,
  duties: readonly Duty[],
  client: Access,
  leading: Promise<unknown>,
  api: Promise<void>,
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
  const [controllers, node] = await allDone([
    api
      .then(() => manage(context, managerVersion))
      .then(() => controllersStatus(context, new Kubernetes(host, client), occasion)),
    leading.then(() => serveNode(context, duties, nodeVersion, client)),
  ]);
  if (controllers) throw new NotReady(controllers).soonerThan(node.retryIn);
  if (node.kind !== "active") throw new NotReady(node);
}

async function reconcile(
  context: ControlPlaneContext,
  duties: readonly Duty[],
  callers: AddonCallers,
): Promise<Status> {
  const { endpoints, host, unit } = context;
  const { ownData } = endpoints.peers.relation;
  const { dns } = endpoints["dns-provider"];
  if (dns) endpoints["kube-control"].sendDns(dns);
  sendUpstreams(context);
  const { hashesPath, isBatching } = await keepBooks(context, duties);
  await followRestore(context);
  // A new cluster's kubelets need no roles, so they start while its first API server is still making those.
  const early = !ownData["api-version"] && endpoints.peers.peers.length === 0;
  const apiObstacle = await attempt(() => serveApi(context, callers, hashesPath, early));
  // A leader whose own API server is down does its work through another's.
  const standIn =
    apiObstacle &&
    endpoints.peers.peers.find(
      ({ lost, life, data }) =>
        !lost && life === "alive" && data["api-version"] && hasStoodDown(data, context.cluster.generation),
    );
  if (apiObstacle && !standIn && !ownData["api-version"]) throw apiObstacle;
  const server = standIn ? `https://${standIn.address}:${apiPort}` : localApiServer;

  // A server that hangs, as one with no etcd does, would cost each of the leader's steps a timeout.
  const isHanging = !standIn && apiObstacle?.status.detail?.some((line) => line.endsWith("no answer, timed out"));

  const client = await accessAs(host, "admin");
  // The leader works even while it waits for its own turn, since whoever has the turn may need a drain.
  const leading = attempt(async () => {
    try {
      if (unit.leader && !isHanging) await lead(context, new Kubernetes(host, { ...client, server }), duties);
    } finally {
      await context.flush();
    }
  });
  // A machine whose API server fails may be rebooted for just that reason.
  const running = apiObstacle
    ? attempt(() => carryOutReboot(context, leaderOf(context))).then((rebooting) => rebooting ?? apiObstacle)
    : attempt(() =>
        serveRest(
          context,
          duties,
          client,
          leading,
          early ? finishStart(context, callers, hashesPath, client) : Promise.resolve(),
        ),
      );
  const [own, leadership] = await allDone([running, leading]);
  if (own?.status.healthy && leadership) throw leadership.soonerThan(own.status.retryIn);
  if (own && leadership?.status.kind !== "blocked")
    throw own.soonerThan(leadership?.status.retryIn ?? (isBatching ? 1000 : undefined));
  return leadership?.status ?? (isBatching ? maintenance("gathering new nodes' routes", { retryIn: 1000 }) : active());
}

async function remove(context: ControlPlaneContext, duties: readonly Duty[]): Promise<Status> {
  const { config, endpoints, host } = context;
  await keepBooks(context, duties);
  await followRestore(context);
  if (endpoints.peers.relation.ownData["api-version"])
    vacate(host, leaderOf(context), "leave", config["drain-timeout"]);
  for (const service of ["kubelet", "kube-controller-manager", "kube-scheduler", "kube-apiserver"])
    await host.removeService(service);
  return terminated();
}

/** `duties` are the add-ons' parts in the leader's pass and in each node's. */
export function defineControlPlane(duties: readonly Duty[], secretWatchers: AddonCallers["secretWatchers"]): Charm {
  const callers = { groups: identitiesOf(duties).map(dutyGroup), secretWatchers };
  return defineCharm({
    name: "kubernetes-control-plane",
    options: { ...options, ...optionsOfDuties(duties) },
    endpoints,
    reconcile: (context) => reconcile(context, duties, callers),
    remove: (context) => remove(context, duties),
    async survey({ cluster, host }) {
      return surveyCluster(new Kubernetes(host, await accessAs(host, "admin")), cluster.name, duties);
    },
  });
}
