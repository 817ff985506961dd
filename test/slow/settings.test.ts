/** The cluster file's references and settings, on one real cluster. Every planted secret has the word `hush`. */
import { chmodSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { specOf } from "../support/any-cluster.ts";
import { Cluster, serverPodSpec } from "../support/cluster.ts";
import { outsideAddress, resolverProgram } from "../support/outside-resolver.ts";
import { eventually, Site, start, succeed } from "../support/site.ts";

const site = new Site({ KEELSON_PASSPHRASE: "a long passphrase", MOTTO: "hush-motto-first" });
const cluster = new Cluster(site, specOf("settings", { workers: 1 }));
const { control } = cluster.spec.nodeGroups;

/** It is as careless with its option as a charm can be. */
const parrot = `#!/bin/sh
motto=$(config-get motto)
printf %s "$motto" > /run/motto
juju-log "my motto is $motto"
status-set active "says $motto"
`;

const commandOf = (machine, service) => cluster.on(machine, "systemctl", "show", "--property=ExecStart", service);

async function expectSecretsNowhere(...outputs) {
  for (const command of ["status", "why", "events", "export", "logs"]) {
    const lines = ["events", "logs"].includes(command) ? ["--lines", "10000"] : [];
    const { stdout, stderr } = await site.try(command, cluster.name, ...lines, "--format", "json");
    expect(stdout, `${command}: ${stderr}`).not.toBe("");
    outputs.push(stdout, stderr);
  }
  for (const application of ["control", "workers", "parrot"])
    outputs.push(await cluster.keelson("config", application));
  outputs.push(await site.run("validate", cluster.file, "--format", "json"));
  await cluster.keelson("report", "report.tar.gz", "--yes");
  outputs.push(await succeed(["tar", "-xzOf", join(site.directory, "report.tar.gz")]));
  expect(outputs.join("\n").match(/.{0,200}hush.{0,100}/g)).toBeNull();
  // The machines' disks are in folders of the home, and the store and the controller's log are at its top.
  const search = 'find "$0" -maxdepth 1 -type f -exec grep -l hush- {} +';
  expect((await start(["sh", "-c", search, site.home]).ended).stdout).toBe("");
}

beforeAll(() => {
  mkdirSync(join(site.directory, "parrot"));
  site.write("parrot/metadata.yaml", { name: "parrot" });
  site.write("parrot/config.yaml", { options: { motto: { type: "string" } } });
  chmodSync(site.write("parrot/dispatch", parrot), 0o755);
  site.write("flags.txt", "\uFEFFapi-audiences=https://kubernetes.default.svc.cluster.local,hush-audience\r\n");
  control.config = { "api-extra-args": { file: "flags.txt" } };
  cluster.spec.applications = { parrot: { charm: "./parrot", options: { motto: { env: "MOTTO" } } } };
});

afterEach(async ({ task }) => {
  if (task.result?.state !== "fail") return;
  console.error(task.name, task.result.errors?.[0]?.message);
  for (const command of [["why"], ["events", "--lines", "25"]])
    console.error((await site.try(...command, cluster.name)).stdout);
});

afterAll(() => site.close());

test("references reach what uses them, and their values show nowhere else", async () => {
  const plan = await site.run("plan", cluster.file);
  const output = await cluster.up();
  expect(await cluster.on("workers-0", "cat", "/run/motto")).toBe("hush-motto-first");
  expect(await commandOf("control-0", "kube-apiserver")).toContain(",hush-audience ");
  expect(JSON.stringify(await cluster.status())).toContain("says [redacted]");
  expect(await cluster.keelson("logs", "parrot")).toContain("my motto is [redacted]");
  await expectSecretsNowhere(plan, output);
});

test("a variable that is missing is refused with its line, and commands that edit the cluster need none", async () => {
  delete site.env.MOTTO;
  const { code, stderr } = await site.try("up", cluster.file);
  expect([code, stderr]).toEqual([2, expect.stringMatching(/settings\.yaml:\d+:\d+ .*the variable MOTTO is not set/)]);
  await cluster.keelson("config", "workers", "labels=tier=web");
  cluster.spec.nodeGroups.workers.labels = { tier: "web" };
  site.env.MOTTO = "hush-motto-first";
  const exported = site.write("exported.yaml", await cluster.keelson("export"));
  expect(readFileSync(exported, "utf8")).toContain("file: flags.txt");
  expect((await site.json("plan", exported)).changes).toEqual([]);
});

test("a new value takes effect, restarts nothing, and the old one stays hidden", async () => {
  const before = await cluster.starts();
  site.env.MOTTO = "hush-motto-second";
  const output = await cluster.up();
  expect(await cluster.on("workers-0", "cat", "/run/motto")).toBe("hush-motto-second");
  expect(await cluster.starts()).toEqual(before);
  await expectSecretsNowhere(output);
});

describe("settings", () => {
  const zoneAddress = "192.0.2.88";
  const auditLog = "/var/log/audit.json";
  let plain;
  let untouched;
  let keeper;

  const auditPolicy = (resource) =>
    JSON.stringify({
      apiVersion: "audit.k8s.io/v1",
      kind: "Policy",
      rules: [{ level: "Metadata", verbs: ["list"], resources: [{ group: "", resources: [resource] }] }],
    });
  const pod = (name, spec) => ({ apiVersion: "v1", kind: "Pod", metadata: { name }, spec: serverPodSpec(spec) });
  const awaitReady = (name) => cluster.kubectl("wait", "--for=condition=Ready", `pod/${name}`, "--timeout=90s");
  const isDefault = async () =>
    (await cluster.get("storageclass", "local")).metadata.annotations["storageclass.kubernetes.io/is-default-class"];
  const restartsIn = ({ changes }) =>
    Object.fromEntries(changes.filter(({ kind }) => kind === "restart").map(({ name, detail }) => [name, detail]));

  /** Lists the digest and mode of each unit and configuration file, on both machines. */
  function configuration() {
    const script = `cd /etc; find keelson systemd/system -type f ! -path 'keelson/pki/*' | sort |
      while read -r path; do echo "$(stat -c %a "$path") $(sha256sum "$path")"; done`;
    return Promise.all(["control-0", "workers-0"].map((machine) => cluster.on(machine, "sh", "-c", script)));
  }

  async function startResolver(machine, answer) {
    const { address } = (await cluster.status()).machines.find(({ name }) => name === machine);
    const program = resolverProgram.replace(`${outsideAddress.split(".")}`, `${answer.split(".")}`);
    await cluster.on(machine, "systemd-run", "/opt/keelson/agent/node", "-e", program, address);
    return address;
  }

  async function expectKeeperUndisturbed() {
    expect((await cluster.get("pod", "keeper")).status.containerStatuses[0]).toMatchObject({
      containerID: keeper.status.containerStatuses[0].containerID,
      restartCount: 0,
    });
    expect(await cluster.inPod("keeper", "cat", "/data/note")).toBe("kept");
  }

  beforeAll(async () => {
    await cluster.loadImage();
    const claim = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Mi" } } };
    const user = pod("keeper", { volumes: [{ name: "data", persistentVolumeClaim: { claimName: "data" } }] });
    user.spec.containers[0].volumeMounts = [{ name: "data", mountPath: "/data" }];
    await cluster.apply(
      { apiVersion: "v1", kind: "PersistentVolumeClaim", metadata: { name: "data" }, spec: claim },
      user,
    );
    await awaitReady("keeper");
    await cluster.inPod("keeper", "sh", "-c", "echo kept > /data/note");
    await cluster.on("workers-0", "sh", "-c", "echo theirs > /etc/example.conf; chmod 640 /etc/example.conf");
    keeper = await cluster.get("pod", "keeper");
    plain = structuredClone(cluster.spec);
    untouched = await configuration();
  });

  test("all of them roll onto a running cluster, as the plan says, and stop no pod", async () => {
    site.write("scheduler.yaml", "profiles:\n- schedulerName: default-scheduler\n- schedulerName: hush-scheduler\n");
    site.write("extra.toml", '[plugins."io.containerd.cri.v1.runtime"]\nenable_unprivileged_ports = false\n');
    site.write("example.conf", "password = hush-in-a-file\n");
    const upstreams = [await startResolver("control-0", outsideAddress)];
    const resolvers = [`${await startResolver("workers-0", zoneAddress)}:53`];
    // The cluster's own domain lies within the second zone.
    cluster.spec.network = { dns: { upstreams, zones: { "corp.example": resolvers, local: resolvers }, replicas: 3 } };
    cluster.spec.addons = { storage: { default: false } };
    cluster.spec.kubernetes = {
      podSecurity: "baseline",
      apiServer: { args: { "audit-policy-file": "/etc/audit/policy.json", "audit-log-path": auditLog } },
      controllerManager: { args: { "terminated-pod-gc-threshold": 77 } },
      scheduler: { args: { v: 1 }, config: { file: "scheduler.yaml" } },
      kubeProxy: { args: { v: 1 }, config: { nftables: { syncPeriod: "47s" } } },
      etcd: { args: { "quota-backend-bytes": 3 * 2 ** 30 } },
    };
    control.files = { "/etc/audit/policy.json": auditPolicy("limitranges") };
    Object.assign(cluster.spec.nodeGroups.workers, {
      kubelet: { containerLogMaxFiles: 7, serializeImagePulls: false, kubeReserved: { cpu: "1m" } },
      containerd: { file: "extra.toml" },
      files: {
        "/etc/example.conf": { file: "example.conf" },
        "/opt/made/deep/run": { content: "#!/bin/sh\n", mode: "0755" },
      },
    });
    const plan = await site.json("plan", cluster.file);
    expect(restartsIn(plan)).toEqual({
      control: "etcd, kube-apiserver, kube-controller-manager, kube-scheduler, kube-proxy, on each machine in turn",
      workers: "containerd, kubelet, kube-proxy, on each machine in turn",
    });
    const before = await cluster.starts();
    const output = await cluster.up();
    const after = await cluster.starts();
    for (const [group, detail] of Object.entries(restartsIn(plan))) {
      const machine = `${group}-0`;
      const restarted = Object.keys(after[machine]).filter((name) => after[machine][name] !== before[machine][name]);
      expect(restarted.sort()).toEqual(detail.split(", ").slice(0, -1).sort());
    }
    await expectKeeperUndisturbed();
    expect((await site.json("plan", site.write("exported.yaml", await cluster.keelson("export")))).changes).toEqual([]);
    await expectSecretsNowhere(JSON.stringify(plan), output);
  });

  test("each program acts on its own", async () => {
    const { kubeletconfig } = JSON.parse(await cluster.kubectl("get", "--raw=/api/v1/nodes/workers-0/proxy/configz"));
    expect(kubeletconfig).toMatchObject({ containerLogMaxFiles: 7, serializeImagePulls: false, podPidsLimit: 16_384 });
    expect(kubeletconfig.kubeReserved).toEqual({ cpu: "1m" });
    const ask = 'fetch("http://127.0.0.1:10249/configz").then((answer) => answer.text()).then(console.log)';
    expect(await cluster.on("workers-0", "/opt/keelson/agent/node", "-e", ask)).toMatch(/"syncPeriod":"47s"/i);
    expect(await cluster.on("control-0", "etcdctl", "endpoint", "status", "--write-out=json")).toContain(
      `${3 * 2 ** 30}`,
    );
    expect((await commandOf("control-0", "kube-controller-manager")).match(/gc-threshold=\d+/g)).toEqual([
      "gc-threshold=77",
    ]);

    await cluster.apply(pod("second", { schedulerName: "hush-scheduler" }));
    await awaitReady("second");
    expect(await cluster.inPod("second", "cat", "/proc/sys/net/ipv4/ip_unprivileged_port_start")).toBe("1024");
    await expect(cluster.apply(pod("nosy", { hostPID: true }))).rejects.toThrow('violates PodSecurity "baseline');
    expect(await isDefault()).toBe("false");
    expect(await cluster.on("workers-0", "stat", "-c", "%a", "/etc/example.conf", "/opt/made/deep/run")).toBe(
      "600\n755",
    );
    expect(await cluster.on("workers-0", "cat", "/etc/example.conf")).toBe("password = hush-in-a-file");
  });

  test("DNS has the upstreams, the zones and the replicas", async () => {
    const lookUp = (name) => cluster.inPod("keeper", "nslookup", "-type=a", name);
    await eventually(async () => expect(await lookUp("www.example.org.")).toContain(outsideAddress), 30_000);
    expect(await lookUp("wiki.corp.example.")).toContain(zoneAddress);
    expect(await lookUp("printer.local.")).toContain(zoneAddress);
    expect(await lookUp("kubernetes.default.svc.cluster.local.")).toContain("10.96.0.1");
    expect((await cluster.get("--namespace=kube-system", "deployment", "coredns")).status.readyReplicas).toBe(3);
  });

  test("a file that a flag names restarts that program alone, and turning storage off loses no volume", async () => {
    control.files["/etc/audit/policy.json"] = auditPolicy("podtemplates");
    cluster.spec.addons.storage = false;
    expect(restartsIn(await site.json("plan", cluster.file))).toEqual({
      control: "kube-apiserver, on each machine in turn",
    });
    await cluster.up();
    await cluster.get("podtemplates");
    await eventually(
      async () => expect(await cluster.on("control-0", "cat", auditLog)).toContain("podtemplates"),
      30_000,
    );
    expect((await cluster.get("storageclasses")).items).toEqual([]);
    expect((await cluster.get("pvc", "data")).status.phase).toBe("Bound");
    await expectKeeperUndisturbed();
  });

  test("etcd, the scheduler and containerd go back from settings that do not work", async () => {
    cluster.spec.kubernetes.etcd.args["no-such-flag"] = 1;
    site.write("scheduler.yaml", "parallelism: hush-not-a-number\n");
    site.write(
      "extra.toml",
      '[plugins."io.containerd.cri.v1.runtime".containerd]\ndefault_runtime_name = "hush-runtime"\n',
    );
    const { code, stdout, stderr } = await site.try("up", cluster.file, "--timeout", "2m");
    expect(code).toBe(1);
    await eventually(async () => {
      const status = JSON.stringify(await cluster.status());
      for (const service of ["etcd", "kube-scheduler", "containerd"])
        expect(status).toContain(`${service} did not come up with its new settings`);
    }, 75_000);
    await expectKeeperUndisturbed();
    await expectSecretsNowhere(stdout, stderr);
  });

  test("removing them leaves every file as it was before", async () => {
    cluster.spec = plain;
    await cluster.up();
    expect(await configuration()).toEqual(untouched);
    expect(await cluster.on("workers-0", "sh", "-c", "cat /etc/example.conf; stat -c %a /etc/example.conf")).toBe(
      "theirs\n640",
    );
    expect(await cluster.on("workers-0", "ls", "/opt")).not.toContain("made");
    expect(await isDefault()).toBe("true");
    await expectKeeperUndisturbed();
  });
});

test("a restore needs no variable, and keeps both the values and their references", async () => {
  const exported = await site.json("export", cluster.name);
  await cluster.keelson("backup", "saved.backup");
  await cluster.keelson("down", "--yes");
  delete site.env.MOTTO;
  await site.run("restore", "saved.backup", "--yes", "--timeout", "5m");
  expect(await cluster.on("workers-0", "cat", "/run/motto")).toBe("hush-motto-second");
  expect(await site.json("export", cluster.name)).toEqual(exported);
});

test("new machines start with settings, here those of the file that a backup is restored onto", async () => {
  site.write("policy.yaml", "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: None}]\n");
  const group = {
    role: "control-plane",
    kubelet: { containerLogMaxFiles: 7 },
    containerd: '[plugins."io.containerd.cri.v1.runtime"]\nenable_unprivileged_ports = false\n',
    files: { "/etc/policy.yaml": { file: "policy.yaml" } },
  };
  const kubernetes = {
    podSecurity: "restricted",
    apiServer: { args: { "audit-policy-file": "/etc/policy.yaml", "audit-log-path": "-" } },
    scheduler: { config: { parallelism: 4 } },
    etcd: { args: { "quota-backend-bytes": 3 * 2 ** 30 } },
  };
  const onto = site.write("onto.yaml", { name: cluster.name, nodeGroups: { control: group }, kubernetes });
  await cluster.keelson("down", "--yes");
  await site.run("restore", "saved.backup", "--onto", onto, "--yes", "--timeout", "5m");
  expect(await commandOf("control-0", "kube-apiserver")).toContain("--audit-policy-file=/etc/keelson/settings/");
  expect(await cluster.on("control-0", "cat", "/run/motto")).toBe("hush-motto-second");
  expect(await site.json("export", cluster.name)).toMatchObject({
    nodeGroups: { control: group },
    applications: { parrot: { options: { motto: { env: "MOTTO" } } } },
  });
});
