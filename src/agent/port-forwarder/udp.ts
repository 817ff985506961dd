import { createSocket, type Socket } from "node:dgram";
import type { Endpoint } from "../../spec/sharing/ports.ts";
import type { Targets } from "./targets.ts";

/** A client that has been silent this long is forgotten, as it would be by the kernel's own NAT. */
const idleTime = 120_000;
const mostClients = 1000;
const mostHeld = 16;

/** One client's exchange with one target. If that refuses, the next is given what has not been answered. */
class Flow {
  private readonly untried: Endpoint[];
  private readonly idle = setTimeout(() => this.close(), idleTime).unref();
  private socket?: Socket;
  private isConnected = false;
  private unanswered: Buffer[] = [];

  constructor(
    private readonly targets: Targets,
    private readonly answer: (datagram: Buffer) => void,
    private readonly onClosed: () => void,
  ) {
    this.untried = targets.inOrder();
  }

  send(datagram: Buffer): void {
    this.idle.refresh();
    this.unanswered = [...this.unanswered, datagram].slice(-mostHeld);
    if (this.isConnected) this.socket?.send(datagram);
    else if (!this.socket) this.tryNext();
  }

  close(): void {
    clearTimeout(this.idle);
    this.hangUp();
    this.onClosed();
  }

  private hangUp(): void {
    this.socket?.close();
    this.socket = undefined;
    this.isConnected = false;
  }

  private tryNext(): void {
    this.hangUp();
    const target = this.untried.shift();
    if (!target) {
      this.close();
      return;
    }
    const socket = createSocket("udp4");
    this.socket = socket;
    socket.on("error", () => this.socket === socket && this.tryNext());
    socket.on("message", (datagram) => {
      this.idle.refresh();
      this.unanswered = [];
      this.targets.prefer(target);
      this.answer(datagram);
    });
    socket.once("connect", () => {
      this.isConnected = true;
      for (const datagram of this.unanswered) socket.send(datagram);
    });
    socket.connect(target.port, target.address);
  }
}

export function forwardUdp({ address, port }: Endpoint, targets: Targets): Promise<Socket> {
  const server = createSocket("udp4");
  const flows = new Map<string, Flow>();
  server.on("message", (datagram, client) => {
    const key = `${client.address}:${client.port}`;
    if (client.port === 0) return;
    if (!flows.has(key)) {
      if (flows.size >= mostClients) flows.values().next().value?.close();
      const answer = (reply: Buffer): void => server.send(reply, client.port, client.address);
      flows.set(key, new Flow(targets, answer, () => flows.delete(key)));
    }
    flows.get(key)?.send(datagram);
  });
  server.once("close", () => {
    for (const flow of flows.values()) flow.close();
  });
  return new Promise((resolve, reject) => server.on("error", reject).bind(port, address, () => resolve(server)));
}
