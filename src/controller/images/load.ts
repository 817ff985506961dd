import { createReadStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { KeelsonError, messageOf } from "../../basics/errors.ts";
import { requireEngine } from "../../engines/index.ts";
import { architecturesOf } from "../../model/state/builds.ts";
import type { Image } from "../../model/state/entities.ts";
import type { State } from "../../model/state/state.ts";
import type { Dependencies } from "../dependencies.ts";
import { healthyMachineOf, type RemoteNeeds, spawnOn, succeeded } from "../machines/remote.ts";
import { readDocuments, withDocuments } from "./archive.ts";
import { checkPlatforms, contentsOf } from "./contents.ts";

type ImageNeeds = RemoteNeeds & { readonly deps: Pick<Dependencies, "clusterFiles"> };

/** Keeps an archive for every node, present and future. One node tries it first, so that a bad one is never stored. */
export async function loadImages(
  services: ImageNeeds,
  state: State,
  actor: string,
  archive: AsyncIterable<Uint8Array>,
): Promise<{ images: readonly string[]; warnings: readonly string[] }> {
  const { store, clusterFiles } = services.deps;
  const { uuid, name, spec } = state.cluster;
  const { application, command } = requireEngine(spec).imageImport;
  const blobs = clusterFiles.blobsOf(uuid);
  const sent = await blobs.addStream(archive);
  const unused = new Map([[sent.sha256, sent]]);
  try {
    const platforms = architecturesOf(state).map((architecture) => `linux/${architecture}`);
    const { images, additions } = contentsOf(await readDocuments(blobs.pathOf(sent.sha256)), platforms);
    const warnings = checkPlatforms(images, platforms);
    const names = images.map((image) => image.name);
    const blob = additions.size > 0 ? await blobs.addStream(withDocuments(blobs.pathOf(sent.sha256), additions)) : sent;
    unused.set(blob.sha256, blob);
    const child = await spawnOn(services, state, await healthyMachineOf(services, state, application), command);
    child.stdout.resume();
    const feeding = pipeline(createReadStream(blobs.pathOf(blob.sha256)), child.stdin).catch(() => undefined);
    await Promise.all([feeding, succeeded(child, "the import")]).catch((error: unknown) => {
      throw new KeelsonError("invalid", messageOf(error));
    });
    await store.transact(uuid, actor, (draft) => {
      const others = draft.all("image").filter((image) => image.blob.sha256 !== blob.sha256);
      const rivals = others.filter((image) => image.names.some((each) => names.includes(each)));
      const held = draft.get("image", blob.sha256);
      if (held && !held.removed && rivals.every(({ order }) => order < held.order)) return;
      const isReplaced = (image: Image): boolean => image.names.every((each) => names.includes(each));
      for (const { blob: old } of rivals.filter(isReplaced)) {
        draft.delete("image", old.sha256);
        unused.set(old.sha256, old);
      }
      draft.put("image", blob.sha256, { blob, names, order: draft.next("image") });
      draft.record(name, `loaded ${names.join(", ")}`);
      for (const warning of warnings) draft.record(name, warning, "warning");
    });
    return { images: names, warnings };
  } finally {
    for (const [digest, each] of unused) if (!state.get("image", digest)) await blobs.remove(each);
  }
}
