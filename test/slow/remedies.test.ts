/** A user who knows nothing but what Keelson says: each test makes trouble, and types the remedy that it is given. */
import { afterAll, beforeAll, expect, test } from "vitest";
import { specOf } from "../support/any-cluster.ts";
import { Cluster, serverPodSpec } from "../support/cluster.ts";
import { eventually, Site } from "../support/site.ts";

const site = new Site();
const clinic = new Cluster(site, specOf("clinic", { workers: 3 }));

beforeAll(async () => {
  await clinic.up();
  await clinic.loadImage();
});
afterAll(() => site.close());

const commandsIn = (text) => [...text.matchAll(/`keelson ([^`]+)`/g)].map(([, line]) => line);

/** Types a command as it was given. A user who was asked whether to go ahead would say yes. */
async function type(line) {
  const words = line.split(" ");
  const first = await site.try(...words);
  if (first.code === 0) return first.stdout;
  expect(first.stderr).toContain("Add --yes to go ahead");
  return site.run(...words, "--yes");
}

/** Waits until `why` gives this as a cause. */
function causeOf(subject, message) {
  return eventually(async () => {
    const cause = (await site.json("why", "clinic")).causes.find((each) => each.subject === subject);
    expect(cause?.message).toContain(message);
    return cause;
  });
}

const machineNames = async () => (await clinic.status()).machines.map(({ name }) => name);
const expectReady = () => eventually(async () => expect((await clinic.status()).state).toBe("ready"));

test("with the only control plane off nothing is ticked, and no remedy is one that would be refused", async () => {
  await clinic.keelson("local stop", "control-0");
  const { hint } = await causeOf("control-0", "powered off");
  const ticked = (await clinic.status()).checklist.filter(({ done }) => done).map(({ label }) => label);
  expect(ticked.filter((label) => ["etcd", "control plane", "DNS"].includes(label))).toEqual([]);
  expect(commandsIn(hint)).toEqual(["local start clinic control-0", "down clinic", "restore"]);
  await type(commandsIn(hint)[0]);
  await expectReady();
});

test("a worker that is off is replaced by the remedy for one that is gone", async () => {
  await clinic.keelson("local stop", "workers-1");
  await type(commandsIn((await causeOf("workers-1", "powered off")).hint)[1]);
  expect(await clinic.readyNodes()).toEqual(["control-0", "workers-0", "workers-2", "workers-3"]);
});

test("an option that cannot be set leads to the field that can, or says that there is none", async () => {
  const version = await site.try("config", "clinic", "coredns", "version=1");
  expect(version.stderr).toContain("no field sets it");
  const replicas = await site.try("config", "clinic", "coredns", "replicas=3");
  expect(replicas.stderr).toContain("Its field is network.dns.replicas.");
  const network = await site.try("config", "clinic", "workers", "default-cni=bridge");
  const [section, field] = /Its field is (\S+)\./.exec(network.stderr)[1].split(".");
  const spec = await site.json("export", "clinic");
  const file = site.write("edited.yaml", { ...spec, [section]: { ...spec[section], [field]: "bridge" } });
  expect((await site.json("plan", file)).changes).toMatchObject([{ name: "network.defaultCni" }]);
});

test("autoRepair leaves a working node whose agent was stopped, and a dead one with a claim until the file allows it", async () => {
  await clinic.apply(
    {
      apiVersion: "v1",
      kind: "PersistentVolumeClaim",
      metadata: { name: "ledger" },
      spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Mi" } } },
    },
    {
      apiVersion: "v1",
      kind: "Pod",
      metadata: { name: "keeper" },
      spec: serverPodSpec({
        nodeSelector: { "kubernetes.io/hostname": "workers-2" },
        volumes: [{ name: "ledger", persistentVolumeClaim: { claimName: "ledger" } }],
      }),
    },
  );
  await clinic.kubectl("wait", "--for=condition=Ready", "pod/keeper", "--timeout=180s");
  clinic.spec.nodeGroups.workers.autoRepair = true;
  await clinic.up();
  await clinic.on("workers-0", "systemctl", "stop", "keelson-agent");
  await clinic.keelson("local stop", "workers-2");

  const silent = await causeOf("workers-0", "autoRepair leaves it, as its node is up");
  await causeOf("workers-2", "autoRepair leaves it, as it holds the data of default/ledger");
  expect(await machineNames()).toEqual(["control-0", "workers-0", "workers-2", "workers-3"]);
  expect(await type(commandsIn(silent.hint)[0])).toContain("keelson-agent");

  await clinic.on("workers-0", "systemctl", "start", "keelson-agent");
  clinic.spec.nodeGroups.workers.autoRepairLosesData = true;
  await site.run("up", clinic.file, "--no-wait");
  await eventually(async () =>
    expect(await machineNames()).toEqual(["control-0", "workers-0", "workers-3", "workers-4"]),
  );
  await expectReady();
  expect(await clinic.keelson("status")).toContain("autoRepair may destroy the volumes on machines of workers");
  expect((await clinic.events()).join("\n")).toMatch(/workers-2: lost with it: .*default\/ledger/);
});

test("a group that shrinks loses the machine that has just gone off, and `why` says what the removal waits for", async () => {
  await clinic.keelson("local stop", "workers-0");
  const { changes } = await site.json("scale", "clinic", "workers", "2", "--yes", "--no-wait");
  expect(changes.filter(({ kind }) => kind === "machine").map(({ name }) => name)).toEqual(["workers-0"]);
  await type(commandsIn((await causeOf("workers-0", "its removal is waiting")).hint)[0]);
  expect(await machineNames()).toEqual(["control-0", "workers-3", "workers-4"]);
  await expectReady();
});
