/** Keelson itself runs in a virtual machine, so that its local machines are containers on cgroup v2. The tests run in order. */
import { realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { imagePath } from "../../src/providers/local/image.ts";
import { cacheDirectory } from "../../src/system/home.ts";
import { shellLine } from "../../src/system/processes/shell.ts";
import { imageArchive, specOf } from "../support/any-cluster.ts";
import { serviceOf } from "../support/cluster.ts";
import { Lan } from "../support/hosts.ts";
import { defaultVersions } from "../support/releases.ts";
import { eventually, repository, Site } from "../support/site.ts";
import { expectLimitsInCgroup, limitedPod } from "./support/limited-pod.ts";
import { patience, VirtualMachine } from "./support/virtual-machine.ts";

const lan = new Lan();
/** It only holds the files that the guest is given. The controller's home is in the guest. */
const site = new Site();
const machineImage = imagePath(cacheDirectory());
let guest;
let kubectlPath;

class Workstation extends VirtualMachine {
  protected readonly shared = {
    keelson: repository,
    node: dirname(process.execPath),
    cache: cacheDirectory(),
    image: realpathSync(machineImage),
    site: site.directory,
  };
}

/** The guest writes to a layer of its own over the filled cache. It has the machine image, and makes its own preload. */
const mountCache = `mkdir -p /var/cache/layer/upper /var/cache/layer/work /root/.cache/keelson
  cd /var/cache/layer
  mkdir upper/machines
  touch upper/machines.lock
  mount -t overlay -o lowerdir=/mnt/cache,upperdir=upper,workdir=work cache /root/.cache/keelson
  mount --mkdir -t tmpfs machines /root/.cache/keelson/machines
  mount --mkdir --bind /mnt/image /root/.cache/keelson/machines/${basename(machineImage)}`;

function keelson(...args) {
  const { KEELSON_SOURCE, KEELSON_MIRROR = "" } = process.env;
  const environment = [`KEELSON_SOURCE=${KEELSON_SOURCE}`, `KEELSON_MIRROR=${KEELSON_MIRROR}`];
  const program = [join("/mnt/node", basename(process.execPath)), "/mnt/keelson/bin/keelson"];
  return guest.sh(shellLine(["env", ...environment, ...program, ...args]));
}

const kubectl = (...args) => guest.sh(shellLine([kubectlPath, "--kubeconfig=/root/kubeconfig", ...args]));
const get = async (...args) => JSON.parse(await kubectl("get", ...args, "--output=json"));

beforeAll(async () => {
  // Docker's packages include runc.
  lan.offer = "swarm";
  await lan.open();
  site.write("demo.yaml", specOf("demo", { workers: 1 }));
  await imageArchive(site);
  guest = await lan.add("workstation", { Kind: Workstation });
  await guest.sh("apt-get -qq update; apt-get -qq install --no-install-recommends runc nftables");
  await guest.sh(mountCache);
});

afterAll(async () => {
  try {
    await site.close();
  } finally {
    await lan.close();
  }
});

test("doctor finds cgroup v2, and passes a kernel that has yet to load the bridge filter", async () => {
  expect(await keelson("doctor", "/mnt/site/demo.yaml")).toContain("✔ cgroup v2\n");
  expect(await guest.modules()).not.toContain("br_netfilter");
});

test("a local cluster becomes ready, with systemd's cgroup driver", async () => {
  expect(await keelson("up", "/mnt/site/demo.yaml", "--timeout", `${2 * patience}ms`)).toMatch(/^demo is ready in /m);
  const { artifacts } = JSON.parse(await keelson("fetch", "/mnt/site/demo.yaml", "--format=json"));
  kubectlPath = artifacts.find(({ id }) => id.startsWith("kubectl@")).path;
  await guest.sh("cat >/root/kubeconfig", await keelson("kubeconfig", "demo"));

  const kernelVersion = await guest.sh("uname -r");
  const isReady = {
    nodeInfo: { kernelVersion, kubeletVersion: `v${defaultVersions.kubernetes}` },
    conditions: expect.arrayContaining([expect.objectContaining({ type: "Ready", status: "True" })]),
  };
  expect((await get("nodes")).items).toMatchObject([{ status: isReady }, { status: isReady }]);
  const { kubeletconfig } = JSON.parse(await kubectl("get", "--raw=/api/v1/nodes/workers-0/proxy/configz"));
  expect(kubeletconfig.cgroupDriver).toBe("systemd");
});

test("a pod's limits are in cgroup v2, below its machine's cgroup, and it reaches its Service by name", async () => {
  await keelson("images", "load", "demo", "/mnt/site/busybox.tar.gz");
  const pod = limitedPod("limited", "workers-0");
  pod.metadata.labels = { app: "limited" };
  const manifests = { apiVersion: "v1", kind: "List", items: [pod, serviceOf("limited")] };
  await guest.sh("cat >/root/limited.json", JSON.stringify(manifests));
  await kubectl("create", "--validate=false", "--filename=/root/limited.json");
  await kubectl("wait", "--for=condition=Ready", "pod/limited", `--timeout=${patience}ms`);
  const cgroup = await expectLimitsInCgroup(guest, await get("pod", "limited"));
  expect(cgroup).toMatch(/^\/sys\/fs\/cgroup\/keelson-\w+-workers-0\/machine\/kubepods\.slice\//);
  // The short name is the pod's own host name, so it would not lead to the Service.
  const ask = () => kubectl("exec", "limited", "--", "wget", "-qO-", "http://limited.default.svc.cluster.local");
  await eventually(async () => expect(await ask()).toBe("limited"), patience);
});

test("the machines keep their cgroups and their pods when the user who made them has gone", async () => {
  const before = await get("pod", "limited");
  const slices = () => guest.sh("find /sys/fs/cgroup -path '*/keelson-*' -name '*.slice' | sort");
  const slicesBefore = await slices();
  expect(slicesBefore).toContain("/kubepods-besteffort.slice");
  await keelson("controller", "stop");
  await guest.endLogins();
  await guest.sh("systemctl daemon-reload");
  expect(await slices()).toBe(slicesBefore);
  const after = await get("pod", "limited");
  expect(after.status.containerStatuses[0].state).toEqual(before.status.containerStatuses[0].state);
  await expectLimitsInCgroup(guest, after);
  await keelson("up", "/mnt/site/demo.yaml", "--timeout", `${patience}ms`);
});

test("down leaves no cgroup, link or table", async () => {
  await keelson("down", "demo", "--yes");
  const leftovers = `find /sys/fs/cgroup -name 'keelson-*' -o -name 'kubepods*'
    ip -brief link | grep ^ksn || true
    nft list tables | grep keelson || true`;
  expect(await guest.sh(leftovers)).toBe("");
});
