/** A network namespace with one process in it, which answers on ports and dials others when it is asked to. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { succeed } from "../site.ts";

const program = `
const { createSocket } = require("node:dgram");
const net = require("node:net");
const heard = new Set();
// No port is used twice, since a second datagram from it would pass for part of the first one's connection.
let nextPort = 10000;
const udp = (address) => createSocket({ type: address.includes(":") ? "udp6" : "udp4", reuseAddr: true });
const calls = {
  ready() {},
  heard: (text) => heard.has(text),
  listen(address, port) {
    net.createServer((socket) => socket.on("error", () => {}).end("yes")).listen(port, address);
    const socket = udp(address).on("message", (text, from) => {
      heard.add(String(text));
      socket.send(text, from.port, from.address, () => {});
    });
    return new Promise((resolve) => socket.bind(port, address, resolve));
  },
  send: (text, from, to, port) => new Promise((resolve) => {
    const socket = udp(to).bind(nextPort++, from, () => {
      socket.setBroadcast(true);
      socket.send(Buffer.from(text, "latin1"), port, to, () => socket.close(resolve));
    });
  }),
  dial: ({ from, to, protocol, port }, patience) => new Promise((resolve) => {
    const socket = protocol === "TCP" ? net.connect({ host: to, port, localAddress: from }) : udp(to);
    const timer = setTimeout(() => end(false), patience);
    function end(isAnswered) {
      clearTimeout(timer);
      socket.removeAllListeners().on("error", () => {});
      if (protocol === "TCP") socket.destroy();
      else socket.close();
      resolve(isAnswered);
    }
    socket.on("data", () => end(true)).on("message", () => end(true)).on("error", () => end(false));
    if (protocol === "UDP") socket.bind(nextPort++, from, () => socket.send("hello", port, to));
  }),
};
require("node:readline").createInterface({ input: process.stdin }).on("close", process.exit).on("line", async (line) => {
  const [id, name, ...args] = JSON.parse(line);
  console.log(JSON.stringify([id, await calls[name](...args)]));
});
`;

export class Station {
  private readonly child = spawn("unshare", ["--net", process.execPath, "--eval", program], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  private readonly waiting = [];

  private constructor() {
    createInterface({ input: this.child.stdout }).on("line", (line) => {
      const [id, result] = JSON.parse(line);
      this.waiting[id](result);
    });
  }

  static async start() {
    const station = new Station();
    // Until it answers, the process may still be in the namespace of the test.
    await station.call("ready");
    await station.ip("link set lo up");
    return station;
  }

  get pid() {
    return this.child.pid;
  }

  call(name, ...args) {
    return new Promise((resolve) => {
      const id = this.waiting.push(resolve) - 1;
      this.child.stdin.write(`${JSON.stringify([id, name, ...args])}\n`);
    });
  }

  run(command, input = "") {
    return succeed(["nsenter", `--target=${this.pid}`, "--net", ...command], { input });
  }

  ip(...lines) {
    return this.run(["ip", "-batch", "-"], `${lines.join("\n")}\n`);
  }

  /** The script goes through `cat`, since `nft` cannot open a socket as its input. */
  nft(script) {
    return this.run(["sh", "-c", "cat | nft --file -"], script);
  }

  async close() {
    this.child.stdin.end();
    if (this.child.exitCode === null) await once(this.child, "exit");
  }
}
