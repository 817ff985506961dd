/** Clusters side by side, and what each can reach. */
import { afterAll, beforeAll, expect, test } from "vitest";
import { specOf } from "../support/any-cluster.ts";
import { Cluster } from "../support/cluster.ts";
import { hostTraces } from "../support/host-traces.ts";
import { defaultVersions } from "../support/releases.ts";
import { eventually, Site, start, succeed } from "../support/site.ts";

const east = new Site();
const west = new Site();
const open = new Cluster(east, specOf("twin", { workers: 0 }));
const closed = new Cluster(west, specOf("twin", { workers: 0, provider: { type: "local", egress: false } }));
const bare = new Cluster(east, specOf("bare", { workers: 1, network: { cni: "none" } }));
/** A host of the test's own beyond the bridge, which knows no route to any machine. It answers with the caller's address. */
const outside = "198.51.100.2";
const uuids = [];
let server;
let before;

const reach = (cluster, url) =>
  cluster.on(
    "control-0",
    "/opt/keelson/agent/node",
    "-e",
    "fetch(process.argv[1], { signal: AbortSignal.timeout(3000) }).then((r) => r.text(), (e) => e.cause?.code ?? e.name).then(console.log)",
    url,
  );

beforeAll(async () => {
  const script =
    'require("http").createServer((request, response) => response.end(request.socket.remoteAddress)).listen(8080, "0.0.0.0", () => console.log("up"))';
  server = start(["unshare", "--net", process.execPath, "-e", script]);
  await eventually(() => expect(server.output.stdout).toBe("up\n"));
  const { pid } = server.child;
  await succeed(["ip", "-batch", "-"], {
    input: `link add uplink type veth peer name eth0 netns ${pid}\naddress add 198.51.100.1/24 dev uplink\nlink set uplink up\n`,
  });
  await succeed(["nsenter", `--target=${pid}`, "--net", "ip", "-batch", "-"], {
    input: `address add ${outside}/24 dev eth0\nlink set eth0 up\n`,
  });
  await eventually(async () => expect(await succeed(["ip", "-brief", "link", "show", "uplink"])).toMatch(/ UP /));
  before = await hostTraces(east);
});

afterAll(async () => {
  await Promise.all([east.close(), west.close()]);
  await start(["ip", "link", "delete", "uplink"]).ended;
  server?.child.kill();
});

test("a pod range that overlaps this machine's network is refused before anything changes", async () => {
  const file = east.write("clash.yaml", specOf("clash", { network: { podCidr: "198.51.0.0/16" } }));
  expect(await east.try("up", file)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("overlaps this machine's 198.51.100.0/24 on uplink"),
  });
  // The controller that `up` loads ahead ends once it has noticed that the command is gone.
  await eventually(async () => expect(await hostTraces(east)).toEqual(before));
});

test("two homes run clusters of the same name at once, each of one untainted node", async () => {
  await Promise.all([open.up(), closed.up()]);
  for (const cluster of [open, closed]) {
    uuids.push((await cluster.status()).uuid);
    expect((await cluster.get("node", "control-0")).spec.taints).toBeUndefined();
    await cluster.loadImage();
    await cluster.expectNetworkWorks("solo", ["control-0", "control-0"]);
  }
});

test("machines and pods go out through NAT unless egress is off, and never into another cluster", async () => {
  expect(await reach(open, `http://${outside}:8080`)).toBe("198.51.100.1");
  expect(await open.inPod("solo-client", "wget", "-qO-", `http://${outside}:8080`)).toBe("198.51.100.1");
  expect(await reach(closed, `http://${outside}:8080`)).toBe("ECONNREFUSED");
  const [{ address }] = (await closed.status()).machines;
  expect(await reach(open, `http://${address}:10256/livez`)).toBe("TimeoutError");
});

test("one goes down and the other carries on", async () => {
  await closed.keelson("down", "--yes");
  expect(await reach(open, `http://${outside}:8080`)).toBe("198.51.100.1");
});

test("a second cluster in the same home, with no network, is ready once its nodes have registered", async () => {
  await bare.up();
  uuids.push((await bare.status()).uuid);
  expect((await bare.get("nodes")).items.map(({ status }) => status.nodeInfo.kubeletVersion)).toEqual([
    `v${defaultVersions.kubernetes}`,
    `v${defaultVersions.kubernetes}`,
  ]);
  expect(await bare.readyNodes()).toEqual([]);
  expect(await bare.on("workers-0", "ls", "/opt/cni/bin")).toContain("loopback");
});

test("forwarding stays on until the last cluster has gone", async () => {
  await open.keelson("down", "--yes");
  expect((await hostTraces(east)).sysctls[0]).toBe("1\n");
  await bare.keelson("down", "--yes");
  expect(await hostTraces(east, uuids)).toEqual(before);
});
