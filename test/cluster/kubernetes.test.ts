/** One real cluster, from the example file to `down`. The tests run in order, and each leaves it ready. */
import { X509Certificate } from "node:crypto";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import { applyPatch } from "../../src/basics/merge-patch.ts";
import { generateKey } from "../../src/pki/keys.ts";
import { dial } from "../../src/rpc/dial.ts";
import { Cluster } from "../support/cluster.ts";
import { expectHardened } from "../support/hardening.ts";
import { hostTraces, processesOf } from "../support/host-traces.ts";
import { busyboxArchive } from "../support/oci-archive.ts";
import { expectPlainWatchWorks } from "../support/plain-watch.ts";
import { defaultVersions } from "../support/releases.ts";
import { signedIdentity } from "../support/signing-request.ts";
import { eventually, repository, Site } from "../support/site.ts";

const example = join(repository, "examples/kubernetes.yaml");
const machines = ["control-0", "workers-0", "workers-1"];
const site = new Site();
const demo = new Cluster(site, parse(readFileSync(example, "utf8")));
let before;
let firstUp;
let uuid;

const unit = (status, name) => status.applications.flatMap(({ units }) => units).find((each) => each.name === name);
const revision = async () => (await site.json("controller", "status")).revision;

beforeAll(async () => {
  before = await hostTraces(site);
  firstUp = await site.try("up", example, "--timeout", "5m");
  expect(firstUp.code, firstUp.stderr).toBe(0);
  await demo.connect();
  ({ uuid } = await demo.status());
});
afterAll(() => site.close());

test("up ends with every node Ready, and says what comes next", async () => {
  expect(firstUp.stderr).toContain("✔ 3 machines  ✔ etcd  ✔ control plane  ✔ 2 workers  ✔ network  ✔ DNS");
  expect(firstUp.stderr).toContain("turned on IP forwarding");
  expect(firstUp.stdout).toMatch(
    /^demo is ready in \d+ (s|min)\. {2}Next: keelson kubeconfig demo > demo.kubeconfig\n$/,
  );
  expect(await demo.readyNodes()).toEqual(machines);
  const { metadata, spec, status } = await demo.get("node", "control-0");
  expect(status.nodeInfo.kubeletVersion).toBe(`v${defaultVersions.kubernetes}`);
  expect(metadata.labels).toMatchObject({ "node-role.kubernetes.io/control-plane": "", "juju-application": "control" });
  expect(spec.taints).toEqual([{ key: "node-role.kubernetes.io/control-plane", effect: "NoSchedule" }]);
});

test("its etcd was seeded with the default roles, which have ids of their own, and with nothing secret", async () => {
  const onControlPlane = (...command) => demo.on("control-0", ...command);
  const seed = (await onControlPlane("cat", "/var/lib/keelson/runtime/etcd-seed.jsonl"))
    .trim()
    .split("\n")
    .flatMap((line) => JSON.parse(line).kvs.map(({ value }) => atob(value)))
    .join("\n");
  const stored = await onControlPlane("etcdctl", "get", "--print-value-only", "/registry/clusterroles/cluster-admin");
  // The API server's own writes are not JSON.
  const { metadata } = JSON.parse(stored);
  expect([seed.includes('"name":"cluster-admin"'), seed.includes(metadata.uid)]).toEqual([true, false]);
  expect(seed).not.toMatch(/"kind":"(Secret|ConfigMap)","apiVersion"|-----BEGIN|caBundle/);
});

test("status, list, why and export describe it", async () => {
  const status = await demo.status();
  expect(status).toMatchObject({ name: "demo", state: "ready", version: defaultVersions.kubernetes });
  expect(status.machines[1]).toMatchObject({
    name: "workers-0",
    nodeGroup: "workers",
    nodeName: "workers-0",
    state: "running",
  });
  expect(unit(status, "control/0").flags).toEqual([
    "cni.available",
    "cni.configured",
    "cni.connected",
    "endpoint.kube-control.joined",
    "kube-control.connected",
  ]);
  expect(await demo.keelson("status")).toMatch(/workers +2\/2 active/);
  expect(await site.json("list")).toMatchObject([{ name: "demo", state: "ready", machines: 3 }]);
  expect(await demo.keelson("why")).toMatch(
    /^demo is ready\. Nothing is waiting\.\n(warning: Kubernetes \S+ reache[ds] its end of life .*\n)?$/,
  );
  expect((await site.try("plan", site.write("exported.yaml", await demo.keelson("export")), "--check")).code).toBe(0);
  expect(statSync(site.home).mode & 0o777).toBe(0o700);
});

test("a second up writes nothing and restarts nothing", async () => {
  const stored = await revision();
  const started = await demo.starts();
  expect(await site.json("up", example)).toMatchObject({ state: "ready", changes: [] });
  expect(await revision()).toBe(stored);
  expect(await demo.starts()).toEqual(started);
});

test("exec passes on arguments, input, output and the exit code", async () => {
  const text = `a b'"$HOME%n\n;`;
  const result = await site.start(
    ["exec", "demo", "workers-0", "--", "sh", "-c", 'cat; printf %s "$1" >&2; exit 7', "sh", text],
    { input: "x".repeat(3_000_000) },
  ).ended;
  expect(result).toEqual({ code: 7, stdout: "x".repeat(3_000_000), stderr: text });
  expect((await site.try("exec", "demo", "workers-0", "--", "no-such-program")).code).toBe(127);
  expect(await site.try("exec", "demo", "worker-0", "--", "true")).toMatchObject({
    code: 255,
    stderr: expect.stringContaining('Did you mean "workers-0"?'),
  });
});

test("logs shows a unit's own services", async () => {
  const lines = await site.json("logs", "demo", "workers/1", "--lines", "5000");
  expect(new Set(lines.map(({ machine }) => machine))).toEqual(new Set(["workers-1"]));
  expect(lines.map(({ service }) => service)).toEqual(
    expect.arrayContaining(["kubelet", "kube-proxy", "keelson-agent", "keelson-network-policy"]),
  );
  expect(lines.map(({ service }) => service)).not.toContain("containerd");
});

test("images load refuses what is not an image, and stores nothing", async () => {
  const stored = await revision();
  expect(await site.try("images", "load", "demo", example)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("not an image archive"),
  });
  expect(await revision()).toBe(stored);
});

test("an OCI archive is loaded by its reference, and a pod runs from it", async () => {
  await demo.keelson("images load", site.write("oci.tar", await busyboxArchive("test/oci:1")));
  const flags = ["--image=test/oci:1", "--image-pull-policy=Never", "--restart=Never", "--command"];
  await eventually(() => demo.kubectl("get", "serviceaccount", "default"));
  await demo.kubectl("run", "oci", ...flags, "--", "/busybox", "echo", "loaded");
  await eventually(async () => expect(await demo.kubectl("logs", "oci")).toBe("loaded"));
  await demo.kubectl("delete", "pod", "oci");
});

test("on the bridge network, pods reach pods, Services and DNS", async () => {
  await demo.loadImage();
  expect(await demo.expectNetworkWorks("bridge")).toBe(1500);
});

test("a machine has IPv6 only on loopback", async () => {
  expect(await demo.on("workers-0", "ip", "-oneline", "-6", "address")).toMatch(/^(1: lo +inet6 ::1\/128 .*\n?)?$/);
});

test("each worker authenticates with tokens of its own, which do no more than they must", async () => {
  const tokens = await Promise.all(
    ["workers-0", "workers-1"].flatMap((machine) =>
      ["kubelet", "kube-proxy", "client"].map((name) => demo.tokenOf(machine, name)),
    ),
  );
  expect(new Set(tokens).size).toBe(6);
  const [kubelet, proxy, client] = tokens;
  expect((await demo.kubectlAs(kubelet, "auth", "whoami")).stdout).toMatch(
    /system:node:workers-0\s+Groups\s+\[system:nodes /,
  );
  expect((await demo.kubectlAs(kubelet, "label", "node", "workers-1", "a=b")).stderr).toContain("Forbidden");
  for (const token of [proxy, client]) {
    expect((await demo.kubectlAs(token, "get", "endpointslices")).code).toBe(0);
    for (const kind of ["secrets", "pods"])
      expect((await demo.kubectlAs(token, "get", kind)).stderr).toContain("Forbidden");
  }
  expect((await demo.kubectlAs("not-a-token", "get", "nodes")).stderr).toMatch(/logged in|Unauthorized/);
});

test("its units, settings and pods are hardened", async () => {
  await expectHardened(demo, machines);
});

test("a watch that names no resource version lists a quiet kind, and then reports a change", async () => {
  await expectPlainWatchWorks(demo);
});

test("an approved signing request gives a certificate that logs in to the API server, and to nothing else", async () => {
  const [control, worker] = (await demo.status()).machines.map(({ address }) => address);
  const ann = await signedIdentity(demo, { name: "ann", subject: "O=testers, CN=ann", expirationSeconds: 3600 });
  const minutesLeft = (Date.parse(new X509Certificate(ann.cert).validTo) - Date.now()) / 60_000;
  expect(minutesLeft).toBeGreaterThan(55);
  expect(minutesLeft).toBeLessThanOrEqual(60);
  expect(await ann.whoAmI(control)).toMatchObject({ username: "ann", groups: ["testers", "system:authenticated"] });
  expect((await ann.get(`https://${control}:6443/api/v1/secrets`)).status).toBe(403);
  // The kubelet would answer 403 to a user whom it knew.
  expect((await ann.get(`https://${worker}:10250/pods`)).status).toBe(401);

  const signerName = "kubernetes.io/kube-apiserver-client-kubelet";
  const node = await signedIdentity(demo, {
    name: "spare",
    subject: "O=system:nodes, CN=system:node:spare",
    signerName,
  });
  expect(await node.whoAmI(control)).toMatchObject({ username: "system:node:spare" });
});

test("a worker's agent cannot read, write or become another", async () => {
  const others = await Promise.all(["kubelet", "kube-proxy", "client"].map((name) => demo.tokenOf("workers-1", name)));
  const own = await demo.tokenOf("workers-0", "kubelet");
  await demo.on("workers-0", "systemctl", "stop", "keelson-agent");
  const credentials = JSON.parse(await demo.on("workers-0", "cat", "/etc/keelson/agent.json"));
  const agent = await dial(credentials);
  let serial = 0;
  let view = {};
  const next = async () => {
    const delta = await agent.call("MachineAgent.Next", { serial });
    [serial, view] = [delta.serial, applyPatch(view, delta.patch)];
    for (const token of others) expect(JSON.stringify(delta)).not.toContain(token);
    return Object.entries(view.units["workers/0"].relations).find(([, { endpoint }]) => endpoint === "kube-control");
  };
  const [id, relation] = await next();
  expect(relation.received.kubelet_token).toBe(own);

  const { publicKey } = generateKey();
  const denied = { code: "unauthorized" };
  await expect(
    agent.call("MachineAgent.Commit", { unit: "workers/1", relations: { [id]: { unit: { gpu: "True" } } } }),
  ).rejects.toMatchObject(denied);
  await expect(
    agent.call("MachineAgent.Commit", { unit: "control/0", term: 1, relations: { [id]: { application: { a: "b" } } } }),
  ).rejects.toMatchObject(denied);
  await expect(
    agent.call("MachineAgent.Sign", { unit: "workers/1", profile: "kubelet", publicKey }),
  ).rejects.toMatchObject(denied);
  await expect(
    agent.call("MachineAgent.Sign", { unit: "workers/0", profile: "admin", publicKey }),
  ).rejects.toMatchObject(denied);
  await expect(agent.call("Clusters.Credentials", { cluster: "demo", command: "kubeconfig" })).rejects.toMatchObject(
    denied,
  );
  await expect(dial({ ...credentials, tag: "machine-2" })).rejects.toMatchObject(denied);
  const signed = await agent.call("MachineAgent.Sign", {
    unit: "workers/0",
    profile: "kubelet",
    publicKey,
    commonName: "workers-1",
  });
  expect(new X509Certificate(signed.certificate)).toMatchObject({
    subject: "CN=workers-0",
    keyUsage: ["1.3.6.1.5.5.7.3.1"],
  });

  await agent.call("MachineAgent.Commit", {
    unit: "workers/0",
    relations: { [id]: { unit: { kubelet_user: "system:node:workers-1" } } },
  });
  let answer;
  do [, { received: answer }] = await next();
  while (!answer.refusal);
  expect(answer).not.toHaveProperty("kubelet_token");
  agent.close();
  await demo.on("workers-0", "systemctl", "start", "keelson-agent");
  await eventually(async () => expect((await demo.status()).state).toBe("ready"));
});

test("no secret is in logs, status, events, arguments or the database's plain text", async () => {
  const file = (machine, path) => demo.on(machine, "cat", `/etc/keelson/${path}`);
  const keyLine = (pem) => /PRIVATE KEY-----\n(.*)\n(.*)/.exec(pem)[2];
  const secrets = [
    site.login.password,
    JSON.parse(await file("workers-1", "agent.json")).password,
    ...(await Promise.all(["kubelet", "kube-proxy", "client"].map((name) => demo.tokenOf("workers-1", name)))),
    JSON.parse(await file("workers-1", "network-policy/access.json")).token,
    JSON.parse(await file("control-0", "kubernetes/encryption.yaml")).resources[0].providers[0].secretbox.keys[0]
      .secret,
    keyLine(await file("control-0", "kubernetes/service-account.key")),
    keyLine(await file("control-0", "kubernetes/signer.pem")),
    keyLine(await file("control-0", "pki/control/admin.pem")),
  ];
  const stored = readdirSync(site.home).filter((name) => /^(store\.db|controller\.log)/.test(name));
  const commands = processesOf(site, [uuid]).map(({ command }) => command);
  expect(commands.filter((command) => command.includes("/kubelet "))).toHaveLength(3);
  const haystack = [
    ...stored.map((name) => readFileSync(join(site.home, name), "latin1")),
    ...commands,
    ...(await Promise.all(machines.map((machine) => demo.on(machine, "journalctl", "--no-pager", "--all")))),
    JSON.stringify([
      await demo.status(),
      await demo.events(),
      await demo.keelson("export"),
      await demo.keelson("config", "control"),
    ]),
    await file("control-0", "kubernetes/token-hashes.json"),
  ].join("\n");
  for (const secret of secrets) expect(haystack.includes(secret), secret).toBe(false);
  expect(haystack.includes("PRIVATE KEY")).toBe(false);

  await demo.kubectl("create", "secret", "generic", "planted", "--from-literal=key=plain-as-day");
  const raw = await demo.on("control-0", "etcdctl", "get", "/registry/secrets/default/planted");
  expect(raw).toContain("k8s:enc:secretbox");
  expect(raw).not.toContain("plain-as-day");
});

test("editing labels and taints changes exactly those, and restarts nothing", async () => {
  const marks = async () => {
    const { metadata, spec } = await demo.get("node", "workers-0");
    return {
      labels: Object.fromEntries(
        Object.entries(metadata.labels).filter(([key]) => !/^(beta\.)?kubernetes\.io\//.test(key)),
      ),
      taints: spec.taints,
    };
  };
  const started = await demo.starts();
  await demo.kubectl("label", "node", "workers-0", "by=hand");
  await demo.kubectl("taint", "node", "workers-0", "by=hand:PreferNoSchedule");
  const byHand = { key: "by", value: "hand", effect: "PreferNoSchedule" };
  const { workers } = demo.spec.nodeGroups;

  Object.assign(workers, {
    labels: { tier: "web", ssd: "no", "node-role.kubernetes.io/edge": "" },
    taints: ["dedicated=web:NoSchedule"],
  });
  expect((await site.try("plan", demo.file, "--check")).code).toBe(4);
  await demo.up();
  expect(await marks()).toEqual({
    labels: { by: "hand", "juju-application": "workers", tier: "web", ssd: "no", "node-role.kubernetes.io/edge": "" },
    taints: [byHand, { key: "dedicated", value: "web", effect: "NoSchedule" }],
  });

  Object.assign(workers, { labels: { tier: "db" }, taints: [] });
  await demo.up();
  expect(await marks()).toEqual({
    labels: { by: "hand", "juju-application": "workers", tier: "db" },
    taints: [byHand],
  });

  const { stderr } = await site.try(
    "config",
    "demo",
    "workers",
    "labels=tier=a=b zone=x",
    "gpu=true",
    "cloud=azure aws",
  );
  expect((await marks()).labels).toEqual({
    by: "hand",
    "juju-application": "workers",
    tier: "db",
    zone: "x",
    gpu: "true",
    "juju.io/cloud": "ec2",
  });
  expect(stderr).toContain("config.gpu");
  const { flags, warnings } = unit(await demo.status(), "control/0");
  expect(flags).toEqual(expect.arrayContaining(["endpoint.kube-control.gpu.available", "kube-control.gpu.available"]));
  expect(warnings).toEqual([expect.stringContaining('"tier=a=b"')]);

  expect(await site.try("up", demo.file)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("undoes a change made by a command"),
  });
  await demo.up("--yes");
  expect((await marks()).labels).toEqual({ by: "hand", "juju-application": "workers", tier: "db" });
  expect(await demo.starts()).toEqual(started);
});

test("with both networks related, pods use the default one, though the other sorts first", async () => {
  demo.spec.network = { cni: ["bridge", "vxlan"], defaultCni: "vxlan" };
  await demo.up();
  expect(await demo.on("workers-0", "ls", "/etc/cni/net.d")).toBe("10-bridge.conflist\n10-vxlan.conflist");
  expect(await demo.expectNetworkWorks("vxlan")).toBe(1450);
  const routes = (await demo.on("workers-0", "ip", "route"))
    .split("\n")
    .filter((route) => /^10\.244\.\S+ via/.test(route));
  expect(routes).toEqual([expect.stringContaining("dev keelson-vxlan"), expect.stringContaining("dev keelson-vxlan")]);
  expect(
    Number(await demo.on("workers-1", "cat", "/sys/class/net/keelson-vxlan/statistics/rx_packets")),
  ).toBeGreaterThan(0);
});

test("with the controller and the agents stopped, new pods still start", async () => {
  for (const machine of machines) await demo.on(machine, "systemctl", "stop", "keelson-agent");
  const { url } = await site.json("controller", "status");
  await site.run("controller", "stop");
  expect(processesOf(site, [uuid]).filter(({ command }) => /agent\.cjs|controller serve/.test(command))).toEqual([]);
  await demo.expectNetworkWorks("alone");

  const status = await demo.status();
  expect([status.state, ...status.machines.map(({ state }) => state)]).toEqual([
    "degraded",
    "silent",
    "silent",
    "silent",
  ]);
  expect((await site.json("controller", "status")).url).toBe(url);
  for (const machine of machines) await demo.on(machine, "systemctl", "start", "keelson-agent");
  await demo.up();
});

test("down needs confirming, and then leaves nothing", async () => {
  expect(await site.try("down", "demo")).toMatchObject({ code: 2, stderr: expect.stringContaining("--yes") });
  expect((await demo.status()).state).not.toBe("dying");
  await demo.keelson("down", "--yes");
  expect(await hostTraces(site, [uuid])).toEqual(before);
});
