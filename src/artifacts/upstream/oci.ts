/** The documents that describe an image, in OCI's media types and in Docker's. */
import { z } from "zod";
import { KeelsonError } from "../../basics/errors.ts";

export const ociIndexType = "application/vnd.oci.image.index.v1+json";
export const ociManifestType = "application/vnd.oci.image.manifest.v1+json";
export const imageManifestTypes = [ociManifestType, "application/vnd.docker.distribution.manifest.v2+json"] as const;
export const manifestTypes = [
  ociIndexType,
  "application/vnd.docker.distribution.manifest.list.v2+json",
  ...imageManifestTypes,
];

export const platformSchema = z.object({ os: z.string(), architecture: z.string() });

/** A digest becomes part of a URL and of a file's name, so nothing else may pass for one. */
const descriptor = z.object({
  mediaType: z.string(),
  digest: z.string().regex(/^sha256:[0-9a-f]{64}$/),
  size: z.int().nonnegative(),
});

export type Descriptor = z.infer<typeof descriptor>;

export const imageManifestSchema = z.object({
  schemaVersion: z.literal(2),
  mediaType: z.enum(imageManifestTypes).default(ociManifestType),
  config: descriptor,
  layers: z.array(descriptor).max(128),
});

const indexEntry = descriptor.extend({
  platform: platformSchema.extend({ variant: z.string().optional() }).optional(),
});

export const manifestOrIndexSchema = z.union([
  imageManifestSchema,
  z.object({ schemaVersion: z.literal(2), manifests: z.array(indexEntry) }),
]);

export const hexOf = (digest: string): string => digest.slice("sha256:".length);

export function parseDocument<T>(schema: z.ZodType<T>, content: Buffer, what: string): T {
  try {
    return schema.parse(JSON.parse(content.toString()));
  } catch {
    throw new KeelsonError("failed", `${what} is not valid`, "Check the mirror or proxy in between.");
  }
}
