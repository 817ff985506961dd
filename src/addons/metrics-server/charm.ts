import { extraFlagNames } from "../../charms/machine/options.ts";
import { decodeSettings, settingsOption } from "../../charms/machine/settings.ts";
import { KubernetesError } from "../../clients/kubernetes/client.ts";
import { keepApplied } from "../../clients/kubernetes/manifests.ts";
import { type AnyObject, isReady, type Node } from "../../clients/kubernetes/objects.ts";
import { withReason } from "../../clients/kubernetes/reasons.ts";
import { attempt } from "../../sdk/index.ts";
import { defineDeployer, setsOf } from "../deployer.ts";
import { awaitDeployment, awaitFirstNodes, type Site, stillWaiting } from "../rollout.ts";
import { workloadOptions } from "../workload-field.ts";
import { apiServiceManifest, apiServiceName, place, workloadManifests } from "./manifests.ts";

const name = "metrics-server";
const sets = setsOf(name);
const apiServicePath = `/apis/apiregistration.k8s.io/v1/apiservices/${apiServiceName}`;

async function measuredNodes(site: Site): Promise<Set<string>> {
  try {
    const measured = await site.api.list<AnyObject>("/apis/metrics.k8s.io/v1beta1/nodes");
    return new Set(measured.map(({ metadata }) => metadata.name));
  } catch (error) {
    if (!(error instanceof KubernetesError)) throw error;
    const hint = `See \`kubectl describe apiservice ${apiServiceName}\`.`;
    throw stillWaiting(site, withReason("the API server to reach metrics-server", error.message.trim()), hint);
  }
}

/** Asks as `kubectl top` does, so that an answer has come through this API server from every node's kubelet. */
async function awaitMetrics(site: Site): Promise<void> {
  const measured = await measuredNodes(site);
  const nodes = await site.api.list<Node>("/api/v1/nodes");
  const missing = nodes.find((node) => isReady(node) && !measured.has(node.metadata.name));
  if (!missing) return;
  const hint = `They take half a minute. If they do not come, see \`kubectl --namespace ${place.namespace} logs deployment/${place.name}\`.`;
  throw stillWaiting(site, `the first metrics of node ${missing.metadata.name}`, hint);
}

export const metricsServerCharm = defineDeployer({
  name,
  field: "metrics",
  options: { ...workloadOptions, "program-settings": settingsOption("addons.metrics") },
  pods: place,

  async keep(context, site) {
    const { config, host, log } = context;
    const { api, isLeader } = site;
    const { args } = decodeSettings(config["program-settings"]);
    // Only the leader's is used, but one that a former leader had stopped asking for would be reported as expiring.
    const serving = await host.certificate("serving");
    await awaitFirstNodes(site, place, config["first-nodes"]);
    if (isLeader) {
      if (extraFlagNames(args ?? []).has("kubelet-insecure-tls"))
        log.warn("addons.metrics.args has kubelet-insecure-tls, so anyone on the way to a kubelet can pose as it");
      const { version, replicas } = config;
      await keepApplied(context, api, sets.workloads, workloadManifests({ version, replicas, args, serving }));
    }
    const unready = await attempt(() => awaitDeployment(site, place, args && "addons.metrics.args"));
    // An API that is registered and not served holds up the deletion of every namespace, so its pods come first.
    if (isLeader && (!unready || (await api.get(apiServicePath))))
      await keepApplied(context, api, sets.resources, [apiServiceManifest(serving.ca)]);
    if (unready) throw unready;
    await awaitMetrics(site);
    return { message: "measures nodes and pods for `kubectl top` and autoscaling" };
  },
});
