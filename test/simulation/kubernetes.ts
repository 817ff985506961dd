/** A model of the API server, the kubelets and the few controllers that the charms wait for. */
import { applyPatch } from "../../src/model/merge-patch.ts";

const ok = (value = {}) => ({ status: 200, body: JSON.stringify(value) });
const failure = (status, message, more = {}) => ({ status, body: JSON.stringify({ message, ...more }) });
const condition = (ready) => [{ type: "Ready", status: ready ? "True" : "False" }];

export class FakeKubernetes {
  nodes = new Map();
  pods = new Map();
  applied = new Map();
  /** Calls that changed a Node, as `METHOD name`. */
  nodeWrites = [];
  /** Set by a test to answer a call in the server's place. */
  intercept = (_method, _path, _body) => undefined;
  /** Set by a test: no CoreDNS pod starts, and this is its last event. */
  podFault;
  leases = new Map();
  private hasDefaultAccount = false;
  private version = 0;
  private watchers = new Set();

  constructor(private readonly world) {}

  watch(path, onData) {
    const watcher = { path, onData };
    this.watchers.add(watcher);
    this.world.clock.after(1, () => this.watchers.has(watcher) && onData());
    return () => this.watchers.delete(watcher);
  }

  private changed(kind, name = "") {
    for (const watcher of this.watchers) {
      const only = /metadata\.name%3D([\w-]+)/.exec(watcher.path)?.[1];
      if (watcher.path.includes(`/${kind}`) && (!only || only === name))
        this.world.clock.after(1, () => this.watchers.has(watcher) && watcher.onData());
    }
  }

  putNode(node) {
    const { name } = node.metadata;
    if (JSON.stringify(node) === JSON.stringify(this.nodes.get(name))) return;
    this.nodes.set(name, applyPatch(node, { metadata: { resourceVersion: `${++this.version}` } }));
    this.changed("nodes", name);
  }

  addPod(name, node, more = {}) {
    const creationTimestamp = new Date(this.world.clock.now()).toISOString();
    this.pods.set(name, {
      metadata: { name, namespace: "default", creationTimestamp },
      node,
      status: { conditions: condition(true) },
      ...more,
    });
    this.changed("pods");
  }

  private deletePod(name) {
    if (this.pods.delete(name)) this.changed("pods");
  }

  /** One step of what Kubernetes does by itself. */
  tick() {
    const { world } = this;
    const machines = [...world.machines.values()];
    if (!machines.some((machine) => machine.servesApi())) return;
    for (const machine of machines.filter((each) => each.kubeletIsHeard())) {
      const node = this.nodes.get(machine.name);
      if (!node) {
        if (!machine.isControlPlane)
          world.violate(`the kubelet of ${machine.name} registered before its Node was made`);
        this.putNode({ metadata: { name: machine.name } });
      }
      const ready = machine.runs("containerd") && machine.system.list("/etc/keelson/cni").length > 0;
      const status = { conditions: condition(ready), nodeInfo: { kubeletVersion: `v${machine.versionOf("kubelet")}` } };
      this.putNode({ ...this.nodes.get(machine.name), status });
    }
    this.renewLease("kube-scheduler", machines);
    if (!this.renewLease("kube-controller-manager", machines)) return;
    this.hasDefaultAccount = true;
    const isUp = (name) => world.machines.get(name)?.runs("kubelet");
    for (const [name, pod] of this.pods) if (pod.dns && !isUp(pod.node)) this.deletePod(name);
    const replicas = this.applied.get("/apis/apps/v1/namespaces/kube-system/deployments/coredns")?.spec.replicas ?? 0;
    const dns = [...this.pods.values()].filter((pod) => pod.dns);
    const open = [...this.nodes.values()].filter((node) => isUp(node.metadata.name) && !node.spec?.unschedulable);
    if (dns.length > replicas) this.deletePod(dns[0].metadata.name);
    if (dns.length < replicas && open.length > 0) {
      this.addPod(`coredns-${++this.version}`, open[this.version % open.length].metadata.name, {
        dns: true,
        status: { conditions: condition(!this.podFault) },
      });
    }
  }

  /** A lease stays with a process that has ended until 15 s after its last renewal. */
  private renewLease(name, machines) {
    const { clock } = this.world;
    const candidates = machines
      .filter((machine) => machine.runs(name) && machine.servesApi())
      .map((machine) => `${machine.name}_${machine.system.systemd.running(name).starts}`);
    const held = this.leases.get(name);
    const holderIdentity = candidates.includes(held?.holderIdentity)
      ? held.holderIdentity
      : clock.now() - (held?.renewTime ?? 0) > 15_000 && candidates[0];
    if (holderIdentity) this.leases.set(name, { holderIdentity, renewTime: clock.now() });
    return Boolean(holderIdentity);
  }

  get dnsAnswers() {
    return !this.podFault && [...this.pods.values()].some((pod) => pod.dns);
  }

  answer(method, url, body) {
    const { pathname: path, searchParams } = new URL(url);
    const sent = body && JSON.parse(body);
    const intercepted = this.intercept(method, path, sent);
    if (intercepted) return intercepted;
    if (path.startsWith("/readyz")) return ok();
    if (path.includes("/persistentvolume")) return ok({ items: [] });
    if (path.includes("/leases/")) return ok({ spec: this.leases.get(path.split("/").pop()) });
    if (path.startsWith("/api/v1/nodes")) return this.answerNodes(method, path.split("/")[4], sent);
    if (path.endsWith("/pods")) {
      const node = searchParams.get("fieldSelector")?.split("=")[1];
      return ok({ items: [...this.pods.values()].filter((pod) => (node ? pod.node === node : pod.dns)) });
    }
    if (path.includes("/pods/")) {
      const name = path.split("/")[6];
      const budget = method === "POST" && this.pods.get(name)?.budget;
      if (budget)
        return failure(429, "Cannot evict pod", {
          details: {
            causes: [{ reason: "DisruptionBudget", message: `The disruption budget ${budget} needs 1 healthy pods` }],
          },
        });
      this.deletePod(name);
      return ok();
    }
    if (path.endsWith("/events"))
      return ok({ items: this.podFault ? [{ metadata: { resourceVersion: "1" }, ...this.podFault }] : [] });
    if (path.endsWith("/serviceaccounts/default")) return this.hasDefaultAccount ? ok() : failure(404, "not found");
    if (method === "PATCH") this.applied.set(path, sent);
    return this.applied.has(path) ? ok(this.applied.get(path)) : failure(404, "not found");
  }

  private answerNodes(method, name, sent) {
    if (method === "GET" && !name) return ok({ items: [...this.nodes.values()] });
    const node = this.nodes.get(name ?? sent.metadata.name);
    if (method === "POST" && node) return failure(409, "already exists");
    if (method !== "POST" && !node) return failure(404, "not found");
    if (method === "GET") return ok(node);
    const stamp = sent?.metadata?.resourceVersion;
    if (stamp && stamp !== node.metadata.resourceVersion) return failure(409, "the object has been modified");
    this.nodeWrites.push(`${method} ${name ?? sent.metadata.name}`);
    if (method === "DELETE") {
      this.nodes.delete(name);
      this.changed("nodes", name);
    } else this.putNode(applyPatch(node ?? {}, sent));
    const subnets = [...this.nodes.values()].flatMap(({ spec }) => spec?.podCIDR ?? []);
    if (new Set(subnets).size < subnets.length) this.world.violate("two nodes have the same pod subnet");
    return ok();
  }
}
