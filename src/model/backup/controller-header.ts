/**
 * A backup of the controller, before its encryption, starts with this as a line of JSON. Then come the store, as a
 * SQLite database, and each file that it lists.
 */
import * as z from "zod";
import { KeelsonError } from "../../basics/errors.ts";
import { blobSchema, damagedBackup, fieldsIn } from "./header.ts";

const schema = z.object({
  /** It is the controller's UUID. */
  controller: z.string(),
  takenAt: z.number(),
  clusters: z.array(z.string()),
  /** The store's secrets are sealed with this, and the agents' passwords follow from it. */
  key: z.base64(),
  database: blobSchema,
  files: z.array(z.object({ holder: z.string().regex(/^(charms|[0-9a-f-]{36})$/), blob: blobSchema })),
});

export type ControllerHeader = z.output<typeof schema>;

export function parseControllerHeader(line: string): ControllerHeader {
  const fields = fieldsIn(line);
  if ("spec" in fields)
    throw new KeelsonError("invalid", "that is a backup of a cluster", "Restore it with `keelson restore FILE`.");
  const { data } = schema.safeParse(fields);
  if (!data) throw damagedBackup();
  return data;
}
