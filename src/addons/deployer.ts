/** The charm of an add-on that consists of objects in Kubernetes. Its leader applies them, and every unit checks them. */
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
import { blocked, type Charm, type Context, defineCharm, type Status, terminated, waiting } from "../sdk/index.ts";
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

export interface Deployer<O extends Options> {
  readonly name: string;
  readonly options: O;
  /** Every pod of the add-on is in this namespace, and has these labels. */
  readonly pods: Omit<Place, "name">;
  /** Applies the sets if the unit leads, and returns once the add-on does its job. Until then it throws `NotReady`. */
  keep(context: DeployerContext<O>, site: Site): Promise<Status>;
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

export function defineDeployer<O extends Options>(deployer: Deployer<O>): Charm<O, typeof endpoints> {
  return defineCharm({
    name: deployer.name,
    options: deployer.options,
    endpoints,

    async reconcile(context) {
      const control = context.endpoints["kube-api"];
      if (!control.apiServer) return waiting("the API server", { on: control });
      return atApiServer(context, (site) => deployer.keep(context, site));
    },

    async remove(context) {
      const { apiServer, isEnding } = context.endpoints["kube-api"];
      if (!isEnding || !apiServer) return terminated();
      return atApiServer(context, async (site) => {
        await uninstall(deployer, context, site);
        return terminated();
      });
    },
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
