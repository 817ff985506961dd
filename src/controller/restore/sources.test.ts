import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { Snapshot } from "../../model/state/state.ts";
import { x509Pki } from "../../pki/certificates.ts";
import { holding, isOwnBackup } from "./sources.ts";

test("a mark is found wherever the stream is cut, and the content passes whole", async () => {
  const content = "0123456789-the-mark-0123456789";
  for (let size = 1; size <= content.length; size++) {
    const pieces = content.match(new RegExp(`.{1,${size}}`, "g")).map((piece) => Buffer.from(piece));
    const through = (mark) => text(holding(Readable.from(pieces), mark, new Error("absent")));
    expect(await through("the-mark")).toBe(content);
    await expect(through("the-mork")).rejects.toThrow("absent");
  }
});

test("a backup that does not name its cluster is known by its authority, even after that has been replaced", async () => {
  const authorityOf = (id) => x509Pki.createAuthority(`keelson kubernetes ${id}`, Date.now());
  const state = new Snapshot();
  state.apply([
    { kind: "cluster", id: "", value: { uuid: "1a2b3c4d-0000", createdAt: 1000 } },
    { kind: "authority", id: "kubernetes", value: await authorityOf("1a2b3c4d 2") },
  ]);
  const isOwn = (kubernetes) => isOwnBackup(state, { authorities: { kubernetes } });
  expect(isOwn(await authorityOf("1a2b3c4d"))).toBe(true);
  expect(isOwn(await authorityOf("99999999"))).toBe(false);
  expect(isOwn({ certificate: "garbage" })).toBe(false);
});
