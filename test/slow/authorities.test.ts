/** `rotate --authorities` on a real Kubernetes cluster, with the controller killed in each phase. */
import { afterAll, beforeAll, expect, test } from "vitest";
import { dial } from "../../src/rpc/dial.ts";
import { specOf } from "../support/any-cluster.ts";
import { startApiClients } from "../support/api-clients.ts";
import { Cluster } from "../support/cluster.ts";
import { startPolledService } from "../support/polled-service.ts";
import { ask, authorityOf, signedIdentity } from "../support/signing-request.ts";
import { eventually, Site } from "../support/site.ts";

const control = Number(process.env.CONTROL_PLANES ?? 1);
const site = new Site({ KEELSON_PASSPHRASE: "a long passphrase" });
const cluster = new Cluster(site, specOf("keys", { control, workers: 1, addons: { metrics: true } }));
/** These are more than the leader writes in one pass. */
const secretNames = Array.from({ length: 60 }, (_, number) => `secret-${number}`);
const snapshot = "/root/older.db";
const old = {};
let address;
let service;
let clients;

const certificateOf = (path) => cluster.on("control-0", "cat", `/etc/keelson/pki/${path}.pem`);
const tokenInSecret = async () => atob((await cluster.get("secret", "lasting")).data.token);
const keyNamesInEtcd = async () => {
  const script =
    "etcdctl get --prefix /registry/secrets/ | grep -ao 'k8s:enc:secretbox:v1:[^:]*' | sort -u | cut -d: -f5";
  return (await cluster.on("control-0", "sh", "-c", script)).split("\n");
};

/** The client verifies no server, so that it is the server that refuses. */
async function statusFor({ token = undefined, pem = undefined }, url = `https://${address}:6443/api`) {
  const headers = token ? { authorization: `Bearer ${token}` } : {};
  const options = { headers, cert: pem, key: pem, rejectUnauthorized: false };
  return ask(url, options).then(
    ({ status }) => status,
    () => "no connection",
  );
}

async function answersToOldCredentials() {
  return {
    adminCertificate: await statusFor({ pem: old.adminCertificate }),
    etcdCertificate: await statusFor({ pem: old.etcdCertificate }, `https://${address}:2379/version`),
    kubeconfig: await statusFor({ token: old.kubeconfig }),
    accountToken: await statusFor({ token: old.accountToken }),
    tokenInSecret: await statusFor({ token: old.tokenInSecret }),
    workerToken: await statusFor({ token: old.workerToken }),
  };
}

/** Follows the status over the controller's API, since a phase may be shorter than a command takes to start. */
async function nextPhase(seen) {
  const client = await eventually(() => dial({ ...site.login, tag: `user-${site.login.user}` }), 60_000);
  try {
    for (let after = ""; ; ) {
      const { stamp, status } = await client.call("Clusters.Status", { cluster: cluster.name, after });
      if (status.rotation ? !seen.includes(status.rotation.phase) : seen.length > 0) return status.rotation?.phase;
      after = stamp;
    }
  } finally {
    client.close();
  }
}

beforeAll(async () => {
  await cluster.up();
  address = (await cluster.status()).machines.find(({ name }) => name === "control-0").address;
  await cluster.apply(
    ...secretNames.map((name) => ({
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name },
      stringData: { value: name },
    })),
    {
      apiVersion: "v1",
      kind: "Secret",
      type: "kubernetes.io/service-account-token",
      metadata: { name: "lasting", annotations: { "kubernetes.io/service-account.name": "default" } },
    },
  );
  await cluster.on("control-0", "etcdctl", "snapshot", "save", snapshot);
  service = await startPolledService(cluster);
  // The only API server is away while it restarts.
  clients = await startApiClients(cluster, control === 1 ? 60_000 : 15_000);
  Object.assign(old, {
    authority: await authorityOf(cluster),
    frontProxy: await certificateOf("control/front-proxy-client.ca"),
    adminCertificate: await certificateOf("control/admin"),
    etcdCertificate: await certificateOf("control/etcd-client"),
    kubeconfig: (await site.json("kubeconfig", cluster.name)).users[0].user.token,
    accountToken: await cluster.kubectl("create", "token", "default"),
    tokenInSecret: await tokenInSecret(),
    workerToken: await cluster.tokenOf("workers-0", "kubelet"),
    signed: await signedIdentity(cluster, { name: "before", subject: "CN=before" }),
    bare: (await cluster.get("pod", "bare")).status.containerStatuses[0].containerID,
  });
});
afterAll(() => site.close());

test("the plan says what will stop working, and nothing happens until that is confirmed", async () => {
  const { code, stderr } = await site.try("rotate", cluster.name, "--authorities");
  expect(code).toBe(2);
  expect(stderr).toContain("every kubeconfig (2 listed)");
  expect(await cluster.status()).toMatchObject({ state: "ready" });
  expect(new Set(Object.values(await answersToOldCredentials()))).toEqual(new Set([200]));
  expect(await old.signed.whoAmI(address)).toMatchObject({ username: "before" });
  expect(await keyNamesInEtcd()).toEqual(["key1"]);
});

test("it goes through every phase, though the controller is killed in each", { timeout: 1_200_000 }, async () => {
  const rotating = site.start([
    "rotate",
    cluster.name,
    "--authorities",
    "--yes",
    "--timeout",
    process.env.ROTATION_TIMEOUT ?? "15m",
  ]);
  const seen = [];
  const killing = (async () => {
    for (let phase = await nextPhase(seen); phase; phase = await nextPhase(seen)) {
      seen.push(phase);
      console.log(`${new Date().toISOString()} ${phase}`);
      await site.killController();
      if (phase === "workloads") old.meanwhile = (await site.json("kubeconfig", cluster.name)).users[0].user.token;
    }
  })();
  killing.catch(() => undefined);
  const { code, stderr } = await rotating.ended;
  expect(code, stderr).toBe(0);
  await killing;
  await cluster.connect();
  expect(seen).toEqual(["trust", "keys", "workloads", "issue", "drop", "tidy"]);
  expect(stderr).toMatch(/these pods were not restarted.*: default\/bare$/m);
});

test("the Service dropped no request", () => service.expectStillAnswering());

test("no pod was refused, whether it was restarted or not", async () => {
  console.log("the longest waits for the API, in milliseconds:", await clients.expectNeverRefused());
  expect((await cluster.get("pod", "bare")).status.containerStatuses[0].containerID).toBe(old.bare);
  const mounted = await cluster.inPod("bare", "cat", "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt");
  expect(mounted).toContain((await authorityOf(cluster)).trim());
});

test("everything old is refused, and what was given out once the new was trusted works", async () => {
  expect(await answersToOldCredentials()).toEqual({
    adminCertificate: 401,
    etcdCertificate: "no connection",
    kubeconfig: 401,
    accountToken: 401,
    tokenInSecret: 401,
    workerToken: 401,
  });
  expect(await statusFor({ pem: old.signed.cert + old.signed.key })).toBe(401);
  expect(await statusFor({ token: old.meanwhile })).toBe(200);
  expect(await statusFor({ token: await tokenInSecret() })).toBe(200);
  expect((await site.json("credentials", "list", cluster.name)).map(({ id }) => id)).toEqual([3, 4]);
  const signed = await signedIdentity(cluster, { name: "after", subject: "CN=after" });
  expect(await signed.whoAmI(address)).toMatchObject({ username: "after" });
});

test("neither pods nor aggregated APIs are told to trust the old authorities", async () => {
  const { data } = await cluster.get("configmap", "extension-apiserver-authentication", "--namespace=kube-system");
  expect(data["client-ca-file"]).toContain(await authorityOf(cluster));
  expect(data["client-ca-file"] + (await authorityOf(cluster))).not.toContain(old.authority);
  expect(data["requestheader-client-ca-file"]).not.toContain(old.frontProxy);
});

async function expectSecretsRead() {
  const { items } = await cluster.get("secrets");
  const values = items.flatMap(({ data }) => (data.value ? atob(data.value) : []));
  expect(values.sort()).toEqual(secretNames.toSorted());
}

test("every Secret reads, and etcd holds none under the old key", async () => {
  await expectSecretsRead();
  const { resources } = JSON.parse(await cluster.on("control-0", "cat", "/etc/keelson/kubernetes/encryption.yaml"));
  const names = resources[0].providers[0].secretbox.keys.map(({ name }) => name);
  expect(names).toEqual([expect.stringMatching(/^key-/)]);
  expect(await keyNamesInEtcd()).toEqual(names);
});

test("CoreDNS still follows the API, and exec, logs and metrics work", async () => {
  expect(await cluster.kubectl("top", "nodes")).toContain("workers-0");
  await cluster.expectNetworkWorks("after", ["control-0", "workers-0"]);
  expect((await cluster.events()).filter((event) => event.includes("put back"))).toEqual([]);
});

async function expectRestored(...args) {
  const timeout = process.env.RESTORE_TIMEOUT ?? "5m";
  const { code, stderr } = await site.try("restore", ...args, "--yes", "--timeout", timeout);
  await cluster.connect();
  const dnsLog = await cluster.kubectl("logs", "--namespace=kube-system", "--selector=k8s-app=kube-dns").catch(String);
  expect(code, stderr + dnsLog).toBe(0);
  await expectSecretsRead();
  expect(await keyNamesInEtcd()).toEqual([expect.stringMatching(/^key-/)]);
  expect(await authorityOf(cluster)).not.toContain(old.authority);
}

test("a snapshot from before restores in place, and brings back neither the old key nor the old authorities", async () => {
  await cluster.keelson("backup", "older.backup", "--snapshot", `control-0:${snapshot}`);
  await expectRestored(cluster.name, "--in-place", "--snapshot", `control-0:${snapshot}`);
  expect(await statusFor({ pem: old.adminCertificate })).toBe(401);
});

test("it also restores on new machines", async () => {
  await cluster.keelson("down", "--yes");
  await expectRestored("older.backup");
});
