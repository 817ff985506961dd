/** Several homes may share a cache. Each one's controller keeps a note there of what its clusters need. */
import { existsSync, mkdirSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { KeelsonError } from "../../basics/errors.ts";
import { sha256 } from "../../system/digest.ts";
import { readIfPresent, temporaryFor } from "../../system/files.ts";
import { readNote } from "../cache-note.ts";

const clusterClaim = z.object({
  name: z.string(),
  uuid: z.string(),
  /** These are the digests of the programs that it has been given. */
  blobs: z.array(z.string()),
  /** These are the ids of all its artifacts, among them those that it has yet to be given. */
  artifacts: z.array(z.string()),
  isFetching: z.boolean(),
  usesCharmhub: z.boolean().optional(),
  /** This names the image from which its next local machine would be made. */
  image: z.string().optional(),
});

const homeClaim = z.object({ home: z.string(), clusters: z.array(clusterClaim) });

export type ClusterClaim = z.output<typeof clusterClaim>;
export type HomeClaim = z.output<typeof homeClaim>;

const folderIn = (cache: string): string => join(cache, "homes");
const pathOf = (cache: string, home: string): string => join(folderIn(cache), `${sha256(home).slice(0, 16)}.json`);

/** It does not yield, so the note is in place before the controller goes on to use what it names. */
export function writeClaim(cache: string, claim: HomeClaim): void {
  const path = pathOf(cache, claim.home);
  const content = JSON.stringify(claim);
  if (readIfPresent(path) === content) return;
  const temporary = temporaryFor(path);
  mkdirSync(folderIn(cache), { recursive: true, mode: 0o700 });
  writeFileSync(temporary, content, { mode: 0o600 });
  renameSync(temporary, path);
}

export function dropClaim(cache: string, home: string): void {
  rmSync(pathOf(cache, home), { force: true });
}

/** A home that has been deleted needs nothing. A note that cannot be read might have named anything. */
export function readClaims(cache: string): HomeClaim[] {
  const names = existsSync(folderIn(cache)) ? readdirSync(folderIn(cache)) : [];
  return names
    .filter((name) => name.endsWith(".json"))
    .flatMap((name) => {
      const path = join(folderIn(cache), name);
      const claim = readNote(path, homeClaim);
      if (claim) return existsSync(claim.home) ? [claim] : [];
      if (!existsSync(path)) return [];
      const hint = "Delete it, and restart the controller of each home that uses this cache.";
      throw new KeelsonError("failed", `${path}, which says what one home's clusters need, is damaged`, hint);
    });
}
