/** These only judge. Real packets are sent in test/slow/firewalls.test.ts, in a network namespace. */
import fc from "fast-check";
import { expect, test } from "vitest";
import { checkCgroups, checkInotify, sendsPackets } from "./checks.ts";
import { firewallVerdict } from "./firewall-verdict.ts";
import { iptablesFilters, nftFilters } from "./host-firewalls.ts";

const summary = (filters) => filters.map(({ firewall, hook }) => `${firewall} ${hook}`);
const docker =
  "-P INPUT ACCEPT\n-P FORWARD DROP\n-N DOCKER-USER\n-A FORWARD -j DOCKER-USER\n-A DOCKER-USER -j RETURN\n";
const ufw = `-P INPUT DROP
-A INPUT -j ufw-before-input
-A FORWARD -j ufw-before-forward
-A ufw-before-input -j ufw-user-input
-A ufw-before-forward -j ufw-user-forward
`;

test.each([
  [[], "-P INPUT ACCEPT\n-P FORWARD ACCEPT\n-N unused\n-A unused -j DROP\n"],
  [["Docker forward"], docker],
  [["ufw input", "ufw forward"], docker + ufw],
  // This is what ufw leaves when it is turned off.
  [["Docker forward"], `${docker}-A FORWARD -j ufw-before-forward\n`],
  [["iptables input"], "-P INPUT ACCEPT\n-A INPUT -g last\n-A last -j REJECT --reject-with icmp-host-prohibited\n"],
])("iptables' rules are put down to %j", (expected, listing) => {
  expect(summary(iptablesFilters("iptables", listing))).toEqual(expected);
});

test("any rules are read to an end, even ones that jump in a circle", () => {
  const name = fc.constantFrom("INPUT", "FORWARD", "a", "b", "DROP");
  const rule = fc.oneof(
    fc.string(),
    fc.tuple(name, name).map(([from, to]) => `-A ${from} -j ${to}`),
  );
  const property = fc.property(fc.array(rule), (rules) => {
    const filters = iptablesFilters("iptables", ["-P OUTPUT DROP", ...rules].join("\n"));
    expect(summary(filters)).toContain("iptables output");
  });
  fc.assert(property, { seed: 1 });
});

const tableWith = (family, table, hook, last) => [
  { chain: { family, table, name: "base", hook, policy: "accept" } },
  { rule: { family, table, chain: "base", expr: [{ jump: { target: "zones" } }] } },
  { rule: { family, table, chain: "zones", expr: [last] } },
];

test("a chain that ends in a rejection counts though its policy accepts, and Keelson's own does not", () => {
  const nftables = [
    ...tableWith("inet", "firewalld", "forward", { reject: { type: "icmpx" } }),
    ...tableWith("inet", "mine", "input", { drop: null }),
    ...tableWith("inet", "counting", "input", { accept: null }),
    ...tableWith("ip6", "six", "input", { drop: null }),
    ...tableWith("ip", "keelson-0a1b2c3d-nat", "forward", { drop: null }),
  ];
  expect(summary(nftFilters({ nftables }))).toEqual(["firewalld forward", "nftables input"]);
});

test("every firewall on a blocked path gets its remedy, in one command", () => {
  const filters = [
    ...nftFilters({ nftables: tableWith("inet", "firewalld", "forward", { reject: null }) }),
    ...nftFilters({ nftables: tableWith("inet", "mine", "input", { drop: null }) }),
    ...iptablesFilters("iptables", docker),
  ];
  const { result, message, hint } = firewallVerdict(["between"], filters, false);
  expect([result, message]).toEqual([
    "error",
    "this machine's firewall (firewalld and Docker) stops traffic between machines",
  ]);
  expect(hint).toMatch(/--permanent --zone=trusted --change-interface=ksn\+ && iptables -I DOCKER-USER -i ksn\+/);
  expect(hint).not.toContain("mine");
});

test("a blocked way out refuses a new cluster, but not a change to one that runs", () => {
  expect([false, true].map((exists) => firewallVerdict(["outward"], [], exists).result)).toEqual(["error", "warning"]);
  expect(firewallVerdict(["outward", "to-host"], [], true).result).toBe("error");
});

test("`fetch` and `plan` send no packets, and `up` and `doctor` may", () => {
  expect([sendsPackets(undefined, false), sendsPackets({ dryRun: true }, false)]).toEqual([false, false]);
  expect([sendsPackets({}, false), sendsPackets(undefined, true)]).toEqual([true, true]);
});

test("the kernel's default of 128 inotify instances is too few", () => {
  expect(checkInotify(128)).toMatchObject({ result: "warning", hint: expect.stringContaining("instances=512") });
  expect(checkInotify(512).result).toBe("ok");
});

test("cgroup v2 passes only with its memory controller", () => {
  expect(checkCgroups(["cpu", "memory", "pids"])).toMatchObject({ message: "cgroup v2" });
  expect(checkCgroups(["cpuset", "cpu", "io", "pids"])).toMatchObject({ hint: "Boot with cgroup_enable=memory." });
});
