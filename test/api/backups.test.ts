/** A backup and its restore, on a real controller whose machines never boot. */
import { spawn } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { Blobs } from "../../src/artifacts/blobs.ts";
import { makeBackup, restoreBackup } from "../../src/controller/backup/backups.ts";
import { asSuperuser } from "../../src/controller/edits/request.ts";
import { removeImages } from "../../src/controller/images/loaded.ts";
import { eventually } from "../support/site.ts";
import { serve } from "./served.ts";

async function startController() {
  const directory = mkdtempSync(join(tmpdir(), "keelson-backups-"));
  const { controller, close } = await serve("1.0.0");
  onTestFinished(async () => {
    await close();
    rmSync(directory, { recursive: true });
  });
  const blobs = new Blobs(join(directory, "blobs"));
  Object.assign(controller.deps.clusterFiles, { directoryOf: () => directory, blobsOf: () => blobs });
  controller.deps.providers.local.spawn = async () => spawn("printf", ["etcd"]);
  return { controller, blobs };
}

test("an image that was removed from an archive of several stays removed after a restore", async () => {
  const { controller, blobs } = await startController();
  const spec = { name: "demo", nodeGroups: { control: { role: "control-plane" } } };
  await controller.clusters.apply(spec, { actor: "test", levelOn: asSuperuser, confirmed: true });
  const state = controller.clusters.find("demo");
  await eventually(() => expect(state.get("machine", "control-0").node).toBeDefined());
  const blob = await blobs.addStream(Readable.from([Buffer.from("an archive")]));
  await controller.deps.store.transact(state.cluster.uuid, "test", (draft) =>
    draft.put("image", blob.sha256, { blob, names: ["kept:1", "gone:1"], order: 0 }),
  );
  await removeImages(controller.deps, state, "test", ["gone:1"]);

  let backup;
  await makeBackup(controller, state, {}, async (content) => {
    backup = await buffer(content);
  });
  const { controller: other } = await startController();
  await restoreBackup(other, "test", Readable.from([backup]));
  expect(other.clusters.find("demo").all("image")).toMatchObject([{ names: ["kept:1"], removed: ["gone:1"] }]);
});
