/** A node works, or says why not: what it needs of its host is put back, and a bad setting undoes itself. */
import { chmodSync, truncateSync } from "node:fs";
import { afterAll, beforeAll, beforeEach, expect, onTestFailed, test } from "vitest";
import { specOf } from "../support/any-cluster.ts";
import { Cluster, serverPodSpec, serviceOf } from "../support/cluster.ts";
import { eventually, Site } from "../support/site.ts";

const site = new Site();
const hale = new Cluster(site, specOf("hale", { network: { cni: "vxlan" } }));
const deadline = 90_000;

const shell = (machine, script) => hale.on(machine, "sh", "-ec", script);
const sameFile = async () => site.write("same.yaml", await hale.keelson("export"));
/** Has every unit check everything, with no change to the cluster. */
const recheck = async () => site.run("up", await sameFile(), "--timeout", "60s");
const unitsOf = async (application) =>
  (await hale.status()).applications.find(({ name }) => name === application).units;
const flagsOf = async (machine, service) =>
  (await shell(machine, `cat /proc/$(systemctl show --property=MainPID --value ${service})/cmdline`)).split("\0");

async function expectEvents(...patterns) {
  const expected = expect.arrayContaining(patterns.map((pattern) => expect.stringMatching(pattern)));
  await eventually(async () => expect(await hale.events()).toEqual(expected), deadline);
}

/** From the pod on workers-0: DNS and a Service. From another machine: the pod's host port. */
async function expectPodWorks() {
  const { machines } = await hale.status();
  const worker = machines.find(({ name }) => name === "workers-0").address;
  const script = `fetch("http://${worker}:8088", { signal: AbortSignal.timeout(3000) }).then((answer) => answer.text()).then(console.log)`;
  await eventually(async () => {
    expect(await hale.inPod("web", "wget", "-qO-", "http://web.default.svc.cluster.local")).toBe("web");
    expect(await hale.on("control-0", "/opt/keelson/agent/node", "--eval", script)).toBe("web");
  }, 30_000);
  expect(await shell("workers-0", "nft list table ip keelson-vxlan")).toContain("masquerade");
}

beforeAll(async () => {
  await hale.up();
  await hale.loadImage();
  const spec = serverPodSpec({ nodeName: "workers-0" });
  spec.containers[0].ports = [{ containerPort: 8080, hostPort: 8088 }];
  await hale.apply(serviceOf("web"), {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: "web", labels: { app: "web" } },
    spec,
  });
  await hale.kubectl("wait", "--for=condition=Ready", "pod/web", "--timeout=180s");
});

beforeEach(() =>
  onTestFailed(async () => console.log((await site.try("why", "hale")).stdout, (await hale.events()).slice(-30))),
);

afterAll(() => site.close());

test("a new cluster has had nothing to put back", async () => {
  await recheck();
  expect((await hale.events()).filter((event) => /put back|restarted|: error/.test(event))).toEqual([]);
});

test("a flushed firewall is put back unasked, with the pods' host ports, and no pod restarts", async () => {
  await shell("workers-0", "nft flush ruleset; sysctl net.ipv4.ip_forward=0");
  await expectEvents(
    /^workers\/0: put back kube-proxy's rules/,
    /^workers\/0: put back net.ipv4.ip_forward=1/,
    /put back the pods' NAT rules/,
    /put back the pods' hostPort rules/,
  );
  await expectPodWorks();
  expect((await hale.get("pod", "web")).status.containerStatuses[0].restartCount).toBe(0);
});

test("a misspelt flag of the only API server is taken back, fails the change, and is healed by undoing it", async () => {
  const result = await site.try("config", "hale", "control", "api-extra-args=audit-log-maxag=7", "--timeout", "90s");
  expect(result.code).toBe(1);
  expect(result.stderr).toMatch(
    /kube-apiserver did not come up with its new settings[\s\S]*unknown flag: --audit-log-maxag/,
  );
  expect(await hale.kubectl("get", "--raw=/readyz")).toBe("ok");
  expect((await hale.status()).state).toBe("failed");
  const before = await hale.startsOn("control-0");
  await hale.keelson("config", "control", "--reset", "api-extra-args");
  expect((await hale.startsOn("control-0"))["kube-apiserver"]).toBe(before["kube-apiserver"]);
});

test("a setting that a kubelet rejects late stops the roll at one node, and a correction rolls on", async () => {
  const setting = "kubelet-extra-args=system-reserved=memory=9000Gi";
  const result = await site.try("config", "hale", "workers", setting, "--timeout", "90s");
  expect(result).toMatchObject({ code: 1, stderr: expect.stringMatching(/Failed to start ContainerManager/) });
  expect((await unitsOf("workers")).map(({ message }) => message).sort()).toEqual([
    "kubelet did not come up with its new settings, and is back on the last that worked",
    "waiting for its turn to restart kubelet",
  ]);
  for (const machine of ["workers-0", "workers-1"])
    expect(`${await flagsOf(machine, "kubelet")}`).not.toContain("9000");
  await hale.keelson("config", "workers", "kubelet-extra-args=system-reserved=memory=9Mi");
  for (const machine of ["workers-0", "workers-1"])
    expect(await flagsOf(machine, "kubelet")).toContain("--system-reserved=memory=9Mi");
});

test("a user's flag replaces Keelson's, and a value after a space is refused with the right form", async () => {
  const refused = await site.try("config", "hale", "control", "api-extra-args=--audit-log-format json");
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining("--audit-log-format=VALUE") });
  const earlier = await hale.kubectl("create", "token", "default");
  const flags = "service-account-issuer=https://id.example kubelet-preferred-address-types=InternalIP,Hostname";
  await hale.keelson("config", "control", `api-extra-args=${flags}`);
  const [, claims] = (await hale.kubectl("create", "token", "default")).split(".");
  expect(JSON.parse(Buffer.from(claims, "base64url").toString()).iss).toBe("https://id.example");
  expect(await hale.kubectlAs(earlier, "auth", "whoami")).toMatchObject({ code: 0 });
  expect((await flagsOf("control-0", "kube-apiserver")).filter((flag) => flag.includes("address-types"))).toEqual([
    "--kubelet-preferred-address-types=InternalIP,Hostname",
  ]);
});

test("a machine's damaged program and its removed package are put back", async () => {
  const [program] = await flagsOf("workers-1", "kube-proxy");
  // With no uplink, the machine is given a repository that has the one package.
  const repository = `umask 022; mkdir -p /srv/deb/DEBIAN /srv/deb/usr/sbin /srv/apt; cd /srv/apt
    cp /usr/sbin/conntrack /srv/deb/usr/sbin/
    dpkg-query --status conntrack | grep -E '^(Package|Version|Architecture|Maintainer|Description):' >/srv/deb/DEBIAN/control
    dpkg-deb --build /srv/deb conntrack.deb
    { cat /srv/deb/DEBIAN/control; echo Filename: ./conntrack.deb; echo Size: $(stat -c %s conntrack.deb); echo SHA256: $(sha256sum <conntrack.deb | cut -c-64); } >Packages
    rm -f /etc/apt/sources.list.d/*; echo 'deb [trusted=yes] file:/srv/apt ./' >/etc/apt/sources.list`;
  await shell("workers-1", `${repository}; dpkg --remove conntrack`);
  await shell(
    "workers-1",
    `truncate --reference=${program} /tmp/zeros; chmod 700 /tmp/zeros; mv /tmp/zeros ${program}; systemctl restart kube-proxy || true`,
  );
  await recheck();
  await expectEvents(/^workers\/1: put back \S+kube-proxy, which was damaged/, /installed conntrack again/);
  expect(await hale.on("workers-1", "conntrack", "--version")).toContain("conntrack");
});

test("a program that is cut short in the cache fails doctor, and a running controller fetches it again", async () => {
  const { artifacts } = await site.json("fetch", hale.file);
  const { path } = artifacts.find(({ id }) => id === "keelson-token-webhook");
  const damage = () => {
    chmodSync(path, 0o755);
    truncateSync(path, 100);
  };
  damage();
  expect(await site.try("doctor")).toMatchObject({ code: 1, stdout: expect.stringContaining(`${path} is damaged`) });
  await site.run("fetch", hale.file);
  await site.run("doctor");
  damage();
  await recheck();
  await expectEvents(/^control\/0: put back \S+keelson-token-webhook, which was damaged/);
  await site.run("doctor");
});

test("a node whose pods are cut off by another's rule is not active, and names the hop", async () => {
  const chain = "add table ip wall; add chain ip wall forward { type filter hook forward priority -5; }";
  const rule = (match) =>
    shell("workers-1", `nft '${chain}; flush table ip wall; add rule ip wall forward ${match} drop'`);
  const expectSaid = (pattern) =>
    eventually(async () => expect((await unitsOf("workers"))[1].message).toMatch(pattern), deadline);
  await rule("iifname cni0");
  const late = await site.try("up", await sameFile(), "--timeout", "8s");
  expect(late.code).toBe(3);
  await expectSaid(/^waiting for its pods to reach the Service kubernetes, at 10\.96\.0\.1:443/);
  await rule("udp dport 53");
  await expectSaid(/^waiting for its pods to get an answer from DNS/);
  expect((await hale.status()).state).toBe("degraded");
  await shell("workers-1", "nft delete table ip wall");
  await recheck();
});

test("deleted links and emptied chains are put back under running pods", async () => {
  await shell("workers-0", "ip link delete cni0; ip link delete keelson-vxlan; nft flush table ip kube-proxy");
  await recheck();
  await expectEvents(/put back the pods' bridge/, /put back the routes to pods and Services/);
  await expectPodWorks();
});
