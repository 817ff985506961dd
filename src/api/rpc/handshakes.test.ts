import { once } from "node:events";
import { createServer } from "node:https";
import { connect } from "node:net";
import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { deferHandshakes, HandshakeQueue } from "./handshakes.ts";

test("a handshake begins with the client's first bytes, and a client that leaves without any is let go", async () => {
  const begin = vi.fn((socket) => socket.end(socket.read()));
  const server = createServer().removeAllListeners("connection").on("connection", begin);
  deferHandshakes(server);
  await once(server.listen(0, "127.0.0.1"), "listening");
  const dial = async () => {
    const client = connect(server.address().port, "127.0.0.1");
    const [accepted] = await once(server, "connection");
    return { client, accepted };
  };

  const silent = await dial();
  silent.client.end();
  await once(silent.accepted, "close");
  const { client } = await dial();
  expect(begin).not.toHaveBeenCalled();
  client.write("hello");
  expect(String(await once(client, "data"))).toBe("hello");
  client.destroy();
  server.close();
});

test("a crowd is accepted before it is served, but not for ever, and whoever comes later does not wait behind it", async () => {
  const queue = new HandshakeQueue();
  const served = [];
  const arrive = (name) => {
    queue.add(() => served.push(name));
    queue.noteAccepted();
    return nextTurn();
  };
  for (let agent = 0; agent < 150; agent++) await arrive(agent);
  expect(served).toHaveLength(1);
  await arrive("command");
  await vi.waitFor(() => expect(served).toHaveLength(151), 30_000);
  expect(served[1]).toBe("command");
});
