/** A real Kubernetes cluster, seen through `keelson` and the stock `kubectl`. */
import { join } from "node:path";
import { expect } from "vitest";
import { AnyCluster, image } from "./any-cluster.ts";
import { eventually, repository, start, succeed } from "./site.ts";

/** A pod that logs `serving` and answers HTTP on port 8080 with its own name. */
export function serverPodSpec(more = {}) {
  const script =
    "mkdir /www; hostname > /www/index.html; echo serving; trap exit TERM; httpd -f -p 8080 -h /www & wait";
  const container = {
    name: "web",
    image,
    imagePullPolicy: "Never",
    command: ["sh", "-c", script],
    readinessProbe: { httpGet: { port: 8080 }, periodSeconds: 1, timeoutSeconds: 10 },
  };
  return { containers: [container], terminationGracePeriodSeconds: 15, ...more };
}

export const serviceOf = (app) => ({
  apiVersion: "v1",
  kind: "Service",
  metadata: { name: app },
  spec: { selector: { app }, ports: [{ port: 80, targetPort: 8080 }] },
});

export class Cluster extends AnyCluster {
  private kubectlCommand: string[];

  /** Gets a kubeconfig, and the kubectl that came with the cluster's other programs. */
  async connect() {
    const { artifacts } = await this.site.json("fetch", join(repository, "examples/kubernetes.yaml"));
    const kubeconfig = this.site.write(`${this.name}.kubeconfig`, await this.keelson("kubeconfig"));
    const kubectl = artifacts.find(({ id }) => id.startsWith("kubectl@")).path;
    this.kubectlCommand = [
      kubectl,
      `--kubeconfig=${kubeconfig}`,
      `--cache-dir=${join(this.site.directory, "kubectl")}`,
    ];
  }

  async kubectl(...args) {
    return (await succeed([...this.kubectlCommand, ...args])).trim();
  }

  /** Starts a kubectl that goes on until it is ended. */
  startKubectl(...args) {
    return start([...this.kubectlCommand, ...args]);
  }

  async get(...args) {
    return JSON.parse(await this.kubectl("get", ...args, "--output=json"));
  }

  apply(...items) {
    return succeed([...this.kubectlCommand, "apply", "--filename=-"], {
      input: JSON.stringify({ apiVersion: "v1", kind: "List", items }),
    });
  }

  async tokenOf(machine, service) {
    return JSON.parse(await this.on(machine, "cat", `/etc/keelson/kubernetes/${service}.kubeconfig`)).users[0].user
      .token;
  }

  /** Runs kubectl with a token and no other identity. */
  async kubectlAs(token, ...args) {
    const config = JSON.parse(await this.kubectl("config", "view", "--raw", "--output=json"));
    config.users[0].user = { token };
    const kubeconfig = this.site.write("token.kubeconfig", JSON.stringify(config));
    return start([...this.kubectlCommand, `--kubeconfig=${kubeconfig}`, ...args]).ended;
  }

  async readyNodes() {
    const { items } = await this.get("nodes");
    return items
      .filter(({ status }) => status.conditions?.some(({ type, status }) => type === "Ready" && status === "True"))
      .map(({ metadata }) => metadata.name);
  }

  async etcdMembers(machine) {
    const { members } = JSON.parse(await this.on(machine, "etcdctl", "member", "list", "--write-out=json"));
    return members.map(({ name, isLearner }) => (isLearner ? `${name} (learner)` : name)).sort();
  }

  /** Returns the pod once it is Ready. */
  async runPod(name, node, app = name) {
    const spec = serverPodSpec({
      nodeSelector: { "kubernetes.io/hostname": node },
      tolerations: [{ operator: "Exists", effect: "NoSchedule" }],
    });
    await this.apply({ apiVersion: "v1", kind: "Pod", metadata: { name, labels: { app } }, spec });
    await this.kubectl("wait", "--for=condition=Ready", `pod/${name}`, "--timeout=180s");
    return this.get("pod", name);
  }

  inPod(pod, ...command) {
    return this.kubectl("exec", pod, "--", ...command);
  }

  /** Pod to pod across nodes, a Service, DNS, `exec` and `logs`. Returns the MTU that a pod has. */
  async expectNetworkWorks(prefix, [from, to] = ["workers-0", "workers-1"]) {
    const client = `${prefix}-client`;
    const server = `${prefix}-server`;
    await this.apply(serviceOf(server));
    const [, pod] = await Promise.all([this.runPod(client, from), this.runPod(server, to)]);
    expect(await this.inPod(client, "wget", "-qO-", `http://${pod.status.podIP}:8080`)).toBe(server);
    const { clusterIP } = (await this.get("service", server)).spec;
    const domain = this.spec.network?.dnsDomain ?? "cluster.local";
    expect(await this.inPod(client, "nslookup", "-type=a", `${server}.default.svc.${domain}`)).toContain(clusterIP);
    await eventually(async () => expect(await this.inPod(client, "wget", "-qO-", `http://${server}`)).toBe(server));
    await eventually(async () => expect(await this.inPod(server, "wget", "-qO-", `http://${clusterIP}`)).toBe(server));
    expect(await this.kubectl("logs", server)).toBe("serving");
    return Number(await this.inPod(client, "cat", "/sys/class/net/eth0/mtu"));
  }
}
