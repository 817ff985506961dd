import type { Server } from "node:https";
import type { Socket } from "node:net";

const longestSilence = 120_000;
/** A flood of connections holds the handshakes back for no more turns of the event loop than this in a row. */
const mostTurnsHeld = 100;

/**
 * When the controller starts, thousands of agents dial at once, and Node.js accepts one connection in each turn of the
 * event loop. So handshakes wait while connections are being accepted, and the newest goes first. A user's command is
 * then answered at once, and does not time out behind the agents, which are patient.
 */
export class HandshakeQueue {
  private readonly waiting: (() => void)[] = [];
  private hasJustAccepted = false;
  private turnsHeld = 0;

  noteAccepted(): void {
    this.hasJustAccepted = this.waiting.length > 0;
  }

  add(handshake: () => void): void {
    if (this.waiting.push(handshake) === 1) setImmediate(() => this.turn());
  }

  private turn(): void {
    const isHeld = this.hasJustAccepted && this.turnsHeld < mostTurnsHeld;
    this.hasJustAccepted = false;
    this.turnsHeld = isHeld ? this.turnsHeld + 1 : 0;
    const handshake = isHeld ? undefined : this.waiting.pop();
    if (this.waiting.length > 0) setImmediate(() => this.turn());
    handshake?.();
  }
}

/**
 * Has the server begin each TLS handshake only when the client's first bytes are there. Node.js then sizes the
 * connection's read buffer by those. It would otherwise keep 64 KiB for each of thousands of agents.
 */
export function deferHandshakes(server: Server): void {
  const handshakes = server.listeners("connection");
  const queue = new HandshakeQueue();
  server.removeAllListeners("connection").on("connection", (socket: Socket) => {
    queue.noteAccepted();
    const timer = setTimeout(() => socket.destroy(), longestSilence);
    socket.on("error", () => undefined).once("close", () => clearTimeout(timer));
    socket.once("readable", () => {
      clearTimeout(timer);
      queue.add(() => {
        if (socket.readableLength === 0 || socket.destroyed || !server.listening) socket.destroy();
        else for (const begin of handshakes) begin.call(server, socket);
      });
    });
  });
}
