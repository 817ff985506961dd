import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test } from "vitest";
import { CharmhubStandIn } from "../../../test/support/charmhub.ts";
import { Charmhub } from "./charmhub.ts";

const progress = { signal: new AbortController().signal, report() {} };
const wishOf = (more = {}) => ({ name: "ledger", channel: "stable", architectures: ["amd64"], ...more });

let store;
let cache;
let charmhub;
const find = (more) => charmhub.find(wishOf(more), progress.signal);
const fetch = async (more) => charmhub.fetchCharm(await find(more), wishOf(more), progress);

function release(revision, channel, bases, resources = {}) {
  store.release("ledger", {
    revision,
    channel,
    bases,
    resources,
    archive: Buffer.from(`r${revision}`),
    defaultTrack: "14",
  });
}

beforeEach(async () => {
  store = await new CharmhubStandIn().start();
  cache = mkdtempSync(join(tmpdir(), "keelson-"));
  charmhub = new Charmhub({ cache, charmhub: `${store.url}/` });
  release(1, "14/stable", ["ubuntu@20.04:amd64"], { data: [1, "one"] });
  release(2, "14/stable", ["ubuntu@22.04:amd64"], { data: [2, "two"] });
  release(3, "14/stable", ["ubuntu@22.04:arm64"]);
  release(4, "16/edge", ["ubuntu@24.04:all"]);
});
afterEach(async () => {
  await store.stop();
  rmSync(cache, { recursive: true, force: true });
});

test.each([
  [{}, 2, "ubuntu@22.04"],
  [{ preferredBase: "debian@13" }, 2, "ubuntu@22.04"],
  [{ preferredBase: "ubuntu@20.04" }, 1, "ubuntu@20.04"],
  [{ preferredBase: "ubuntu@24.04" }, 2, "ubuntu@22.04"],
  [{ preferredBase: "ubuntu@18.04" }, 1, "ubuntu@20.04"],
  [{ base: "ubuntu@20.04" }, 1, "ubuntu@20.04"],
  [{ architectures: ["arm64"] }, 3, "ubuntu@22.04"],
  [{ channel: "14/edge", preferredBase: "ubuntu@24.04" }, 2, "ubuntu@22.04"],
  [{ channel: "16/edge", architectures: ["amd64", "arm64"] }, 4, "ubuntu@24.04"],
  [{ revision: 1 }, 1, "ubuntu@20.04"],
  [{ revision: 4 }, 4, "ubuntu@24.04"],
])("%j gets revision %i", async (wish, revision, base) => {
  expect((await find(wish)).origin).toMatchObject({ revision, base, channel: wish.channel ?? "stable" });
});

test.each([
  [{ name: "legder" }, "Charmhub has no charm named legder", "./legder"],
  [{ channel: "16/stable" }, "no ledger in the channel 16/stable for amd64", "Its channels are 14/stable, 16/edge."],
  [{ channel: "14/stable", base: "ubuntu@24.04" }, "for ubuntu@24.04 on amd64", "It has ubuntu@20.04 on amd64"],
  [{ revision: 9 }, "Charmhub has no revision 9 of ledger", ""],
  [{ revision: 3 }, "revision 3 of ledger is not for amd64", "It is for ubuntu@22.04 on arm64."],
  [{ architectures: ["amd64", "arm64"] }, "is not for ubuntu@22.04 on amd64 and arm64", ""],
  [{ resourceRevisions: { data: 9 } }, "No such resource revision", ""],
  [{ architectures: [""] }, "refused the request for ledger: a base has three parts", ""],
])("%j is refused", async (wish, message, hint) => {
  await expect(find(wish)).rejects.toMatchObject({
    message: expect.stringContaining(message),
    hint: expect.stringContaining(hint),
  });
});

test("a bundle is refused as one", async () => {
  store.release("kit", {
    revision: 1,
    channel: "latest/stable",
    bases: ["ubuntu@22.04:amd64"],
    archive: Buffer.from(""),
    type: "bundle",
  });
  await expect(find({ name: "kit" })).rejects.toThrow("kit on Charmhub is a bundle");
});

test.each([
  [{}, "two"],
  [{ revision: 2 }, "two"],
  [{ resourceRevisions: { data: 1 } }, "one"],
  [{ revision: 2, resourceRevisions: { data: 1 } }, "one"],
])("with %j the resource holds %s", async (wish, content) => {
  const { resources } = await find(wish);
  expect(resources).toHaveLength(1);
  expect(readFileSync(await charmhub.fetchResource(resources[0], progress), "utf8")).toBe(content);
});

test.each([
  ["xx", "has SHA-256"],
  ["r2 and more", "is larger than 2 bytes"],
])("a download that comes as %j is not kept", async (content, message) => {
  store.tamper = () => content;
  await expect(fetch()).rejects.toThrow(message);
  store.tamper = undefined;
  expect(readFileSync(await fetch(), "utf8")).toBe("r2");
});

test("a file is downloaded once, and again if the cache's copy is damaged", async () => {
  const [path] = await Promise.all([fetch(), fetch()]);
  expect(store.requests.filter((request) => request.startsWith("GET /cdn/"))).toHaveLength(1);
  writeFileSync(path, "xx");
  expect(readFileSync(await fetch(), "utf8")).toBe("r2");
});

test("with no network the cache answers, but only with what the same store gave for that channel", async () => {
  release(5, "14/stable", ["ubuntu@22.04:amd64"]);
  await fetch();
  await fetch({ revision: 2 });
  await store.stop();
  const elsewhere = new Charmhub({ cache, charmhub: `${store.url}/other` });
  const [newest, pinned, ...others] = await Promise.allSettled([
    find({ preferredBase: "ubuntu@24.04" }),
    fetch({ revision: 2 }),
    find({ channel: "16/edge" }),
    find({ architectures: ["arm64"] }),
    elsewhere.find(wishOf(), progress.signal),
  ]);
  expect(newest.value).toMatchObject({ origin: { revision: 5 }, warning: expect.stringContaining("did not answer") });
  expect(readFileSync(pinned.value, "utf8")).toBe("r2");
  for (const { reason } of others) expect(reason.hint).toContain("keelson fetch");
});

test("a mirror stands in for the public store, and CHARMHUB_URL comes before it", () => {
  expect(new Charmhub({ cache, mirror: store.url }).url).toBe(`${store.url}/api.charmhub.io`);
  expect(new Charmhub({ cache, mirror: `${store.url}/mirror`, charmhub: store.url }).url).toBe(store.url);
});

test.each(["127.0.0.1:1", "http://me:sesame@127.0.0.1:1", "http://127.0.0.1:1?a"])(
  "CHARMHUB_URL cannot be %s",
  (url) => {
    expect(() => new Charmhub({ cache, charmhub: url }).url).toThrow("CHARMHUB_URL must");
  },
);
