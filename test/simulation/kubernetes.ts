/** A model of the API server, the kubelets and the few controllers that the charms wait for. */
import { applyPatch } from "../../src/basics/merge-patch.ts";
import { failure, ok, readyCondition } from "./api-answers.ts";
import { answerDiscovery } from "./kubernetes-discovery.ts";
import { FakePods } from "./kubernetes-pods.ts";
import { FakeStorage } from "./kubernetes-storage.ts";

/** How long a kubelet may be silent before its node is no longer Ready. */
const nodeGracePeriod = 50_000;
const appliedByKeelson = [{ manager: "keelson", operation: "Apply" }];

export class FakeKubernetes {
  nodes = new Map();
  readonly pods: FakePods;
  readonly storage: FakeStorage;
  /** Every other object, by its path. */
  applied = new Map();
  /** The claims and pods, as `namespace/name`, whose loss a plan listed and the user confirmed. */
  readonly confirmed = new Set();
  /** Calls that changed a Node, as `METHOD name`. */
  nodeWrites = [];
  /** Set by a test to answer a call in the server's place. */
  intercept = (_method, _path, _body) => undefined;
  /** Set by a test: no CoreDNS pod starts, and this is its last event. */
  podFault;
  /** Set by a test: no CoreDNS pod is created, and this is the Deployment's `ReplicaFailure`. */
  creationFault;
  leases = new Map();
  private hasDefaultAccount = false;
  private version = 0;
  private watchers = new Set();
  /** By node name: when its kubelet was last heard, and which start of that kubelet has registered. */
  private heardAt = new Map();
  private registered = new Map();
  /** The workers' Nodes that their own kubelets have made, and that Keelson has yet to give their taints. */
  private selfMade = new Set();

  constructor(private readonly world) {
    this.pods = new FakePods(world, this);
    this.storage = new FakeStorage(world, this);
  }

  newVersion() {
    return ++this.version;
  }

  newUid() {
    return `00000000-0000-0000-0000-${`${this.newVersion()}`.padStart(12, "0")}`;
  }

  watch(path, onData) {
    const watcher = { path, onData };
    this.watchers.add(watcher);
    this.world.clock.after(1, () => this.watchers.has(watcher) && onData());
    return () => this.watchers.delete(watcher);
  }

  changed(kind, name = "") {
    for (const watcher of this.watchers) {
      const only = /metadata\.name%3D([\w-]+)/.exec(watcher.path)?.[1];
      if (watcher.path.includes(`/${kind}`) && (!only || only === name))
        this.world.clock.after(1, () => this.watchers.has(watcher) && watcher.onData());
    }
  }

  putNode(node) {
    const { name } = node.metadata;
    if (JSON.stringify(node) === JSON.stringify(this.nodes.get(name))) return;
    const { uid = this.newUid() } = node.metadata;
    this.nodes.set(name, applyPatch(node, { metadata: { uid, resourceVersion: `${this.newVersion()}` } }));
    this.changed("nodes", name);
  }

  /** As `kubectl delete node` does. */
  deleteNode(name) {
    this.nodes.delete(name);
    this.changed("nodes", name);
  }

  /** One step of what Kubernetes does by itself. */
  tick() {
    const machines = [...this.world.machines.values()];
    const isServing = machines.some((machine) => machine.servesApi());
    if (isServing) {
      for (const machine of machines.filter((each) => each.kubeletIsHeard())) this.hearKubelet(machine);
      if (this.renewLease("kube-scheduler", machines)) this.requireMarks();
    }
    // A controller manager that takes over gives every node its whole grace period again.
    if (!isServing || !this.renewLease("kube-controller-manager", machines)) return this.heardAt.clear();
    this.hasDefaultAccount = true;
    this.noticeSilence();
    this.pods.tick();
    this.storage.tick();
  }

  private requireMarks() {
    for (const name of this.selfMade) {
      if (!this.nodes.get(name)?.spec?.podCIDR) this.world.violate(`a pod could land on ${name} ahead of its taints`);
    }
    this.selfMade.clear();
  }

  /** A kubelet registers once, as it starts. After that it only updates a Node that is there. */
  private hearKubelet(machine) {
    const { name } = machine;
    const start = `${machine.address} ${machine.system.systemd.running("kubelet").starts}`;
    if (this.registered.get(name) !== start) {
      this.registered.set(name, start);
      if (!this.nodes.has(name) && !machine.isControlPlane) this.selfMade.add(name);
      const labels = { "kubernetes.io/hostname": name, "kubernetes.io/os": "linux" };
      this.putNode(applyPatch(this.nodes.get(name) ?? {}, { metadata: { name, labels } }));
    }
    if (!this.nodes.has(name)) return;
    this.heardAt.set(name, this.world.clock.now());
    const ready = machine.runs("containerd") && machine.system.list("/etc/keelson/cni").length > 0;
    const nodeInfo = { kubeletVersion: `v${machine.versionOf("kubelet")}` };
    this.putNode({ ...this.nodes.get(name), status: { conditions: readyCondition(ready), nodeInfo } });
  }

  private noticeSilence() {
    const now = this.world.clock.now();
    for (const [name, node] of this.nodes) {
      if (!this.heardAt.has(name)) this.heardAt.set(name, now);
      if (now - this.heardAt.get(name) <= nodeGracePeriod) continue;
      const conditions = [{ type: "Ready", status: "Unknown", message: "Kubelet stopped posting node status." }];
      this.putNode({ ...node, status: { ...node.status, conditions } });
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
    return !this.podFault && this.pods.dns.length > 0;
  }

  get publishesUnreadyDns() {
    return !!this.applied.get("/api/v1/namespaces/kube-system/services/kube-dns")?.spec.publishNotReadyAddresses;
  }

  get dnsEndpoints() {
    const conditions = { ready: this.dnsAnswers || this.publishesUnreadyDns, serving: this.dnsAnswers };
    return this.pods.dns.map(() => ({ conditions }));
  }

  answer(method, url, body) {
    const { pathname: path, searchParams } = new URL(url);
    const sent = body && JSON.parse(body);
    const intercepted = this.intercept(method, path, sent);
    if (intercepted) return intercepted;
    if (path.startsWith("/readyz")) return ok();
    if (path.includes("/leases/")) return ok({ spec: this.leases.get(path.split("/").pop()) });
    if (path.startsWith("/api/v1/nodes")) return this.answerNodes(method, path.split("/")[4], sent);
    if (path.endsWith("/events"))
      return ok({ items: this.podFault ? [{ metadata: { resourceVersion: "1" }, ...this.podFault }] : [] });
    if (path.endsWith("/serviceaccounts/default")) return this.hasDefaultAccount ? ok() : failure(404, "not found");
    return (
      this.pods.answer(method, path, searchParams) ??
      this.storage.answer(method, path, sent) ??
      answerDiscovery(path, this.applied) ??
      this.answerApplied(method, path, sent)
    );
  }

  /** Sets an object's content, as server-side apply or a user's edit would. */
  put(path, object) {
    const { uid = this.newUid(), resourceVersion } = this.applied.get(path)?.metadata ?? {};
    const stored = { ...object, metadata: { ...object.metadata, uid, resourceVersion } };
    if (JSON.stringify(stored) !== JSON.stringify(this.applied.get(path)))
      stored.metadata.resourceVersion = `${this.newVersion()}`;
    this.applied.set(path, stored);
  }

  private answerApplied(method, path, sent) {
    const expected = method === "DELETE" ? sent?.preconditions : sent?.metadata;
    const held = this.applied.get(path)?.metadata;
    if (held && ["uid", "resourceVersion"].some((key) => expected?.[key] && expected[key] !== held[key]))
      return failure(409, "the object has been modified");
    if (method === "PATCH")
      this.put(path, { ...sent, metadata: { ...sent.metadata, managedFields: appliedByKeelson } });
    const object = this.applied.get(path);
    if (!object) return failure(404, "not found");
    if (method === "DELETE") this.applied.delete(path);
    if (object.kind !== "Deployment" || !this.creationFault) return ok(object);
    return ok({
      ...object,
      status: { conditions: [{ type: "ReplicaFailure", status: "True", ...this.creationFault }] },
    });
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
    if (method === "DELETE") this.deleteNode(name);
    else this.putNode(applyPatch(node ?? {}, sent));
    const subnets = [...this.nodes.values()].flatMap(({ spec }) => spec?.podCIDR ?? []);
    if (new Set(subnets).size < subnets.length) this.world.violate("two nodes have the same pod subnet");
    return ok();
  }
}
