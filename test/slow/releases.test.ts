/** The newest release, got as users get it: from upstream's downloads and registry, into a cache that has no program. */
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { pinnedNode } from "../../src/releases/releases.ts";
import { cacheDirectory } from "../../src/system/home.ts";
import { pullThroughMirror } from "../mirror/nodes.ts";
import { layerOf, pushImage } from "../mirror/push.ts";
import { startMirror } from "../mirror/server.ts";
import { specOf } from "../support/any-cluster.ts";
import { Cluster } from "../support/cluster.ts";
import { expectPlainWatchWorks } from "../support/plain-watch.ts";
import { expectRuns } from "../support/release-checks.ts";
import { newestRelease } from "../support/releases.ts";
import { eventually, repository, Site } from "../support/site.ts";

const versions = newestRelease.upstream;

/** Gives the site a mirror of its own, and a cache that has only the machine image. */
async function startAfresh(site: Site) {
  const cache = join(site.directory, "cache");
  mkdirSync(cache);
  symlinkSync(join(cacheDirectory(), "machines"), join(cache, "machines"));
  const mirror = await startMirror();
  Object.assign(site.env, { KEELSON_CACHE: cache, KEELSON_MIRROR: mirror.url });
  return mirror;
}

describe("from an empty cache", () => {
  const site = new Site();
  const cluster = new Cluster(site, specOf("fresh", { workers: 1 }));
  let mirror;
  beforeAll(async () => {
    mirror = await startAfresh(site);
  });
  afterAll(async () => {
    await site.close();
    await mirror?.stop();
  });

  test("a file that names no version gets the newest release", async () => {
    await cluster.up();
    await expectRuns(cluster, versions);
    expect(await cluster.on("workers-0", "/opt/keelson/agent/node", "--version")).toBe(`v${pinnedNode}`);
  });

  test("each download was fetched once, and the images were pulled from the registry", () => {
    const fetched = mirror.requests.filter(({ method }) => method === "GET").map(({ url }) => url);
    const downloads = [/\/kubelet$/, /\/etcd-v.*gz$/, /\/containerd-.*gz$/, /\/runc\.a..64$/, /\.tgz$/, /\/node-v/];
    const direct = fetched.filter((url) => !url.startsWith("/storage/"));
    for (const pattern of downloads)
      expect(
        direct.filter((url) => pattern.test(url)),
        `${pattern}`,
      ).toHaveLength(1);
    const images = { pause: versions.pause, "coredns/coredns": `v${versions.coredns}` };
    for (const [name, tag] of Object.entries(images)) {
      expect(fetched).toContain(`/registry.k8s.io/v2/${name}/manifests/${tag}`);
      expect(fetched).toContainEqual(expect.stringContaining(`/storage/registry.k8s.io/v2/${name}/blobs/sha256:`));
    }
  });

  test("the cluster runs those images, under upstream's names", async () => {
    const { items } = await cluster.get("pods", "--namespace=kube-system", "--selector=k8s-app=kube-dns");
    const running = items.map(({ status }) => status.containerStatuses[0].image);
    expect(new Set(running)).toEqual(new Set([`registry.k8s.io/coredns/coredns:v${versions.coredns}`]));
    const containers = await cluster.on(items[0].spec.nodeName, "ctr", "--namespace=k8s.io", "containers", "list");
    expect(containers).toContain(`registry.k8s.io/pause:${versions.pause}`);
  });

  test("a pod's own image is pulled by its node", async () => {
    const image = "registry.k8s.io/keelson-test/greeter:1";
    const content = readFileSync(join(repository, "node_modules/.cache/test-tools/busybox"));
    const layers = [await layerOf([{ name: "busybox", content }])];
    const digest = await pushImage(mirror.url, image, {
      layers,
      config: { Entrypoint: ["/busybox", "echo", "hello"] },
    });
    await pullThroughMirror(cluster, ["registry.k8s.io"], mirror.url);
    await cluster.kubectl("run", "greeter", `--image=${image}`, "--restart=Never");
    await eventually(async () => expect((await cluster.get("pod", "greeter")).status.phase).toBe("Succeeded"));

    expect(await cluster.kubectl("logs", "greeter")).toBe("hello");
    const { status } = await cluster.get("pod", "greeter");
    expect(status.containerStatuses[0].imageID).toBe(`registry.k8s.io/keelson-test/greeter@${digest}`);
    const pulls = mirror.requests.filter(({ url }) => url.startsWith("/registry.k8s.io/v2/keelson-test/"));
    expect(new Set(pulls.map(({ client }) => client))).toEqual(new Set([status.hostIP]));
  });

  test("a plain watch works", () => expectPlainWatchWorks(cluster));
});

describe("behind an air gap", () => {
  const site = new Site();
  const cluster = new Cluster(site, specOf("apart", { workers: 1 }));
  afterAll(() => site.close());

  test("what `keelson fetch` got is all that `up` needs", async () => {
    const mirror = await startAfresh(site);
    await site.run("fetch", cluster.file).finally(mirror.stop);
    await expect(fetch(mirror.url)).rejects.toMatchObject({ cause: { code: "ECONNREFUSED" } });
    await cluster.up();
    await expectRuns(cluster, versions);
  });
});
