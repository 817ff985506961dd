/** The schema of a Juju charm's storage. It has a file of its own, so that the agent need not load zod. */
import * as z from "zod";
import { parseJujuSize } from "../../spec/settings/storage-directive.ts";
import type { DeclaredStorage } from "./charm-meta.ts";

const range = z.coerce
  .string()
  .regex(/^\d{1,9}([-+]|-\d{1,9})?$/, "must be like 2, 0-4 or 1+")
  .transform((text) => {
    const [min = "", max = min] = text.split(/[-+]/);
    return { min: Number(min), max: max === "" ? undefined : Number(max) };
  });

const size = z.coerce
  .string()
  .refine((text) => parseJujuSize(text) !== undefined, "must be a size such as 100M or 10G")
  .transform(parseJujuSize);

/** This reads one entry under `storage` in `metadata.yaml`. */
export const storageEntry = z
  .object({
    type: z.enum(["filesystem", "block"]).default("filesystem"),
    description: z.string().nullish(),
    shared: z.boolean().default(false),
    "read-only": z.boolean().default(false),
    multiple: z.object({ range }).optional(),
    "minimum-size": size.optional(),
    location: z.string().optional(),
  })
  .transform(
    (entry): DeclaredStorage => ({
      type: entry.type,
      description: entry.description?.trim() ?? "",
      shared: entry.shared,
      readOnly: entry["read-only"],
      ...(entry.multiple?.range ?? { min: 1, max: 1 }),
      minimumSize: entry["minimum-size"],
      location: entry.location?.replace(/\/+/g, "/").replace(/(?<=.)\/$/, "") || undefined,
    }),
  );
