/**
 * How an application names a charm on Charmhub. Whether a `charm` is a path or such a name follows from how it is
 * written, and never from which files exist, so a mistyped path cannot fetch a stranger's code.
 */
import { applicationName } from "../../basics/names.ts";
import { quote } from "../../basics/suggest.ts";
import { integer, text } from "../fields.ts";
import { policies } from "../policy/policy.ts";

export const risks = ["stable", "candidate", "beta", "edge"];

/** With no track, Charmhub takes the one that the charm's publisher has made the default. */
const defaultChannel = "stable";

export interface CharmChoice {
  readonly charm: string;
  readonly channel?: string;
  readonly revision?: number;
  readonly base?: string;
}

const storeFields = ["channel", "revision", "base"] as const;

/** Returns the charm's name on Charmhub, or nothing if it is a path. */
export function storeNameOf(choice: CharmChoice): string | undefined {
  if (choice.charm.startsWith("ch:")) return choice.charm.slice("ch:".length);
  const isReleased = choice.channel !== undefined || choice.revision !== undefined;
  return isReleased && applicationName.test(choice.charm) ? choice.charm : undefined;
}

/** Returns `charm` as a spec stores it: a name with its `ch:`, or a path made absolute by `whole`. */
export function spellCharm(choice: CharmChoice, whole: (path: string) => string): string {
  const name = storeNameOf(choice);
  return name === undefined ? whole(choice.charm) : `ch:${name}`;
}

export interface Channel {
  readonly track?: string;
  readonly risk: string;
  readonly branch?: string;
}

/** A channel is `[track/]risk[/branch]`, or a track alone. */
export function parseChannel(channel: string): Channel | undefined {
  const parts = channel.split("/");
  if (!parts.every((part) => /^[A-Za-z0-9][\w.-]{0,127}$/.test(part))) return;
  const track = risks.includes(parts[0] ?? "") ? undefined : parts.shift();
  const [risk = "stable", branch, ...extra] = parts;
  return risks.includes(risk) && extra.length === 0 ? { track, risk, branch } : undefined;
}

export const spellChannel = ({ track, risk, branch }: Channel): string =>
  [track, risk, branch].filter(Boolean).join("/");

/** Gives two spellings of one channel, such as `14` and `14/stable`, the same text. */
export function normalChannel(given: string = defaultChannel): string {
  const channel = parseChannel(given);
  return channel ? spellChannel(channel) : given;
}

export function charmProblem(value: string): string | undefined {
  if (value === "") return "must be a directory, a .charm file, or a name on Charmhub such as ch:postgresql.";
  if (value.startsWith("cs:")) return "names the old charm store, which has closed. Write ch:NAME for Charmhub.";
  if (value.startsWith("ch:") && !applicationName.test(value.slice("ch:".length)))
    return `${quote(value)} is not like ch:postgresql. Give a channel or a revision apart from the name.`;
}

export function channelProblem(value: string): string | undefined {
  if (!parseChannel(value))
    return `${quote(value)} is not a channel such as 14/stable. The risks are ${risks.join(", ")}.`;
}

function baseProblem(value: string): string | undefined {
  if (!/^[a-z][a-z0-9-]{0,30}@\w[\w.]{0,30}$/.test(value)) return `${quote(value)} is not a base such as ubuntu@24.04.`;
}

export function charmhubFields() {
  return {
    channel: text(channelProblem)
      .optional()
      .describe("The channel on Charmhub, such as 14/stable. Default: stable.")
      .register(policies, { access: "admin", fixed: false, secret: false }),
    revision: integer(0, 999_999_999)
      .optional()
      .describe("The revision on Charmhub. Default: the one that the channel had when it was first deployed.")
      .register(policies, { access: "admin", fixed: false, secret: false }),
    base: text(baseProblem)
      .optional()
      .describe("Which build to take from Charmhub, such as ubuntu@24.04. Default: the nearest to the machines'.")
      .register(policies, { access: "admin", fixed: false, secret: false }),
  };
}

/** Older bundles and python-libjuju name a base by its series. */
export const basesOfSeries: ReadonlyMap<string, string> = new Map([
  ["xenial", "ubuntu@16.04"],
  ["bionic", "ubuntu@18.04"],
  ["focal", "ubuntu@20.04"],
  ["jammy", "ubuntu@22.04"],
  ["noble", "ubuntu@24.04"],
]);

/** Finds a field that only a charm from Charmhub can have, on one that is not. */
export function strayStoreField(choice: CharmChoice): string | undefined {
  return storeNameOf(choice) === undefined ? storeFields.find((field) => choice[field] !== undefined) : undefined;
}

/**
 * Returns what a new `deploy` leaves of an application's entry. Another charm has nothing to do with the old one's channel
 * or base, and a channel that is named is followed from then on.
 */
export function withoutOutdatedChoices<T extends CharmChoice>(held: T, given: Partial<CharmChoice>): T {
  const isAnother = given.charm !== undefined && given.charm !== held.charm;
  const outdated: readonly string[] = isAnother ? storeFields : given.channel === undefined ? [] : ["revision"];
  return Object.fromEntries(Object.entries(held).filter(([field]) => !outdated.includes(field))) as T;
}
