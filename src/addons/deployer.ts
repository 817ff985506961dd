/** The charm of an add-on that consists of objects in Kubernetes. Its leader applies them, and every unit checks them. */

import { describeError } from "../basics/errors.ts";
import { hasStatus, Kubernetes, KubernetesError } from "../clients/kubernetes/client.ts";
import { localApiServer } from "../clients/kubernetes/kubeconfig.ts";
import { dropApplied, keepApplied } from "../clients/kubernetes/manifests.ts";
import {
  type AnyObject,
  isReady,
  type Namespace,
  type Node,
  type Pod,
  podName,
} from "../clients/kubernetes/objects.ts";
import { whyStillThere, withReason } from "../clients/kubernetes/reasons.ts";
import { kubeApi } from "../interfaces/kube-api.ts";
import type { Installation } from "../model/state/installations.ts";
import {
  active,
  blocked,
  type Charm,
  type Context,
  defineCharm,
  NotReady,
  type Status,
  terminated,
  waiting,
} from "../sdk/index.ts";
import type { Options } from "../sdk/options.ts";
import type { AddonApplication } from "./addon.ts";
import { type Belongings, occupantsOf } from "./occupants.ts";
import { podsPathOf, type Site, stillWaiting } from "./rollout.ts";
import type { Place } from "./workload-manifests.ts";

const endpoints = { "kube-api": kubeApi.requirer };

export type DeployerContext<O extends Options> = Context<O, typeof endpoints>;
type ApplyContext = Pick<Context, "afresh" | "host" | "log" | "memory">;

/** An add-on's objects are in three sets, which are applied in this order and removed in the opposite one. */
export const setsOf = (name: string) => ({
  /** Its namespace and its definitions, which users' objects may be in. */
  foundation: `${name}-foundation`,
  /** Its pods, with all that they need. */
  workloads: name,
  /** What those pods serve. */
  resources: `${name}-resources`,
});

/** What an add-on does, in one line and in users' words, and the addresses at which it does that. */
export interface Working {
  readonly message: string;
  readonly addresses?: readonly string[];
}

export interface Deployer<O extends Options> {
  readonly name: string;
  /** Users know the add-on by the name of its field under `addons`. */
  readonly field: string;
  readonly options: O;
  /** Every pod of the add-on is in this namespace, and has these labels. */
  readonly pods: Omit<Place, "name">;
  /** Applies the sets if the unit leads, and returns once the add-on does its job. Until then it throws `NotReady`. */
  keep(context: DeployerContext<O>, site: Site): Promise<Working>;
  /** Takes back what its pods have written to others' objects. It is called once they have stopped for good. */
  tidy?(api: Kubernetes): Promise<void>;
}

/** Applies the foundation. What has left it is deleted only if nothing of a user's would go with it. */
export async function keepFoundation(
  context: ApplyContext,
  api: Kubernetes,
  name: string,
  namespace: string,
  manifests: readonly AnyObject[],
): Promise<void> {
  const sets = setsOf(name);
  const own: Belongings = { namespace, sets: Object.values(sets) };
  const kept = await keepApplied(context, api, sets.foundation, manifests);
  const isKnown = (holder: string): boolean => context.memory.has(`occupied:${holder}`);
  const erase: string[] = [];
  for (const holder of kept.filter((each) => context.afresh || !isKnown(each))) {
    const [first, ...others] = await occupantsOf(api, holder, own);
    if (!first) erase.push(holder);
    if (!first || isKnown(holder)) continue;
    const more = others.length > 0 ? ` and ${others.length} more` : "";
    context.log.event(`kept ${holder} for the sake of ${first}${more}`);
    context.memory.set(`occupied:${holder}`, true);
  }
  if (erase.length > 0) await keepApplied(context, api, sets.foundation, manifests, { erase });
}

/** Returns whether there are pods left on nodes that are not Ready. Those cannot be seen to stop. */
async function awaitNoPods(site: Site, pods: Omit<Place, "name">): Promise<boolean> {
  const { api } = site;
  // A pod that has the labels and no owner is a user's, and nothing is going to delete it.
  const left = (await api.list<Pod>(podsPathOf(pods))).filter(({ metadata }) => metadata.ownerReferences?.length);
  for (const pod of left) {
    const node = pod.spec?.nodeName ? await api.get<Node>(`/api/v1/nodes/${pod.spec.nodeName}`) : undefined;
    if (node && !isReady(node)) continue;
    throw stillWaiting(site, withReason(`pod ${podName(pod)} to stop`, await whyStillThere(api, { kind: "Pod" }, pod)));
  }
  return left.length > 0;
}

/** Every unit does this, so it needs no leader, and one that applied the sets a moment ago also takes them away. */
async function uninstall<O extends Options>(deployer: Deployer<O>, context: ApplyContext, site: Site): Promise<void> {
  const { name, pods } = deployer;
  const { api } = site;
  const sets = setsOf(name);
  await dropApplied(context, api, sets.resources);
  await dropApplied(context, api, sets.workloads);
  const hasStragglers = await awaitNoPods(site, pods);
  await deployer.tidy?.(api);
  await keepFoundation(context, api, name, pods.namespace, []);
  const namespace = await api.get<Namespace>(`/api/v1/namespaces/${pods.namespace}`);
  if (!namespace?.metadata.deletionTimestamp || hasStragglers) return;
  const reason = await whyStillThere(api, { kind: "Namespace" }, namespace);
  throw stillWaiting(site, withReason(`the namespace ${pods.namespace} to go`, reason));
}

async function atApiServer(context: DeployerContext<Options>, work: (site: Site) => Promise<Status>): Promise<Status> {
  const { config, host, unit } = context;
  const on = context.endpoints["kube-api"];
  const { ca, identity } = await host.certificate("admin");
  const api = new Kubernetes(host, { server: localApiServer, ca, identity });
  try {
    return await work({ api, on, isLeader: unit.leader, hasExternalNetwork: config["external-network"] === true });
  } catch (error) {
    if (hasStatus(error, 422)) {
      const hint = "Mend the add-on's settings in the cluster file, or remove what is in their way.";
      return blocked(error.message, { on, hint, retryIn: 10_000 });
    }
    if (!(error instanceof KubernetesError) || !error.canHeal) throw error;
    return waiting("the API server", { on, detail: [error.message], retryIn: 1000 });
  }
}

const healthOf = ({ kind }: Status): Installation["health"] =>
  kind === "active" ? "healthy" : kind === "blocked" || kind === "error" ? "failed" : "progressing";

/** Runs a pass, and tells `status` how it ended. An add-on that is briefly unwell still has the addresses that it had. */
async function described(
  { field, pods }: Pick<Deployer<Options>, "field" | "pods">,
  context: DeployerContext<Options>,
  pass: () => Promise<Status>,
): Promise<Status> {
  const { config, memory, unit } = context;
  const describe = (status: Status): Status => {
    const addresses = (memory.get("addresses") as Working["addresses"]) ?? [];
    const about = { name: field, namespace: pods.namespace, version: String(config.version), addresses };
    const isShown = unit.leader && status.kind !== "terminated";
    context.describes(isShown ? [{ kind: "addon", ...about, health: healthOf(status), message: status.message }] : []);
    return status;
  };
  try {
    return describe(await pass());
  } catch (error) {
    describe(error instanceof NotReady ? error.status : { kind: "error", message: describeError(error) });
    throw error;
  }
}

export function defineDeployer<O extends Options>(deployer: Deployer<O>): Charm<O, typeof endpoints> {
  async function reconcile(context: DeployerContext<O>): Promise<Status> {
    const control = context.endpoints["kube-api"];
    if (!control.apiServer) return waiting("the API server", { on: control });
    return atApiServer(context, async (site) => {
      const { message, addresses } = await deployer.keep(context, site);
      context.memory.set("addresses", addresses);
      return active(message);
    });
  }

  async function remove(context: DeployerContext<O>): Promise<Status> {
    const { apiServer, isEnding } = context.endpoints["kube-api"];
    context.memory.delete("addresses");
    if (!isEnding || !apiServer) return terminated();
    return atApiServer(context, async (site) => {
      await uninstall(deployer, context, site);
      return terminated();
    });
  }

  return defineCharm({
    name: deployer.name,
    options: deployer.options,
    endpoints,
    reconcile: (context) => described(deployer, context, () => reconcile(context)),
    remove: (context) => described(deployer, context, () => remove(context)),
  });
}

/** Returns the parts of a deployer's application that are the same for every one. */
export function deployerApplication(
  charm: Charm,
  certificates: AddonApplication<unknown>["certificates"] = {},
): Pick<AddonApplication<unknown>, "charm" | "certificates" | "relations"> {
  return {
    charm,
    certificates: {
      admin: { commonName: `keelson:${charm.name}:{node}`, organization: "system:masters", usages: ["client"] },
      ...certificates,
    },
    relations: [{ endpoint: "kube-api", controlPlaneEndpoint: "kube-api" }],
  };
}
