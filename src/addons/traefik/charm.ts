import type { Service } from "kubernetes-types/core/v1.js";
import { decodeSettings, settingsOption } from "../../charms/machine/settings.ts";
import { pathOf } from "../../clients/kubernetes/client.ts";
import { keepApplied } from "../../clients/kubernetes/manifests.ts";
import type { AnyObject, Condition, Stored } from "../../clients/kubernetes/objects.ts";
import { isKeelsons } from "../../clients/kubernetes/ownership.ts";
import { lastWarning, withReason } from "../../clients/kubernetes/reasons.ts";
import { option } from "../../sdk/index.ts";
import { type DefinitionFile, ownDefinitions } from "../definitions.ts";
import { type DeployerContext, defineDeployer, keepFoundation, setsOf } from "../deployer.ts";
import { awaitDeployment, awaitFirstNodes, type Site, stillWaiting } from "../rollout.ts";
import { workloadOptions } from "../workload-field.ts";
import { namespaceManifest } from "../workload-manifests.ts";
import { classManifests, gatewayGroup, place, type TraefikSettings, workloadManifests } from "./manifests.ts";

const { name, namespace } = place;
const sets = setsOf(name);

export const definitions: DefinitionFile = {
  name: "gateway-api-definitions",
  group: gatewayGroup,
  url: (version) =>
    `https://github.com/kubernetes-sigs/gateway-api/releases/download/v${version}/standard-install.yaml`,
};

const options = {
  ...workloadOptions,
  "program-settings": settingsOption("addons.ingress"),
  "gateway-api-version": option.string("The version of the Gateway API. It is empty if the file leaves that out."),
  "default-class": option.boolean("Its IngressClass is the default one."),
  "on-control-plane": option.boolean("No worker can take its pods."),
  "traffic-policy": option.string("Its Service's externalTrafficPolicy."),
  address: option.string("The address to ask the load balancer for."),
  "http-node-port": option.int("The NodePort for HTTP. It is 0 in a cluster with a load balancer.", 0, 0, 65_535),
  "https-node-port": option.int("The NodePort for HTTPS.", 0, 0, 65_535),
};
type TraefikContext = DeployerContext<typeof options>;

function settingsOf({ config }: TraefikContext): TraefikSettings {
  const nodePorts = { http: config["http-node-port"], https: config["https-node-port"] };
  return {
    version: config.version,
    replicas: config.replicas,
    args: decodeSettings(config["program-settings"]).args,
    hasGateway: config["gateway-api-version"] !== "",
    isDefaultClass: config["default-class"],
    mayUseControlPlane: config["on-control-plane"],
    trafficPolicy: config["traffic-policy"],
    nodePorts: nodePorts.http > 0 ? nodePorts : undefined,
    address: config.address,
  };
}

const servicePath = pathOf({ apiVersion: "v1", kind: "Service", metadata: place });

/**
 * Returns whether it deleted the Service. If an update that asks for a NodePort meets another write, as MetalLB's removal
 * makes, the API server leaks the port and refuses it for minutes. Making the Service anew has no such race.
 */
async function dropServiceOfOtherType({ api }: Site, { nodePorts }: TraefikSettings): Promise<boolean> {
  const service = await api.get<Service & AnyObject>(servicePath);
  if (!service || !isKeelsons(service) || (service.spec?.type === "NodePort") === !!nodePorts) return false;
  await api.delete(servicePath, { preconditions: { uid: service.metadata.uid } });
  return true;
}

interface Gateway {
  readonly status?: { readonly listeners?: readonly { readonly name: string; readonly conditions: Condition[] }[] };
}

/** Only Keelson's own listener counts, since a user may have added others. */
async function awaitGateway(site: Site): Promise<void> {
  const gateway = await site.api.get<Gateway>(`/apis/${gatewayGroup}/v1/namespaces/${namespace}/gateways/${name}`);
  const conditions = gateway?.status?.listeners?.find((listener) => listener.name === "web")?.conditions ?? [];
  if (conditions.some(({ type, status }) => type === "Programmed" && status === "True")) return;
  const reason = conditions.find(({ status }) => status !== "True")?.message;
  const hint = `See \`kubectl --namespace ${namespace} describe gateway ${name}\`.`;
  throw stillWaiting(site, withReason("Traefik to accept its Gateway", reason), hint);
}

/** Returns the address that the load balancer has given, or the Service's own in a cluster that has no load balancer. */
async function awaitAddress(site: Site, { nodePorts, address: asked }: TraefikSettings): Promise<string> {
  const { api } = site;
  api.watch(`/api/v1/namespaces/${namespace}/services`);
  const service = await api.get<Stored<Service>>(servicePath);
  const address = nodePorts ? service?.spec?.clusterIP : service?.status?.loadBalancer?.ingress?.[0]?.ip;
  if (address && (!asked || address === asked)) return address;
  const reason = service && (await lastWarning(api, "Service", service.metadata));
  const hint = `Check that ${asked || "an address"} is free in addons.loadBalancer.addresses.`;
  throw stillWaiting(site, withReason("the load balancer to give Traefik an address", reason), hint);
}

/** Traefik answers plain HTTP at its port for TLS with 404, so the request reaches no user's application. */
async function awaitAnswer({ host }: TraefikContext, site: Site, address: string): Promise<void> {
  const { status, body } = await host.request({ url: `http://${address}:443/`, timeout: 3000 });
  if (status !== 0) return;
  const hint = `See \`kubectl --namespace ${namespace} get service,endpointslices,networkpolicies\`.`;
  throw stillWaiting(site, withReason(`Traefik to answer at ${address}`, body), hint);
}

export const traefikCharm = defineDeployer({
  name,
  field: "ingress",
  options,
  pods: place,

  async keep(context, site) {
    const { config } = context;
    const { api, isLeader } = site;
    const settings = settingsOf(context);
    const { args, hasGateway, nodePorts } = settings;
    if (isLeader) {
      const version = config["gateway-api-version"];
      const own = hasGateway ? await ownDefinitions(context, api, sets.foundation, definitions, version) : [];
      await keepFoundation(context, api, name, namespace, [namespaceManifest(namespace, "restricted"), ...own]);
    }
    await awaitFirstNodes(site, place, config["first-nodes"]);
    if (isLeader) {
      await keepApplied(context, api, sets.resources, classManifests(settings));
      const afresh = (await dropServiceOfOtherType(site, settings)) || context.afresh;
      await keepApplied({ ...context, afresh }, api, sets.workloads, workloadManifests(settings));
    }
    await awaitDeployment(site, place, args && "addons.ingress.args");
    const address = await awaitAddress(site, settings);
    if (hasGateway) await awaitGateway(site);
    await awaitAnswer(context, site, address);
    const served = hasGateway ? "Ingresses and HTTPRoutes" : "Ingresses";
    const where = nodePorts
      ? `port ${nodePorts.http} (HTTP) and ${nodePorts.https} (HTTPS) of the nodes`
      : `http://${address} and https://${address}`;
    return { message: `serves ${served} at ${where}`, addresses: nodePorts ? [] : [`${address}:80`, `${address}:443`] };
  },
});
