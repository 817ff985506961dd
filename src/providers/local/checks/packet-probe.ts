/** Sends real packets along each path that local machines use, on a bridge and in namespaces that are made for that alone. */
import { type ChildProcess, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { type AddressInfo, createConnection, createServer } from "node:net";
import { createInterface } from "node:readline";
import { addressIn } from "../../../basics/cidr.ts";
import { KeelsonError } from "../../../basics/errors.ts";
import {
  batch,
  bridgeOf,
  type ClusterId,
  connect,
  createBridge,
  freeSubnet,
  linkOf,
  routedRanges,
  withNetworkLock,
} from "../network.ts";

export type Path = "to-host" | "from-host" | "between" | "outward";

/** A link that has just come up may lose its first packets, and TCP tries again after one and three seconds. */
const patience = 4000;
/** This is the port of the Kubernetes API, which both this machine and other machines must reach. */
const port = 6443;

/** It says when it listens. Then it dials each list of addresses that it reads, and says which of them answered. */
const endpointProgram = `const net = require("net");
const dial = ([host, port]) => new Promise((settle) => {
  net.connect({ host, port }).on("connect", () => settle(true)).on("error", () => settle(false));
  setTimeout(() => setImmediate(settle, false), ${patience});
});
net.createServer((socket) => socket.end().on("error", () => {})).listen(${port}, "0.0.0.0", () => console.log("true"));
require("readline").createInterface(process.stdin)
  .on("line", async (line) => console.log(JSON.stringify(await Promise.all(JSON.parse(line).map(dial)))))
  .on("close", () => process.exit());`;

/** A process with a network namespace of its own. Both end when its standard input does. */
class Endpoint {
  private readonly child = spawn("unshare", ["--net", process.execPath, "-e", endpointProgram]);
  private readonly lines = createInterface(this.child.stdout)[Symbol.asyncIterator]();
  private complaint = "";
  private readonly closed = closingOf(this.child);

  constructor() {
    this.child.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.complaint += text;
    });
  }

  /** Returns its process id. */
  async listening(): Promise<number> {
    await this.read();
    return this.child.pid ?? 0;
  }

  async dial(targets: readonly (readonly [address: string, port: number])[]): Promise<boolean[]> {
    this.child.stdin.write(`${JSON.stringify(targets)}\n`);
    return JSON.parse(await this.read()) as boolean[];
  }

  async close(): Promise<void> {
    this.child.stdin.end();
    await this.closed;
  }

  private async read(): Promise<string> {
    const line = await this.lines.next();
    if (!line.done) return line.value;
    await this.closed;
    throw new KeelsonError("failed", this.complaint.trim().split("\n").at(-1) || "unshare did not start");
  }
}

function closingOf(child: ChildProcess): Promise<unknown> {
  child.stdin?.on("error", () => undefined);
  return once(child, "close").catch(() => undefined);
}

/** Returns the function that deletes these links. The process that does so waits apart, so it does that too if this one is killed. */
function deleteLater(links: readonly string[]): () => Promise<unknown> {
  const script = 'read -r _; for link; do ip link delete "$link"; done';
  const child = spawn("sh", ["-c", script, "sh", ...links], { detached: true, stdio: ["pipe", "ignore", "ignore"] });
  const closed = closingOf(child);
  return () => {
    child.stdin.end();
    return closed;
  };
}

function answers(host: string): Promise<boolean> {
  const socket = createConnection({ host, port });
  return new Promise<boolean>((settle) => {
    socket.on("connect", () => settle(true)).on("error", () => settle(false));
    // On a busy machine the timer may be served before an answer that came long ago.
    socket.setTimeout(patience, () => setImmediate(settle, false));
  }).finally(() => socket.destroy());
}

/** The uplink's name does not start as the machines' links do, so a firewall takes it for any other interface. */
const uplinkOf = ({ uuid }: ClusterId): string => `keelson-${uuid.slice(0, 7)}`;

/** Forwarding is turned on only for the probe's own interfaces, so the machine's setting stays as it is. */
async function connectOutside(probe: ClusterId, range: string, pid: number): Promise<void> {
  const uplink = uplinkOf(probe);
  await batch([
    `link add ${uplink} address 02:4b:00:00:00:01 type veth peer name eth0 netns ${pid}`,
    `address add ${addressIn(range, 1)}/24 dev ${uplink}`,
    `link set ${uplink} up`,
  ]);
  const inside = [
    `address add ${addressIn(range, 2)}/24 dev eth0`,
    "link set eth0 up",
    `route add default via ${addressIn(range, 1)}`,
  ];
  await batch(inside, "nsenter", `--target=${pid}`, "--net");
  for (const link of [uplink, bridgeOf(probe)]) await writeFile(`/proc/sys/net/ipv4/conf/${link}/forwarding`, "1");
}

async function probePaths(): Promise<Path[]> {
  const probe = { uuid: randomUUID() };
  const routed = (await routedRanges()).map(({ range }) => range);
  const subnet = freeSubnet(probe, routed);
  const outsideRange = freeSubnet(probe, [...routed, subnet]);
  const deleteLinks = deleteLater([uplinkOf(probe), linkOf(probe, 2), linkOf(probe, 3), bridgeOf(probe)]);
  const machine = new Endpoint();
  const neighbour = new Endpoint();
  const outside = new Endpoint();
  const controller = createServer((socket) => socket.end().on("error", () => undefined));
  try {
    await createBridge(probe, subnet);
    await connect(probe, subnet, 2, await machine.listening());
    await connect(probe, subnet, 3, await neighbour.listening());
    await connectOutside(probe, outsideRange, await outside.listening());
    await once(controller.listen(0, addressIn(subnet, 1)), "listening");
    const [fromHost, [toHost, between, outward]] = await Promise.all([
      answers(addressIn(subnet, 2)),
      machine.dial([
        [addressIn(subnet, 1), (controller.address() as AddressInfo).port],
        [addressIn(subnet, 3), port],
        [addressIn(outsideRange, 2), port],
      ]),
    ]);
    const results = { "to-host": toHost, "from-host": fromHost, between, outward } satisfies Record<Path, unknown>;
    return (Object.keys(results) as Path[]).filter((path) => !results[path]);
  } finally {
    controller.close();
    await deleteLinks();
    await Promise.all([machine.close(), neighbour.close(), outside.close()]);
  }
}

/** Returns the paths on which no connection could be made. */
export const blockedPaths = (): Promise<Path[]> => withNetworkLock(probePaths);
