import { once } from "node:events";
import { createServer } from "node:https";
import { expect, onTestFinished, test } from "vitest";
import { x509Pki } from "../../../pki/certificates.ts";
import { generateKey } from "../../../pki/keys.ts";
import { HttpsApi } from "./api.ts";

const { signal } = new AbortController();
const named = (name) => ({ metadata: { name } });
const line = (type, object) => `${JSON.stringify({ type, object })}\n`;

async function serve(answer) {
  const now = Date.now();
  const authority = await x509Pki.createAuthority("test", now);
  const { publicKey, privateKey } = generateKey();
  const identity = { commonName: "server", usages: ["server"], names: ["127.0.0.1"] };
  const cert = await x509Pki.sign(authority, publicKey, identity, now, now + 3_600_000);
  const server = createServer({ key: privateKey, cert }, answer).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const access = { server: `https://127.0.0.1:${server.address().port}`, ca: authority.certificate, token: "first" };
  return { access, api: new HttpsApi(() => access) };
}

async function namesIn(events, names = []) {
  for await (const { object } of await events) names.push(object.metadata.name);
  return names;
}

test("a list follows its pages, each with the credentials of that moment", async () => {
  const tokens = [];
  const { access, api } = await serve(({ url, headers }, response) => {
    const isFirst = new URL(url, "https://api").searchParams.get("continue") !== "a+b=";
    tokens.push(headers.authorization);
    access.token = "second";
    const metadata = { resourceVersion: "7", continue: isFirst ? "a+b=" : undefined };
    response.end(JSON.stringify({ metadata, items: isFirst ? [named("one")] : [named("two")] }));
  });
  const objects = [];
  expect(await api.list("/pods", (object) => objects.push(object), signal)).toBe("7");
  expect(objects).toEqual([named("one"), named("two")]);
  expect(tokens).toEqual(["Bearer first", "Bearer second"]);
});

test("a refusal gives the server's own reason", async () => {
  const { api } = await serve((_, response) => response.writeHead(403).end('{"message":"pods is forbidden"}'));
  await expect(api.list("/pods", () => undefined, signal)).rejects.toMatchObject({
    status: 403,
    message: "pods is forbidden",
  });
});

test("a watch gives whole events, however its bytes are divided", async () => {
  const bytes = Buffer.from(line("ADDED", named("één")) + line("DELETED", named("two")));
  const { api } = await serve((_, response) => {
    for (const byte of bytes) response.write(Buffer.of(byte));
    response.end();
  });
  expect(await namesIn(api.watch("/pods", "7", signal))).toEqual(["één", "two"]);
});

test("a watch throws when the server reports an error in it", async () => {
  const { api } = await serve((_, response) => response.write(line("ERROR", { code: 410, message: "too old" })));
  await expect(namesIn(api.watch("/pods", "7", signal))).rejects.toMatchObject({ status: 410 });
});

test.each(["cut", "aborted"])("a watch throws when it is %s, and does not hang", async (ending) => {
  const responses = [];
  const { api } = await serve((_, response) => {
    responses.push(response);
    response.write(line("ADDED", named("one")));
  });
  const stop = new AbortController();
  const names = [];
  const outcome = expect(namesIn(api.watch("/pods", "7", stop.signal), names)).rejects.toThrow();
  await expect.poll(() => names, { timeout: 30_000 }).toEqual(["one"]);
  if (ending === "cut") responses[0].destroy();
  else stop.abort();
  await outcome;
});
