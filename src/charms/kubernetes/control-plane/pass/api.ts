/** Runs a control plane's API server, and tells the other units of it. */
import type { Access } from "../../../../clients/kubernetes/client.ts";
import { apiPort, localApiServer } from "../../../../clients/kubernetes/kubeconfig.ts";
import { firstEtcd } from "../../../../releases/etcd-facts.ts";
import { allDone, NotReady, waiting } from "../../../../sdk/index.ts";
import { decodeFiles, flagsOf } from "../../../machine/settings.ts";
import { auditing, decodeAudit } from "../access/audit.ts";
import type { AddonCallers } from "../access/audit-policy.ts";
import { decodeOidc, oidcLogins, watchProvider } from "../access/oidc.ts";
import { mayRefuseAnonymous } from "../anonymous.ts";
import type { ControlPlaneContext } from "../definition.ts";
import { digestOfKeys, digestReport } from "../keys/cluster-keys.ts";
import { managers } from "../leases.ts";
import { apiServerProfiles, runApiServer } from "../services/api-server.ts";
import { accessAs } from "./access.ts";
import { glanceAtServer, hasWorkMeanwhile, onlyAwaitsServer } from "./new-cluster.ts";

export async function serveApi(
  context: ControlPlaneContext,
  callers: AddonCallers,
  hashesPath: string,
  early: boolean,
): Promise<void> {
  const { config, endpoints, host } = context;
  const { peers: ledger, etcd, "dns-provider": dnsProvider } = endpoints;
  // These are signed while the rest is still on its way.
  await allDone(apiServerProfiles.map((profile) => host.certificate(profile)));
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
  const isGlancing = early && hasWorkMeanwhile(context);
  await runApiServer(host, inputs, isGlancing ? "running" : early ? "serving" : "ready");
  if (isGlancing) await glanceAtServer(context, await accessAs(host, "admin"));
  if (early) return;
  ledger.relation.publish({ "api-version": version, [digestReport]: digestOfKeys(ledger.relation.ownApplicationData) });
  endpoints["kube-control"].sendApiEndpoint(url);
  endpoints["kube-clients"].describe(context.cluster.name, url, dnsProvider.dns);
  dnsProvider.sendApiServer(localApiServer);
  endpoints["kube-api"].sendApiServer(localApiServer);
  await watchProvider(context, oidc);
}

/** It waits only when the nodes need nothing, since a pass that waits cannot serve them. */
export async function finishStart(
  context: ControlPlaneContext,
  callers: AddonCallers,
  hashesPath: string,
  { server, ...tls }: Access,
): Promise<void> {
  await allDone(managers.map((name) => context.host.certificate(name)));
  if (!onlyAwaitsServer(context)) {
    const { status, body } = await context.host.request({ url: `${server}/readyz`, tls });
    const detail = body.split("\n").filter((line) => line.startsWith("[-]"));
    if (status !== 200) throw new NotReady(waiting("kube-apiserver to become healthy", { detail, retryIn: 100 }));
  }
  await serveApi(context, callers, hashesPath, false);
}
