/** As little of etcd and the Kubernetes API as the charms need. Everything in it succeeds at once. */
import type { Deployment } from "kubernetes-types/apps/v1.js";
import { applyPatch } from "../../src/basics/merge-patch.ts";
import type { HttpRequest, HttpResponse } from "../../src/sdk/host.ts";
import { versions } from "../versions.ts";

const ok = (value: unknown = {}): HttpResponse => ({ status: 200, body: JSON.stringify(value) });
const missing: HttpResponse = { status: 404, body: "{}" };
const kubeletVersion = `v${versions.kubernetes}`;
const etcdVersions = { etcdserver: versions.etcd, etcdcluster: versions.etcd, storage: versions.etcd };
const dnsDeployment = "/apis/apps/v1/namespaces/kube-system/deployments/coredns";
const conditions = [{ type: "Ready", status: "True" }];

export class InstantKubernetes {
  private readonly nodes = new Map<string, object>();
  private readonly applied = new Map<string, unknown>();
  /** By node name; those of all nodes are under "". */
  private readonly watchers = new Map<string, Set<() => void>>();
  private founder = { name: "", address: "" };

  onStart(name: string, address: string, service: string): void {
    if (service === "etcd") this.founder = { name, address };
    if (service === "kubelet") this.register(name);
  }

  register(name: string): void {
    this.patchNode(name, { metadata: { name }, status: { conditions, nodeInfo: { kubeletVersion } } });
  }

  watch({ url }: HttpRequest, onData: () => void): () => void {
    const key = url.includes("/nodes") ? (/name%3D([\w-]+)/.exec(url)?.[1] ?? "") : "none";
    const watchers = this.watchers.get(key) ?? new Set();
    this.watchers.set(key, watchers.add(onData));
    return () => void watchers.delete(onData);
  }

  answer({ url, method = "GET", body = "{}" }: HttpRequest): HttpResponse {
    const { port, pathname: path } = new URL(url);
    const { name: founder, address } = this.founder;
    if (port === "2379" && path === "/version") return ok(etcdVersions);
    if (port === "2379") return ok({ members: [{ ID: "1", name: founder, peerURLs: [`https://${address}:2380`] }] });
    if (port !== "6443" || path.startsWith("/readyz") || path.endsWith("/serviceaccounts/default")) return ok();
    if (path.startsWith("/api/v1/nodes")) return this.answerNodes(method, path.split("/")[4], body);
    if (path.includes("/leases/")) return ok({ spec: { holderIdentity: founder, renewTime: performance.now() } });
    if (path.includes("/persistentvolume")) return ok({ items: [] });
    if (path.endsWith("/storageclasses")) return ok({ items: [{ metadata: { name: "local" } }] });
    if (path.endsWith("/pods")) return ok({ items: this.dnsPods() });
    if (path.endsWith("/endpointslices")) return ok({ items: [{ endpoints: [{ nodeName: founder }] }] });
    if (path.endsWith("bindings")) return ok({ items: [] });
    if (method === "PATCH") this.applied.set(path, JSON.parse(body));
    return this.applied.has(path) || method !== "GET" ? ok(this.applied.get(path)) : missing;
  }

  private dnsPods(): object[] {
    const deployment = this.applied.get(dnsDeployment) as Deployment | undefined;
    const { metadata } = deployment?.spec?.template ?? {};
    return ["a", "b"].map((name) => ({ metadata: { ...metadata, name }, status: { conditions } }));
  }

  private answerNodes(method: string, name: string | undefined, body: string): HttpResponse {
    if (method === "GET")
      return name
        ? this.nodes.has(name)
          ? ok(this.nodes.get(name))
          : missing
        : ok({ items: [...this.nodes.values()] });
    const patch = JSON.parse(body);
    this.patchNode(name ?? patch.metadata.name, patch);
    return ok();
  }

  private patchNode(name: string, patch: Record<string, unknown>): void {
    this.nodes.set(name, applyPatch(this.nodes.get(name) ?? {}, patch));
    for (const key of [name, ""]) for (const onData of this.watchers.get(key) ?? []) setImmediate(onData);
  }
}
