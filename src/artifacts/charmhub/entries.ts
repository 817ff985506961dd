/** What an application's entry in a spec asks of Charmhub. */
import { isRevision } from "../../spec/settings/charm-inputs.ts";
import { type CharmChoice, normalChannel } from "../../spec/settings/charmhub.ts";
import type { ReleaseWish } from "./find-release.ts";

export interface StoreEntry extends CharmChoice {
  readonly to?: string;
  readonly resources?: Readonly<Record<string, string>>;
}

export function wishAsWritten(name: string, entry: StoreEntry): Omit<ReleaseWish, "architectures"> {
  const pins = Object.entries(entry.resources ?? {}).filter(([, source]) => isRevision(source));
  return {
    name,
    channel: normalChannel(entry.channel),
    revision: entry.revision,
    base: entry.base,
    resourceRevisions: Object.fromEntries(pins.map(([resource, source]) => [resource, Number(source)])),
  };
}

/** The user has a file of their own for this resource, so Charmhub's is not wanted. */
export function isOwnFile(entry: Pick<StoreEntry, "resources"> | undefined, resource: string): boolean {
  const source = new Map(Object.entries(entry?.resources ?? {})).get(resource);
  return source !== undefined && !isRevision(source);
}
