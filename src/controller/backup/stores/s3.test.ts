/** What a real server seldom does. The rest is in test/slow/backup-stores.test.ts. */
import { once } from "node:events";
import { createServer } from "node:http";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { afterEach, expect, test } from "vitest";
import { S3Store } from "./s3.ts";
import { bucketUrlOf, textIn } from "./s3-client.ts";

let server;
afterEach(() => server?.close().closeAllConnections());

/** Each answer serves one request, and the last serves all the rest. */
async function storeThatAnswers(...answers) {
  const requests = [];
  server = createServer((request, response) => {
    answers[Math.min(requests.push(request), answers.length) - 1](response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const settings = { endpoint: `http://127.0.0.1:${server.address().port}`, accessKeyId: "id", secretAccessKey: "key" };
  return { store: new S3Store({ bucket: "ops", path: "prod" }, settings), requests };
}

test.each([
  ["ops", {}, "https://ops.s3.us-east-1.amazonaws.com"],
  ["ops.example", { region: "eu-west-1" }, "https://s3.eu-west-1.amazonaws.com/ops.example"],
  ["ops", { region: "cn-north-1" }, "https://ops.s3.cn-north-1.amazonaws.com.cn"],
  ["ops", { endpoint: "http://s3.example:9000/" }, "http://s3.example:9000/ops"],
  ["ops", { endpoint: "https://s3.example/base", pathStyle: false }, "https://ops.s3.example/base"],
])("the bucket %s with %o is at %s", (bucket, settings, url) => {
  expect(bucketUrlOf(bucket, settings)).toBe(url);
});

test("an element's entities are read once", () => {
  expect(textIn("<A><Key>a&amp;lt;&#34;&#x41;</Key></A>", "Key")).toBe('a&lt;"A');
});

test("a write is tried again after a busy server, and after an error inside a 200", async () => {
  const { store, requests } = await storeThatAnswers(
    (response) => response.writeHead(503).end(),
    (response) => response.end("  <Error><Code>InternalError</Code></Error>"),
    (response) => response.end(),
  );
  await store.write("a", Readable.from([Buffer.from("x")]));
  expect(requests.map(({ url }) => url)).toEqual(Array(3).fill("/ops/prod/a"));
});

test("a download that is cut off goes on from where it was", async () => {
  const { store, requests } = await storeThatAnswers(
    (response) => response.writeHead(200, { "content-length": 6 }).write("abc", () => server.emit("sent", response)),
    (response) => response.writeHead(206).end("def"),
  );
  const sent = once(server, "sent");
  const pieces = [];
  for await (const piece of store.read("a")) {
    if (pieces.push(piece) === 1) (await sent)[0].destroy();
  }
  expect([await text(pieces), requests[1].headers.range]).toEqual(["abcdef", "bytes=3-"]);
});

test("a redirection is not followed, and tells the bucket's region", async () => {
  const headers = { location: "/elsewhere", "x-amz-bucket-region": "eu-west-1" };
  const { store, requests } = await storeThatAnswers((response) => response.writeHead(301, headers).end());
  await expect(store.list("")).rejects.toMatchObject({ hint: "The bucket is in the region eu-west-1." });
  expect(requests).toHaveLength(1);
});

test("a web page is not taken for an empty bucket", async () => {
  const { store } = await storeThatAnswers((response) => response.end("<html>Welcome</html>"));
  await expect(store.list("")).rejects.toThrow("is no S3 server");
});
