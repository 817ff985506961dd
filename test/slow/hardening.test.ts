/** The guards of a real cluster when things change: a host's name, a server's health, and the file's own settings. */
import { afterAll, beforeAll, expect, test } from "vitest";
import { specOf } from "../support/any-cluster.ts";
import { Cluster, serviceOf } from "../support/cluster.ts";
import { expectHardened } from "../support/hardening.ts";
import { expectPlainWatchWorks } from "../support/plain-watch.ts";
import { ask, authorityOf, signedIdentity } from "../support/signing-request.ts";
import { eventually, Site } from "../support/site.ts";

const site = new Site();
const fort = new Cluster(site, specOf("fort", { workers: 1 }));
let control;
let worker;
let container;
let ann;

const containerOf = ({ status }) => status.containerStatuses[0].containerID;
const statusOf = (url) =>
  fetch(url, { signal: AbortSignal.timeout(5000) }).then(
    ({ status }) => status,
    () => "no answer",
  );

beforeAll(async () => {
  await fort.up();
  await fort.loadImage();
  [control, worker] = (await fort.status()).machines.map(({ address }) => address);
  container = containerOf(await fort.runPod("web", "workers-0"));
  ann = await signedIdentity(fort, { name: "ann", subject: "CN=ann" });
});
afterAll(() => site.close());

test("the newest release is hardened, and serves a plain watch", async () => {
  await expectHardened(fort, ["control-0", "workers-0"]);
  await expectPlainWatchWorks(fort);
});

test("a host that is renamed while its agent is stopped stays the same node", async () => {
  const renewedAt = async () => (await fort.get("lease", "workers-0", "--namespace=kube-node-lease")).spec.renewTime;
  await fort.on("workers-0", "sh", "-ec", "systemctl stop keelson-agent kubelet; hostname renamed");
  const before = await renewedAt();
  await fort.on("workers-0", "systemctl", "start", "kubelet");
  await eventually(async () => expect(await renewedAt()).not.toBe(before));
  expect(await fort.on("workers-0", "hostname")).toBe("renamed");
  expect(await fort.readyNodes()).toEqual(["control-0", "workers-0"]);
  await fort.on("workers-0", "sh", "-ec", "hostname workers-0; systemctl start keelson-agent");
});

test("the workers' proxy and the readiness port tell a server that only listens from one that is ready", async () => {
  async function verdicts() {
    const journal = await fort.on("workers-0", "journalctl", "--output=cat", "--unit=keelson-api-proxy");
    const proxy = [...journal.matchAll(new RegExp(`kube-apiserver/${control} is (UP|DOWN)`, "g"))].at(-1)?.[1];
    return [proxy, await statusOf(`http://${control}:10261/readyz`)];
  }
  const ca = await authorityOf(fort);
  await fort.on("control-0", "systemctl", "stop", "keelson-agent", "etcd");
  await eventually(async () => expect(await verdicts()).toEqual(["DOWN", 503]));
  expect((await ask(`https://${control}:6443/readyz`, { ca })).status).toBe(401);
  await fort.on("control-0", "systemctl", "start", "etcd");
  await eventually(async () => expect(await verdicts()).toEqual(["UP", 200]));
  expect(await statusOf(`http://${control}:10261/version`)).toBe(404);
  await fort.on("control-0", "systemctl", "start", "keelson-agent");
  await fort.up();
});

test("a signed certificate outlasts a rotation, and so does the proxy's check", async () => {
  await fort.keelson("rotate");
  expect(await ann.whoAmI(control)).toMatchObject({ username: "ann" });
  const proxy = await fort.on("workers-0", "cat", "/etc/keelson/kubernetes/haproxy.cfg");
  expect(proxy).toContain(`Bearer ${await fort.tokenOf("workers-0", "client")}`);
});

test("a NodePort answers on a second address only once the file names its range", async () => {
  const service = serviceOf("web");
  await fort.apply({ ...service, spec: { ...service.spec, type: "NodePort" } });
  const [{ nodePort }] = (await fort.get("service", "web")).spec.ports;
  const second = worker.replace(/\d+$/, "250");
  await fort.on("workers-0", "ip", "address", "add", `${second}/32`, "dev", "eth0");
  await eventually(async () => expect(await statusOf(`http://${worker}:${nodePort}`)).toBe(200));
  expect(await statusOf(`http://${second}:${nodePort}`)).toBe("no answer");

  fort.spec.network = { nodePortAddresses: ["0.0.0.0/0"] };
  await fort.up();
  await eventually(async () => expect(await statusOf(`http://${second}:${nodePort}`)).toBe(200));
  expect(await fort.keelson("status")).toContain("as network.nodePortAddresses allows");
});

test("the file turns each guard off, status says so, and a new serial ends what the signer has signed", async () => {
  fort.spec.nodeGroups.control.config = {
    "api-extra-args": [
      "anonymous-auth=true",
      "service-account-extend-token-expiration=true",
      "disable-admission-plugins=EventRateLimit,DenyServiceExternalIPs",
      "tls-cipher-suites=TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA",
    ].join(" "),
    "controller-manager-extra-args": "terminated-pod-gc-threshold=1000",
    "signer-serial": "2",
  };
  fort.spec.nodeGroups.workers.config = {
    "kubelet-extra-args": "seccomp-default=false pod-max-pids=-1 kube-reserved=memory=0",
  };
  await fort.up();
  const oldCipher = { ca: await authorityOf(fort), ciphers: "ECDHE-ECDSA-AES128-SHA", maxVersion: "TLSv1.2" };
  expect((await ask(`https://${control}:6443/readyz`, oldCipher)).status).toBe(200);
  const service = serviceOf("outside");
  await fort.apply({ ...service, spec: { ...service.spec, externalIPs: ["192.0.2.1"] } });
  const { kubeletconfig } = JSON.parse(await fort.kubectl("get", "--raw=/api/v1/nodes/workers-0/proxy/configz"));
  expect(kubeletconfig).toMatchObject({ podPidsLimit: -1, kubeReserved: { memory: "0" } });
  await fort.runPod("unconfined", "workers-0");
  expect(await fort.inPod("unconfined", "cat", "/proc/1/status")).toMatch(/^Seccomp:\s0$/m);
  const unit = await fort.on("control-0", "cat", "/etc/systemd/system/kube-controller-manager.service");
  expect(unit.match(/--terminated-pod-gc-threshold=\d+/g)).toEqual(["--terminated-pod-gc-threshold=1000"]);
  expect(await fort.keelson("status")).toContain("the API server takes anonymous requests, as api-extra-args allows");

  expect(await ann.whoAmI(control)).toBe(401);
  const bob = await signedIdentity(fort, { name: "bob", subject: "CN=bob" });
  expect(await bob.whoAmI(control)).toMatchObject({ username: "bob" });
});

test("none of that has restarted a container", async () => {
  expect(containerOf(await fort.get("pod", "web"))).toBe(container);
});
