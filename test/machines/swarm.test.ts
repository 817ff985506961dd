/** A swarm on two virtual machines, whose kernel has the IPVS that VIPs and the routing mesh need. The tests run in order. */
import { afterAll, beforeAll, expect, test } from "vitest";
import { image } from "../support/any-cluster.ts";
import { Lan } from "../support/hosts.ts";
import { eventually, Site } from "../support/site.ts";
import { Swarm } from "../support/swarm.ts";
import { patience, VirtualMachine } from "./support/virtual-machine.ts";

const lan = new Lan();
const site = new Site();
const swarm = new Swarm(site, {
  name: "lab",
  engine: "swarm",
  provider: { type: "ssh", configFile: lan.configFile },
  nodeGroups: {
    managers: { role: "control-plane", hosts: ["manager"] },
    workers: { role: "worker", hosts: ["worker"] },
  },
});
let manager;
let worker;

async function expectMeshAnswersAt({ address }) {
  const ask = async () => (await fetch(`http://${address}:8081`, { signal: AbortSignal.timeout(10_000) })).text();
  await eventually(async () => expect(await ask()).toBe("worker\n"), patience);
}

beforeAll(async () => {
  lan.offer = "swarm";
  await lan.open();
  [manager, worker] = await Promise.all(["manager", "worker"].map((name) => lan.add(name, { Kind: VirtualMachine })));
});

afterAll(async () => {
  try {
    await site.close();
  } finally {
    await lan.close();
  }
});

test("it comes up on cgroup v2 with AppArmor, from hosts that have neither Docker nor IPVS loaded", async () => {
  expect(await manager.modules()).not.toContain("ip_vs");
  expect(await manager.sh("command -v dockerd || true")).toBe("");
  await swarm.up("--timeout", `${patience}ms`);
  expect(await swarm.readyNodes()).toEqual(["manager", "worker"]);
  expect(await swarm.docker("info", "--format={{.CgroupVersion}} {{.CgroupDriver}} {{.SecurityOptions}}")).toMatch(
    /^2 systemd .*name=apparmor/,
  );
});

test("a service's VIP answers a container on the node that has no task", async () => {
  await swarm.loadImage();
  await swarm.createService("web", "--endpoint-mode=vip", "--publish=8081:8080", "--constraint=node.role==worker");
  await eventually(async () => expect(await swarm.tasksOf("web")).toEqual(["worker"]), patience);
  const mesh = await swarm.docker("network", "inspect", "--format={{.Id}}", "mesh");
  const [{ Endpoint }] = JSON.parse(await swarm.docker("service", "inspect", "web"));
  const [vip] = Endpoint.VirtualIPs.find(({ NetworkID }) => NetworkID === mesh).Addr.split("/");

  await swarm.docker("run", "--detach", "--name=client", "--network=mesh", image, "sleep", "3600");
  const inClient = (...command) => swarm.docker("exec", "client", ...command);
  await eventually(async () => expect(await inClient("wget", "-qO-", `http://${vip}:8080`)).toBe("worker"), patience);
  expect(await inClient("nslookup", "-type=a", "web")).toContain(`Address: ${vip}`);
  expect(await inClient("nslookup", "-type=a", "tasks.web")).not.toMatch(new RegExp(`Address: ${vip}$`, "m"));
  await swarm.docker("rm", "--force", "client");
});

test("the routing mesh answers at the node that has no task, and at the one that has", async () => {
  expect(await swarm.docker("ps", "--quiet")).toBe("");
  await expectMeshAnswersAt(manager);
  await expectMeshAnswersAt(worker);
  expect(await manager.modules()).toContain("ip_vs");
});

test("the mesh answers again after the worker has rebooted with the controller stopped", async () => {
  await site.run("controller", "stop");
  await worker.reboot();
  await expectMeshAnswersAt(manager);
  await expectMeshAnswersAt(worker);
  await swarm.up("--timeout", `${patience}ms`);
});
