/** A backup, before its encryption: a line of JSON, then the snapshot, each image archive and each charm, as the JSON lists them. */

import { createReadStream } from "node:fs";
import { PassThrough } from "node:stream";
import * as z from "zod";
import { checkWithEngine, engineOf } from "../engines/index.ts";
import { cloudLoginMemo, cloudLoginSchema } from "../model/cloud-login.ts";
import { parseSpec } from "../model/cluster-file.ts";
import type { StoredCharm } from "../model/entities.ts";
import { KeelsonError } from "../model/errors.ts";
import type { Plan } from "../model/plan.ts";
import type { State } from "../model/state.ts";
import { ByteReader } from "../system/byte-reader.ts";
import type { Controller } from "./controller.ts";
import { healthyMachineOf, spawnOn, succeeded } from "./remote.ts";

const blobSchema = z.object({ sha256: z.string().regex(/^[0-9a-f]{64}$/), size: z.int().min(0) });
const headerSchema = z.object({
  spec: z.unknown(),
  authorities: z.record(z.string(), z.object({ certificate: z.string(), key: z.string() })),
  secrets: z.record(z.string(), z.string()),
  cloud: cloudLoginSchema.optional(),
  snapshot: blobSchema,
  images: z.array(z.object({ blob: blobSchema, names: z.array(z.string()) })),
  charms: z.array(z.object({ application: z.string(), blob: blobSchema })).default([]),
});

/** Hands the backup to `send` only once the snapshot is whole, so that a failure can still be told properly. */
export async function makeBackup(
  controller: Controller,
  state: State,
  actor: string,
  send: (content: AsyncIterable<Uint8Array>) => Promise<void>,
): Promise<void> {
  const { uuid, name, spec } = state.cluster;
  const { backup } = engineOf(spec);
  const blobs = controller.deps.clusterFiles.blobsOf(uuid);
  const child = await spawnOn(
    controller,
    state,
    await healthyMachineOf(controller, state, backup.application(spec)),
    backup.command,
  );
  child.stdin.end();

  const ended = succeeded(child, "the snapshot").then(
    () => undefined,
    (error: unknown) => error,
  );
  const snapshot = await blobs.addStream(child.stdout.pipe(new PassThrough()));
  try {
    const failure = await ended;
    if (failure) throw failure;
    const images = state.all("image").sort((a, b) => a.order - b.order);
    const charms = state.entries("charm").map(([application, { blob }]) => ({ application, blob }));
    const header = {
      spec,
      authorities: Object.fromEntries(state.entries("authority")),
      secrets: backup.secrets(state),
      cloud: JSON.parse(state.get("memo", cloudLoginMemo)?.value ?? "null") ?? undefined,
      snapshot,
      images,
      charms,
    };
    const content = async function* (): AsyncGenerator<Uint8Array> {
      yield Buffer.from(`${JSON.stringify(header)}\n`);
      for (const { sha256 } of [snapshot, ...images.map(({ blob }) => blob)])
        yield* createReadStream(blobs.pathOf(sha256));
      for (const { blob } of charms) yield* createReadStream(controller.deps.charms.blobs.pathOf(blob.sha256));
    };
    await send(content());
    await controller.deps.store.transact(uuid, actor, (draft) => draft.record(name, "backed up"));
  } finally {
    if (!state.all("artifact").some(({ blob }) => blob?.sha256 === snapshot.sha256)) await blobs.remove(snapshot);
  }
}

/** Makes a new cluster, on new machines, that starts from the backup. */
export async function restoreBackup(
  controller: Controller,
  actor: string,
  content: AsyncIterable<Uint8Array>,
): Promise<Plan> {
  const { clusterFiles, newUuid } = controller.deps;
  const damaged = new KeelsonError("invalid", "the backup is damaged");
  const reader = new ByteReader(content);
  let header: z.output<typeof headerSchema>;
  try {
    header = headerSchema.parse(JSON.parse(await reader.line(16 * 1024 * 1024)));
  } catch {
    throw damaged;
  }
  const { authorities, secrets, snapshot, images } = header;
  const spec = parseSpec(header.spec, checkWithEngine);
  controller.clusters.refuseTaken(spec.name);
  const uuid = newUuid();
  try {
    for (const { sha256, size } of [snapshot, ...images.map(({ blob }) => blob)]) {
      if ((await clusterFiles.blobsOf(uuid).addStream(reader.take(size))).sha256 !== sha256) throw damaged;
    }
    const charms: Record<string, StoredCharm> = {};
    for (const { application, blob } of header.charms) {
      charms[application] = await controller.deps.charms.add(reader.take(blob.size));
      if (charms[application].blob.sha256 !== blob.sha256) throw damaged;
    }
    const { backup } = engineOf(spec);
    return await controller.clusters.found(
      spec,
      { actor, confirmed: [], dryRun: false, cloud: header.cloud, charms },
      {
        uuid,
        authorities,
        seed(draft) {
          draft.put("artifact", backup.seed(draft, secrets), { blob: snapshot, application: backup.application(spec) });
          for (const image of images) draft.put("image", image.blob.sha256, { ...image, order: draft.next("image") });
          draft.record(spec.name, "restoring from a backup");
        },
      },
    );
  } catch (error) {
    await clusterFiles.remove(uuid);
    throw error;
  }
}
