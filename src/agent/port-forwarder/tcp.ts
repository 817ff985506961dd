import { connect, createServer, type Server, type Socket } from "node:net";
import type { Endpoint } from "../../spec/sharing/ports.ts";
import type { Targets } from "./targets.ts";

/** A machine that is off, or that drops the packets, never refuses. So the next is tried beside it after this long. */
const headStart = 200;
const patience = 10_000;

/** Returns a connection to the first target that takes one, or nothing if none does. */
function connectToAny(targets: Targets): Promise<Socket | undefined> {
  const untried = targets.inOrder();
  const trying = new Set<Socket>();
  return new Promise((resolve) => {
    let next: NodeJS.Timeout | undefined;
    const deadline = setTimeout(finish, patience);

    function finish(winner?: Socket): void {
      clearTimeout(next);
      clearTimeout(deadline);
      for (const socket of trying) if (socket !== winner) socket.destroy();
      trying.clear();
      resolve(winner);
    }

    function attempt(target: Endpoint): void {
      const socket = connect({ host: target.address, port: target.port, allowHalfOpen: true, noDelay: true });
      trying.add(socket);
      socket.once("connect", () => {
        targets.prefer(target);
        finish(socket);
      });
      socket.on("error", () => trying.delete(socket) && tryNext());
    }

    function tryNext(): void {
      clearTimeout(next);
      const target = untried.shift();
      if (target) {
        attempt(target);
        next = setTimeout(tryNext, headStart);
      } else if (trying.size === 0) finish();
    }

    tryNext();
  });
}

async function relay(client: Socket, targets: Targets): Promise<void> {
  client.on("error", () => undefined);
  const upstream = await connectToAny(targets);
  if (client.destroyed) return void upstream?.destroy();
  if (!upstream) return void client.resetAndDestroy();
  // Either side may finish sending and go on listening, so only a failure of one ends the other early.
  client.on("error", () => upstream.destroy());
  upstream.on("error", () => client.destroy());
  client.pipe(upstream).pipe(client);
}

export function forwardTcp({ address, port }: Endpoint, targets: Targets): Promise<Server> {
  const options = { allowHalfOpen: true, pauseOnConnect: true, noDelay: true, keepAlive: true };
  const server = createServer(options, (client) => void relay(client, targets));
  return new Promise((resolve, reject) => server.on("error", reject).listen(port, address, () => resolve(server)));
}
