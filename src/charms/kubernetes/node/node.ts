/** What makes a machine a Kubernetes node. Workers and control planes both run it. */

import { type Access, hasStatus, Kubernetes, KubernetesError } from "../../../clients/kubernetes/client.ts";
import { kubeconfigFile } from "../../../clients/kubernetes/kubeconfig.ts";
import { annotations, isReady, type Node, readiness } from "../../../clients/kubernetes/objects.ts";
import type { Runtime } from "../../../interfaces/container-runtime.ts";
import { decodeJson } from "../../../interfaces/encoding.ts";
import { type CniProvider, pluginDirectory } from "../../../interfaces/kubernetes-cni.ts";
import type { OrderChannel } from "../../../interfaces/node-orders.ts";
import { active, attempt, type Context, type Host, NotReady, type Status, waiting } from "../../../sdk/index.ts";
import { type Leader, vacate } from "../../machine/disruption.ts";
import { carryOutReboot } from "../../machine/reboot.ts";
import { warnOfRebootWish } from "../../machine/reboot-wish.ts";
import { networkName } from "../networks/cni.ts";
import { type Duty, runNodeDuties } from "./duty.ts";
import { podPathStatus } from "./pod-path.ts";
import { registerAgain } from "./registration.ts";
import { keepProxyRules, type NodeConfig, type NodeInputs, runNodeServices, tendMeanwhile } from "./services.ts";

const versionFile = "/var/lib/keelson/kubelet-version";

export interface NodeContext
  extends Pick<Context, "afresh" | "cluster" | "holds" | "host" | "log" | "memory" | "reboot" | "unit"> {
  readonly config: NodeConfig;
  readonly endpoints: {
    readonly cni: CniProvider;
    readonly "container-runtime": { readonly name: string; readonly runtime: Runtime | undefined };
  };
  flush(): Promise<void>;
}

export interface NodePlan extends Omit<NodeInputs, "runtime" | "hasProxy"> {
  /** The API server has made its default roles. Until then the proxy would be refused, and back off. */
  readonly hasRoles: boolean;
  readonly client: Access;
  /** Returns the credentials of a duty's service. */
  accessAs(identity: string): Promise<Access>;
  /** Removes what `accessAs` has put on the machine, if it puts anything there. */
  dropAccess?(identity: string): Promise<void>;
  readonly leader: Leader & OrderChannel;
  readonly duties: readonly Duty[];
  /** The endpoint that leads to whoever runs DNS, if that is not the leader's. */
  readonly dnsProvider?: { readonly name: string };
  /** Called once the kubelet and the proxy are running with these credentials. */
  onRunning?(): void;
}

/** The runtime reads a directory of Keelson's own that holds one file, so nothing that sorts first can displace it. */
async function putNetworkInForce({ host, config, endpoints: { cni } }: NodeContext, runtime: Runtime): Promise<void> {
  const chosen = cni.available ? cni.inForce(config["default-cni"]) : undefined;
  if (!chosen) return;
  const content = /^\w[\w.-]*$/.test(chosen.file) ? host.read(`${pluginDirectory}/${chosen.file}`) : undefined;
  if (content === undefined) {
    throw new NotReady(
      waiting(`${chosen.application} to put ${chosen.file} in ${pluginDirectory}`, { on: cni, retryIn: 5000 }),
    );
  }
  const name = chosen.file.endsWith(".conflist") ? "in-force.conflist" : "in-force.conf";
  await host.file({ path: `${runtime.cniDirectory}/${name}`, content, mode: 0o600 });
  for (const other of host.list(runtime.cniDirectory))
    if (other !== name) await host.remove(`${runtime.cniDirectory}/${other}`);
  cni.markConfigured(chosen);
}

function hasForeignNetwork({ host }: NodeContext, { cniDirectory }: Runtime): boolean {
  return ["in-force.conflist", "in-force.conf"].some((name) => {
    const content = host.read(`${cniDirectory}/${name}`);
    return content !== undefined && (decodeJson(content) as { name?: unknown } | undefined)?.name !== networkName;
  });
}

async function keepDutyServices(context: NodeContext, plan: NodePlan, runtime: Runtime): Promise<void> {
  for (const { service } of plan.duties) {
    await service?.keep(context, {
      access: () => plan.accessAs(service.identity),
      dropAccess: async () => plan.dropAccess?.(service.identity),
      hasForeignNetwork: hasForeignNetwork(context, runtime),
    });
  }
}

async function statusOfDutyServices(context: NodeContext, { duties }: NodePlan): Promise<Status | undefined> {
  for (const { service } of duties) {
    const status = await service?.status(context);
    if (status) return status;
  }
}

async function hasRegistered(host: Host, kubelet: Access): Promise<boolean> {
  try {
    const node = await new Kubernetes(host, kubelet).get<Node>(`/api/v1/nodes/${host.nodeName}`);
    return !!node?.status?.nodeInfo?.kubeletVersion;
  } catch (error) {
    if (error instanceof KubernetesError) return false;
    throw error;
  }
}

/** Asks as the kubelet, so that `active` also shows that its way to the API and its credentials work. */
async function nodeStatus(context: NodeContext, { kubelet, leader, version }: NodePlan): Promise<Status> {
  const { host, config } = context;
  const api = new Kubernetes(host, kubelet);
  api.watch(`/api/v1/nodes?fieldSelector=metadata.name%3D${host.nodeName}`);
  let node: Node | undefined;
  try {
    node = await api.get<Node>(`/api/v1/nodes/${host.nodeName}`);
  } catch (error) {
    if (!(error instanceof KubernetesError)) throw error;
    const options = { detail: [error.message], retryIn: 1000 };
    if (hasStatus(error, 401)) return waiting("the API server to accept this node's credentials", options);
    return waiting("the API server", { ...options, on: leader });
  }
  await registerAgain(context, node);
  if (!node?.status?.nodeInfo?.kubeletVersion?.startsWith(`v${version}`))
    return waiting(`node ${host.nodeName} to register`);
  if (node.metadata.annotations?.[annotations.cordoned])
    return waiting(`node ${host.nodeName} to be uncordoned`, { on: leader });
  if (node.spec?.unschedulable) {
    const remedy = `\`kubectl uncordon ${host.nodeName}\` undoes that.`;
    context.log.warn(`node ${host.nodeName} is cordoned, so it gets no new pods. ${remedy}`);
  }
  if (isReady(node)) return active();
  if (config["external-network"]) return active("registered, and not Ready until there is a pod network");
  return waiting(`node ${host.nodeName} to be Ready`, {
    detail: [readiness(node)?.message ?? "The kubelet has not reported yet."],
  });
}

export async function runNode(context: NodeContext, plan: NodePlan): Promise<Status> {
  const { host, config, endpoints } = context;
  const { cni, "container-runtime": runtimeEndpoint } = endpoints;
  const client = kubeconfigFile("client", plan.client);
  await host.file(client);
  cni.send({ isMaster: plan.isMaster, kubeconfig: client.content });
  const { runtime } = runtimeEndpoint;
  if (!runtime) return waiting("the container runtime", { on: runtimeEndpoint });
  const isNew = host.read(versionFile) === undefined;
  await runNodeDuties(context, plan.duties, plan.leader);
  const network = await attempt(() => putNetworkInForce(context, runtime));
  const dutyObstacle = await attempt(() => keepDutyServices(context, plan, runtime));
  // A node that has pods is tended meanwhile, and one that is new gets none.
  if (dutyObstacle && isNew) throw dutyObstacle;

  await warnOfRebootWish(context);
  const rebooting = await attempt(() => carryOutReboot(context, plan.leader));
  // Until its turn has come and its pods have left, a node goes on running the version that it has.
  const running = host.read(versionFile) ?? plan.version;
  const notYet =
    rebooting ??
    (await attempt(async () => {
      if (running === plan.version) return;
      await host.artifact(`kubelet@${plan.version}`);
      await host.artifact(`kube-proxy@${plan.version}`);
      vacate(host, plan.leader, `upgrade to ${plan.version}`, config["drain-timeout"]);
    }));
  await context.flush();
  const version = notYet ? running : plan.version;
  // A proxy that finds no address on its Node waits a second before it looks again, so a new node's comes second.
  const hasProxy = plan.hasRoles && (!isNew || (await hasRegistered(host, plan.kubelet)));
  const obstacle = await attempt(() => runNodeServices(context, { ...plan, runtime, version, hasProxy }));
  if ((obstacle || notYet) && !isNew) await tendMeanwhile(host, version);
  // A node whose services fail may be rebooted for just that reason.
  if (obstacle) throw rebooting ?? obstacle;
  if (!plan.hasRoles) return waiting("the API server", { on: plan.leader });
  if (!hasProxy) {
    const status = await nodeStatus(context, plan);
    return status.kind === "active" ? waiting(`node ${host.nodeName} to register`, { retryIn: 100 }) : status;
  }
  plan.onRunning?.();
  if (notYet) throw notYet;
  await host.file({ path: versionFile, content: plan.version });
  plan.leader.requestDrain(undefined);

  if (network) throw network;
  if (!config["external-network"] && !cni.available) return waiting(cni.missing(), { on: cni });
  const status = await nodeStatus(context, plan);
  if (status.kind !== "active") return status;
  await keepProxyRules(host, plan.version);
  if (dutyObstacle) throw dutyObstacle;
  const unfinished = await statusOfDutyServices(context, plan);
  if (unfinished) return unfinished;
  if (config["external-network"]) return status;
  return podPathStatus(context, {
    network: host.read(`${runtime.cniDirectory}/in-force.conflist`),
    serviceCidr: config["service-cidr"],
    dns: plan.dns,
    access: plan.proxy,
    dnsProvider: plan.dnsProvider ?? plan.leader,
    occasion: JSON.stringify([
      plan.version,
      config["kubelet-extra-args"],
      config["kubelet-settings"],
      config["kube-proxy-settings"],
    ]),
  });
}
