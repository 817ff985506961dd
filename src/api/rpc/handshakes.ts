import type { Server } from "node:https";
import type { Socket } from "node:net";

const longestSilence = 120_000;

/**
 * Has the server begin each TLS handshake only when the client's first bytes are there. Node.js then sizes the
 * connection's read buffer by those. It would otherwise keep 64 KiB for each of thousands of agents.
 */
export function deferHandshakes(server: Server): void {
  const handshakes = server.listeners("connection");
  server.removeAllListeners("connection").on("connection", (socket: Socket) => {
    const timer = setTimeout(() => socket.destroy(), longestSilence);
    socket.on("error", () => undefined).once("close", () => clearTimeout(timer));
    socket.once("readable", () => {
      clearTimeout(timer);
      if (socket.readableLength === 0) socket.destroy();
      else for (const begin of handshakes) begin.call(server, socket);
    });
  });
}
