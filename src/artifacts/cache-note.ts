import type { z } from "zod";
import { readIfPresent } from "../system/files.ts";

/** Reads one of the cache's small JSON files. Each can be made again, so one that is damaged counts as not there. */
export function readNote<T>(path: string, schema: z.ZodType<T>): T | undefined {
  const text = readIfPresent(path);
  if (!text) return;
  try {
    return schema.parse(JSON.parse(text));
  } catch {
    return;
  }
}
