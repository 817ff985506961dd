/** Makes the content of a backup of the controller itself. */
import { createHash } from "node:crypto";
import { createReadStream, statSync } from "node:fs";
import type { ControllerHeader } from "../../model/backup/controller-header.ts";
import { namesUsedBy } from "../../store/blob-table.ts";
import { imageOf } from "../../store/image.ts";
import type { Dependencies } from "../dependencies.ts";

type StateNeeds = Pick<Dependencies, "store" | "keyring" | "clock" | "identity" | "charms" | "clusterFiles">;

/** The store is copied at one moment, with the files that it names. Programs are left out, as they can be fetched again. */
export async function controllerContent(deps: StateNeeds): Promise<AsyncIterable<Uint8Array>> {
  const { image, clusters } = await imageOf(deps.store, deps.keyring);
  const files = [...new Set(namesUsedBy(clusters))].flatMap((name) => {
    const [holder = "", sha256 = ""] = name.split("/");
    if (holder === "programs") return [];
    const path = (holder === "charms" ? deps.charms.blobs : deps.clusterFiles.blobsOf(holder)).pathOf(sha256);
    const size = statSync(path, { throwIfNoEntry: false })?.size;
    return size === undefined ? [] : [{ holder, path, blob: { sha256, size } }];
  });
  const header: ControllerHeader = {
    controller: deps.identity.uuid,
    takenAt: deps.clock.now(),
    clusters: clusters.map(({ cluster }) => cluster.name).sort(),
    key: deps.keyring.exportKey(),
    database: { sha256: createHash("sha256").update(image).digest("hex"), size: image.length },
    files: files.map(({ holder, blob }) => ({ holder, blob })),
  };
  const content = async function* (): AsyncGenerator<Uint8Array> {
    yield Buffer.from(`${JSON.stringify(header)}\n`);
    yield image;
    for (const { path } of files) yield* createReadStream(path);
  };
  return content();
}
