import { expect, test } from "vitest";
import { fragmentBytes, mostWaitingBytes, Outbox } from "./outbox.ts";

/** A socket whose writes end only when the test lets the client read. */
class SlowSocket {
  bufferedAmount = 0;
  isTerminated = false;
  writes = [];
  private callbacks = [];

  send(data, { fin = true } = {}, callback?) {
    this.writes.push({ data: Buffer.from(data), fin });
    if (callback) this.callbacks.push(callback);
  }

  terminate() {
    this.isTerminated = true;
  }

  readAll() {
    while (this.callbacks.length > 0) this.callbacks.shift()();
    const messages = [];
    let parts = [];
    for (const { data, fin } of this.writes) {
      parts.push(data);
      if (!fin) continue;
      messages.push(Buffer.concat(parts).toString());
      parts = [];
    }
    return messages;
  }
}

test("messages arrive whole and in order, and a large one is written a fragment at a time", () => {
  const socket = new SlowSocket();
  const outbox = new Outbox(socket);
  const messages = ["first", `a${"é".repeat(3 * fragmentBytes)}`, "between", "b".repeat(2 * fragmentBytes), "last"];
  for (const message of messages) outbox.send(message);
  expect(socket.writes).toHaveLength(2);
  expect(socket.readAll()).toEqual(messages);
  expect(Math.max(...socket.writes.map(({ data }) => data.length))).toBe(fragmentBytes);
});

test("one message may be past the limit, and the replies behind it still arrive", () => {
  const socket = new SlowSocket();
  const outbox = new Outbox(socket);
  outbox.send("v".repeat(mostWaitingBytes + 1));
  outbox.send("pong");
  expect(socket.readAll().map(({ length }) => length)).toEqual([mostWaitingBytes + 1, 4]);
  expect(socket.isTerminated).toBe(false);
});

test("a client that reads nothing is cut off, whether its replies are large or small", () => {
  const large = new SlowSocket();
  const outbox = new Outbox(large);
  for (let count = 0; count < 4; count++) outbox.send("v".repeat(mostWaitingBytes / 2));
  expect(large.isTerminated).toBe(false);
  outbox.send("pong");
  expect(large.isTerminated).toBe(true);

  const small = Object.assign(new SlowSocket(), { bufferedAmount: mostWaitingBytes + 1 });
  new Outbox(small).send("pong");
  expect(small.isTerminated).toBe(true);
});
