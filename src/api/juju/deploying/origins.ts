/** How Juju's clients name a charm: by a URL, and by an origin that says where it is from. */
import type { StoreEntry } from "../../../artifacts/charmhub/entries.ts";
import { KeelsonError } from "../../../basics/errors.ts";
import { applicationName } from "../../../basics/names.ts";
import { quote } from "../../../basics/suggest.ts";
import type { CharmOrigin } from "../../../model/charm-meta/charm-origin.ts";
import type { GivenBase, GivenOrigin } from "../../../rpc/juju-methods.ts";
import { channelProblem, normalChannel, parseChannel, spellChannel } from "../../../spec/settings/charmhub.ts";
import { parseBase } from "../bases.ts";

export const isLocalUrl = (url: string): boolean => url.startsWith("local:");

/** A URL of Charmhub's is `[ch:][architecture/[series/]]name[-revision]`. */
export function parseStoreUrl(url: string): { name: string; revision?: number } {
  const [, name = "", revision] = /^(?:ch:)?(?:\w+\/){0,2}([a-z0-9-]{1,200}?)(?:-(\d{1,9}))?$/.exec(url) ?? [];
  if (!applicationName.test(name)) throw new KeelsonError("invalid", `${quote(url)} names no charm on Charmhub`);
  return { name, revision: revision === undefined ? undefined : Number(revision) };
}

export function checkedChannel(channel: string): string {
  const problem = channel ? channelProblem(channel) : undefined;
  if (problem) throw new KeelsonError("invalid", problem);
  return normalChannel(channel || undefined);
}

export const baseGiven = ({ name, channel }: GivenBase): string | undefined =>
  name && channel ? `${name}@${channel.split("/")[0]}` : undefined;

/** Juju's clients say -1 for no revision. */
export const revisionGiven = (revision: number | null | undefined): number | undefined =>
  (revision ?? -1) < 0 ? undefined : (revision ?? undefined);

export function choiceOf(url: string, origin: GivenOrigin): StoreEntry & { readonly name: string } {
  const { name, revision } = parseStoreUrl(url);
  return {
    name,
    charm: `ch:${name}`,
    channel: checkedChannel(spellChannel(origin)),
    revision: revision ?? revisionGiven(origin.revision),
    base: baseGiven(origin.base),
  };
}

export function originResult({ id, channel, revision, base, architectures }: CharmOrigin, hash: string): object {
  return {
    source: "charm-hub",
    type: "charm",
    id,
    hash,
    ...parseChannel(channel),
    revision,
    architecture: architectures[0],
    base: parseBase(base),
  };
}
