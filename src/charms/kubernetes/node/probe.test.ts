import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";
import { afterAll, beforeAll, expect, test } from "vitest";
import { run } from "../../../system/processes/run.ts";
import { probeScript } from "./probe.ts";

const service = createServer((socket) => socket.destroy());
const dns = createSocket("udp4");
const at = (server) => `127.0.0.1:${server.address().port}`;
let unanswered = 0;
let closed;

/** The question comes back with one address record, which points to the question's name. */
function answer(query, { port, address }) {
  if (unanswered-- > 0) return;
  const question = query.subarray(12, query.indexOf(0, 12) + 5);
  const header = Buffer.from("81800001000100000000", "hex");
  const record = Buffer.from("c00c000100010000001e00040a600001", "hex");
  dns.send(Buffer.concat([query.subarray(0, 2), header, question, record]), port, address);
}

async function outcome(more) {
  const targets = { gateway: closed, service: at(service), dns: at(dns), name: "kubernetes.test", ...more };
  const { stdout } = await run([process.execPath, "--eval", probeScript, JSON.stringify(targets)]);
  return stdout && JSON.parse(stdout);
}

beforeAll(async () => {
  const spare = createServer();
  await Promise.all([service, spare].map((server) => once(server.listen(0, "127.0.0.1"), "listening")));
  await once(dns.on("message", answer).bind(0, "127.0.0.1"), "listening");
  closed = at(spare);
  await once(spare.close(), "close");
});

afterAll(() => {
  service.close();
  dns.close();
});

test("one lost packet is no failure", async () => {
  unanswered = 1;
  expect(await outcome()).toBe("");
});

test("the first hop that fails is named, and a refusal shows that the gateway was reached", async () => {
  expect(await outcome({ service: closed })).toEqual({ hop: "service", cause: "ECONNREFUSED" });
  expect(await outcome({ dns: closed })).toMatchObject({ hop: "dns" });
});
