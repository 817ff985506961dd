/** Asks Charmhub which release answers a wish. Nothing is downloaded here. */
import { KeelsonError } from "../../basics/errors.ts";
import { type CharmOrigin, type CharmWish, chooseBase } from "../../model/charm-meta/charm-origin.ts";
import { architectures } from "../../model/state/entities.ts";
import { parseChannel, risks } from "../../spec/settings/charmhub.ts";
import type { Answer, Question, StoreBase, StoreCharm, StoreDownload, StoreError } from "./refresh-api.ts";

export interface StoreResource {
  readonly name: string;
  readonly filename: string;
  readonly revision: number;
  readonly download: StoreDownload;
}

export interface Release {
  readonly origin: CharmOrigin;
  readonly download: StoreDownload;
  /** These are its file resources. */
  readonly resources: readonly StoreResource[];
}

export interface ReleaseWish extends CharmWish {
  /** These resources are wanted at a revision of their own, and not at the channel's. */
  readonly resourceRevisions?: Readonly<Record<string, number>>;
}

type Ask = (question: Question) => Promise<Answer>;

/** Charmhub answers this base with the list of those that it has. */
const unknownBase = "NA@NA";

const spell = ({ name, channel }: StoreBase): string => `${name}@${channel.split("/")[0]}`;
const runsOn = (base: StoreBase, architecture: string): boolean => [architecture, "all"].includes(base.architecture);
const listed = (items: readonly string[]): string => [...new Set(items)].sort().slice(0, 20).join(", ");

/** A channel with nothing of its own follows the next safer one of its track. */
function serves(released: string, wanted: string): boolean {
  const [have, want] = [released, wanted].map(parseChannel);
  if (!have || !want) return false;
  const isSameTrack = want.track === undefined || want.track === (have.track ?? "latest");
  return isSameTrack && risks.indexOf(have.risk) <= risks.indexOf(want.risk);
}

/** Returns the bases that a refusal offers in place of the one that was asked for. */
function offeredBy({ extra }: StoreError, { channel }: CharmWish): StoreBase[] {
  const released = (extra?.releases ?? []).filter((release) => serves(release.channel, channel));
  return [...(extra?.["default-bases"] ?? []), ...released.map(({ base }) => base)];
}

function refusal(error: StoreError, wish: CharmWish): KeelsonError {
  const { name, channel, base, architectures } = wish;
  if (["name-not-found", "not-found"].includes(error.code))
    return new KeelsonError("not-found", `Charmhub has no charm named ${name}`, `A directory is written ./${name}.`);
  if (!["invalid-charm-base", "revision-not-found", "channel-not-found"].includes(error.code))
    return new KeelsonError("failed", `Charmhub refused ${name}: ${error.message.slice(0, 300) || error.code}`);
  const bases = offeredBy(error, wish).map((each) => `${spell(each)} on ${each.architecture}`);
  const channels = (error.extra?.releases ?? []).map((release) => release.channel);
  const hint =
    bases.length > 0 ? `It has ${listed(bases)}.` : channels.length > 0 ? `Its channels are ${listed(channels)}.` : "";
  const platform = `${base ? `${base} on ` : ""}${architectures[0]}`;
  return new KeelsonError("not-found", `Charmhub has no ${name} in the channel ${channel} for ${platform}`, hint);
}

async function newestInChannel(ask: Ask, wish: CharmWish): Promise<{ answer: Answer; base: string }> {
  const { name, channel, architectures, preferredBase } = wish;
  const [architecture = ""] = architectures;
  const askFor = async (base: string): Promise<{ answer: Answer; base: string }> => {
    const [system = "", release = ""] = base.split("@");
    return { base, answer: await ask({ name, channel, base: { name: system, channel: release, architecture } }) };
  };
  // Charmhub knows few systems but Ubuntu, so no other is worth a question.
  const first = await askFor(wish.base ?? (preferredBase?.startsWith("ubuntu@") ? preferredBase : unknownBase));
  if (!("error" in first.answer) || wish.base) return first;
  const offered = offeredBy(first.answer.error, wish).filter((each) => runsOn(each, architecture));
  const other = chooseBase(offered.map(spell), wish);
  return other && other !== first.base ? askFor(other) : first;
}

function fileResourcesOf(charm: StoreCharm | undefined): StoreResource[] {
  const files = (charm?.resources ?? []).filter(({ type }) => type === "file");
  return files.map(({ name, filename, revision, download }) => ({
    name,
    filename: filename || name,
    revision,
    download,
  }));
}

function originOf(charm: StoreCharm, wish: CharmWish): CharmOrigin {
  const { name, channel } = wish;
  const { id, revision, type } = charm;
  if (type !== "charm") {
    const hint = "Download it, and deploy its bundle.yaml.";
    throw new KeelsonError("refused", `${name} on Charmhub is a ${type}, and only charms are deployed by name`, hint);
  }
  const bases = charm.bases ?? [];
  const has = (base: string, architecture: string): boolean =>
    bases.some((each) => spell(each) === base && runsOn(each, architecture));
  const fit = bases.map(spell).filter((base) => wish.architectures.every((each) => has(base, each)));
  const base = chooseBase(fit, wish);
  if (!base) {
    const platform = `${wish.base ? `${wish.base} on ` : ""}${wish.architectures.join(" and ")}`;
    const hint = `It is for ${listed(bases.map((each) => `${spell(each)} on ${each.architecture}`))}.`;
    throw new KeelsonError("refused", `revision ${revision} of ${name} is not for ${platform}`, hint);
  }
  const supported = new Set([...wish.architectures, ...architectures.filter((each) => has(base, each))]);
  return { name, id, channel, revision, base, architectures: [...supported] };
}

async function atRevision(
  ask: Ask,
  { name, resourceRevisions = {} }: ReleaseWish,
  revision: number,
): Promise<StoreCharm> {
  const pins = Object.entries(resourceRevisions).map(([name, revision]) => ({ name, revision }));
  const answer = await ask({ name, revision, base: null, ...(pins.length > 0 ? { "resource-revisions": pins } : {}) });
  if ("charm" in answer) {
    const found = fileResourcesOf(answer.charm);
    const lacking = pins.find((pin) => !found.some((each) => each.name === pin.name && each.revision === pin.revision));
    if (!lacking) return answer.charm;
    throw new KeelsonError(
      "not-found",
      `Charmhub has no revision ${lacking.revision} of ${name}'s file ${lacking.name}`,
    );
  }
  const { code, message } = answer.error;
  if (code === "revision-not-found")
    throw new KeelsonError("not-found", `Charmhub has no revision ${revision} of ${name}`);
  throw refusal({ code, message }, { name, channel: "", architectures: [] });
}

/** Charmhub ties resources to a channel and not to a revision, so the channel is asked even when a revision is given. */
export async function findRelease(ask: Ask, wish: ReleaseWish): Promise<Release> {
  const pinned = wish.revision === undefined ? undefined : await atRevision(ask, wish, wish.revision);
  const pinnedOrigin = pinned && originOf(pinned, wish);
  const { answer, base } = await newestInChannel(ask, pinnedOrigin ? { ...wish, base: pinnedOrigin.base } : wish);
  const newest = "charm" in answer ? answer.charm : undefined;
  const charm = pinned ?? newest;
  if (!charm) throw refusal("error" in answer ? answer.error : { code: "", message: "" }, wish);
  const origin = pinnedOrigin ?? originOf(charm, base === unknownBase ? wish : { ...wish, base });
  const hasPins = Object.keys(wish.resourceRevisions ?? {}).length > 0;
  const chosen = hasPins ? (pinned ?? (await atRevision(ask, wish, charm.revision))) : undefined;
  const isPinned = ({ name }: StoreResource): boolean => Object.hasOwn(wish.resourceRevisions ?? {}, name);
  const resources = [
    ...fileResourcesOf(newest).filter((each) => !isPinned(each)),
    ...fileResourcesOf(chosen).filter(isPinned),
  ];
  return { origin, download: charm.download, resources };
}
