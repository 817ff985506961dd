import { expect, test } from "vitest";
import { importUserImages } from "./user-images.ts";

/** A node whose runtime maps each name to the archive that it last came from. */
function nodeWith(archives) {
  const files = new Map();
  const runtime = new Map([["pulled", "a registry"]]);
  const host = {
    read: (path) => files.get(path),
    list: () => [...files.keys()].map((path) => path.split("/").at(-1)),
    file: async ({ path, content }) => files.set(path, content),
    remove: async (path) => files.delete(path),
    artifact: async (id) => id,
    async run([archive]) {
      for (const name of archives[archive]) runtime.set(name, archive);
    },
  };
  const store = {
    list: async () => new Set(runtime.keys()),
    importCommand: (archive) => [archive],
    async remove(names) {
      for (const name of names) runtime.delete(name);
    },
  };
  return async (...images) => {
    const cluster = { images: images.map((image) => ({ order: image.artifact.length, ...image })) };
    await importUserImages({ cluster, host, log: { event() {} } }, store);
    const { pulled, ...loaded } = Object.fromEntries(runtime);
    expect(pulled).toBe("a registry");
    return loaded;
  };
}

const archives = { a: ["web", "db"], bb: ["db"] };
const withoutDb = { artifact: "a", names: ["web"], removed: ["db"] };

test("a name that is removed leaves the node, and the rest of its archive stays until that is removed too", async () => {
  const pass = nodeWith(archives);
  expect(await pass({ artifact: "a", names: ["web", "db"] })).toEqual({ web: "a", db: "a" });
  expect(await pass(withoutDb)).toEqual({ web: "a" });
  expect(await pass()).toEqual({});
});

test("a new node does not keep a removed name, unless a later archive has it", async () => {
  expect(await nodeWith(archives)(withoutDb)).toEqual({ web: "a" });
  expect(await nodeWith(archives)(withoutDb, { artifact: "bb", names: ["db"] })).toEqual({ web: "a", db: "bb" });
});
