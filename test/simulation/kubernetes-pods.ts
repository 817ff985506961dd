/** A model of pods: CoreDNS's, which follow their Deployment, and those that a test adds as a user's. */
import { failure, ok, readyCondition } from "./api-answers.ts";

const dnsDeployment = "/apis/apps/v1/namespaces/kube-system/deployments/coredns";
const ownerReferences = [{ kind: "ReplicaSet", controller: true }];

export class FakePods extends Map {
  /** The name of each pod that was evicted, in order. */
  evicted = [];

  constructor(
    private readonly world,
    private readonly kubernetes,
  ) {
    super();
  }

  add(name, node, { metadata = {}, spec = {}, ...more } = {}) {
    const creationTimestamp = new Date(this.world.clock.now()).toISOString();
    this.set(name, {
      metadata: { name, namespace: "default", uid: this.kubernetes.newUid(), creationTimestamp, ...metadata },
      spec: { nodeName: node, ...spec },
      node,
      status: { conditions: readyCondition(true) },
      ...more,
    });
    this.kubernetes.changed("pods");
    return `${this.get(name).metadata.namespace}/${name}`;
  }

  /** Nothing would make it again, so evicting it must have been confirmed. */
  addBare(name, node) {
    return this.add(name, node, { precious: true });
  }

  /** A controller's pod with `emptyDir` data, so evicting it must have been confirmed. */
  addScratch(name, node) {
    return this.add(name, node, {
      metadata: { ownerReferences },
      spec: { volumes: [{ emptyDir: {} }] },
      precious: true,
    });
  }

  /** A controller's pod that tolerates a cordon, so its successor lands on the same node at once. */
  addTolerant(name, node) {
    return this.add(name, node, { metadata: { ownerReferences }, tolerant: true });
  }

  private remove(name) {
    if (this.delete(name)) this.kubernetes.changed("pods");
  }

  get dns() {
    return [...this.values()].filter((pod) => pod.dns);
  }

  /** One step of the controllers and the scheduler. */
  tick() {
    const { kubernetes, world } = this;
    const isUp = (name) => world.machines.get(name)?.runs("kubelet");
    for (const { metadata, node } of this.dns) if (!isUp(node)) this.remove(metadata.name);
    const { replicas = 0, template } = kubernetes.applied.get(dnsDeployment)?.spec ?? {};
    const annotations = template?.metadata.annotations;
    const { dns } = this;
    const outdated = dns.filter(({ metadata }) => JSON.stringify(metadata.annotations) !== JSON.stringify(annotations));
    const open = [...kubernetes.nodes.values()].filter((node) => isUp(node.metadata.name) && !node.spec?.unschedulable);
    if (dns.length > replicas) return this.remove((outdated[0] ?? dns[0]).metadata.name);
    if (dns.length - outdated.length === replicas || open.length === 0 || kubernetes.creationFault) return;
    const serial = kubernetes.newVersion();
    this.add(`coredns-${serial}`, open[serial % open.length].metadata.name, {
      metadata: { namespace: "kube-system", annotations, ownerReferences },
      dns: true,
      status: { conditions: readyCondition(!kubernetes.podFault) },
    });
  }

  /** Nothing, for a path that is not about pods. */
  answer(method, path, searchParams) {
    const [matched, namespace, name] = /^\/api\/v1(?:\/namespaces\/([^/]+))?\/pods(?:\/([^/]+))?/.exec(path) ?? [];
    if (!matched) return;
    if (!name) return ok({ items: this.select(namespace, searchParams) });
    const pod = this.get(name);
    if (!pod) return failure(404, "not found");
    if (method === "POST") return this.evict(pod);
    if (method === "DELETE") this.remove(name);
    return ok(pod);
  }

  private select(namespace, searchParams) {
    const node = searchParams.get("fieldSelector")?.split("=")[1];
    const selector = searchParams.get("labelSelector");
    if (selector) return selector === "k8s-app=kube-dns" ? this.dns : [];
    return [...this.values()].filter(
      (pod) => (!node || pod.node === node) && (!namespace || pod.metadata.namespace === namespace),
    );
  }

  private evict({ metadata: { name, namespace }, node, budget, precious, tolerant }) {
    if (budget) {
      const causes = [{ reason: "DisruptionBudget", message: `The disruption budget ${budget} needs 1 healthy pods` }];
      return failure(429, "Cannot evict pod", { details: { causes } });
    }
    if (precious && !this.kubernetes.confirmed.has(`${namespace}/${name}`))
      this.world.violate(`the pod ${namespace}/${name} was evicted and never named`);
    this.evicted.push(name);
    this.remove(name);
    if (tolerant) this.addTolerant(`${name}-next`, node);
    return ok();
  }
}
