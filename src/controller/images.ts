import { createReadStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import * as z from "zod";
import { engineOf } from "../engines/index.ts";
import type { Image } from "../model/entities.ts";
import { KeelsonError, messageOf } from "../model/errors.ts";
import { fullImageName } from "../model/names.ts";
import type { State } from "../model/state.ts";
import { run } from "../system/run.ts";
import type { Controller } from "./controller.ts";
import { healthyMachineOf, spawnOn, succeeded } from "./remote.ts";

const dockerManifest = z.array(z.object({ RepoTags: z.array(z.string()).nullish() }));
const ociIndex = z.object({
  manifests: z.array(z.object({ annotations: z.record(z.string(), z.string()).optional() })),
});

async function member(archive: string, name: string): Promise<unknown> {
  const { stdout } = await run(["tar", "--extract", "--to-stdout", `--file=${archive}`, name, `./${name}`], {
    mayFail: true,
  });
  try {
    return JSON.parse(stdout);
  } catch {
    return;
  }
}

async function namesIn(archive: string): Promise<string[]> {
  const docker = dockerManifest.safeParse(await member(archive, "manifest.json")).data;
  const oci = ociIndex.safeParse(await member(archive, "index.json")).data;
  if (!docker && !oci)
    throw new KeelsonError(
      "invalid",
      "that file is not an image archive",
      "Make one with `docker save` or `podman save`.",
    );
  const names = [
    ...(docker?.flatMap(({ RepoTags }) => RepoTags ?? []) ?? []),
    ...(oci?.manifests.flatMap(({ annotations }) => annotations?.["io.containerd.image.name"] ?? []) ?? []),
  ];
  if (names.length === 0)
    throw new KeelsonError("invalid", "no image in that archive has a name", "Save it by name:tag, not by id.");
  return [...new Set(names.map(fullImageName))].sort();
}

/** Keeps an archive for every node, present and future. One node tries it first, so that a bad one is never stored. */
export async function loadImages(
  controller: Controller,
  state: State,
  actor: string,
  archive: AsyncIterable<Uint8Array>,
): Promise<{ images: readonly string[] }> {
  const { store, clusterFiles } = controller.deps;
  const { uuid, name, spec } = state.cluster;
  const { application, command } = engineOf(spec).imageImport;
  const blobs = clusterFiles.blobsOf(uuid);
  const blob = await blobs.addStream(archive);
  const unused = new Map([[blob.sha256, blob]]);
  try {
    const names = await namesIn(blobs.pathOf(blob.sha256));
    const child = await spawnOn(controller, state, await healthyMachineOf(controller, state, application), command);
    child.stdout.resume();
    const feeding = pipeline(createReadStream(blobs.pathOf(blob.sha256)), child.stdin).catch(() => undefined);
    await Promise.all([feeding, succeeded(child, "the import")]).catch((error: unknown) => {
      throw new KeelsonError("invalid", messageOf(error));
    });
    await store.transact(uuid, actor, (draft) => {
      const others = draft.all("image").filter((image) => image.blob.sha256 !== blob.sha256);
      const rivals = others.filter((image) => image.names.some((each) => names.includes(each)));
      const held = draft.get("image", blob.sha256);
      if (held && rivals.every(({ order }) => order < held.order)) return;
      const isReplaced = (image: Image): boolean => image.names.every((each) => names.includes(each));
      for (const { blob: old } of rivals.filter(isReplaced)) {
        draft.delete("image", old.sha256);
        unused.set(old.sha256, old);
      }
      draft.put("image", blob.sha256, { blob, names, order: draft.next("image") });
      draft.record(name, `loaded ${names.join(", ")}`);
    });
    return { images: names };
  } finally {
    for (const [digest, each] of unused) if (!state.get("image", digest)) await blobs.remove(each);
  }
}
