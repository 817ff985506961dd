/** Makes ConfigMaps through every API server of a cluster, and remembers each that was acknowledged. */
import { setTimeout as sleep } from "node:timers/promises";
import { request } from "../../src/host/http.ts";
import { readKubeconfig } from "../../src/providers/existing/kubeconfig.ts";

const collection = "/api/v1/namespaces/default/configmaps";
const interval = 250;

export class Writer {
  readonly acknowledged = new Set<string>();
  /** How many were acknowledged by the API server at each address. */
  private readonly counts = new Map<string, number>();
  private readonly loops = new Map<string, Promise<void>>();
  private addresses: string[] = [];
  private tls;
  private last = 0;

  constructor(private readonly cluster) {}

  private get headers() {
    return { authorization: `Bearer ${this.tls.token}` };
  }

  /** Follows the cluster's machines as they are now. */
  async refresh() {
    const { site, name } = this.cluster;
    this.tls = await readKubeconfig(site.write(`${name}.writer`, await this.cluster.keelson("kubeconfig")));
    this.addresses = (await this.cluster.status()).machines.flatMap(({ address }) => address ?? []);
    for (const address of this.addresses) if (!this.loops.has(address)) this.loops.set(address, this.write(address));
  }

  countAt(address) {
    return this.counts.get(address) ?? 0;
  }

  async stop() {
    this.addresses = [];
    await Promise.all(this.loops.values());
  }

  /** The acknowledged writes that this API server does not have. */
  async missingAt(address) {
    const expected = [...this.acknowledged];
    const { status, body } = await request({
      url: `https://${address}:6443${collection}`,
      headers: this.headers,
      tls: this.tls,
    });
    if (status !== 200) throw new Error(`${address} answered ${status}: ${body}`);
    const present = new Set(JSON.parse(body).items.map(({ metadata }) => metadata.name));
    return expected.filter((name) => !present.has(name));
  }

  /** Each address has a loop of its own, so that one that hangs does not hold up the others. */
  private async write(address) {
    for (; this.addresses.includes(address); await sleep(interval)) {
      const name = `write-${++this.last}`;
      const { status } = await request({
        url: `https://${address}:6443${collection}`,
        method: "POST",
        headers: { ...this.headers, "content-type": "application/json" },
        body: JSON.stringify({ metadata: { name } }),
        tls: this.tls,
        timeout: 5000,
      });
      if (status !== 201) continue;
      this.acknowledged.add(name);
      this.counts.set(address, this.countAt(address) + 1);
    }
    this.loops.delete(address);
  }
}
