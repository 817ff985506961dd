import { createSocket } from "node:dgram";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { Targets } from "./targets.ts";
import { forwardTcp } from "./tcp.ts";
import { forwardUdp } from "./udp.ts";

const anyPort = { address: "127.0.0.1", port: 0 };

function kept(server) {
  onTestFinished(() => void server.close());
  return { address: "127.0.0.1", port: server.address().port };
}

/** It answers only once the client has finished sending. */
async function tcpServer(name) {
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    let length = 0;
    socket.on("data", (chunk) => (length += chunk.length)).on("end", () => socket.end(`${name} got ${length}`));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return kept(server);
}

const ask = ({ address, port }, content = "") => text(connect({ host: address, port }).end(content));
/** Nothing listens at this port of another loopback address, since the server has bound only its own. */
const beside = ({ port }) => ({ address: "127.0.0.2", port });

test("a connection goes to the first target that takes it, with all that is sent before and after a half close", async () => {
  const [first, second] = [await tcpServer("first"), await tcpServer("second")];
  let list = [beside(first), second];
  const entrance = kept(await forwardTcp(anyPort, new Targets(() => list)));
  expect(await ask(entrance, "x".repeat(3_000_000))).toBe("second got 3000000");
  list = [first, second];
  expect(await ask(entrance)).toBe("second got 0");
  list = [first];
  expect(await ask(entrance)).toBe("first got 0");
});

test("a client is cut off at once if no target takes it, and the next is served", async () => {
  const server = await tcpServer("server");
  let list = [beside(server)];
  const entrance = kept(await forwardTcp(anyPort, new Targets(() => list)));
  await expect(ask(entrance)).rejects.toThrow();
  list = [];
  await expect(ask(entrance)).rejects.toThrow();
  list = [server];
  expect(await ask(entrance)).toBe("server got 0");
});

test("a datagram that one target refuses goes to the next, and each client gets its own answers", async () => {
  const server = createSocket("udp4");
  server.on("message", (message, { port, address }) => server.send(`${message} back`, port, address));
  await once(server.bind(0, "127.0.0.1"), "listening");
  const target = kept(server);
  const entrance = kept(await forwardUdp(anyPort, new Targets(() => [beside(target), target])));
  const exchange = async (message) => {
    const client = createSocket("udp4");
    onTestFinished(() => void client.close());
    client.send(message, entrance.port, entrance.address);
    return String((await once(client, "message"))[0]);
  };
  expect(await Promise.all([exchange("one"), exchange("two")])).toEqual(["one back", "two back"]);
});
