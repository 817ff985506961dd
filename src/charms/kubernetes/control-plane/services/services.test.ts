import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { runApiServer } from "./api-server.ts";
import { runManagers } from "./managers.ts";

const inputs = {
  version: "1.34.3",
  etcdVersion: "3.5.16",
  keys: { serviceAccount: "a", encryption: [{ name: "key1", secret: "b" }] },
  signer: { certificate: "signer", key: "key", trusted: "signer" },
  refusesAnonymous: true,
  extraArgs: "",
};
const usersFiles = {
  "/jwt.yaml": "jwt:\n- issuer: {url: https://id.example}\n# anonymous: later\n",
  "/anonymous.yaml": "jwt: []\nanonymous:\n  enabled: true\n",
  "/anonymous.json": '{"jwt":[],"anonymous":{"enabled":false}}',
};
const hostWith = (service) => ({
  read: (path) => usersFiles[path],
  list: () => [],
  address: "192.0.2.1",
  artifact: async (id) => `/opt/${id}`,
  certificate: (profile) => nextTurn({ path: profile, caPath: "ca", identity: "identity", ca: "ca" }),
  service,
});

test.each(["running", "serving", "ready"])(
  "a service that fails to start fails the pass, and not the agent (until it is %s)",
  async (stage) => {
    const unhandled = vi.fn();
    process.on("unhandledRejection", unhandled);
    onTestFinished(() => process.off("unhandledRejection", unhandled));
    const host = hostWith(() => Promise.reject(new Error("lost the connection")));
    await expect(runApiServer(host, inputs, stage)).rejects.toThrow("lost the connection");
    expect(unhandled).not.toHaveBeenCalled();
  },
);

test("a server that may meet tokens starts after its webhook, and is tended even if that fails", async () => {
  const steps = [];
  const host = hostWith(async ({ name }) => {
    steps.push(`${name} begins`);
    await nextTurn();
    steps.push(`${name} ends`);
    if (name === "keelson-token-webhook") throw new Error("not healthy");
  });
  await expect(runApiServer(host, inputs, "ready")).rejects.toThrow("not healthy");
  expect(steps).toEqual([
    "keelson-token-webhook begins",
    "keelson-token-webhook ends",
    "kube-apiserver begins",
    "kube-apiserver ends",
  ]);
});

const valuesOf = (command, name) =>
  command.filter((word) => `${word}`.startsWith(`--${name}=`)).map((flag) => flag.slice(name.length + 3));

async function flagsWith(extraArgs, name, more = {}) {
  const commands = [];
  const host = hostWith(async ({ command }) => commands.push(...command));
  await runApiServer(host, { ...inputs, dnsDomain: "cluster.local", extraArgs, ...more }, "ready");
  return valuesOf(commands, name);
}

test("a user's issuer signs, and Keelson's is named after it, once", async () => {
  const name = "service-account-issuer";
  const issuers = ["https://id.example", "https://kubernetes.default.svc.cluster.local"];
  expect(await flagsWith(`${name}=${issuers[0]}`, name)).toEqual(issuers);
  expect(await flagsWith(issuers.map((issuer) => `${name}=${issuer}`).join(" "), name)).toEqual(issuers);
});

test("a user's flag takes the place of Keelson's", async () => {
  expect(await flagsWith("authorization-mode=RBAC", "authorization-mode")).toEqual(["RBAC"]);
});

test("a user's admission plug-ins add to Keelson's, which go only when they are named as disabled", async () => {
  const name = "enable-admission-plugins";
  expect(await flagsWith(`${name}=AlwaysPullImages`, name)).toEqual([
    "NodeRestriction,DenyServiceExternalIPs,EventRateLimit",
    "AlwaysPullImages",
  ]);
  expect(await flagsWith("disable-admission-plugins=A,DenyServiceExternalIPs,EventRateLimit", name)).toEqual([
    "NodeRestriction",
  ]);
});

test("a user's admission file may have no limits for events, so Keelson then leaves that plug-in off", async () => {
  const own = "admission-control-config-file=/own.yaml";
  expect(await flagsWith(own, "admission-control-config-file")).toEqual(["/own.yaml"]);
  expect(await flagsWith(own, "enable-admission-plugins")).toEqual(["NodeRestriction,DenyServiceExternalIPs"]);
});

test.each([
  ["", ["false"]],
  ["anonymous-auth=true", ["true"]],
  ["authentication-config=/jwt.yaml", ["false"]],
  ["authentication-config=/anonymous.yaml", []],
  ["authentication-config=/anonymous.json", []],
])("anonymous access is off unless the user decides it: %j", async (extraArgs, values) => {
  expect(await flagsWith(extraArgs, "anonymous-auth")).toEqual(values);
});

test("anonymous access stays on while a worker needs it", async () => {
  expect(await flagsWith("", "anonymous-auth", { refusesAnonymous: false })).toEqual([]);
});

test.each([
  ["1.30.3", "3.4.16", []],
  ["1.31.4", "3.4.16", []],
  ["1.32.3", "3.4.16", ["WatchList=false"]],
  ["1.33.4", "3.4.16", []],
  ["1.34.3", "3.4.16", ["WatchList=false,SizeBasedListCostEstimate=false"]],
  ["1.32.3", "3.5.16", []],
  ["1.34.3", "3.5.16", []],
  ["1.37.2", "3.7.4", []],
])("Kubernetes %s on etcd %s has the gates %j", async (version, etcdVersion, gates) => {
  expect(await flagsWith("", "feature-gates", { version, etcdVersion })).toEqual(gates);
});

test("the API server trusts the signer for clients, and not for kubelets", async () => {
  const services = [];
  await runApiServer(
    hostWith(async (spec) => services.push(spec)),
    inputs,
    "ready",
  );
  const [webhook, { command, files }] = services;
  const [path] = valuesOf(command, "client-ca-file");
  expect(files.find((file) => file.path === path).content).toBe("casigner");
  expect(valuesOf(command, "kubelet-certificate-authority")).toEqual(["ca"]);
  expect(webhook.command).not.toContain(path);
});

test("the controller manager signs for clients, unless the user gives it an authority for everything", async () => {
  async function signingFlags(extraArgs) {
    const words = [];
    await runManagers(
      hostWith(async ({ command }) => words.push(...command)),
      { ...inputs, cluster: "a", extraArgs },
    );
    return words.flatMap((word) => /^--cluster-signing-(.*)-file=/.exec(word)?.[1] ?? []);
  }
  expect(await signingFlags("")).toEqual([
    "kube-apiserver-client-cert",
    "kube-apiserver-client-key",
    "kubelet-client-cert",
    "kubelet-client-key",
  ]);
  expect(await signingFlags("cluster-signing-cert-file=/a cluster-signing-key-file=/b")).toEqual(["cert", "key"]);
});
