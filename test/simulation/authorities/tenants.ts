/** A model of what depends on a Kubernetes cluster's keys: Secrets, and pods that use their service accounts. */
import { applyPatch } from "../../../src/basics/merge-patch.ts";
import { failure, ok } from "../api-answers.ts";
import { checkTrust } from "./trust.ts";

const directory = "/etc/keelson/kubernetes";
const deploymentPath = "/apis/apps/v1/namespaces/default/deployments/app";
const ownedBy = (kind, name) => [{ apiVersion: "apps/v1", kind, name, controller: true }];
const volumes = [{ projected: { sources: [{ configMap: { name: "kube-root-ca.crt" } }] } }];
const startedFiles = (machine, service) => machine.system.systemd.running(service).files;

export function keysOf(server) {
  const files = startedFiles(server, "kube-apiserver");
  return {
    encryption: JSON.parse(files.get(`${directory}/encryption.yaml`)).resources[0].providers[0].secretbox.keys,
    serviceAccount: files.get(`${directory}/service-account.key`).match(/-----BEGIN[^-]+-----[^-]+/g),
  };
}

export class Tenants {
  /** The key under which each Secret is stored. */
  readonly secrets = new Map();
  deployment = { metadata: {}, spec: { template: {} } };
  /** The Deployment's pod reads `ca.crt` once, as it starts. */
  pod;
  restarts = 0;
  /** Set by a test, so that no new pod starts or this Secret cannot be written. */
  isRolloutStuck = false;
  lockedSecret;
  /** A pod that nothing restarts reads its token again a minute after its kubelet has fetched one. */
  private token;

  constructor(private readonly world) {
    world.kubernetes.intercept = (method, path, body) => this.answer(method, path, body);
    world.kubernetes.pods.add("bare", "workers-0", { spec: { volumes } });
    this.write("first");
    this.startPod();
    const signedWith = keysOf(this.anyServer()).serviceAccount[0];
    this.token = { inUse: signedWith, onDisk: signedWith, fetchedAt: 0, by: this.kubeletStart };
    this.tick();
  }

  get servers() {
    return [...this.world.machines.values()].filter((machine) => machine.servesApi());
  }

  private get kubeletStart() {
    return this.world.machines.get("workers-0").system.systemd.services.get("kubelet").starts;
  }

  private get publishedAuthorities() {
    const manager = this.servers.find((machine) => machine.runs("kube-controller-manager"));
    const path = "/etc/keelson/pki/control/kube-controller-manager.ca.pem";
    return manager && startedFiles(manager, "kube-controller-manager").get(path);
  }

  private anyServer() {
    const { servers } = this;
    return servers[Math.floor(this.world.random() * servers.length)];
  }

  private write(name) {
    this.secrets.set(name, keysOf(this.anyServer()).encryption[0]);
  }

  private startPod() {
    const { pods } = this.world.kubernetes;
    const annotations = this.deployment.spec.template.metadata?.annotations;
    pods.add("app", "workers-0", {
      metadata: { annotations, ownerReferences: ownedBy("ReplicaSet", "app-1") },
      spec: { volumes },
    });
    this.pod = { annotations, bundle: this.publishedAuthorities };
  }

  private refreshToken() {
    const now = this.world.clock.now();
    if (this.token.by !== this.kubeletStart)
      Object.assign(this.token, {
        onDisk: keysOf(this.anyServer()).serviceAccount[0],
        fetchedAt: now,
        by: this.kubeletStart,
      });
    if (now - this.token.fetchedAt >= 60_000) this.token.inUse = this.token.onDisk;
  }

  private tick() {
    const { world } = this;
    world.clock.after(500, () => this.tick());
    if (!this.publishedAuthorities) return;
    this.write("busy");
    this.refreshToken();
    if (this.deployment.spec.template.metadata?.annotations !== this.pod.annotations && !this.isRolloutStuck) {
      this.restarts++;
      this.startPod();
    }
    checkTrust(world, [{ who: "a pod", bundle: this.pod.bundle }]);
    for (const server of this.servers) {
      const { encryption, serviceAccount } = keysOf(server);
      if (!serviceAccount.includes(this.token.inUse)) world.violate(`${server.name} refuses a pod's token`);
      for (const [name, key] of this.secrets)
        if (!encryption.some((each) => each.name === key.name && each.secret === key.secret))
          world.violate(`${server.name} cannot read the Secret ${name}`);
    }
  }

  private answer(method, path, body) {
    if (path === "/api/v1/secrets")
      return ok({ items: [...this.secrets.keys()].map((name) => ({ metadata: { name, namespace: "default" } })) });
    const secret = /^\/api\/v1\/namespaces\/default\/secrets\/(.*)/.exec(path)?.[1];
    if (secret && secret === this.lockedSecret) return failure(403, "a webhook denied the request");
    if (secret) return ok(this.write(secret));
    if (path === "/api/v1/configmaps") return ok({ items: [] });
    if (path.endsWith("/extension-apiserver-authentication")) return ok();
    if (path.endsWith("/replicasets/app-1"))
      return ok({ metadata: { namespace: "default", ownerReferences: ownedBy("Deployment", "app") } });
    if (path !== deploymentPath) return;
    if (method === "PATCH") this.deployment = applyPatch(this.deployment, body);
    return ok(this.deployment);
  }
}
