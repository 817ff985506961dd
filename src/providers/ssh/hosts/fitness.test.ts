/** What the real hosts of test/slow cannot show. */
import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { requireEngine } from "../../../engines/index.ts";
import { parseSpec } from "../../../spec/cluster-file.ts";
import { shellLine } from "../../../system/processes/shell.ts";
import { loginFailure } from "../transport/failures.ts";
import { parseFacts } from "./facts.ts";
import { addressOf, clashesAmong, problemsOf } from "./fitness.ts";

const now = 1_000_000_000_000;
const rocky = `time ${now / 1000}
hostname Node1.example
platform Linux aarch64
system Rocky Linux 9
glibc glibc 2.34
${["systemd", "iproute2", "packages", "libstdcxx", "memory-cgroup"].map((name) => `feature ${name}`).join("\n")}
listener tcp LISTEN 0 128 [::]:22 [::]:* users:(("sshd",pid=1,fd=4))
address 2: eth0    inet 203.0.113.5/24 brd 203.0.113.255 scope global eth0
address 3: eth1    inet 10.1.0.5/24 brd 10.1.0.255 scope global eth1
route default via 203.0.113.1 dev eth0
route 10.1.0.0/24 dev eth1 proto kernel scope link src 10.1.0.5
disk /dev/vda1 40000000 1000000 39000000 3% /
`;
const specOf = (more) =>
  parseSpec({ name: "a", provider: "ssh", nodeGroups: { c: { role: "master", hosts: ["a"] } }, ...more }, () => []);

function judge(text, more = {}) {
  const spec = specOf(more);
  const expectations = {
    spec,
    requirements: requireEngine(spec).hostRequirements(spec, "control-plane"),
    isOwn: false,
  };
  return [...problemsOf(parseFacts(text, "", now, now + 3000), expectations)].map(
    ({ check, result }) => `${check} ${result}`,
  );
}

test.each([
  [[], rocky],
  [["selinux error", "firewall warning"], `${rocky}feature selinux\nfeature firewall`],
  [["platform error", "libraries error"], rocky.replace("aarch64", "armv7l").replace("2.34", "2.17")],
  [["name error"], rocky.replace("Node1.example", "localhost.localdomain")],
  [["clock warning"], rocky.replace(/time \d+/, `time ${now / 1000 - 30}`)],
  [["ports error", "containers error"], `${rocky}feature containers\nlistener udp UNCONN 0 0 0.0.0.0:4789 0.0.0.0:*`],
  [["podCidr invalid"], `${rocky}route 10.244.3.0/24 dev tun0`],
  [["services error"], `${rocky}unit /etc/systemd/system/kubelet.service`],
])("%j", (expected, text) => expect(judge(text)).toEqual(expected));

test("swap stands in the way of Kubernetes only", () => {
  const swapping = `${rocky}swap /swapfile file 1 0 -2`;
  expect([judge(swapping), judge(swapping, { engine: "swarm" })]).toEqual([["swap error"], []]);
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
