/** A model of the namespace in which operators run: its objects, their pods and claims, and the operators' agents. */
import { isDeepStrictEqual } from "node:util";
import { Agent } from "../../src/agent/agent.ts";
import { applicationLabel } from "../../src/clients/kubernetes/application-objects.ts";
import { x509Pki } from "../../src/pki/certificates.ts";
import { silentLogger } from "../../src/system/logger.ts";
import { FakeClock } from "../../src/testing/fake-clock.ts";
import { FakeSystem } from "../../src/testing/fake-system.ts";
import { simulatedUserCharms } from "./charm-runtime.ts";
import { Process } from "./process.ts";

/** The controller reads the dates of an operator's certificate, so that must be a real one. */
export const operatorAuthority = await x509Pki.createAuthority("operators", new FakeClock().now());

const answer = (status, value) => ({ status, body: JSON.stringify(value) });
const missing = answer(404, { message: "not found" });
const applicationOf = ({ metadata }) => metadata.labels?.[applicationLabel];

/** An object's key is `plural/name`. */
function parse(url) {
  const [path, query] = url.replace(/^https:\/\/[^/]*/, "").split("?");
  const [plural, name] = path.replace(/^\/(api|apis\/[^/]+)\/v1\/(namespaces\/[^/]+\/)?/, "").split("/");
  const wanted = new URLSearchParams(query).get("labelSelector")?.split(",") ?? [];
  const isSelected = ({ metadata: { labels = {} } }) =>
    wanted
      .map((each) => each.split("="))
      .every(([key, value]) => key in labels && (value ?? labels[key]) === labels[key]);
  return { plural, name, isSelected };
}

export class FakeWorkloads {
  readonly objects = new Map();
  /** Every change to an object, for asserting that there was none. */
  writes = 0;
  /** Set by a test: the controller may not make admission policies. */
  forbidsPolicies = false;
  private readonly operators = new Map();
  private readonly watchers = new Set();

  constructor(private readonly world) {}

  all(plural) {
    return [...this.objects].filter(([key]) => key.startsWith(`${plural}/`)).map(([, object]) => object);
  }

  /** The way to the API for one process. An `operator` names its application, and needs its role. */
  clientFor(process, operator?) {
    return {
      request: (request) => this.serve(request, operator),
      stream: ({ url }, onData) => {
        const watcher = { ...parse(url), onData };
        const close = () => this.watchers.delete(watcher);
        this.watchers.add(watcher);
        this.notify(watcher);
        process().onKill(close);
        return close;
      },
    };
  }

  /** A fault: the claim's volume goes, and with it the pod that used it. */
  loseClaim(name) {
    const key = `persistentvolumeclaims/${name}`;
    this.put(key, { ...this.objects.get(key), status: { phase: "Lost" } });
    this.delete(`pods/${name.replace(/^[^-]+-/, "")}`);
  }

  /** It is also a fault, when a test calls it: someone deletes an object. */
  delete(key) {
    const object = this.objects.get(key);
    if (!this.objects.delete(key)) return;
    this.operators.get(key)?.();
    this.operators.delete(key);
    this.changed(key, object);
  }

  /** The cluster's machines have gone. */
  clear() {
    for (const key of [...this.objects.keys()]) this.delete(key);
  }

  /** One step of what Kubernetes does by itself. Its volumes are on no node, as a cloud's are. */
  tick() {
    if (this.objects.size === 0 || !this.isServed()) return;
    const wanted = new Set(this.all("statefulsets").flatMap((set) => this.keepPods(set)));
    for (const { metadata } of this.all("pods")) if (!wanted.has(metadata.name)) this.delete(`pods/${metadata.name}`);
  }

  private isServed() {
    return [...this.world.machines.values()].some((machine) => machine.servesApi());
  }

  private notify(watcher) {
    this.world.clock.after(1, () => this.watchers.has(watcher) && watcher.onData());
  }

  private changed(key, object) {
    this.writes++;
    for (const watcher of this.watchers)
      if (key.startsWith(`${watcher.plural}/`) && watcher.isSelected(object)) this.notify(watcher);
  }

  private put(key, object) {
    if (isDeepStrictEqual(this.objects.get(key), object)) return;
    this.objects.set(key, object);
    this.changed(key, object);
  }

  private serve({ url, method = "GET", body }, operator) {
    if (!this.isServed()) return { status: 0, body: "connection refused" };
    const { plural, name, isSelected } = parse(url);
    const isForbidden = operator
      ? !this.objects.has(`rolebindings/${operator}-operator`)
      : this.forbidsPolicies && plural.startsWith("validatingadmission");
    if (isForbidden) return answer(403, { message: `forbidden: User "keelson" cannot use ${plural}` });
    if (!name) return answer(200, { items: this.all(plural).filter(isSelected) });
    const key = `${plural}/${name}`;
    const held = this.objects.get(key);
    if (method === "PATCH") this.apply(key, JSON.parse(body));
    else if (!held) return missing;
    if (method === "DELETE") {
      const claim = plural === "persistentvolumeclaims" && `${held.metadata.namespace}/${name}`;
      if (claim && !this.world.kubernetes.confirmed.has(claim))
        this.world.violate(`the claim ${claim} was erased and never named`);
      this.delete(key);
    }
    return answer(200, this.objects.get(key) ?? {});
  }

  private apply(key, sent) {
    const { metadata, spec, status } = this.objects.get(key) ?? {};
    const generation = (metadata?.generation ?? 0) + Number(!metadata || !isDeepStrictEqual(spec, sent.spec));
    this.put(key, { ...sent, metadata: { ...sent.metadata, generation }, status });
  }

  /** Returns the names of the set's pods. A pod of an older template goes in one step, and the next comes in another. */
  private keepPods(set) {
    const { name, generation } = set.metadata;
    const names = Array.from({ length: set.spec.replicas }, (_, ordinal) => `${name}-${ordinal}`);
    for (const pod of names) {
      const held = this.objects.get(`pods/${pod}`);
      if (held && !isDeepStrictEqual(held.metadata.annotations, set.spec.template.metadata.annotations))
        this.delete(`pods/${pod}`);
      else this.keepPod(set, pod, held);
    }
    const replicas = this.all("pods").filter(({ metadata }) => metadata.name.replace(/-\d+$/, "") === name).length;
    this.put(`statefulsets/${name}`, { ...set, status: { observedGeneration: generation, replicas } });
    return names;
  }

  private keepPod({ metadata: { namespace }, spec: { template, volumeClaimTemplates = [] } }, name, held) {
    const claims = volumeClaimTemplates.map(({ metadata }) => {
      const claim = `${metadata.name}-${name}`;
      const key = `persistentvolumeclaims/${claim}`;
      if (!this.objects.has(key)) {
        const spec = { volumeName: `volume-${this.writes}` };
        this.put(key, { metadata: { ...metadata, name: claim, namespace }, spec, status: { phase: "Bound" } });
      }
      return this.objects.get(key);
    });
    const isPlaced = claims.every(({ status }) => status.phase === "Bound");
    const condition = isPlaced
      ? { type: "Ready", status: "True" }
      : { type: "PodScheduled", status: "False", message: "a claim is bound to a volume that does not exist" };
    const creationTimestamp = held?.metadata.creationTimestamp ?? new Date(this.world.clock.now()).toISOString();
    const pod = {
      metadata: { ...template.metadata, name, namespace, creationTimestamp },
      spec: { volumes: claims.map(({ metadata }) => ({ persistentVolumeClaim: { claimName: metadata.name } })) },
      status: { conditions: [condition] },
    };
    this.put(`pods/${name}`, pod);
    if (isPlaced && name.endsWith("-operator-0") && !this.operators.has(`pods/${name}`))
      this.operators.set(`pods/${name}`, this.runOperator(applicationOf(pod)));
  }

  /** The kubelet starts it again a second after a crash, on the same disk. Returns what stops it for good. */
  private runOperator(application) {
    const { world } = this;
    if (!this.all("validatingadmissionpolicybindings").some((binding) => applicationOf(binding) === application))
      world.violate(`the operator of ${application} ran with no admission policy`);
    const disk = new FakeSystem(world.clock);
    let process;
    disk.outside = this.clientFor(() => process, application);
    const connect = async (own) => {
      const { data } = this.objects.get(`secrets/${application}-operator`);
      return world.dial(JSON.parse(atob(data["agent.json"])), own);
    };
    const start = () => {
      if (process?.held) return;
      const own = new Process(world, () => world.clock.after(1000, start));
      const system = own.guard(disk, ["write", "remove", "request"], 2);
      process = own;
      new Agent({
        system,
        charms: new Map(),
        userCharms: simulatedUserCharms(system),
        logger: silentLogger,
        random: world.random,
        connect: () => connect(own),
      })
        .run(new AbortController().signal)
        .catch((error) => world.violate(`the operator threw: ${error.stack}`));
    };
    start();
    return () => {
      process.held = true;
      process.kill();
    };
  }
}
