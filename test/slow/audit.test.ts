/** The cluster that the shortest file gives: its audit log, and how it stands with the CIS benchmark. */
import { afterAll, beforeAll, expect, test } from "vitest";
import { specOf } from "../support/any-cluster.ts";
import { cisInManual, cisNumbers, cisVerdicts } from "../support/cis.ts";
import { Cluster } from "../support/cluster.ts";
import { eventually, Site } from "../support/site.ts";

const site = new Site();
const books = new Cluster(site, specOf("books", { workers: 1 }));
const directory = "/var/log/keelson-audit";
const patience = 60_000;

const auditLog = () => site.json("logs", "books", "--audit", "--lines=100000");
const onDisk = () => books.on("control-0", "sh", "-c", `gzip -cdf ${directory}/*`);

beforeAll(async () => {
  await books.up();
  await books.loadImage();
  await Promise.all([books.runPod("web", "workers-0"), books.runPod("near", "control-0")]);
});
afterAll(() => site.close());

test("the manual's table has just the CIS checks that fail, and at least 90 pass", async () => {
  const verdicts = await cisVerdicts(books, ["control-0", "workers-0"]);
  expect(Object.keys(verdicts).sort()).toEqual(cisNumbers.toSorted());
  const failures = cisNumbers.filter((number) => !verdicts[number]);
  expect(cisInManual()).toEqual({ passes: 97 - failures.length, failures });
  expect(cisNumbers.length - failures.length).toBeGreaterThanOrEqual(90);
});

test("an idle cluster logs nothing, though its agents check everything and its nodes renew their leases", async () => {
  // The test's own reads would be logged, so it makes them as the control plane.
  const renewals = ["kubectl", "get", "leases", "--namespace=kube-node-lease", "--output=json"];
  const renewedAt = async () =>
    JSON.parse(await books.on("control-0", ...renewals)).items.map(({ spec }) => Date.parse(spec.renewTime));
  const before = (await auditLog()).length;
  const start = Math.max(...(await renewedAt()));
  await site.run("up", books.file);
  await eventually(async () => expect(Math.min(...(await renewedAt()))).toBeGreaterThan(start + 25_000), patience);
  const lines = await auditLog();
  expect(lines.slice(before).map(({ message }) => message)).toEqual([]);
  // A watch is renewed only after some minutes, so the time since the cluster's start stands in for those.
  const watches = lines.filter(({ event }) => event.verb === "watch" && event.user.username !== "keelson:user:admin");
  expect(watches.map(({ message }) => message)).toEqual([]);
});

test("the log says who read a Secret and who changed a role, and holds no Secret or token", async () => {
  const hush = "correct-horse-battery";
  await books.kubectl("create", "secret", "generic", "vault", `--from-literal=password=${hush}`);
  await books.kubectl("get", "secret", "vault", "--output=yaml");
  await books.kubectl("create", "rolebinding", "lookers", "--clusterrole=view", "--user=ann");
  const token = await books.kubectl("create", "token", "default");
  await books.apply({ apiVersion: "v1", kind: "Secret", metadata: { name: "copy" }, stringData: { token } });
  expect((await books.kubectlAs(token, "get", "secret", "vault")).code).toBe(1);
  expect((await books.kubectlAs("not-a-token", "get", "--raw=/api/v1/pods")).code).toBe(1);
  await books.inPod("web", "hostname");

  const text = await books.keelson("logs", "--audit");
  for (const line of [
    "keelson:user:admin create /api/v1/namespaces/default/secrets/vault 201",
    "keelson:user:admin get /api/v1/namespaces/default/secrets/vault 200",
    "keelson:user:admin create /api/v1/namespaces/default/serviceaccounts/default/token 201",
    "system:serviceaccount:default:default get /api/v1/namespaces/default/secrets/vault 403",
    "a stranger list /api/v1/pods 401",
    "/api/v1/namespaces/default/pods/web/exec 101",
  ])
    expect.soft(text).toContain(line);
  const binding = (await auditLog()).find(({ event }) => event.objectRef?.name === "lookers");
  expect(binding.event.requestObject.subjects).toMatchObject([{ name: "ann" }]);
  const stored = await onDisk();
  for (const secret of [hush, token]) {
    expect(stored).not.toContain(secret);
    expect(stored).not.toContain(Buffer.from(secret).toString("base64"));
  }
  const modes = await books.on("control-0", "stat", "-c", "%a %U", directory, `${directory}/audit.log`);
  expect(modes).toBe("700 root\n600 root");
});

test("a policy of the user's takes over, the log stays within its bounds, and a follower misses no line", async () => {
  const container = (await books.get("pod", "web")).status.containerStatuses[0].containerID;
  site.write(
    "audit.yaml",
    "omitStages: [RequestReceived]\nrules: [{level: Request, namespaces: [default], verbs: [create]}]\n",
  );
  books.spec.kubernetes = {
    audit: { policy: { file: "audit.yaml" } },
    apiServer: { args: { "audit-log-maxsize": "1", "audit-log-maxbackup": "2" } },
  };
  expect(await books.keelson("status")).not.toContain("audit");
  await books.up();
  expect(await books.keelson("status")).toContain("the audit log may hold the contents of Secrets or tokens");
  expect((await books.get("pod", "web")).status.containerStatuses[0].containerID).toBe(container);

  const follower = site.start(["logs", "books", "--audit", "--follow", "--lines=1"]);
  try {
    await eventually(() => expect(follower.output.stdout).not.toBe(""), patience);
    // Three of these fill a file.
    const data = { filler: "x".repeat(300_000) };
    const names = Array.from({ length: 12 }, (_, index) => `large-${index}`);
    for (const name of names) {
      const map = { apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data };
      await books.kubectl("create", "--filename", site.write("map.json", JSON.stringify(map)));
      if (/[37]$/.test(name)) await eventually(() => expect(follower.output.stdout).toContain(name), patience);
    }
    await eventually(() => expect(follower.output.stdout.match(/large-\d+/g)).toEqual(names), patience);
  } finally {
    follower.child.kill();
  }
  const listing = () => books.on("control-0", "ls", directory);
  await eventually(async () => expect(await listing()).toMatch(/^(audit-\S+\.log\.gz\n){2}audit\.log$/), patience);
  const latest = await books.keelson("logs", "--audit", "--lines=5");
  expect(latest.match(/large-\d+/g)).toEqual(["large-7", "large-8", "large-9", "large-10", "large-11"]);
});

test("with the log turned off, status and logs say so, and turning it on stops no workload", async () => {
  books.spec.kubernetes = { audit: false };
  await books.up();
  expect(await books.keelson("status")).toContain("the API server keeps no audit log, as kubernetes.audit allows");
  const before = await onDisk();
  await books.kubectl("get", "secret", "vault");
  expect((await onDisk()).length).toBe(before.length);
  expect(await site.try("logs", "books", "--audit")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("books keeps no audit log"),
  });

  const starts = await books.starts();
  books.spec.kubernetes = undefined;
  await books.up();
  const now = await books.starts();
  expect(now["control-0"]["kube-apiserver"]).not.toBe(starts["control-0"]["kube-apiserver"]);
  expect([now["workers-0"], now["control-0"].kubelet]).toEqual([starts["workers-0"], starts["control-0"].kubelet]);
  expect((await books.get("pod", "web")).status.containerStatuses[0].restartCount).toBe(0);
  expect(await books.keelson("logs", "--audit", "--lines=5")).toContain("get /api/v1/namespaces/default/pods/web 200");
});
