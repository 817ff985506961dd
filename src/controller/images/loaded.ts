/** The images that users have loaded into a cluster. */
import { KeelsonError } from "../../basics/errors.ts";
import { byName } from "../../basics/names.ts";
import { quote } from "../../basics/suggest.ts";
import { refuseIfHalted } from "../../model/plan/pause.ts";
import type { Blob } from "../../model/state/entities.ts";
import type { Draft, State } from "../../model/state/state.ts";
import type { LoadedImage } from "../../rpc/cluster-methods.ts";
import { fullImageName } from "../../sdk/index.ts";
import type { Dependencies } from "../dependencies.ts";

/** A name that several archives have means its image in the latest. */
export function listImages(state: State): LoadedImage[] {
  const images = new Map<string, LoadedImage>();
  for (const { blob, names } of state.all("image").sort((a, b) => a.order - b.order))
    for (const name of names) images.set(name, { name, archive: blob.sha256, bytes: blob.size });
  return [...images.values()].sort((a, b) => byName(a.name, b.name));
}

function fullNameIn(state: State, given: string): string {
  const known = listImages(state).map(({ name }) => name);
  // Podman puts `localhost/` before the name of an image that it has built.
  const name = [given, fullImageName(given), fullImageName(`localhost/${given}`)].find((each) => known.includes(each));
  if (name) return name;
  const hint = `\`keelson images list ${state.cluster.name}\` shows those that have been.`;
  throw new KeelsonError("not-found", `no image named ${quote(given)} has been loaded`, hint);
}

/** Returns the archives that are left with no name. */
function dropNames(draft: Draft, dropped: readonly string[]): Blob[] {
  const emptied: Blob[] = [];
  for (const { blob, names, removed = [] } of draft.all("image")) {
    const kept = names.filter((name) => !dropped.includes(name));
    const gone = names.filter((name) => dropped.includes(name));
    if (kept.length === 0) emptied.push(blob);
    else if (gone.length > 0) draft.update("image", blob.sha256, { names: kept, removed: [...removed, ...gone] });
  }
  for (const { sha256 } of emptied) draft.delete("image", sha256);
  return emptied;
}

/** Removes all of these images or none, and returns their full names. The nodes then remove their copies. */
export async function removeImages(
  { store, clusterFiles }: Pick<Dependencies, "store" | "clusterFiles">,
  state: State,
  actor: string,
  given: readonly string[],
): Promise<string[]> {
  const { uuid, name } = state.cluster;
  const { names, emptied } = await store.transact(uuid, actor, (draft) => {
    refuseIfHalted(draft.cluster);
    const names = [...new Set(given.map((each) => fullNameIn(draft, each)))];
    draft.record(name, `removed ${names.join(", ")}`);
    return { names, emptied: dropNames(draft, names) };
  });
  for (const blob of emptied) if (!state.get("image", blob.sha256)) await clusterFiles.blobsOf(uuid).remove(blob);
  return names;
}
