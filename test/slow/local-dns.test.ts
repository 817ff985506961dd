/** Local machines on a machine whose only resolver is on its loopback, or at a link-local address as on some clouds. */
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { specOf } from "../support/any-cluster.ts";
import { Cluster } from "../support/cluster.ts";
import { outsideAddress, resolverProgram } from "../support/outside-resolver.ts";
import { eventually, repository, Site, start, succeed } from "../support/site.ts";

const site = new Site();
const cluster = new Cluster(site, specOf("names", { workers: 0 }));
/** Both are stand-ins of this test's own, inside its network namespace. */
const loopback = "127.0.53.1";
const linkLocal = "169.254.53.53";
const servers = [];

/** Each stand-in also has a port that is no business of the machines'. */
async function serve(address, ...prefix) {
  const program = `${resolverProgram}
    require("net").createServer((socket) => socket.end()).listen(8080, process.argv[1], () => console.log("up"));`;
  const server = start([...prefix, process.execPath, "-e", program, address]);
  servers.push(server);
  await eventually(() => expect(server.output.stdout).toBe("up\n"));
  return server.child.pid;
}

const dial = (address) =>
  cluster.on(
    "control-0",
    "sh",
    "-c",
    `timeout 3 bash -c ': >/dev/tcp/${address}/8080' 2>/dev/null && echo open || echo shut`,
  );

async function expectOutsideNames() {
  await eventually(async () =>
    expect(await cluster.on("control-0", "getent", "ahostsv4", "machine.example")).toContain(outsideAddress),
  );
  await eventually(async () =>
    expect(await cluster.inPod("asker", "nslookup", "-type=a", `at${Date.now()}.example.`)).toContain(outsideAddress),
  );
}

beforeAll(async () => {
  // Only Keelson is shown this file, in a mount namespace of its own.
  const file = site.write("resolv.conf", `nameserver ${loopback}\n`);
  const script = 'mount --bind "$0" /etc/resolv.conf; exec "$@"';
  site.program = ["unshare", "--mount", "sh", "-ec", script, file, join(repository, "bin/keelson")];
  await serve(loopback);
  const pid = await serve("0.0.0.0", "unshare", "--net");
  await succeed(["ip", "-batch", "-"], {
    input: `link add uplink type veth peer name eth0 netns ${pid}\naddress add 169.254.53.54/30 dev uplink\nlink set uplink up\n`,
  });
  await succeed(["nsenter", `--target=${pid}`, "--net", "ip", "-batch", "-"], {
    input: `address add ${linkLocal}/30 dev eth0\nlink set eth0 up\n`,
  });
});

afterAll(async () => {
  await site.close();
  await start(["ip", "link", "delete", "uplink"]).ended;
  for (const { child } of servers) child.kill();
});

test("a resolver on the loopback answers machines and pods, with the controller stopped too", async () => {
  expect(await site.run("doctor")).toContain(`machines will look names up at ${loopback}`);
  await cluster.up();
  await cluster.loadImage();
  await cluster.runPod("asker", "control-0");
  await expectOutsideNames();
  await site.run("controller", "stop");
  expect(await cluster.inPod("asker", "nslookup", "-type=a", "unattended.example.")).toContain(outsideAddress);
});

test("nothing else on the loopback can be reached, even by a machine that routes it to the bridge", async () => {
  const gateway = await cluster.on("control-0", "awk", "/^nameserver/ { print $2 }", "/etc/resolv.conf");
  await cluster.on("control-0", "sysctl", "net.ipv4.conf.eth0.route_localnet=1");
  await cluster.on("control-0", "ip", "route", "add", loopback, "via", gateway, "table", "local");
  expect(await cluster.on("control-0", "ip", "route", "get", loopback)).toContain(`via ${gateway}`);
  expect(await dial(loopback)).toBe("shut");
});

test("one at a link-local address answers them after the next boot, and on no other port", async () => {
  site.write("resolv.conf", `nameserver ${linkLocal}\n`);
  await cluster.keelson("local stop", "control-0");
  await cluster.keelson("local start", "control-0");
  await cluster.up();
  expect(await cluster.on("control-0", "cat", "/etc/resolv.conf")).toContain(linkLocal);
  await expectOutsideNames();
  expect(await dial(linkLocal)).toBe("shut");
});

test("CoreDNS is not sent to a loopback address that a machine lists among its resolvers", async () => {
  await cluster.on("control-0", "sh", "-c", "echo nameserver 127.0.0.1 >>/etc/resolv.conf");
  await eventually(async () =>
    expect((await cluster.get("--namespace=kube-system", "configmap", "coredns")).data.Corefile).toContain(
      `forward . ${linkLocal}\n    loop\n`,
    ),
  );
  await expectOutsideNames();
});
