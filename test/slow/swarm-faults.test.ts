import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { image } from "../support/any-cluster.ts";
import { busyboxArchive, ociArchive, thisArchitecture } from "../support/oci-archive.ts";
import { remedyForLostQuorum } from "../support/restores.ts";
import { eventually, Site } from "../support/site.ts";
import { Swarm } from "../support/swarm.ts";

const site = new Site({ KEELSON_PASSPHRASE: "swarm" });
const swarm = new Swarm(site, {
  name: "faults",
  engine: "swarm",
  nodeGroups: { managers: { role: "manager", count: 1 }, workers: { role: "worker", count: 1 } },
});
const directory = "/var/lib/keelson/runtime/docker/swarm";

const sh = (machine, script) => swarm.on(machine, "sh", "-ec", script);
const soon = (check) => eventually(check, 170_000);
const why = async () => (await site.try("why", "faults")).stdout;
const info = async (machine) => JSON.parse(await swarm.on(machine, "docker", "info", "--format={{json .Swarm}}"));
const configsOn = (machine) => swarm.on(machine, "docker", "config", "ls", "--format={{.Name}}");
const whileStopped = (machine, script) =>
  sh(machine, `systemctl stop keelson-agent docker; ${script}; systemctl start --no-block docker keelson-agent`);
const expectReady = () => soon(async () => expect((await swarm.status()).state).toBe("ready"));

/** Waits until the machine is a manager again, as another node than `before`. */
async function expectRejoined(machine, before) {
  await soon(async () => {
    const { NodeID, ControlAvailable, Managers } = await info(machine);
    expect([NodeID === before.NodeID, ControlAvailable, Managers]).toEqual([false, true, 3]);
  });
  await expectReady();
  expect((await info(machine)).Cluster.CreatedAt).toBe(before.Cluster.CreatedAt);
  expect(await configsOn(machine)).toBe("kept");
}

beforeAll(async () => {
  await swarm.up();
  await swarm.loadImage();
  await sh("managers-0", "echo data | docker config create kept -");
});
afterEach(async ({ task }) => {
  if (task.result.state === "fail") console.log(await why(), (await swarm.events()).slice(-40).join("\n"));
});
afterAll(() => site.close());

test("an OCI archive is loaded by its reference, and one for another architecture is refused as that", async () => {
  await swarm.keelson("images load", site.write("oci.tar", await busyboxArchive("localhost/test/oci:1")));
  const command = ["docker", "run", "--rm", "--pull=never", "localhost/test/oci:1", "/busybox", "echo", "loaded"];
  expect(await swarm.on("workers-0", ...command)).toBe("loaded");

  const annotations = { "org.opencontainers.image.ref.name": "localhost/test/foreign:1" };
  const foreign = site.write("foreign.tar", await ociArchive({ annotations, architectures: ["s390x"] }));
  expect((await site.try("images", "load", "faults", foreign)).stderr).toContain(
    `is built for linux/s390x, and the cluster's machines are linux/${thisArchitecture}`,
  );
});

test("flushed firewall rules, forwarding and a bridge that is down are put back, and no container stops", async () => {
  const server = "mkdir /www; echo hello > /www/index.html; httpd -f -p 8080 -h /www";
  const run = ["docker", "run", "--detach", "--name=by-hand", "--publish=8082:8080", "--volume=ledger:/data"];
  await swarm.on("workers-0", ...run, image, "sh", "-c", server);
  await swarm.up();
  const rules = () =>
    sh("workers-0", "iptables-save | grep -E '^-A|^:FORWARD' | grep -v -e '-A DOCKER-USER' | sed 's/ \\[.*//' | sort");
  const [before, starts] = await Promise.all([rules(), swarm.startsOn("workers-0")]);
  expect(before).toContain("--dport 8082 -j DNAT");

  await sh("workers-0", "nft flush ruleset; ip link set docker0 down; echo 0 > /proc/sys/net/ipv4/ip_forward");
  await swarm.up();
  expect(await rules()).toBe(before);
  const { address } = (await swarm.status()).machines.find(({ name }) => name === "workers-0");
  const answer = await fetch(`http://${address}:8082`, { signal: AbortSignal.timeout(20_000) });
  expect(await answer.text()).toBe("hello\n");
  expect(await swarm.startsOn("workers-0")).toEqual(starts);
  expect((await swarm.events()).join("\n")).toContain("put back Docker's firewall rules");
});

test("a plan names the volumes and containers that would go with a node, or with a restart of Docker", async () => {
  const removal = await site.try("remove-machine", "faults", "workers-0");
  expect(removal.code).not.toBe(0);
  expect(removal.stdout + removal.stderr).toMatch(/ledger.*by-hand|by-hand.*ledger/s);

  const restart = await site.try("config", "faults", "workers", "docker-extra-args=label=a=b");
  expect(restart.code).not.toBe(0);
  expect(restart.stdout + restart.stderr).toContain("by-hand");
  expect(await swarm.on("workers-0", "docker", "ps", "--format={{.Names}}")).toBe("by-hand");
});

test("a bridge that was deleted comes back by a restart, but not at the cost of a container", async () => {
  await sh("workers-0", "ip link delete docker0");
  await site.try("up", swarm.file, "--timeout", "1m");
  await soon(async () => expect(await why()).toMatch(/has lost the bridge docker0.*stops 1 container/s));
  await sh("workers-0", "docker rm --force by-hand");
  await soon(() => sh("workers-0", "ip link show docker0"));
  await expectReady();
  expect(await swarm.readyNodes()).toEqual(["managers-0", "workers-0"]);
});

test("a flag that dockerd refuses is undone, and the node takes tasks again", async () => {
  const { code, stdout, stderr } = await site.try(
    "config",
    "faults",
    "workers",
    "docker-extra-args=no-such=1",
    "--yes",
  );
  expect(code).not.toBe(0);
  expect(stdout + stderr).toContain("no-such");
  await soon(async () => expect(await swarm.readyNodes()).toEqual(["managers-0", "workers-0"]));
  await site.try("up", swarm.file, "--yes");
  await expectReady();
});

test.each(["worker/tasks.db", "docker-state.json"])(
  "the only manager, with %s damaged and its log whole, gives a remedy that loses nothing",
  async (file) => {
    await whileStopped("managers-0", `dd if=/dev/urandom of=${directory}/${file} bs=1k count=16 conv=notrunc`);
    await sh("managers-0", await soon(async () => /Run `(rm [^`]*)` on managers-0/.exec(await why())[1]));
    await expectReady();
    expect(await configsOn("managers-0")).toBe("kept");
  },
);

test("the only manager, with its log gone, founds no empty swarm, and the remedy that it gives works", async () => {
  await swarm.keelson("backup", "faults.backup");
  await swarm.keelson("backup", "--in-home");
  await sh("managers-0", `systemctl stop keelson-agent docker; rm -r ${directory}/raft; systemctl start docker`);
  expect((await info("managers-0")).LocalNodeState).toBe("inactive");
  await sh("managers-0", "systemctl start keelson-agent");
  const remedy = "restore faults --in-place --snapshot latest";
  await soon(async () =>
    expect(await why()).toMatch(new RegExp(`data is gone from managers-0.*keelson ${remedy}`, "s")),
  );
  expect((await swarm.status()).state).toBe("failed");
  expect((await info("managers-0")).LocalNodeState).toBe("inactive");

  await site.run(...remedy.split(" "), "--yes");
  expect(await configsOn("managers-0")).toBe("kept");

  await swarm.keelson("down", "--yes");
  await site.run("restore", "faults.backup", "--yes", "--timeout", "5m");
  expect(await configsOn("managers-0")).toBe("kept");
});

test("one manager of three whose log is gone joins afresh, with the labels that were set by hand", async () => {
  await swarm.keelson("scale", "managers", "3");
  await sh("managers-0", "docker node update --label-add disk=fast managers-0");
  const before = await info("managers-0");
  await whileStopped("managers-0", `rm -r ${directory}/raft`);
  await expectRejoined("managers-0", before);
  expect(await sh("managers-0", "docker node inspect self --format={{.Spec.Labels.disk}}")).toBe("fast");
});

test("so does one whose log is damaged", async () => {
  const before = await info("managers-2");
  await whileStopped(
    "managers-2",
    `for log in ${directory}/raft/wal*/*.wal; do dd if=/dev/urandom of=$log bs=1k seek=2 count=4 conv=notrunc; done`,
  );
  await expectRejoined("managers-2", before);
});

test("so does one whose log is cut short, with which dockerd waits for a leader for good", async () => {
  const before = await info("managers-2");
  await whileStopped("managers-2", `truncate --size=100 ${directory}/raft/wal*/*.wal`);
  await expectRejoined("managers-2", before);
});

test("new flags for dockerd roll through the managers", async () => {
  await swarm.keelson("config", "managers", "docker-extra-args=label=size=large", "--yes");
  for (const machine of ["managers-0", "managers-1", "managers-2"])
    expect(await swarm.on(machine, "docker", "info", "--format={{.Labels}}")).toBe("[size=large]");
});

test("with one manager cut off from the others, a forced removal of another is refused", async () => {
  const rules = [
    "INPUT -p tcp --dport 2377 -j DROP",
    "OUTPUT -p tcp --dport 2377 -j DROP",
    "INPUT -p tcp --sport 2377 -j DROP",
  ];
  await sh("managers-2", rules.map((rule) => `iptables -I ${rule}`).join("; "));
  try {
    const { code, stderr } = await site.try(
      "remove-machine",
      "faults",
      "managers-0",
      "--force",
      "--replace",
      "--yes",
      "--timeout",
      "10s",
    );
    expect(code).not.toBe(0);
    expect(stderr).toMatch(/no quorum.*managers-2/s);
  } finally {
    await sh("managers-2", rules.map((rule) => `iptables -D ${rule}`).join("; "));
  }
  await soon(() => configsOn("managers-2"));
  await expectReady();
});

test("with two managers of three wiped, the remedy brings the swarm back from the third", async () => {
  const before = await info("managers-0");
  const wiped = ["managers-0", "managers-2"];
  await Promise.all(wiped.map((machine) => sh(machine, "systemctl stop keelson-agent docker")));
  await Promise.all(wiped.map((machine) => whileStopped(machine, `rm -r ${directory}`)));
  const remedy = await remedyForLostQuorum(swarm);
  expect(remedy.at(-1)).toBe("managers-1");
  await site.run(...remedy, "--yes");
  await expectRejoined("managers-0", before);
});
