/**
 * A backup, before its encryption, starts with this as a line of JSON. Then come the snapshot, each image archive, each
 * charm, each resource, the applications' data and each volume, as it lists them.
 */
import * as z from "zod";
import { KeelsonError } from "../../basics/errors.ts";
import { addonComponentNames, componentNames } from "../../releases/components.ts";
import { cloudLoginSchema } from "../../spec/cloud-login.ts";
import { charmOriginSchema } from "../charm-meta/charm-origin.ts";
import { holdingKinds } from "../safety.ts";

export const longestHeader = 16 * 1024 * 1024;

export const blobSchema = z.object({ sha256: z.string().regex(/^[0-9a-f]{64}$/), size: z.int().min(0) });

const volumeSchema = z.object({
  volume: z.string().regex(/^(pvc-[0-9a-f-]{36}|[A-Za-z0-9][\w.-]{0,99}-\d+)$/),
  claim: z.string(),
  isStore: z.boolean().optional(),
  node: z.string(),
  machine: z.string(),
  group: z.string(),
  host: z.string().optional(),
});

const shapeOf = <Name extends string, Value>(names: readonly Name[], value: Value): Record<Name, Value> =>
  Object.fromEntries(names.map((name) => [name, value])) as Record<Name, Value>;

const headerSchema = z.object({
  spec: z.unknown(),
  authorities: z.record(z.string(), z.object({ certificate: z.string(), key: z.string() })),
  secrets: z.record(z.string(), z.string()),
  cloud: cloudLoginSchema.optional(),
  snapshot: blobSchema,
  /** An archive also holds the images in `removed`, which the nodes are not to keep. */
  images: z.array(z.object({ blob: blobSchema, names: z.array(z.string()), removed: z.array(z.string()).optional() })),
  charms: z
    .array(z.object({ application: z.string(), blob: blobSchema, origin: charmOriginSchema.optional() }))
    .default([]),
  /** Only format 4 has any. */
  resources: z
    .array(z.object({ application: z.string(), name: z.string(), blob: blobSchema, revision: z.int().optional() }))
    .optional(),
  /** Format 1 has none of the fields from here on. */
  applicationData: blobSchema.optional(),
  /** The backup does not hold the contents of these claims and volumes. */
  leftOut: z.array(z.object({ kind: z.enum(holdingKinds), name: z.string(), node: z.string() })).optional(),
  /** This says why its snapshot may be older than the backup itself. */
  doubt: z.string().optional(),
  /** These are the highest versions that any machine may have run. A backup without them was made on etcd 3.4. */
  components: z
    .object({
      ...shapeOf(componentNames, z.string()),
      ...shapeOf(addonComponentNames, z.string().optional()),
    })
    .optional(),
  /** These say which cluster the snapshot is of, and when it was taken, in milliseconds. Older backups have neither. */
  clusterUuid: z.string().optional(),
  takenAt: z.number().optional(),
  /** The backup holds the contents of these. Formats 1 and 2 have none. */
  volumes: z.array(volumeSchema).optional(),
});

export type BackupHeader = z.output<typeof headerSchema>;

export const damagedBackup = (): KeelsonError => new KeelsonError("invalid", "the backup is damaged");

export function fieldsIn(line: string): object {
  try {
    return Object(JSON.parse(line));
  } catch {
    throw damagedBackup();
  }
}

export function parseHeader(line: string): BackupHeader {
  const fields = fieldsIn(line);
  if ("controller" in fields)
    throw new KeelsonError(
      "invalid",
      "that is a backup of a controller",
      "Restore it with `keelson controller restore FILE`.",
    );
  const { data } = headerSchema.safeParse(fields);
  if (!data) throw damagedBackup();
  return data;
}

/** Returns what a backup lacks, apart from the volumes that it lists. Each item is a sentence. */
export function lacksOf({ applicationData, charms, leftOut, doubt }: BackupHeader): string[] {
  const lacks = doubt ? [doubt] : [];
  if (!applicationData && charms.length > 0) {
    const names = charms.map(({ application }) => application).join(", ");
    lacks.push(
      `An earlier Keelson made this backup, so it lacks the secrets, leader settings and peer data of ${names}. Passwords that a charm kept there are made anew.`,
    );
  }
  if (!leftOut)
    lacks.push("This backup holds the contents of no local claim or Docker volume, and does not say which there were.");
  return lacks;
}
