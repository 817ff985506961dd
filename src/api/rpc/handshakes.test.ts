import { once } from "node:events";
import { createServer } from "node:https";
import { connect } from "node:net";
import { expect, test, vi } from "vitest";
import { deferHandshakes } from "./handshakes.ts";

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
