/** `network.apiAddress`, with the real keepalived on local machines and on SSH hosts. */
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFailed, test } from "vitest";
import { specOf } from "../support/any-cluster.ts";
import { Cluster } from "../support/cluster.ts";
import { Lan } from "../support/hosts.ts";
import { eventually, Site } from "../support/site.ts";

const site = new Site();
afterAll(() => site.close());

const serverOf = (cluster) => cluster.kubectl("config", "view", "--output=jsonpath={.clusters[*].cluster.server}");
const answers = (cluster) => cluster.kubectl("get", "namespace", "default", "--request-timeout=1s");

function explainFailures(cluster, machines) {
  beforeEach(() =>
    onTestFailed(async () => {
      console.log((await site.try("why", cluster.name)).stdout);
      const journal = ["journalctl", "--unit=keelson-api-address", "--lines=30", "--output=short-precise"];
      for (const machine of machines)
        console.log((await site.try("exec", cluster.name, machine, "--", ...journal)).stdout);
    }),
  );
}

async function refusalOf(cluster, apiAddress) {
  const { code, stderr } = await site.try("plan", site.write("bad.yaml", { ...cluster.spec, network: { apiAddress } }));
  expect(code).not.toBe(0);
  expect(stderr).toMatch(/bad\.yaml:\d+:\d+ {2}network\.apiAddress: /);
  return stderr;
}

describe("three local control planes", () => {
  const cluster = new Cluster(site, specOf("float", { control: 3, workers: 0, network: { apiAddress: "auto" } }));
  const machines = ["control-0", "control-1", "control-2"];
  let address;
  explainFailures(cluster, machines);
  afterAll(() => site.try("down", "float", "--yes", "--force"));

  async function holders(wanted = address) {
    const shown = machines.map((name) => site.try("exec", "float", name, "--", "ip", "address", "show", "to", wanted));
    const outputs = await Promise.all(shown);
    return machines.filter((_, index) => outputs[index].stdout !== "");
  }

  async function secondsUntilItAnswers(since) {
    await eventually(() => answers(cluster), 60_000);
    return (Date.now() - since) / 1000;
  }

  test("the kubeconfig names the subnet's last address, which one machine holds and no node reports", async () => {
    await cluster.up("--timeout", "3m");
    const { items } = await cluster.get("nodes");
    const own = items.flatMap(({ status }) => status.addresses.map((each) => each.address));
    address = own[0].replace(/\d+$/, "254");
    expect(await serverOf(cluster)).toBe(`https://${address}:6443`);
    expect(own).not.toContain(address);
    expect(await holders()).toHaveLength(1);
    expect((await site.json("plan", cluster.file)).changes).toEqual([]);
    expect(await refusalOf(cluster, own[0])).toContain("own address");
    expect(await refusalOf(cluster, "192.0.2.10")).toContain("not in the machines' network");
  });

  test("with its holder powered off, the same kubeconfig works again within 10 s", async () => {
    const [holder] = await holders();
    await cluster.keelson("local stop", holder);
    const seconds = await secondsUntilItAnswers(Date.now());
    console.log(`the API answered ${seconds} s after ${holder} lost its power`);
    const successors = await holders();
    await cluster.keelson("local start", holder);
    expect(seconds).toBeLessThan(10);
    expect(successors).toHaveLength(1);
    expect(await holders()).toEqual(successors);
  });

  test("with no agent, it leaves a machine whose API server hangs, or whose keepalived is killed", async () => {
    for (const name of machines) await cluster.on(name, "systemctl", "stop", "keelson-agent");
    try {
      const [first] = await holders();
      await cluster.on(first, "systemctl", "kill", "--signal=STOP", "kube-apiserver");
      try {
        console.log(`the API answered ${await secondsUntilItAnswers(Date.now())} s after a server hung`);
        expect(await holders()).not.toContain(first);
      } finally {
        await cluster.on(first, "systemctl", "kill", "--signal=CONT", "kube-apiserver");
      }
      const [second] = await holders();
      await cluster.on(second, "systemctl", "kill", "--signal=KILL", "keelson-api-address");
      await eventually(async () => {
        const now = await holders();
        expect(now).toHaveLength(1);
        expect(now).not.toContain(second);
      }, 30_000);
      await eventually(() => answers(cluster), 30_000);
    } finally {
      for (const name of machines) await cluster.on(name, "systemctl", "start", "keelson-agent");
    }
  });

  test("`why` names a firewall that drops VRRP", async () => {
    const rules = "table ip deaf { chain input { type filter hook input priority 0; ip protocol 112 drop; }; }";
    for (const name of machines) await cluster.on(name, "nft", rules);
    try {
      await eventually(async () => expect(await holders()).toEqual(machines), 30_000);
      await site.run("up", cluster.file, "--no-wait");
      await eventually(
        async () => expect((await site.try("why", "float")).stdout).toContain("IP protocol 112"),
        60_000,
      );
    } finally {
      for (const name of machines) await cluster.on(name, "nft", "delete table ip deaf");
    }
    await eventually(async () => expect(await holders()).toHaveLength(1), 30_000);
  });

  test("it can be changed", async () => {
    const next = address.replace(/254$/, "100");
    cluster.spec.network.apiAddress = next;
    const plan = await site.run("plan", cluster.file);
    expect(plan).toContain("get kubeconfigs again");
    expect(plan).toContain("kube-apiserver, on each machine in turn");
    await cluster.up("--timeout", "2m");
    expect(await serverOf(cluster)).toBe(`https://${next}:6443`);
    await answers(cluster);
    expect(await holders(next)).toHaveLength(1);
    expect(await holders()).toEqual([]);
  });
});

describe("an SSH host", () => {
  const lan = new Lan();
  const cluster = new Cluster(site, {
    name: "lab",
    provider: { type: "ssh", configFile: lan.configFile },
    nodeGroups: { control: { role: "control-plane", hosts: ["alpha"] } },
  });
  let alpha, before;
  explainFailures(cluster, ["control-0"]);

  beforeAll(async () => {
    await lan.open();
    alpha = await lan.add("alpha");
    before = await alpha.state();
  });

  afterAll(async () => {
    await site.try("down", "lab", "--yes", "--force");
    await lan.close();
  });

  test("`plan` refuses its own address, and one in another network", async () => {
    expect(await refusalOf(cluster, alpha.address)).toContain("alpha's own address");
    expect(await refusalOf(cluster, "10.78.0.5")).toContain("not in the network of alpha");
  });

  test("it gets keepalived only for the field, which can be added and removed", async () => {
    await cluster.up("--timeout", "2m");
    expect(await alpha.sh("command -v keepalived || true")).toBe("");
    cluster.spec.network = { apiAddress: "10.77.0.100" };
    await cluster.up("--timeout", "2m");
    expect(await serverOf(cluster)).toBe("https://10.77.0.100:6443");
    await answers(cluster);

    cluster.spec.network = {};
    expect(await site.run("plan", cluster.file)).toContain("api-address");
    await cluster.up("--yes", "--timeout", "2m");
    expect(await serverOf(cluster)).toBe(`https://${alpha.address}:6443`);
    expect(await alpha.sh("ip address show to 10.77.0.100; ls /etc/systemd/system")).not.toMatch(/\.100|api-address/);
  });

  test("the address comes back after a reboot with no agent, and `down` leaves nothing", async () => {
    cluster.spec.network = { apiAddress: "10.77.0.101" };
    await cluster.up("--timeout", "2m");
    await alpha.sh("systemctl disable keelson-agent");
    await alpha.reboot();
    await eventually(() => answers(cluster), 60_000);
    await cluster.keelson("down", "--yes");
    expect(await alpha.sh("ip address show to 10.77.0.101")).toBe("");
    expect(await alpha.state()).toBe(before);
  });
});
