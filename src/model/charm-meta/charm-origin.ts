/** Which release of Charmhub's a charm is, and which one suits some machines. */
import * as z from "zod";

/** This is stored with the charm, so it is a format. */
export const charmOriginSchema = z.object({
  name: z.string(),
  /** This is Charmhub's own id of the charm. */
  id: z.string(),
  /** This is the channel that was asked for, whichever one Charmhub served it from. */
  channel: z.string(),
  revision: z.int(),
  /** A base is written as `ubuntu@24.04`. */
  base: z.string(),
  /** The revision runs on these. The one that it was chosen for is first. */
  architectures: z.array(z.string()),
});

export type CharmOrigin = z.output<typeof charmOriginSchema>;

/** What a user asks of Charmhub, and for which machines. */
export interface CharmWish {
  readonly name: string;
  readonly channel: string;
  readonly revision?: number;
  /** The user has named this base, so no other will do. */
  readonly base?: string;
  /** Without `base`, this one is taken if the charm has it, and otherwise the nearest. */
  readonly preferredBase?: string;
  /** There is at least one. */
  readonly architectures: readonly string[];
}

const systemOf = (base: string): string => base.split("@")[0] ?? "";
const oldestFirst = (a: string, b: string): number => a.localeCompare(b, "en", { numeric: true });

/**
 * On the machines' own system, this is the newest release that is not after theirs, or else the oldest. On another system
 * it is the newest Ubuntu, whose Python and packages are the nearest to those of any current distribution.
 */
export function chooseBase(
  offered: readonly string[],
  { base, preferredBase = "" }: Pick<CharmWish, "base" | "preferredBase">,
): string | undefined {
  if (base !== undefined) return offered.find((each) => each === base);
  const sorted = offered.toSorted(oldestFirst);
  const own = sorted.filter((each) => systemOf(each) === systemOf(preferredBase));
  return (
    own.findLast((each) => oldestFirst(each, preferredBase) <= 0) ??
    own[0] ??
    sorted.findLast((each) => systemOf(each) === "ubuntu") ??
    sorted.at(-1)
  );
}

/** Tells whether a release is one that the user's own words allow, whatever the machines are. */
export function isAsWritten(origin: CharmOrigin, wish: CharmWish): boolean {
  const { name, channel, revision = origin.revision, base = origin.base } = wish;
  return origin.name === name && origin.channel === channel && origin.revision === revision && origin.base === base;
}

export const describeOrigin = ({ name, channel, revision, base, architectures }: CharmOrigin): string =>
  `${name} revision ${revision} from Charmhub (${channel}, ${base}, ${architectures[0]})`;
