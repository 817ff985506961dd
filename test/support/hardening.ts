/** Checks a real cluster against the table in docs/security.md, from its files, its processes and its answers. */
import { expect } from "vitest";
import { expectEtcdConfined } from "./etcd.ts";
import { ask, authorityOf } from "./signing-request.ts";
import { eventually } from "./site.ts";

const settings = "/etc/keelson/kubernetes";
export const strongCipher = /^TLS_ECDHE_(ECDSA|RSA)_WITH_(AES_\d+_GCM_SHA\d+|CHACHA20_POLY1305)$/;

/** Reads the flags that the process has, which may be more than its unit names. */
export async function flagsOf(cluster, machine, service) {
  const script = 'tr "\\0" "\\n" </proc/$(systemctl show --value --property=MainPID "$1")/cmdline';
  const words = (await cluster.on(machine, "sh", "-c", script, "sh", service)).split("\n");
  return Object.fromEntries(words.slice(1).map((word) => /^--([^=]+)=?(.*)$/.exec(word).slice(1)));
}

function expectStrong(ciphers) {
  expect(ciphers.length).toBeGreaterThan(0);
  for (const cipher of ciphers) expect(cipher).toMatch(strongCipher);
}

async function expectPrivateFiles(cluster, machine, services) {
  const units = services.map((name) => `/etc/systemd/system/${name}.service`).join(" ");
  const script = `stat -c '%a %U:%G %n' ${units} ${settings}/* /etc/keelson/cni/* /etc/cni/net.d/*`;
  const lines = (await cluster.on(machine, "sh", "-ec", script)).split("\n");
  expect.soft(lines.filter((line) => !line.startsWith("600 root:root "))).toEqual([]);
}

async function expectHardenedKubelet(cluster, machine) {
  const flags = await flagsOf(cluster, machine, "kubelet");
  expect(flags).not.toHaveProperty("hostname-override");
  expect(flags["seccomp-default"]).toBe("true");
  const { kubeletconfig } = JSON.parse(await cluster.kubectl("get", `--raw=/api/v1/nodes/${machine}/proxy/configz`));
  expect(kubeletconfig).toMatchObject({
    authentication: { anonymous: { enabled: false } },
    authorization: { mode: "Webhook" },
    podPidsLimit: 16_384,
    failSwapOn: false,
    kubeReserved: { memory: expect.stringMatching(/^\d+Mi$/) },
  });
  expectStrong(kubeletconfig.tlsCipherSuites);
}

async function expectHardenedControlPlane(cluster, machine, address) {
  const server = await flagsOf(cluster, machine, "kube-apiserver");
  expect(server).toMatchObject({ "anonymous-auth": "false", "service-account-extend-token-expiration": "false" });
  expect(server["enable-admission-plugins"]).toBe("NodeRestriction,DenyServiceExternalIPs,EventRateLimit");
  expectStrong(server["tls-cipher-suites"].split(","));
  expect(await flagsOf(cluster, machine, "kube-controller-manager")).toHaveProperty("terminated-pod-gc-threshold");
  expectStrong((await flagsOf(cluster, machine, "etcd"))["cipher-suites"].split(","));
  await expectEtcdConfined(cluster, machine);
  for (const service of ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"]) {
    const unit = await cluster.on(machine, "cat", `/etc/systemd/system/${service}.service`);
    expect.soft(unit, service).toContain("\nOOMScoreAdjust=-999\n");
  }

  const ca = await authorityOf(cluster);
  for (const port of [6443, 10250]) {
    const url = `https://${address}:${port}/healthz`;
    expect((await ask(url, { ca })).status).toBe(401);
    const offering = (ciphers) => ask(url, { ca, ciphers, maxVersion: "TLSv1.2" });
    expect((await offering("ECDHE-ECDSA-AES128-GCM-SHA256")).status).toBe(401);
    await expect(offering("ECDHE-ECDSA-AES128-SHA")).rejects.toThrow(/handshake failure/);
  }
  await eventually(async () => expect((await fetch(`http://${address}:10261/readyz`)).status).toBe(200));
}

/** A check that failed would leave the worker only its first server, and nothing else would show that. */
async function expectProxyCheckPasses(cluster, machine, address) {
  const [, token] = /Authorization "Bearer (.*)"/.exec(await cluster.on(machine, "cat", `${settings}/haproxy.cfg`));
  const options = { ca: await authorityOf(cluster), headers: { authorization: `Bearer ${token}` } };
  expect(await ask(`https://${address}:6443/readyz`, options)).toEqual({ status: 200, body: "ok" });
  const journal = await cluster.on(machine, "journalctl", "--output=cat", "--unit=keelson-api-proxy");
  const sinceReload = journal.split(/New worker/).at(-1);
  const verdicts = [...sinceReload.matchAll(new RegExp(`kube-apiserver/${address} is (UP|DOWN)`, "g"))];
  expect(verdicts.at(-1)?.[1], journal).not.toBe("DOWN");
}

async function expectConfinedPod(cluster, machine) {
  const { metadata } = await cluster.runPod("confined", machine);
  expect(await cluster.inPod("confined", "cat", "/proc/1/status")).toMatch(/^Seccomp:\s2$/m);
  expect(await cluster.inPod("confined", "cat", "/proc/1/oom_score_adj")).toBe("1000");
  const ofPod = `*pod${metadata.uid.replaceAll("-", "?")}*`;
  const find = `find /sys/fs/cgroup -type d -name '${ofPod}' -prune -exec cat {}/pids.max ';' 2>/dev/null || true`;
  expect(await cluster.on(machine, "sh", "-c", find)).toBe("16384");
  const token = await cluster.inPod("confined", "cat", "/var/run/secrets/kubernetes.io/serviceaccount/token");
  const { iat, exp } = JSON.parse(Buffer.from(token.split(".")[1], "base64url").toString());
  expect(exp - iat).toBe(3607);
  await cluster.kubectl("delete", "pod", "confined", "--wait=false");
}

/** The first machine is the control plane. The cluster must have the tests' image. */
export async function expectHardened(cluster, [control, ...workers]) {
  const { address } = (await cluster.status()).machines.find(({ name }) => name === control);
  const ofNode = ["containerd", "kubelet", "kube-proxy", "keelson-network-policy"];
  const ofControlPlane = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"];
  await expectHardenedControlPlane(cluster, control, address);
  await expectPrivateFiles(cluster, control, [...ofNode, ...ofControlPlane]);
  await expectHardenedKubelet(cluster, control);
  for (const worker of workers) {
    await expectPrivateFiles(cluster, worker, [...ofNode, "keelson-api-proxy"]);
    await expectHardenedKubelet(cluster, worker);
    await expectProxyCheckPasses(cluster, worker, address);
  }
  await expectConfinedPod(cluster, workers[0]);
  const outside = ["create", "service", "clusterip", "taker", "--tcp=80", "--dry-run=client", "--output=json"];
  const service = JSON.parse(await cluster.kubectl(...outside));
  service.spec.externalIPs = ["192.0.2.1"];
  await expect(cluster.apply(service)).rejects.toThrow(/external IPs is denied/i);
}
