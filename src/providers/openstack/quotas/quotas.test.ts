import fc from "fast-check";
import { expect, test } from "vitest";
import { parseSpec } from "../../../spec/cluster-file.ts";
import { checkQuotas } from "./check.ts";
import { demandOf } from "./demand.ts";
import { describeShortage, quotaNames, shortagesOf } from "./quotas.ts";

const flavors = { small: { vcpus: 1, ram: 2048 }, large: { vcpus: 4, ram: 8192 } };
const sizeOf = (flavor) => flavors[flavor];

function specOf(workers, provider = {}) {
  const nodeGroups = {
    control: { role: "control-plane", flavor: "small", image: "debian" },
    workers: { role: "worker", flavor: "large", image: "debian", ...workers },
  };
  const file = { name: "demo", provider: { type: "openstack", externalNetwork: "public", ...provider }, nodeGroups };
  return parseSpec(file, () => []);
}

const standingAs = (spec) => ({ spec, machines: [], recall: () => undefined });
const takenBy = (change) => Object.fromEntries(Object.entries(demandOf(change, sizeOf)).filter(([, each]) => each));

test("a new cluster takes its servers, their volumes, and what they share", () => {
  const spec = specOf({ count: 12, volumeSize: "50Gi" }, { loadBalancer: true, settings: { boot_volume_size: "20" } });
  expect(takenBy({ spec })).toEqual({
    ...{ instances: 13, cores: 49, ram: 2048 + 12 * 8192, server_groups: 3, server_group_members: 10 },
    ...{ network: 1, subnet: 1, router: 1, port: 15, floatingip: 14 },
    ...{ security_group: 2, security_group_rule: expect.any(Number) },
    ...{ volumes: 25, gigabytes: 13 * 20 + 12 * 50, loadbalancer: 1 },
  });
});

test("what the file does without takes nothing", () => {
  const spec = specOf({}, { fixedNetwork: "net", floatingIps: false, settings: { nodes_affinity_policy: "none" } });
  expect(Object.keys(takenBy({ spec })).join()).toBe("instances,cores,ram,port,security_group,security_group_rule");
});

test("a change takes only what it adds, in the group's new shape", () => {
  const standing = standingAs(specOf({ count: 10 }));
  expect(takenBy({ standing, spec: specOf({ count: 12, flavor: "small" }) })).toEqual({
    ...{ instances: 2, cores: 2, ram: 4096, server_groups: 1, port: 2, floatingip: 2 },
  });
  expect(takenBy({ standing, spec: specOf({ count: 3, flavor: "small" }) })).toEqual({});
});

test("growing in two steps takes what growing in one does, and standing still takes nothing", () => {
  const property = fc.property(fc.nat(40), fc.nat(40), (first, more) => {
    const [small, large] = [first, first + more].map((count) => specOf({ count, volumeSize: "1Gi" }));
    const [whole, start] = [large, small].map((spec) => demandOf({ spec }, sizeOf));
    const step = demandOf({ spec: large, standing: standingAs(small) }, sizeOf);
    for (const name of quotaNames)
      if (name !== "server_group_members") expect([name, start[name] + step[name]]).toEqual([name, whole[name]]);
    expect(takenBy({ spec: large, standing: standingAs(large) })).toEqual({});
  });
  fc.assert(property, { seed: 1, numRuns: 30 });
});

test("a cluster that stays as it is has its login left unused", async () => {
  const spec = specOf({ count: 2 });
  const session = { project: () => expect.unreachable() };
  expect(await checkQuotas({ spec, standing: standingAs(spec) }, {}, session)).toEqual([]);
});

test("a quota is short only if it has a limit that the change would pass", () => {
  const quotas = {
    instances: { limit: 10, used: 8 },
    cores: { limit: 20, used: 16 },
    ram: { limit: -1, used: 1e9 },
    volumes: { limit: 1, used: 5 },
  };
  const shortages = shortagesOf(demandOf({ spec: specOf({}) }, sizeOf), quotas);
  expect(shortages.map((shortage) => describeShortage(shortage, "p1"))).toEqual([
    {
      message: "the project's quota of cores is short by 1: this takes 5 more, and 16 of 20 are in use",
      hint: "Have the cloud's operator run `openstack quota set --cores 21 p1`, or free some, or choose smaller flavors.",
    },
  ]);
});

test("a replacement takes a server while the machine that it replaces is drained", () => {
  const spec = specOf({ count: 2 });
  expect(takenBy({ spec, standing: standingAs(spec), replacements: { control: 0, workers: 1 } })).toEqual({
    instances: 1,
    cores: 4,
    ram: 8192,
    port: 1,
    floatingip: 1,
  });
});
