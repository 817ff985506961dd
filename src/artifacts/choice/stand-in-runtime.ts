import { KeelsonError } from "../../basics/errors.ts";
import type { Architecture, Blob } from "../../model/state/entities.ts";
import type { SourceChoice } from "../../releases/components.ts";
import { pinnedNode } from "../../releases/releases.ts";
import type { Inventory } from "../cache/inventory.ts";
import { hostArchitecture } from "../catalog.ts";
import { portabilityProblem, type Runtime } from "./own-runtime.ts";

export const pinnedRuntime = `node@${pinnedNode}`;

interface Circumstances {
  readonly inventory: Inventory;
  /** This is the Node.js that Keelson itself runs on. */
  readonly runtime: Runtime;
  source(): Promise<SourceChoice>;
  /** This is the Node.js that the cluster already has. */
  readonly current?: Blob;
}

/** Returns the Node.js that machines get in place of the pinned one, which no package has in a portable build. */
export async function standInRuntime(
  architecture: Architecture,
  { inventory, runtime, source, current }: Circumstances,
): Promise<Blob | undefined> {
  const supplied = inventory.suppliedFile("node", architecture);
  if (supplied) return inventory.adopt(supplied);
  if (inventory.holds(pinnedRuntime, architecture)) return;
  const choice = await source();
  if (choice.source === "upstream") return;
  if (current) return current;
  const problem = architecture === hostArchitecture() ? portabilityProblem(runtime) : `is not for ${architecture}`;
  // A cache that is carried to another machine brings the runtime along, under this key.
  const key = `node-${architecture}`;
  const carried = inventory.cached(key);
  if (problem && carried) return carried;
  if (problem)
    throw new KeelsonError(
      "failed",
      `machines need a Node.js, and ${runtime.execPath} ${problem}. The pinned one is not downloaded, because ${choice.reason}`,
      `Run Keelson with a build from nodejs.org, or put one in KEELSON_ARTIFACTS as node-${architecture}.`,
    );
  const own = await inventory.adopt(runtime.execPath);
  if (own.sha256 !== carried?.sha256) await inventory.index(key, own);
  return own;
}
