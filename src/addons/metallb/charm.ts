import { randomBytes } from "node:crypto";
import type { Secret, Service } from "kubernetes-types/core/v1.js";
import { decodeSettings, settingsOption } from "../../charms/machine/settings.ts";
import { type Kubernetes, pathOf } from "../../clients/kubernetes/client.ts";
import { keepApplied } from "../../clients/kubernetes/manifests.ts";
import type { Node, Stored } from "../../clients/kubernetes/objects.ts";
import { withReason } from "../../clients/kubernetes/reasons.ts";
import { blocked, NotReady, option, splitItems } from "../../sdk/index.ts";
import { type DefinitionFile, ownDefinitions } from "../definitions.ts";
import { type DeployerContext, defineDeployer, keepFoundation, setsOf } from "../deployer.ts";
import { awaitDaemonSet, awaitDeployment, awaitFirstNodes, type Site, stillWaiting } from "../rollout.ts";
import { workloadOptions } from "../workload-field.ts";
import { namespaceManifest } from "../workload-manifests.ts";
import {
  apiVersion,
  controller,
  keySecret,
  namespace,
  poolManifests,
  poolName,
  speaker,
  workloadManifests,
} from "./manifests.ts";
import { formatRange, overlap, partOfSubnet, type Range, rangesIn } from "./ranges.ts";

const name = "metallb";
const sets = setsOf(name);
/** A status names only this many ranges. */
const mostShown = 8;

export const definitions: DefinitionFile = {
  name: "metallb-definitions",
  group: "metallb.io",
  url: (version) =>
    `https://raw.githubusercontent.com/metallb/metallb/v${version}/config/manifests/metallb-native.yaml`,
};

const options = {
  ...workloadOptions,
  addresses: option.string("The ranges to give addresses from. With none, the subnet's spare addresses are used."),
  "first-spare": option.int("The first spare address in the machines' /24, if the provider keeps any.", 0, 0, 255),
  "last-spare": option.int("The last of those.", 0, 0, 255),
  "controller-settings": settingsOption("addons.loadBalancer.controller"),
  "speaker-settings": settingsOption("addons.loadBalancer.speaker"),
};
type MetallbContext = DeployerContext<typeof options>;

function poolOf({ config, host, log }: MetallbContext, isLeader: boolean): Range[] {
  const given = rangesIn(...splitItems(config.addresses));
  if (config["last-spare"] === 0) return given;
  const spare = partOfSubnet(host.address, { first: config["first-spare"], last: config["last-spare"] });
  const astray = given.find((range) => !overlap(range, spare));
  if (astray && isLeader)
    log.warn(
      `${formatRange(astray)} is outside the machines' subnet, so it answers only once you route it there. \`loadBalancer: true\` needs no route`,
    );
  return given.length > 0 ? given : [spare];
}

/** A plan cannot know the address of a host that has yet to join. To give that away would cut the node off. */
async function refuseNodeAddresses({ afresh, memory }: MetallbContext, site: Site, pool: Range[]): Promise<void> {
  const key = "pool that is clear of the nodes";
  if (!afresh && memory.get(key) === JSON.stringify(pool)) return;
  memory.delete(key);
  for (const { metadata, status } of await site.api.list<Node>("/api/v1/nodes")) {
    for (const { address } of status?.addresses ?? []) {
      if (!rangesIn(address).some((own) => pool.some((range) => overlap(range, own)))) continue;
      const hint = "Take it out of addons.loadBalancer.addresses in the cluster file.";
      const message = `the load balancer's addresses include ${address}, which is that of node ${metadata.name}`;
      throw new NotReady(blocked(message, { on: site.on, hint }));
    }
  }
  memory.set(key, JSON.stringify(pool));
}

/** The key lives in its Secret alone, so every leader applies the same one. */
async function sharedKey({ memory }: MetallbContext, api: Kubernetes): Promise<string> {
  const stored = (await api.get<Secret>(pathOf(keySecret)))?.data?.secretkey;
  const key = stored ?? memory.get("key") ?? Buffer.from(randomBytes(32).toString("hex")).toString("base64");
  memory.set("key", key);
  return String(key);
}

interface ConfigurationState {
  readonly status?: { readonly result?: string; readonly errorSummary?: string };
}

/** Its pods are ready as soon as they run. Each also reports whether it has taken up the pools, users' own included. */
async function awaitConfiguration(site: Site, pods: number): Promise<void> {
  const path = `/apis/${apiVersion}/namespaces/${namespace}/configurationstates`;
  const states = await site.api.list<Stored<ConfigurationState>>(path);
  const lagging = states.find(({ status }) => status?.result !== "Valid");
  const hint = `See \`kubectl --namespace ${namespace} get configurationstates,ipaddresspools\`.`;
  if (lagging) {
    const what = `MetalLB's ${lagging.metadata.name} to accept its configuration`;
    throw stillWaiting(site, withReason(what, lagging.status?.errorSummary), hint);
  }
  if (states.length < pods) throw stillWaiting(site, "each of MetalLB's pods to read its configuration", hint);
  const pool = await site.api.get<{ status?: object }>(
    `/apis/${apiVersion}/namespaces/${namespace}/ipaddresspools/${poolName}`,
  );
  if (!pool?.status) throw stillWaiting(site, "MetalLB's controller to take up the addresses", hint);
}

/** A Service would go on showing an address at which nothing answers, and kube-proxy would go on claiming it. */
async function takeAddressesBack(api: Kubernetes): Promise<void> {
  const mark = "metallb.io/ip-allocated-from-pool";
  for (const { metadata } of await api.list<Stored<Service>>("/api/v1/services")) {
    if (metadata.annotations?.[mark] !== poolName) continue;
    const path = pathOf({ apiVersion: "v1", kind: "Service", metadata });
    await api.patch(`${path}/status`, { status: { loadBalancer: { ingress: null } } });
    await api.patch(path, { metadata: { annotations: { [mark]: null } } });
  }
}

export const metallbCharm = defineDeployer({
  name,
  field: "loadBalancer",
  options,
  pods: { namespace, labels: { app: "metallb" } },
  tidy: takeAddressesBack,

  async keep(context, site) {
    const { config } = context;
    const { version } = config;
    const { api, isLeader } = site;
    const controllerArgs = decodeSettings(config["controller-settings"]).args;
    const speakerArgs = decodeSettings(config["speaker-settings"]).args;
    const pool = poolOf(context, isLeader);
    if (isLeader) {
      const own = await ownDefinitions(context, api, sets.foundation, definitions, version);
      await keepFoundation(context, api, name, namespace, [namespaceManifest(namespace, "privileged"), ...own]);
    }
    await awaitFirstNodes(site, controller, config["first-nodes"]);
    if (isLeader) {
      await refuseNodeAddresses(context, site, pool);
      await keepApplied(context, api, sets.resources, poolManifests(pool.map(formatRange)));
      const key = await sharedKey(context, api);
      await keepApplied(context, api, sets.workloads, workloadManifests({ version, key, controllerArgs, speakerArgs }));
    }
    await awaitDeployment(site, controller, controllerArgs && "addons.loadBalancer.controller.args");
    const speakers = await awaitDaemonSet(site, speaker, speakerArgs && "addons.loadBalancer.speaker.args");
    await awaitConfiguration(site, speakers + 1);
    const addresses = pool.slice(0, mostShown).map(formatRange);
    const more = pool.length > mostShown ? ", and more" : "";
    return { message: `gives LoadBalancer Services addresses from ${addresses.join(", ")}${more}`, addresses };
  },
});
