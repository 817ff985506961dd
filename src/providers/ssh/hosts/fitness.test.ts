/** What the real hosts of test/slow cannot show. */
import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { requireEngine } from "../../../engines/index.ts";
import { findRelease } from "../../../releases/minors.ts";
import { parseSpec } from "../../../spec/cluster-file.ts";
import { shellLine } from "../../../system/processes/shell.ts";
import { loginFailure } from "../transport/failures.ts";
import { parseFacts } from "./facts.ts";
import { firewallOf, firewallWarning } from "./firewall.ts";
import { addressOf, clashesAmong, problemsOf } from "./fitness.ts";
import { libraryProblems } from "./libraries.ts";

const now = 1_000_000_000_000;
const rocky = `time ${now / 1000}
hostname Node1.example
platform Linux aarch64
system Rocky Linux 9
os-release ID="rocky"
os-release ID_LIKE="rhel centos fedora"
kernel 5.14.0-570.el9.aarch64
nft nftables v1.0.9 (Old Doc Yak #3)
glibc glibc 2.34
library libstdc++.so.6
${["systemd", "iproute2", "packages", "memory-cgroup"].map((name) => `feature ${name}`).join("\n")}
listener tcp LISTEN 0 128 [::]:22 [::]:* users:(("sshd",pid=1,fd=4))
address 2: eth0    inet 203.0.113.5/24 brd 203.0.113.255 scope global eth0
address 3: eth1    inet 10.1.0.5/24 brd 10.1.0.255 scope global eth1
route default via 203.0.113.1 dev eth0
route 10.1.0.0/24 dev eth1 proto kernel scope link src 10.1.0.5
disk /dev/vda1 40000000 1000000 39000000 3% /
`;
const specOf = (more) =>
  parseSpec({ name: "a", provider: "ssh", nodeGroups: { c: { role: "master", hosts: ["a"] } }, ...more }, () => []);

function problemsIn(text, more = {}) {
  const spec = specOf(more);
  const expectations = {
    spec,
    requirements: requireEngine(spec).hostRequirements(spec, "control-plane"),
    isOwn: false,
  };
  return [...problemsOf(parseFacts(text, "", now, now + 3000), expectations)];
}

const judge = (text, more = {}) => problemsIn(text, more).map(({ check, result }) => `${check} ${result}`);

test.each([
  [[], rocky],
  [["selinux error"], `${rocky}feature selinux`],
  [["platform error", "libraries error"], rocky.replace("aarch64", "armv7l").replace("2.34", "2.17")],
  [["name error"], rocky.replace("Node1.example", "localhost.localdomain")],
  [["clock warning"], rocky.replace(/time \d+/, `time ${now / 1000 - 30}`)],
  [["ports error", "containers error"], `${rocky}feature containers\nlistener udp UNCONN 0 0 0.0.0.0:4789 0.0.0.0:*`],
  [["podCidr invalid"], `${rocky}route 10.244.3.0/24 dev tun0`],
  [["services error"], `${rocky}unit /etc/systemd/system/kubelet.service`],
])("%j", (expected, text) => expect(judge(text)).toEqual(expected));

test("swap on a disk is worth a warning for Kubernetes only, and Fedora's zram is worth none", () => {
  const swapping = `${rocky}swap /swapfile file 1 0 -2`;
  expect([judge(swapping), judge(swapping, { engine: "swarm" })]).toEqual([["swap warning"], []]);
  expect(judge(`${rocky}swap /dev/zram0 partition 1 0 100`)).toEqual([]);
});

test("a kernel or an nftables that kube-proxy would refuse is named, unless the cluster has no use for them", () => {
  const old = rocky.replace("5.14.0-570.el9", "4.18.0-553.el8").replace(/nft .*/, "nft   Candidate: 0.9.3-2");
  expect(problemsIn(old).map(({ message }) => message)).toEqual([
    "the kernel is 4.18.0-553.el8.aarch64, and Services need 5.13 or later",
    "its nftables is 0.9.3, and Services need 1.0.1 or later",
  ]);
  expect([judge(old, { engine: "swarm" }), judge(old, { version: "1.30" })]).toEqual([[], []]);
});

test("a cloud image of the RHEL family that lacks modules is told the package", () => {
  expect(problemsIn(`${rocky}missing-module br_netfilter\nmissing-module xt_comment`)).toMatchObject([
    {
      result: "error",
      message: "the kernel lacks br_netfilter, xt_comment",
      hint: expect.stringMatching(/dnf install .*kernel-modules-extra-\$\(uname -r\)/),
    },
  ]);
});

test("programs from packages ask more of a host than upstream's, and so does Node.js from 25 on", () => {
  const { upstream, packages } = findRelease("1.34");
  const said = (text, components, node) =>
    [...libraryProblems(parseFacts(text, "", now, now), components, node)].map(
      ({ message, hint }) => `${message}. ${hint}`,
    );
  expect(said(rocky, upstream, "26.1.0")).toEqual([]);
  expect(said(rocky, packages, "24.1.0")).toEqual([
    expect.stringMatching(/^it has glibc 2.34, and the cluster's programs need 2.38. .*KEELSON_MIRROR/),
    "it lacks libseccomp.so.2. Run `dnf install libseccomp`.",
  ]);
  expect(said(`${rocky.replace("2.34", "2.39")}library libseccomp.so.2`, packages, "26.1.0")).toEqual([
    "it lacks libatomic.so.1. Run `dnf install libatomic`.",
  ]);
});

test.each([
  ["firewalld", "firewall-cmd --permanent --zone=trusted --add-source=10.1.0.6 --add-source=10.244.0.0/16`"],
  ["ufw", "`ufw allow from 10.1.0.6 && ufw allow from 10.244.0.0/16 && ufw route allow from 10.244.0.0/16 && "],
  ["firewall", "Let the nodes reach each other on 2379/tcp, 2380/tcp, 6443/tcp, 10250/tcp, 4789/udp"],
])("a host with the feature %s is told what to let through", (feature, advice) => {
  const spec = specOf();
  const facts = parseFacts(`${rocky}feature firewall\nfeature ${feature}`, "", now, now);
  const firewall = firewallOf(facts, requireEngine(spec).hostRequirements(spec, "control-plane"));
  expect(firewallWarning(firewall, ["10.1.0.6"], spec).hint).toContain(advice);
});

test("a node's address is the one that SSH reached, else the default route's, and always within the subnet if one is named", () => {
  const reachedAt = (address) => parseFacts(rocky, address, now, now);
  expect([
    addressOf(reachedAt("10.1.0.5")),
    addressOf(reachedAt("127.0.0.1")),
    addressOf(reachedAt("203.0.113.5"), "10.0.0.0/8"),
  ]).toEqual(["10.1.0.5", "203.0.113.5", "10.1.0.5"]);
});

test("the bridge network needs the hosts on one link", () => {
  const hosts = ["10.1.0.5", "10.2.0.5"].map((address) => ({
    host: address,
    name: address,
    address,
    links: [`${address}/24`],
  }));
  expect([...clashesAmong(hosts, specOf({ network: { cni: "bridge" } }))]).toMatchObject([
    { check: "cni", host: "10.2.0.5" },
  ]);
  expect([...clashesAmong(hosts, specOf())]).toEqual([]);
});

test("whatever a host prints, reading it does not throw", () => {
  const line = fc
    .tuple(fc.constantFrom("time", "address", "route", "listener", "owner", "disk", "swap", "glibc"), fc.string())
    .map((parts) => parts.join(" "));
  fc.assert(
    fc.property(fc.array(line), (lines) => judge(lines.join("\n")).length > 0),
    { seed: 1, numRuns: 300 },
  );
});

test.each([
  [
    "unavailable",
    "(Could not resolve hostname a: Name or service not known)",
    "ssh: Could not resolve hostname a: Name or service not known\r\n",
  ],
  [
    "unavailable",
    "(connect failed: No route to host)",
    "channel 0: open failed: connect failed: No route to host\r\nstdio forwarding failed\r\n",
  ],
  [
    "refused",
    'Load key "k": bad permissions; me@jump: Permission denied',
    'Load key "k": bad permissions\r\nme@jump: Permission denied (publickey).\r\nConnection closed',
  ],
  ["refused", "cannot use its configuration", "/c: line 3: Bad configuration option: hots\n"],
])("%s: %s", (code, cause, said) => {
  expect(loginFailure("a", "ssh a", said)).toMatchObject({ code, message: expect.stringContaining(cause) });
});

test("any words reach a real shell as they are", () => {
  const word = fc.string({ unit: fc.constantFrom(..."a =-'\"\\$`;&|*~#!\n{}(é") });
  const words = ["A=b", "if", ...fc.sample(word, { seed: 1, numRuns: 500 })];
  expect(
    execFileSync("sh", ["-c", shellLine(["printf", "%s\\0", ...words])], { encoding: "utf8" }).split("\0"),
  ).toEqual([...words, ""]);
});
