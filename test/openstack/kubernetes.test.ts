/** Kubernetes on a cloud. */
import { expect, test } from "vitest";
import { Cluster } from "../support/cluster.ts";
import { useCloudSite } from "./cloud-site.ts";
import { expectNothingLeft } from "./observations.ts";
import { shape, specOf } from "./specs.ts";

const { cloud, site } = useCloudSite("kube", { offer: "kubernetes", resets: true });
const { resources } = cloud;

let cluster: Cluster;

test("it works through a balancer, with a second worker group in another zone", async () => {
  cluster = new Cluster(site, specOf("kube", { loadBalancer: true }));
  cluster.spec.nodeGroups.extra = { role: "worker", ...shape, settings: { availability_zone: "east" } };
  await cluster.up();
  const [{ address }] = resources.ofType("Octavia::LoadBalancer");
  expect(await cluster.keelson("kubeconfig")).toContain(`server: https://${address.replace("10.77", "10.78")}:6443`);
  expect(resources.all.get(resources.servers["kube-extra-0"]).properties.availability_zone).toBe("east");
  expect((await cluster.get("node", "kube-extra-0")).metadata.labels["juju.io/cloud"]).toBe("openstack");
  await cluster.loadImage();
  expect(await cluster.expectNetworkWorks("cloud", ["kube-workers-0", "kube-extra-0"])).toBe(1400);
});

test("a worker cannot reach etcd", async () => {
  const { address } = resources.hostOf("kube-control-0");
  const probe = (port) =>
    resources
      .hostOf("kube-workers-0")
      .sh(`timeout 2 bash -c ': > /dev/tcp/${address}/${port}' && echo open || echo shut`);
  expect([await probe(6443), await probe(2379)]).toEqual(["open", "shut"]);
});

test("down leaves no stack", async () => {
  await cluster.keelson("down", "--yes");
  await expectNothingLeft(cloud);
});
