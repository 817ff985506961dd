/**
 * The checks of the CIS Kubernetes Benchmark 1.12, sections 1 to 4, made on a real cluster's processes and files.
 * The benchmark assumes kubeadm's layout, so a service's unit stands in for its pod's manifest here.
 */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { flagsOf, strongCipher } from "./hardening.ts";
import { repository } from "./site.ts";

const settings = "/etc/keelson/kubernetes";
const unitOf = (service) => `/etc/systemd/system/${service}.service`;

/** The last digits of each section's checks run from 1 to this. */
const sections = { 1.1: 21, 1.2: 30, 1.3: 7, 1.4: 2, 2: 7, 3.1: 3, 3.2: 2, 4.1: 10, 4.2: 14, 4.3: 1 };
export const cisNumbers = Object.entries(sections)
  .sort(([a], [b]) => Number(a) - Number(b))
  .flatMap(([section, count]) => Array.from({ length: count }, (_, index) => `${section}.${index + 1}`));

/** Returns the mode and owner of all that `find` lists. A path that is not there fails the test, and passes no check. */
async function statsOf(cluster, machine, ...query) {
  const listing = await cluster.on(machine, "find", ...query, "-printf", "%m %u:%g %p\\n");
  if (!listing) throw new Error(`${machine} has nothing at ${query.join(" ")}`);
  const lines = listing.split("\n").map((line) => line.split(" "));
  return lines.map(([mode, owner, path]) => ({ mode: Number.parseInt(mode, 8), owner, path }));
}

const within = (files, mask) => files.every(({ mode }) => (mode & ~mask) === 0);
const ownedBy = (files, owner) => files.every((file) => file.owner === owner);
const itemsOf = (flag = "") => flag.split(",");
const has = (flags, ...names) => names.every((name) => Boolean(flags[name]));
const isOn = (value) => value === "" || value === "true";
const areStrong = (ciphers) => ciphers.length > 0 && ciphers.every((cipher) => strongCipher.test(cipher));

/** The benchmark checks a file's mode under one number, and its owner under the next. */
function modeAndOwner(section, number, files, mask = 0o600, owner = "root:root") {
  return { [`${section}.${number}`]: within(files, mask), [`${section}.${number + 1}`]: ownedBy(files, owner) };
}

async function controlPlaneFiles(cluster, machine, { etcd, manager, scheduler }) {
  const find = (...query) => statsOf(cluster, machine, ...query);
  const pki = "/etc/keelson/pki";
  const containing = (text) => find(pki, settings, "-type", "f", "-exec", "grep", "-q", text, "{}", ";");
  const network = ["/etc/cni/net.d", "/etc/keelson/cni", "/run/keelson/ipam"];
  return {
    ...modeAndOwner("1.1", 1, await find(unitOf("kube-apiserver"))),
    ...modeAndOwner("1.1", 3, await find(unitOf("kube-controller-manager"))),
    ...modeAndOwner("1.1", 5, await find(unitOf("kube-scheduler"))),
    ...modeAndOwner("1.1", 7, await find(unitOf("etcd"))),
    ...modeAndOwner("1.1", 9, await find(...network, "-type", "f")),
    ...modeAndOwner("1.1", 11, await find(etcd["data-dir"], "-maxdepth", "0"), 0o700, "etcd:etcd"),
    ...modeAndOwner("1.1", 13, await find(`${settings}/client.kubeconfig`)),
    ...modeAndOwner("1.1", 15, await find(scheduler.kubeconfig)),
    ...modeAndOwner("1.1", 17, await find(manager.kubeconfig)),
    "1.1.19": ownedBy(await find(pki), "root:root"),
    "1.1.20": within(await containing("BEGIN CERTIFICATE"), 0o644),
    "1.1.21": within(await containing("PRIVATE KEY"), 0o600),
  };
}

function apiServer(flags, encryption) {
  const modes = itemsOf(flags["authorization-mode"]);
  const enabled = itemsOf(flags["enable-admission-plugins"]);
  const disabled = itemsOf(flags["disable-admission-plugins"]);
  const [firstProvider] = encryption.resources.find(({ resources }) => resources.includes("secrets")).providers;
  return {
    "1.2.1": flags["anonymous-auth"] === "false",
    "1.2.2": !("token-auth-file" in flags),
    "1.2.3": enabled.includes("DenyServiceExternalIPs"),
    "1.2.4": has(flags, "kubelet-client-certificate", "kubelet-client-key"),
    "1.2.5": has(flags, "kubelet-certificate-authority"),
    "1.2.6": has(flags, "authorization-mode") && !modes.includes("AlwaysAllow"),
    "1.2.7": modes.includes("Node"),
    "1.2.8": modes.includes("RBAC"),
    "1.2.9": enabled.includes("EventRateLimit"),
    "1.2.10": !enabled.includes("AlwaysAdmit"),
    "1.2.11": enabled.includes("AlwaysPullImages"),
    "1.2.12": !disabled.includes("ServiceAccount"),
    "1.2.13": !disabled.includes("NamespaceLifecycle"),
    "1.2.14": enabled.includes("NodeRestriction"),
    "1.2.15": flags.profiling === "false",
    "1.2.16": has(flags, "audit-log-path"),
    "1.2.17": Number(flags["audit-log-maxage"]) >= 30,
    "1.2.18": Number(flags["audit-log-maxbackup"]) >= 10,
    "1.2.19": Number(flags["audit-log-maxsize"]) >= 100,
    "1.2.20": !("request-timeout" in flags),
    "1.2.21": flags["service-account-lookup"] !== "false",
    "1.2.22": has(flags, "service-account-key-file"),
    "1.2.23": has(flags, "etcd-certfile", "etcd-keyfile"),
    "1.2.24": has(flags, "tls-cert-file", "tls-private-key-file"),
    "1.2.25": has(flags, "client-ca-file"),
    "1.2.26": has(flags, "etcd-cafile"),
    "1.2.27": has(flags, "encryption-provider-config"),
    "1.2.28": ["aescbc", "kms", "secretbox"].some((name) => name in firstProvider),
    "1.2.29": areStrong(itemsOf(flags["tls-cipher-suites"])),
    "1.2.30": flags["service-account-extend-token-expiration"] === "false",
  };
}

const managers = (manager, scheduler) => ({
  "1.3.1": has(manager, "terminated-pod-gc-threshold"),
  "1.3.2": manager.profiling === "false",
  "1.3.3": isOn(manager["use-service-account-credentials"]),
  "1.3.4": has(manager, "service-account-private-key-file"),
  "1.3.5": has(manager, "root-ca-file"),
  "1.3.6": !itemsOf(manager["feature-gates"]).includes("RotateKubeletServerCertificate=false"),
  "1.3.7": manager["bind-address"] === "127.0.0.1",
  "1.4.1": scheduler.profiling === "false",
  "1.4.2": scheduler["bind-address"] === "127.0.0.1",
});

const etcdMember = (flags, ownAuthority, clientAuthorities) => ({
  2.1: has(flags, "cert-file", "key-file"),
  2.2: isOn(flags["client-cert-auth"]),
  2.3: !isOn(flags["auto-tls"]),
  2.4: has(flags, "peer-cert-file", "peer-key-file"),
  2.5: isOn(flags["peer-client-cert-auth"]),
  2.6: !isOn(flags["peer-auto-tls"]),
  2.7: ownAuthority.includes("CERTIFICATE") && !clientAuthorities.includes(ownAuthority),
});

/** This makes each kind of request that the benchmark names, and looks for it in the log. They need not succeed. */
async function auditCoversKeyConcerns(cluster) {
  const attempt = (...args) => cluster.kubectl(...args).catch(() => undefined);
  const post = (path, body) =>
    attempt("create", `--raw=${path}`, "-f", cluster.site.write("cis.json", JSON.stringify(body)));
  const inDefault = "/api/v1/namespaces/default";
  const streams = ["pods/cis/exec", "pods/cis/portforward", "pods/cis/proxy", "services/cis/proxy"];
  for (const path of ["secrets/cis", "configmaps/cis", ...streams]) await attempt("get", `--raw=${inDefault}/${path}`);
  await post("/apis/authentication.k8s.io/v1/tokenreviews", { metadata: { name: "cis" }, spec: { token: "none" } });
  for (const kind of ["pod", "deployment"]) await attempt("delete", kind, "cis");
  const lines = await cluster.site.json("logs", cluster.name, "--audit", "--lines=100");
  const levelOf = (wanted) =>
    lines.find(({ event: { verb, objectRef } }) => {
      const resource = [objectRef?.resource, objectRef?.subresource].filter(Boolean).join("/");
      return objectRef?.name === "cis" && `${verb} ${resource}` === wanted;
    })?.event.level;
  const withoutBodies = ["get secrets", "get configmaps", "create tokenreviews"];
  const others = ["delete pods", "delete deployments", ...streams.map((path) => `get ${path.replace("/cis", "")}`)];
  return withoutBodies.every((each) => levelOf(each) === "Metadata") && others.every(levelOf);
}

async function usersAndAudit(cluster, flags) {
  const { users } = JSON.parse(await cluster.kubectl("config", "view", "--raw", "--output=json"));
  const { username } = JSON.parse(await cluster.kubectl("auth", "whoami", "--output=json")).status.userInfo;
  return {
    "3.1.1": !users.some(({ user }) => user["client-certificate-data"]),
    "3.1.2": !username.startsWith("system:serviceaccount:"),
    "3.1.3": !isOn(flags["enable-bootstrap-token-auth"]),
    "3.2.1": has(flags, "audit-policy-file"),
    "3.2.2": await auditCoversKeyConcerns(cluster),
  };
}

async function controlPlane(cluster, machine) {
  const services = ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "etcd"];
  const [server, manager, scheduler, etcd] = await Promise.all(services.map((name) => flagsOf(cluster, machine, name)));
  const read = (path) => cluster.on(machine, "cat", path);
  return {
    ...(await controlPlaneFiles(cluster, machine, { etcd, manager, scheduler })),
    ...apiServer(server, JSON.parse(await read(server["encryption-provider-config"]))),
    ...managers(manager, scheduler),
    ...etcdMember(etcd, await read(etcd["trusted-ca-file"]), await read(server["client-ca-file"])),
    ...(await usersAndAudit(cluster, server)),
  };
}

async function node(cluster, machine) {
  const find = (path) => statsOf(cluster, machine, path);
  const readJson = async (path) => JSON.parse(await cluster.on(machine, "cat", path));
  const flags = await flagsOf(cluster, machine, "kubelet");
  const written = await readJson(flags.config);
  const configz = await cluster.kubectl("get", `--raw=/api/v1/nodes/${machine}/proxy/configz`);
  const running = JSON.parse(configz).kubeletconfig;
  const proxyFlags = await flagsOf(cluster, machine, "kube-proxy");
  const proxy = await readJson(proxyFlags.config);
  const listeners = (await cluster.on(machine, "ss", "-Hltn")).split("\n").map((line) => line.split(/\s+/)[3]);
  const onPort = (port) => listeners.filter((address) => address.endsWith(`:${port}`));
  return {
    ...modeAndOwner("4.1", 1, await find(unitOf("kubelet"))),
    ...modeAndOwner("4.1", 3, await find(proxy.clientConnection.kubeconfig)),
    ...modeAndOwner("4.1", 5, await find(flags.kubeconfig)),
    ...modeAndOwner("4.1", 7, await find(running.authentication.x509.clientCAFile), 0o644),
    ...modeAndOwner("4.1", 9, await find(flags.config)),
    "4.2.1": running.authentication.anonymous.enabled === false,
    "4.2.2": running.authorization.mode === "Webhook",
    "4.2.3": Boolean(running.authentication.x509.clientCAFile),
    "4.2.4": !running.readOnlyPort && onPort(10255).length === 0,
    "4.2.5": !/^0s?$/.test(flags["streaming-connection-idle-timeout"] ?? written.streamingConnectionIdleTimeout),
    "4.2.6": running.makeIPTablesUtilChains === true,
    "4.2.7": !("hostname-override" in flags),
    "4.2.8": running.eventRecordQPS >= 5,
    "4.2.9": has(running, "tlsCertFile", "tlsPrivateKeyFile"),
    "4.2.10": flags["rotate-certificates"] !== "false" && written.rotateCertificates !== false,
    "4.2.11": running.featureGates?.RotateKubeletServerCertificate !== false,
    "4.2.12": areStrong(running.tlsCipherSuites ?? []),
    "4.2.13": running.podPidsLimit > 0,
    "4.2.14": isOn(flags["seccomp-default"]) || running.seccompDefault === true,
    "4.3.1": onPort(10249).join() === "127.0.0.1:10249",
  };
}

/** Returns each check's verdict by its number. A check of the nodes passes only if it does on every one. */
export async function cisVerdicts(cluster, machines) {
  const verdicts = await controlPlane(cluster, machines[0]);
  for (const machine of machines) {
    for (const [number, passes] of Object.entries(await node(cluster, machine)))
      verdicts[number] = passes && (verdicts[number] ?? true);
  }
  return verdicts;
}

/** Returns the count that the manual gives, and the checks that it says fail. */
export function cisInManual() {
  const page = readFileSync(join(repository, "docs/cis.md"), "utf8");
  const table = page.split(/^## /m).find((section) => section.startsWith("Checks that fail"));
  return {
    passes: Number(/(\d+) of the 97/.exec(page)[1]),
    failures: [...table.matchAll(/^\| ([\d.]+) \|/gm)].map(([, number]) => number),
  };
}
