/** Which build of an artifact a machine gets. */
import type { Architecture, Artifact, Blob } from "./entities.ts";
import type { State } from "./state.ts";

export function buildOf(artifact: Artifact | undefined, architecture: Architecture | undefined): Blob | undefined {
  return (architecture && artifact?.builds?.[architecture]) ?? artifact?.blob;
}

export const wasFetched = (artifact: Artifact | undefined): boolean => !!(artifact?.builds ?? artifact?.blob);

export function architecturesOf(state: State): Architecture[] {
  const found = new Set<Architecture>();
  for (const { life, architecture } of state.all("machine"))
    if (architecture && life !== "dead") found.add(architecture);
  return [...found];
}

export function isFetchedFor(state: State, architecture: Architecture): boolean {
  return state.all("artifact").every((artifact) => buildOf(artifact, architecture));
}
