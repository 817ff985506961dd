/** Makes a backup's content, and a cluster from it. The command encrypts it. */

import { createReadStream } from "node:fs";
import { KeelsonError } from "../../basics/errors.ts";
import { checkWithEngine, requireEngine } from "../../engines/index.ts";
import {
  type ApplicationData,
  applicationDataOf,
  applicationDataSchema,
  restoreApplicationData,
} from "../../model/backup/applications.ts";
import { type BackupHeader, damagedBackup, lacksOf, longestHeader, parseHeader } from "../../model/backup/header.ts";
import { storeVolumesOf } from "../../model/backup/stores.ts";
import { describeSaved, placeVolumes, setRestoringVolumes } from "../../model/backup/volumes.ts";
import type { Plan } from "../../model/plan/plan.ts";
import type { RestoringVolume, SavedVolume } from "../../model/state/backups.ts";
import type { Blob, StoredCharm } from "../../model/state/entities.ts";
import type { State } from "../../model/state/state.ts";
import { cloudLoginMemo } from "../../spec/cloud-login.ts";
import { parseSpec } from "../../spec/cluster-file.ts";
import type { Spec } from "../../spec/spec.ts";
import { ByteReader } from "../../system/byte-reader.ts";
import { sha256 } from "../../system/digest.ts";
import type { Dependencies } from "../dependencies.ts";
import type { Clusters } from "../edits/clusters.ts";
import { asSuperuser } from "../edits/request.ts";
import type { Resources } from "../edits/resources.ts";
import { framed, type OpenedBackup, unframed } from "./archive.ts";
import { openBackup } from "./catalog.ts";
import { outputOf } from "./machine-output.ts";
import { type SnapshotNeeds, takeSnapshot } from "./snapshots.ts";
import { backupOf, savableIn } from "./volume-kinds.ts";

export type BackupNeeds = SnapshotNeeds & { readonly deps: Pick<Dependencies, "charms"> };

interface RestoreNeeds {
  readonly deps: Pick<Dependencies, "clusterFiles" | "charms" | "newUuid">;
  readonly clusters: Pick<Clusters, "refuseTaken" | "found">;
}

export interface BackupRequest {
  /** This names a snapshot to use in place of a new one, as `keelson backups` lists it. */
  readonly snapshot?: string;
  /** The backup also holds the contents of the volumes whose machines are running. */
  readonly volumes?: boolean;
  readonly signal?: AbortSignal;
}

function refuseVolumes({ cluster: { spec } }: State, { snapshot }: BackupRequest): void {
  if (!requireEngine(spec).backup.volumes && !spec.applications)
    throw new KeelsonError("invalid", `the volumes of a ${spec.engine} cluster cannot be saved`);
  if (snapshot !== undefined)
    throw new KeelsonError(
      "invalid",
      "the volumes of today do not go with an older snapshot",
      "Leave one of them out.",
    );
}

async function snapshotFor(services: BackupNeeds, state: State, request: BackupRequest): Promise<OpenedBackup> {
  if (request.snapshot !== undefined) return openBackup(services, state, request.snapshot);
  const { header, received } = await takeSnapshot(services, state, { signal: request.signal });
  return { header, snapshot: received.read(), close: received.discard };
}

/** All of the store's part is read at one moment, and the files afterwards. */
function headerOf(
  state: State,
  ofSnapshot: BackupHeader,
  applicationData: string,
  volumes: SavedVolume[],
): BackupHeader {
  const saved = new Set(volumes.map(({ node, claim }) => `${node} ${claim}`));
  // The stores are today's, as their charms are.
  const held = [
    ...(ofSnapshot.leftOut ?? []).filter(({ kind }) => kind !== "store"),
    ...storeVolumesOf(state).map(({ claim, node }) => ({ kind: "store" as const, name: claim, node })),
  ];
  return {
    ...ofSnapshot,
    // An older snapshot keeps its keys and versions. The charms are today's, so the rest of the spec must be too.
    spec: { ...state.cluster.spec, version: (ofSnapshot.spec as Spec).version },
    cloud: JSON.parse(state.get("memo", cloudLoginMemo)?.value ?? "null") ?? undefined,
    images: state
      .all("image")
      .sort((a, b) => a.order - b.order)
      .map(({ blob, names, removed }) => ({ blob, names: [...names], removed: removed && [...removed] })),
    charms: state.entries("charm").map(([application, { blob, origin }]) => ({ application, blob, origin })),
    resources: state
      .entries("charm")
      .flatMap(([application, { resources = {} }]) =>
        Object.entries(resources).map(([name, { attachedAt: _, ...file }]) => ({ application, name, ...file })),
      ),
    applicationData: { sha256: sha256(applicationData), size: Buffer.byteLength(applicationData) },
    volumes,
    leftOut: [
      ...held.filter(({ node, name }) => !saved.has(`${node} ${name}`)),
      // A scheduled backup may be the source of the snapshot, and its volumes do not come along.
      ...(ofSnapshot.volumes ?? [])
        .filter(({ isStore }) => !isStore)
        .map(({ claim, node }) => ({ kind: "claim" as const, name: claim, node })),
    ],
  };
}

/**
 * Hands the backup to `send` only once the snapshot is whole, so that a failure can still be told properly. Volumes are
 * streamed from their machines as `send` reads them. Returns the backup's header.
 */
export async function makeBackup(
  services: BackupNeeds,
  state: State,
  request: BackupRequest,
  send: (content: AsyncIterable<Uint8Array>) => Promise<void>,
): Promise<BackupHeader> {
  const { clusterFiles, charms } = services.deps;
  const { uuid } = state.cluster;
  if (request.volumes) refuseVolumes(state, request);
  const opened = await snapshotFor(services, state, request);
  try {
    const { machines } = await services.statuses.of(state);
    const running = new Set(machines.filter((machine) => machine.state === "running").map(({ name }) => name));
    const volumes = request.volumes ? savableIn(state).filter(({ machine }) => running.has(machine)) : [];
    const applicationData = JSON.stringify(applicationDataOf(state));
    const header = headerOf(state, opened.header, applicationData, volumes);
    const content = async function* (): AsyncGenerator<Uint8Array> {
      yield Buffer.from(`${JSON.stringify(header)}\n`);
      yield* opened.snapshot;
      for (const { blob } of header.images) yield* createReadStream(clusterFiles.blobsOf(uuid).pathOf(blob.sha256));
      for (const { blob } of [...header.charms, ...(header.resources ?? [])])
        yield* createReadStream(charms.blobs.pathOf(blob.sha256));
      yield Buffer.from(applicationData);
      for (const saved of volumes) {
        const { volume, machine } = saved;
        const doing = `saving ${describeSaved(saved)} on ${machine}`;
        const command = backupOf(state, saved).saveCommand(volume);
        yield* framed(outputOf(services, state, { machine, command, doing, signal: request.signal }));
      }
    };
    await send(content());
    return header;
  } finally {
    await opened.close();
  }
}

async function readApplicationData(reader: ByteReader, blob: Blob): Promise<ApplicationData> {
  const text = (await reader.bytes(blob.size)).toString();
  if (sha256(text) !== blob.sha256) throw damagedBackup();
  const { data } = applicationDataSchema.safeParse(JSON.parse(text));
  if (!data) throw damagedBackup();
  return data;
}

/** Makes a new cluster, on new machines, that starts from the backup. The caller must be a superuser. */
export async function restoreBackup(
  services: RestoreNeeds,
  actor: string,
  content: AsyncIterable<Uint8Array>,
): Promise<Plan> {
  const { clusterFiles, newUuid } = services.deps;
  const reader = new ByteReader(content);
  const header = parseHeader(await reader.line(longestHeader));
  const { authorities, secrets, snapshot, images } = header;
  // The version is judged when the components are chosen, as a backup may hold one that is no longer offered.
  const spec = parseSpec(header.spec, (parsed) => checkWithEngine({ ...parsed, version: undefined }));
  services.clusters.refuseTaken(spec.name);
  const uuid = newUuid();
  try {
    for (const blob of [snapshot, ...images.map((image) => image.blob)]) {
      const stored = await clusterFiles.blobsOf(uuid).addStream(reader.take(blob.size));
      if (stored.sha256 !== blob.sha256) throw damagedBackup();
    }
    const charms: Record<string, StoredCharm> = {};
    for (const { application, blob, origin } of header.charms) {
      charms[application] = { ...(await services.deps.charms.add(reader.take(blob.size))), origin };
      if (charms[application].blob.sha256 !== blob.sha256) throw damagedBackup();
    }
    const resources: Record<string, Resources[string]> = {};
    for (const { application, name, ...file } of header.resources ?? []) {
      const stored = await services.deps.charms.addResource(reader.take(file.blob.size));
      if (stored.sha256 !== file.blob.sha256) throw damagedBackup();
      resources[application] = { ...resources[application], [name]: file };
    }
    const applicationData = header.applicationData && (await readApplicationData(reader, header.applicationData));
    const volumes: RestoringVolume[] = [];
    for (const saved of header.volumes ?? [])
      volumes.push({ saved, archive: await clusterFiles.blobsOf(uuid).addStream(unframed(reader)) });
    const { backup, versioning } = requireEngine(spec);
    return await services.clusters.found(
      spec,
      { actor, levelOn: asSuperuser, confirmed: [], dryRun: false, cloud: header.cloud, charms, resources },
      {
        uuid,
        authorities,
        components: (choice) => versioning?.forRestore(spec.version ?? "", header.components?.etcd, choice),
        seed(draft) {
          // This renumbers the relations, so it comes before the engine writes to any.
          if (applicationData) restoreApplicationData(draft, applicationData);
          draft.put("artifact", backup.seed(draft, secrets), { blob: snapshot, application: backup.application(spec) });
          for (const image of images) draft.put("image", image.blob.sha256, { ...image, order: draft.next("image") });
          setRestoringVolumes(draft, volumes);
          placeVolumes(draft);
          draft.record(spec.name, "restoring from a backup");
          for (const lack of lacksOf(header)) draft.record(spec.name, lack, "warning");
          for (const { kind, name, node } of header.leftOut ?? [])
            draft.record(spec.name, `the backup does not hold the contents of ${kind} ${name} on ${node}`, "warning");
        },
      },
    );
  } catch (error) {
    await clusterFiles.remove(uuid);
    throw error;
  }
}
